package invoke

import (
	"context"
	"errors"
	"time"

	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/catalog"
	"github.com/caphost/caphost/host/internal/ledger"
)

// These steps ask what the claim will then enforce: that an action is not an
// earlier one again, and that a person has approved what needs it.

// approvalPoll is how long a caller is told to wait before it asks again.
const approvalPoll = 15 * time.Second

// Store is what calls read and write beside the ledger's records.
type Store interface {
	Match(ctx context.Context, fingerprint string, window time.Duration) (ledger.Match, error)
	Arguments(ctx context.Context, executionID string) ([]byte, error)
	Approval(ctx context.Context, fingerprint string) (ledger.Approval, error)
	RequestApproval(ctx context.Context, a ledger.Approval) (ledger.Approval, error)

	Running(ctx context.Context) (askedToCancel map[string]bool, err error)
	AskToCancel(ctx context.Context, tenant, executionID string) error
	SetProgress(ctx context.Context, progress map[ledger.Claim]call.Progress) error
}

func (iv *Invoker) storeContext() (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.Background(), iv.ledger.Timeout)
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
	ctx, cancel := r.storeContext()
	defer cancel()
	match, err := r.store.Match(ctx, r.record.Fingerprint, r.guard.Window)
	if err != nil {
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
	ctx, cancel := r.storeContext()
	defer cancel()
	a, err := r.store.Approval(ctx, r.record.Fingerprint)
	if errors.Is(err, ledger.ErrNoApproval) {
		// Nobody is asked about a call that would be refused anyway. This comes
		// second, so that it sees the run that has just used an approval.
		if err := r.precheckAgain(offer); err != nil {
			return err
		}
		asked := ledger.Approval{Origin: r.origin(), Fingerprint: r.record.Fingerprint, Capability: r.Capability, Arguments: r.args.own}
		if r.deliberate {
			asked.RepeatOf = r.args.repeatOf
		}
		a, err = r.store.RequestApproval(ctx, asked)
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
