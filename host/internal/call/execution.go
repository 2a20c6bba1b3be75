// Package call is the vocabulary that every part of the host shares: the
// Execution, the Error with its codes, and ids.
package call

import (
	"fmt"
	"strings"
	"time"
	"unicode"
)

// Status is where an execution stands. All but Running are final.
type Status string

// The statuses.
const (
	Running   Status = "running"
	Succeeded Status = "succeeded"
	Failed    Status = "failed"
	// Unknown means that a provider may have had the request, and that no
	// answer was recorded.
	Unknown Status = "unknown"
)

// Execution is the record of a call that was admitted.
type Execution struct {
	ID           string    `json:"id" doc:"The host's id for this record."`
	InvocationID string    `json:"invocation_id" doc:"The caller's id for the call, or one that the host made."`
	Capability   string    `json:"capability" doc:"What was called."`
	Provider     string    `json:"provider" doc:"The provider that answered, or that decided the error."`
	Status       Status    `json:"status" enum:"running,succeeded,failed,unknown" doc:"All but running are final."`
	Cached       bool      `json:"cached" doc:"Whether the result came from an earlier, equal call."`
	StartedAt    Time      `json:"started_at" doc:"When the host took the call."`
	FinishedAt   Time      `json:"finished_at,omitzero" doc:"When it ended."`
	DurationMS   int64     `json:"duration_ms" doc:"Milliseconds from start to end."`
	Usage        Usage     `json:"usage" doc:"What it cost."`
	ErrorCode    Code      `json:"error_code,omitzero" doc:"Why it did not succeed."`
	Attempts     []Attempt `json:"attempts,omitempty" doc:"Each provider tried, when there was more than one."`
	ParentID     string    `json:"parent_id,omitzero" doc:"The execution whose provider made this call."`
	Replayed     bool      `json:"replayed,omitzero" doc:"Whether this is the stored answer to an earlier call with this invocation_id."`

	Effect     Effect     `json:"effect,omitzero" enum:"action" doc:"Present if it changes something."`
	ApprovalID string     `json:"approval_id,omitzero" doc:"The approval under which it ran."`
	Progress   Progress   `json:"progress,omitzero" doc:"How far it has come, while it runs."`
	Partial    bool       `json:"partial,omitzero" doc:"Whether an action that failed may have been done in part."`
	Resolution Resolution `json:"resolution,omitzero" doc:"What an operator found out about an action whose status is unknown."`
	Subject
}

// Effect is what a capability does to the world.
type Effect string

// The effects. An execution names only the second.
const (
	Query  Effect = "query"
	Action Effect = "action"
)

// Progress is what a provider last said of a call that is running.
type Progress struct {
	Done    float64 `json:"done" doc:"How much is done."`
	Total   float64 `json:"total,omitzero" doc:"Out of how much, if that is known."`
	Message string  `json:"message,omitzero" doc:"What it is doing."`
}

// Finding is what an operator found of an unknown action.
type Finding string

// The findings.
const (
	Ran    Finding = "ran"
	NotRun Finding = "not_run"
)

// Resolution records a finding.
type Resolution struct {
	Outcome    Finding `json:"outcome" enum:"ran,not_run" doc:"Whether the action happened."`
	ResolvedAt Time    `json:"resolved_at" doc:"When the operator said so."`
}

// Usage is what an execution cost. Only a success has units.
type Usage struct {
	Units      int64 `json:"units" doc:"Units charged."`
	TotalUnits int64 `json:"total_units" doc:"The same, with those of the calls that its provider made."`
}

// Attempt is one provider's part in an execution.
type Attempt struct {
	Provider string `json:"provider" doc:"The provider's name."`
	Outcome  string `json:"outcome" doc:"running, succeeded, or an error code."`
}

// Finish makes e final at the given time. An empty code means success.
func (e *Execution) Finish(code Code, at time.Time) {
	e.ErrorCode = code
	switch code {
	case "":
		e.Status = Succeeded
	case OutcomeUnknown:
		e.Status = Unknown
	default:
		e.Status = Failed
	}
	e.DurationMS = max(at.UnixMilli()-time.Time(e.StartedAt).UnixMilli(), 0)
	e.FinishedAt = Time(time.Time(e.StartedAt).Add(time.Duration(e.DurationMS) * time.Millisecond))
}

// Time is an instant that is written in UTC, with exactly three decimals.
type Time time.Time

// IsZero reports whether t is unset.
func (t Time) IsZero() bool { return time.Time(t).IsZero() }

// AppendText appends t in RFC 3339 form.
func (t Time) AppendText(dst []byte) ([]byte, error) {
	utc := time.Time(t).UTC()
	dst = utc.AppendFormat(dst, time.RFC3339) // This layout has a fast path.
	ms := utc.Nanosecond() / 1e6
	return append(dst[:len(dst)-1], '.', byte('0'+ms/100), byte('0'+ms/10%10), byte('0'+ms%10), 'Z'), nil
}

// MarshalText returns t in RFC 3339 form.
func (t Time) MarshalText() ([]byte, error) { return t.AppendText(nil) }

// UnmarshalText reads RFC 3339.
func (t *Time) UnmarshalText(text []byte) error { return (*time.Time)(t).UnmarshalText(text) }

func (t Time) String() string {
	text, _ := t.MarshalText()
	return string(text)
}

// Clean cuts short a name that a caller made up, and replaces whatever would
// not be plain text in a log, an event or a terminal.
func Clean(name string) string {
	if len(name) > 64 {
		name = fmt.Sprintf("%.64s", name)
	}
	return strings.Map(func(r rune) rune {
		if !unicode.IsPrint(r) || r == unicode.ReplacementChar {
			return '?'
		}
		return r
	}, name)
}
