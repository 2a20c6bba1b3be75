package invoke

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/caphost/caphost/host/internal/access"
	"github.com/caphost/caphost/host/internal/admission"
	"github.com/caphost/caphost/host/internal/cache"
	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/catalog"
	"github.com/caphost/caphost/host/internal/ledger"
	"github.com/caphost/caphost/host/internal/tracing"
	"github.com/caphost/caphost/sdk/hosting/foreign"
)

const (
	// maxGrace is how long the host waits beyond a plugin's deadline, so that a
	// slow upstream is a timeout and only silence is unknown.
	maxGrace = time.Second
	// minTime is the least time left that is worth a provider's turn.
	minTime = 10 * time.Millisecond
	// The ledger keeps maxCause bytes of a failure's cause, and a notice shows maxHeadline.
	maxCause, maxHeadline = 1000, 300
)

// turn is one offer's part in a call: what it has borrowed, and how it went.
type turn struct {
	offer *catalog.Offer
	span  *tracing.Span
	trace tracing.Context

	// It has either the outcome of an equal call, or a pass and a process.
	shared   *cache.Outcome
	pass     *admission.Pass
	memory   admission.Reservation
	instance catalog.Instance
	// leads names the flight that equal calls wait for, if this turn is it.
	leads *cache.Key

	// timeout is the time that the plugin was given, or zero if it was given nothing.
	timeout     time.Duration
	handedOver  time.Time
	hadChildren bool
	// childActions counts its children that may have changed something, or yet may.
	childActions atomic.Int64
	// unapproved is the refusal of a child that needs a person's approval, if there was one.
	unapproved atomic.Pointer[call.Error]

	// freeRoom gives back what awaitRoom took, which lapse does if it is not used.
	freeRoom func()
	lapse    *time.Timer
	// heldUp means that its result had to wait for room.
	heldUp bool

	over   bool
	result []byte
	large  call.Large
	units  *int64 // as the plugin reported them
	err    *call.Error
	// fault is what the provider did wrong, if anything: ProviderFailed or
	// ProviderTimeout. A crash is neither, since the supervisor's back-off answers that.
	fault   call.Code
	crashed bool
	partial bool
	// cause is why the provider failed, for operators.
	cause string
	// pause is how long the provider's upstream asked not to be called.
	pause time.Duration
}

func (t *turn) code() call.Code {
	if t.err == nil {
		return ""
	}
	return t.err.Code
}

// headline is the start of the cause, which may go on to a stack.
func (t *turn) headline() string {
	line, _, _ := strings.Cut(cmp.Or(t.cause, t.code().Outcome()), "\n")
	if t.fault == call.ProviderTimeout {
		line = "it ran out of time: " + strings.TrimSuffix(line, ": "+context.DeadlineExceeded.Error())
	}
	return foreign.Shorten(line, maxHeadline)
}

// cost is the units of a success.
func (t *turn) cost() int64 {
	if policy := t.offer.Policy; !policy.Metered || t.units == nil {
		return policy.Units
	}
	return min(*t.units, t.offer.Policy.Units)
}

// usualTime is what an offer is given when no other has had a turn.
func (r *run) usualTime(offer *catalog.Offer) time.Duration {
	if offer.Policy.Long {
		return offer.Policy.Timeout
	}
	return min(cmp.Or(offer.Policy.Timeout, r.snapshot.CallTimeout), r.snapshot.CallTimeout)
}

// setDeadline gives a long offer all of its own time, and a child no more than its parent has.
func (r *run) setDeadline() {
	timeout := r.snapshot.CallTimeout
	for _, o := range r.offers {
		if o.Policy.Long {
			r.long, timeout = true, max(timeout, o.Provider.MaxWait+o.Policy.Timeout+maxGrace)
		}
	}
	if r.deadline = r.started.Add(timeout); r.parent != nil && r.parent.until.Before(r.deadline) {
		r.deadline = r.parent.until
	}
}

func (r *run) left() time.Duration { return time.Until(r.deadline) }

func (r *run) credentials(p *catalog.Provider) access.Credentials {
	return r.Tenant.Credentials[p.Name]
}

// turn returns the latest turn.
func (r *run) turn() *turn { return r.turns[len(r.turns)-1] }

func (r *run) beginTurn(offer *catalog.Offer) *turn {
	t := &turn{offer: offer, trace: r.Trace}
	if r.span != nil {
		t.span = r.span.Attempt(offer.Provider.Name)
		t.trace = t.span.Context()
	}
	r.turns = append(r.turns, t)
	return t
}

// endTurn gives back all that a turn borrowed, and tells each lender how it went.
func (r *run) endTurn(t *turn, err *call.Error) {
	t.over, t.err = true, err
	// A provider that had only a sliver of its usual time is not to blame for needing more.
	hurried := (t.code() == call.ProviderTimeout || t.fault == call.ProviderTimeout) && (t.timeout < r.usualTime(t.offer)/2 || t.heldUp)
	if t.memory.Release(); t.instance != nil {
		t.instance.Release()
	}
	if t.lapse != nil && t.lapse.Stop() {
		t.freeRoom()
	}
	switch {
	case t.pass == nil:
	case err == nil, t.code() == call.RequestRejected:
		t.pass.Done(admission.Healthy, 0)
	case t.hadChildren: // Their troubles count against their own providers.
		t.pass.Done(admission.Nothing, 0)
	case t.fault != "" && !hurried && !r.paused(t):
		t.pass.Failed(r.RequestID, t.headline())
		t.pass.Done(admission.Faulty, 0)
	case t.crashed:
		t.pass.Failed(r.RequestID, t.headline())
		t.pass.Done(admission.Nothing, 0)
	default:
		t.pass.Done(admission.Nothing, t.pause)
	}
	// Such a turn says nothing about the provider.
	stopped := err != nil && t.timeout == 0 && t.shared == nil && t.code() != call.ProviderTimeout && r.decides(t)
	if t.leads != nil {
		outcome := cache.Outcome{Result: t.result, Large: t.large, Units: t.units, Err: err, Cause: t.cause, Ran: t.timeout > 0}
		if stopped || hurried || slices.Contains([]call.Code{call.QuotaExceeded, call.Cancelled, call.Internal}, t.code()) { // Its followers may fare better.
			outcome = cache.Outcome{}
		}
		r.cache.Land(*t.leads, t.offer.Policy.CacheTTL, outcome)
	}
	if stopped {
		t.span.Abandon()
		return
	}
	r.watchers.Meter.Attempted(r.Capability, t.offer.Provider.Name, t.code())
	t.span.EndAttempt(t.code(), t.shared != nil && err == nil)
}

// attempts lists the turns for the ledger, if there has been more than one.
func (r *run) attempts() (attempts []call.Attempt) {
	if len(r.turns) < 2 {
		return nil
	}
	for _, t := range r.turns {
		outcome := string(call.Running)
		if t.over {
			outcome = t.code().Outcome()
		}
		attempts = append(attempts, call.Attempt{Provider: t.offer.Provider.Name, Outcome: outcome})
	}
	return attempts
}

// causes lists why providers failed, for the ledger.
func (r *run) causes() (causes []ledger.Cause) {
	for _, t := range r.turns {
		if t.cause != "" {
			causes = append(causes, ledger.Cause{Provider: t.offer.Provider.Name, Text: foreign.Shorten(t.cause, maxCause)})
		}
	}
	return causes
}
