package ledger

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/upkeep"
)

const sweepEvery = time.Second

// repeat does a task once before it returns, so that the first call already
// finds it done, and then again after each period.
func (l *Ledger) repeat(life context.Context, task upkeep.Task, period time.Duration, do func(context.Context) error) {
	l.Upkeep.Report(life, task, do(life))
	l.stopped.Go(func() {
		for {
			select {
			case <-life.Done():
				return
			case <-time.After(period):
				l.Upkeep.Report(life, task, do(life))
			}
		}
	})
}

// sweep declares unknown each running execution that no call will settle: its
// host is dead, or is this one and no longer holds it. Should an outcome get
// there first, the verdict is simply Lost.
func (l *Ledger) sweep(ctx context.Context) error {
	listing, cancel := context.WithTimeout(ctx, 3*l.Timeout)
	defer cancel()
	claims, err := l.Store.Unsettled(listing, l.Boot())
	if err != nil {
		if ctx.Err() == nil {
			l.observe(err)
		}
		return err
	}
	l.mu.Lock()
	claims = slices.DeleteFunc(claims, func(c Claim) bool {
		r := l.held[heldKey{c.Tenant, c.InvocationID}]
		return r != nil && r.Execution.ID == c.ExecutionID
	})
	l.mu.Unlock()
	if len(claims) == 0 && l.unavailable.Load() {
		_ = l.commit(ctx, nil) // to learn, without a call, whether it is back
	}
	for group := range slices.Chunk(claims, maxGroup) {
		var writes []*Write
		for _, c := range group {
			if r, findErr := l.find(c.Tenant, c.ExecutionID); findErr == nil && r.Execution.Status == call.Running {
				writes = append(writes, r.giveUp())
			} else if !errors.Is(findErr, ErrNotFound) {
				err = cmp.Or(err, findErr)
			}
		}
		if len(writes) == 0 {
			continue
		}
		if err := l.commit(ctx, writes); err != nil {
			return err
		}
		l.Log.Warn("executions were left running, and are now unknown", "count", len(writes))
	}
	return err
}

func (l *Ledger) join(ctx context.Context) error {
	asked := time.Now()
	boot := call.BootID.New(asked)
	if err := l.Store.Join(ctx, boot, l.Lease); err != nil {
		return fmt.Errorf("joining the ledger: %w", err)
	}
	l.boot.Store(&boot)
	l.renewed.Store(&asked)
	return nil
}

// renew extends this boot's lease. Once one has run out, others may have
// declared its executions unknown, so the host goes on under a new boot.
func (l *Ledger) renew(ctx context.Context) error {
	l.renewing.Lock()
	defer l.renewing.Unlock()
	ctx, cancel := context.WithTimeout(ctx, l.Timeout)
	defer cancel()
	asked := time.Now()
	hosts, err := l.Store.Renew(ctx, l.Boot(), l.Lease)
	switch {
	case err != nil:
	case hosts.Live == 0:
		if err = l.join(ctx); err == nil {
			l.Log.Warn("this host's lease ran out; going on under a new boot", "boot", l.Boot())
		}
	default:
		if l.renewed.Store(&asked); hosts != l.hosts {
			l.hosts = hosts
			l.HostsChanged(hosts)
		}
	}
	return err
}

// leaseInDoubt reports whether the lease may have run out, as after a pause or
// an outage. Other hosts would soon declare unknown whatever was claimed under it.
func (l *Ledger) leaseInDoubt() bool {
	return l.Lease > 0 && time.Since(*l.renewed.Load()) > l.Lease*3/4
}
