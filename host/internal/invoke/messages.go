package invoke

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/catalog"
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

func (r *run) overQuota() *call.Error {
	_, end := r.Tenant.Quota.Period(r.started)
	return call.Errorf(call.QuotaExceeded, "this tenant has used its quota for the period; try again after retry_after_seconds, or ask the operator for more").
		After(time.Until(end))
}

// providerFailure turns a plugin's error into the client's, and logs its private cause.
func (r *run) providerFailure(t *turn, err error) *call.Error {
	p := t.offer.Provider
	f, answered := errors.AsType[*hosting.Failure](err)
	if !answered {
		if t.silent {
			err = errors.New("no answer by the deadline")
		}
		r.warn(p, "a provider gave no answer", call.OutcomeUnknown, err.Error())
		return about(p, call.OutcomeUnknown, " was given the request and did not answer, so it may or may not have run")
	}
	code := call.Code(f.Code)
	if code != call.InvalidArgument && code != call.NotCovered {
		r.warn(p, "a provider failed", code, cmp.Or(f.Cause, f.Message))
	}
	message := cmp.Or(f.Message, unexplained[code])
	if f.Field != "" {
		message = strconv.Quote(f.Field) + " " + cmp.Or(f.Message, "is wrong")
	}
	failure := about(p, code, ": %s", message)
	if code == call.ProviderBusy {
		t.pause = cmp.Or(f.RetryAfter, time.Second)
		failure.After(f.RetryAfter)
	}
	return failure
}

// unexplained stands in for the message of a plugin that gave none.
var unexplained = map[call.Code]string{
	call.InvalidArgument: "the arguments are wrong",
	call.NotCovered:      "it does not cover this request",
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
	if decisive.code() != call.NotCovered || len(r.turns) == 1 {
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
		Status: call.Running, StartedAt: e.StartedAt, ParentID: e.ParentID,
	}
	return err
}

// ended gives an error its final execution, and what to do about the id that this has used.
func ended(err *call.Error, e call.Execution) *call.Error {
	var advice string
	switch e.ErrorCode {
	case "":
		advice = "There is no need to send it again: GET /v1/executions/" + e.ID + " has its result."
	case call.NotCovered:
		advice = "Sending the same request again will not help."
	case call.InvalidArgument:
		advice = "This invocation_id is used, so the corrected call needs a new one."
	default:
		advice = "This invocation_id is used: to try again, send a new one, or none."
	}
	final := *err // Equal calls can share a failure.
	final.Message, final.Execution = strings.TrimSuffix(err.Message, ".")+". "+advice, &e
	return &final
}

// duplicate answers the repeat of an earlier call.
func duplicate(e call.Execution) *call.Error {
	switch e.Status {
	case call.Running:
		err := call.Errorf(call.InvocationInProgress, "a call with this invocation_id is still running; send it again after retry_after_seconds, or read its execution")
		err.Execution = &e
		return err.After(time.Second)
	case call.Unknown:
		return ended(call.Errorf(call.OutcomeUnknown, "a provider may have run the earlier call with this invocation_id, and no answer was recorded"), e)
	case call.Failed:
		return ended(call.Errorf(call.DuplicateInvocation, "a call with this invocation_id has already failed with %s, and was not run again", e.ErrorCode), e)
	}
	return ended(call.Errorf(call.DuplicateInvocation, "a call with this invocation_id has already succeeded, and was not run again"), e)
}

// conflict answers a call whose id belongs to a different one. It may be that
// one again, retyped, so it is not simply told to take another id.
func conflict(e call.Execution) *call.Error {
	err := call.Errorf(call.InvocationConflict, "this invocation_id belongs to an earlier call with another capability or other arguments, and nothing ran now. "+
		"If you meant that call, its execution says how it stands. Only a different call needs an id of its own.")
	err.Execution = &e
	return err
}
