package store_test

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/harness/must"
	"github.com/caphost/caphost/host/internal/ledger"
	"github.com/caphost/caphost/host/internal/store"
	"github.com/caphost/caphost/host/internal/store/pgtest"
	"github.com/caphost/caphost/host/internal/store/postgres"
	"github.com/caphost/caphost/host/internal/store/sqlite"
	"github.com/caphost/caphost/sdk/hosting/testenv"
)

// workStaysLinear counts the rows that PostgreSQL reads for a burst of calls.
// It keeps a plan until its statistics change, which takes up to a minute, so
// a plan made for tables that were all but empty must do for full ones.
func workStaysLinear(t *testing.T, server *pgtest.Server, analysedAt int) {
	const groups, size = 20, 25
	ctx, url := t.Context(), server.Database(t)
	observer := must.Get(postgres.Open(ctx, url))
	defer observer.Close()
	s := must.Get(store.New(ctx, must.Get(postgres.Open(ctx, url))))
	round := func(name string, calls int) {
		var claims, outcomes []*ledger.Write
		for i := range calls {
			r := running("acme", fmt.Sprint(name, "-", i), time.Now())
			claims, outcomes = append(claims, claim(r)), append(outcomes, settle(r, "", 1))
		}
		commit(t, s, "boot_a", claims...)
		must.Get(s.Unsettled(ctx, "boot_a"))
		commit(t, s, "boot_a", outcomes...)
		for _, w := range claims {
			must.Get(s.Record(ctx, "acme", w.Record.Execution.InvocationID))
			must.Get(s.Record(ctx, "acme", w.Record.Execution.ID))
		}
		for i := range calls / 5 { // One action, again and again.
			r := action(fmt.Sprint(name, "-action-", i), "f", time.Now())
			commit(t, s, "boot_a", guarded(r, ledger.AnySuccess))
			commit(t, s, "boot_a", settle(r, []call.Code{"", call.RequestRejected}[i%2], 1))
		}
		deliver(t, s, publish(t, s))
	}
	if analysedAt >= 0 {
		round("early", analysedAt)
		ok(t, observer.Write(ctx, store.Lazy, func(tx store.Tx) error {
			_, err := tx.Exec(store.Stmt{SQL: `ANALYZE`})
			return err
		}))
	}
	for group := range groups {
		round(fmt.Sprint(group), size)
	}
	ok(t, s.Close()) // A session reports its counts when it ends.
	var read int
	var indexes string
	testenv.Eventually(t, func() error {
		var sessions int
		ok(t, observer.Query(ctx, store.Stmt{SQL: `SELECT CAST(SUM(idx_tup_read) AS BIGINT), COALESCE(string_agg(indexrelname || ' ' || idx_tup_read, ', ') FILTER (WHERE idx_tup_read > 0), ''),
			(SELECT COUNT(*) FROM pg_stat_activity WHERE datname = current_database()) FROM pg_stat_user_indexes`},
			func(row store.Row) error { return row.Scan(&read, &indexes, &sessions) }))
		if read < 3*groups*size || sessions > 2 {
			return fmt.Errorf("%d rows read, and %d sessions left", read, sessions)
		}
		return nil
	})
	if read > 20*groups*size {
		t.Errorf("%d calls read %d rows: %s", groups*size, read, indexes)
	}
}

// explaining keeps SQLite's plan for the last query.
type explaining struct {
	store.Engine
	plan string
}

func (e *explaining) Query(ctx context.Context, query store.Stmt, visit func(store.Row) error) error {
	e.plan = ""
	if err := e.Engine.Query(ctx, store.Stmt{SQL: "EXPLAIN QUERY PLAN " + query.SQL, Args: query.Args}, func(row store.Row) error {
		var step string
		err := row.Scan(new(int), new(int), new(int), &step)
		e.plan += step + "; "
		return err
	}); err != nil {
		return err
	}
	return e.Engine.Query(ctx, query, visit)
}

// Looking for a rare failure among a provider's calls must not read them all.
func TestFailuresAreListedFromTheirOwnIndex(t *testing.T) {
	ctx := t.Context()
	engine := &explaining{Engine: must.Get(sqlite.Open(ctx, filepath.Join(t.TempDir(), sqlite.FileName)))}
	s := must.Get(store.New(ctx, engine))
	defer func() { ok(t, s.Close()) }()
	for _, f := range []call.Filter{{}, {Provider: "p"}, {Capability: "c"}, {Provider: "p", Capability: "c"}} {
		uses := func(index string) {
			if !strings.Contains(engine.plan, index) {
				t.Errorf("%+v does not use %s: %s", f, index, engine.plan)
			}
		}
		f.Tenant, f.Limit, f.Status = "acme", 10, "failed"
		must.Get(s.Executions(ctx, f))
		uses("executions_unsuccessful")
		must.Get(s.Calls(ctx, f))
		uses("calls_by_status")
		f.Status = "provider_timeout"
		must.Get(s.Calls(ctx, f))
		uses("calls_by_outcome")
	}
}
