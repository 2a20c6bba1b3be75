//go:build unix

package cluster

import (
	"fmt"
	"testing"

	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/harness"
	"github.com/caphost/caphost/host/internal/harness/must"
	"github.com/caphost/caphost/host/internal/harness/natstest"
	"github.com/caphost/caphost/host/internal/store/pgtest"
)

func TestHostsServeThroughPgbouncer(t *testing.T) {
	t.Parallel()
	for mode, size := range map[string]string{"session": "36", "transaction": "4"} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			url := pgtest.Start(t).Pooler(t, mode, "default_pool_size="+size).Database(t)
			hosts := start(t, 2, ledgerBlock(url, "1m")+natstest.Start(t, 1).Block()+harness.Fixture("first")+`
tenant "metered" {
  allow = ["*"]
  quota = "25/month"
}`)
			c := hosts[0].NewClient("metered")
			if codes := spread(hosts, c.Key, 20, `{"invocation_id":"once"}`); codes[""] != 1 || runs(hosts, "first") != 1 {
				t.Errorf("one id, sent 20 times: %v, with %d runs", codes, runs(hosts, "first"))
			}
			if codes := spread(hosts, c.Key, 40, `{}`); codes[""] != 24 || codes[call.QuotaExceeded] != 16 {
				t.Errorf("40 calls with 24 left of a quota: %v", codes)
			}
			hosts[1].Settle()
			c.Books()
			hosts[1].Run("audit", "verify")
		})
	}
}

func TestAnsweredCallsSurviveACrashBehindPgbouncer(t *testing.T) {
	t.Parallel()
	for _, mode := range pgtest.PoolModes {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			// A commit that is not synced stays in memory for as long as the server allows.
			server := pgtest.Start(t, "synchronous_commit=off", "wal_writer_delay=10s")
			url := server.Pooler(t, mode, "server_login_retry=1").Database(t)
			h := harness.Start(t, ledgerBlock(url, "1m")+harness.Fixture("first")+harness.Everyone)
			c := h.Client()
			answered := map[string]string{} // arguments to the execution's id
			for i := range 10 {
				h.Settle() // The consumers' transactions, which are not synced, have just used the sessions.
				arguments := fmt.Sprintf(`{"invocation_id":"call-%d"}`, i)
				if a := c.Insist(arguments); a.Code == "" { // A busy machine can make one unknown.
					answered[arguments] = a.Execution.ID
				}
			}
			server.Crash()
			must.Succeed(t, server.Resume())

			ran := len(h.Journal("first"))
			for arguments, id := range answered {
				if a := c.Insist(arguments); a.Code != call.DuplicateInvocation || a.Execution.ID != id || a.Execution.Status != call.Succeeded {
					t.Errorf("%s succeeded as %s, and its retry gets %s", arguments, id, a)
				}
			}
			if again := len(h.Journal("first")) - ran; again != 0 || len(answered) == 0 {
				t.Errorf("%d of %d answered calls ran again", again, len(answered))
			}
			c.Books()
			h.Run("audit", "verify")
		})
	}
}
