package schema

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/mail"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/caphost/caphost/sdk/internal/regions"
)

// maxFaults bounds a report, and the work spent on a hopeless value.
const maxFaults = 50

// Fault is one way in which a value breaks its schema. It never quotes the
// value, which may be a secret.
type Fault struct {
	Path    string // such as "days[2].date"; empty for the root
	Problem string // such as "must be a string"
}

// Faults is all that is wrong with one value.
type Faults []Fault

// String gives the field and its problem.
func (f Fault) String() string {
	if f.Path == "" {
		return "the value " + f.Problem
	}
	return strconv.Quote(f.Path) + " " + f.Problem
}

// String gives the faults on one line.
func (fs Faults) String() string {
	parts := make([]string, len(fs))
	for i, f := range fs {
		parts[i] = f.String()
	}
	return strings.Join(parts, "; ")
}

// TypeNames has each type as a message names it.
var TypeNames = map[string]string{
	Object: "an object", Array: "an array", String: "a string",
	Integer: "an integer", Number: "a number", Boolean: "a boolean",
}

var formats = map[string]struct {
	want  string
	valid func(string) bool
}{
	"date":      {"a real date written YYYY-MM-DD", func(s string) bool { _, err := time.Parse(time.DateOnly, s); return err == nil }},
	"date-time": {"a time in RFC 3339 form", isDateTime},
	"email":     {"an email address", func(s string) bool { a, err := mail.ParseAddress(s); return err == nil && a.Address == s }},
	"uri": {"an absolute URL", func(s string) bool {
		u, err := url.Parse(s)
		return err == nil && u.IsAbs() && !strings.Contains(s, " ")
	}},
	"uuid": {"a UUID", func(s string) bool { return uuid().MatchString(s) }},
}

// isDateTime refuses what time.Parse forgives and clients do not: an hour of
// one digit, a comma before the fraction, and an offset of a whole day.
func isDateTime(s string) bool {
	t, err := time.Parse(time.RFC3339, s)
	_, offset := t.Zone()
	return err == nil && s[len("2006-01-02T15")] == ':' && !strings.Contains(s, ",") && max(offset, -offset) < 24*60*60
}

var uuid = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(?i)[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`)
})

// Validate returns the faults of a JSON text, or nil. It reads the text once
// and builds no tree, since every call's arguments and result pass through it.
func (s *Schema) Validate(text []byte) Faults { return s.validate(text, false) }

// ValidateClearing is Validate, but allows null for any optional field.
func (s *Schema) ValidateClearing(text []byte) Faults { return s.validate(text, true) }

func (s *Schema) validate(text []byte, clearing bool) Faults {
	v := validators.Get().(*validator)
	v.input, v.clearing = *bytes.NewBuffer(text), clearing
	v.dec.Reset(&v.input)
	v.value(s)
	if !v.stopped {
		if _, err := v.dec.ReadToken(); !errors.Is(err, io.EOF) {
			v.malformed()
		}
	}
	faults := v.faults
	v.input, v.faults, v.path, v.stopped = bytes.Buffer{}, nil, v.path[:0], false
	v.dec.Reset(&v.input)
	validators.Put(v)
	return faults
}

var validators = sync.Pool{New: func() any { return new(validator) }}

type validator struct {
	dec      jsontext.Decoder
	input    bytes.Buffer
	path     []step
	faults   Faults
	stopped  bool
	clearing bool
}

// step is a member's name or, when index is not negative, an element.
type step struct {
	name  string
	index int
}

func (v *validator) fault(format string, args ...any) {
	if v.stopped {
		return
	}
	var path string
	for _, s := range v.path {
		if s.index >= 0 {
			path += fmt.Sprintf("[%d]", s.index)
		} else {
			path = join(path, fmt.Sprintf("%.64s", s.name))
		}
	}
	v.faults = append(v.faults, Fault{path, fmt.Sprintf(format, args...)})
	v.stopped = len(v.faults) == maxFaults
}

func (v *validator) malformed() {
	v.fault("is not valid JSON")
	v.stopped = true
}

func (v *validator) token() {
	if _, err := v.dec.ReadToken(); err != nil {
		v.malformed()
	}
}

func (v *validator) raw() jsontext.Value {
	raw, err := v.dec.ReadValue()
	if err != nil {
		v.malformed()
	}
	return raw
}

func (v *validator) value(s *Schema) {
	switch kind := v.dec.PeekKind(); {
	case s == nil, s.Type == Boolean && (kind == 't' || kind == 'f'):
		v.raw()
	case s.Type == Object && kind == '{':
		v.object(s)
	case s.Type == Array && kind == '[':
		v.array(s)
	case s.Type == String && kind == '"':
		if raw := v.raw(); !v.stopped {
			v.text(s, raw)
		}
	case (s.Type == Integer || s.Type == Number) && kind == '0':
		if raw := v.raw(); !v.stopped {
			v.number(s, raw)
		}
	default:
		v.raw()
		v.fault("must be %s", TypeNames[s.Type])
	}
}

func (v *validator) object(s *Schema) {
	v.token()
	var room [32]string
	seen := room[:0]
	for !v.stopped && v.dec.PeekKind() != '}' {
		raw := v.raw()
		if v.stopped {
			return
		}
		name := unquote(raw)
		i := slices.IndexFunc(s.Properties, func(p Property) bool { return p.Name == string(name) })
		if i >= 0 {
			seen = append(seen, s.Properties[i].Name)
			v.path = append(v.path, step{s.Properties[i].Name, -1})
			if v.clearing && v.dec.PeekKind() == 'n' && !s.Requires(s.Properties[i].Name) {
				v.raw()
			} else {
				v.value(s.Properties[i].Schema)
			}
		} else {
			v.path = append(v.path, step{string(name), -1})
			if s.Additional.Refused {
				v.fault("is not a known field")
			}
			v.value(s.Additional.Values)
		}
		v.path = v.path[:len(v.path)-1]
	}
	v.token()
	for _, name := range s.Required {
		if !slices.Contains(seen, name) {
			v.path = append(v.path, step{name, -1})
			v.fault("is required")
			v.path = v.path[:len(v.path)-1]
		}
	}
}

func (v *validator) array(s *Schema) {
	v.token()
	n := 0
	for ; !v.stopped && v.dec.PeekKind() != ']'; n++ {
		v.path = append(v.path, step{index: n})
		v.value(s.Items)
		v.path = v.path[:len(v.path)-1]
	}
	v.token()
	v.count(n, s.MinItems, s.MaxItems, "items")
}

func (v *validator) count(n int, least, most *int, unit string) {
	if least != nil && n < *least {
		v.fault("must have at least %d %s", *least, unit)
	}
	if most != nil && n > *most {
		v.fault("must have at most %d %s", *most, unit)
	}
}

func (v *validator) text(s *Schema, raw jsontext.Value) {
	text := unquote(raw)
	if s.MinLength != nil || s.MaxLength != nil {
		v.count(utf8.RuneCount(text), s.MinLength, s.MaxLength, "characters")
	}
	switch {
	case s.Pattern == nil || s.Pattern.Match(text):
	case s.Pattern.String() == DurationPattern:
		v.fault(`must be a duration such as "90s" or "24h"`)
	case s.Pattern.String() == regions.Pattern:
		v.fault("%s", regions.Advice(text))
	default:
		v.fault("must match the pattern %s", s.Pattern)
	}
	if s.Format != "" && !formats[s.Format].valid(string(text)) {
		v.fault("must be %s", formats[s.Format].want)
	}
	v.enum(s, func(choice json.RawMessage) bool { return choice[0] == '"' && bytes.Equal(unquote(choice), text) })
}

func (v *validator) number(s *Schema, raw jsontext.Value) {
	n, err := strconv.ParseFloat(string(raw), 64)
	switch {
	case errors.Is(err, strconv.ErrRange):
		v.fault("is out of the range of a 64-bit float")
		return
	case err != nil || s.Type == Integer && !isInteger(raw):
		v.fault("must be %s", TypeNames[s.Type])
		return
	}
	if s.Minimum != nil && s.Minimum.compare(n, raw) < 0 {
		v.fault("must be at least %s", s.Minimum.text())
	}
	if s.Maximum != nil && s.Maximum.compare(n, raw) > 0 {
		v.fault("must be at most %s", s.Maximum.text())
	}
	v.enum(s, func(choice json.RawMessage) bool { return sameNumber(choice, raw) })
}

func (v *validator) enum(s *Schema, matches func(json.RawMessage) bool) {
	if len(s.Enum) > 0 && !slices.ContainsFunc(s.Enum, matches) {
		choices, _ := json.Marshal(s.Enum) // They are JSON already.
		v.fault("must be one of %s", choices)
	}
}

// unquote returns the text of a valid JSON string, in place where it can.
func unquote(raw []byte) []byte {
	if bytes.IndexByte(raw, '\\') < 0 {
		return raw[1 : len(raw)-1]
	}
	text, _ := jsontext.AppendUnquote(nil, raw)
	return text
}
