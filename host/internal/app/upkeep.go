package app

import (
	"cmp"
	"context"
	"time"

	"github.com/caphost/caphost/host/internal/access"
	"github.com/caphost/caphost/host/internal/upkeep"
)

const pollTimeout = 1500 * time.Millisecond

// followHosts shares rates out again whenever a host joins or leaves.
func (h *host) followHosts(ctx context.Context) {
	for await(ctx, h.rehosted); ctx.Err() == nil; await(ctx, h.rehosted) {
		h.publish()
	}
}

// every repeats a task until stop is called. Each turn says how long to pause after it.
func (h *host) every(task upkeep.Task, turn func(context.Context) (time.Duration, error)) (stop func()) {
	return background(func(ctx context.Context) { h.upkeep.Every(ctx, task, turn) })
}

// followRevisions has changes to keys take effect. The poll is one row.
func (h *host) followRevisions(ctx context.Context) (time.Duration, error) {
	ctx, cancel := context.WithTimeout(ctx, pollTimeout)
	defer cancel()
	now, err := h.store.Revisions(ctx)
	if err == nil && now.Keys != h.keysRevision {
		if err = h.keys.Refresh(ctx); err == nil {
			h.keysRevision = now.Keys
		}
	}
	return access.RefreshEvery, err
}

// prune applies the two retentions, in steps between which calls get their turn.
func (h *host) prune(ctx context.Context) (time.Duration, error) {
	cfg := h.config.Load()
	moreExecutions, errExecutions := h.store.Prune(ctx, time.Now().Add(-cfg.Ledger.Retention))
	moreCalls, errCalls := h.store.PruneCalls(ctx, time.Now().Add(-cfg.Audit.Retention))
	moreSpace, errSpace := h.shrink(ctx)
	if moreExecutions || moreCalls || moreSpace {
		return 5 * time.Millisecond, cmp.Or(errExecutions, errCalls, errSpace)
	}
	return time.Second, cmp.Or(errExecutions, errCalls, errSpace)
}

// foldTraffic keeps the sums behind the console's charts small.
func (h *host) foldTraffic(ctx context.Context) (time.Duration, error) {
	if err := h.store.FoldTraffic(ctx, time.Now(), h.config.Load().Audit.Retention); err != nil {
		return 15 * time.Second, err
	}
	return 5 * time.Minute, nil
}
