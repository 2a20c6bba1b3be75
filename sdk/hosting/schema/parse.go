package schema

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
)

// Parse reads a schema whose root is an object, and refuses one that is not
// portable, saying where and what to write in its place.
func Parse(text []byte) (*Schema, error) {
	if !jsontext.Value(text).IsValid() {
		return nil, errors.New("it is not JSON")
	}
	s, err := parse(text, "", 0)
	if err == nil && s.Type != Object {
		return nil, fmt.Errorf(`its root has type %q; make it "object"`, s.Type)
	}
	return s, err
}

// UnmarshalJSON is Parse.
func (s *Schema) UnmarshalJSON(text []byte) error {
	parsed, err := Parse(text)
	if err == nil {
		*s = *parsed
	}
	return err
}

func parse(text jsontext.Value, path string, depth int) (*Schema, error) {
	if depth > maxDepth {
		return nil, at(path, fmt.Errorf("nested deeper than %d; flatten it", maxDepth))
	}
	if text.Kind() != '{' {
		return nil, at(path, errors.New(`a schema must be an object with a "type"`))
	}
	s := new(Schema)
	plain := map[string]any{
		"type": &s.Type, "title": &s.Title, "description": &s.Description, "required": &s.Required,
		"enum": &s.Enum, "format": &s.Format, "pattern": &s.Pattern, "default": &s.Default,
		"minimum": &s.Minimum, "maximum": &s.Maximum, "minLength": &s.MinLength, "maxLength": &s.MaxLength,
		"minItems": &s.MinItems, "maxItems": &s.MaxItems, "writeOnly": &s.WriteOnly,
	}
	for keyword, value := range Members(text) {
		var err error
		switch target, isPlain := plain[keyword]; {
		case keyword == "type" && value.Kind() != '"':
			err = at(path, errors.New(`"type" must be one name; in place of a union with null, leave the field out of "required"`))
		case isPlain:
			if err = json.Unmarshal(value, target); err != nil {
				err = at(path, fmt.Errorf("%q cannot be read: %w", keyword, err))
			}
		case keyword == "properties":
			s.Properties, err = parseProperties(value, path, depth)
		case keyword == "items":
			s.Items, err = parse(value, path+"[]", depth+1)
		case keyword == "additionalProperties" && value.Kind() == '{':
			s.Additional.Values, err = parse(value, join(path, "*"), depth+1)
		case keyword == "additionalProperties":
			s.Additional.Refused = value.Kind() == 'f'
		default:
			err = at(path, fmt.Errorf("%q is not portable; write the schema out with only properties, items, additionalProperties, %s",
				keyword, strings.Join(slices.Sorted(maps.Keys(plain)), ", ")))
		}
		if err != nil {
			return nil, err
		}
	}
	return s, at(path, s.check())
}

func parseProperties(text jsontext.Value, path string, depth int) (Properties, error) {
	if text.Kind() != '{' {
		return nil, at(path, errors.New(`"properties" must be an object`))
	}
	properties := Properties{}
	for name, value := range Members(text) {
		s, err := parse(value, join(path, name), depth+1)
		if err != nil {
			return nil, err
		}
		properties = append(properties, Property{name, s})
	}
	return properties, nil
}

// check holds one level of a schema to the rules, however it was made.
func (s *Schema) check() error {
	if _, ok := TypeNames[s.Type]; !ok {
		return errors.New(`"type" must be one of object, array, string, integer, number, boolean`)
	}
	if s.Type == Array && s.Items == nil {
		return errors.New(`an array needs "items"`)
	}
	if s.Format != "" && !PortableFormat(s.Format) {
		return fmt.Errorf("format %q is not portable; use a pattern, or one of %s", s.Format, strings.Join(slices.Sorted(maps.Keys(formats)), ", "))
	}
	if s.Type != String && (s.Format != "" || s.Pattern != nil) {
		return errors.New("only a string can have a format or a pattern")
	}
	if s.Pattern != nil {
		if piece := unportable(s.Pattern.String()); piece != "" {
			return fmt.Errorf("the pattern has %s, which JavaScript clients read otherwise or not at all; use plain classes and groups, ^ and $", piece)
		}
	}
	if impossible(s.MinLength, s.MaxLength) || impossible(s.MinItems, s.MaxItems) || s.Minimum != nil && s.Maximum != nil && s.Maximum.compare(s.Minimum.value, s.Minimum.text()) > 0 {
		return errors.New("no value fits its bounds; correct the minimum or the maximum")
	}
	if s.WriteOnly && (s.Default != nil || len(s.Enum) > 0) {
		return errors.New("a secret cannot have a default or an enum, since anyone may read the schema; mark it optional instead")
	}
	if len(s.Enum) > 0 && s.Type != String && s.Type != Integer && s.Type != Number {
		return errors.New("only a string or a number can have an enum")
	}
	for i, name := range s.Required {
		if s.Property(name) == nil || slices.Index(s.Required, name) != i {
			return fmt.Errorf("%q is required twice, or is not among the properties", name)
		}
	}
	for i, value := range s.Enum {
		if canonical, err := Canonical(value); err == nil {
			s.Enum[i] = canonical
		}
	}
	for i, value := range s.Enum {
		if slices.ContainsFunc(s.Enum[:i], func(other json.RawMessage) bool { return bytes.Equal(other, value) }) {
			return fmt.Errorf("the enum has %s twice; remove one", value)
		}
		if faults := s.Validate(value); faults != nil {
			return fmt.Errorf("the enum value %s %s", value, faults[0].Problem)
		}
	}
	if s.Default != nil {
		if faults := s.Validate(s.Default); faults != nil {
			return fmt.Errorf("the default %s", faults[0].Problem)
		}
	}
	return nil
}

// PortableFormat reports whether every client knows a format.
func PortableFormat(format string) bool {
	_, ok := formats[format]
	return ok
}

// PortablePattern returns a pattern that every client reads as Go does, or else nil.
func PortablePattern(pattern string) *regexp.Regexp {
	if pattern == "" || unportable(pattern) != "" {
		return nil
	}
	compiled, _ := regexp.Compile(pattern) // nil after an error
	return compiled
}

func unportable(pattern string) string {
	for _, piece := range patternPiece().FindAllStringSubmatch(pattern, -1) {
		if piece[1] != "" {
			return piece[1]
		}
	}
	return ""
}

// patternPiece captures what Go's regular expressions have and ECMAScript's,
// in Unicode mode, lack. It steps over other escapes.
var patternPiece = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(\(\?[^:<]|\[:\^?[a-z]+:\]|\\[pP][^{]|\\x\{|\\[^-^$\\.*+?()\[\]{}|/bBdDsSwWfnrtvxpP])|\\.`)
})

func impossible(least, most *int) bool {
	return least != nil && *least < 0 || most != nil && (*most < 0 || least != nil && *least > *most)
}

func at(path string, err error) error {
	if err == nil || path == "" {
		return err
	}
	return fmt.Errorf("field %s: %w", path, err)
}

// Members yields the members of a valid JSON object in order. The values
// point into object.
func Members(object []byte) iter.Seq2[string, jsontext.Value] {
	return func(yield func(string, jsontext.Value) bool) {
		dec := jsontext.NewDecoder(bytes.NewBuffer(object), jsontext.AllowDuplicateNames(true))
		_, err := dec.ReadToken()
		for err == nil && dec.PeekKind() == '"' {
			token, _ := dec.ReadToken()
			name := token.String()
			var value jsontext.Value
			if value, err = dec.ReadValue(); err != nil {
				return
			}
			end := int(dec.InputOffset())
			if !yield(name, object[end-len(value):end]) {
				return
			}
		}
	}
}
