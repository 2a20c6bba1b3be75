//go:build linux

package operating

import (
	"fmt"
	"net"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/harness"
	"github.com/caphost/caphost/host/internal/harness/must"
	"github.com/caphost/caphost/host/internal/status"
	"github.com/caphost/caphost/sdk/hosting/testenv"
)

func rogue(name, way, sandbox string) string {
	return fmt.Sprintf("plugin %q {\n command = [env(\"ROGUE\"), %q]\n sandbox {\n%s\n}\n}\n", name, way, sandbox)
}

func startRogues(t *testing.T, hcl string, env ...string) *harness.Host {
	return harness.Start(t, hcl+plain, append(env, "ROGUE="+harness.Build(t, "host/e2e/operating/rogue"))...)
}

// misbehave has a rogue do what it does, and returns its result's text.
func misbehave(t *testing.T, h *harness.Host, want call.Code, provider, text string) string {
	t.Helper()
	a, err := h.Client().Try(harness.HTTP, "misbehave", fmt.Sprintf(`{"provider":%q,"text":%q}`, provider, text))
	if err != nil || a.Code != want {
		t.Fatalf("want %q, got %s (error: %v)", want, a, err)
	}
	if want != "" {
		return a.Message
	}
	return must.Decode[struct{ Text string }](t, a.Result).Text
}

func needSandbox(t *testing.T, h *harness.Host) {
	if s := h.Status().Sandbox; !s.Enforced {
		testenv.Missing(t, "needs the sandbox, which is "+s.String())
	}
}

func TestNoPluginTakesAnotherDown(t *testing.T) {
	t.Parallel()
	began := time.Now()
	h := startRogues(t, rogue("frozen", "freeze", "")+rogue("crashing", "crash", "")+rogue("eating", "eat", `memory = "256MiB"`)+
		rogue("flooding", "flood", "")+rogue("parent", "orphan", "")+rogue("giant", "giant", `memory = "2GiB"`)+
		`plugin "absent" { command = ["./absent"] }`)
	l, healthy := newLoad(t), h.AwaitProvider("one", nil)
	l.add(h.Client(), `{}`, 30*time.Millisecond)
	l.more(20)
	peak := func() int { kB, _ := strconv.Atoi(procStatus(h.PID(), "VmHWM")); return kB >> 10 }
	before := peak()
	replaced := func(old status.Provider) status.Provider {
		return h.AwaitProvider(old.Name, func(p status.Provider) bool { return p.Available && p.PID != old.PID && !alive(old.PID) })
	}

	var all sync.WaitGroup
	for name, test := range map[string]func(*testing.T, status.Provider){
		"frozen": func(t *testing.T, p status.Provider) {
			// Were it not replaced, the call would end at its own deadline, which is later.
			misbehave(t, h, call.OutcomeUnknown, p.Name, "")
			contains(t, replaced(p).LastExit, "stopped answering health checks")
			if strings.Contains(h.Log(), "no answer by the deadline") {
				t.Error("the call's deadline passed first")
			}
		},
		"crashing": func(t *testing.T, p status.Provider) {
			p = h.AwaitProvider(p.Name, func(p status.Provider) bool { return p.Restarts >= 5 })
			// The pauses double from 250 ms.
			if took, least := time.Since(began), 250*time.Millisecond*(1<<p.Restarts-1); took < least {
				t.Errorf("%d restarts in %s", p.Restarts, took)
			}
			contains(t, h.Log(), "panic: on purpose")
		},
		"eating": func(t *testing.T, p status.Provider) {
			needSandbox(t, h)
			misbehave(t, h, call.OutcomeUnknown, p.Name, "")
			contains(t, replaced(p).LastExit, "it exited") // Its words depend on which allocation fails.
		},
		"flooding": func(t *testing.T, p status.Provider) {
			misbehave(t, h, "", p.Name, "")
			until(t, "lines are dropped", func() bool { return strings.Contains(h.Log(), "the plugin logs more than") })
		},
		"parent": func(t *testing.T, p status.Provider) {
			child, _ := strconv.Atoi(misbehave(t, h, "", p.Name, ""))
			if !alive(child) {
				t.Fatal("it has no child")
			}
			must.Succeed(t, syscall.Kill(p.PID, syscall.SIGKILL))
			replaced(p)
			until(t, "the child is gone", func() bool { return !alive(child) })
		},
		"giant": func(t *testing.T, p status.Provider) {
			contains(t, misbehave(t, h, call.ProviderFailed, p.Name, ""), "over the limit")
		},
		"absent": func(t *testing.T, p status.Provider) {
			misbehave(t, h, call.ProviderUnavailable, p.Name, "")
			contains(t, h.Run("status"), "absent does not exist")
		},
	} {
		p := h.AwaitProvider(name, nil)
		all.Go(func() { t.Run(name, func(t *testing.T) { test(t, p) }) })
	}
	all.Wait()

	l.stop()
	if now := h.AwaitProvider("one", nil); now.PID != healthy.PID {
		t.Errorf("the healthy plugin was restarted: %+v", now)
	}
	after, log := peak(), len(h.Log())
	t.Logf("the host's peak memory went from %d to %d MiB, and its log is %d kB", before, after, log>>10)
	if after > before+64 { // room for caches that fill, and for the garbage collector
		t.Errorf("the host's peak memory went from %d to %d MiB", before, after)
	}
	if most := (2000 + 250*int(time.Since(began).Seconds())) * 200; log > most {
		t.Errorf("the log has %d bytes, where its rate allows %d", log, most)
	}
}

func TestAPluginThatNeverStartsHoldsUpNeitherCallsNorAStop(t *testing.T) {
	t.Parallel()
	h := harness.New(t, `plugin "silent" { command = ["sleep", "300"] }`+plain)
	h.Launch()
	h.AwaitProvider("one", func(p status.Provider) bool { return p.Available })
	h.Client().Expect("", harness.HTTP, "echo", `{}`)
	pids := children(h.PID())
	h.Stop()
	if len(pids) != 2 || slices.ContainsFunc(pids, alive) || strings.Contains(h.Log(), "did not finish its handshake") {
		t.Errorf("the host waited for the plugin, or left one of %v", pids)
	}
}

func TestNothingOutlivesTheHost(t *testing.T) {
	t.Parallel()
	for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGKILL} {
		h := startRogues(t, rogue("parent", "orphan", ""))
		child, _ := strconv.Atoi(misbehave(t, h, "", "parent", ""))
		pids := append(children(h.PID()), child)
		must.Succeed(t, syscall.Kill(h.AwaitProvider("one", nil).PID, syscall.SIGSTOP))
		h.Signal(signal)
		h.Wait()
		until(t, "all has ended after "+signal.String(), func() bool { return !slices.ContainsFunc(pids, alive) })
	}
}

func TestTheSandboxHoldsInARunningHost(t *testing.T) {
	t.Parallel()
	tcp, err := net.Listen("tcp", "127.0.0.1:0")
	must.Succeed(t, err)
	defer tcp.Close()
	shared := t.TempDir()
	h := startRogues(t, rogue("online", "try", fmt.Sprintf("read = [%q]", shared))+rogue("offline", "try", "network = false")+
		rogue("free", "try", "enabled = false"), "HOST_SECRET=s")
	needSandbox(t, h)
	data := func(name string) string { return filepath.Join(h.DataDir, name) }
	host, other, file := strconv.Itoa(h.PID()), strconv.Itoa(h.AwaitProvider("one", nil).PID), h.Write("notes.txt", "notes")
	const allowed, denied, forbidden = "<nil>", "permission denied", "operation not permitted"
	try := func(provider, line, want string) {
		t.Helper()
		if got := misbehave(t, h, "", provider, line); !strings.HasSuffix(got, want) {
			t.Errorf("%s: %s gave %s; want %s", provider, line, got, want)
		}
	}

	closed := []string{
		"read " + filepath.Join(h.Dir, "plugins.hcl"), "read " + data("caphost.db"), "read " + data("first.key"),
		"read " + h.StateFile("one", "journal"), "read /proc/" + host + "/environ", "read " + file,
		"write " + file, "write " + data("new"), "write " + h.StateFile("one", "new"), "write " + filepath.Join(shared, "table"),
	}
	if len(h.Status().Sandbox.Gaps) == 0 {
		closed = append(closed, "unix "+data("control.sock"))
	}
	for _, line := range closed {
		try("online", line, denied)
		try("free", line, allowed) // So it is the sandbox that refuses.
	}
	for _, line := range []string{"signal " + host, "signal " + other, "chmod " + file, "setsid"} {
		try("online", line, forbidden)
	}
	for _, network := range []string{"tcp ", "udp "} {
		try("online", network+tcp.Addr().String(), allowed)
		try("offline", network+tcp.Addr().String(), forbidden)
	}
	try("online", "read "+filepath.Join(shared, "table"), allowed)
	try("online", "write "+h.StateFile("online", "cache"), allowed)
	try("online", "getenv PATH", allowed)
	try("free", "getenv HOST_SECRET", "not set")

	h.Client().Expect("", harness.HTTP, "echo", `{}`)
	if table := h.Run("status"); strings.Count(table, "(no sandbox)") != 1 {
		t.Errorf("one plugin has no sandbox, but status says:\n%s", table)
	}
}

func TestAnUnhealthyPluginIsPassedOverUntilItRecovers(t *testing.T) {
	t.Parallel()
	h := harness.Start(t, plain+harness.Fixture("two"))
	pid := h.AwaitProvider("one", nil).PID
	answers := func(want string) {
		t.Helper()
		if got := h.Client().Expect("", harness.HTTP, "echo", `{}`).Execution.Provider; got != want {
			t.Errorf("%s answered, not %s", got, want)
		}
	}
	flag := h.Write("data/plugins/state/one/unhealthy", "")
	h.AwaitProvider("one", func(p status.Provider) bool { return !p.Available })
	contains(t, h.Run("status"), "it was told to be unhealthy")
	answers("two")
	must.Succeed(t, syscall.Unlink(flag))
	h.AwaitProvider("one", func(p status.Provider) bool { return p.Available && p.PID == pid })
	answers("one")
}
