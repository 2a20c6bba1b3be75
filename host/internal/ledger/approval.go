package ledger

import (
	"errors"
	"time"

	"github.com/caphost/caphost/host/internal/call"
)

// The limits on approvals.
const (
	ApprovalLifetime = 24 * time.Hour
	DenialLifetime   = 10 * time.Minute
	// MaxWaitingApprovals is for each tenant.
	MaxWaitingApprovals = 100
	// MaxReason bounds the reason for a denial, in characters.
	MaxReason = 500
)

// Approval is the leave, asked or given, for one run of a fingerprint. It has a
// table of its own, since it comes before any execution.
type Approval struct {
	call.Approval
	// Origin is that of the call that first asked.
	Origin
	Fingerprint string
	Capability  string
	Arguments   []byte
	// RepeatOf is the execution that the caller says that this repeats, if any.
	RepeatOf string
	// Earlier is the latest equal action that was or may have been done, however
	// long ago. Only one that is read for an approver has it.
	Earlier string
	// DecidedBy is the admin key or the person that decided, or "cli".
	DecidedBy string
	Reason    string
}

// RequestedAt returns when the approval was first asked for.
func (a *Approval) RequestedAt() call.Time {
	at, _ := call.ApprovalID.Time(a.ID)
	return call.Time(at)
}

// Refusals of a request or a decision.
var (
	ErrNoApproval       = errors.New("there is no such approval; it may have expired, or been used")
	ErrDecided          = errors.New("it has already been decided")
	ErrOwnCall          = errors.New("nobody approves their own call; ask someone else")
	ErrReason           = errors.New("a reason must be one line of at most 500 characters")
	ErrTooManyApprovals = errors.New("too many approvals are waiting")
)
