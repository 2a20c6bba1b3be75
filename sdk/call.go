package sdk

import (
	"context"
	"log/slog"
	"os"

	"github.com/caphost/caphost/sdk/protocol"
)

// CallInfo describes the call in progress. Its deadline is the context's.
type CallInfo struct {
	// Tenant is who is calling.
	Tenant string
	// RequestID names the call in the host's log and call log.
	RequestID string
	// InvocationID is unique within the tenant. With Tenant, it makes a good
	// idempotency key for an upstream. Each signed-in person has ids of their own,
	// so theirs come with a prefix that ends in "/".
	InvocationID string
	// ExecutionID names the call's record in the ledger.
	ExecutionID string
	// Traceparent is the W3C trace context to pass on, or empty.
	Traceparent string
	// Tracestate is what the caller sent with it, or empty.
	Tracestate string
	// Action is whether the call changes something, by the author's word or the
	// operator's. Nothing may then be sent twice.
	Action bool
	// Subject is the person behind the call, or empty. Without a SubjectIssuer
	// it is only what the tenant's service asserted.
	Subject string
	// SubjectIssuer is the identity provider at which that person signed in, or
	// empty. It takes both to tell one person from another.
	SubjectIssuer string
}

type callKey struct{}

// activeCall is what a call's context carries.
type activeCall struct {
	request     *protocol.CallRequest // nil outside a call
	credentials map[string]string
	talk        *conversation // nil unless the call may have children
	reports     *reports
}

func callOf(ctx context.Context) activeCall {
	active, _ := ctx.Value(callKey{}).(activeCall)
	return active
}

// Call returns the details of the call that ctx belongs to, or the zero value
// outside a call.
func Call(ctx context.Context) CallInfo {
	r := callOf(ctx).request
	return CallInfo{
		Tenant: r.GetTenant(), RequestID: r.GetRequestId(), InvocationID: r.GetInvocationId(),
		ExecutionID: r.GetExecutionId(), Traceparent: r.GetTraceparent(), Tracestate: r.GetTracestate(), Action: r.GetAction(),
		Subject: r.GetSubject(), SubjectIssuer: r.GetSubjectIssuer(),
	}
}

var logger = slog.New(slog.NewJSONHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelDebug}))

// Logger returns a logger that writes to the host's log. Inside a call, its
// lines carry the request id.
func Logger(ctx context.Context) *slog.Logger {
	if id := callOf(ctx).request.GetRequestId(); id != "" {
		return logger.With("request_id", id)
	}
	return logger
}
