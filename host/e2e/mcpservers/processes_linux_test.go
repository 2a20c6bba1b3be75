package mcpservers_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/harness"
	"github.com/caphost/caphost/host/internal/harness/must"
	"github.com/caphost/caphost/host/internal/status"
	"github.com/caphost/caphost/sdk/hosting/testenv"
)

// processesOf returns the ids of the processes that work in the host's folder.
func processesOf(h *harness.Host) (pids []string) {
	for _, link := range must.Get(filepath.Glob("/proc/[0-9]*/cwd")) {
		if dir, _ := os.Readlink(link); dir == h.Dir {
			pids = append(pids, filepath.Base(filepath.Dir(link)))
		}
	}
	return pids
}

func awaitNoProcess(h *harness.Host) {
	h.T.Helper()
	testenv.Eventually(h.T, func() error {
		if left := processesOf(h); left != nil {
			return fmt.Errorf("%q are left", left)
		}
		return nil
	})
}

func awaitEnd(h *harness.Host, pid string) {
	h.T.Helper()
	h.Await(func(status.Host) bool { return !slices.Contains(processesOf(h), pid) })
}

// spawn has the tenant's server start a child, and returns its id.
func spawn(c client, kind string) string {
	h := c.Host
	h.T.Helper()
	before := count(journal(h, "default"), "child")
	pid := text(c, "odd_ask", do("spawn", kind))
	h.Await(func(status.Host) bool { return count(journal(h, "default"), "child") > before })
	if !slices.Contains(processesOf(h), pid) {
		h.T.Fatalf("no child runs: %s", pid)
	}
	return pid
}

func TestNoChildOutlivesItsServerOrTheHost(t *testing.T) {
	t.Parallel()
	h := startOdd(t, tenants+odd(t, ""))
	c := first(h)
	for _, kind := range []string{"willing", "stubborn"} {
		child := spawn(c, kind)
		contains(t, c.Expect(call.ProviderFailed, harness.HTTP, "odd_ask", do("die", "")).Message, "exited (exit status 7)")
		awaitEnd(h, child)
		testenv.Eventually(t, func() error {
			if a := <-later(c, "odd_ask", `{}`); a.Code != "" {
				return &a.Error
			}
			return nil
		})
	}
	spawn(c, "stubborn")
	h.Kill()
	awaitNoProcess(h)
}

func TestAProcessStartsOnFirstUseAndStopsWhenIdle(t *testing.T) {
	t.Parallel()
	h := startOdd(t, tenants+odd(t, "", `idle_timeout = "300ms"`))
	if p := h.AwaitProvider("odd", nil); !p.PerTenant || len(p.Tenants) != 0 || len(processesOf(h)) != 3 {
		t.Errorf("before any call there are the processes %q, and %+v", processesOf(h), p)
	}
	own := text(first(h), "odd_ask", `{}`)
	awaitEnd(h, own)
	if !slices.Contains(journal(h, "default"), "input closed") {
		t.Error("the server had no chance to end by itself")
	}
	if text(first(h), "odd_ask", `{}`) == own {
		t.Error("the same process answered")
	}
}

func TestProcessesHaveALimit(t *testing.T) {
	t.Parallel()
	h := startOdd(t, tenants+odd(t, "", `max_processes = 1`))
	mine, theirs := first(h), of(h, "beta")
	own := text(mine, "odd_ask", `{}`)
	held := later(mine, "odd_ask", do("hold", "go"))
	awaitJournal(h, "default", do("hold", "go"))
	contains(t, theirs.Expect(call.ProviderBusy, harness.HTTP, "odd_act", `{}`).Message, "its most processes, 1")
	h.Write("control/go", "now")
	if a := <-held; a.Code != "" {
		t.Errorf("the held call: %s", a)
	}
	if text(theirs, "odd_act", `{}`) == own {
		t.Error("the tenants share a server")
	}
	awaitEnd(h, own)
}

func TestTenantsShareAProcessOnlyIfTold(t *testing.T) {
	t.Parallel()
	h := startOdd(t, tenants+odd(t, "", `per_tenant = false`))
	if mine, theirs := text(first(h), "odd_ask", `{}`), text(of(h, "beta"), "odd_ask", `{}`); mine != theirs || len(processesOf(h)) != 3 {
		t.Errorf("the servers are %s and %s, among %q", mine, theirs, processesOf(h))
	}
}

func TestAServerReadsOnlyItsOwnState(t *testing.T) {
	t.Parallel()
	needSandbox(t)
	h := startOdd(t, tenants+odd(t, ""))
	mine, theirs := first(h), of(h, "beta")
	own := filepath.Join(h.DataDir, "plugins/tenants/odd/default/journal")
	contains(t, text(mine, "odd_ask", do("read", own)), `"do":"read"`)
	for _, path := range []string{own, "plugins.hcl", "data/first.key"} {
		contains(t, text(theirs, "odd_ask", do("read", path)), "permission denied")
	}
}

func TestAReloadFollowsAReplacedScript(t *testing.T) {
	t.Parallel()
	h := harness.New(t, tenants+block("odd", fmt.Sprintf(`command = ["sh", "start.sh", %q, "control"]`, harness.Build(t, "host/e2e/mcpservers/odd"))))
	setTools(h, ask)
	h.Write("start.sh", `exec "$@"`)
	h.Start()
	before := text(first(h), "odd_ask", `{}`)
	if h.Reload(); text(first(h), "odd_ask", `{}`) != before {
		t.Error("a reload with no change replaced the server")
	}
	h.Write("start.sh", `TOKEN=edited exec "$@"`)
	h.Reload()
	if got := text(first(h), "odd_ask", do("reply", `"result":{"structuredContent":{"text":"TOKEN"}}`)); got != "edited" {
		t.Errorf("got %q", got)
	}
}
