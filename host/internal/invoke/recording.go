package invoke

import (
	"bytes"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/catalog"
	"github.com/caphost/caphost/sdk/hosting/schema"
)

// maxRecorded bounds the arguments that the call log keeps of one call.
const maxRecorded = 16 << 10

// recordArguments sets what the call log is to keep of the arguments, if anything.
// Every offer's rules count, so that naming a provider gets around none.
func (r *run) recordArguments(capability *catalog.Capability) {
	on := r.Tenant.Recording.On
	for _, o := range capability.Offers {
		on = on || o.Policy.Recording.On
	}
	if !on || r.args.sent == nil || call.TooDeep(r.args.sent, call.MaxDepth) {
		return
	}
	paths := slices.Clone(r.Tenant.Recording.Redact)
	for _, o := range capability.Offers {
		paths = append(paths, o.Policy.Recording.Redact...)
	}
	r.recorded = forTheLog(r.args.sent, paths)
}

// forTheLog returns a canonical object less the paths. If that is too long, it
// returns a JSON string with its beginning.
func forTheLog(object []byte, paths []string) []byte {
	names := make([][]string, len(paths))
	for i, path := range paths {
		names[i] = strings.Split(path, ".")
	}
	kept := appendLess(nil, object, names)
	if len(kept) > maxRecorded {
		kept, _ = jsontext.AppendQuote(nil, strings.ToValidUTF8(string(kept[:maxRecorded]), "")) // It is valid now.
	}
	return kept
}

// appendLess appends a value without what the paths lead to. Where in doubt it
// hides more: letter case does not count, and a string on a path is dropped if it may hold JSON.
func appendLess(dst []byte, value jsontext.Value, paths [][]string) []byte {
	switch {
	case len(paths) == 0:
	case value.Kind() == '"':
		if text, _ := jsontext.AppendUnquote(nil, value); bytes.IndexAny(bytes.TrimSpace(text), "{[") == 0 {
			return append(dst, "null"...)
		}
	case value.Kind() == '[':
		var items []jsontext.Value
		_ = json.Unmarshal(value, &items) // It has been parsed before.
		dst = append(dst, '[')
		for i, item := range items {
			if i > 0 {
				dst = append(dst, ',')
			}
			dst = appendLess(dst, item, paths)
		}
		return append(dst, ']')
	case value.Kind() == '{':
		object := []byte{'{'}
		for name, member := range schema.Members(value) {
			if rest, hidden := beneath(paths, name); !hidden {
				object = appendLess(schema.AppendMember(object, name, nil), member, rest)
			}
		}
		return append(append(dst, object...), '}')
	}
	return append(dst, value...)
}

// beneath returns the paths as they go on inside a member, and whether one ends at it.
func beneath(paths [][]string, name string) (rest [][]string, hidden bool) {
	parts := strings.Split(name, ".") // A name may have dots of its own.
	for _, path := range paths {
		n := min(len(path), len(parts))
		if path[0] == "*" && len(path) > 1 && len(parts) > 1 {
			rest = append(rest, path[1:])
		}
		switch {
		case !slices.EqualFunc(path[:n], parts[:n], func(want, have string) bool { return want == "*" || strings.EqualFold(want, have) }):
		case len(path) == n:
			return nil, true
		default:
			rest = append(rest, path[n:])
		}
	}
	return rest, false
}
