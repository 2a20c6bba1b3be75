package catalog

import (
	"encoding/json"
	"reflect"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/sdk/hosting/schema"
)

const anyValue = "Any JSON value"

// SchemaOf returns the schema of one of the host's own replies.
func SchemaOf[T any]() *schema.Schema {
	s := reflected[T](schema.Out, map[reflect.Type]schema.Schema{
		reflect.TypeFor[call.Time]():       {Type: schema.String, Format: "date-time"},
		reflect.TypeFor[json.RawMessage](): {Type: schema.Object, Title: anyValue},
	})
	s.Walk(func(_ string, s *schema.Schema) {
		if s.Title == anyValue { // The subset has no way to say so.
			s.Type = ""
		}
	})
	return s
}

// InputOf returns the schema of what one of the host's own routes or tools takes.
func InputOf[T any]() *schema.Schema {
	return reflected[T](schema.In, map[reflect.Type]schema.Schema{reflect.TypeFor[jsontext.Value](): {Type: schema.Object}})
}

func reflected[T any](direction schema.Direction, known map[reflect.Type]schema.Schema) *schema.Schema {
	s, err := schema.For(reflect.TypeFor[T](), direction, known)
	if err != nil {
		panic(err) // The types are ours, and tests render each.
	}
	return s
}
