package ledger

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/caphost/caphost/host/internal/shares"
	"github.com/caphost/caphost/host/internal/upkeep"
)

const (
	maxQueued = 1 << 15
	maxGroup  = shares.MostWrites
)

var (
	errSlow        = errors.New("the ledger did not answer in time")
	errUnavailable = errors.New("the ledger is unavailable")
	errClosed      = errors.New("the ledger is closed")
)

// pending is a write on its way to the store.
type pending struct {
	Write
	tenant string
	// taken is set by the writer, or by a caller that stops waiting first.
	taken atomic.Bool
	done  chan error
}

// rowBytes is about what a write takes on the disk, beside its size.
const rowBytes = 2 << 10

// size is what a write has that its caller can make large.
func (w *Write) size() int {
	if w.Record == nil {
		return len(w.Sent.Arguments)
	}
	return len(w.Sent.Arguments) + len(w.Record.Result) + len(w.Record.Arguments)
}

// write commits w with whatever else is waiting. A tenant's writes beyond its
// share wait outside the queue, so another's is always in the next group.
func (l *Ledger) write(tenant string, w Write) (Verdict, error) {
	began := time.Now()
	share, ok := l.Pools.Writes.Within(context.Background(), l.Timeout, tenant, int64(shares.WriteBytes+w.size()))
	if !ok {
		return Lost, errSlow
	}
	defer share.Release()
	l.Disk.Wrote(tenant, int64(rowBytes+w.size()))
	p := &pending{Write: w, tenant: tenant, done: make(chan error, 1)}
	select {
	case l.writes <- p:
	default:
		return Lost, errSlow
	}
	timeout := time.NewTimer(l.Timeout - time.Since(began))
	defer timeout.Stop()
	var err error
	select {
	case err = <-p.done:
	case <-timeout.C:
		// An outcome that is being written is waited for, since the client
		// must be told what the ledger holds. A claim that lands after its
		// caller has left runs nothing, and is swept up as unknown.
		if p.taken.CompareAndSwap(false, true) || w.Op != OpSettle {
			return Lost, errSlow
		}
		err = <-p.done
	}
	if err != nil {
		return Lost, err
	}
	return p.Verdict, nil
}

// writeGroups is the one writer. A group is what arrived during the last commit,
// so a lone call waits for nobody, and under load one sync serves many.
func (l *Ledger) writeGroups(ctx context.Context) {
	var group []*pending
	var writes []*Write
	var who company
	var load crowd
	for {
		select {
		case p := <-l.writes:
			group = l.gather(append(group, p), &load)
		case <-ctx.Done():
			return
		}
		if l.leaseInDoubt() {
			l.Upkeep.Report(ctx, upkeep.Lease, l.renew(ctx))
		}
		group = slices.DeleteFunc(group, func(p *pending) bool { return !p.taken.CompareAndSwap(false, true) })
		if len(group) == 0 {
			continue
		}
		for _, p := range group {
			writes = append(writes, &p.Write)
			who.saw(p.tenant)
		}
		began := time.Now()
		err := l.commit(ctx, writes)
		if load.saw(len(group)+len(l.writes), time.Since(began)); err == nil {
			l.Pools.Writes.Resize(who.places(time.Since(began)) * shares.WriteBytes)
		} else if ctx.Err() != nil {
			err = errClosed
		}
		for _, p := range group {
			p.done <- err
		}
		clear(group)
		clear(writes)
		group, writes = group[:0], writes[:0]
	}
}

func (l *Ledger) commit(ctx context.Context, writes []*Write) error {
	// Well beyond a caller's timeout: cutting a slow commit short would
	// leave its fate in doubt.
	ctx, cancel := context.WithTimeout(ctx, 3*l.Timeout)
	defer cancel()
	err := l.Store.Commit(ctx, l.Boot(), writes)
	l.observe(err)
	if err == nil {
		select {
		case l.written <- struct{}{}:
		default:
		}
	}
	return err
}

// observe logs the store's going away and its return, once each.
func (l *Ledger) observe(err error) {
	switch was := l.unavailable.Swap(err != nil); {
	case err != nil && !was:
		l.Log.Error("the ledger cannot be written, so no provider will run until it can", "error", err)
	case err == nil && was:
		l.Log.Info("the ledger can be written again")
	}
}
