package mcp

import (
	"errors"

	"github.com/go-json-experiment/json"

	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/catalog"
	"github.com/caphost/caphost/sdk/hosting/schema"
)

// ownInput returns the schema of the arguments of one of the host's own tools.
func ownInput[T any]() *schema.Schema {
	input := catalog.InputOf[T]()
	input.Additional.Refused = true
	return input
}

// readOwn reads the arguments of one of the host's own tools as a query's are read.
func readOwn[T any](input *schema.Schema, arguments []byte) (read T, _ *call.Error) {
	invalid := func(faults schema.Faults) (T, *call.Error) {
		return read, call.Errorf(call.InvalidArgument, "%s; correct the arguments and call again", faults)
	}
	object, err := schema.Canonical(arguments)
	if err != nil {
		return invalid(schema.Faults{{Problem: "is not valid JSON, or has a field twice"}})
	}
	given := []byte{'{'}
	for name, value := range schema.Members(object) {
		if string(value) != `""` && string(value) != "null" { // Models send these for an option that they mean to leave out.
			given = schema.AppendMember(given, name, value)
		}
	}
	given = input.Coerce(append(given, '}'))
	err = json.Unmarshal(given, &read)
	if faults := input.Validate(given); faults != nil {
		return invalid(faults)
	}
	if tooLarge, ok := errors.AsType[*json.SemanticError](err); ok {
		return invalid(schema.Faults{{Path: tooLarge.JSONPointer.LastToken(), Problem: "is too large"}})
	}
	return read, nil
}
