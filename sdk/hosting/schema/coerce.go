package schema

import (
	"bytes"
	"cmp"
	"encoding/json"

	"github.com/go-json-experiment/json/jsontext"
)

// Coerce reads canonical JSON as it was meant by a client that sends every
// value as a string: where s wants another type, and the string is exactly that
// type's JSON, it becomes that. All else stays as it is, for Validate to judge.
func (s *Schema) Coerce(text []byte) []byte {
	if s == nil {
		return text
	}
	if text[0] == '"' && s.Type != String {
		inner := unquote(text)
		meant, err := Canonical(inner)
		if err != nil || len(bytes.TrimSpace(inner)) != len(inner) || !s.isType(meant) {
			return text
		}
		text = meant
	}
	switch {
	case s.Type == Object && text[0] == '{':
		object := []byte{'{'}
		for name, value := range Members(text) {
			object = AppendMember(object, name, cmp.Or(s.Property(name), s.Additional.Values).Coerce(value))
		}
		return append(object, '}')
	case s.Type == Array && text[0] == '[':
		var items []json.RawMessage
		_ = json.Unmarshal(text, &items) // It is valid.
		coerced := make([][]byte, len(items))
		for i, item := range items {
			coerced[i] = s.Items.Coerce(item)
		}
		return append(append([]byte{'['}, bytes.Join(coerced, []byte(","))...), ']')
	}
	return text
}

func (s *Schema) isType(value jsontext.Value) bool {
	switch value.Kind() {
	case '{':
		return s.Type == Object
	case '[':
		return s.Type == Array
	case 't', 'f':
		return s.Type == Boolean
	case '0':
		return s.Type == Number || s.Type == Integer && isInteger(value)
	}
	return false
}
