package adminapi

import (
	"encoding/json"
	"errors"
	"strings"

	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/ledger"
	"github.com/caphost/caphost/host/internal/rest"
)

// This file is what waits for a person: approvals, and actions whose outcome is unknown.

// maxPending bounds a page whose items may each have 1 MiB of arguments.
const maxPending = 50

type caller struct {
	Tenant    string `json:"tenant" doc:"Who called."`
	KeyID     string `json:"key_id" doc:"The key that was used."`
	Transport string `json:"transport" doc:"How the call came."`
	RequestID string `json:"request_id" doc:"The call's request."`
}

func callerOf(o ledger.Origin) caller { return caller{o.Tenant, o.KeyID, o.Transport, o.RequestID} }

type approval struct {
	call.Approval
	caller
	call.Subject
	RequestedAt call.Time       `json:"requested_at" doc:"When it was first asked for."`
	Capability  string          `json:"capability" doc:"What is to be called."`
	Arguments   json.RawMessage `json:"arguments,omitempty" doc:"With what."`
	RepeatOf    string          `json:"repeat_of,omitzero" doc:"The execution that the caller means to repeat."`
	Earlier     string          `json:"earlier,omitzero" doc:"The latest equal action that was, or may have been, done."`
	Reason      string          `json:"reason,omitzero" doc:"Why it was denied."`
}

func shownApproval(a ledger.Approval) approval {
	return approval{a.Approval, callerOf(a.Origin), a.Subject, a.RequestedAt(), a.Capability, a.Arguments, a.RepeatOf, a.Earlier, a.Reason}
}

func (a *API) approvals(r *request) error {
	size := min(r.query.PageSize(), maxPending)
	if err := r.query.Err(); err != nil {
		return err
	}
	waiting, err := a.Store.WaitingApprovals(r.Context(), r.word("cursor"), size+1)
	return send(r, rest.Paged(each(waiting, shownApproval), size, func(a approval) string { return a.ID }), err)
}

func (a *API) approval(r *request) error {
	waiting, err := a.Store.WaitingApproval(r.Context(), r.id())
	return send(r, shownApproval(waiting), worded(err))
}

type denial struct {
	Reason string `json:"reason" doc:"One line, which the caller is told."`
}

func (a *API) decide(decision call.ApprovalStatus) func(*request) error {
	return func(r *request) (err error) {
		var body denial
		if decision == call.Denied {
			if body, err = read[denial](r); err != nil {
				return err
			} else if strings.TrimSpace(body.Reason) == "" {
				return call.Errorf(call.InvalidArgument, `a denial needs a "reason", which the caller is told`)
			}
		}
		decided, err := a.Store.Decide(r.Context(), r.id(), decision, body.Reason, r.by)
		if errors.Is(err, ledger.ErrDecided) {
			return call.Errorf(call.Conflict, "it was already %s, so nothing was changed", decided.Status)
		}
		return send(r, shownApproval(decided), worded(err))
	}
}

func (a *API) unresolved(r *request) error {
	size := min(r.query.PageSize(), maxPending)
	if err := r.query.Err(); err != nil {
		return err
	}
	found, err := a.Store.Unresolved(r.Context(), r.word("cursor"), size+1)
	items := each(found, func(u ledger.Unresolved) execution {
		return execution{u.Execution, callerOf(u.Origin), u.Arguments, u.Why(), u.Failure.Causes}
	})
	return send(r, rest.Paged(items, size, func(e execution) string { return e.ID }), err)
}

type finding struct {
	Outcome call.Finding `json:"outcome" enum:"ran,not_run" doc:"What you found in the upstream. It is final, and not_run lets the caller send the action again."`
}

func (a *API) resolve(r *request) error {
	found, err := read[finding](r)
	if err != nil {
		return err
	} else if found.Outcome != call.Ran && found.Outcome != call.NotRun {
		return call.Errorf(call.InvalidArgument, `"outcome" must be ran or not_run`)
	}
	resolved, err := a.Store.Resolve(r.Context(), r.id(), found.Outcome, r.by)
	return send(r, resolved, worded(err))
}

var refusals = map[error]call.Code{
	ledger.ErrNoApproval: call.NotFound, ledger.ErrNotFound: call.NotFound, ledger.ErrOwnCall: call.Forbidden,
	ledger.ErrReason: call.InvalidArgument, ledger.ErrNotUnknown: call.Conflict, ledger.ErrResolved: call.Conflict,
}

// worded gives the ledger's refusals their codes.
func worded(err error) error {
	for refusal, code := range refusals {
		if errors.Is(err, refusal) {
			return call.Errorf(code, "%v", refusal)
		}
	}
	return err
}
