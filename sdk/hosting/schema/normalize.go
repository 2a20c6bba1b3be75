package schema

import (
	"encoding/json"

	"github.com/go-json-experiment/json/jsontext"
)

// Normalize brings valid JSON in line with s where Go's encoding differs from it.
// A null becomes an empty list or object where one is required, and is left
// out elsewhere; an absent field gets its default; an integer written as 2.0
// or 2e0 becomes 2.
func (s *Schema) Normalize(text []byte) []byte {
	switch kind := jsontext.Value(text).Kind(); {
	case s.Type == Object && (kind == '{' || kind == 'n'):
		return s.normalizeObject(text)
	case s.bytes && kind == 'n':
		return []byte(`""`)
	case s.Type == Integer && kind == '0' && !isPlainInteger(text):
		return appendNumber(nil, text)
	case s.Type == Array && (kind == '[' || kind == 'n'):
		var items []json.RawMessage
		_ = json.Unmarshal(text, &items)
		normal := []byte{'['}
		for _, item := range items {
			if s.Items.drops(item) {
				continue
			}
			if len(normal) > 1 {
				normal = append(normal, ',')
			}
			normal = append(normal, s.Items.Normalize(item)...)
		}
		return append(normal, ']')
	}
	return text
}

func (s *Schema) normalizeObject(text []byte) []byte {
	normal := []byte{'{'}
	present := map[string]bool{}
	for name, value := range Members(text) {
		present[name] = true
		switch field, values := s.Property(name), s.Additional.Values; {
		case field != nil && (value.Kind() != 'n' || s.Requires(name)):
			normal = AppendMember(normal, name, field.Normalize(value))
		case field == nil && values == nil:
			normal = AppendMember(normal, name, value)
		case field == nil && !values.drops(value):
			normal = AppendMember(normal, name, values.Normalize(value))
		}
	}
	for _, p := range s.Properties {
		switch {
		case present[p.Name]:
		case p.Schema.Default != nil:
			normal = AppendMember(normal, p.Name, p.Schema.Normalize(p.Schema.Default))
		case p.Schema.inline:
			normal = AppendMember(normal, p.Name, p.Schema.normalizeObject([]byte("{}")))
		}
	}
	return append(normal, '}')
}

// drops reports whether an element is a nil pointer, rather than a nil slice
// or map, which have an empty form.
func (s *Schema) drops(value []byte) bool {
	return jsontext.Value(value).Kind() == 'n' && !s.bytes && s.Type != Array && (s.Type != Object || s.Properties != nil)
}

// Arguments turns the encoding of a Go struct into what a client would have
// sent: an empty string or a zero in a field with a default is left out.
func (s *Schema) Arguments(text []byte) []byte {
	arguments := []byte{'{'}
	for name, value := range Members(text) {
		field, zero := s.Property(name), string(value) == `""` || string(value) == "0"
		if !zero || field == nil || field.Default == nil {
			arguments = AppendMember(arguments, name, value)
		}
	}
	return s.Normalize(append(arguments, '}'))
}
