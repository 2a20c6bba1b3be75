package sdk

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"

	"github.com/caphost/caphost/sdk/hosting/schema"
	"github.com/caphost/caphost/sdk/protocol"
)

// handler runs one capability on JSON.
type handler func(ctx context.Context, arguments []byte) ([]byte, error)

// Capability offers fn, which only reads, to clients under a name such as "public_holiday". The
// description tells a model when to use it. Examples are arguments that should
// succeed; the conformance kit runs them.
//
// In and Out are structs, and their schemas follow from their fields as
// encoding/json sees them. A field is required unless it is a pointer, has a
// default, or is marked omitempty or omitzero. These tags add to the schema:
//
//	doc:"…"             the description; every argument needs one
//	enum:"a,b"          the values allowed
//	default:"…"         the value when absent
//	min:"1" max:"50"    bounds on a number, a string's length or a slice's
//	pattern:"^[A-Z]+$"  a regular expression
//	format:"date"       also date-time, email, uri, uuid
//
// The host checks arguments before fn runs, and its result afterwards. In a
// result, a nil slice or map is empty and a nil pointer is left out.
//
// fn is called concurrently, and must return once ctx is done. A panic in it
// fails that call alone.
func Capability[In, Out any](name, description string, fn func(context.Context, In) (Out, error), examples ...In) Part {
	return typed(false, name, description, fn, examples)
}

func typed[In, Out any](action bool, name, description string, fn func(context.Context, In) (Out, error), examples []In) Part {
	return Part{func(s *server) error {
		input, inErr := schema.For(reflect.TypeFor[In](), schema.In, knownTypes)
		output, outErr := schema.For(reflect.TypeFor[Out](), schema.Out, knownTypes)
		if err := errors.Join(inErr, outErr); err != nil {
			return fmt.Errorf("capability %q: %w", name, err)
		}
		var misplaced error
		input.Walk(func(path string, field *schema.Schema) {
			if field.WriteOnly {
				misplaced = fmt.Errorf("capability %q: argument %s: only a setting is kept secret; move it to Settings", name, path)
			}
		})
		if misplaced != nil {
			return misplaced
		}
		described := &protocol.Capability{
			Name: name, Title: title(name), Description: description,
			InputSchema: input.JSON(), OutputSchema: output.JSON(),
		}
		for _, example := range examples {
			text, err := json.Marshal(&example)
			if err != nil {
				return fmt.Errorf("capability %q: an example: %w", name, err)
			}
			described.Examples = append(described.Examples, input.Arguments(text))
		}
		if s.latest = described; action {
			s.description.Actions = append(s.description.Actions, described)
		} else {
			s.description.Capabilities = append(s.description.Capabilities, described)
		}

		decode := decoder[In](input)
		s.handlers[name] = func(ctx context.Context, arguments []byte) ([]byte, error) {
			if callOf(ctx).request.GetAction() && bytes.Contains(arguments, []byte("null")) {
				arguments = input.Normalize(arguments) // A field that is cleared then gets its default.
			}
			in, err := decode(arguments)
			if err != nil {
				return nil, err
			}
			out, err := fn(ctx, in)
			if err != nil {
				return nil, err
			}
			return encode(ctx, output, &out)
		}
		return nil
	}}
}

// title turns "public_holiday" into "Public holiday".
func title(name string) string {
	words := strings.NewReplacer("_", " ", "-", " ").Replace(name)
	first := min(1, len(words))
	return strings.ToUpper(words[:first]) + words[first:]
}

// decoder returns a function that reads a T, with the defaults of s.
func decoder[T any](s *schema.Schema) func([]byte) (T, error) {
	defaults := false
	s.Walk(func(_ string, s *schema.Schema) { defaults = defaults || s.Default != nil })
	return func(text []byte) (T, error) {
		if defaults {
			text = s.Normalize(text)
		}
		var value T
		err := json.Unmarshal(text, &value)
		if err != nil && !defaults {
			err = json.Unmarshal(s.Normalize(text), &value)
		}
		if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
			return value, InvalidArgument(clientPath(s, wrong.Field), "is out of range")
		}
		if err != nil {
			return value, InvalidArgument("", "a value cannot be read: %v", err)
		}
		return value, nil
	}
}

// clientPath takes the names of embedded structs out of a path that
// encoding/json reports, since clients never see them.
func clientPath(s *schema.Schema, path string) string {
	var names []string
	for name := range strings.SplitSeq(path, ".") {
		for s.Items != nil || s.Additional.Values != nil {
			s = cmp.Or(s.Items, s.Additional.Values)
		}
		if field := s.Property(name); field != nil {
			names, s = append(names, name), field
		}
	}
	return strings.Join(names, ".")
}
