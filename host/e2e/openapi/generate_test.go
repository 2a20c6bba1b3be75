package openapi

import (
	"cmp"
	"encoding/json"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"

	"pgregory.net/rapid"
)

// shown is a schema as a client reads it.
type shown struct {
	Type, Format, Pattern                    string
	Properties                               map[string]*shown
	Required                                 []string
	Items                                    *shown
	AnyOf                                    []*shown
	Enum                                     []json.RawMessage
	Minimum, Maximum                         *float64
	MinLength, MaxLength, MinItems, MaxItems *int
}

// generator makes values from a shown schema alone.
type generator struct {
	*rand.Rand
	// optional is the share of optional fields that it fills in.
	optional float64
	depth    int
}

var formats = map[string]string{
	"date": "2026-01-31", "date-time": "2026-01-31T10:00:00Z", "email": "a@example.test", "uri": "https://example.test/a?b=c", "uuid": "123e4567-e89b-42d3-a456-426614174000",
}

func or[T any](value *T, otherwise T) T { return *cmp.Or(value, &otherwise) }

func (g generator) value(s *shown) any {
	switch {
	case s.AnyOf != nil:
		return g.value(s.AnyOf[g.IntN(len(s.AnyOf))])
	case s.Enum != nil:
		return s.Enum[g.IntN(len(s.Enum))]
	case s.Type == "object":
		return g.object(s)
	case s.Type == "array":
		items := make([]any, min(max(or(s.MinItems, 0), 1+g.IntN(2)), or(s.MaxItems, math.MaxInt)))
		for i := range items {
			items[i] = g.value(s.Items)
		}
		return items
	case s.Type == "boolean":
		return g.IntN(2) == 0
	case s.Type != "string":
		return min(max(or(s.Minimum, 0), float64(1+g.IntN(9))), or(s.Maximum, math.Inf(1)))
	case s.Pattern != "":
		return rapid.StringMatching(s.Pattern).Example(g.Int())
	}
	text := []rune("a b&c=" + string(rune('a'+g.IntN(26))) + "é" + strings.Repeat("x", or(s.MinLength, 0)))
	return cmp.Or(formats[s.Format], string(text[:min(len(text), or(s.MaxLength, math.MaxInt))]))
}

func (g generator) object(s *shown) map[string]any {
	if s.Properties["base64"] != nil && s.Properties["media_type"] != nil {
		return map[string]any{"name": "a.bin", "text": "content"}
	}
	g.depth++
	object := map[string]any{}
	for _, name := range slices.Sorted(maps.Keys(s.Properties)) {
		if slices.Contains(s.Required, name) || g.Float64() < g.optional {
			object[name] = g.value(s.Properties[name])
		}
	}
	if len(object) == 0 && len(s.Properties) > 0 && g.depth > 2 { // A form has no way to write an empty object.
		name := slices.Sorted(maps.Keys(s.Properties))[g.IntN(len(s.Properties))]
		object[name] = g.value(s.Properties[name])
	}
	return object
}
