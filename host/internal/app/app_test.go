//go:build unix

package app_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/caphost/caphost/host/internal/app"
	"github.com/caphost/caphost/host/internal/audit"
	"github.com/caphost/caphost/host/internal/call"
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

	// repeat does work until the host stops. Work returns an error when it got
	// no answer, which only a stopping host may cause, and judges an answer itself.
	var rounds []*atomic.Int64
	repeat := func(what string, work func(i int) error) {
		done := new(atomic.Int64)
		rounds = append(rounds, done)
		workers.Go(func() {
			for i := 0; ctx.Err() == nil; i++ {
				if err := work(i); err != nil && ctx.Err() == nil {
					t.Errorf("%s: %v", what, err)
				}
				done.Add(1)
				time.Sleep(10 * time.Millisecond) // Leaves the machine to other tests.
			}
		})
	}
	answered := map[string]*atomic.Int64{"steady": {}, "victim": {}}
	callEcho := func(provider, more string, excused ...call.Code) {
		arguments := fmt.Sprintf(`{"provider":%q%s}`, provider, more)
		repeat(arguments, func(i int) error {
			a, err := h.Client().Try(harness.Transports[i%len(harness.Transports)], "echo", arguments)
			switch {
			case err != nil:
			case a.Code == "" && a.Execution.Provider == provider:
				answered[provider].Add(1)
			case !slices.Contains(excused, a.Code):
				t.Errorf("%s gave %s", arguments, a)
			}
			return err
		})
	}
	callEcho("steady", "")
	callEcho("steady", `,"do":"sleep","millis":100`)
	callEcho("steady", `,"do":"steady:children"`)
	callEcho("victim", "", call.ProviderUnavailable, call.OutcomeUnknown)
	repeat("tools/list", func(int) error {
		r, err := h.Client().RPC(harness.MCP202607, "tools/list", "", "")
		if err == nil && (r.Status != http.StatusOK || !strings.Contains(string(r.Body), `"enum":["steady"`)) {
			t.Errorf("tools/list gave %d %s", r.Status, r.Body)
		}
		return err
	})
	repeat("status", func(int) error {
		s, err := control.Client{DataDir: h.DataDir}.Status(ctx)
		if err == nil && ctx.Err() == nil && (s.Config.Problem != "" || len(s.Providers) != 4 || !s.Providers[0].Available) {
			t.Errorf("the status is %+v", s)
		}
		return err
	})

	for n, killed := 1, 0; n <= 6; n++ {
		h.Write("plugins.hcl", version(n))
		reload <- syscall.SIGHUP
		if n%2 == 0 {
			killed = h.AwaitProvider("victim", func(p status.Provider) bool { return p.PID != 0 && p.PID != killed }).PID
			must.Succeed(t, syscall.Kill(killed, syscall.SIGKILL))
		}
		h.AwaitProvider(fmt.Sprint("passing-", n), nil)
		// Every worker gets on in every version, and the victim answers again.
		for i, count := range append(rounds, answered["victim"]) {
			before := count.Load()
			testenv.Eventually(t, func() error {
				if count.Load() == before {
					return fmt.Errorf("in version %d, count %d stays at %d", n, i, before)
				}
				return nil
			})
		}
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
	if ran := int64(len(h.Journal("steady"))); counted != answered["steady"].Load() || ran != counted {
		t.Errorf("%d calls were answered, %d ran and %d were counted", answered["steady"].Load(), ran, counted)
	}
}
