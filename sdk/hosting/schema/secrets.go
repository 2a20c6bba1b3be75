package schema

import (
	"cmp"
	"encoding/json"
)

// Secrets returns the strings in a valid JSON value that s marks as secret.
func (s *Schema) Secrets(text []byte) []string {
	var secrets []string
	switch {
	case s == nil:
	case s.Type == String && s.WriteOnly:
		secrets = make([]string, 1)
		_ = json.Unmarshal(text, &secrets[0])
	case s.Type == Object:
		for name, value := range Members(text) {
			secrets = append(secrets, cmp.Or(s.Property(name), s.Additional.Values).Secrets(value)...)
		}
	case s.Type == Array:
		var items []json.RawMessage
		_ = json.Unmarshal(text, &items)
		for _, item := range items {
			secrets = append(secrets, s.Items.Secrets(item)...)
		}
	}
	return secrets
}
