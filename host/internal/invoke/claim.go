package invoke

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/catalog"
	"github.com/caphost/caphost/host/internal/ledger"
)

// claim writes down that p is about to answer: the claim of the invocation id
// for a call's first provider, an attempt for each further one. Only if both
// results are nil may p run.
func (r *run) claim(p *catalog.Provider) (refusal *call.Error, end *ending) {
	e := &r.record.Execution
	e.Provider = p.Name
	if len(r.attempts) > 0 {
		e.Attempts = append(slices.Clip(r.attempts), call.Attempt{Provider: p.Name, Outcome: string(call.Running)})
	}
	if r.claimed {
		switch verdict, err := r.ledger.Attempt(&r.record, r.charge(p)); {
		case err != nil || verdict == ledger.Lost:
			// Left unsettled, it becomes unknown, if it is not already.
			stored, err := r.ledger.Find(r.Tenant.Name, e.ID)
			if err != nil {
				stored = nil
			}
			return nil, r.unrecorded(stored)
		case verdict == ledger.OverQuota:
			return r.overQuota(), nil
		}
		return nil, nil
	}
	switch verdict, err := r.ledger.Claim(&r.record, r.charge(p)); {
	case err != nil:
		return nil, &ending{err: ledgerUnavailable()} //nolint:nilerr // The ending carries the failure.
	case verdict == ledger.OverQuota:
		return nil, cmp.Or(r.repeat(), &ending{err: r.overQuota()})
	case verdict == ledger.Lost:
		// If retention took the other in between, a retry will find the id free.
		return nil, cmp.Or(r.repeat(), &ending{err: ledgerUnavailable()})
	}
	r.claimed = true
	return nil, nil
}

func (r *run) charge(p *catalog.Provider) ledger.Charge {
	charge := ledger.Charge{Limit: r.Tenant.Quota.Units, Room: p.Units, Units: p.Units}
	if !p.Calls.Empty() {
		charge.Room = max(charge.Room, 1) // Even if it is free, its children are not.
	}
	return charge
}

func (r *run) overQuota() *call.Error {
	_, end := r.Tenant.Quota.Period(r.started)
	return call.Errorf(call.QuotaExceeded, "this tenant has used its quota for the period; try again after retry_after_seconds, or ask the operator for more").
		After(time.Until(end))
}

// look asks the ledger, once, whether the claim would fail. The claim itself
// decides that, so most calls never ask; those do that are about to spend a
// provider's limits, or to be refused for a lesser reason.
func (r *run) look(p *catalog.Provider) *ending {
	if r.looked || r.claimed {
		return nil
	}
	r.looked = true
	if end := r.repeat(); end != nil || r.record.Period == "" {
		return end
	}
	used, err := r.ledger.QuotaUsed(r.Tenant.Name, r.record.Period)
	if err != nil {
		return &ending{err: ledgerUnavailable()}
	}
	if charge := r.charge(p); charge.Room > 0 && used+charge.Room > charge.Limit {
		return &ending{err: r.overQuota()}
	}
	return nil
}

// repeat answers a call whose invocation id is in the ledger, and is nil for others.
func (r *run) repeat() *ending {
	if r.args.invocationID == "" {
		return nil
	}
	earlier, err := r.ledger.Find(r.Tenant.Name, r.args.invocationID)
	switch {
	case errors.Is(err, ledger.ErrNotFound):
		return nil
	case err != nil:
		return &ending{err: ledgerUnavailable()}
	}
	return r.judge(earlier)
}

// judge answers a call whose invocation id belongs to an earlier one.
func (r *run) judge(earlier *ledger.Record) *ending {
	e := earlier.Execution
	var err *call.Error
	switch {
	case earlier.Digest != r.record.Digest:
		err = call.Errorf(call.InvocationConflict, "this invocation_id belongs to a different request; retry with a new one, or with none")
	case e.Status == call.Running:
		err = call.Errorf(call.InvocationInProgress, "a call with this invocation_id is still running; send it again after retry_after_seconds, or read its execution").After(time.Second)
	case e.Status == call.Unknown:
		err = call.Errorf(call.OutcomeUnknown, "a provider may have run the earlier call with this invocation_id, and no answer was recorded. %s", spent)
	case earlier.Result != nil && time.Since(time.Time(e.FinishedAt)) < r.Tenant.ReplayWindow:
		e.Replayed = true
		return &ending{reply: Reply{e, earlier.Result}}
	default:
		err = call.Errorf(call.DuplicateInvocation, "a call with this invocation_id has already %s, and was not run again; GET /v1/executions/%s has its outcome. %s", e.Status, e.ID, spent)
	}
	err.Execution = &e
	return &ending{err: err}
}
