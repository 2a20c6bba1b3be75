package ledger

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/caphost/caphost/host/internal/call"
)

// ErrNotFound means that the ledger has no such execution for the tenant.
var ErrNotFound = errors.New("there is no such execution")

// Origin is where a call came from.
type Origin struct {
	Tenant      string
	RequestID   string
	KeyID       string
	Transport   string
	Traceparent string
	// Tracestate is not stored, so an execution that a later host ends has none.
	Tracestate string
	Subject    call.Subject
	// Narrowed says that the key has grants of its own.
	Narrowed bool
}

// Record is an execution with all else that the ledger keeps of it.
type Record struct {
	Origin
	Execution call.Execution
	// Digest stands for the capability and its arguments as they were read, and
	// SentDigest, unless it would be the same, for them as they were sent.
	Digest, SentDigest string
	// Periods names the day and the month of its start. A success counts in both
	// whether or not there is a quota, since one may be set later. It is not stored.
	Periods [2]string
	// Period names the quota counter that holds Reserved units for this
	// execution. It is empty when the tenant has no quota.
	Period   string
	Reserved int64
	// Limit is that quota. It is not stored.
	Limit int64
	// Recorded is its arguments as the call log is to keep them, or nil. They
	// are written with the claim, and read back as empty but not nil.
	Recorded []byte
	// Revision counts the attempts written after the claim. A write that was
	// made from an earlier revision is Lost.
	Revision int64
	// A success has its Result, or else names a Large one.
	Result  []byte
	Large   call.Large
	Failure Failure

	// Fingerprint stands for the caller, the capability and its arguments, and
	// Arguments are an action's. They are written with the claim, and not read back.
	Fingerprint string
	Arguments   []byte
}

// OwnID is its invocation id as it is unique within the tenant.
func (r *Record) OwnID() string { return r.Subject.Scoped(r.Execution.InvocationID) }

// Sent is a request's arguments as the call log is to keep them. No event holds them.
type Sent struct {
	RequestID string
	Arguments []byte
}

// Failure is what the client of an execution that did not succeed was told, and what it was not.
type Failure struct {
	Message string          `json:"message"`
	Detail  json.RawMessage `json:"detail,omitzero"`
	// Causes are for operators only. A success has them too, if it took failover.
	Causes []Cause `json:"causes,omitempty"`
}

// Cause is the private reason for which a provider failed, with its secrets removed.
type Cause struct {
	Provider string `json:"provider" doc:"The provider's name."`
	Text     string `json:"text" doc:"What went wrong."`
}

// Op is a kind of write.
type Op int

// The writes. Each carries the record as it should be afterwards.
const (
	// OpClaim inserts a running execution, unless its invocation id is taken.
	OpClaim Op = iota
	// OpAttempt notes that a running execution goes on to another provider.
	OpAttempt
	// OpSettle makes a running execution final.
	OpSettle
	// OpNote writes an event alone.
	OpNote
)

// Verdict is the store's answer to a write.
type Verdict int

// The verdicts. A write that is not Written changed nothing, and left no event.
const (
	// Lost means that the id was taken, or that the execution was already
	// final or had changed.
	Lost Verdict = iota
	OverQuota
	// Repeated means that the guard refused an action.
	Repeated
	// Unapproved means that the execution's approval has been used or has expired.
	Unapproved
	Written
)

// Charge is what a claim or an attempt asks of the tenant's quota.
type Charge struct {
	Limit int64 // the quota
	Room  int64 // how much of it must be free
	Units int64 // how much to hold until the execution is settled
}

// Write is one change, which is committed together with its event.
type Write struct {
	Op      Op
	Record  *Record
	Charge  Charge
	Guard   Guard
	Message Message // zero for an attempt
	Sent    Sent    // only for a claim or a note
	Verdict Verdict // set by Store.Commit
}

// Claim names a running execution. Its InvocationID is scoped; see call.Subject.Scoped.
type Claim struct{ Tenant, ExecutionID, InvocationID string }

// Hosts counts the live hosts that share a store.
type Hosts struct {
	Live int
	// Older is those of them that know only an earlier stored format.
	Older int
}

// Store is the database under a Ledger.
type Store interface {
	// Commit applies the writes in one durable transaction and sets their
	// verdicts. After an error, either all of them happened or none did.
	Commit(ctx context.Context, boot string, writes []*Write) error
	// Record finds by execution id or scoped invocation id, or returns ErrNotFound.
	Record(ctx context.Context, tenant, id string) (*Record, error)
	// PutLarge stores a result in pieces of call.PieceSize, and returns the number of the first.
	PutLarge(ctx context.Context, packed []byte) (seq int64, err error)
	// Piece returns ErrNotFound once retention has taken it.
	Piece(ctx context.Context, seq int64) ([]byte, error)
	// LargeUsedAt returns when retention's time begins for such a result: long ago, if it is gone.
	LargeUsedAt(ctx context.Context, seq int64) (time.Time, error)
	// QuotaUsed returns the units spent or held in a period.
	QuotaUsed(ctx context.Context, tenant, period string) (int64, error)
	// Unsettled lists the running executions of this boot and of dead ones.
	Unsettled(ctx context.Context, boot string) ([]Claim, error)

	// Join makes a boot alive for the length of a lease, by the database's
	// clock. With a lease of zero it is alive for good, and no other boot is.
	Join(ctx context.Context, boot string, lease time.Duration) error
	// Renew extends a lease that has not run out, and counts the live boots.
	// The counts are zero if this one is not among them.
	Renew(ctx context.Context, boot string, lease time.Duration) (Hosts, error)
	// Leave ends a boot.
	Leave(ctx context.Context, boot string) error
}
