package foreign

import (
	"bytes"
	"slices"
	"strings"

	"github.com/caphost/caphost/sdk/hosting/schema"
)

// Outline names the fields that a schema declares, as "id, items[{sku, count}]",
// to as many levels as fit in size bytes. Clients refuse a result that breaks the
// schema that they were shown, and real results do. Words bind nobody.
func (l *Library) Outline(text []byte, size int) string {
	key := outlined{string(text), size} // An API's operations mostly return the same few things.
	outline, known := l.outlines[key]
	if !known {
		outline = l.deepestOutline(text, size)
		l.outlines[key] = outline
	}
	return outline
}

type outlined struct {
	text string
	size int
}

func (l *Library) deepestOutline(text []byte, size int) (outline string) {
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
		if to.WriteString(f.name); depth == 1 || !slices.ContainsFunc(f.places, place.mayNest) {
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

// mayNest spares most fields the cost of being flattened.
func (p place) mayNest() bool {
	return p.node != nil && (p.Ref != "" || p.Properties != nil || p.Items != nil || p.PrefixItems != nil || p.AllOf != nil || p.AnyOf != nil || p.OneOf != nil ||
		p.Enum != nil || p.Const != nil || bytes.Contains(p.Type, []byte(schema.Array)))
}
