package schema

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
)

// Union merges two versions of one contract. They agree when they differ only
// in descriptions, defaults and optional fields; the result has the fields of
// both, and a's words. Otherwise the error names the first difference.
func Union(a, b *Schema) (*Schema, error) { return union(a, b, "") }

func union(a, b *Schema, path string) (*Schema, error) {
	if ruleA, ruleB := a.rule(), b.rule(); !bytes.Equal(ruleA, ruleB) {
		return nil, at(path, fmt.Errorf("it is %s here and %s there", ruleB, ruleA))
	}
	for _, name := range slices.Concat(a.Required, b.Required) {
		if a.Requires(name) != b.Requires(name) {
			return nil, at(join(path, name), fmt.Errorf("it is required in only one of them"))
		}
	}
	merged := *a
	merged.Properties = slices.Clone(a.Properties)
	var err error
	for _, p := range b.Properties {
		i := slices.IndexFunc(a.Properties, func(q Property) bool { return q.Name == p.Name })
		if i < 0 {
			merged.Properties = append(merged.Properties, p)
		} else if merged.Properties[i].Schema, err = union(a.Properties[i].Schema, p.Schema, join(path, p.Name)); err != nil {
			return nil, err
		}
	}
	if a.Items != nil && b.Items != nil {
		if merged.Items, err = union(a.Items, b.Items, path+"[]"); err != nil {
			return nil, err
		}
	}
	if a.Additional.Values != nil {
		merged.Additional.Values, err = union(a.Additional.Values, b.Additional.Values, join(path, "*"))
	}
	return &merged, err
}

// rule is what one level of a schema demands, without its words and children.
func (s *Schema) rule() json.RawMessage {
	r := *s
	r.Title, r.Description, r.Default = "", "", nil
	r.Properties, r.Required, r.Items, r.Additional = nil, nil, nil, Additional{}
	if s.Additional.Values != nil {
		r.Additional.Values = &Schema{Type: s.Additional.Values.Type}
	}
	r.Enum = slices.SortedFunc(slices.Values(s.Enum), func(x, y json.RawMessage) int { return bytes.Compare(x, y) })
	return r.JSON()
}
