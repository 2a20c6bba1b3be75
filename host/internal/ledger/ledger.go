// Package ledger keeps the two promises: no call runs twice, and none goes
// unrecorded. A call is claimed before its provider runs and settled before
// its client is answered, and each fact is committed with the event that
// reports it.
//
// Start at Ledger.Hold. writer.go commits in groups, upkeep.go settles what
// dead hosts left running, and outbox.go says how events leave.
package ledger

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/disk"
	"github.com/caphost/caphost/host/internal/shares"
	"github.com/caphost/caphost/host/internal/upkeep"
)

// settleTimeout is how long an outcome is offered to a store that is away. A
// provider has run by then, so it is worth riding out a database's restart.
const settleTimeout = 10 * time.Second

// Options configure a Ledger.
type Options struct {
	Store  Store
	Log    hclog.Logger
	Upkeep *upkeep.Board
	// Pools shares the store among tenants. Nil is a host's defaults.
	Pools *shares.Pools
	// Disk is told what each tenant writes. It is nil if the store is elsewhere.
	Disk *disk.Reserve
	// Timeout is how long a call waits for the store before it is refused.
	Timeout time.Duration
	// Lease is how long a silent host counts as alive. Zero means that no
	// other host can be using the store.
	Lease time.Duration
	// HostsChanged is told the live hosts once they are known, and whenever they change.
	HostsChanged func(Hosts)
}

// Ledger is safe for concurrent use.
type Ledger struct {
	Options
	boot        atomic.Pointer[string]
	writes      chan *pending
	written     chan struct{}
	unavailable atomic.Bool
	recent      recent

	renewing sync.Mutex
	renewed  atomic.Pointer[time.Time] // when the latest lease was asked for
	hosts    Hosts                     // as last told to HostsChanged

	stop    context.CancelFunc
	stopped sync.WaitGroup

	mu   sync.Mutex
	held map[heldKey]*Record
}

type heldKey struct{ tenant, invocationID string }

// Open joins the store as a new boot and settles what dead boots left running.
func Open(ctx context.Context, opts Options) (*Ledger, error) {
	l := &Ledger{Options: opts, writes: make(chan *pending, maxQueued), written: make(chan struct{}, 1), held: map[heldKey]*Record{}}
	l.Pools = cmp.Or(l.Pools, shares.New(shares.DefaultMemory))
	if err := l.join(ctx); err != nil {
		return nil, err
	}
	life, stop := context.WithCancel(context.WithoutCancel(ctx))
	l.stop = stop
	l.stopped.Go(func() { l.writeGroups(life) })
	l.repeat(life, upkeep.Sweep, sweepEvery, l.sweep)
	if l.Lease > 0 {
		l.repeat(life, upkeep.Lease, min(l.Lease/4, time.Second), l.renew)
	}
	return l, nil
}

// Close ends this boot. Calls still running become unknown to the next.
func (l *Ledger) Close() {
	l.stop()
	l.stopped.Wait()
	ctx, cancel := context.WithTimeout(context.Background(), l.Timeout)
	defer cancel()
	_ = l.Store.Leave(ctx, l.Boot()) // Otherwise the lease runs out.
}

// Boot returns the id under which this host writes.
func (l *Ledger) Boot() string { return *l.boot.Load() }

// Unavailable reports whether the store failed when it was last used.
func (l *Ledger) Unavailable() bool { return l.unavailable.Load() }

// Written receives after events have been added to the outbox.
func (l *Ledger) Written() <-chan struct{} { return l.written }

// Hold marks r's invocation id as in use on this host until release is called.
// If another call has it, Hold returns that call's record as it began, and no
// release. The caller must hold an id from before its claim until after its
// outcome: a running execution that nobody holds is declared unknown.
func (l *Ledger) Hold(r Record) (release func(), other *Record) {
	key := heldKey{r.Tenant, r.OwnID()}
	l.mu.Lock()
	defer l.mu.Unlock()
	if other := l.held[key]; other != nil {
		return nil, other
	}
	l.held[key] = &r
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		delete(l.held, key)
	}, nil
}

// Holder returns the record, as it began, of the call that holds an id, or nil.
func (l *Ledger) Holder(tenant, invocationID string) *Record {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.held[heldKey{tenant, invocationID}]
}

// Reading waits for a tenant's turn to query the store. The context bounds the
// wait and the query together, so after too long a wait the query fails.
func (l *Ledger) Reading(ctx context.Context, tenant string) (_ context.Context, done func()) {
	ctx, cancel := context.WithTimeout(ctx, l.Timeout)
	turn, _ := l.Pools.Reads.Take(ctx, tenant, 1)
	return ctx, func() { turn.Release(); cancel() }
}

// Find returns a tenant's record by execution id or scoped invocation id, or ErrNotFound.
func (l *Ledger) Find(tenant, id string) (*Record, error) {
	ctx, done := l.Reading(context.Background(), tenant)
	defer done()
	return l.Store.Record(ctx, tenant, id)
}

// find is Find for the host's own work, which waits for no tenant.
func (l *Ledger) find(tenant, id string) (*Record, error) {
	ctx, cancel := context.WithTimeout(context.Background(), l.Timeout)
	defer cancel()
	return l.Store.Record(ctx, tenant, id)
}

// QuotaUsed returns the units that a tenant has spent or holds in a period.
func (l *Ledger) QuotaUsed(tenant, period string) (int64, error) {
	ctx, done := l.Reading(context.Background(), tenant)
	defer done()
	return l.Store.QuotaUsed(ctx, tenant, period)
}

// Claim records a running execution. Its provider may run only on Written.
func (l *Ledger) Claim(r *Record, charge Charge, guard Guard) (Verdict, error) {
	return l.reserve(Write{Op: OpClaim, Charge: charge, Guard: guard, Message: r.event().executionMessage(), Sent: Sent{r.RequestID, r.Recorded}}, r)
}

// Attempt records that an execution goes on to the provider that r now names,
// which may run only on Written.
func (l *Ledger) Attempt(r *Record, charge Charge) (Verdict, error) {
	verdict, err := l.reserve(Write{Op: OpAttempt, Charge: charge}, r)
	if verdict == Written {
		r.Revision++
	}
	return verdict, err
}

func (l *Ledger) reserve(w Write, r *Record) (Verdict, error) {
	w.Record = new(*r) // The write may outlive a caller that ran out of time.
	verdict, err := l.write(r.Tenant, w)
	if verdict == Written && r.Period != "" {
		r.Reserved = w.Charge.Units
	}
	return verdict, err
}

// Settle records a final execution, and returns what the ledger then holds:
// r, or a verdict of unknown that came first or took the place of an r that the
// store would not take. After an error it may come to hold either.
func (l *Ledger) Settle(r *Record) (*Record, error) {
	event := r.event()
	w := Write{Op: OpSettle, Record: r, Message: event.executionMessage()}
	verdict, err := l.write(r.Tenant, w)
	for giveUp := time.Now().Add(settleTimeout); err != nil && !errors.Is(err, errClosed) && time.Now().Before(giveUp); {
		// Alone, so that a row which the store cannot take fails no other.
		time.Sleep(200 * time.Millisecond)
		err = l.commit(context.Background(), []*Write{&w})
		verdict = w.Verdict
	}
	if err == nil && verdict == Written {
		l.recent.keep(event)
		return r, nil
	}
	stored, findErr := l.find(r.Tenant, r.Execution.ID)
	if findErr != nil {
		return nil, errors.Join(err, findErr)
	}
	if stored.Execution.Status != call.Running {
		return stored, nil
	}
	// A commit that failed may yet land, so only a verdict that is written is sure.
	if verdict, unknownErr := l.write(r.Tenant, *stored.giveUp()); verdict != Written {
		return nil, errors.Join(errors.New("the outcome was not written"), err, unknownErr)
	}
	l.Log.Error("an outcome could not be written, so it is unknown", "execution_id", r.Execution.ID, "error", err)
	return stored, nil
}

// Note records an event that belongs to no execution. While the store is away
// it does not wait for it.
func (l *Ledger) Note(e *Event) error {
	if l.unavailable.Load() {
		return errUnavailable
	}
	_, err := l.write(e.Data.Tenant, Write{Op: OpNote, Message: e.Message(), Sent: Sent{e.Data.RequestID, e.Recorded}})
	return err
}

// giveUp makes a running record unknown, and returns the write that says so.
func (r *Record) giveUp() *Write {
	r.Execution.Finish(call.OutcomeUnknown, time.Now())
	r.Execution.Progress = call.Progress{}
	if n := len(r.Execution.Attempts); n > 0 {
		r.Execution.Attempts[n-1].Outcome = string(call.OutcomeUnknown)
	}
	return &Write{Op: OpSettle, Record: r, Message: r.event().Message()}
}
