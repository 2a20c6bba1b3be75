package invoke

import (
	"cmp"
	"fmt"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/catalog"
	"github.com/caphost/caphost/host/internal/ledger"
	"github.com/caphost/caphost/host/internal/tracing"
	"github.com/caphost/caphost/sdk/hosting"
	"github.com/caphost/caphost/sdk/hosting/schema"
)

// maxDeclines keeps a message short when there are many providers.
const maxDeclines = 3

// run is one call on its way along the path.
type run struct {
	*Invoker
	Request
	snapshot *Snapshot
	parent   *family // nil unless a provider made this call
	started  time.Time
	deadline time.Time

	args   arguments
	record ledger.Record
	// looked is set once the ledger has been asked about the id and the quota.
	looked bool
	// claimed is set once the call has an execution.
	claimed  bool
	attempts []call.Attempt
	// declines are the first few providers' reasons for not covering the call.
	declines []string
	// asked names the providers that this call's children have tried.
	asked []string

	span *tracing.Span // nil when tracing is off
	// turnTrace is the trace context of the provider whose turn it is.
	turnTrace string
}

// ending is an answer that no further provider could change.
type ending struct {
	reply Reply
	err   *call.Error
}

func (iv *Invoker) newRun(snapshot *Snapshot, req Request, timeout time.Duration, parent *family) *run {
	now := time.Now()
	return &run{Invoker: iv, Request: req, snapshot: snapshot, parent: parent, started: now, deadline: now.Add(timeout)}
}

// answer takes the steps, and sees that the call is logged however they end.
func (r *run) answer() (reply Reply, err *call.Error) {
	defer func() {
		if p := recover(); p != nil {
			r.log.Error("a call panicked", "request_id", r.RequestID, "panic", p, "stack", string(debug.Stack()))
			reply, err = Reply{}, call.Errorf(call.Internal, "the host failed; give its operator the request_id")
		}
		if err != nil {
			shared := *err // Equal calls can share a failure.
			shared.RequestID, err = r.RequestID, &shared
		}
		if !r.claimed {
			r.noteRefusal(reply, err)
		}
		r.report(&reply, err)
	}()
	r.startSpan()
	end := r.steps()
	return end.reply, end.err
}

func (r *run) steps() *ending {
	if r.Fault != nil {
		return &ending{err: r.Fault}
	}
	providers, err := r.validate()
	if err != nil {
		return &ending{err: err}
	}
	r.begin()
	release, other := r.ledger.Hold(r.record)
	if other != nil {
		// The holder may itself be a retry, so the ledger has the last word.
		return cmp.Or(r.repeat(), r.judge(other))
	}
	defer release()

	var decisive outcome
	for _, p := range providers {
		if slices.Contains(r.asked, p.Name) {
			continue
		}
		o, end := r.turn(p)
		if end != nil {
			return end
		}
		o.provider = p
		r.attempts = append(r.attempts, call.Attempt{Provider: p.Name, Outcome: o.code().Outcome()})
		if o.code() == call.NotCovered && len(r.declines) < maxDeclines {
			r.declines = append(r.declines, o.err.Message)
		}
		last := o.err == nil || o.code() == call.OutcomeUnknown || o.code() == call.InvalidArgument
		if last || o.weight() > decisive.weight() {
			decisive = o
		}
		if last || o.outOfTime {
			break
		}
	}
	if !r.claimed {
		// A repeated id or a spent quota comes before any provider's refusal.
		return cmp.Or(r.look(decisive.provider), &ending{err: r.explain(decisive)})
	}
	return r.settle(decisive)
}

// validate checks the capability and the arguments, and returns the providers to try.
func (r *run) validate() ([]*catalog.Provider, *call.Error) {
	capability := r.snapshot.Catalog.Capability(r.Capability)
	providers := capability.Granted(r.Tenant.Grants)
	if r.parent != nil {
		providers = slices.DeleteFunc(providers, func(p *catalog.Provider) bool { return !r.parent.mayCall(r.Capability, p.Name) })
	}
	if len(providers) == 0 {
		return nil, call.Errorf(call.NotFound, "no capability of that name is open to this caller; list the capabilities to see which are")
	}
	var faults schema.Faults
	r.args, faults = readArguments(r.Arguments, capability.Input)
	if r.parent != nil {
		r.args.provider, r.args.invocationID = r.parent.provider, ""
	}
	if name := r.args.provider; name != "" {
		i := slices.IndexFunc(providers, func(p *catalog.Provider) bool { return p.Name == name })
		switch p := r.snapshot.Catalog.Provider(name); {
		case i >= 0:
			providers = providers[i : i+1]
		case p != nil && r.parent == nil && r.Tenant.Grants.Allows(r.Capability, name) && (p.Description == nil || p.Description.Capability(r.Capability) != nil):
			// It is kept out, or it has never started and may well provide this.
			providers = []*catalog.Provider{{Name: name}}
		default:
			names := make([]string, len(providers))
			for i, p := range providers {
				names[i] = p.Name
			}
			faults = append(faults, schema.Fault{Path: hosting.ProviderField, Problem: "must be left out, or be one of " + strings.Join(names, ", ")})
		}
	}
	if faults != nil {
		return nil, call.Errorf(call.InvalidArgument, "%s; correct the arguments and call again", faults)
	}
	return providers, nil
}

// begin makes the record that a claim will write.
func (r *run) begin() {
	r.record = ledger.Record{Origin: r.origin(), Digest: r.args.digest(r.Capability), Execution: call.Execution{
		ID: call.ExecutionID.New(r.started), InvocationID: r.args.invocationID, Capability: r.Capability,
		Provider: r.args.provider, Status: call.Running, StartedAt: call.Time(r.started), ParentID: r.parent.executionID(),
	}}
	if r.args.invocationID == "" {
		r.record.Execution.InvocationID = call.InvocationID.New(r.started)
	}
	if r.Tenant.Quota.Units > 0 {
		r.record.Period, _ = r.Tenant.Quota.Period(r.started)
	}
}

// settle records the outcome, and answers with what the ledger then holds.
func (r *run) settle(o outcome) *ending {
	e := &r.record.Execution
	e.Provider, e.Cached, e.Attempts = o.provider.Name, o.cached, nil
	if len(r.attempts) > 1 {
		e.Attempts = r.attempts
	}
	if e.Finish(o.code(), time.Now()); o.err == nil {
		e.Usage.Units, r.record.Result = o.provider.Units, o.result
	}
	stored, err := r.ledger.Settle(&r.record)
	switch {
	case err != nil:
		r.log.Error("an outcome could not be recorded", "request_id", r.RequestID, "execution_id", e.ID, "error", err)
		return r.unrecorded(stored)
	case stored.Execution.Status == call.Succeeded:
		return &ending{reply: Reply{stored.Execution, stored.Result}}
	case stored.Execution.ErrorCode != o.code():
		return r.unrecorded(stored)
	}
	failure := *r.explain(o)
	failure.Execution = &stored.Execution
	failure.Message = strings.TrimSuffix(failure.Message, ".") + ". " + spent
	return &ending{err: &failure}
}

const spent = "This invocation_id is spent: retry with a new one, or with none."

// unrecorded answers a call whose outcome the ledger does not have. stored is
// what it has instead, or nil if it could not say.
func (r *run) unrecorded(stored *ledger.Record) *ending {
	err := call.Errorf(call.OutcomeUnknown, "a provider may have run, but its outcome was not recorded. %s", spent)
	if stored != nil {
		err.Execution = &stored.Execution
	} else {
		e := r.record.Execution
		err.Execution = &call.Execution{
			ID: e.ID, InvocationID: e.InvocationID, Capability: e.Capability, Provider: e.Provider,
			Status: call.Running, StartedAt: e.StartedAt, ParentID: e.ParentID,
		}
		err.Message = "a provider may have run, but the ledger cannot say whether its outcome was recorded; read the execution back later"
	}
	return &ending{err: err}
}

// explain returns the error of the attempt that decided a call.
func (r *run) explain(o outcome) *call.Error {
	if o.code() != call.NotCovered || len(r.attempts) == 1 {
		return o.err
	}
	return call.Errorf(call.NotCovered, "none of the %d providers covers this request; %s", len(r.attempts), strings.Join(r.declines, "; "))
}

// noteRefusal logs a call that made no execution.
func (r *run) noteRefusal(replay Reply, err *call.Error) {
	facts := ledger.Facts{
		Capability: call.Clean(r.Capability), Provider: call.Clean(r.args.provider), ArgumentsDigest: r.record.Digest,
		InvocationID: r.args.invocationID, ParentID: r.parent.executionID(), DurationMS: time.Since(r.started).Milliseconds(), Count: 1,
	}
	if err != nil {
		facts.ErrorCode, facts.Execution = err.Code, err.Execution
	} else {
		facts.Execution = &replay.Execution
	}
	r.note(r.origin(), facts)
}

func describe(p *catalog.Provider, format string, args ...any) string {
	return fmt.Sprintf("provider %q", p.Name) + fmt.Sprintf(format, args...)
}
