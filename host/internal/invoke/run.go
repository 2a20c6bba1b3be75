package invoke

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/caphost/caphost/host/internal/cache"
	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/catalog"
	"github.com/caphost/caphost/host/internal/ledger"
	"github.com/caphost/caphost/host/internal/tracing"
	"github.com/caphost/caphost/sdk/hosting"
	"github.com/caphost/caphost/sdk/hosting/schema"
	"github.com/caphost/caphost/sdk/protocol"
)

// This file is one call, from top to bottom: check, find a duplicate, admit,
// claim, run, settle. Each step fails by returning the *call.Error that the
// client may come to see.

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
	// release gives up the hold on the invocation id.
	release func()
	// earlier is the call that already has the id, once one has been found.
	earlier *ledger.Record
	// prechecked is set once the ledger has been asked about the id and the quota.
	prechecked bool
	// claimed is set once the call has an execution.
	claimed bool

	offers []*catalog.Offer // those that have not had their turn
	turns  []*turn          // those that have, the current one last

	span *tracing.Span // nil when tracing is off
}

// answer takes a call from its arrival to its answer.
func (r *run) answer() (reply Reply, err *call.Error) {
	defer r.conclude(&reply, &err)
	if refusal := r.start(); refusal != nil {
		return r.refuse(refusal)
	}
	return r.finish()
}

// start ends at the claim. After an error there is no execution, and no
// provider has been handed anything.
func (r *run) start() *call.Error {
	if err := r.check(); err != nil {
		return err
	}
	if err := r.hold(); err != nil {
		return err
	}
	if r.nextTurn() {
		return nil
	}
	t := r.decisive()
	if r.decides(t) {
		return t.err
	}
	return cmp.Or(r.checkQuota(t.offer), r.explain(t)) // A used quota comes before any provider's refusal.
}

// finish runs providers until one decides the call, and records how it ended.
func (r *run) finish() (Reply, *call.Error) {
	for {
		t := r.turn()
		if r.endTurn(t, r.runProvider(t)); r.decides(t) || !r.nextTurn() {
			return r.settle(r.decisive())
		}
	}
}

// check reads the arguments, and finds the offers that may answer.
func (r *run) check() *call.Error {
	if r.Fault != nil {
		return r.Fault
	}
	capability := r.snapshot.Catalog.Capability(r.Capability)
	if r.offers = capability.Granted(r.Grants()); r.parent != nil {
		r.offers = r.parent.narrow(r.offers)
	}
	var faults schema.Faults
	if len(r.offers) == 0 {
		r.args, _ = readArguments(r.Request, nil) // for its invocation id
		return call.Errorf(call.NotFound, "no capability of that name is open to this caller; list the capabilities to see which are")
	}
	if r.args, faults = readArguments(r.Request, capability.Contract); r.parent != nil {
		r.args.provider = r.parent.provider
	}
	if faults = append(faults, r.choose()...); faults != nil {
		return call.Errorf(call.InvalidArgument, "%s; correct the arguments and call again", faults)
	}
	if call.TooDeep(r.args.own, call.MaxDepth) { // A string may have been read as JSON.
		return call.NestedTooDeep()
	}
	return nil
}

// choose narrows the offers to the one that was named, or else to those that are enabled.
func (r *run) choose() schema.Faults {
	name := r.args.provider
	if name == "" {
		if slices.ContainsFunc(r.offers, func(o *catalog.Offer) bool { return o.Provider.Enabled }) {
			r.offers = slices.DeleteFunc(r.offers, func(o *catalog.Offer) bool { return !o.Provider.Enabled })
		}
		return nil
	}
	names := make([]string, len(r.offers))
	for i, o := range r.offers {
		names[i] = o.Provider.Name
	}
	if i := slices.Index(names, name); i >= 0 {
		r.offers = r.offers[i : i+1]
		return nil
	}
	if p := r.snapshot.Catalog.Provider(name); p != nil && r.parent == nil && r.Grants().Allows(r.Capability, name) &&
		(p.Description == nil || p.Description.Capability(r.Capability) != nil) {
		// It is kept out, or it has never started and may well provide this.
		r.offers = []*catalog.Offer{{Capability: r.offers[0].Capability, Provider: p}}
		return nil
	}
	return schema.Faults{{Path: hosting.ProviderField, Problem: "must be left out, or be one of " + strings.Join(names, ", ")}}
}

// hold takes the invocation id on this host, so that a second call with it is told at once.
func (r *run) hold() *call.Error {
	r.record = r.newRecord()
	var holder *ledger.Record
	if r.release, holder = r.ledger.Hold(r.record); holder != nil {
		// The holder may itself be a retry, so the ledger has the last word.
		err := r.findDuplicate()
		if err == nil {
			r.earlier = holder
		}
		return cmp.Or(err, errDuplicate)
	}
	return nil
}

// errDuplicate stops a call whose id is taken. refuse then answers from r.earlier.
var errDuplicate = &call.Error{Code: call.DuplicateInvocation}

// findDuplicate asks the ledger for an earlier call with this one's id. The
// claim decides that too, so a call that runs at once never asks.
func (r *run) findDuplicate() *call.Error {
	if r.args.invocationID == "" {
		return nil
	}
	switch earlier, err := r.ledger.Find(r.Tenant.Name, r.args.invocationID); {
	case errors.Is(err, ledger.ErrNotFound):
		return nil
	case err != nil:
		return call.NoLedger()
	default:
		r.earlier = earlier
		return errDuplicate
	}
}

// refuse answers a call that made no execution. If its id has one, that is the
// answer whatever else is wrong: an error without it would say that nothing ran.
func (r *run) refuse(refusal *call.Error) (Reply, *call.Error) {
	if r.earlier == nil && refusal.Code != call.LedgerUnavailable {
		refusal = cmp.Or(r.findDuplicate(), refusal)
	}
	if r.earlier == nil && r.release == nil {
		r.earlier = r.ledger.Holder(r.Tenant.Name, r.args.invocationID)
	}
	switch earlier := r.earlier; {
	case earlier == nil && refusal == errDuplicate:
		return Reply{}, call.NoLedger() // Retention took the other in between, so a retry will find the id free.
	case earlier == nil:
		return Reply{}, refusal
	case !r.args.repeats(earlier):
		return Reply{}, conflict(earlier.Execution)
	case r.mayReplay(earlier):
		earlier.Execution.Replayed = true
		return Reply{earlier.Execution, earlier.Result}, nil
	default:
		return Reply{}, duplicate(earlier.Execution)
	}
}

func (r *run) mayReplay(earlier *ledger.Record) bool {
	e := &earlier.Execution
	return earlier.Result != nil && r.Grants().Allows(e.Capability, e.Provider) && time.Since(time.Time(e.FinishedAt)) < r.Tenant.ReplayWindow
}

// nextTurn gives the offers that are left their turn, until one has been
// admitted and written down. It reports whether one has.
func (r *run) nextTurn() bool {
	for len(r.offers) > 0 {
		t := r.beginTurn(r.offers[0])
		r.offers = r.offers[1:]
		err := r.admit(t)
		if err == nil {
			err = r.claim(t)
		}
		if err == nil {
			return true
		}
		if r.endTurn(t, err); r.decides(t) {
			break
		}
	}
	return false
}

// admit finds a result to share, or else waits for the provider's limits and
// borrows its process.
func (r *run) admit(t *turn) (err *call.Error) {
	offer, p := t.offer, t.offer.Provider
	for _, name := range r.args.names {
		if declared, _ := offer.Contract().Argument(name); !declared {
			return about(p, call.NotCovered, " does not take %q; leave it out, or use another provider", name)
		}
	}
	switch {
	case !p.Enabled:
		return about(p, call.ProviderUnavailable, " is disabled; use another provider, or ask the operator")
	case !offer.Available:
		return p.Gate.Unavailable(r.Capability)
	case r.left() < minTime:
		return outOfTime(p)
	case offer.Policy.CacheTTL > 0:
		if err := r.share(t); err != nil || t.shared != nil {
			return err
		}
	}
	if p.Gate.Limited(r.Capability) {
		if err := r.precheck(offer); err != nil {
			return err
		}
	}
	if t.pass, err = p.Gate.Admit(r.Tenant.Name, r.Capability, min(p.MaxWait, r.left()/2)); err != nil {
		return err
	}
	if t.instance = p.Acquire(); t.instance == nil {
		return p.Gate.Unavailable(r.Capability)
	}
	return nil
}

// share takes the outcome of an equal call, from the cache or once it has
// ended. If there is none, this turn runs for all who come to wait.
func (r *run) share(t *turn) *call.Error {
	key := cache.Key{Tenant: r.Tenant.Name, Provider: t.offer.Provider.Identity, Capability: r.Capability, Arguments: r.args.sum}
	for {
		result, flight, leads := r.cache.Join(key, t.offer.Policy.CacheTTL)
		switch {
		case leads:
			t.leads = &key
			return nil
		case result != nil:
			t.shared = &cache.Outcome{Result: result}
			return nil
		}
		if err := r.precheck(t.offer); err != nil {
			return err
		}
		select {
		case <-flight.Landed:
		case <-time.After(r.left()):
			return outOfTime(t.offer.Provider)
		}
		if flight.Outcome.Ran {
			t.shared = &flight.Outcome
			return nil
		} else if flight.Outcome.Err != nil {
			return flight.Outcome.Err
		}
	}
}

// precheck asks the ledger, once, whether the claim would fail. It is for calls
// that are about to wait, or to use a provider's limits.
func (r *run) precheck(offer *catalog.Offer) *call.Error {
	if r.prechecked || r.claimed {
		return nil
	}
	r.prechecked = true
	if err := r.findDuplicate(); err != nil {
		return err
	}
	return r.checkQuota(offer)
}

func (r *run) checkQuota(offer *catalog.Offer) *call.Error {
	if r.record.Period == "" {
		return nil
	}
	used, err := r.ledger.QuotaUsed(r.Tenant.Name, r.record.Period)
	if err != nil {
		return call.NoLedger()
	}
	if charge := r.charge(offer); charge.Room > 0 && used+charge.Room > charge.Limit {
		return r.overQuota()
	}
	return nil
}

// claim writes down that a provider is about to answer: the claim of the
// invocation id for a call's first, and an attempt for each further one.
func (r *run) claim(t *turn) *call.Error {
	r.record.Execution.Provider, r.record.Execution.Attempts = t.offer.Provider.Name, r.attempts()
	write := r.ledger.Claim
	if r.claimed {
		write = r.ledger.Attempt
	}
	switch verdict, err := write(&r.record, r.charge(t.offer)); {
	case verdict == ledger.Written:
		r.claimed = true
		return nil
	case r.claimed && verdict == ledger.Lost: // It may have been declared unknown, or the write may yet land.
		return unrecorded()
	case err != nil:
		return call.NoLedger()
	case verdict == ledger.OverQuota:
		return r.overQuota()
	}
	return errDuplicate
}

func (r *run) charge(offer *catalog.Offer) ledger.Charge {
	charge := ledger.Charge{Limit: r.Tenant.Quota.Units, Room: offer.Policy.Units, Units: offer.Policy.Units}
	if !offer.Provider.Calls.Empty() {
		charge.Room = max(charge.Room, 1) // Even if it is free, its children are not.
	}
	return charge
}

// runProvider hands the request to the plugin, unless the turn shares another's run.
func (r *run) runProvider(t *turn) *call.Error {
	p := t.offer.Provider
	if t.shared != nil {
		t.reply.Result = t.shared.Result
		return sharedFailure(p, t.shared.Err)
	}
	t.pass.Start()
	left := r.left()
	if left < minTime {
		return outOfTime(p)
	}
	grace := min(left/5, maxGrace)
	t.timeout = min(cmp.Or(t.offer.Policy.Timeout, left), left-grace)
	ctx, cancel := context.WithTimeout(context.Background(), t.timeout+grace)
	defer cancel()
	request := &protocol.CallRequest{
		Capability: r.Capability, Arguments: r.args.own, TimeoutMs: protocol.Millis(t.timeout),
		Tenant: r.Tenant.Name, RequestId: r.RequestID, InvocationId: r.record.Execution.InvocationID,
		ExecutionId: r.record.Execution.ID, Traceparent: t.trace.Parent, Tracestate: t.trace.State,
	}
	var sibling hosting.SiblingFunc
	if !p.Calls.Empty() {
		children := r.newChildren(t)
		defer children.end()
		request.Siblings, sibling = children.siblings, children.call
	}
	var err error
	if t.reply, err = t.instance.Call(ctx, request, hosting.Hooks{Sibling: sibling}); err == nil {
		return nil
	}
	t.silent = ctx.Err() != nil
	return r.providerFailure(t, err)
}

// decides reports whether no further provider could change how a turn ended.
func (r *run) decides(t *turn) bool {
	switch t.code() {
	case call.NotCovered, call.ProviderBusy, call.ProviderFailed, call.ProviderUnavailable:
		return false
	case call.ProviderTimeout:
		return r.left() < minTime
	case call.QuotaExceeded:
		return !r.claimed // Once there is an execution, a cheaper provider may still end it well.
	}
	return true
}

// settle records the outcome, and answers with what the ledger then holds.
func (r *run) settle(t *turn) (Reply, *call.Error) {
	e := &r.record.Execution
	e.Provider, e.Attempts = t.offer.Provider.Name, r.attempts()
	if e.Finish(t.code(), time.Now()); t.err == nil {
		e.Cached, e.Usage.Units, r.record.Result = t.shared != nil, t.offer.Policy.Units, t.reply.Result
	}
	stored, err := r.ledger.Settle(&r.record)
	switch {
	case err != nil:
		r.log.Error("an outcome could not be recorded", "request_id", r.RequestID, "execution_id", e.ID, "error", err)
		return Reply{}, inDoubt(*e)
	case stored.Execution.Status == call.Succeeded:
		return Reply{stored.Execution, stored.Result}, nil
	case stored.Execution.ErrorCode != t.code():
		return Reply{}, ended(unrecorded(), stored.Execution)
	}
	return Reply{}, ended(r.explain(t), stored.Execution)
}
