package app

import (
	"context"
	"errors"
	"time"
)

// followHosts shares rates out again whenever a host joins or leaves.
func (h *host) followHosts(ctx context.Context) {
	for await(ctx, h.rehosted); ctx.Err() == nil; await(ctx, h.rehosted) {
		h.publish()
	}
}

// prune applies the two retentions, in steps between which calls get their turn.
func (h *host) prune(ctx context.Context) {
	for {
		cfg := h.config.Load()
		moreExecutions, errExecutions := h.store.Prune(ctx, time.Now().Add(-cfg.Ledger.Retention))
		moreCalls, errCalls := h.store.PruneCalls(ctx, time.Now().Add(-cfg.Audit.Retention))
		if err := errors.Join(errExecutions, errCalls); err != nil {
			h.log.Debug("retention has to wait", "error", err) // The ledger reports a store that is away.
		}
		pause := time.Second
		if moreExecutions || moreCalls {
			pause = 5 * time.Millisecond
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
	}
}

// foldTraffic keeps the sums behind the console's charts small.
func (h *host) foldTraffic(ctx context.Context) {
	for ctx.Err() == nil {
		if err := h.store.FoldTraffic(ctx, time.Now(), h.config.Load().Audit.Retention); err != nil {
			h.log.Debug("retention has to wait", "error", err)
		}
		select {
		case <-ctx.Done():
		case <-time.After(5 * time.Minute):
		}
	}
}
