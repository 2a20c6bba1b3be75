package schema

import (
	"encoding/json"

	"github.com/go-json-experiment/json/jsontext"
)

// Mend brings valid JSON in line with s where Go's encoding differs from it.
// A null becomes an empty list or object where one is required, and is left
// out elsewhere; an absent field gets its default.
func (s *Schema) Mend(text []byte) []byte {
	switch kind := jsontext.Value(text).Kind(); {
	case s.Type == Object && (kind == '{' || kind == 'n'):
		return s.mendObject(text)
	case s.Type == Array && (kind == '[' || kind == 'n'):
		var items []json.RawMessage
		_ = json.Unmarshal(text, &items)
		mended := []byte{'['}
		for _, item := range items {
			if s.Items.drops(item) {
				continue
			}
			if len(mended) > 1 {
				mended = append(mended, ',')
			}
			mended = append(mended, s.Items.Mend(item)...)
		}
		return append(mended, ']')
	}
	return text
}

func (s *Schema) mendObject(text []byte) []byte {
	mended := []byte{'{'}
	present := map[string]bool{}
	for name, value := range Members(text) {
		present[name] = true
		switch field, values := s.Property(name), s.Additional.Values; {
		case field != nil && (value.Kind() != 'n' || s.Requires(name)):
			mended = appendMember(mended, name, field.Mend(value))
		case field == nil && values == nil:
			mended = appendMember(mended, name, value)
		case field == nil && !values.drops(value):
			mended = appendMember(mended, name, values.Mend(value))
		}
	}
	for _, p := range s.Properties {
		if !present[p.Name] && p.Schema.Default != nil {
			mended = appendMember(mended, p.Name, p.Schema.Default)
		}
	}
	return append(mended, '}')
}

// drops reports whether an element is a nil pointer, rather than a nil slice
// or map, which have an empty form.
func (s *Schema) drops(value []byte) bool {
	return jsontext.Value(value).Kind() == 'n' && s.Type != Array && (s.Type != Object || s.Properties != nil)
}
