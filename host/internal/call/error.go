package call

import (
	"fmt"
	"net/http"
	"time"
)

// Code is the stable name of a kind of failure.
type Code string

// The error codes.
const (
	InvalidArgument      Code = "invalid_argument"
	Unauthenticated      Code = "unauthenticated"
	NotFound             Code = "not_found"
	DuplicateInvocation  Code = "duplicate_invocation"
	InvocationInProgress Code = "invocation_in_progress"
	RequestTooLarge      Code = "request_too_large"
	InvocationConflict   Code = "invocation_conflict"
	NotCovered           Code = "not_covered"
	RateLimited          Code = "rate_limited"
	QuotaExceeded        Code = "quota_exceeded"
	ProviderBusy         Code = "provider_busy"
	Internal             Code = "internal"
	ProviderFailed       Code = "provider_failed"
	OutcomeUnknown       Code = "outcome_unknown"
	ProviderUnavailable  Code = "provider_unavailable"
	LedgerUnavailable    Code = "ledger_unavailable"
	Overloaded           Code = "overloaded"
	ProviderTimeout      Code = "provider_timeout"
)

// HTTPStatus gives every code its status. It must not be changed.
var HTTPStatus = map[Code]int{
	InvalidArgument:      http.StatusBadRequest,
	Unauthenticated:      http.StatusUnauthorized,
	NotFound:             http.StatusNotFound,
	DuplicateInvocation:  http.StatusConflict,
	InvocationInProgress: http.StatusConflict,
	RequestTooLarge:      http.StatusRequestEntityTooLarge,
	InvocationConflict:   http.StatusUnprocessableEntity,
	NotCovered:           http.StatusUnprocessableEntity,
	RateLimited:          http.StatusTooManyRequests,
	QuotaExceeded:        http.StatusTooManyRequests,
	ProviderBusy:         http.StatusTooManyRequests,
	Internal:             http.StatusInternalServerError,
	ProviderFailed:       http.StatusBadGateway,
	OutcomeUnknown:       http.StatusBadGateway,
	ProviderUnavailable:  http.StatusServiceUnavailable,
	LedgerUnavailable:    http.StatusServiceUnavailable,
	Overloaded:           http.StatusServiceUnavailable,
	ProviderTimeout:      http.StatusGatewayTimeout,
}

// Error is a failure as a client sees it, on either transport. Its message
// says what to do next, and never holds a secret, a path or an upstream's words.
type Error struct {
	Code              Code       `json:"error_code" doc:"The stable name of the failure."`
	Message           string     `json:"message" doc:"What went wrong, and what to do next."`
	RequestID         string     `json:"request_id" doc:"Names this request in the host's logs."`
	Execution         *Execution `json:"execution,omitzero" doc:"The execution that the invocation_id belongs to."`
	RetryAfterSeconds int64      `json:"retry_after_seconds,omitzero" doc:"How long to wait before trying again."`
}

// Errorf makes an Error.
func Errorf(code Code, format string, args ...any) *Error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

// NoLedger is the refusal of a call that the ledger could not be asked about.
func NoLedger() *Error {
	return Errorf(LedgerUnavailable, "the host cannot reach its ledger, so this call reached no provider; send it again shortly, with the same invocation_id")
}

// After tells the client to wait for d, rounded up to at least a second.
func (e *Error) After(d time.Duration) *Error {
	e.RetryAfterSeconds = max(int64((d+time.Second-1)/time.Second), 1)
	return e
}

func (e *Error) Error() string { return string(e.Code) + ": " + e.Message }
