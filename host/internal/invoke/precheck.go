package invoke

import (
	"context"
	"errors"
	"time"

	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/catalog"
	"github.com/caphost/caphost/host/internal/ledger"
)

// These steps ask what the claim will then enforce: that the quota has room, that
// an action is not an earlier one again, and that a person has approved what needs it.

// approvalPoll is how long a caller is told to wait before it asks again.
const approvalPoll = 15 * time.Second

// precheck asks the ledger, once, whether the claim would fail. It is for calls
// that are about to wait, or to use a provider's limits.
func (r *run) precheck(offer *catalog.Offer) *call.Error {
	if r.prechecked || r.claimed {
		return nil
	}
	return r.precheckAgain(offer)
}

func (r *run) precheckAgain(offer *catalog.Offer) *call.Error {
	r.prechecked = true
	if err := r.findDuplicate(); err != nil {
		return err
	}
	if err := r.checkRepeat(); err != nil {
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
		return r.overQuota(offer)
	}
	return nil
}

func (r *run) charge(offer *catalog.Offer) ledger.Charge {
	charge := ledger.Charge{Limit: r.Tenant.Quota.Units, Room: offer.Policy.Units, Units: offer.Policy.Units}
	if !offer.Provider.Calls.Empty() {
		charge.Room = max(charge.Room, 1) // Even if it is free, its children are not.
	}
	return charge
}

// demand takes the strictest of the granted offers' rules, so that naming a
// provider gets around none.
func (r *run) demand(offers []*catalog.Offer) {
	for _, o := range offers {
		if o.Policy.Approval && (r.approvalFor == nil || r.approvalFor.HeldBack != "") {
			r.approvalFor = o
		}
		r.guard.Window = max(r.guard.Window, o.Policy.RepeatWindow)
	}
}

// checkRepeat refuses an action that was already sent under another id.
func (r *run) checkRepeat() *call.Error {
	if r.guard.Window == 0 {
		return nil
	}
	ctx, done := r.ledger.Reading(context.Background(), r.Tenant.Name)
	match, err := r.store.Match(ctx, r.record.Fingerprint, r.guard.Window)
	if done(); err != nil {
		return call.NoLedger()
	}
	if r.guard.Allows(match) {
		r.deliberate = match.ExecutionID != ""
		return nil
	}
	switch earlier, err := r.ledger.Find(r.Tenant.Name, match.ExecutionID); {
	case errors.Is(err, ledger.ErrNotFound): // Retention has just taken it.
		return nil
	case err != nil:
		return call.NoLedger()
	case earlier.Execution.Status == call.Failed && !earlier.Execution.Partial, earlier.Execution.Resolution.Outcome == call.NotRun:
		return nil // It has just turned out to have done nothing.
	case !r.snapshot.mayRead(r.Principal, earlier):
		return possibleDuplicate(outline(earlier.Execution), r.args.repeatOf != "")
	default:
		return possibleDuplicate(earlier.Execution, r.args.repeatOf != "")
	}
}

// checkApproval finds the approval that the claim is to use, or asks for one.
func (r *run) checkApproval(offer *catalog.Offer) *call.Error {
	switch {
	case r.approvalFor == nil:
		return nil
	case r.approvalFor.HeldBack != "":
		return heldBack(r.approvalFor.Provider)
	}
	ctx, done := r.ledger.Reading(context.Background(), r.Tenant.Name)
	a, err := r.store.Approval(ctx, r.record.Fingerprint)
	if done(); errors.Is(err, ledger.ErrNoApproval) {
		// Nobody is asked about a call that would be refused anyway. This comes
		// second, so that it sees the run that has just used an approval.
		if err := r.precheckAgain(offer); err != nil {
			return err
		}
		asked := ledger.Approval{Origin: r.origin(), Fingerprint: r.record.Fingerprint, Capability: r.Capability, Arguments: r.args.own}
		if r.deliberate {
			asked.RepeatOf = r.args.repeatOf
		}
		r.ledger.Disk.Wrote(r.Tenant.Name, int64(len(asked.Arguments)))
		ctx, done := r.ledger.Reading(context.Background(), r.Tenant.Name) // So they cannot crowd the database's writer either.
		a, err = r.store.RequestApproval(ctx, asked)
		done()
	}
	switch {
	case errors.Is(err, ledger.ErrTooManyApprovals):
		return call.Errorf(call.RateLimited, "this tenant already has %d calls waiting for approval, so this one was not added; send it again once some have been decided",
			ledger.MaxWaitingApprovals).After(time.Minute)
	case err != nil:
		return call.NoLedger()
	case a.Status == call.Approved:
		r.record.Execution.ApprovalID = a.ID
		return nil
	}
	return unapproved(&a, r.parent != nil)
}
