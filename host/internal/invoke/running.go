package invoke

import (
	"context"
	"errors"
	"maps"
	"strings"
	"sync"
	"time"

	"github.com/caphost/caphost/host/internal/access"
	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/ledger"
	"github.com/caphost/caphost/sdk/hosting"
)

// This file is for those who come to an execution after it has begun, on any
// host: to read it, wait for its end, or cancel it.

const (
	// MaxWait bounds one wait for an execution's end.
	MaxWait = time.Minute
	// cancelWait lets the answer to a cancellation say that it worked, if it does so promptly.
	cancelWait = 2 * time.Second
	// followEvery is how often progress is stored, and other hosts' news is read.
	followEvery = 250 * time.Millisecond
	// maxProgressWrites bounds what one such turn asks of the store's writer.
	maxProgressWrites = 500
)

// running is the executions that have not ended, by id.
type running struct {
	mu sync.Mutex
	// here holds this host's own.
	here map[string]*run
	// elsewhere holds other hosts' that someone here waits for.
	elsewhere map[string]*watched
	progress  map[ledger.Claim]call.Progress // not yet stored
}

type watched struct {
	ended   chan struct{}
	waiters int
}

// enter makes a call known by its execution's id, from before anyone can learn that.
func (r *run) enter() {
	r.running.mu.Lock()
	defer r.running.mu.Unlock()
	r.running.here[r.record.Execution.ID] = r
}

func (r *run) leave() {
	r.running.mu.Lock()
	defer r.running.mu.Unlock()
	delete(r.running.here, r.record.Execution.ID)
	delete(r.running.progress, r.claimName())
}

func (r *run) claimName() ledger.Claim {
	return ledger.Claim{Tenant: r.Tenant.Name, ExecutionID: r.record.Execution.ID, InvocationID: r.record.OwnID()}
}

func (r *run) progressed(p hosting.Progress) {
	r.running.mu.Lock()
	defer r.running.mu.Unlock()
	r.running.progress[r.claimName()] = call.Progress(p)
}

// Read returns one of the caller's executions, by its id or its invocation id:
// as soon as it is final, or as it stands after wait.
func (iv *Invoker) Read(ctx context.Context, caller access.Principal, id string, wait time.Duration) (Reply, *call.Error) {
	record, err := iv.find(caller, id)
	if err == nil && record.Execution.Status == call.Running && wait > 0 {
		iv.awaitEnd(ctx, record.Execution.ID, min(wait, MaxWait))
		record, err = iv.find(caller, record.Execution.ID)
	}
	if err != nil {
		return Reply{}, err
	}
	reply := Reply{Execution: record.Execution, Result: record.Result, Large: record.Large, Error: storedError(record)}
	if record.Execution.Effect == call.Action {
		ctx, done := iv.ledger.Reading(ctx, caller.Tenant.Name)
		defer done()
		var err error
		if reply.Arguments, err = iv.store.Arguments(ctx, record.Execution.ID); err != nil {
			return Reply{}, iv.unreadable(err)
		}
	}
	return reply, nil
}

// Cancel asks the provider of one of the caller's executions to stop, and then
// reads it. One that has ended stays as it is.
func (iv *Invoker) Cancel(ctx context.Context, caller access.Principal, id string) (Reply, *call.Error) {
	record, refusal := iv.find(caller, id)
	if refusal != nil {
		return Reply{}, refusal
	}
	if e := record.Execution; e.Status == call.Running && !iv.cancelHere(e.ID) {
		ctx, done := iv.ledger.Reading(context.Background(), caller.Tenant.Name)
		err := iv.store.AskToCancel(ctx, caller.Tenant.Name, e.ID)
		if done(); err != nil {
			return Reply{}, iv.unreadable(err)
		}
	}
	return iv.Read(ctx, caller, record.Execution.ID, cancelWait)
}

func (iv *Invoker) cancelHere(id string) bool {
	iv.running.mu.Lock()
	defer iv.running.mu.Unlock()
	r := iv.running.here[id]
	if r != nil {
		r.cancel()
	}
	return r != nil
}

func (iv *Invoker) find(caller access.Principal, id string) (*ledger.Record, *call.Error) {
	record, err := (*ledger.Record)(nil), ledger.ErrNotFound
	if call.IsID(id) {
		if !strings.HasPrefix(id, string(call.ExecutionID)) {
			id = caller.Subject.Scoped(id)
		}
		record, err = iv.ledger.Find(caller.Tenant.Name, id)
	}
	switch {
	case errors.Is(err, ledger.ErrNotFound), err == nil && !iv.Snapshot().mayRead(caller, record):
		return nil, call.Errorf(call.NotFound, "this tenant has no execution with that id or invocation_id; it was never admitted, is past the ledger's retention, or is not this caller's to read")
	case err != nil:
		return nil, iv.unreadable(err)
	}
	return record, nil
}

func (iv *Invoker) unreadable(err error) *call.Error {
	iv.log.Warn("the ledger could not be read", "error", err)
	return call.LedgerUnread()
}

// awaitEnd costs the store nothing for this host's executions, and one query a turn for all others.
func (iv *Invoker) awaitEnd(ctx context.Context, id string, wait time.Duration) {
	all := &iv.running
	var ended, stopping <-chan struct{}
	all.mu.Lock()
	if r := all.here[id]; r != nil {
		ended = r.done
	} else {
		w := all.elsewhere[id]
		if w == nil {
			w = &watched{ended: make(chan struct{})}
			all.elsewhere[id] = w
		}
		w.waiters++
		ended, stopping = w.ended, iv.stopping
		defer func() {
			all.mu.Lock()
			defer all.mu.Unlock()
			if w.waiters--; w.waiters == 0 && all.elsewhere[id] == w {
				delete(all.elsewhere, id)
			}
		}()
	}
	all.mu.Unlock()
	timeout := time.NewTimer(wait)
	defer timeout.Stop()
	select {
	case <-ended:
	case <-stopping:
	case <-timeout.C:
	case <-ctx.Done():
	}
}

// follow stores progress, and learns of cancellations and of ends on other hosts.
func (iv *Invoker) follow(ctx context.Context) (time.Duration, error) {
	ctx, cancel := context.WithTimeout(ctx, iv.ledger.Timeout)
	defer cancel()
	all, progress := &iv.running, map[ledger.Claim]call.Progress{}
	all.mu.Lock()
	for claim, p := range all.progress {
		if len(progress) == maxProgressWrites {
			break
		}
		progress[claim] = p
		delete(all.progress, claim)
	}
	awaited := maps.Clone(all.elsewhere) // One that comes later may be newer than the list.
	mustAsk := len(awaited) > 0 || len(all.here) > 0 && iv.ledger.Lease > 0
	all.mu.Unlock()

	if len(progress) > 0 {
		if err := iv.store.SetProgress(ctx, progress); err != nil {
			return followEvery, err
		}
	}
	if !mustAsk {
		return followEvery, nil
	}
	askedToCancel, err := iv.store.Running(ctx)
	if err != nil {
		return followEvery, err
	}
	for id, asked := range askedToCancel {
		if asked {
			iv.cancelHere(id)
		}
	}
	all.mu.Lock()
	defer all.mu.Unlock()
	for id, w := range awaited {
		if _, stillRunning := askedToCancel[id]; !stillRunning && all.elsewhere[id] == w {
			close(w.ended)
			delete(all.elsewhere, id)
		}
	}
	return followEvery, nil
}
