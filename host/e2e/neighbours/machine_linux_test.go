package neighbours

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/caphost/caphost/host/internal/disk"
	"github.com/caphost/caphost/host/internal/harness"
	"github.com/caphost/caphost/host/internal/harness/must"
	"github.com/caphost/caphost/host/internal/status"
	"github.com/caphost/caphost/host/internal/supervisor"
	"github.com/caphost/caphost/sdk/hosting/testenv"
)

const diskSize = 448 << 20

// onSmallDisk moves a host's data folder to a file system of its own.
func onSmallDisk(t testing.TB, h *harness.Host) (mount string) {
	mount = t.TempDir()
	if err := syscall.Mount("tmpfs", mount, "tmpfs", 0, fmt.Sprint("size=", diskSize)); err != nil {
		testenv.Missing(t, "the right to mount a file system")
	}
	t.Cleanup(func() {
		h.Kill()
		must.Succeed(t, syscall.Unmount(mount, syscall.MNT_DETACH))
	})
	h.DataDir, h.Env = filepath.Join(mount, "data"), append(h.Env, "CAPHOST_DATA_DIR="+filepath.Join(mount, "data"))
	return mount
}

func failing(s status.Host, task string) bool {
	for _, state := range s.Upkeep {
		if string(state.Task) == task {
			return state.Problem != ""
		}
	}
	return false
}

var fillsTheDisk = load{name: "fills the disk", connections: 8, path: "/v1/capabilities/make", body: `{"provider":"bulk","size":4000000}`}

// recovers shortens retention, and nothing else.
func recovers(t *testing.T, h *harness.Host, a harness.Client) {
	ledger := filepath.Join(h.DataDir, "caphost.db")
	full := disk.Used(ledger)
	h.Reconfigure(must.Read(t, h.Dir, "plugins.hcl") + "\nledger { retention = \"2s\" }\n")
	h.Await(func(s status.Host) bool { return disk.Used(ledger) < full/4 && !s.Disk.Low() })
	a.Expect("", harness.HTTP, "make", `{"size":1000000}`)
}

func TestATenantThatFillsTheDiskIsRefusedAlone(t *testing.T) {
	h := newHost(t, "")
	onSmallDisk(t, h)
	h.Start()
	a, b := h.NewClient("a0"), watch(h.NewClient("b"))
	for _, size := range []string{"4000000", "60000"} { // Small ones must not get around it.
		l := fillsTheDisk
		l.body = strings.Replace(l.body, "4000000", size, 1)
		r := l.start(a)
		h.Await(func(s status.Host) bool { return r.seen()["overloaded"] > 100 && failing(s, "disk") || t.Failed() })
		b.served(6)
		r.stop()
	}
	unharmed(h)
	b.stop()
	a.Books()
	b.Books()
	recovers(t, h, a)
}

func TestAHostRecoversFromADiskThatSomethingElseFilled(t *testing.T) {
	h := newHost(t, "")
	mount := onSmallDisk(t, h)
	h.Start()
	a := h.NewClient("a0")
	for range 24 {
		a.Expect("", harness.HTTP, "make", `{"size":8000000}`)
	}
	h.Kill()
	other := must.Get(os.Create(filepath.Join(mount, "other")))
	for _, err := other.Write(filler); err == nil; {
		_, err = other.Write(filler)
	}
	must.Succeed(t, other.Close())
	h.Start()
	h.NewClient("b").Expect("", harness.HTTP, "make", `{}`)
	recovers(t, h, a)
}

func TestAPluginThatFillsItsFolderIsStoppedAlone(t *testing.T) {
	h := newHost(t, bulk(t, "hoarder")+bulk(t, "capped", `max_state = "8MiB"`))
	onSmallDisk(t, h)
	h.Start()
	a, b := h.NewClient("a0"), watch(h.NewClient("b"))
	for name, limit := range map[string]string{"hoarder": "112 MiB", "capped": "8 MiB"} {
		a.Expect("", harness.HTTP, "make", `{"hoard":true,"provider":"`+name+`"}`)
		p := h.AwaitProvider(name, func(p status.Provider) bool { return p.Restarts > 0 && p.State == supervisor.Down })
		if !strings.Contains(p.Problem, "its limit of "+limit) {
			t.Errorf("%s: %s", name, p.Problem)
		}
		b.served(6)
		for _, file := range must.Get(filepath.Glob(h.StateFile(name, "hoard-*"))) {
			must.Succeed(t, os.Remove(file))
		}
		h.AwaitProvider(name, func(p status.Provider) bool { return p.Available })
	}
	b.stop()
	b.Books()
}

// withFewFiles has the host start under ulimit -n 1024.
func withFewFiles(h *harness.Host) {
	h.Prepare = func(cmd *exec.Cmd) {
		cmd.Path, cmd.Args = "/bin/sh", append([]string{"sh", "-c", `ulimit -n 1024 && exec "$0" "$@"`}, cmd.Args...)
	}
}

// idle opens connections that send the same text and then nothing.
func idle(t testing.TB, h *harness.Host, n int, text string) {
	for range n {
		conn := must.Get(net.Dial("tcp", strings.TrimPrefix(h.URL(), "http://")))
		t.Cleanup(func() { _ = conn.Close() })
		if _, _ = io.WriteString(conn, text); strings.HasSuffix(text, "\r\n\r\n") {
			_, _ = conn.Read(make([]byte, 1))
		}
	}
}

func TestIdleConnectionsKeepNobodyOut(t *testing.T) {
	t.Parallel()
	h := newHost(t, "")
	withFewFiles(h)
	h.Start()
	b := watch(h.NewClient("b"))
	const request = "GET /v1/usage HTTP/1.1\r\nHost: caphost\r\n"
	for _, text := range []string{"", request, request + "\r\n", request + "Authorization: Bearer " + h.NewClient("a0").Key + "\r\n\r\n"} {
		idle(t, h, 1100, text)
		fresh := must.Get(http.NewRequest(http.MethodGet, h.URL()+"/v1/usage", nil))
		fresh.Close = true
		response, err := harness.Bearer(b.Key).RoundTrip(fresh)
		must.Succeed(t, err)
		if must.Succeed(t, response.Body.Close()); response.StatusCode != http.StatusOK {
			t.Errorf("a new connection of b got %s", response.Status)
		}
	}
	crashed := h.AwaitProvider("kept", func(p status.Provider) bool { return p.Available })
	must.Succeed(t, syscall.Kill(crashed.PID, syscall.SIGKILL))
	h.AwaitProvider("kept", func(p status.Provider) bool { return p.Available && p.PID != crashed.PID })
	if b.served(6); !failing(h.Status(), "connections") || !strings.Contains(h.Log(), "that had shown no key were closed") {
		t.Error("the operator was not told")
	}
}

func TestAPausedHostBlamesNoProvider(t *testing.T) {
	t.Parallel()
	h := harness.Start(t, harness.Fixture("one", `timeout = "2s"`)+harness.Everyone)
	var calls sync.WaitGroup
	for range 8 {
		calls.Go(func() { h.Client().Expect("", harness.HTTP, "echo", `{"do":"hold","text":"it"}`) })
	}
	h.Await(func(status.Host) bool { return len(h.Journal("one")) == 8 })
	h.Signal(syscall.SIGSTOP)
	h.Release("one", "it")
	time.Sleep(4500 * time.Millisecond) // beyond the calls' deadline, and a health check's
	h.Signal(syscall.SIGCONT)
	calls.Wait()

	// When the whole machine is paused, it is the plugin that finds its time is up.
	for range 8 {
		calls.Go(func() { h.Client().Expect("provider_timeout", harness.HTTP, "echo", `{"do":"timeout"}`) })
	}
	h.Await(func(status.Host) bool { return len(h.Journal("one")) == 16 })
	h.Signal(syscall.SIGSTOP)
	time.Sleep(2500 * time.Millisecond)
	h.Signal(syscall.SIGCONT)
	calls.Wait()
	h.Client().Expect("", harness.HTTP, "echo", `{}`)
	if unharmed(h); !strings.Contains(h.Log(), "did not run for a while") {
		t.Error("the pause was not logged")
	}
}

func TestAReloadOfManyPluginsKillsNone(t *testing.T) {
	h := newHost(t, "")
	h.Start()
	b := watch(h.NewClient("b"))
	hcl := must.Read(t, h.Dir, "plugins.hcl")
	for i := range 200 {
		hcl += bulk(t, fmt.Sprint("more-", i))
	}
	h.Reconfigure(hcl)
	h.Await(func(s status.Host) bool {
		return len(s.Providers) > 200 && !slices.ContainsFunc(s.Providers, func(p status.Provider) bool { return p.State == supervisor.Starting })
	})
	b.served(6)
	b.stop()
	unharmed(h)
}

func TestUsageGoesOnAfterAConsumersFileWasZeroed(t *testing.T) {
	t.Parallel()
	h := harness.Start(t, harness.Fixture("one")+harness.Everyone)
	h.Client().Expect("", harness.HTTP, "echo", `{}`)
	h.Settle()
	h.Stop()
	file := filepath.Join(h.DataDir, "nats/jetstream/$G/streams/CAPHOST/obs/caphost-usage/o.dat")
	must.Succeed(t, os.WriteFile(file, make([]byte, len(must.Read(t, file))), 0o600))
	h.Start()
	h.Client().Expect("", harness.HTTP, "echo", `{}`)
	if books := h.Client().Books(); len(books.Executions) != 2 {
		t.Errorf("%+v", books)
	}
}
