package call

import (
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Object is a JSON object that is being written, from its "{" on. Each call has
// its execution written three times, which by reflection would take a tenth of its path.
type Object []byte

func (o Object) name(name string) Object {
	if o[len(o)-1] != '{' {
		o = append(o, ',')
	}
	return append(append(append(o, '"'), name...), '"', ':')
}

// Open begins a member that is an object.
func (o Object) Open(name string) Object { return append(o.name(name), '{') }

// Close ends the innermost object.
func (o Object) Close() Object { return append(o, '}') }

// Text adds a string, in which what is not UTF-8 is replaced.
func (o Object) Text(name, text string) Object {
	o, _ = jsontext.AppendQuote(o.name(name), text)
	return o
}

// TextIfAny is Text, unless the text is empty.
func (o Object) TextIfAny(name, text string) Object {
	if text == "" {
		return o
	}
	return o.Text(name, text)
}

// Flag adds true, or nothing.
func (o Object) Flag(name string, set bool) Object {
	if !set {
		return o
	}
	return append(o.name(name), "true"...)
}

// Time adds an instant.
func (o Object) Time(name string, t Time) Object {
	o, _ = t.AppendText(append(o.name(name), '"'))
	return append(o, '"')
}

// Subject adds the members of s.
func (o Object) Subject(s Subject) Object {
	return o.TextIfAny("subject", s.Sub).TextIfAny("subject_issuer", s.Issuer)
}

func (o Object) number(name string, n int64) Object { return strconv.AppendInt(o.name(name), n, 10) }

func appendValue[T any](o Object, name string, value T) Object {
	text, _ := json.Marshal(value, jsontext.AllowInvalidUTF8(true)) // The types are ours.
	return append(o.name(name), text...)
}

// Execution adds e as the member "execution", exactly as its tags say.
func (o Object) Execution(e *Execution) Object {
	o = o.Open("execution").Text("id", e.ID).Text("invocation_id", e.InvocationID).
		Text("capability", e.Capability).Text("provider", e.Provider).Text("status", string(e.Status))
	o = strconv.AppendBool(o.name("cached"), e.Cached)
	if o = o.Time("started_at", e.StartedAt); !e.FinishedAt.IsZero() {
		o = o.Time("finished_at", e.FinishedAt)
	}
	o = o.number("duration_ms", e.DurationMS).
		Open("usage").number("units", e.Usage.Units).number("total_units", e.Usage.TotalUnits).Close().
		TextIfAny("error_code", string(e.ErrorCode))
	if len(e.Attempts) > 0 {
		o = appendValue(o, "attempts", e.Attempts)
	}
	o = o.TextIfAny("parent_id", e.ParentID).Flag("replayed", e.Replayed).TextIfAny("effect", string(e.Effect)).TextIfAny("approval_id", e.ApprovalID)
	if e.Progress != (Progress{}) {
		o = appendValue(o, "progress", e.Progress)
	}
	if o = o.Flag("partial", e.Partial); e.Resolution != (Resolution{}) {
		o = appendValue(o, "resolution", e.Resolution)
	}
	return o.Subject(e.Subject).Close()
}
