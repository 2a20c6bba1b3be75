package store

import (
	"cmp"
	"context"
	"slices"

	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/ledger"
)

// Commit implements ledger.Store.
func (s *Store) Commit(ctx context.Context, boot string, writes []*ledger.Write) error {
	var changes []*ledger.Write
	for _, w := range writes {
		if w.Verdict = ledger.Written; w.Op != ledger.OpNote {
			changes = append(changes, w)
		}
	}
	// Every host takes its locks in this order, so they do not deadlock.
	slices.SortStableFunc(changes, func(a, b *ledger.Write) int {
		return cmp.Or(cmp.Compare(a.Record.Tenant, b.Record.Tenant), a.Record.Subject.CompareScope(b.Record.Subject),
			cmp.Compare(a.Record.Execution.InvocationID, b.Record.Execution.InvocationID))
	})
	results, places := bundle(changes)
	return s.engine.Write(ctx, Synced, func(tx Tx) error {
		used, warned, err := s.lockQuotas(tx, changes)
		if err != nil {
			return err
		}
		admitted, err := s.guard(tx, changes)
		if err != nil {
			return err
		}
		if err := apply(tx, boot, admitted, places, used); err != nil {
			return err
		}
		var messages []ledger.Message
		for _, w := range writes {
			if w.Verdict == ledger.Written && w.Op != ledger.OpAttempt {
				messages = append(messages, w.Message)
			}
		}
		warnings, err := warnOfQuotas(tx, changes, used, warned)
		if err != nil {
			return err
		}
		stmts := slices.Concat(enqueue(boot, append(messages, warnings...)), results, keepLarge(changes), followActions(changes), keepSent(writes))
		for key, units := range used {
			stmts = append(stmts, stmt(`UPDATE quotas SET used = ? WHERE tenant = ? AND period = ?`, units, key.tenant, key.period))
		}
		_, err = tx.Exec(append(stmts, countUnreserved(changes)...)...)
		return err
	})
}

// apply runs the writes that the quotas allow, and keeps used up to date. If
// some give units back, those that were over quota get another turn.
func apply(tx Tx, boot string, writes []*ledger.Write, places map[*ledger.Write]place, used map[quotaKey]int64) error {
	for {
		var allowed, over []*ledger.Write
		stmts := make([]Stmt, 0, len(writes))
		for _, w := range writes {
			if w.Op != ledger.OpSettle && w.Record.Period != "" && used[quotaOf(w)]-w.Record.Reserved+w.Charge.Room > w.Charge.Limit && w.Charge.Room > 0 {
				w.Verdict = ledger.OverQuota
				over = append(over, w)
				continue
			}
			if n := extra(w); n > 0 {
				used[quotaOf(w)] += n
			}
			allowed, stmts = append(allowed, w), append(stmts, statement(boot, w, places[w]))
		}
		changed, err := tx.Exec(stmts...)
		if err != nil {
			return err
		}
		freed := false
		for i, w := range allowed {
			if w.Verdict = ledger.Lost; changed[i] > 0 {
				w.Verdict = ledger.Written
			}
			if n := extra(w); n > 0 && w.Verdict == ledger.Lost || n < 0 && w.Verdict == ledger.Written {
				used[quotaOf(w)] -= max(n, -n)
				freed = true
			}
		}
		if !freed || len(over) == 0 {
			return nil
		}
		writes = over
	}
}

// stillRunning lets exactly one of an outcome and a verdict of unknown win,
// and only if it was made from what the row now holds: a verdict made before an
// attempt would leave out a provider that ran, and the units held for it.
const stillRunning = ` WHERE tenant = ? AND id = ? AND status = 'running' AND revision = ?`

// settled drops the boot, which leaves the row room for all that it gains.
const settled = `status = ?, reserved = ?, duration_ms = ?, units = ?, cached = ?, error_code = ?,
	result_seq = ?, result_offset = ?, result_size = ?, child_units = ?, partial = ?, failure = ?, progress = '', boot = ''`

// Most claims leave the columns about their caller to their defaults, and so bind less.
const (
	claimColumns = `INSERT INTO executions (tenant, id, invocation_id, capability, provider, status, started_at, boot,
		request_id, key_id, transport, traceparent, digest, sent_digest, period, reserved, parent_id, attempts, is_action, approval_id`
	claimValues = `) VALUES (?, ?, ?, ?, ?, 'running', ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?`
	claimPlain  = claimColumns + claimValues + `) ON CONFLICT DO NOTHING`
	claimOwned  = claimColumns + `, subject, subject_issuer, owner, arguments_recorded` + claimValues + `, ?, ?, ?, ?) ON CONFLICT DO NOTHING`
)

func statement(boot string, w *ledger.Write, result place) Stmt {
	r, e := w.Record, &w.Record.Execution
	attempts := jsonIf(len(e.Attempts) > 0, e.Attempts)
	switch w.Op {
	case ledger.OpClaim:
		claim := stmt(claimPlain,
			r.Tenant, e.ID, r.OwnID(), e.Capability, e.Provider, toMillis(e.StartedAt), boot,
			r.RequestID, r.KeyID, r.Transport, r.Traceparent, r.Digest, r.SentDigest, r.Period, holds(w), e.ParentID, attempts, e.Effect == call.Action, e.ApprovalID)
		if r.Subject.Sub == "" && !r.Narrowed && r.Recorded == nil {
			return claim
		}
		return Stmt{claimOwned, append(claim.Args, r.Subject.Sub, r.Subject.Issuer, call.Owner(r.Subject, r.KeyID, r.Narrowed), r.Recorded != nil)}
	case ledger.OpAttempt:
		return stmt(`UPDATE executions SET provider = ?, attempts = ?, reserved = ?, revision = revision + 1`+stillRunning,
			e.Provider, attempts, holds(w), r.Tenant, e.ID, r.Revision)
	}
	settle := stmt(`UPDATE executions SET `+settled+stillRunning,
		string(e.Status), holds(w), e.DurationMS, e.Usage.Units, e.Cached, string(e.ErrorCode), result.bundle, result.offset, result.size,
		max(e.Usage.TotalUnits-e.Usage.Units, 0), e.Partial, jsonIf(r.Failure.Message != "" || r.Failure.Causes != nil, r.Failure), r.Tenant, e.ID, r.Revision)
	if attempts == "" { // The provider is the claim's, so its index is left alone.
		return settle
	}
	return Stmt{`UPDATE executions SET provider = ?, attempts = ?, ` + settled + stillRunning, append([]any{e.Provider, attempts}, settle.Args...)}
}
