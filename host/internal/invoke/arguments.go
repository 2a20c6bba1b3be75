package invoke

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/sdk/hosting"
	"github.com/caphost/caphost/sdk/hosting/schema"
)

// arguments is a call's object, taken apart.
type arguments struct {
	provider     string
	invocationID string
	// own is the capability's fields in canonical form: sorted, compact, and
	// without the options that were sent empty.
	own   []byte
	names []string // of the fields in own
	sum   [sha256.Size]byte
}

// readArguments returns what could be read, and every fault that input finds.
func readArguments(text []byte, input *schema.Schema) (arguments, schema.Faults) {
	// Integers stay as written, since a float would round a long one.
	object := jsontext.Value(bytes.Clone(text))
	if err := object.Canonicalize(jsontext.CanonicalizeRawInts(false)); err != nil {
		return arguments{}, schema.Faults{{Problem: notJSON(err)}}
	}
	if object.Kind() != '{' {
		return arguments{}, schema.Faults{{Problem: "must be a JSON object of arguments"}}
	}
	args := arguments{own: append(make([]byte, 0, len(object)), '{')}
	var faults schema.Faults
	hostField := func(name string, value jsontext.Value) string {
		text, err := jsontext.AppendUnquote(nil, value)
		if err != nil {
			faults = append(faults, schema.Fault{Path: name, Problem: "must be a string"})
			return ""
		}
		return string(text)
	}
	for name, value := range schema.Members(object) {
		// Models send these for an option that they mean to leave out.
		empty := string(value) == `""` || string(value) == "null"
		switch isHosts := name == hosting.ProviderField || name == hosting.InvocationIDField; {
		case empty && (isHosts || input.Property(name) != nil && !input.Requires(name)):
		case name == hosting.ProviderField:
			args.provider = hostField(name, value)
		case name == hosting.InvocationIDField:
			if args.invocationID = hostField(name, value); args.invocationID != "" && !validInvocationID(args.invocationID) {
				args.invocationID = ""
				faults = append(faults, schema.Fault{Path: name, Problem: `must be 1 to 128 letters, digits or "_.:-", and neither be "." or ".." nor begin with "exe_"`})
			}
		default:
			if len(args.names) > 0 {
				args.own = append(args.own, ',')
			}
			args.own, _ = jsontext.AppendQuote(args.own, name)
			args.own = append(append(args.own, ':'), value...)
			args.names = append(args.names, name)
		}
	}
	args.own = append(args.own, '}')
	args.sum = sha256.Sum256(args.own)
	return args, append(input.Validate(args.own), faults...)
}

func notJSON(err error) string {
	syntax, ok := errors.AsType[*jsontext.SyntacticError](err)
	switch {
	case !ok:
		return "is not valid JSON"
	case errors.Is(err, jsontext.ErrDuplicateName):
		return fmt.Sprintf("has the field %q twice", call.Clean(syntax.JSONPointer.LastToken()))
	}
	return fmt.Sprintf("is not valid JSON in UTF-8 (near byte %d)", syntax.ByteOffset)
}

// validInvocationID keeps out what could not be told from an execution's id,
// or be a segment of a URL's path.
func validInvocationID(id string) bool {
	return call.IsID(id) && id != "." && id != ".." && !strings.HasPrefix(id, string(call.ExecutionID))
}

// digest stands for the whole request, so that an invocation id which comes
// back with another request is caught.
func (a *arguments) digest(capability string) string {
	var room [256]byte
	sum := sha256.Sum256(append(append(append(append(room[:0], a.sum[:]...), capability...), '/'), a.provider...))
	return hex.EncodeToString(sum[:16])
}
