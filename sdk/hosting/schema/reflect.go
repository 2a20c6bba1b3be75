package schema

import (
	"encoding"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"
)

// Direction says who writes the values that a schema describes.
type Direction int

const (
	// In is for arguments and settings: unknown fields are refused.
	In Direction = iota
	// Out is for results: objects stay open, so that a contract can grow.
	Out
)

// For returns the schema of the struct type t as encoding/json treats it.
// Types in known stand for themselves. A type that has no portable schema is
// refused by the name of its field.
func For(t reflect.Type, dir Direction, known map[reflect.Type]Schema) (*Schema, error) {
	r := reflector{dir: dir, known: known}
	s, err := r.schema(t, t.String())
	if err == nil && (s.Type != Object || dir == In && s.Properties == nil) {
		return nil, fmt.Errorf("%s is not a struct; wrap it in one", t)
	}
	return s, err
}

type reflector struct {
	dir   Direction
	known map[reflect.Type]Schema
	open  []reflect.Type // the types being described, outermost first
}

func (r *reflector) schema(t reflect.Type, path string) (*Schema, error) {
	if slices.Contains(r.open, t) {
		return nil, at(path, fmt.Errorf("%s contains itself, which needs $ref; use a flat list with ids", t))
	}
	r.open = append(r.open, t)
	defer func() { r.open = r.open[:len(r.open)-1] }()

	if s, ok := r.known[t]; ok {
		return &s, nil
	}
	ownJSON, ownText := reflect.TypeFor[json.Unmarshaler](), reflect.TypeFor[encoding.TextUnmarshaler]()
	if r.dir == Out {
		ownJSON, ownText = reflect.TypeFor[json.Marshaler](), reflect.TypeFor[encoding.TextMarshaler]()
	}
	switch {
	case t.Kind() == reflect.Pointer:
		return r.schema(t.Elem(), path)
	case t == reflect.TypeFor[time.Time]():
		return &Schema{Type: String, Format: "date-time"}, nil
	case t == reflect.TypeFor[time.Duration]():
		return nil, at(path, errors.New("time.Duration would travel as nanoseconds; use sdk.Duration"))
	case t == reflect.TypeFor[json.Number]():
		return &Schema{Type: Number}, nil
	case reflect.PointerTo(t).Implements(ownJSON):
		return nil, at(path, fmt.Errorf("%s has its own JSON form, which no schema can follow; use a plain struct, or map[string]any", t))
	case reflect.PointerTo(t).Implements(ownText):
		if r.dir == Out && !t.Implements(ownText) && r.inMap() {
			return nil, at(path, fmt.Errorf("inside a map, encoding/json skips the MarshalText of %s; use a pointer to it", t))
		}
		return &Schema{Type: String}, nil
	}
	switch zero := reflect.Zero(t); {
	case t.Kind() == reflect.Bool:
		return &Schema{Type: Boolean}, nil
	case t.Kind() == reflect.String:
		return &Schema{Type: String}, nil
	case zero.CanInt():
		return &Schema{Type: Integer}, nil
	case zero.CanUint():
		return &Schema{Type: Integer, Minimum: new(Bound)}, nil
	case zero.CanFloat():
		return &Schema{Type: Number}, nil
	case t.Kind() == reflect.Slice && t.Elem().Kind() == reflect.Uint8:
		return &Schema{Type: String, Description: "Bytes in base64.", bytes: true}, nil
	case t.Kind() == reflect.Slice, t.Kind() == reflect.Array:
		items, err := r.schema(t.Elem(), path+"[]")
		s := &Schema{Type: Array, Items: items}
		if t.Kind() == reflect.Array && r.dir == In {
			s.MinItems, s.MaxItems = new(t.Len()), new(t.Len())
		}
		return s, err
	case t.Kind() == reflect.Map:
		return r.mapSchema(t, path)
	case t.Kind() == reflect.Struct:
		return r.structSchema(t, path)
	}
	return nil, at(path, fmt.Errorf("%s has no schema; use a string, number, bool, slice, map or struct", t))
}

// inMap reports whether the value being described is held by a map, with no
// pointer or slice between, so that its address cannot be taken.
func (r *reflector) inMap() bool {
	for _, t := range slices.Backward(r.open[:len(r.open)-1]) {
		if t.Kind() != reflect.Struct && t.Kind() != reflect.Array {
			return t.Kind() == reflect.Map
		}
	}
	return false
}

func (r *reflector) mapSchema(t reflect.Type, path string) (*Schema, error) {
	if key := reflect.Zero(t.Key()); key.Kind() != reflect.String && !key.CanInt() && !key.CanUint() {
		return nil, at(path, fmt.Errorf("%s cannot be an object; use string keys", t))
	}
	if t.Elem() == reflect.TypeFor[any]() {
		return &Schema{Type: Object}, nil
	}
	values, err := r.schema(t.Elem(), path+"[]")
	return &Schema{Type: Object, Additional: Additional{Values: values}}, err
}

func (r *reflector) structSchema(t reflect.Type, path string) (*Schema, error) {
	s := &Schema{Type: Object, Properties: Properties{}, Additional: Additional{Refused: r.dir == In}}
	fields := jsonFields(t, nil)
	for i, f := range fields {
		path := join(path, f.Name)
		// As in encoding/json, the shallowest field of a name hides the others.
		if slices.ContainsFunc(fields, func(g field) bool { return g.name == f.name && g.depth < f.depth }) {
			continue
		}
		if slices.ContainsFunc(fields[:i], func(g field) bool { return g.name == f.name && g.depth == f.depth }) {
			return nil, at(path, fmt.Errorf("another field is also called %q; rename one", f.name))
		}
		if slices.Contains(f.options, "string") {
			return nil, at(path, errors.New(`the json option "string" has no schema; use a string field`))
		}
		if f.unsettable && r.dir == In {
			return nil, at(path, errors.New("encoding/json cannot fill an embedded pointer to an unexported struct; embed the struct itself"))
		}
		property, err := r.schema(f.Type, path)
		if err != nil {
			return nil, err
		}
		if err := property.applyTags(f.Tag); err != nil {
			return nil, at(path, err)
		}
		if r.dir == Out {
			property.Default = nil // A result says only what its provider put in it.
		}
		property.inline = r.dir == In && f.Type.Kind() == reflect.Struct && property.Type == Object && len(property.Required) == 0
		s.Properties = append(s.Properties, Property{f.name, property})
		if !f.optional && property.Default == nil {
			s.Required = append(s.Required, f.name)
		}
	}
	return s, nil
}

// FieldsOf returns the JSON names of those fields of the struct t that have the given type.
func FieldsOf(t, fieldType reflect.Type) (names []string) {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	for _, f := range jsonFields(t, nil) {
		if f.Type == fieldType {
			names = append(names, f.name)
		}
	}
	return names
}

type field struct {
	reflect.StructField
	name     string
	options  []string
	depth    int
	optional bool
	// unsettable marks a field behind an embedded pointer that is unexported.
	unsettable bool
}

// jsonFields lists the fields of t, with those of embedded structs in place.
func jsonFields(t reflect.Type, outer []reflect.Type) []field {
	var fields []field
	for f := range t.Fields() {
		tag := f.Tag.Get("json")
		name, options, _ := strings.Cut(tag, ",")
		pointer, inner := f.Type.Kind() == reflect.Pointer, f.Type
		if pointer {
			inner = inner.Elem()
		}
		embedded := f.Anonymous && inner.Kind() == reflect.Struct
		switch {
		case tag == "-", !f.IsExported() && !embedded, embedded && slices.Contains(outer, inner):
		case embedded && name == "":
			for _, g := range jsonFields(inner, append(outer, t)) {
				g.depth++
				g.optional = g.optional || pointer
				g.unsettable = g.unsettable || pointer && !f.IsExported()
				fields = append(fields, g)
			}
		default:
			if name == "" {
				name = f.Name
			}
			list := strings.Split(options, ",")
			omitted := slices.Contains(list, "omitempty") || slices.Contains(list, "omitzero")
			fields = append(fields, field{StructField: f, name: name, options: list, optional: pointer || omitted})
		}
	}
	return fields
}
