package store

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/caphost/caphost/host/internal/ledger"
)

type quotaKey struct{ tenant, period string }

func (k quotaKey) compare(other quotaKey) int {
	return cmp.Or(cmp.Compare(k.tenant, other.tenant), cmp.Compare(k.period, other.period))
}

func quotaOf(w *ledger.Write) quotaKey { return quotaKey{w.Record.Tenant, w.Record.Period} }

// usedSoFar starts a counter with what was used before it existed, as under a
// release that counted only for a quota. A month's name begins each of its days' names.
const usedSoFar = `SELECT CAST(COALESCE(SUM(units), 0) AS BIGINT) FROM usage WHERE tenant = ? AND day >= ? AND day <= ?`

func (k quotaKey) days() []any { return []any{k.tenant, k.period, k.period + "-31"} }

// lockQuotas reads each counter that the writes may change or bring to a mark, and the last mark of each.
func (s *Store) lockQuotas(tx Tx, writes []*ledger.Write) (used, warned map[quotaKey]int64, _ error) {
	used = map[quotaKey]int64{}
	for _, w := range writes {
		if w.Record.Period != "" && (w.Op != ledger.OpSettle || extra(w) != 0 || spends(w)) {
			used[quotaOf(w)] = 0
		}
	}
	for _, key := range slices.SortedFunc(maps.Keys(used), quotaKey.compare) {
		units, mark := int64(-1), int64(0)
		read := stmt(`SELECT used, warned FROM quotas WHERE tenant = ? AND period = ?`+s.dialect.ForUpdate, key.tenant, key.period)
		err := tx.Query(read, into(&units, &mark))
		if err == nil && units < 0 {
			start := stmt(`INSERT INTO quotas (tenant, period, used) VALUES (?, ?, (`+usedSoFar+`)) ON CONFLICT DO NOTHING`,
				append([]any{key.tenant, key.period}, key.days()...)...)
			if _, err = tx.Exec(start); err == nil {
				err = tx.Query(read, into(&units, &mark))
			}
		}
		if err != nil {
			return nil, nil, err
		}
		if warned == nil {
			warned = map[quotaKey]int64{}
		}
		used[key], warned[key] = units, mark
	}
	return used, warned, nil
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

// countUnreserved adds successes to the counters that held nothing for them. So
// a tenant's day and month are both exact whenever a quota comes to apply.
func countUnreserved(writes []*ledger.Write) (stmts []Stmt) {
	added := map[quotaKey]int64{}
	for _, w := range writes {
		for _, period := range w.Record.Periods {
			if units := w.Record.Execution.Usage.Units; units > 0 && w.Verdict == ledger.Written && period != w.Record.Period && period != "" {
				added[quotaKey{w.Record.Tenant, period}] += units
			}
		}
	}
	for _, key := range slices.SortedFunc(maps.Keys(added), quotaKey.compare) {
		// COALESCE keeps the sum from being worked out for a counter that exists.
		stmts = append(stmts, stmt(`INSERT INTO quotas (tenant, period, used)
			VALUES (?, ?, COALESCE((SELECT 0 FROM quotas WHERE tenant = ? AND period = ?), (`+usedSoFar+`)) + ?)
			ON CONFLICT (tenant, period) DO UPDATE SET used = quotas.used + ?`,
			slices.Concat([]any{key.tenant, key.period, key.tenant, key.period}, key.days(), []any{added[key], added[key]})...))
	}
	return stmts
}

// QuotaUsed implements ledger.Store.
func (s *Store) QuotaUsed(ctx context.Context, tenant, period string) (used int64, err error) {
	query := stmt(`SELECT COALESCE((SELECT used FROM quotas WHERE tenant = ? AND period = ?), (`+usedSoFar+`))`,
		append([]any{tenant, period}, quotaKey{tenant, period}.days()...)...)
	err = s.engine.Query(ctx, query, into(&used))
	return used, err
}
