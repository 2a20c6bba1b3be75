package tracing

import (
	"cmp"
	"context"
	"net/http"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/caphost/caphost/host/internal/call"
)

// Span is a call, or one provider's turn in it. Ending a nil Span does nothing.
type Span struct {
	tracer trace.Tracer
	span   trace.Span
}

// Call starts the span of a call, beneath the caller's if there is one.
// capability is empty if the host has none of the name that was asked for.
func (t *Tracer) Call(caller Context, capability, requestID, transport string) *Span {
	ctx := propagation.TraceContext{}.Extract(context.Background(), propagation.MapCarrier{"traceparent": caller.Parent, "tracestate": caller.State})
	_, span := t.tracer.Start(ctx, "call "+cmp.Or(capability, "(unknown)"), trace.WithSpanKind(trace.SpanKindServer), trace.WithAttributes(
		attribute.String("caphost.capability", capability),
		attribute.String("caphost.request_id", requestID),
		attribute.String("caphost.transport", transport),
	))
	return &Span{t.tracer, span}
}

// Attempt starts the span of a provider's turn.
func (s *Span) Attempt(provider string) *Span {
	_, span := s.tracer.Start(trace.ContextWithSpan(context.Background(), s.span), "provider "+provider,
		trace.WithSpanKind(trace.SpanKindClient), trace.WithAttributes(attribute.String("caphost.provider", provider)))
	return &Span{s.tracer, span}
}

// Context returns the context for whatever happens inside the span.
func (s *Span) Context() Context {
	c := s.span.SpanContext()
	return Context{"00-" + c.TraceID().String() + "-" + c.SpanID().String() + "-" + c.TraceFlags().String(), c.TraceState().String()}
}

// EndCall ends the span of a call.
func (s *Span) EndCall(summary call.Summary) {
	if s == nil {
		return
	}
	s.span.SetAttributes(attribute.String("caphost.tenant", summary.Tenant))
	if summary.ExecutionID != "" {
		s.span.SetAttributes(
			attribute.String("caphost.execution_id", summary.ExecutionID),
			attribute.String("caphost.provider", summary.Provider),
			attribute.Int64("caphost.units", summary.Units),
		)
	}
	s.EndAttempt(summary.Code, summary.Cached)
}

// EndAttempt ends the span of a provider's turn.
func (s *Span) EndAttempt(code call.Code, cached bool) {
	if s == nil {
		return
	}
	s.span.SetAttributes(attribute.String("caphost.outcome", code.Outcome()), attribute.Bool("caphost.cached", cached))
	// As for HTTP servers, a caller's mistake is no error of the span.
	if call.HTTPStatus[code] >= http.StatusInternalServerError {
		s.span.SetAttributes(attribute.String("error.type", string(code)))
		s.span.SetStatus(codes.Error, string(code))
	}
	s.span.End()
}

// Abandon ends the span of a turn in which the ledger, not the provider,
// decided the call: by a repeated id or a spent quota, or by being away.
func (s *Span) Abandon() {
	if s != nil {
		s.span.SetAttributes(attribute.String("caphost.outcome", "not_run"))
		s.span.End()
	}
}
