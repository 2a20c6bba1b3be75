package call

import (
	"cmp"
	"encoding/json"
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
	RequestRejected      Code = "request_rejected"
	PossibleDuplicate    Code = "possible_duplicate"
	ApprovalRequired     Code = "approval_required"
	ApprovalDenied       Code = "approval_denied"
	Cancelled            Code = "cancelled"
)

// The codes that only an operator meets, which no call ends with.
const (
	Forbidden          Code = "forbidden"
	Conflict           Code = "conflict"
	PreconditionFailed Code = "precondition_failed"
)

// AdminStatus is HTTPStatus, with those codes too.
func (c Code) AdminStatus() int {
	return cmp.Or(HTTPStatus[c], map[Code]int{Forbidden: http.StatusForbidden, Conflict: http.StatusConflict, PreconditionFailed: http.StatusPreconditionFailed}[c])
}

// HTTPStatus gives every code of a call its status. It must not be changed.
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
	RequestRejected:      http.StatusUnprocessableEntity,
	PossibleDuplicate:    http.StatusConflict,
	ApprovalRequired:     http.StatusPreconditionRequired,
	ApprovalDenied:       http.StatusForbidden,
	Cancelled:            http.StatusConflict,
}

// Error is a failure as a client sees it, on either transport. Its message
// says what to do next, and never holds a secret, a path or an upstream's words.
type Error struct {
	Code              Code            `json:"error_code" doc:"The stable name of the failure."`
	Message           string          `json:"message" doc:"What went wrong, and what to do next."`
	RequestID         string          `json:"request_id" doc:"Names this request in the host's logs."`
	Execution         *Execution      `json:"execution,omitzero" doc:"The execution that the invocation_id belongs to, or with possible_duplicate the earlier one."`
	RetryAfterSeconds int64           `json:"retry_after_seconds,omitzero" doc:"How long to wait before trying again."`
	Detail            json.RawMessage `json:"detail,omitzero" doc:"With request_rejected, what the provider's upstream said: any JSON of up to 4 KiB."`
	Approval          Approval        `json:"approval,omitzero" doc:"The approval that the call waits for, or was denied."`
}

// ApprovalStatus is where an approval stands.
type ApprovalStatus string

// The statuses. An approval that has been used or has expired is gone.
const (
	Waiting  ApprovalStatus = "waiting"
	Approved ApprovalStatus = "approved"
	Denied   ApprovalStatus = "denied"
)

// Approval is a person's decision on a call, as its caller sees it.
type Approval struct {
	ID        string         `json:"id" doc:"The approval's id."`
	Status    ApprovalStatus `json:"status" enum:"waiting,approved,denied" doc:"Where it stands."`
	ExpiresAt Time           `json:"expires_at" doc:"When it ends."`
}

// Errorf makes an Error.
func Errorf(code Code, format string, args ...any) *Error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

// NoLedger is the refusal of a call that the ledger could not be asked about.
func NoLedger() *Error {
	return Errorf(LedgerUnavailable, "the host cannot reach its ledger, so this call reached no provider; send it again shortly, with the same invocation_id")
}

// LedgerUnread answers a request for records that the ledger did not give.
func LedgerUnread() *Error {
	return Errorf(LedgerUnavailable, "the host cannot read its ledger; try again shortly")
}

// Resend is the advice for calls that are refused without asking the ledger, and so may be retries.
const Resend = "send the same call again after retry_after_seconds, with the same invocation_id"

// After tells the client to wait for d, rounded up to at least a second.
func (e *Error) After(d time.Duration) *Error {
	e.RetryAfterSeconds = max(int64((d+time.Second-1)/time.Second), 1)
	return e
}

func (e *Error) Error() string { return string(e.Code) + ": " + e.Message }
