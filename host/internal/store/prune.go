package store

import (
	"context"
	"slices"
	"time"

	"github.com/caphost/caphost/host/internal/call"
)

// pruneStep is how many rows retention deletes at once, so that it never
// keeps a call's write waiting for long.
const pruneStep = 500

// bundlesPerPrune is fewer, since each may be large.
const bundlesPerPrune = 64

// pruned is how far a pass through the executions has come. Each pass steps
// over those that are kept beyond their time, so any number of them holds up no other.
type pruned struct{ seq, before int64 }

// Prune deletes a few of the executions that ended before the given time, and
// reports whether there may be more. An unknown action is kept until it is
// resolved, and one that is found to have run counts as ending then.
func (s *Store) Prune(ctx context.Context, before time.Time) (more bool, err error) {
	s.pruning.Lock()
	defer s.pruning.Unlock()
	pass := &s.pruned
	if pass.seq == 0 {
		pass.before = before.UnixMilli()
	}
	pass.before = min(pass.before, before.UnixMilli()) // Retention may have been lengthened.
	// Rows are in order of their claims, and none ended before it was claimed.
	var seen, last, newest int64
	err = s.engine.Query(ctx, stmt(`SELECT COUNT(*), COALESCE(MAX(seq), 0), COALESCE(MAX(started_at), 0)
		FROM (SELECT seq, started_at FROM executions WHERE seq > ? ORDER BY seq LIMIT ?) AS oldest`, pass.seq, int64(pruneStep)), into(&seen, &last, &newest))
	if err != nil {
		return false, err
	}
	stmts := []Stmt{stmt(`DELETE FROM executions WHERE seq > ? AND seq <= ? AND started_at + duration_ms < ? AND status <> 'running'
		AND NOT (is_action AND EXISTS (SELECT 1 FROM actions WHERE actions.id = executions.id AND done_at >= ?))`, pass.seq, last, pass.before, pass.before)}
	if seen == pruneStep && newest < pass.before {
		if _, err = s.exec(ctx, Lazy, stmts...); err == nil {
			pass.seq = last
		}
		return err == nil, err
	}
	// The pass is over, so no execution that is left has its result in an older bundle.
	step := int64(pruneStep)
	changed, err := s.exec(ctx, Lazy, append(stmts,
		stmt(`DELETE FROM results WHERE seq IN (SELECT seq FROM results ORDER BY seq LIMIT ?) AND seq / 1000000 < ?`, int64(bundlesPerPrune), pass.before),
		stmt(`DELETE FROM actions WHERE id IN (SELECT id FROM actions WHERE id < ?
			AND NOT EXISTS (SELECT 1 FROM executions WHERE executions.tenant = actions.tenant AND executions.id = actions.id) LIMIT ?)`,
			call.ExecutionID.Floor(time.UnixMilli(pass.before)), step),
		stmt(`DELETE FROM approvals WHERE id IN (SELECT id FROM approvals WHERE expires_at <= ? LIMIT ?)`, time.Now().UnixMilli(), step))...)
	if pass.seq = 0; err != nil {
		return false, err
	}
	more, err = s.pruneLarge(ctx, pass.before)
	return err == nil && (more || slices.Max(changed) > pruneStep/2 || changed[1] >= bundlesPerPrune/2), err
}

// Shrink gives the disk back some of the space that pruning has freed, as the engine's does.
func (s *Store) Shrink(ctx context.Context, diskFree int64, low bool) (spare int64, more bool, err error) {
	return s.engine.Shrink(ctx, diskFree, low)
}
