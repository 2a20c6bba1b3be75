package schema

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"reflect"
	"regexp"
	"strconv"
	"strings"
)

// applyTags adds what a struct field's tags say. On a slice, min and max
// count the items, while enum, pattern and format describe each one.
func (s *Schema) applyTags(tag reflect.StructTag) error {
	if doc := tag.Get("doc"); doc != "" {
		s.Description = doc
	}
	each := s
	if s.Type == Array {
		each = s.Items
	}
	if format := tag.Get("format"); format != "" {
		if each.Format != "" && each.Format != format {
			return fmt.Errorf("a time.Time always travels as a date-time; for the format %q, use a string field", format)
		}
		each.Format = format
	}
	if pattern := tag.Get("pattern"); pattern != "" {
		var err error
		if each.Pattern, err = regexp.Compile(pattern); err != nil {
			return fmt.Errorf("the pattern tag: %w", err)
		}
	}
	if enum := tag.Get("enum"); enum != "" {
		for choice := range strings.SplitSeq(enum, ",") {
			each.Enum = append(each.Enum, each.Literal(strings.TrimSpace(choice)))
		}
	}
	if text, ok := tag.Lookup("default"); ok {
		s.Default = s.Literal(text)
	}
	if err := errors.Join(
		s.bound(tag, "min", &s.Minimum, &s.MinLength, &s.MinItems),
		s.bound(tag, "max", &s.Maximum, &s.MaxLength, &s.MaxItems),
		each.check(),
	); err != nil {
		return err
	}
	return s.check()
}

func (s *Schema) bound(tag reflect.StructTag, name string, value **Bound, length, items **int) error {
	text, ok := tag.Lookup(name)
	if !ok {
		return nil
	}
	n, err := strconv.ParseFloat(text, 64)
	switch {
	case err != nil || math.IsNaN(n) || math.IsInf(n, 0):
		return fmt.Errorf("the %s tag must be a number", name)
	case s.Type == Integer || s.Type == Number:
		*value = NewBound(n, text)
	case n < 0 || n != math.Trunc(n):
		return fmt.Errorf("the %s tag must be a count", name)
	case s.Type == String:
		*length = new(int(n))
	case s.Type == Array:
		*items = new(int(n))
	default:
		return fmt.Errorf("the %s tag applies to numbers, strings and slices", name)
	}
	return nil
}

// Literal reads a value as a person types it, in a tag, a command or a form:
// bare text for a string, and JSON for the rest. What is not JSON becomes a
// string, so that validation names the type expected. s may be nil.
func (s *Schema) Literal(text string) json.RawMessage {
	if s != nil && s.Type != String && json.Valid([]byte(text)) {
		return json.RawMessage(text)
	}
	quoted, _ := json.Marshal(text)
	return quoted
}
