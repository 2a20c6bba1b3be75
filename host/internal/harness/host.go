// Package harness runs the built binary for tests, as an operator would, and
// calls it as a client would. Start at Start; fixture is a plugin that does
// whatever a call asks of it.
package harness

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/caphost/caphost/host/internal/control"
	"github.com/caphost/caphost/host/internal/harness/must"
	"github.com/caphost/caphost/host/internal/status"
	"github.com/caphost/caphost/host/internal/store"
	"github.com/caphost/caphost/sdk/hosting/testenv"
)

// Everyone is the block of a tenant "default" that may call everything.
const Everyone = "\ntenant \"default\" { allow = [\"*\"] }\n"

// Host is one installation, whose process can be started and ended many times.
// Its fields may be changed while it is not running.
type Host struct {
	T       testing.TB
	Program string
	// Dir holds plugins.hcl, and is where commands run.
	Dir     string
	DataDir string
	// Env is all that the host and its commands are given. It sends every
	// request for the internet to a proxy on loopback that refuses it.
	Env []string
	// Prepare, if set, may change the host's command before each start.
	Prepare func(*exec.Cmd)

	url    atomic.Pointer[string]
	cmd    *exec.Cmd
	exited chan struct{}
}

// Start returns a ready host with the given plugins.hcl and NAME=value
// variables. It listens on a free port, and ends with the test.
func Start(t testing.TB, hcl string, env ...string) *Host {
	t.Helper()
	h := New(t, hcl, env...)
	h.Start()
	return h
}

// New is Start without starting.
func New(t testing.TB, hcl string, env ...string) *Host {
	t.Helper()
	dir := t.TempDir()
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadGateway) }))
	t.Cleanup(proxy.Close)
	h := &Host{T: t, Program: Caphost(t), Dir: dir, DataDir: filepath.Join(dir, "data"), Env: append([]string{
		"PATH=" + os.Getenv("PATH"), "HTTP_PROXY=" + proxy.URL, "HTTPS_PROXY=" + proxy.URL,
		"CAPHOST_SERVER__LISTEN=127.0.0.1:0", "FIXTURE=" + Build(t, "host/internal/harness/fixture"),
	}, env...)}
	h.Write("plugins.hcl", hcl)
	t.Cleanup(func() {
		h.Kill()
		if log := h.Log(); t.Failed() {
			t.Logf("the end of the host's log:\n%s", log[max(len(log)-6000, 0):])
		}
	})
	return h
}

// FreeAddress returns a loopback address on which nothing listened a moment ago.
func FreeAddress(t testing.TB) *net.TCPAddr {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must.Succeed(t, err)
	must.Succeed(t, listener.Close())
	return listener.Addr().(*net.TCPAddr)
}

// Write replaces a file in Dir in one step, and returns its path.
func (h *Host) Write(name, text string) string {
	h.T.Helper()
	path := filepath.Join(h.Dir, name)
	must.Succeed(h.T, os.MkdirAll(filepath.Dir(path), 0o755))
	must.Succeed(h.T, os.WriteFile(path+".new", []byte(text), 0o644))
	must.Succeed(h.T, os.Rename(path+".new", path))
	return path
}

// Launch starts the process without waiting for it to be ready.
func (h *Host) Launch() {
	h.T.Helper()
	cmd := h.Cmd("serve")
	stdout, err := os.Create(filepath.Join(h.Dir, "stdout"))
	must.Succeed(h.T, err)
	defer func() { _ = stdout.Close() }()
	log, err := os.OpenFile(filepath.Join(h.Dir, "log"), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o644)
	must.Succeed(h.T, err)
	defer func() { _ = log.Close() }()
	if cmd.Stdout, cmd.Stderr = stdout, log; h.Prepare != nil {
		h.Prepare(cmd)
	}
	must.Succeed(h.T, cmd.Start())
	exited := make(chan struct{})
	h.cmd, h.exited = cmd, exited
	go func() {
		_ = cmd.Wait()
		close(exited)
	}()
}

// Start starts the process and waits until it is ready.
func (h *Host) Start() {
	h.T.Helper()
	h.Launch()
	h.Await(func(s status.Host) bool { return s.Ready && strings.Contains(h.Greeting(), "mcp.json") })
}

// Await waits until the host's status satisfies done, and returns it.
func (h *Host) Await(done func(status.Host) bool) (s status.Host) {
	h.T.Helper()
	testenv.Eventually(h.T, func() (err error) {
		select {
		case <-h.exited:
			h.T.Fatalf("the host exited: %s", h.cmd.ProcessState)
		default:
		}
		ctx, cancel := context.WithTimeout(context.Background(), 20*time.Second)
		defer cancel()
		if s, err = (control.Client{DataDir: h.DataDir}).Status(ctx); err != nil {
			return err
		}
		if url := s.URL; url != "" {
			h.url.Store(&url)
		}
		if !done(s) {
			return fmt.Errorf("the status is %+v", s)
		}
		return nil
	})
	return s
}

// Status returns what "caphost status" would.
func (h *Host) Status() status.Host {
	h.T.Helper()
	return h.Await(func(status.Host) bool { return true })
}

// AwaitProvider waits until the named provider satisfies done, which may be nil.
func (h *Host) AwaitProvider(name string, done func(status.Provider) bool) (found status.Provider) {
	h.T.Helper()
	h.Await(func(s status.Host) bool {
		for _, found = range s.Providers {
			if found.Name == name {
				return done == nil || done(found)
			}
		}
		return false
	})
	return found
}

// Settle waits until no call is in flight and both consumers have every event.
func (h *Host) Settle() {
	h.T.Helper()
	h.Await(func(s status.Host) bool {
		return s.InFlight == 0 && !s.Ledger.Unavailable && s.Events.Backlog == store.Backlog{}
	})
}

// Reconfigure replaces plugins.hcl, sends SIGHUP, and returns how the reload
// went. The host notices the change too, so one more reload soon follows.
func (h *Host) Reconfigure(hcl string) status.Config {
	h.T.Helper()
	h.Write("plugins.hcl", hcl)
	h.Reload() // This may have been one that began before the write.
	return h.Reload()
}

// Reload sends SIGHUP and waits for a reload to end.
func (h *Host) Reload() status.Config {
	h.T.Helper()
	before := h.Status().Config.Reloads
	h.Signal(syscall.SIGHUP)
	return h.Await(func(s status.Host) bool { return s.Config.Reloads > before }).Config
}

// Series returns the lines of /metrics that are samples. The host must have an admin listener.
func (h *Host) Series() []string {
	h.T.Helper()
	request := must.Get(http.NewRequest(http.MethodGet, h.Status().AdminURL+"/metrics", nil))
	request.Header.Set("Authorization", "Bearer "+strings.TrimSpace(h.read(filepath.Join(h.DataDir, "admin.key"))))
	response, err := httpClient.Do(request)
	must.Succeed(h.T, err)
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		h.T.Fatalf("/metrics answered %s", response.Status)
	}
	return slices.DeleteFunc(slices.Collect(strings.Lines(string(must.Get(io.ReadAll(response.Body))))), func(line string) bool { return line[0] == '#' })
}

// URL returns where the host last listened, which changes at each start.
func (h *Host) URL() string { return *h.url.Load() }

// PID returns the id of the latest process.
func (h *Host) PID() int { return h.cmd.Process.Pid }

// Signal signals the host.
func (h *Host) Signal(s os.Signal) {
	h.T.Helper()
	must.Succeed(h.T, h.cmd.Process.Signal(s))
}

// Kill is kill -9, and waits. It does nothing to a host that is not running.
func (h *Host) Kill() {
	if h.cmd != nil {
		_ = h.cmd.Process.Kill()
		<-h.exited
	}
}

// Stop sends SIGTERM, and expects a clean exit.
func (h *Host) Stop() {
	h.T.Helper()
	h.Signal(syscall.SIGTERM)
	if code := h.Wait(); code != 0 {
		h.T.Fatalf("the host exited with %d", code)
	}
}

// Wait returns the host's exit code once it has ended.
func (h *Host) Wait() int {
	h.T.Helper()
	select {
	case <-h.exited:
	case <-time.After(2 * time.Minute):
		h.T.Fatal("the host did not exit")
	}
	return h.cmd.ProcessState.ExitCode()
}

func (h *Host) read(path string) string {
	text, _ := os.ReadFile(path) // What is missing is empty.
	return string(text)
}

// Log returns the standard error of all the host's runs.
func (h *Host) Log() string { return h.read(filepath.Join(h.Dir, "log")) }

// Greeting returns the standard output of the latest run.
func (h *Host) Greeting() string { return h.read(filepath.Join(h.Dir, "stdout")) }
