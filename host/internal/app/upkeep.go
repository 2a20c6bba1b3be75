package app

import (
	"cmp"
	"context"
	"time"

	"github.com/caphost/caphost/host/internal/upkeep"
)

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

// prune applies the two retentions, in steps between which calls get their turn.
func (h *host) prune(ctx context.Context) (time.Duration, error) {
	cfg := h.config.Load()
	moreExecutions, errExecutions := h.store.Prune(ctx, time.Now().Add(-cfg.Ledger.Retention))
	moreCalls, errCalls := h.store.PruneCalls(ctx, time.Now().Add(-cfg.Audit.Retention))
	errForms := h.store.PruneForms(ctx, time.Now())
	moreSpace, errSpace := h.shrink(ctx)
	err := cmp.Or(errExecutions, errCalls, errForms, errSpace)
	if moreExecutions || moreCalls || moreSpace {
		return 5 * time.Millisecond, err
	}
	return time.Second, err
}

// foldTraffic keeps the sums behind the console's charts small.
func (h *host) foldTraffic(ctx context.Context) (time.Duration, error) {
	if err := h.store.FoldTraffic(ctx, time.Now().In(h.first.Usage.Timezone), h.config.Load().Audit.Retention); err != nil {
		return 15 * time.Second, err
	}
	return 5 * time.Minute, nil
}
