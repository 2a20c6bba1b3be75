package postgres_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/pressly/goose/v3/lock"

	"github.com/caphost/caphost/host/internal/harness/must"
	"github.com/caphost/caphost/host/internal/store"
	"github.com/caphost/caphost/host/internal/store/pgtest"
	"github.com/caphost/caphost/host/internal/store/postgres"
	"github.com/caphost/caphost/sdk/hosting/testenv"
)

// inEachKind returns the answer to a query in each kind of transaction.
func inEachKind(t *testing.T, e store.Engine, sql string) (answers struct{ lazy, synced, snapshot, query string }) {
	t.Helper()
	read := func(r store.Reader, answer *string) error {
		return r.Query(store.Stmt{SQL: sql}, func(row store.Row) error { return row.Scan(answer) })
	}
	must.Succeed(t, e.Write(t.Context(), store.Lazy, func(tx store.Tx) error { return read(tx, &answers.lazy) }))
	must.Succeed(t, e.Write(t.Context(), store.Synced, func(tx store.Tx) error { return read(tx, &answers.synced) }))
	must.Succeed(t, e.Snapshot(t.Context(), func(r store.Reader) error { return read(r, &answers.snapshot) }))
	answers.query = ask(t, e, sql)
	return answers
}

// otherClient connects as a program that shares the database, and returns a
// function that runs a query for it.
func otherClient(t *testing.T, url string) func(sql string) string {
	conn := must.Get(pgx.Connect(t.Context(), url+"&default_query_exec_mode=simple_protocol"))
	t.Cleanup(func() { _ = conn.Close(context.Background()) })
	return func(sql string) (answer string) {
		t.Helper()
		must.Succeed(t, conn.QueryRow(t.Context(), sql).Scan(&answer))
		return answer
	}
}

func eachTransactionHasItsSettings(t *testing.T, server databases) {
	e := open(t, server.Database(t))
	for setting, want := range map[string][4]string{
		"enable_seqscan":                      {"off", "off", "off", "off"},
		"enable_bitmapscan":                   {"off", "off", "off", "off"},
		"jit":                                 {"off", "off", "off", "off"},
		"synchronous_commit":                  {"off", "on", "off", "off"}, // The server's default is off.
		"lock_timeout":                        {"500ms", "500ms", "0", "0"},
		"idle_in_transaction_session_timeout": {"30s", "30s", "0", "0"},
		"transaction_isolation":               {"read committed", "read committed", "repeatable read", "read committed"},
		"application_name":                    {"caphost writer", "caphost writer", "caphost reader", "caphost reader"},
	} {
		if got := inEachKind(t, e, `SHOW `+setting); [4]string{got.lazy, got.synced, got.snapshot, got.query} != want {
			t.Errorf("%s is %+v, want %q", setting, got, want)
		}
	}
}

func TestClientsOfOneSessionDoNotAffectEachOther(t *testing.T) {
	t.Parallel()
	server := pgtest.Start(t)
	database := server.Database(t)
	open(t, database) // Migrating takes two sessions.
	url := server.Pooler(t, "transaction", "default_pool_size=1").URL(database)
	other := otherClient(t, url)
	const state = `SELECT concat_ws(' ', 'session', pg_backend_pid(),
		'statements', (SELECT COUNT(*) FROM pg_prepared_statements), 'locks', (SELECT COUNT(*) FROM pg_locks WHERE locktype = 'advisory'),
		(SELECT string_agg(name || '=' || setting, ' ' ORDER BY name) FROM pg_settings WHERE setting <> reset_val))`
	before := other(state)
	unchanged := func(by string) {
		t.Helper()
		if after := other(state); after != before {
			t.Errorf("after %s, the session has\n%s\nand it had\n%s", by, after, before)
		}
	}

	e := open(t, url)
	unchanged("opening")
	if got := inEachKind(t, e, `SHOW synchronous_commit`); got.lazy != "off" || got.synced != "on" || got.query != "on" {
		t.Errorf("synchronous_commit is %+v", got)
	}
	unchanged("each kind of transaction")
	refused(t, e.Write(t.Context(), store.Lazy, func(tx store.Tx) error {
		_, err := tx.Exec(store.Stmt{SQL: `UPDATE chain SET head_seq = 1 / head_seq`})
		return err
	}), "division by zero")
	unchanged("a failed transaction")
	source, _, _ := embedded(t, 3)
	must.Succeed(t, e.Import(t.Context(), source, quiet))
	unchanged("an import")

	other(`SELECT set_config('synchronous_commit', 'off', false) || set_config('default_transaction_isolation', 'serializable', false)`)
	got := inEachKind(t, e, `SELECT current_setting('synchronous_commit') || ', ' || current_setting('transaction_isolation')`)
	if got.query != "off, serializable" || got.synced != "on, read committed" {
		t.Errorf("after another client changed the session: %+v", got)
	}
}

func TestMoreHostsThanSessionsStartTogether(t *testing.T) {
	t.Parallel()
	server := pgtest.Start(t)
	hostsThatStartTogetherShareOneStore(t, server.Pooler(t, "transaction", "default_pool_size=2"))
	if got := otherClient(t, server.Database(t))(`SELECT COUNT(*)::text FROM pg_locks WHERE locktype = 'advisory'`); got != "0" {
		t.Errorf("%s locks are left in the pooler's sessions", got)
	}
}

func TestMigrationWaitsForTheLockOfReleasedHosts(t *testing.T) {
	t.Parallel()
	server := pgtest.Start(t, "log_statement=all")
	url := server.Database(t)
	released := otherClient(t, url)
	id := fmt.Sprint(lock.DefaultLockID)
	released(`SELECT pg_advisory_lock(` + id + `)::text`)
	opened := make(chan error, 1)
	go func() {
		e, err := postgres.Open(t.Context(), url)
		if err == nil {
			err = e.Close()
		}
		opened <- err
	}()
	testenv.Eventually(t, func() error {
		if strings.Count(server.Log(), "pg_try_advisory_xact_lock") < 2 {
			return errors.New("it has not asked for the lock twice")
		}
		return nil
	})
	if released(`SELECT (to_regclass('ledger') IS NOT NULL)::text`) != "false" {
		t.Error("it migrated without the lock")
	}
	released(`SELECT pg_advisory_unlock(` + id + `)::text`)
	must.Succeed(t, <-opened)
}
