package store

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/go-json-experiment/json"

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
		return cmp.Or(cmp.Compare(a.Record.Tenant, b.Record.Tenant), cmp.Compare(a.Record.Execution.InvocationID, b.Record.Execution.InvocationID))
	})
	results, places := bundle(changes)
	return s.engine.Write(ctx, Synced, func(tx Tx) error {
		used, err := s.lockQuotas(tx, changes)
		if err != nil {
			return err
		}
		if err := apply(tx, boot, changes, places, used); err != nil {
			return err
		}
		var messages []ledger.Message
		for _, w := range writes {
			if w.Verdict == ledger.Written && w.Op != ledger.OpAttempt {
				messages = append(messages, w.Message)
			}
		}
		stmts := append(enqueue(boot, messages), results...)
		for key, units := range used {
			stmts = append(stmts, stmt(`UPDATE quotas SET used = ? WHERE tenant = ? AND period = ?`, units, key.tenant, key.period))
		}
		_, err = tx.Exec(stmts...)
		return err
	})
}

type quotaKey struct{ tenant, period string }

func quotaOf(w *ledger.Write) quotaKey { return quotaKey{w.Record.Tenant, w.Record.Period} }

// usedSoFar starts a counter, so that a quota set in mid-period counts what
// the tenant has already used. A month's name begins each of its days' names.
const usedSoFar = `SELECT CAST(COALESCE(SUM(units), 0) AS BIGINT) FROM usage WHERE tenant = ? AND day >= ? AND day <= ?`

func (k quotaKey) days() []any { return []any{k.tenant, k.period, k.period + "-31"} }

// lockQuotas reads each counter that the writes may change.
func (s *Store) lockQuotas(tx Tx, writes []*ledger.Write) (map[quotaKey]int64, error) {
	used := map[quotaKey]int64{}
	for _, w := range writes {
		if w.Record.Period != "" && (w.Op != ledger.OpSettle || extra(w) != 0) {
			used[quotaOf(w)] = 0
		}
	}
	for _, key := range slices.SortedFunc(maps.Keys(used), func(a, b quotaKey) int {
		return cmp.Or(cmp.Compare(a.tenant, b.tenant), cmp.Compare(a.period, b.period))
	}) {
		units := int64(-1)
		read := stmt(`SELECT used FROM quotas WHERE tenant = ? AND period = ?`+s.dialect.ForUpdate, key.tenant, key.period)
		err := tx.Query(read, into(&units))
		if err == nil && units < 0 {
			start := stmt(`INSERT INTO quotas (tenant, period, used) VALUES (?, ?, (`+usedSoFar+`)) ON CONFLICT DO NOTHING`,
				append([]any{key.tenant, key.period}, key.days()...)...)
			if _, err = tx.Exec(start); err == nil {
				err = tx.Query(read, into(&units))
			}
		}
		if err != nil {
			return nil, err
		}
		used[key] = units
	}
	return used, nil
}

// holds is what a write leaves counted against the quota.
func holds(w *ledger.Write) int64 {
	switch {
	case w.Record.Period == "":
		return 0
	case w.Op == ledger.OpSettle:
		return w.Record.Execution.Usage.Units
	}
	return w.Charge.Units
}

// extra is what a write adds to the quota's counter.
func extra(w *ledger.Write) int64 { return holds(w) - w.Record.Reserved }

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
	result_seq = ?, result_offset = ?, result_size = ?, boot = ''`

func statement(boot string, w *ledger.Write, result place) Stmt {
	r, e := w.Record, &w.Record.Execution
	var attempts string
	if len(e.Attempts) > 0 {
		text, _ := json.Marshal(e.Attempts) // They are checked names.
		attempts = string(text)
	}
	switch w.Op {
	case ledger.OpClaim:
		return stmt(`INSERT INTO executions (tenant, id, invocation_id, capability, provider, status, started_at, boot,
				request_id, key_id, transport, traceparent, digest, period, reserved, parent_id, attempts)
			VALUES (?, ?, ?, ?, ?, 'running', ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING`,
			r.Tenant, e.ID, e.InvocationID, e.Capability, e.Provider, toMillis(e.StartedAt), boot,
			r.RequestID, r.KeyID, r.Transport, r.Traceparent, r.Digest, r.Period, holds(w), e.ParentID, attempts)
	case ledger.OpAttempt:
		return stmt(`UPDATE executions SET provider = ?, attempts = ?, reserved = ?, revision = revision + 1`+stillRunning,
			e.Provider, attempts, holds(w), r.Tenant, e.ID, r.Revision)
	}
	settle := stmt(`UPDATE executions SET `+settled+stillRunning,
		string(e.Status), holds(w), e.DurationMS, e.Usage.Units, e.Cached, string(e.ErrorCode), result.bundle, result.offset, result.size, r.Tenant, e.ID, r.Revision)
	if attempts == "" { // The provider is the claim's, so its index is left alone.
		return settle
	}
	return Stmt{`UPDATE executions SET provider = ?, attempts = ?, ` + settled + stillRunning, append([]any{e.Provider, attempts}, settle.Args...)}
}

// QuotaUsed implements ledger.Store.
func (s *Store) QuotaUsed(ctx context.Context, tenant, period string) (used int64, err error) {
	query := stmt(`SELECT COALESCE((SELECT used FROM quotas WHERE tenant = ? AND period = ?), (`+usedSoFar+`))`,
		append([]any{tenant, period}, quotaKey{tenant, period}.days()...)...)
	err = s.engine.Query(ctx, query, into(&used))
	return used, err
}
