//go:build unix

package app_test

import (
	"context"
	"fmt"
	"io"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/caphost/caphost/host/internal/app"
	"github.com/caphost/caphost/host/internal/audit"
	"github.com/caphost/caphost/host/internal/config"
	"github.com/caphost/caphost/host/internal/control"
	"github.com/caphost/caphost/host/internal/harness"
	"github.com/caphost/caphost/host/internal/harness/must"
	"github.com/caphost/caphost/host/internal/status"
	"github.com/caphost/caphost/host/internal/usage"
	"github.com/caphost/caphost/sdk/hosting/testenv"
)

// The built binary has no race detector, so this puts the real wiring under one.
func TestCallsReloadsKillsAndADrainAtOnce(t *testing.T) {
	version := func(n int) string {
		block := func(name string, lines ...string) string {
			// The sandbox's launcher would be this test's own binary.
			return harness.Fixture(name, append(lines, "sandbox { enabled = false }")...)
		}
		return block("steady", fmt.Sprintf("settings { label = \"%d\" }", n), fmt.Sprintf("concurrency = %d", 8+n), `calls = ["*"]`) +
			block("victim", `cache_ttl = "50ms"`) + block("switched", fmt.Sprintf("enabled = %t", n%2 == 0)) + block(fmt.Sprint("passing-", n)) +
			fmt.Sprintf("docs { search = %t }\nlog { level = %q }", n%2 == 0, []string{"debug", "info"}[n%2]) + harness.Everyone
	}
	h := harness.New(t, version(0))
	options := config.Options{File: h.Write("plugins.hcl", version(0)), Environ: h.Env}
	ctx, stop := context.WithCancel(t.Context())
	reload, serving := make(chan os.Signal), make(chan struct{})
	var served error
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		served = app.Serve(ctx, app.Options{
			Load: func() (*config.Config, error) { return config.Load(options) },
			Log:  io.Discard, Reload: reload, Serving: func(app.Welcome) { close(serving) },
		})
	}()
	var workers sync.WaitGroup
	defer func() { stop(); <-ended; workers.Wait() }()
	select {
	case <-serving:
	case <-ended:
		t.Fatal(served)
	}
	h.Await(func(s status.Host) bool { return s.Ready })

	repeat := func(work func(i int)) {
		workers.Go(func() {
			for i := 0; ctx.Err() == nil; i++ {
				work(i)
				time.Sleep(10 * time.Millisecond)
			}
		})
	}
	var answered atomic.Int64
	for _, arguments := range []string{
		`{"provider":"steady"}`, `{"provider":"steady","do":"sleep","millis":100}`, `{"provider":"steady","do":"steady:children"}`,
	} {
		repeat(func(i int) {
			a, err := h.Client().Try(harness.Transports[i%len(harness.Transports)], "echo", arguments)
			if err == nil && a.Code == "" {
				answered.Add(1)
			} else if err == nil || ctx.Err() == nil { // Only a stopping host may turn a call away.
				t.Errorf("%s gave %s (error: %v)", arguments, a, err)
			}
		})
	}
	repeat(func(int) { _, _ = h.Client().Try(harness.HTTP, "echo", `{"provider":"victim"}`) })
	repeat(func(int) { _, _ = h.Client().RPC(harness.MCP202607, "tools/list", "", "") })
	repeat(func(int) { _, _ = control.Client{DataDir: h.DataDir}.Status(ctx) })

	for n, killed := 1, 0; n <= 6; n++ {
		h.Write("plugins.hcl", version(n))
		reload <- syscall.SIGHUP
		if n%2 == 0 {
			killed = h.AwaitProvider("victim", func(p status.Provider) bool { return p.PID != 0 && p.PID != killed }).PID
			must.Succeed(t, syscall.Kill(killed, syscall.SIGKILL))
		}
		h.AwaitProvider(fmt.Sprint("passing-", n), nil)
		enough := answered.Load() + 10
		testenv.Eventually(t, func() error {
			if answered.Load() < enough {
				return fmt.Errorf("only %d calls were answered", answered.Load())
			}
			return nil
		})
	}
	h.Write("plugins.hcl", version(7))
	reload <- syscall.SIGHUP // The stop comes in the middle of this one.
	stop()
	<-ended
	must.Succeed(t, served)
	workers.Wait()

	if _, err := syscall.Wait4(-1, nil, syscall.WNOHANG, nil); err != syscall.ECHILD {
		t.Errorf("a plugin outlived the host (error: %v)", err)
	}
	cfg, err := config.Load(options)
	must.Succeed(t, err)
	s, err := app.OpenStore(t.Context(), cfg, false)
	must.Succeed(t, err)
	defer s.Close()
	_, err = audit.Verify(t.Context(), s)
	must.Succeed(t, err)
	rows, err := s.Usage(t.Context(), usage.Filter{})
	must.Succeed(t, err)
	var counted int64
	for _, row := range rows {
		if row.Provider == "steady" {
			counted += row.Calls
		}
	}
	if ran := int64(len(h.Journal("steady"))); counted != answered.Load() || ran != counted {
		t.Errorf("%d calls were answered, %d ran and %d were counted", answered.Load(), ran, counted)
	}
}
