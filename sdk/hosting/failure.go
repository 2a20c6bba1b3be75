package hosting

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/caphost/caphost/sdk/hosting/schema"
	"github.com/caphost/caphost/sdk/internal/effects"
	"github.com/caphost/caphost/sdk/protocol"
)

// Failure is a definite answer that is no result. Its texts are bounded, and
// hold no secret setting or control character.
type Failure struct {
	// Code is invalid_argument, not_covered, provider_busy, request_rejected,
	// provider_timeout or provider_failed.
	Code       string
	Field      string
	Message    string // for the client; may be empty
	Cause      string // for the log
	RetryAfter time.Duration
	// Detail is JSON for the client, with request_rejected.
	Detail []byte
	// NotRun is whether the plugin says that what was asked was not done.
	// Without it, the outcome of an action is unknown.
	NotRun bool
	// Partial says that, even so, some of it may have been.
	Partial bool
	// NoFault says that it is no sign of the provider's health.
	NoFault bool
	// Unsent says of a not_covered that the upstream was not asked.
	Unsent bool
}

// Error gives the code, and the cause or else the message.
func (f *Failure) Error() string {
	return fmt.Sprintf("%s: %s", f.Code, cmp.Or(f.Cause, f.Message))
}

// AskedTooMuch reports whether the call failed for the size of its answer,
// which says nothing about the provider's health.
func (f *Failure) AskedTooMuch() bool {
	return f.Message == effects.TooLarge || strings.HasSuffix(f.Message, effects.AskForLess)
}

func failed(message, cause string) *Failure {
	return &Failure{Code: "provider_failed", Message: message, Cause: cause}
}

func tooLarge() *Failure {
	return failed(effects.TooLarge+effects.AskForLess, "the reply is too large")
}

func (p *Process) failure(r *protocol.Failure) *Failure {
	f := failed(p.clean(string(r.GetMessage()), 1000), p.clean(string(r.GetCause()), 4000))
	f.Field, f.RetryAfter = p.clean(r.GetField(), 100), protocol.Duration(r.GetRetryAfterMs())
	f.NotRun, f.Partial, f.NoFault = r.GetNotRun(), r.GetPartial(), r.GetNoFault()
	switch r.GetCode() {
	case "request_rejected":
		f.Code, f.NotRun, f.Detail = r.GetCode(), true, p.detail(r.GetDetail())
	case "invalid_argument", "not_covered", "provider_busy":
		f.Code, f.NotRun, f.Unsent = r.GetCode(), true, r.GetUnsent() && r.GetCode() == "not_covered"
	case "provider_timeout":
		f.Code = r.GetCode()
	}
	return f
}

func (p *Process) clean(text string, limit int) string {
	return fmt.Sprintf("%.*s", limit, p.child.log.clean(text))
}

// detail returns a rejection's detail without secrets. One that is too long, or
// is no JSON, becomes a string of its beginning.
func (p *Process) detail(sent []byte) []byte {
	if len(sent) == 0 {
		return nil
	}
	if canonical, err := schema.Canonical(sent); err == nil { // so that no escape hides a secret
		sent = canonical
	}
	text := p.child.log.clean(string(sent))
	detail, err := schema.Canonical([]byte(text))
	for keep := protocol.MaxDetail; err != nil || len(detail) > protocol.MaxDetail; keep = keep * 7 / 8 {
		detail, err = json.Marshal(strings.ToValidUTF8(text[:min(keep, len(text))], ""))
	}
	return detail
}

// noResponse explains a call that ended without a response. It is a *Failure
// only if the plugin itself said so: gRPC also gives the code Unknown to an
// error that is none of its own, and to a stream that ended with no status.
func (p *Process) noResponse(err error) error {
	if errors.Is(err, io.EOF) {
		return errors.New("no answer from the plugin: it ended the stream")
	}
	s, fromGRPC := status.FromError(err)
	switch {
	case s.Code() == codes.ResourceExhausted && strings.Contains(s.Message(), "larger than max"): // gRPC's own words, at either end
		return tooLarge()
	case s.Code() == codes.Unimplemented, s.Code() == codes.ResourceExhausted, s.Code() == codes.Unknown && fromGRPC && s.Message() != "":
		// Other languages' gRPC servers report an exception in a handler so.
		return failed("", fmt.Sprintf("%.2000s", p.child.log.clean(err.Error())))
	}
	return fmt.Errorf("no answer from the plugin: %.500s", p.child.log.clean(s.Message()))
}
