package foreign

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"

	"github.com/caphost/caphost/sdk/hosting/schema"
)

const maxFaults = 20

// loader gives the shared schemas, and nothing from a file or the network.
type loader struct {
	shared map[string][]byte
	loaded int // bytes
}

func (l *loader) Load(url string) (any, error) {
	if name, ok := strings.CutPrefix(url, sharedScheme); ok && l.shared[name] != nil {
		l.loaded += len(l.shared[name])
		return jsonschema.UnmarshalJSON(bytes.NewReader(l.shared[name]))
	}
	return nil, errors.ErrUnsupported
}

func newCompiler(l *loader) *jsonschema.Compiler {
	c := jsonschema.NewCompiler()
	c.DefaultDraft(jsonschema.Draft2020)
	c.UseLoader(l)
	c.UseRegexpEngine(func(pattern string) (jsonschema.Regexp, error) {
		if compiled, err := regexp.Compile(pattern); err == nil {
			return compiled, nil
		}
		return regexp.Compile("") // Go has no look-ahead, so such a pattern is left to the upstream.
	})
	return c
}

func compile(c *jsonschema.Compiler, url string, text []byte) (compiled *jsonschema.Schema, err error) {
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(text))
	if err == nil && !sane(document) {
		err = errors.New("it has a number that is out of range")
	}
	if err == nil {
		err = c.AddResource(url, document)
	}
	if err == nil {
		compiled, err = c.Compile(url)
	}
	if load, ok := errors.AsType[*jsonschema.LoadURLError](err); ok {
		return nil, fmt.Errorf("it refers to %.200q, which is not part of it and is never fetched", load.URL)
	}
	if invalid, ok := errors.AsType[*jsonschema.SchemaValidationError](err); ok {
		if cause, ok := errors.AsType[*jsonschema.ValidationError](invalid.Err); ok {
			where := strings.TrimPrefix(strings.TrimSuffix(invalid.URL, "#"), url)
			return nil, fmt.Errorf("it is not valid JSON Schema: %s", strings.TrimSpace(fmt.Sprintf("%s %.300s", where, faults(cause, nil))))
		}
	}
	return compiled, err
}

// Check returns the faults of an object of arguments, as the original finds them.
func (in *Input) Check(object []byte) (found schema.Faults) {
	for name := range schema.Members(object) {
		if !in.Takes(name) && len(found) < maxFaults {
			found = append(found, schema.Fault{Path: fmt.Sprintf("%.64s", name), Problem: "is not a known field"})
		}
	}
	if found != nil {
		return found
	}
	checker, err := in.checker()
	if err != nil {
		return schema.Faults{{Problem: "cannot be checked against this capability's schema, because " + err.Error()}}
	}
	value, err := jsonschema.UnmarshalJSON(bytes.NewReader(in.Original(object)))
	if err != nil || !sane(value) {
		return schema.Faults{{Problem: "has a number that is out of range"}}
	}
	if err = checker.check(value, len(object)); errors.Is(err, errTooManySteps) {
		return schema.Faults{{Problem: "has too many nested choices to be checked; nest it less deeply"}}
	}
	if invalid, ok := errors.AsType[*jsonschema.ValidationError](err); ok {
		found = faults(invalid, in.shownAs)
		slices.SortStableFunc(found, func(a, b schema.Fault) int { return strings.Compare(a.Path, b.Path) })
	}
	return slices.Compact(found)
}

// sane reports whether each number is cheap to compare. The library expands 1e999999 digit by digit.
func sane(value any) bool {
	switch value := value.(type) {
	case json.Number:
		_, exponent, _ := strings.Cut(strings.ToLower(string(value)), "e")
		return len(value) <= 1000 && len(strings.TrimLeft(exponent, "+-")) <= 3
	case []any:
		return !slices.ContainsFunc(value, func(item any) bool { return !sane(item) })
	case map[string]any:
		for _, member := range value {
			if !sane(member) {
				return false
			}
		}
	}
	return true
}

// faults puts an error in the host's own words, which never quote a value.
func faults(e *jsonschema.ValidationError, shownAs map[string]string) (found schema.Faults) {
	add := func(problem string, inside ...string) {
		if len(found) < maxFaults {
			found = append(found, schema.Fault{Path: path(slices.Concat(e.InstanceLocation, inside), shownAs), Problem: problem})
		}
	}
	causes := e.Causes
	switch k := e.ErrorKind.(type) {
	case *kind.Required:
		for _, name := range k.Missing {
			add("is required", name)
		}
	case *kind.AdditionalProperties:
		for _, name := range slices.Sorted(slices.Values(k.Properties)) {
			add("is not a known field", name)
		}
	case *kind.AnyOf, *kind.OneOf:
		if len(causes) == 0 {
			add("fits several of its forms, and must fit only one")
			break
		}
		// The form of the right type, with the fewest faults, is most likely the one that was meant.
		var types []string
		for _, cause := range causes {
			if wrong := wrongType(cause, len(e.InstanceLocation)); wrong != nil {
				types = append(types, wrong...)
			} else if these := faults(cause, shownAs); found == nil || len(these) < len(found) {
				found = these
			}
		}
		if found == nil {
			add(problem(&kind.Type{Want: slices.Compact(slices.Sorted(slices.Values(types)))}))
		}
	case *kind.Schema, *kind.Group, *kind.AllOf, *kind.Reference:
		for _, cause := range causes {
			if len(found) < maxFaults {
				found = append(found, faults(cause, shownAs)...)
			}
		}
	default:
		add(problem(k))
	}
	return found
}

// wrongType returns the types that a form wants, if that is all that is wrong at this depth.
func wrongType(e *jsonschema.ValidationError, depth int) []string {
	for len(e.Causes) == 1 {
		e = e.Causes[0]
	}
	if k, ok := e.ErrorKind.(*kind.Type); ok && len(e.InstanceLocation) == depth {
		return k.Want
	}
	return nil
}

func path(steps []string, shownAs map[string]string) (path string) {
	for i, step := range steps {
		switch _, err := strconv.ParseUint(step, 10, 32); {
		case i == 0:
			path = fmt.Sprintf("%.64s", cmp.Or(shownAs[step], step))
		case err == nil:
			path += "[" + step + "]"
		default:
			path += fmt.Sprintf(".%.64s", step)
		}
	}
	return path
}

func problem(k jsonschema.ErrorKind) string {
	number := func(n *big.Rat) string {
		digits, _ := n.FloatPrec()
		return n.FloatString(digits)
	}
	text := func(value any) string {
		encoded, _ := json.Marshal(value) // It was JSON.
		return Shorten(string(encoded), 1000)
	}
	switch k := k.(type) {
	case *kind.Type:
		names := make([]string, len(k.Want))
		for i, name := range k.Want {
			names[i] = cmp.Or(schema.TypeNames[name], name)
		}
		return "must be " + strings.Join(names, " or ")
	case *kind.Enum:
		return "must be one of " + text(k.Want)
	case *kind.Const:
		return "must be " + text(k.Want)
	case *kind.Format:
		return "must have the format " + k.Want
	case *kind.Pattern:
		return "must match the pattern " + Shorten(k.Want, 300)
	case *kind.MinLength:
		return fmt.Sprintf("must have at least %d characters", k.Want)
	case *kind.MaxLength:
		return fmt.Sprintf("must have at most %d characters", k.Want)
	case *kind.MinItems:
		return fmt.Sprintf("must have at least %d items", k.Want)
	case *kind.MaxItems:
		return fmt.Sprintf("must have at most %d items", k.Want)
	case *kind.MinProperties:
		return fmt.Sprintf("must have at least %d fields", k.Want)
	case *kind.MaxProperties:
		return fmt.Sprintf("must have at most %d fields", k.Want)
	case *kind.Minimum:
		return "must be at least " + number(k.Want)
	case *kind.Maximum:
		return "must be at most " + number(k.Want)
	case *kind.ExclusiveMinimum:
		return "must be above " + number(k.Want)
	case *kind.ExclusiveMaximum:
		return "must be below " + number(k.Want)
	case *kind.MultipleOf:
		return "must be a multiple of " + number(k.Want)
	case *kind.UniqueItems:
		return "must not have the same item twice"
	case *kind.FalseSchema:
		return "must be left out"
	}
	return fmt.Sprintf("breaks its schema's rule %q", cmp.Or(strings.Join(k.KeywordPath(), "."), "not"))
}
