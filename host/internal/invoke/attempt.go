package invoke

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"
	"time"

	"github.com/caphost/caphost/host/internal/admission"
	"github.com/caphost/caphost/host/internal/cache"
	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/catalog"
	"github.com/caphost/caphost/sdk/hosting"
	"github.com/caphost/caphost/sdk/protocol"
)

const (
	// maxGrace is how long the host waits beyond a plugin's deadline, so that a
	// slow upstream is a timeout and only silence is unknown.
	maxGrace = time.Second
	// minTime is the least time left that is worth a provider's turn.
	minTime = 10 * time.Millisecond
)

// outcome is how one provider's turn went.
type outcome struct {
	provider  *catalog.Provider
	result    []byte
	err       *call.Error
	cached    bool
	ran       bool
	outOfTime bool
	// hurried means that it timed out with far less than its usual time.
	hurried bool
}

func (o *outcome) code() call.Code {
	if o.err == nil {
		return ""
	}
	return o.err.Code
}

// weight says which of several failures tells the client most. A provider that
// is disabled for good must not hide why the others gave no result.
func (o *outcome) weight() int {
	switch o.code() {
	case "":
		return 0
	case call.NotCovered:
		return 1
	case call.ProviderUnavailable:
		return 2
	}
	return 3
}

// attempt gives p its turn, unless the whole call ends first.
func (r *run) attempt(p *catalog.Provider) (outcome, *ending) {
	if p.Description != nil {
		declared := p.Description.Capability(r.Capability).Input
		if i := slices.IndexFunc(r.args.names, func(name string) bool { return declared.Property(name) == nil }); i >= 0 {
			return outcome{err: &call.Error{Code: call.NotCovered, Message: describe(p, " does not take %q; leave it out, or use another provider", r.args.names[i])}}, nil
		}
	}
	switch {
	case !p.Available:
		return outcome{err: r.snapshot.Gates[p.Name].Unavailable()}, nil
	case time.Until(r.deadline) < minTime:
		return outOfTime(p), nil
	case p.CacheTTL > 0:
		return r.share(p)
	}
	return r.admit(p)
}

func outOfTime(p *catalog.Provider) outcome {
	return outcome{outOfTime: true, err: &call.Error{Code: call.ProviderTimeout, Message: describe(p, " could not answer before the call's deadline; try again")}}
}

// share answers from the cache, or from an equal call in flight, or runs p for
// all who come to wait.
func (r *run) share(p *catalog.Provider) (o outcome, end *ending) {
	key := cache.Key{Tenant: r.Tenant.Name, Provider: p.Identity, Capability: r.Capability, Arguments: r.args.sum}
	for o.result == nil && o.err == nil {
		result, flight, leads := r.cache.Join(key, p.CacheTTL)
		if leads {
			return r.lead(p, key)
		}
		if o = (outcome{result: result, ran: true}); result != nil {
			break
		}
		if end := r.look(p); end != nil {
			return outcome{}, end
		}
		select {
		case <-flight.Landed:
			o = outcome{result: flight.Outcome.Result, err: flight.Outcome.Err, ran: flight.Outcome.Ran}
		case <-time.After(time.Until(r.deadline)):
			return outOfTime(p), nil
		}
	}
	if o.code() == call.OutcomeUnknown { // Nothing was handed over on this call's behalf.
		o.err = &call.Error{Code: call.ProviderFailed, Message: describe(p, " gave no answer to an equal call; try again")}
	}
	if o.ran {
		if refusal, end := r.claim(p); refusal != nil || end != nil {
			return outcome{err: refusal}, end
		}
	}
	o.cached = o.err == nil
	return o, nil
}

func (r *run) lead(p *catalog.Provider, key cache.Key) (o outcome, end *ending) {
	defer func() {
		if o.code() == call.QuotaExceeded || o.outOfTime || o.hurried { // Its followers may have more.
			r.cache.Land(key, p.CacheTTL, cache.Outcome{})
		} else {
			r.cache.Land(key, p.CacheTTL, cache.Outcome{Result: o.result, Err: o.err, Ran: o.ran})
		}
	}()
	return r.admit(p)
}

// admit waits for p's limits, writes the claim, and runs p.
func (r *run) admit(p *catalog.Provider) (outcome, *ending) {
	gate := r.snapshot.Gates[p.Name]
	if gate.Limited() {
		if end := r.look(p); end != nil {
			return outcome{}, end
		}
	}
	pass, refusal := gate.Admit(r.Tenant.Name, min(p.MaxWait, time.Until(r.deadline)/2))
	if refusal != nil {
		return outcome{err: refusal}, nil
	}
	verdict, pause := admission.Nothing, time.Duration(0)
	defer func() { pass.Done(verdict, pause) }()
	instance := p.Acquire()
	if instance == nil {
		return outcome{err: gate.Unavailable()}, nil
	}
	defer instance.Release()
	if refusal, end := r.claim(p); refusal != nil || end != nil {
		return outcome{err: refusal}, end
	}
	pass.Start()

	left := time.Until(r.deadline)
	if left < minTime {
		return outOfTime(p), nil
	}
	grace := min(left/5, maxGrace)
	timeout := min(cmp.Or(p.Timeout, left), left-grace)
	result, children, err := r.call(p, instance, timeout, grace)
	if err == nil {
		verdict = admission.Healthy
		return outcome{result: result, ran: true}, nil
	}
	o := outcome{ran: true, err: r.failure(p, err)}
	// Children's troubles count against their own providers. A provider that
	// had only a sliver of its usual time is not to blame for needing more.
	hadTime := timeout >= min(cmp.Or(p.Timeout, r.snapshot.CallTimeout), r.snapshot.CallTimeout)/2
	o.hurried = !hadTime && o.code() == call.ProviderTimeout
	switch code := o.code(); {
	case children:
	case code == call.ProviderBusy:
		pause = cmp.Or(retryAfter(err), time.Second)
	case code == call.ProviderFailed, hadTime && (code == call.ProviderTimeout || errors.Is(err, errSilent)):
		verdict = admission.Faulty // A crash is not counted: the supervisor's back-off answers that.
	}
	return o, nil
}

var errSilent = errors.New("no answer by the deadline")

// call hands the request to the plugin, and reports whether it made children.
func (r *run) call(p *catalog.Provider, instance catalog.Instance, timeout, grace time.Duration) (result []byte, children bool, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), timeout+grace)
	defer cancel()
	request := &protocol.CallRequest{
		Capability: r.Capability, Arguments: r.args.own, TimeoutMs: protocol.Millis(timeout),
		Tenant: r.Tenant.Name, RequestId: r.RequestID, InvocationId: r.record.Execution.InvocationID,
		ExecutionId: r.record.Execution.ID, Traceparent: r.turnTrace,
	}
	if p.Calls.Empty() {
		result, err = instance.Call(ctx, request, nil)
	} else {
		brood := r.newBrood(p, time.Now().Add(timeout))
		request.Siblings = brood.siblings
		result, err = instance.Call(ctx, request, brood.call)
		children = brood.end()
	}
	if _, answered := errors.AsType[*hosting.Failure](err); err != nil && !answered && ctx.Err() != nil {
		err = errSilent
	}
	return result, children, err
}

func retryAfter(err error) time.Duration {
	if f, ok := errors.AsType[*hosting.Failure](err); ok {
		return f.RetryAfter
	}
	return 0
}

// failure turns a plugin's error into the client's, and logs its private cause.
func (r *run) failure(p *catalog.Provider, err error) *call.Error {
	f, answered := errors.AsType[*hosting.Failure](err)
	if !answered {
		r.warn(p, "a provider gave no answer", call.OutcomeUnknown, err.Error())
		return &call.Error{Code: call.OutcomeUnknown, Message: describe(p, " was given the request and did not answer, so it may or may not have run")}
	}
	failure := &call.Error{Code: call.Code(f.Code)}
	var advice string
	switch failure.Code {
	case call.InvalidArgument:
		advice = "the arguments are wrong"
	case call.NotCovered:
		advice = "it does not cover this request"
	case call.ProviderBusy:
		advice = "it is busy; try again after retry_after_seconds"
		failure = failure.After(f.RetryAfter)
	case call.ProviderTimeout:
		advice = "it did not finish in time; try again, or use another provider"
	default:
		advice = "it failed; try again later, or give the operator the request_id"
	}
	if failure.Code != call.InvalidArgument && failure.Code != call.NotCovered {
		r.warn(p, "a provider failed", failure.Code, cmp.Or(f.Cause, f.Message))
	}
	message := cmp.Or(f.Message, advice)
	if f.Field != "" {
		message = strconv.Quote(f.Field) + " " + cmp.Or(f.Message, "is wrong")
	}
	failure.Message = describe(p, ": %s", message)
	return failure
}
