package sdk

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/caphost/caphost/sdk/internal/effects"
	"github.com/caphost/caphost/sdk/protocol"
)

// Kind is the error_code that a client sees.
type Kind string

// The kinds that a provider can report. An error from [CallSibling] may have
// any of the host's codes; returned from a capability, those become KindFailed.
const (
	// KindInvalidArgument blames the caller. No other provider is tried.
	KindInvalidArgument Kind = "invalid_argument"
	// KindNotCovered passes the call on to the next provider.
	KindNotCovered Kind = "not_covered"
	// KindBusy stops calls to this provider for the error's RetryAfter.
	KindBusy Kind = "provider_busy"
	// KindRejected says that the upstream understood, and said no. No other
	// provider is tried, and it is no fault of this one.
	KindRejected Kind = "request_rejected"
	// KindTimeout is for giving up at the deadline. An error that wraps
	// [context.DeadlineExceeded] counts as one.
	KindTimeout Kind = "provider_timeout"
	// KindFailed is for a fault of the provider or its upstream.
	KindFailed Kind = "provider_failed"
)

// Error is a failure that a client may hear about. It can be wrapped. Any
// other error from a capability is KindFailed, and its text is only logged.
//
// From an [Action], KindFailed and KindTimeout leave the outcome unknown unless
// NotRun is set. The other kinds say that the action was not done.
type Error struct {
	// Kind classifies the failure. Empty means KindFailed.
	Kind Kind
	// Field names the argument or setting at fault, if there is one.
	Field string
	// RetryAfter is how long the upstream asked us to wait, for KindBusy.
	RetryAfter time.Duration
	// Message goes to the client, after the field's name. Say what to do
	// next, and leave out secrets and an upstream's own words.
	Message string
	// Cause goes to the operator's log only.
	Cause error
	// Detail goes to the client as JSON, for KindRejected. A []byte, such as an
	// upstream's reply, goes as it is, or as a string if it is not JSON. The host
	// removes secret settings from it, and cuts it to 4 KiB.
	Detail any
	// NotRun says that an action was not done, as when no connection was made.
	NotRun bool
	// Partial says that an action which was not done may have been done in part.
	// The host then refuses its repeat as it would a success's. That also follows
	// from a request through package upstream, or a sibling's action, that may
	// have changed something.
	Partial bool
	// NoFault says that the failure is no sign of the provider's health, as when
	// an upstream forbids one request. It then counts against no circuit.
	NoFault bool

	unsent bool // set by Declined
}

// Error returns the field, the message and the cause.
func (e *Error) Error() string {
	text := strings.TrimSpace(e.Field + " " + e.Message)
	if e.Cause != nil {
		return text + ": " + e.Cause.Error()
	}
	return text
}

// Unwrap returns the cause.
func (e *Error) Unwrap() error { return e.Cause }

// InvalidArgument blames the caller for a field. The message continues the
// field's name: InvalidArgument("end_date", "must not be before start_date").
func InvalidArgument(field, format string, args ...any) error {
	return &Error{Kind: KindInvalidArgument, Field: field, Message: fmt.Sprintf(format, args...)}
}

// NotCovered says that this provider cannot answer this kind of request, or
// lacks the data to. A search with no hits is a success instead.
func NotCovered(format string, args ...any) error {
	return &Error{Kind: KindNotCovered, Message: fmt.Sprintf(format, args...)}
}

// Declined is [NotCovered] from a provider that has made no request to its
// upstream. The call then does not count against the provider's rate.
func Declined(format string, args ...any) error {
	return &Error{Kind: KindNotCovered, Message: fmt.Sprintf(format, args...), unsent: true}
}

// Rejected says that the upstream understood the request and said no, as to a
// refund of an order that does not exist. detail may be nil.
func Rejected(detail any, format string, args ...any) error {
	return &Error{Kind: KindRejected, Detail: detail, Message: fmt.Sprintf(format, args...)}
}

// maxErrorText keeps a runaway error inside the size of a message.
const maxErrorText = 16 << 10

func clip(text string) []byte { return []byte(text[:min(len(text), maxErrorText)]) }

// encodeDetail gives nil for what has no JSON: the rejection matters more than its detail.
func encodeDetail(detail any) (text []byte) {
	switch detail := detail.(type) {
	case nil:
	case []byte: // In base64, a secret would pass the host unseen.
		text = detail
	case json.RawMessage:
		text = detail
	default:
		_ = guard(func() (err error) {
			text, err = json.Marshal(detail)
			return err
		})
	}
	return text[:min(len(text), protocol.MaxArguments)]
}

// toActionFailure is toFailure for an action, which may have changed something before it failed.
func toActionFailure(err error, changed bool) *protocol.Failure {
	f := toFailure(err)
	f.Partial = f.GetPartial() || changed
	mayHaveRun := !f.GetNotRun() && !slices.Contains([]Kind{KindInvalidArgument, KindNotCovered, KindBusy, KindRejected}, Kind(f.GetCode()))
	if mayHaveRun || f.GetPartial() {
		plain := effects.WithoutAdvice(f.GetMessage())
		f.Message, f.Cause = plain, bytes.Replace(f.GetCause(), f.GetMessage(), plain, 1)
	}
	return f
}

func toFailure(err error) *protocol.Failure {
	e, ok := errors.AsType[*Error](err)
	if !ok {
		e = &Error{Kind: KindFailed}
		if errors.Is(err, context.DeadlineExceeded) {
			e.Kind = KindTimeout
		}
	}
	return &protocol.Failure{
		Code:         wireText(string(e.Kind)),
		Field:        wireText(e.Field),
		Message:      clip(e.Message),
		RetryAfterMs: protocol.Millis(e.RetryAfter),
		Cause:        clip(err.Error()),
		Detail:       encodeDetail(e.Detail),
		NotRun:       e.NotRun,
		Partial:      e.Partial,
		NoFault:      e.NoFault,
		Unsent:       e.unsent,
	}
}
