package bench

import (
	"database/sql"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/caphost/caphost/host/internal/access"
	"github.com/caphost/caphost/host/internal/harness"
	"github.com/caphost/caphost/host/internal/harness/must"
	"github.com/caphost/caphost/host/internal/store"
	"github.com/caphost/caphost/host/internal/store/pgtest"
	"github.com/caphost/caphost/host/internal/store/sqlite"
	"github.com/caphost/caphost/sdk/hosting/testenv"
)

func BenchmarkToolsList(b *testing.B) {
	const tenants = 1000
	var config strings.Builder
	config.WriteString(fetcher(b, "unused", `env = { COPIES = "499" }`) + harness.Everyone)
	for i := range tenants {
		// The lists are equal, so that one echo can stand for all, but the grants are not.
		fmt.Fprintf(&config, "tenant \"t%d\" { allow = [\"*\", \"fetch_%03d/*\", \"fetch_%03d/*\"] }\n", i, i%400, 400+i/400)
	}
	h := harness.Start(b, config.String())
	engine, err := sqlite.Open(b.Context(), filepath.Join(h.DataDir, sqlite.FileName))
	must.Succeed(b, err)
	s, err := store.New(b.Context(), engine)
	must.Succeed(b, err)
	list := job{url: h.URL() + "/v1/mcp", body: `{"jsonrpc":"2.0","id":1,"method":"tools/list"}`}
	for i := range tenants {
		key, secret, err := access.NewKey(fmt.Sprint("t", i), "", 0)
		must.Succeed(b, err)
		must.Succeed(b, s.AddKey(b.Context(), key, access.Actor{Transport: "cli"}))
		list.keys = append(list.keys, secret)
	}
	must.Succeed(b, s.Close())

	reply, err := h.Client().RPC(harness.MCP202506, "tools/list", "", "")
	must.Succeed(b, err)
	if tools := strings.Count(string(reply.Body), `"inputSchema"`); tools != 500 {
		b.Fatalf("%d tools are listed", tools)
	}
	list.exactly = reply.Body
	url, pid := startStandIn(b, "-fixed", h.Write("list.json", string(reply.Body)))
	same := list
	same.url = url + "/fixed"
	compare(b, fmt.Sprintf("tools/list of 500 capabilities (%d KB) for %d tenants", len(reply.Body)/1000, tenants), 64,
		&server{name: "caphost", job: list, pids: []int{h.PID()}}, &server{name: "echo", job: same, pids: []int{pid}})
}

// filled returns a host whose ledger has been given at least so many calls.
func filled(t testing.TB, calls int) (*harness.Host, *server) {
	h := harness.Start(t, holidayCN+harness.Everyone)
	s := caphostA(h)
	for s.name = fmt.Sprint(calls, " calls"); calls > 0; {
		tally := s.job.saturate(256, 2*time.Second)
		must.Succeed(t, tally.err)
		s.settle(len(tally.answered))
		calls -= len(tally.answered)
	}
	return h, s
}

func BenchmarkLargeLedger(b *testing.B) {
	h, large := filled(b, 2_000_000)
	young, small := filled(b, 200_000)
	printSizes(young)
	compare(b, "Job A on a ledger that starts with", 64, large, small)

	hourAgo := time.Now().Add(-time.Hour).UTC().Format(time.RFC3339)
	var slowest float64
	for _, list := range []string{"/v1/executions", "/v1/calls"} {
		for _, filter := range []string{"", "capability=public_holiday", "capability=none", "provider=none", "capability=public_holiday&provider=none",
			"capability=none&provider=holiday-cn", "status=succeeded", "status=failed", "since=" + hourAgo, "until=" + hourAgo} {
			took := make([]time.Duration, 9)
			for i := range took {
				began := time.Now()
				harness.Get[struct{}](h.Client(), list+"?"+filter)
				took[i] = time.Since(began)
			}
			if slowest = max(slowest, quantile(took, 0.5)); quantile(took, 0.5) > 20 {
				fmt.Printf("%s?%s takes %.0f ms\n", list, filter, quantile(took, 0.5))
			}
		}
	}
	var recovery samples
	for range *rounds {
		s := caphostA(h)
		killed := time.AfterFunc(2*time.Second, h.Kill)
		s.job.saturate(64, time.Minute) // It ends with the host.
		killed.Stop()
		h.Kill()
		recovery = append(recovery, timeToReady(h))
	}
	fmt.Printf("slowest list: %.1f ms; ready after kill -9 under load: %s ms\n", slowest, recovery.format(0))
}

// printSizes tells what each call takes on disk, before any has expired.
func printSizes(h *harness.Host) {
	db, err := sql.Open("sqlite", "file:"+filepath.Join(h.DataDir, sqlite.FileName)+"?mode=ro")
	must.Succeed(h.T, err)
	defer func() { _ = db.Close() }()
	var calls, ledger, log, stream int64
	must.Succeed(h.T, db.QueryRow(`
		SELECT (SELECT count(*) FROM executions), sum(pgsize) FILTER (WHERE tbl_name <> 'calls'), sum(pgsize) FILTER (WHERE tbl_name = 'calls')
		FROM dbstat JOIN sqlite_schema USING (name)`).Scan(&calls, &ledger, &log))
	blocks, err := filepath.Glob(filepath.Join(h.DataDir, "*/jetstream/*/streams/*/msgs/*.blk"))
	must.Succeed(h.T, err)
	for _, block := range blocks {
		info, err := os.Stat(block)
		must.Succeed(h.T, err)
		stream += info.Size()
	}
	fmt.Printf("\nBytes a call: ledger %d, call log %d, event stream %d\n", ledger/calls, log/calls, stream/calls)
}

// storeSize returns the MB of the embedded store, with its write-ahead log.
func storeSize(h *harness.Host) (total float64) {
	for _, suffix := range []string{"", "-wal"} {
		info, err := os.Stat(filepath.Join(h.DataDir, sqlite.FileName+suffix))
		must.Succeed(h.T, err)
		total += float64(info.Size()) / 1e6
	}
	return total
}

func BenchmarkPostgreSQL(b *testing.B) {
	testenv.Program(b, "initdb")
	database, err := pgtest.New()
	must.Succeed(b, err)
	b.Cleanup(database.Close)
	shared := caphostA(harness.Start(b, holidayCN+harness.Everyone, "CAPHOST_LEDGER__URL="+database.Database(b)))
	embedded := caphostA(harness.Start(b, holidayCN+harness.Everyone))
	shared.name, embedded.name = "PostgreSQL", "SQLite"
	shared.pids = append(shared.pids, database.PID())
	before := cpu(b, database.PID()).Seconds()
	whole := cpu(b, shared.pids...).Seconds()
	compare(b, "Job A, with the database's processes counted", 64, shared, embedded)
	fmt.Printf("PostgreSQL's own share of that CPU: %.0f%%\n", 100*(cpu(b, database.PID()).Seconds()-before)/(cpu(b, shared.pids...).Seconds()-whole))
}
