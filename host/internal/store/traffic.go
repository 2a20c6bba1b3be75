package store

import (
	"context"
	"fmt"
	"sort"
	"strings"
	"sync"
	"time"

	"github.com/caphost/caphost/host/internal/audit"
)

// The table traffic sums the call log by provider and span of time. A call is
// added to its minute, and old minutes are folded into their hours, so every
// call is in exactly one row. Where a zone's hours begin at half past, or at a
// quarter to, the rows with the span of an hour are that much shorter. The column
// failed includes declined, as earlier releases expect. Writers hold the lock on the chain.
const (
	minute = int64(time.Minute / time.Millisecond)
	hour   = int64(time.Hour / time.Millisecond)
	// minutesKept is how far back traffic can be had in steps under an hour.
	minutesKept = 7 * time.Hour
)

type trafficParts struct{ insert, values, sums, upsert string }

var trafficSQL = sync.OnceValue(func() trafficParts {
	columns := []string{"succeeded", "failed", "declined", "refused", "cached"}
	for _, bound := range audit.LatencyBounds {
		columns = append(columns, fmt.Sprint("ms_", bound))
	}
	each := func(pattern string) string {
		parts := make([]string, len(columns))
		for i, name := range columns {
			parts[i] = strings.ReplaceAll(pattern, "%", name)
		}
		return strings.Join(parts, ", ")
	}
	return trafficParts{
		insert: `INSERT INTO traffic (span, start, provider, ` + each("%") + `, longest_ms) `,
		values: `VALUES (?, ?, ?, ` + each("?") + `, ?)`,
		sums:   each("CAST(SUM(%) AS BIGINT)") + `, MAX(longest_ms)`,
		upsert: ` ON CONFLICT (span, start, provider) DO UPDATE SET ` + each("% = traffic.% + excluded.%") +
			`, longest_ms = CASE WHEN traffic.longest_ms > excluded.longest_ms THEN traffic.longest_ms ELSE excluded.longest_ms END`,
	}
})

var addTraffic = sync.OnceValue(func() string { return trafficSQL().insert + trafficSQL().values + trafficSQL().upsert })

// counts lists t's numbers in the order of their columns.
func counts(t *audit.Traffic) []*int64 {
	all := append(make([]*int64, 0, 6+len(t.Latency)), &t.Succeeded, &t.Failed, &t.Declined, &t.Refused, &t.Cached)
	for i := range t.Latency {
		all = append(all, &t.Latency[i])
	}
	return append(all, &t.LongestMS)
}

// tally returns one statement for each minute and provider among additions.
func tally(additions []audit.Addition) []Stmt {
	type key struct {
		start    int64
		provider string
	}
	sums := map[key]*audit.Traffic{}
	for i := range additions {
		e := &additions[i].Entry
		k := key{time.Time(e.Time).UnixMilli() / minute * minute, e.Provider}
		switch {
		case !e.IsCall():
			continue
		case e.Status == audit.Refused:
			k.provider = "" // The caller may have made it up.
		}
		if sums[k] == nil {
			sums[k] = new(audit.Traffic)
		}
		sums[k].Count(e)
	}
	var stmts []Stmt
	for k, t := range sums {
		t.Failed += t.Declined
		args := []any{minute, k.start, k.provider}
		for _, n := range counts(t) {
			args = append(args, *n)
		}
		stmts = append(stmts, Stmt{addTraffic(), args})
	}
	return stmts
}

// Traffic returns the calls between each edge and the next, for one provider or for all.
// Edges must be whole minutes, and beyond the last seven hours whole hours of FoldTraffic's zone.
func (s *Store) Traffic(ctx context.Context, provider string, edges []time.Time) ([]audit.Traffic, error) {
	steps := make([]audit.Traffic, len(edges)-1)
	query := stmt(`SELECT start, `+trafficSQL().sums+` FROM traffic WHERE span IN (?, ?) AND start >= ? AND start < ?`,
		minute, hour, edges[0].UnixMilli(), edges[len(steps)].UnixMilli())
	query.and("provider = ?", provider)
	query.SQL += " GROUP BY span, start"
	return steps, s.engine.Query(ctx, query, scanTraffic(func(start int64, t audit.Traffic) {
		steps[sort.Search(len(steps), func(i int) bool { return start < edges[i+1].UnixMilli() })].Add(t)
	}))
}

// TrafficByProvider sums the calls since a time that Traffic would take. Refusals are under "".
func (s *Store) TrafficByProvider(ctx context.Context, since time.Time) (map[string]audit.Traffic, error) {
	query := stmt(`SELECT provider, `+trafficSQL().sums+` FROM traffic WHERE span IN (?, ?) AND start >= ? GROUP BY provider`, minute, hour, since.UnixMilli())
	providers := map[string]audit.Traffic{}
	return providers, s.engine.Query(ctx, query, scanTraffic(func(name string, t audit.Traffic) { providers[name] = t }))
}

func scanTraffic[K any](take func(K, audit.Traffic)) func(Row) error {
	return func(row Row) error {
		var key K
		var t audit.Traffic
		dest := []any{&key}
		for _, n := range counts(&t) {
			dest = append(dest, n)
		}
		err := row.Scan(dest...)
		if t.Failed -= t.Declined; err == nil {
			take(key, t)
		}
		return err
	}
}

// FoldTraffic folds old minutes into hours, and deletes the sums that ended
// more than retention ago. No row then spans the start of an hour in now's zone.
func (s *Store) FoldTraffic(ctx context.Context, now time.Time, retention time.Duration) error {
	old, expired := now.Add(-minutesKept).UnixMilli(), now.Add(-retention).UnixMilli()
	fold := fmt.Sprintf(`SELECT %d, start / %[2]d * %[2]d, provider, %s FROM traffic WHERE span = ? AND start < ? GROUP BY 2, 3`, hour, grain(now), trafficSQL().sums)
	const prune = `DELETE FROM traffic WHERE span = ? AND start < ?`
	return s.engine.Write(ctx, Lazy, func(tx Tx) error {
		_, err := chainEnds(tx, s.dialect.ForUpdate)
		if err == nil {
			_, err = tx.Exec(
				stmt(trafficSQL().insert+fold+trafficSQL().upsert, minute, old),
				stmt(prune, minute, max(old, expired-minute)), stmt(prune, hour, expired-hour))
		}
		return err
	})
}

// grain is the longest span that divides both an hour and the offsets of now's zone, in summer and in winter.
func grain(now time.Time) int64 {
	span := hour
	for months := 0; months < 12; months += 3 {
		_, offset := now.AddDate(0, months, 0).Zone()
		for span > hour/4 && int64(offset)*1000%span != 0 {
			span /= 2
		}
	}
	return span
}
