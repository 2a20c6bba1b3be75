//go:build linux

// Package operating tests the built binary as its operator meets it.
package operating

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/caphost/caphost/host/internal/harness"
	"github.com/caphost/caphost/host/internal/harness/must"
	"github.com/caphost/caphost/sdk/hosting/testenv"
)

func TestMain(m *testing.M) {
	if len(os.Args) > 2 && os.Args[1] == withoutLandlock {
		panic(execWithoutLandlock(os.Args[2:]))
	}
	_ = flag.Set("test.parallel", "6") // These tests mostly wait. The command line overrides it.
	os.Exit(m.Run())
}

// plain is a host with one provider of echo.
var plain = harness.Fixture("one") + harness.Everyone

func labelled(name, label string, lines ...string) string {
	return harness.Fixture(name, append(lines, fmt.Sprintf("settings { label = %q }", label))...)
}

func to(provider string) string { return fmt.Sprintf(`{"provider":%q}`, provider) }

func contains(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("want %q in:\n%s", part, text)
		}
	}
}

// until waits for done, and fails the test with what if it does not come.
func until(t testing.TB, what string, done func() bool) {
	t.Helper()
	testenv.Eventually(t, func() error {
		if !done() {
			return fmt.Errorf("waiting until %s", what)
		}
		return nil
	})
}

// exits runs a command that must end with code, and returns its standard error.
func exits(h *harness.Host, code int, args ...string) string {
	h.T.Helper()
	out := h.Try(args...)
	if out.Code != code || out.Stdout != "" {
		h.T.Errorf("caphost %s: want exit %d and no result, got %+v", strings.Join(args, " "), code, out)
	}
	return out.Stderr
}

// label returns the label setting of the process that answers for a provider.
func label(c harness.Client, provider string) string {
	c.Host.T.Helper()
	return must.Decode[struct{ Label string }](c.Host.T, c.Expect("", harness.HTTP, "echo", to(provider)).Result).Label
}

// copyProgram uses cp, since a file that this process had open for writing
// during another test's fork could not be executed.
func copyProgram(t testing.TB, from, to string) {
	t.Helper()
	must.Succeed(t, exec.Command("cp", "-p", from, to).Run())
}

// load calls echo over HTTP and MCP until stopped, and fails the test for any
// call that does not succeed.
type load struct {
	t       testing.TB
	calls   atomic.Int64
	stopped atomic.Bool
	callers sync.WaitGroup
}

func newLoad(t testing.TB) *load {
	l := &load{t: t}
	t.Cleanup(func() { l.stop() })
	return l
}

func (l *load) add(c harness.Client, arguments string, pause time.Duration) {
	l.callers.Go(func() {
		for i := 0; !l.stopped.Load(); i++ {
			// A connection that was kept would count as a descriptor of the host's.
			a, err := c.Try(harness.Transports[i%len(harness.Transports)], "echo", arguments, "Connection", "close")
			if err != nil || a.Code != "" {
				l.t.Errorf("under load, %s gave %s (error: %v)", arguments, a, err)
				return
			}
			l.calls.Add(1)
			time.Sleep(pause)
		}
	})
}

// more waits for n further calls.
func (l *load) more(n int64) {
	l.t.Helper()
	n += l.calls.Load()
	until(l.t, "the load has run", func() bool { return l.calls.Load() >= n || l.t.Failed() })
}

func (l *load) stop() (calls int64) {
	l.stopped.Store(true)
	l.callers.Wait()
	return l.calls.Load()
}

// procStatus returns a field of /proc/PID/status, or "" once the process is reaped.
func procStatus(pid int, field string) string {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, rest, _ := strings.Cut(string(text), "\n"+field+":")
	if words := strings.Fields(rest); len(words) > 0 {
		return words[0]
	}
	return ""
}

func alive(pid int) bool {
	state := procStatus(pid, "State")
	return state != "" && state != "Z"
}

// children includes those that have ended and were not reaped.
func children(parent int) (pids []int) {
	dirs, _ := filepath.Glob("/proc/[0-9]*")
	for _, dir := range dirs {
		if pid, _ := strconv.Atoi(filepath.Base(dir)); procStatus(pid, "PPid") == strconv.Itoa(parent) {
			pids = append(pids, pid)
		}
	}
	return pids
}
