package foreign

import (
	"slices"
	"strings"

	"github.com/caphost/caphost/sdk/hosting/schema"
)

// Outline names the fields that a schema declares, as "id, items[{sku, count}]",
// to as many levels as fit in size bytes. Clients refuse a result that breaks the
// schema that they were shown, and real results do. Words bind nobody.
func (l *Library) Outline(text []byte, size int) (outline string) {
	root, err := l.root(text)
	if err != nil {
		return ""
	}
	for depth := 1; depth <= 4; depth++ {
		var deeper strings.Builder
		l.outline(&deeper, root, depth, size)
		switch {
		case deeper.Len() > size && depth <= 2: // An API's result has its fields inside "body".
			return Shorten(deeper.String(), size)
		case deeper.Len() > size, deeper.String() == outline:
			return outline
		}
		outline = deeper.String()
	}
	return outline
}

// outline stops soon after it has written more than size bytes.
func (l *Library) outline(to *strings.Builder, s *shape, depth, size int) {
	for i, f := range l.asObject(s).properties {
		if to.Len() > size {
			return
		}
		if i > 0 {
			to.WriteString(", ")
		}
		if to.WriteString(f.name); depth == 1 {
			continue
		}
		inner, opening, closing := l.flatten(f.places, nil), "{", "}"
		if slices.Contains(inner.kinds(), schema.Array) {
			inner, opening, closing = l.flatten(inner.items, nil), "[{", "}]"
		}
		if inner = l.asObject(inner); len(inner.properties) > 0 {
			to.WriteString(opening)
			l.outline(to, inner, depth-1, size)
			to.WriteString(closing)
		} else if opening != "{" {
			to.WriteString("[]")
		}
	}
}
