package invoke

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/caphost/caphost/host/internal/access"
	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/ledger"
	"github.com/caphost/caphost/sdk/hosting"
	"github.com/caphost/caphost/sdk/hosting/schema"
)

// arguments is a call's object, taken apart.
type arguments struct {
	capability   string
	provider     string
	invocationID string
	repeatOf     string
	// sent is all other fields than the first two, in canonical form.
	sent []byte
	// own is the same as the contract reads them: without a query's options that
	// were sent empty, and with strings as the types that they stand for.
	own   []byte
	names []string // of the fields in own
	// sum is of own, and deed of what in it is not cosmetic.
	sum, deed [sha256.Size]byte
}

// readArguments returns what could be read, and every fault that contract
// finds. Without a contract, the fields are taken as they were sent.
func readArguments(req Request, contract hosting.Contract, action bool) (arguments, schema.Faults) {
	object, err := schema.Canonical(req.Arguments)
	if err != nil {
		return arguments{}, schema.Faults{{Problem: notJSON(req.Arguments, err)}}
	}
	if object[0] != '{' {
		return arguments{}, schema.Faults{{Problem: "must be a JSON object of arguments"}}
	}
	room := make([]byte, 2*len(object))
	args := arguments{capability: req.Capability, sent: append(room[:0:len(object)], '{'), own: append(room[len(object):len(object)], '{')}
	var faults, hostFaults schema.Faults
	for name, value := range schema.Members(object) {
		// Models send these for an option that they mean to leave out.
		empty := string(value) == `""` || string(value) == "null"
		if name == hosting.ProviderField || name == hosting.InvocationIDField {
			if !empty {
				hostFaults = append(hostFaults, args.readHostField(name, value)...)
			}
			continue
		}
		if args.sent = schema.AppendMember(args.sent, name, value); contract != nil && (empty || name == hosting.RepeatOfField) {
			switch argument := contract.Argument(name); {
			case action && name == hosting.RepeatOfField && !argument.Declared:
				if !empty {
					hostFaults = append(hostFaults, args.readHostField(name, value)...)
				}
				continue
			case (!action || argument.Cosmetic) && empty && argument.Declared && !argument.Required && (!argument.Nullable || value.Kind() != 'n'):
				continue
			}
		}
		args.own, args.names = schema.AppendMember(args.own, name, value), append(args.names, name)
	}
	if args.sent, args.own = append(args.sent, '}'), append(args.own, '}'); contract != nil {
		args.own, faults = contract.ReadArguments(args.own, action)
	}
	if args.sum = sha256.Sum256(args.own); action {
		args.deed = args.sumOfDeed(contract)
	}
	switch {
	case req.Transport == childTransport:
		args.invocationID = "" // Ids are the tenant's, and not its providers'.
	case hostFaults == nil && (action || contract == nil): // What is gone may have been an action.
		hostFaults = args.requireID(req.IdempotencyKey)
	}
	return args, append(faults, hostFaults...)
}

func (a *arguments) sumOfDeed(contract hosting.Contract) [sha256.Size]byte {
	cosmetic := func(name string) bool { return contract != nil && contract.Argument(name).Cosmetic }
	if !slices.ContainsFunc(a.names, cosmetic) {
		return a.sum
	}
	deed := []byte{'{'}
	for name, value := range schema.Members(a.own) {
		if !cosmetic(name) {
			deed = schema.AppendMember(deed, name, value)
		}
	}
	return sha256.Sum256(append(deed, '}'))
}

// requireID sees that an action has an id, from its arguments or its header.
func (a *arguments) requireID(key string) schema.Faults {
	problem := "is required, since this capability changes something: use a new one for each action, and the same one to retry"
	switch {
	case key == a.invocationID && key == "":
	case key == a.invocationID || key == "":
		return nil
	case a.invocationID != "":
		problem = "differs from the Idempotency-Key header; send only one of them"
	case validInvocationID(key):
		a.invocationID = key
		return nil
	default:
		problem = "is the Idempotency-Key header, and " + idRule
	}
	return schema.Faults{{Path: hosting.InvocationIDField, Problem: problem}}
}

const idRule = `must be 1 to 128 letters, digits or "_.:-", and neither be "." or ".." nor begin with "exe_"`

func (a *arguments) readHostField(name string, value jsontext.Value) schema.Faults {
	switch text, err := jsontext.AppendUnquote(nil, value); {
	case err != nil:
		return schema.Faults{{Path: name, Problem: "must be a string"}}
	case name == hosting.ProviderField:
		a.provider = string(text)
	case name == hosting.RepeatOfField:
		if _, isID := call.ExecutionID.Time(string(text)); !isID {
			return schema.Faults{{Path: name, Problem: "must be left out, or be the id of the execution that possible_duplicate named, which begins with exe_"}}
		}
		a.repeatOf = string(text)
	case validInvocationID(string(text)):
		a.invocationID = string(text)
	default:
		return schema.Faults{{Path: name, Problem: idRule}}
	}
	return nil
}

func notJSON(text []byte, err error) string {
	syntax, ok := errors.AsType[*jsontext.SyntacticError](err)
	switch {
	case !ok:
		return "is not valid JSON"
	case errors.Is(err, jsontext.ErrDuplicateName):
		return fmt.Sprintf("has the field %q twice", call.Clean(syntax.JSONPointer.LastToken()))
	}
	if r, _ := utf8.DecodeRune(text[min(int(syntax.ByteOffset), len(text)):]); r > unicode.MaxASCII && r != utf8.RuneError {
		return fmt.Sprintf("is not valid JSON: it has %#U at byte %d, where only straight quotes and plain spaces will do", r, syntax.ByteOffset)
	}
	return fmt.Sprintf("is not valid JSON in UTF-8 (near byte %d)", syntax.ByteOffset)
}

// validInvocationID keeps out what could not be told from an execution's id,
// or be a segment of a URL's path.
func validInvocationID(id string) bool {
	return call.IsID(id) && id != "." && id != ".." && !strings.HasPrefix(id, string(call.ExecutionID))
}

// digests stand for the whole request, so that an invocation id which comes
// back with another request is caught. sent is empty unless it differs.
func (a *arguments) digests() (read, sent string) {
	digest := func(sum [sha256.Size]byte) string {
		var room [256]byte
		sum = sha256.Sum256(append(append(append(append(room[:0], sum[:]...), a.capability...), '/'), a.provider...))
		return hex.EncodeToString(sum[:16])
	}
	if string(a.sent) != string(a.own) {
		sent = digest(sha256.Sum256(a.sent))
	}
	return digest(a.sum), sent
}

// fingerprint stands for what a caller asks to have done, whichever provider does it.
func (a *arguments) fingerprint(caller access.Principal) string {
	text := fmt.Appendf(a.deed[:len(a.deed):len(a.deed)], "%s/%s", a.capability, caller.Tenant.Name)
	if s := caller.Subject; s.Sub != "" {
		text = fmt.Appendf(text, "/%q%q", s.Sub, s.Issuer)
	}
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:16])
}

// repeats reports whether this is the request that an earlier call made. The
// contract that read that one may have changed or gone, so what was sent counts too.
func (a *arguments) repeats(earlier *ledger.Record) bool {
	read, sent := a.digests()
	return read == earlier.Digest || read == earlier.SentDigest || sent != "" && (sent == earlier.Digest || sent == earlier.SentDigest)
}
