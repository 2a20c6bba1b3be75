package store

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/caphost/caphost/host/internal/ledger"
)

// warnAt are the percentages of a quota at which an event is sent.
var warnAt = []int64{80, 100}

// spends reports whether a write charges units to a quota for good.
func spends(w *ledger.Write) bool {
	return w.Op == ledger.OpSettle && w.Record.Period != "" && w.Record.Execution.Usage.Units > 0
}

// warnOfQuotas returns the events of the quotas that these writes, which have been
// applied, bring to a mark. Their counters are locked, so one host alone sends each.
func warnOfQuotas(tx Tx, writes []*ledger.Write, used, warned map[quotaKey]int64) (messages []ledger.Message, err error) {
	last := map[quotaKey]*ledger.Record{}
	for _, w := range writes {
		if w.Verdict == ledger.Written && spends(w) && len(marks(w.Record.Limit, used[quotaOf(w)], warned[quotaOf(w)])) > 0 {
			last[quotaOf(w)] = w.Record
		}
	}
	for _, key := range slices.SortedFunc(maps.Keys(last), quotaKey.compare) {
		var held int64 // What running calls hold may yet be given back.
		if err := tx.Query(stmt(`SELECT CAST(COALESCE(SUM(reserved), 0) AS BIGINT) FROM executions
			WHERE status = 'running' AND status <> 'succeeded' AND tenant = ? AND period = ?`, key.tenant, key.period), into(&held)); err != nil {
			return nil, err
		}
		r, spent := last[key], used[key]-held
		for _, percent := range marks(r.Limit, spent, warned[key]) {
			event := ledger.NewEvent(ledger.TypeQuotaReached, time.Now(), r.Origin, ledger.Facts{Quota: &ledger.QuotaMark{Percent: percent, Limit: r.Limit, Used: spent, Period: key.period}})
			event.ID = fmt.Sprintf("%s.%s.%d.reached", key.tenant, key.period, percent)
			messages = append(messages, event.Message())
			if _, err := tx.Exec(stmt(`UPDATE quotas SET warned = ? WHERE tenant = ? AND period = ?`, percent, key.tenant, key.period)); err != nil {
				return nil, err
			}
		}
	}
	return messages, nil
}

// marks returns the percentages above warned that so many units reach.
func marks(limit, units, warned int64) (reached []int64) {
	for _, percent := range warnAt {
		if limit > 0 && percent > warned && float64(units)*100 >= float64(limit)*float64(percent) {
			reached = append(reached, percent)
		}
	}
	return reached
}

// QuotasUsed returns the units that each tenant has spent or holds in a period.
func (s *Store) QuotasUsed(ctx context.Context, period string) (map[string]int64, error) {
	used := map[string]int64{}
	return used, s.engine.Query(ctx, stmt(`SELECT tenant, used FROM quotas WHERE period = ?`, period), func(row Row) error {
		var tenant string
		var units int64
		err := row.Scan(&tenant, &units)
		used[tenant] = units
		return err
	})
}
