package invoke

import (
	"time"

	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/ledger"
)

// newRecord makes the record that a claim will write.
func (r *run) newRecord() ledger.Record {
	record := ledger.Record{Origin: r.origin(), Recorded: r.recorded, Limit: r.Tenant.Quota.Units, Periods: r.Tenant.Quota.Periods(r.started), Execution: call.Execution{
		ID: call.ExecutionID.New(r.started), InvocationID: r.args.invocationID, Capability: r.Capability,
		Provider: r.args.provider, Status: call.Running, StartedAt: call.Time(r.started), ParentID: r.parent.executionID(), Subject: r.Subject,
	}}
	if record.Digest, record.SentDigest = r.args.digests(); r.args.invocationID == "" {
		record.Execution.InvocationID = call.InvocationID.New(r.started)
	}
	if r.action || r.approvalFor != nil {
		record.Fingerprint = r.args.fingerprint(r.Principal)
	}
	if r.action {
		record.Execution.Effect, record.Arguments = call.Action, r.args.own
	}
	if r.Tenant.Quota.Units > 0 {
		record.Period, _ = r.Tenant.Quota.Period(r.started)
	}
	return record
}

// noteRefusal logs a call that made no execution.
func (r *run) noteRefusal(err *call.Error) {
	facts := ledger.Facts{
		Capability: call.Clean(r.Capability), Provider: call.Clean(r.args.provider), ArgumentsDigest: r.record.Digest,
		InvocationID: r.args.invocationID, ParentID: r.parent.executionID(), DurationMS: time.Since(r.started).Milliseconds(), Count: 1,
	}
	if err != nil {
		facts.ErrorCode, facts.Execution, facts.ApprovalID = err.Code, err.Execution, err.Approval.ID
	} else {
		facts.Execution = &r.reply.Execution
	}
	if e := facts.Execution; e != nil && e.Progress != (call.Progress{}) { // Its words are a plugin's, and events hold none.
		facts.Execution = new(*e)
		facts.Execution.Progress = call.Progress{}
	}
	r.note(r.origin(), facts, r.recorded)
}

// note records calls that made no execution: in the ledger, or else in the log.
func (iv *Invoker) note(origin ledger.Origin, facts ledger.Facts, recorded []byte) {
	facts.ArgumentsRecorded = recorded != nil
	event := ledger.NewEvent(ledger.TypeRefused, time.Now(), origin, facts)
	event.Recorded = recorded
	// Offering this refusal to the ledger would only make the client wait twice.
	if facts.ErrorCode == call.LedgerUnavailable || iv.ledger.Note(event) != nil {
		iv.log.Warn("refused a call while the ledger is unavailable", "request_id", origin.RequestID, "tenant", origin.Tenant,
			"capability", facts.Capability, "error_code", facts.ErrorCode, "count", facts.Count)
	}
}

func (req *Request) origin() ledger.Origin {
	return ledger.Origin{
		Tenant: req.Tenant.Name, RequestID: req.RequestID, KeyID: req.Credential(), Transport: req.Transport,
		Traceparent: req.Trace.Parent, Tracestate: req.Trace.State, Subject: req.Subject, Narrowed: req.Narrowed(),
	}
}
