package store

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/caphost/caphost/host/internal/call"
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
		totals, byCaller := map[usage.Key]usage.Totals{}, map[usage.Key]usage.Totals{}
		for _, i := range fresh {
			i.Add(byCaller[i.Key])
			byCaller[i.Key] = i.Totals
		}
		var stmts, callerStmts []Stmt
		for _, k := range slices.SortedFunc(maps.Keys(byCaller), compareUsageKeys) {
			t := byCaller[k]
			callerStmts = append(callerStmts, stmt(addCallerUsage, k.Tenant, k.Day, k.Capability, k.Provider, k.KeyID, k.Sub, k.Issuer, t.Calls, t.Succeeded, t.Failed, t.Unknown, t.Units))
			k.KeyID, k.Subject = "", call.Subject{}
			t.Add(totals[k])
			totals[k] = t
		}
		for _, k := range slices.SortedFunc(maps.Keys(totals), compareUsageKeys) {
			t := totals[k]
			stmts = append(stmts, stmt(addUsage, k.Tenant, k.Day, k.Capability, k.Provider, t.Calls, t.Succeeded, t.Failed, t.Unknown, t.Units))
		}
		_, err = tx.Exec(append(stmts, callerStmts...)...)
		return err
	})
}

var (
	addUsage       = addTo("usage", "tenant, day, capability, provider")
	addCallerUsage = addTo("caller_usage", "tenant, day, capability, provider, key_id, subject, subject_issuer")
)

func addTo(table, key string) string {
	return `INSERT INTO ` + table + ` AS u (` + key + `, calls, succeeded, failed, unknown, units)
		VALUES (` + strings.Repeat("?, ", strings.Count(key, ",")+5) + `?) ON CONFLICT (` + key + `) DO UPDATE SET
			calls = u.calls + excluded.calls, succeeded = u.succeeded + excluded.succeeded,
			failed = u.failed + excluded.failed, unknown = u.unknown + excluded.unknown, units = u.units + excluded.units`
}

func compareUsageKeys(a, b usage.Key) int {
	return cmp.Or(cmp.Compare(a.Tenant, b.Tenant), cmp.Compare(a.Day, b.Day), cmp.Compare(a.Capability, b.Capability), cmp.Compare(a.Provider, b.Provider),
		cmp.Compare(a.KeyID, b.KeyID), cmp.Compare(a.Sub, b.Sub), cmp.Compare(a.Issuer, b.Issuer))
}

// Usage implements usage.Store.
func (s *Store) Usage(ctx context.Context, f usage.Filter) ([]usage.Row, error) {
	table, shown, groups := "caller_usage", `'', '', ''`, ""
	switch {
	case f.GroupBy == usage.ByKey:
		shown, groups = `key_id, '', ''`, ", key_id"
	case f.GroupBy == usage.BySubject:
		shown, groups = `'', subject, subject_issuer`, ", subject, subject_issuer"
	case f.KeyID == "" && !f.Subject.Verified():
		table = "usage"
	}
	query := stmt(`SELECT tenant, day, capability, provider, ` + shown + `, CAST(SUM(calls) AS BIGINT), CAST(SUM(succeeded) AS BIGINT),
		CAST(SUM(failed) AS BIGINT), CAST(SUM(unknown) AS BIGINT), CAST(SUM(units) AS BIGINT) FROM ` + table + ` WHERE TRUE`)
	query.and("tenant = ?", f.Tenant)
	query.and("day >= ?", f.FirstDay)
	query.and("day <= ?", f.LastDay)
	query.and("key_id = ?", f.KeyID)
	if f.Subject.Verified() {
		query.and("subject = ?", f.Subject.Sub)
		query.and("subject_issuer = ?", f.Subject.Issuer)
	}
	query.SQL += " GROUP BY tenant, day, capability, provider" + groups + " ORDER BY day DESC, tenant, capability, provider" + groups
	var rows []usage.Row
	err := s.engine.Query(ctx, query, func(row Row) error {
		var r usage.Row
		err := row.Scan(&r.Tenant, &r.Day, &r.Capability, &r.Provider, &r.KeyID, &r.Sub, &r.Issuer, &r.Calls, &r.Succeeded, &r.Failed, &r.Unknown, &r.Units)
		rows = append(rows, r)
		return err
	})
	return rows, err
}
