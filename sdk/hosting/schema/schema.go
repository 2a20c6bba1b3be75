// Package schema is the portable part of JSON Schema: the keywords that every
// MCP client accepts and that the host enforces. Real clients drop a whole
// server over one schema, so anything else is refused when a plugin starts.
//
// A Schema comes from a Go type (For) or from JSON (Parse), and is immutable
// and safe for concurrent use from then on. This package has no stable API.
package schema

import (
	"encoding/json"
	"regexp"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
)

// The values of Schema.Type.
const (
	Object  = "object"
	Array   = "array"
	String  = "string"
	Integer = "integer"
	Number  = "number"
	Boolean = "boolean"
)

// DurationPattern is the pattern of a duration as Go writes it. Its fault
// gives an example in place of the pattern.
const DurationPattern = `^-?([0-9]+(\.[0-9]+)?(ns|us|µs|ms|s|m|h))+$`

// maxDepth bounds the nesting of a schema.
const maxDepth = 32

// Schema describes one JSON value.
type Schema struct {
	// Type is empty only with AnyOf, and in the host's descriptions of its own replies.
	Type        string `json:"type,omitempty"`
	Title       string `json:"title,omitempty"`
	Description string `json:"description,omitempty"`

	Properties Properties `json:"properties,omitzero"`
	Required   []string   `json:"required,omitempty"`
	Additional Additional `json:"additionalProperties,omitzero"`
	Items      *Schema    `json:"items,omitempty"`
	// AnyOf is only for showing a raw capability's unions. Parse refuses it, and Validate cannot check it.
	AnyOf []*Schema `json:"anyOf,omitempty"`

	Enum      []json.RawMessage `json:"enum,omitempty"`
	Format    string            `json:"format,omitempty"`
	Pattern   *regexp.Regexp    `json:"pattern,omitempty"`
	Minimum   *Bound            `json:"minimum,omitempty"`
	Maximum   *Bound            `json:"maximum,omitempty"`
	MinLength *int              `json:"minLength,omitempty"`
	MaxLength *int              `json:"maxLength,omitempty"`
	MinItems  *int              `json:"minItems,omitempty"`
	MaxItems  *int              `json:"maxItems,omitempty"`

	Default json.RawMessage `json:"default,omitempty"`
	// WriteOnly marks a secret setting.
	WriteOnly bool `json:"writeOnly,omitempty"`

	// What For knows of the Go type, for Normalize.
	bytes  bool // a []byte, whose nil is the empty string
	inline bool // a struct held by value, whose defaults apply even if it is absent
}

// Property is one field of an object.
type Property struct {
	Name   string
	Schema *Schema
}

// Properties keeps its author's order, which models and forms follow.
type Properties []Property

// Additional says what an object may hold beyond its properties. The zero
// value allows anything.
type Additional struct {
	Refused bool
	Values  *Schema
}

// Property returns the schema of the named field, or nil.
func (s *Schema) Property(name string) *Schema {
	for _, p := range s.Properties {
		if p.Name == name {
			return p.Schema
		}
	}
	return nil
}

// Requires reports whether the named field must be present.
func (s *Schema) Requires(name string) bool { return slices.Contains(s.Required, name) }

// Walk visits s and each schema inside it, with its path.
func (s *Schema) Walk(visit func(path string, s *Schema)) { s.walk("", visit) }

func (s *Schema) walk(path string, visit func(string, *Schema)) {
	visit(path, s)
	for _, p := range s.Properties {
		p.Schema.walk(join(path, p.Name), visit)
	}
	if s.Items != nil {
		s.Items.walk(path+"[]", visit)
	}
	if s.Additional.Values != nil {
		s.Additional.Values.walk(join(path, "*"), visit)
	}
}

// JSON returns the schema's text.
func (s *Schema) JSON() json.RawMessage {
	text, err := json.Marshal(s)
	if err != nil {
		panic(err) // Parse and For have checked every raw value.
	}
	return text
}

// MarshalJSON writes the properties as one object, in order.
func (ps Properties) MarshalJSON() ([]byte, error) {
	text := []byte{'{'}
	for _, p := range ps {
		text = AppendMember(text, p.Name, p.Schema.JSON())
	}
	return append(text, '}'), nil
}

// MarshalJSON writes the value of additionalProperties.
func (a Additional) MarshalJSON() ([]byte, error) {
	if a.Values != nil {
		return a.Values.JSON(), nil
	}
	return json.Marshal(!a.Refused)
}

// AppendMember adds a member to an object whose text is still open.
func AppendMember(object []byte, name string, value []byte) []byte {
	if len(object) > 1 {
		object = append(object, ',')
	}
	object, _ = jsontext.AppendQuote(object, name) // The error only reports that bad UTF-8 was replaced.
	return append(append(object, ':'), value...)
}

func join(path, name string) string {
	if path == "" {
		return name
	}
	return path + "." + name
}
