package postgres_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/caphost/caphost/host/internal/store"
	"github.com/caphost/caphost/host/internal/store/pgtest"
	"github.com/caphost/caphost/host/internal/store/postgres"
	"github.com/caphost/caphost/sdk/hosting/testenv"
)

// databases is a server, or a pooler in front of one.
type databases interface {
	Database(t testing.TB, options ...string) (url string)
}

func TestEngine(t *testing.T) {
	t.Parallel()
	server := pgtest.Start(t, "synchronous_commit=off")
	for name, check := range map[string]func(*testing.T, *pgtest.Server){
		"RefusalsSayWhy":                    refusalsSayWhy,
		"ClaimsAreSyncedWhateverTheDefault": claimsAreSyncedWhateverTheDefault,
		"KeptStatementsSurviveAMigration":   keptStatementsSurviveAMigration,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			check(t, server)
		})
	}
	for name, check := range map[string]func(*testing.T, databases){
		"HostsThatStartTogetherShareOneStore": hostsThatStartTogetherShareOneStore,
		"EachTransactionHasItsSettings":       eachTransactionHasItsSettings,
		"SilentHostLosesItsLocks":             silentHostLosesItsLocks,
		"DeadlockIsRetried":                   deadlockIsRetried,
		"ImportCopiesEverything":              importCopiesEverything,
		"ImportStartsOverIfTheSourceWasUsed":  importStartsOverIfTheSourceWasUsed,
	} {
		t.Run(name+"/direct", func(t *testing.T) {
			t.Parallel()
			check(t, server)
		})
		for _, mode := range pgtest.PoolModes {
			t.Run(name+"/pgbouncer in "+mode+" mode", func(t *testing.T) {
				t.Parallel()
				check(t, server.Pooler(t, mode, "server_round_robin=1")) // A client seldom gets the same session twice.
			})
		}
	}
}

func open(t *testing.T, url string) *postgres.Engine {
	t.Helper()
	e, err := postgres.Open(t.Context(), url)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = e.Close() })
	return e
}

func exec(t *testing.T, e store.Engine, sql string, args ...any) {
	t.Helper()
	err := e.Write(t.Context(), store.Synced, func(tx store.Tx) error {
		_, err := tx.Exec(store.Stmt{SQL: sql, Args: args})
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}

func ask(t *testing.T, e store.Engine, sql string) (answer string) {
	t.Helper()
	if err := e.Query(t.Context(), store.Stmt{SQL: sql}, func(row store.Row) error { return row.Scan(&answer) }); err != nil {
		t.Error(err)
	}
	return answer
}

func refused(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want an error with %q", err, want)
	}
}

func hostsThatStartTogetherShareOneStore(t *testing.T, server databases) {
	url := server.Database(t)
	for range 2 {
		if _, err := postgres.OpenExisting(t.Context(), url); !errors.Is(err, postgres.ErrNoStore) {
			t.Fatalf("an empty database: %v", err)
		}
	}
	ids := make([]string, 6)
	var hosts sync.WaitGroup
	for i := range ids {
		hosts.Go(func() {
			e, err := postgres.Open(t.Context(), url)
			if err != nil {
				t.Error(err)
				return
			}
			defer e.Close()
			ids[i] = ask(t, e, `SELECT string_agg(id, ' ') FROM ledger`)
		})
	}
	hosts.Wait()
	if ids = slices.Compact(ids); len(ids) != 1 || len(ids[0]) != 32 {
		t.Errorf("the ledgers' ids: %q", ids)
	}
}

func refusalsSayWhy(t *testing.T, server *pgtest.Server) {
	url := server.Database(t)
	exec(t, open(t, url), `INSERT INTO caphost_schema (version_id, is_applied) VALUES (999, true)`)
	closed, _ := pgtest.FreeAddr()
	for url, want := range map[string]string{
		url:                                     "upgrade caphost",
		server.Database(t, "ENCODING 'LATIN1'"): "UTF8",
		strings.Replace(url, server.Password, server.Password+"x", 1): "password authentication failed",
		strings.Replace(url, "/db_", "/absent_", 1):                   "does not exist",
		strings.Replace(url, server.Addr, closed, 1):                  closed,
		url + "-ish&sslpassword=" + server.Password:                   "ledger.url",
	} {
		_, err := postgres.Open(t.Context(), url)
		if refused(t, err, want); err != nil && strings.Contains(err.Error(), server.Password) {
			t.Errorf("the password is in %q", err)
		}
	}
}

func claimsAreSyncedWhateverTheDefault(t *testing.T, server *pgtest.Server) {
	url := server.Database(t)
	for option, want := range map[string][2]string{"": {"on", "off"}, "&synchronous_commit=remote_apply": {"remote_apply", "off"}} {
		e := open(t, url+option)
		var got [2]string
		for i, durability := range []store.Durability{store.Synced, store.Lazy} {
			_ = e.Write(t.Context(), durability, func(tx store.Tx) error {
				return tx.Query(store.Stmt{SQL: `SHOW synchronous_commit`}, func(row store.Row) error { return row.Scan(&got[i]) })
			})
		}
		if got != want {
			t.Errorf("with %q, synced and lazy are %q, want %q", option, got, want)
		}
	}
}

func keptStatementsSurviveAMigration(t *testing.T, server *pgtest.Server) {
	e := open(t, server.Database(t))
	const query = `SELECT state FROM ledger`
	exec(t, e, `UPDATE ledger SET state = 'x'`)
	ask(t, e, query)
	if got := ask(t, e, `SELECT COUNT(*)::text FROM pg_prepared_statements WHERE statement = '`+query+`'`); got != "1" {
		t.Errorf("a direct connection kept the statement %s times", got)
	}
	exec(t, e, `ALTER TABLE ledger ALTER state TYPE VARCHAR(200)`)
	if got := ask(t, e, query); got != "x" {
		t.Errorf("after its column's type changed, the state is %q", got)
	}
}

// silentHostLosesItsLocks stops a host in the middle of a batch, where the
// server's own timers do not run.
func silentHostLosesItsLocks(t *testing.T, server databases) {
	url := server.Database(t)
	network := pgtest.NewProxy(t, url)
	silent, other := open(t, network.URL), open(t, url)
	outcome := make(chan error, 1)
	turns := 0
	go func() {
		outcome <- silent.Write(t.Context(), store.Synced, func(tx store.Tx) error {
			if turns++; turns > 1 {
				return errors.New("rolled back")
			}
			if _, err := tx.Exec(store.Stmt{SQL: `UPDATE chain SET head_seq = 1`}); err != nil {
				return err
			}
			network.FreezeAfter(200 << 10)
			_, err := tx.Exec(slices.Repeat([]store.Stmt{{SQL: `UPDATE chain SET head_hash = ?`, Args: []any{make([]byte, 10<<10)}}}, 100)...)
			return err
		})
	}()
	testenv.Eventually(t, func() error {
		if !network.Frozen() {
			return errors.New("not frozen")
		}
		return nil
	})
	exec(t, other, `UPDATE chain SET head_seq = head_seq + 10`)
	network.Thaw()
	if err := <-outcome; err == nil {
		t.Error("the silent host's transaction was committed")
	}
	if got := ask(t, silent, `SELECT head_seq::text FROM chain`); got != "10" {
		t.Errorf("the row holds %s, want only the other host's 10", got)
	}
}

func deadlockIsRetried(t *testing.T, server databases) {
	e := open(t, server.Database(t))
	exec(t, e, `INSERT INTO quotas VALUES ('a', '', 0), ('b', '', 0)`)
	var holding, both sync.WaitGroup
	holding.Add(2)
	for _, order := range [][2]string{{"a", "b"}, {"b", "a"}} {
		meet := sync.OnceFunc(func() { holding.Done(); holding.Wait() })
		both.Go(func() {
			err := e.Write(t.Context(), store.Synced, func(tx store.Tx) error {
				for _, tenant := range order {
					if _, err := tx.Exec(store.Stmt{SQL: `UPDATE quotas SET used = used + 1 WHERE tenant = ?`, Args: []any{tenant}}); err != nil {
						return err
					}
					meet()
				}
				return nil
			})
			if err != nil {
				t.Error(err)
			}
		})
	}
	both.Wait()
	if got := ask(t, e, `SELECT string_agg(used::text, ' ') FROM quotas`); got != "2 2" {
		t.Errorf("the counters are %s", got)
	}
}

func TestConnectionsRecover(t *testing.T) {
	t.Parallel()
	server := pgtest.Start(t)
	network := pgtest.NewProxy(t, server.Database(t))
	e := open(t, network.URL)
	add := func(limit time.Duration) error {
		ctx, cancel := context.WithTimeout(t.Context(), limit)
		defer cancel()
		return e.Write(ctx, store.Synced, func(tx store.Tx) error {
			_, err := tx.Exec(store.Stmt{SQL: `UPDATE chain SET head_seq = head_seq + 1, head_hash = ?`, Args: []any{[]byte(`"started_at":`)}})
			return err
		})
	}
	check := func(what string, err error, fails bool, want string) {
		t.Helper()
		if (err != nil) != fails {
			t.Errorf("%s: %v", what, err)
		}
		testenv.Eventually(t, func() error {
			if got := ask(t, e, `SELECT head_seq::text FROM chain`); got != want {
				return errors.New(what + ": the row holds " + got)
			}
			return nil
		})
	}
	check("at first", add(time.Minute), false, "1")
	server.Crash()
	if err := server.Resume(); err != nil {
		t.Fatal(err)
	}
	check("the first write after a restart", add(time.Minute), false, "2")
	network.CutCommit(pgtest.Landed)
	check("a commit whose answer is lost is not done over", add(time.Minute), true, "3")
	network.CutCommit(pgtest.Dropped)
	check("a commit that is lost", add(time.Minute), true, "3")
	network.Freeze()
	err := add(100 * time.Millisecond)
	network.Thaw()
	check("a silent network", err, true, "3")
	check("at last", add(time.Minute), false, "4")
}
