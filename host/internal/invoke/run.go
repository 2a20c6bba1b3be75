package invoke

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/caphost/caphost/host/internal/admission"
	"github.com/caphost/caphost/host/internal/cache"
	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/catalog"
	"github.com/caphost/caphost/host/internal/ledger"
	"github.com/caphost/caphost/host/internal/shares"
	"github.com/caphost/caphost/host/internal/tracing"
	"github.com/caphost/caphost/sdk/budget"
	"github.com/caphost/caphost/sdk/hosting"
	"github.com/caphost/caphost/sdk/hosting/schema"
	"github.com/caphost/caphost/sdk/protocol"
)

// This file is one call, from top to bottom, once its key and its tenant's rate
// have let it in: check, hold the id, and for each offer in turn admit, claim and
// run. Each step fails by returning a *call.Error. Before the claim that ends in
// refuse, and after it in settle.

// run is one call on its way along the path.
type run struct {
	*Invoker
	Request
	snapshot *Snapshot
	parent   *family // nil unless a provider made this call
	started  time.Time
	deadline time.Time
	// wanted ends when someone asks that the call be cancelled.
	wanted context.Context
	cancel context.CancelFunc

	action, long bool
	// approvalFor is an offer that has the call need approval, or nil.
	approvalFor *catalog.Offer
	guard       ledger.Guard
	// deliberate means that it repeats an earlier action, as its caller said.
	deliberate bool

	args arguments
	// recorded is what the call log is to keep of them, or nil.
	recorded []byte
	record   ledger.Record
	// place is its share of the calls in flight. A child has none of its own.
	place budget.Hold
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

	// childUnits sums what its children have cost.
	childUnits atomic.Int64

	span *tracing.Span // nil when tracing is off

	done  chan struct{} // closed once these are set
	reply Reply
	err   *call.Error
}

// answer takes a call from its arrival to its answer. A call that may outlast
// its caller's wait takes the same steps, but the last of them by itself.
func (r *run) answer() (*Reply, *call.Error) {
	if refusal := r.start(); refusal != nil {
		r.conclude(r.refuse(refusal))
	} else if wait, limited := r.wait(); limited {
		running := r.stillRunning()
		go func() { r.conclude(r.finish()) }()
		return r.await(running, wait)
	} else {
		r.conclude(r.finish())
	}
	return &r.reply, r.err
}

// start ends at the claim. After an error there is no execution, and no
// provider has been handed anything.
func (r *run) start() (refusal *call.Error) {
	defer r.survive(&refusal)
	if err := r.check(); err != nil {
		return err
	}
	defer r.whileQueued()()
	if err := r.hold(); err != nil {
		return err
	}
	if err := r.checkApproval(r.offers[0]); err != nil {
		return err
	}
	t := r.claimNext()
	if t.err == nil || r.decides(t) {
		return t.err
	}
	// A provider's refusal would invite another try, so the ledger's come first.
	if err := r.checkRepeat(); err != nil {
		return err
	}
	return cmp.Or(r.checkQuota(t.offer), r.explain(t))
}

// finish runs providers until one decides the call, and records how it ended.
func (r *run) finish() (err *call.Error) {
	defer r.survive(&err)
	t := r.turn()
	for !t.over {
		failure := r.runProvider(t)
		r.endTurn(t, failure)
		t = r.claimNext()
	}
	return r.settle(t)
}

// check reads the arguments, and finds the offers that may answer.
func (r *run) check() *call.Error {
	if r.Fault != nil {
		return r.Fault
	}
	if len(r.Arguments) > shares.Quick {
		turn, _ := r.Pools().Checks.Take(context.Background(), r.Tenant.Name, 1) // Each check is short.
		defer turn.Release()
	}
	capability := r.snapshot.Catalog.Capability(r.Capability)
	r.offers = capability.Granted(r.Grants())
	r.demand(r.offers)
	if r.parent != nil {
		r.offers = r.parent.narrow(r.offers)
	}
	var faults schema.Faults
	if len(r.offers) == 0 {
		r.args, _ = readArguments(r.Request, nil, false) // for its invocation id
		if capability != nil {                           // Otherwise nothing says what to redact.
			r.recordArguments(capability)
		}
		return call.Errorf(call.NotFound, "no capability of that name is open to this caller; list the capabilities to see which are")
	}
	r.action = capability.Effect == call.Action
	r.args, faults = readArguments(r.Request, capability.Contract, r.action)
	if r.recordArguments(capability); r.snapshot.OlderHosts && (r.recorded != nil || r.Subject.Sub != "") {
		return notYet()
	}
	if r.Effect != "" && r.Effect != capability.Effect {
		return wrongEffect(capability)
	}
	if r.guard.RepeatOf = r.args.repeatOf; r.parent != nil {
		r.args.provider, r.guard.RepeatOf = r.parent.provider, cmp.Or(r.guard.RepeatOf, r.parent.repeatOf())
	}
	if faults = append(faults, r.choose()...); faults != nil {
		return call.Errorf(call.InvalidArgument, "%s; correct the arguments and call again", faults)
	}
	if call.TooDeep(r.args.own, call.MaxDepth) { // A string may have been read as JSON.
		return call.NestedTooDeep()
	}
	r.setDeadline()
	return nil
}

// choose narrows the offers to the one that was named, or else to those that are enabled.
func (r *run) choose() schema.Faults {
	name := r.args.provider
	if name == "" {
		if slices.ContainsFunc(r.offers, func(o *catalog.Offer) bool { return o.Enabled }) {
			r.offers = slices.DeleteFunc(r.offers, func(o *catalog.Offer) bool { return !o.Enabled })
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
	if p := r.snapshot.Catalog.Provider(name); p != nil && r.parent == nil && r.Grants().Allows(r.offers[0].Policy.Effect, r.Capability, name) &&
		(p.Description == nil || p.Description.Capability(r.Capability) != nil) {
		// It is kept out, or it has never started and may well provide this.
		r.offers = []*catalog.Offer{{Capability: r.offers[0].Capability, Provider: p, Enabled: true}}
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
	r.enter()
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
	switch earlier, err := r.ledger.Find(r.Tenant.Name, r.ownID()); {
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
func (r *run) refuse(refusal *call.Error) (err *call.Error) {
	defer r.survive(&err)
	if r.earlier == nil && refusal.Code != call.LedgerUnavailable {
		refusal = cmp.Or(r.findDuplicate(), refusal)
	}
	if r.earlier == nil && r.release == nil {
		r.earlier = r.ledger.Holder(r.Tenant.Name, r.ownID())
	}
	switch earlier := r.earlier; {
	case earlier == nil && refusal == errDuplicate:
		return call.NoLedger() // Retention took the other in between, so a retry will find the id free.
	case earlier == nil:
		return refusal
	case !r.snapshot.mayRead(r.Principal, earlier):
		return taken()
	case !r.args.repeats(earlier):
		return conflict(earlier.Execution)
	case r.mayReplay(earlier):
		earlier.Execution.Replayed = true
		return r.succeed(earlier)
	default:
		return duplicate(earlier)
	}
}

func (r *run) mayReplay(earlier *ledger.Record) bool {
	e := &earlier.Execution
	return (earlier.Result != nil || earlier.Large.Seq != 0) && r.Grants().Allows(e.Effect, e.Capability, e.Provider) &&
		(e.Effect == call.Action || time.Since(time.Time(e.FinishedAt)) < r.Tenant.ReplayWindow)
}

// claimNext returns the turn of the next offer that is admitted and written
// down. When no more is to be tried, it returns the ended turn that speaks for the call.
func (r *run) claimNext() *turn {
	for len(r.offers) > 0 && (r.turns == nil || !r.decides(r.turn())) {
		t := r.beginTurn(r.offers[0])
		r.offers = r.offers[1:]
		err := r.admit(t)
		if err == nil {
			err = r.claim(t)
		} else if r.wanted.Err() != nil && err.Code == call.ProviderBusy { // That is what ended its wait.
			err = cancelled()
		}
		if err == nil {
			return t
		}
		r.endTurn(t, err)
	}
	return r.mostTelling()
}

// admit finds a result to share, or else waits for the provider's limits and
// borrows its process.
func (r *run) admit(t *turn) (err *call.Error) {
	offer, p := t.offer, t.offer.Provider
	route := admission.Route{Scope: p.Scope(r.Tenant), Capability: r.Capability}
	for _, name := range r.args.names {
		if !offer.Contract().Argument(name).Declared {
			return about(p, call.NotCovered, " does not take %q; leave it out, or use another provider", name)
		}
	}
	switch {
	case r.wanted.Err() != nil:
		return cancelled()
	case !offer.Enabled:
		return about(p, call.ProviderUnavailable, " is disabled; use another provider, or ask the operator")
	case offer.HeldBack != "":
		return heldBack(p)
	case !offer.Available:
		return p.Gate.Unavailable(route)
	case r.left() < minTime:
		return outOfTime(p)
	case offer.Policy.CacheTTL > 0:
		if err := r.share(t); err != nil || t.shared != nil {
			return err
		}
	}
	if p.Gate.Limited(route) || r.args.repeatOf != "" {
		if err := r.precheck(offer); err != nil {
			return err
		}
	}
	if t.memory, err = p.Gate.Reserve(r.wanted, r.left()/2, r.Tenant.Name, r.Capability, len(r.args.own)); err != nil {
		return err
	}
	if t.pass, err = p.Gate.Admit(r.wanted, r.Tenant.Name, route, min(p.MaxWait, r.left()/2)); err != nil {
		return err
	}
	if t.instance, err = p.Acquire(r.Tenant.Name, r.credentials(p), r.left()/2); t.instance == nil && err == nil {
		return p.Gate.Unavailable(route)
	}
	return err
}

// share takes the outcome of an equal call, from the cache or once it has
// ended. If there is none, this turn runs for all who come to wait.
func (r *run) share(t *turn) *call.Error {
	p := t.offer.Provider
	key := cache.Key{Tenant: r.Tenant.Name, Subject: r.Subject, Provider: p.Identity, Credentials: r.credentials(p).Digest, Capability: r.Capability, Arguments: r.args.sum}
	if r.Narrowed() && !p.Calls.Empty() {
		key.NarrowKey = r.KeyID
	}
	for {
		kept, flight, leads := r.cache.Join(key, t.offer.Policy.CacheTTL)
		switch {
		case leads:
			t.leads = &key
			return nil
		case kept != nil && kept.Large.Seq != 0 && !r.ledger.UsedWithin(r.Tenant.Name, kept.Large, r.snapshot.Retention/2):
			r.cache.Forget(key) // Retention has taken it, or soon will.
			continue
		case kept != nil:
			t.shared = kept
			return nil
		case r.long: // It could not be claimed, and so not be watched or cancelled, until the other had ended.
			return nil
		}
		if err := r.precheck(t.offer); err != nil {
			return err
		}
		select {
		case <-flight.Landed:
		case <-r.wanted.Done():
			return cancelled()
		case <-time.After(r.left()):
			return outOfTime(p)
		}
		if flight.Outcome.Ran {
			t.shared = &flight.Outcome
			return nil
		} else if flight.Outcome.Err != nil {
			return flight.Outcome.Err
		}
	}
}

// claim writes down that a provider is about to answer: the claim of the
// invocation id for a call's first, and an attempt for each further one.
func (r *run) claim(t *turn) *call.Error {
	r.record.Execution.Provider, r.record.Execution.Attempts = t.offer.Provider.Name, r.attempts()
	if r.claimed {
		switch verdict, _ := r.ledger.Attempt(&r.record, r.charge(t.offer)); verdict {
		case ledger.Written:
			return nil
		case ledger.OverQuota:
			return r.overQuota(t.offer)
		}
		return unrecorded() // It has been declared unknown, or the write may yet land.
	}
	for r.left() > minTime {
		var refusal *call.Error
		switch verdict, err := r.ledger.Claim(&r.record, r.charge(t.offer), r.guard); {
		case err != nil:
			return call.NoLedger()
		case verdict == ledger.Written:
			r.claimed = true
			return nil
		case verdict == ledger.Lost:
			return errDuplicate
		case verdict == ledger.OverQuota:
			return r.overQuota(t.offer)
		case verdict == ledger.Repeated:
			refusal = r.checkRepeat()
		case verdict == ledger.Unapproved:
			refusal = r.checkApproval(t.offer)
		}
		if refusal != nil { // Otherwise what stood in the way has gone since.
			return refusal
		}
	}
	return outOfTime(t.offer.Provider)
}

// runProvider hands the request to the plugin, unless the turn shares another's run.
func (r *run) runProvider(t *turn) *call.Error {
	p := t.offer.Provider
	if t.shared != nil {
		t.result, t.large, t.units, t.cause = t.shared.Result, t.shared.Large, t.shared.Units, t.shared.Cause
		return sharedFailure(p, t.shared.Err)
	}
	t.pass.Start()
	left := r.left()
	switch {
	case r.wanted.Err() != nil:
		return cancelled()
	case left < minTime:
		return outOfTime(p)
	}
	grace := min(left/5, maxGrace)
	t.timeout, t.handedOver = min(r.usualTime(t.offer), left-grace), time.Now()
	ctx, done := r.awaitAnswer(t, t.timeout+grace)
	defer done()
	request := &protocol.CallRequest{
		Capability: r.Capability, Arguments: r.args.own, TimeoutMs: protocol.Millis(t.timeout),
		Tenant: r.Tenant.Name, RequestId: r.RequestID, InvocationId: r.record.OwnID(),
		ExecutionId: r.record.Execution.ID, Traceparent: t.trace.Parent, Tracestate: t.trace.State,
		Action: r.action || t.offer.Action, Credentials: r.credentials(p).Values, Subject: r.Subject.Sub, SubjectIssuer: r.Subject.Issuer,
	}
	reply, err := r.handOver(ctx, t, request)
	if err != nil {
		return r.providerFailure(t, err, ctx.Err() != nil)
	}
	t.units = reply.Units
	return r.keep(t, call.Pack(reply.Result, reply.Attachments))
}

// handOver makes the call. No child begins once it has returned, so the turn's
// count of them can then be relied on.
func (r *run) handOver(ctx context.Context, t *turn, request *protocol.CallRequest) (hosting.Reply, error) {
	hooks := hosting.Hooks{Progress: r.progressed, Wanted: r.wanted, Room: func(size int) bool { return r.awaitRoom(t, size) }}
	if !t.offer.Provider.Calls.Empty() {
		children := r.newChildren(t)
		defer children.end()
		request.Siblings, hooks.Sibling = children.siblings, children.call
	}
	return t.instance.Call(ctx, request, hooks)
}

// decides reports whether no further provider could change how a turn ended.
func (r *run) decides(t *turn) bool {
	if r.action && r.claimed { // An action is handed to one provider, once.
		return true
	}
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

// mostTelling returns the turn whose end is the call's: one that decided it, or
// else the first of those whose failure tells the client most.
func (r *run) mostTelling() *turn {
	if last := r.turn(); r.decides(last) && (last.code() != call.ProviderTimeout || r.action && r.claimed) {
		return last
	}
	weight := func(t *turn) int {
		return -slices.Index([]call.Code{call.ProviderUnavailable, call.NotCovered}, t.code())
	}
	return slices.MaxFunc(r.turns, func(a, b *turn) int { return cmp.Compare(weight(a), weight(b)) })
}

// settle records the outcome, and answers with what the ledger then holds.
func (r *run) settle(t *turn) *call.Error {
	e := &r.record.Execution
	e.Provider, e.Attempts = t.offer.Provider.Name, r.attempts()
	e.Finish(t.code(), time.Now())
	if t.err == nil {
		e.Cached, e.Usage.Units, r.record.Result, r.record.Large = t.shared != nil, t.cost(), t.result, t.large
	} else {
		failure := r.explain(t)
		e.Partial, r.record.Failure = t.partial, ledger.Failure{Message: failure.Message, Detail: failure.Detail}
	}
	r.record.Failure.Causes = r.causes()
	e.Usage.TotalUnits, r.record.Arguments = e.Usage.Units+r.childUnits.Load(), nil
	stored, err := r.ledger.Settle(&r.record)
	switch {
	case err != nil:
		r.log.Error("an outcome could not be recorded", "request_id", r.RequestID, "execution_id", e.ID, "error", err)
		return inDoubt(*e)
	case stored.Execution.Status == call.Succeeded:
		return r.succeed(stored)
	case stored.Execution.ErrorCode != t.code():
		return ended(unrecorded(), stored.Execution)
	}
	return ended(r.explain(t), stored.Execution)
}

// succeed makes a stored result the answer. It is not returned, since each copy
// of a Reply on the way up would make the stack of every waiting call larger.
func (r *run) succeed(stored *ledger.Record) *call.Error {
	r.reply.Execution, r.reply.Result, r.reply.Large = stored.Execution, stored.Result, stored.Large
	return nil
}
