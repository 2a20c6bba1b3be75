package invoke

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/catalog"
	"github.com/caphost/caphost/host/internal/ledger"
	"github.com/caphost/caphost/sdk/hosting"
)

// Models do as a message says, so each advises only what can help.

// maxDeclines keeps a message short when there are many providers.
const maxDeclines = 3

// about makes an error whose message continues a provider's name.
func about(p *catalog.Provider, code call.Code, format string, args ...any) *call.Error {
	return call.Errorf(code, "provider %q%s", p.Name, fmt.Sprintf(format, args...))
}

func outOfTime(p *catalog.Provider) *call.Error {
	return about(p, call.ProviderTimeout, " could not answer before the call's deadline; try again")
}

func heldBack(p *catalog.Provider) *call.Error {
	return about(p, call.ProviderUnavailable, " has this capability held back, as after a change to it, until the operator has seen to it; caphost status tells them why")
}

func (r *run) overQuota(offer *catalog.Offer) *call.Error {
	_, end := r.Tenant.Quota.Period(r.started)
	const wait = "try again after retry_after_seconds, or ask the operator for more"
	problem := "has used its quota for the period, counting the calls that are still running; " + wait
	switch policy := offer.Policy; {
	case policy.Units > r.Tenant.Quota.Units:
		problem = fmt.Sprintf("has a whole quota of less than the %d units that this call may cost, so waiting will not help; ask the operator for more", policy.Units)
	case policy.Metered:
		problem = fmt.Sprintf("has less of its quota left than the %d units that this call may cost. Calls that are running hold the most that they may cost, "+
			"so if there are any, try again when they have ended. Otherwise %s", policy.Units, wait)
	}
	return call.Errorf(call.QuotaExceeded, "this tenant %s", problem).After(time.Until(end))
}

// notYet refuses a call of which an earlier release's consumers would keep too little.
func notYet() *call.Error {
	return call.Errorf(call.ProviderUnavailable, "a call that has a subject, or whose arguments are recorded, cannot run until every host has been upgraded; try again later")
}

// wrongEffect answers call_query for an action, and call_action for a query.
func wrongEffect(c *catalog.Capability) *call.Error {
	return call.Errorf(call.InvalidArgument, "the effect of %s is %q, so nothing ran; call it with call_%[2]s", c.Name, c.Effect)
}

func cancelled() *call.Error { return call.Errorf(call.Cancelled, "the call was cancelled") }

// providerFailure turns a plugin's error into the client's, and keeps its
// private cause. late says that the host stopped waiting at the deadline.
func (r *run) providerFailure(t *turn, err error, late bool) *call.Error {
	p := t.offer.Provider
	f, answered := errors.AsType[*hosting.Failure](err)
	stopped := r.wanted.Err() != nil
	switch {
	case stopped && !r.action:
		return cancelled()
	case errors.Is(err, hosting.ErrNoRoom) && r.action:
		return about(p, call.OutcomeUnknown, " answered, but this tenant's other large results left no room for its answer in time; the action has most likely been done")
	case errors.Is(err, hosting.ErrNoRoom):
		return about(p, call.ProviderBusy, " answered, but this tenant's other large results left no room for its answer in time; try again, or make fewer calls at once").After(time.Second)
	case !answered:
		if t.crashed = !late && !stopped; late {
			t.fault, err = call.ProviderTimeout, errors.New("no answer by the deadline")
		}
		r.warn(t, "a provider gave no answer", call.OutcomeUnknown, err.Error())
		return about(p, call.OutcomeUnknown, " was given the request and did not answer, so it may or may not have run")
	}
	if f.Unsent {
		t.pass.Refund()
	}
	code := call.Code(f.Code)
	if code == call.ProviderFailed || code == call.ProviderTimeout {
		if t.fault = code; stopped {
			t.fault, code = "", call.Cancelled
		} else if f.NoFault || f.AskedTooMuch() {
			t.fault = ""
		}
	}
	if r.action && !f.NotRun {
		r.warn(t, "an action's outcome is unknown", call.OutcomeUnknown, cmp.Or(f.Cause, f.Message))
		if f.AskedTooMuch() {
			return about(p, call.OutcomeUnknown, " had an answer that was too large to read, so it is not known whether the action was done")
		}
		// A plugin's own words may well be "try again". A connector's name a cause that its callers cannot see otherwise.
		var cause string
		if t.offer.Raw() && f.Message != "" && !invitesRetry.MatchString(f.Message) {
			cause = " (" + f.Message + ")"
		}
		return about(p, call.OutcomeUnknown, " %s%s, without saying whether the action was done", unfinished[code], cause)
	}
	t.partial = r.action && (f.Partial || t.childActions.Load() > 0)
	if refusal := t.unapproved.Load(); refusal != nil && code == call.ProviderFailed {
		return refusal // It is the caller who must wait for that, or give up.
	}
	if code == call.ProviderFailed || code == call.ProviderTimeout || code == call.ProviderBusy {
		r.warn(t, "a provider failed", code, cmp.Or(f.Cause, f.Message))
	}
	message := cmp.Or(f.Message, unexplained[code])
	if f.Field != "" {
		message = strconv.Quote(f.Field) + " " + cmp.Or(f.Message, "is wrong")
	}
	failure := about(p, code, ": %s", message)
	if failure.Detail = f.Detail; code == call.ProviderBusy {
		if !f.NoFault { // Otherwise it is this caller who must wait, and no other.
			t.pause = cmp.Or(f.RetryAfter, time.Second)
		}
		return failure.After(f.RetryAfter)
	}
	return failure
}

var invitesRetry = regexp.MustCompile(`(?i)again|retry|later`)

var unfinished = map[call.Code]string{call.ProviderFailed: "failed", call.ProviderTimeout: "ran out of time", call.Cancelled: "was stopped"}

// unexplained stands in for the message of a plugin that gave none.
var unexplained = map[call.Code]string{
	call.InvalidArgument: "the arguments are wrong",
	call.NotCovered:      "it does not cover this request",
	call.RequestRejected: "the request was refused",
	call.Cancelled:       "it was stopped",
	call.ProviderBusy:    "it is busy; try again after retry_after_seconds",
	call.ProviderTimeout: "it did not finish in time; try again, or use another provider",
	call.ProviderFailed:  "it failed; try again later, or give the operator the request_id",
}

// sharedFailure is what an equal call's error, if it had one, means for this call.
func sharedFailure(p *catalog.Provider, err *call.Error) *call.Error {
	if err != nil && err.Code == call.OutcomeUnknown { // Nothing was handed over on this call's behalf.
		return about(p, call.ProviderFailed, " gave no answer to an equal call; try again")
	}
	return err
}

// explain returns the error of the turn that decided a call.
func (r *run) explain(decisive *turn) *call.Error {
	if decisive.code() != call.NotCovered || len(r.turns) == 1 || r.action && r.claimed {
		return decisive.err
	}
	var declines []string
	for _, t := range r.turns[:min(len(r.turns), maxDeclines)] {
		declines = append(declines, t.err.Message)
	}
	return call.Errorf(call.NotCovered, "none of the %d providers covers this request; %s", len(r.turns), strings.Join(declines, "; "))
}

func unrecorded() *call.Error {
	return call.Errorf(call.OutcomeUnknown, "a provider may have run, but its outcome was not recorded")
}

// inDoubt answers a call of which the ledger cannot say how it ended.
func inDoubt(e call.Execution) *call.Error {
	err := call.Errorf(call.OutcomeUnknown, "a provider may have run, but the ledger cannot say whether its outcome was recorded; read the execution back later")
	err.Execution = &call.Execution{
		ID: e.ID, InvocationID: e.InvocationID, Capability: e.Capability, Provider: e.Provider,
		Status: call.Running, StartedAt: e.StartedAt, ParentID: e.ParentID, Effect: e.Effect,
	}
	if e.Effect == call.Action {
		err.Message += ". " + mayHaveHappened
	}
	return err
}

const mayHaveHappened = "The action may have happened: check that before trying again."

// ended gives an error its final execution, and what to do about the id that this has used.
func ended(err *call.Error, e call.Execution) *call.Error {
	var advice string
	switch {
	case e.Status == call.Succeeded:
		advice = "There is no need to send it again: get_execution, if you have that tool, or GET /v1/executions/" + e.ID + " has its result."
	case e.Resolution.Outcome == call.Ran:
		advice = "An operator has since found that the action did happen."
	case e.Resolution.Outcome == call.NotRun:
		advice = "An operator has since found that the action did not happen, so it can be sent as a new call."
	case e.Status == call.Unknown && e.Effect == call.Action:
		advice = mayHaveHappened
	case e.Partial:
		advice = "Part of the action may have happened: check that before trying again."
	case e.ErrorCode == call.NotCovered, e.ErrorCode == call.RequestRejected, e.ErrorCode == call.ApprovalDenied:
		advice = "Sending the same request again will not help."
	case e.ErrorCode == call.Cancelled:
		advice = "Do not start it again unless the user asks."
	case e.ErrorCode == call.InvalidArgument:
		advice = "This invocation_id is used, so the corrected call needs a new one."
	case e.Effect == call.Action:
		advice = "Nothing was done. This invocation_id is used: to try again, send a new one."
	default:
		advice = "This invocation_id is used: to try again, send a new one, or none."
	}
	final := *err // Equal calls can share a failure.
	final.Message, final.Execution = strings.TrimSuffix(err.Message, ".")+". "+advice, &e
	return &final
}

// storedError returns what the client of a record was told, if it did not succeed.
func storedError(r *ledger.Record) *call.Error {
	e := r.Execution
	if e.ErrorCode == "" {
		return nil
	}
	err := &call.Error{Code: e.ErrorCode, Message: r.Failure.Message, Detail: r.Failure.Detail, RequestID: r.RequestID}
	if err.Message == "" { // Its host died, or kept no message.
		err.Message = cmp.Or(unexplained[e.ErrorCode], unrecorded().Message)
	}
	return ended(err, e)
}

// duplicate answers the repeat of an earlier call.
func duplicate(earlier *ledger.Record) *call.Error {
	switch e := earlier.Execution; e.Status {
	case call.Running:
		err := call.Errorf(call.InvocationInProgress, "a call with this invocation_id is still running; send it again after retry_after_seconds, or read its execution, with get_execution if you have that tool")
		err.Execution = &e
		return err.After(time.Second)
	case call.Unknown:
		return ended(call.Errorf(call.OutcomeUnknown, "a provider may have run the earlier call with this invocation_id, and no answer was recorded"), e)
	case call.Failed:
		err := call.Errorf(call.DuplicateInvocation, "a call with this invocation_id has already failed with %s, and was not run again", e.ErrorCode)
		if err.Detail = earlier.Failure.Detail; earlier.Failure.Message != "" {
			err.Message += ". The error was: " + earlier.Failure.Message
		}
		return ended(err, e)
	default:
		return ended(call.Errorf(call.DuplicateInvocation, "a call with this invocation_id has already succeeded, and was not run again"), e)
	}
}

// possibleDuplicate answers an action that was already sent under another id.
// named says that the caller gave a repeat_of.
func possibleDuplicate(e call.Execution, named bool) *call.Error {
	const repeat = "Repeat it only if the user asks: then send it with repeat_of set to this execution's id."
	var state string
	switch {
	case e.Status == call.Running:
		state = "It is still running, so read its execution to see how it ends. Repeat it only if the user asks, and not before then."
	case e.Status == call.Unknown && e.Resolution.Outcome == "":
		state = "It may have happened. Repeat it only if the user asks, which is not possible until an operator has checked and resolved it."
	case e.Partial:
		state = "It failed, but part of it may have happened. " + repeat
	case named:
		state = "It was done, and your repeat_of does not name it. If that names an earlier execution, the repeat that you meant has been made. " +
			"Say so, and repeat it only if the user asks for yet another: then send it with repeat_of set to this execution's id."
	default:
		state = "It was done. " + repeat
	}
	err := call.Errorf(call.PossibleDuplicate, "This action was already sent, with the same arguments, and was not sent again. %s", state)
	err.Execution = &e
	return err
}

// unapproved answers a call whose approval is waiting, or was denied. What a
// child is told may reach its parent's client, whose id is used by then.
func unapproved(a *ledger.Approval, child bool) (err *call.Error) {
	what, resend := "this call", "the same call again after retry_after_seconds, with the same invocation_id"
	if child {
		what, resend = "the call to "+a.Capability+" that this one makes", "this one again after retry_after_seconds"
	}
	if a.Status == call.Denied {
		err = call.Errorf(call.ApprovalDenied, "A person denied %s, so it has not run. Do not send it again unless the user asks. The reason: %s", what, cmp.Or(a.Reason, "none was given"))
	} else {
		err = call.Errorf(call.ApprovalRequired, "A person must approve %s (%s), so it has not run, and it never runs by itself. Tell the user, and send %s.", what, a.ID, resend).After(approvalPoll)
	}
	err.Approval = a.Approval
	return err
}

// conflict answers a call whose id belongs to a different one. It may be that
// one again, retyped, so it is not simply told to take another id.
func conflict(e call.Execution) *call.Error {
	err := call.Errorf(call.InvocationConflict, "this invocation_id belongs to an earlier call with another capability or other arguments, and nothing ran now. "+
		"If you meant that call, its execution says how it stands. Only a different call needs an id of its own.")
	err.Execution = &e
	return err
}
