package store

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/caphost/caphost/host/internal/ledger"
	"github.com/caphost/caphost/host/internal/usage"
)

// AddUsage implements usage.Store.
func (s *Store) AddUsage(ctx context.Context, increments []usage.Increment) error {
	return s.engine.Write(ctx, Lazy, func(tx Tx) error {
		fresh, err := receive(s, tx, ledger.UsageConsumer, increments, func(i *usage.Increment) ledger.Receipt { return i.Receipt })
		if err != nil {
			return err
		}
		totals := map[usage.Key]usage.Totals{}
		for _, i := range fresh {
			i.Add(totals[i.Key])
			totals[i.Key] = i.Totals
		}
		var stmts []Stmt
		for _, k := range slices.SortedFunc(maps.Keys(totals), compareUsageKeys) {
			t := totals[k]
			stmts = append(stmts, stmt(`INSERT INTO usage (tenant, day, capability, provider, calls, succeeded, failed, unknown, units)
				VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (tenant, day, capability, provider) DO UPDATE SET
					calls = usage.calls + excluded.calls, succeeded = usage.succeeded + excluded.succeeded,
					failed = usage.failed + excluded.failed, unknown = usage.unknown + excluded.unknown, units = usage.units + excluded.units`,
				k.Tenant, k.Day, k.Capability, k.Provider, t.Calls, t.Succeeded, t.Failed, t.Unknown, t.Units))
		}
		_, err = tx.Exec(stmts...)
		return err
	})
}

func compareUsageKeys(a, b usage.Key) int {
	return cmp.Or(cmp.Compare(a.Tenant, b.Tenant), cmp.Compare(a.Day, b.Day), cmp.Compare(a.Capability, b.Capability), cmp.Compare(a.Provider, b.Provider))
}

// Usage implements usage.Store.
func (s *Store) Usage(ctx context.Context, f usage.Filter) ([]usage.Row, error) {
	query := stmt(`SELECT tenant, day, capability, provider, calls, succeeded, failed, unknown, units FROM usage WHERE TRUE`)
	query.and("tenant = ?", f.Tenant)
	query.and("day >= ?", f.FirstDay)
	query.and("day <= ?", f.LastDay)
	query.SQL += " ORDER BY day DESC, tenant, capability, provider"
	var rows []usage.Row
	err := s.engine.Query(ctx, query, func(row Row) error {
		var r usage.Row
		err := row.Scan(&r.Tenant, &r.Day, &r.Capability, &r.Provider, &r.Calls, &r.Succeeded, &r.Failed, &r.Unknown, &r.Units)
		rows = append(rows, r)
		return err
	})
	return rows, err
}
