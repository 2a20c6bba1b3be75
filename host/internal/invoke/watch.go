package invoke

import (
	"log/slog"
	"time"

	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/tracing"
	"github.com/caphost/caphost/sdk/hosting"
)

// Watchers are told about calls as they happen. None may block.
type Watchers struct {
	Meter Meter
	// Tracer is nil when tracing is off.
	Tracer *tracing.Tracer
	// Failed receives the line that was logged about a provider's failure.
	Failed func(provider string, line hosting.LogLine)
}

// Meter counts calls.
type Meter interface {
	// Ended is called once for each entry that the call log will count.
	Ended(call.Summary)
	// Attempted is called for each provider's turn in a call.
	Attempted(capability, provider string, code call.Code)
}

// known returns the name of a capability if there is one, and "" otherwise.
func (s *Snapshot) known(capability string) string {
	if c := s.Catalog.Capability(capability); c != nil {
		return c.Name
	}
	return ""
}

// report tells the watchers how the call ended.
func (r *run) report(err *call.Error) {
	s := call.Summary{Tenant: r.Tenant.Name, Capability: r.snapshot.known(r.Capability), Duration: time.Since(r.started)}
	e := &r.reply.Execution
	if err != nil {
		s.Code, e = err.Code, err.Execution
	}
	if r.claimed {
		// What was not settled here becomes unknown in the ledger.
		s.ExecutionID, s.Provider, s.Status = r.record.Execution.ID, r.record.Execution.Provider, call.Unknown
		if e != nil && e.Status != call.Running {
			s.Provider, s.Status, s.Cached, s.Units = e.Provider, e.Status, e.Cached, e.Usage.Units
		}
	}
	r.watchers.Meter.Ended(s)
	r.span.EndCall(s)
}

// warn logs a provider's failure, for the host and beside the plugin's own lines.
func (r *run) warn(t *turn, message string, code call.Code, cause string) {
	p := t.offer.Provider
	t.cause = cause
	r.log.Warn(message, "request_id", r.RequestID, "provider", p.Name, "error_code", string(code), "cause", cause)
	r.watchers.Failed(p.Name, hosting.LogLine{
		Level: slog.LevelWarn, Message: message, Fields: []string{"request_id", r.RequestID, "error_code", string(code), "cause", cause},
	})
}
