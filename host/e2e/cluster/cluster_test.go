//go:build unix

// Package cluster tests that what one host promises holds across several.
package cluster

import (
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/caphost/caphost/host/internal/audit"
	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/harness"
	"github.com/caphost/caphost/host/internal/harness/natstest"
	"github.com/caphost/caphost/host/internal/status"
	"github.com/caphost/caphost/host/internal/store/pgtest"
	"github.com/caphost/caphost/host/internal/usage"
	"github.com/caphost/caphost/sdk/hosting/testenv"
)

func ledgerBlock(url, lease string) string {
	return fmt.Sprintf("\nledger {\n  url = %q\n  lease = %q\n}\n", url, lease)
}

// start starts n hosts at the same moment, and waits until they know of each other.
func start(t *testing.T, n int, hcl string) []*harness.Host {
	hosts := make([]*harness.Host, n)
	for i := range hosts {
		hosts[i] = harness.New(t, hcl)
	}
	for _, h := range hosts {
		h.Launch()
	}
	awaitHosts(hosts...)
	return hosts
}

func awaitHosts(hosts ...*harness.Host) {
	for _, h := range hosts {
		h.Await(func(s status.Host) bool { return s.Ready && s.Ledger.Hosts == len(hosts) })
	}
}

// spread makes n calls at once, over all the hosts, and counts their codes.
func spread(hosts []*harness.Host, key string, n int, arguments string) map[call.Code]int {
	var mu sync.Mutex
	var calls sync.WaitGroup
	codes := map[call.Code]int{}
	for i := range n {
		calls.Go(func() {
			a := harness.Client{Host: hosts[i%len(hosts)], Key: key}.Insist(arguments)
			mu.Lock()
			defer mu.Unlock()
			codes[a.Code]++
		})
	}
	calls.Wait()
	return codes
}

func runs(hosts []*harness.Host, provider string) (n int) {
	for _, h := range hosts {
		n += len(h.Journal(provider))
	}
	return n
}

func TestThreeHostsAreOne(t *testing.T) {
	t.Parallel()
	hosts := start(t, 3, ledgerBlock(pgtest.Start(t).Database(t), "1m")+natstest.Start(t, 1).Block("consumers = false")+
		harness.Fixture("first")+harness.Fixture("scarce", `rate_limit = "3/h"`, `max_wait = "0s"`)+`
tenant "acme" { allow = ["echo/first"] }
tenant "metered" {
  allow = ["echo/first"]
  quota = "25/month"
}
tenant "limited" {
  allow      = ["echo/first"]
  rate_limit = "12/h"
}
tenant "hungry" { allow = ["echo/scarce"] }`)
	key := func(tenant string) string { return hosts[0].NewClient(tenant).Key }

	acme := key("acme")
	if codes := spread(hosts, acme, 30, `{"invocation_id":"once"}`); codes[""] != 1 || runs(hosts, "first") != 1 {
		t.Errorf("one id, sent 30 times: %v, with %d runs", codes, runs(hosts, "first"))
	}
	metered := key("metered")
	if codes := spread(hosts, metered, 60, `{}`); codes[""] != 25 || codes[call.QuotaExceeded] != 35 {
		t.Errorf("60 calls on a quota of 25: %v", codes)
	}
	if codes := spread(hosts, key("limited"), 45, `{}`); codes[""] != 12 || codes[call.RateLimited] != 33 {
		t.Errorf("45 calls at a tenant's rate of 12: %v", codes)
	}
	hungry := key("hungry")
	spread(hosts, hungry, 9, `{}`)
	time.Sleep(1100 * time.Millisecond) // A host that had the whole rate would now take another.
	if codes := spread(hosts, hungry, 9, `{}`); codes[call.ProviderBusy] != 9 || runs(hosts, "scarce") != 3 {
		t.Errorf("calls at a provider's rate of 3: %v, with %d runs", codes, runs(hosts, "scarce"))
	}

	// Two processes of each consumer, and none in a host.
	if b := hosts[0].Status().Events.Backlog; b.Usage == 0 || b.Audit == 0 {
		t.Errorf("with no consumer running, the backlog is %+v", b)
	}
	for _, name := range []string{"usage", "audit", "usage", "audit"} {
		consumer := hosts[1].Cmd("consume", name)
		if err := consumer.Start(); err != nil {
			t.Fatal(err)
		}
		defer func() {
			_ = consumer.Process.Kill()
			_ = consumer.Wait()
		}()
	}
	spread(hosts, acme, 90, `{}`)
	hosts[0].Settle()
	reader := harness.Client{Host: hosts[2], Key: metered}
	var total usage.Totals
	for _, row := range harness.List[usage.Row](reader, "/v1/usage") {
		total.Add(row.Totals)
	}
	if logged := harness.List[audit.Entry](reader, "/v1/calls"); total.Units != 25 || len(logged) != 60 {
		t.Errorf("usage is %+v, and the log has %d calls", total, len(logged))
	}
	hosts[2].Run("audit", "verify")

	for line := range strings.Lines(hosts[1].Run("key", "list")) {
		if words := strings.Fields(line); words[1] == "acme" {
			hosts[1].Run("key", "revoke", words[0])
		}
	}
	testenv.Eventually(t, func() error {
		if codes := spread(hosts, acme, 3, `{}`); codes[call.Unauthenticated] != 3 {
			return fmt.Errorf("a revoked key gets %v", codes)
		}
		return nil
	})

	// The last host is left with the whole rate.
	hosts[0].Stop()
	hosts[1].Stop()
	awaitHosts(hosts[2])
	testenv.Eventually(t, func() error {
		if a := (harness.Client{Host: hosts[2], Key: hungry}).Insist(`{}`); a.Code != "" {
			return errors.New(a.String())
		}
		return nil
	})
}

func TestPausedHostCannotOverturnTheVerdict(t *testing.T) {
	t.Parallel()
	hosts := start(t, 2, ledgerBlock(pgtest.Start(t).Database(t), "1s")+natstest.Start(t, 1).Block()+harness.Fixture("first")+
		`server { call_timeout = "5m" }`+harness.Everyone)
	paused := hosts[0].NewClient("default")
	other := harness.Client{Host: hosts[1], Key: paused.Key}
	const arguments = `{"invocation_id":"held","do":"hold","text":"a"}`
	told := make(chan harness.Answer, 1)
	go func() { told <- paused.Insist(arguments) }()
	testenv.Eventually(t, func() error {
		if runs(hosts, "first") == 0 {
			return errors.New("it has not run")
		}
		return nil
	})
	boot := paused.Host.Status().Ledger.Boot
	paused.Host.Signal(syscall.SIGSTOP)
	paused.Host.Release("first", "a") // Its success is waiting when it wakes.
	var verdict harness.Answer
	testenv.Eventually(t, func() error {
		if verdict = other.Insist(arguments); verdict.Code != call.OutcomeUnknown {
			return errors.New(verdict.String())
		}
		return nil
	})
	other.Host.Settle() // It relays the paused host's events too.

	paused.Host.Signal(syscall.SIGCONT)
	if a := <-told; a.Code != call.OutcomeUnknown || fmt.Sprint(*a.Execution) != fmt.Sprint(*verdict.Execution) || runs(hosts, "first") != 1 {
		t.Errorf("its client was told %s after %d runs; the verdict was %s", a, runs(hosts, "first"), verdict)
	}
	awaitHosts(hosts...)
	if a := paused.Insist(`{}`); a.Code != "" && a.Code != call.OutcomeUnknown || paused.Host.Status().Ledger.Boot == boot {
		t.Errorf("under the boot %s: %s", paused.Host.Status().Ledger.Boot, a)
	}
}

func TestNoProviderRunsWhilePostgreSQLIsAway(t *testing.T) {
	t.Parallel()
	server := pgtest.Start(t)
	network := pgtest.NewProxy(t, server.Database(t))
	h := harness.New(t, ledgerBlock(network.URL, "10s")+harness.Fixture("first")+harness.Everyone)
	if out := h.Try("key", "list"); out.Code != 1 || !strings.Contains(out.Stderr, "no ledger") || strings.Contains(out.Stderr, server.Password) {
		t.Errorf("a command before the first serve: %+v", out)
	}
	h.Start()
	known := h.Client()
	for name, outage := range map[string][2]func(){
		"stopped": {server.Stop, func() { _ = server.Resume() }},
		"silent":  {network.Freeze, network.Thaw},
	} {
		unseen := h.NewClient("default")
		if a := known.Insist(`{}`); a.Code != "" {
			t.Fatal(a)
		}
		before := len(h.Journal("first"))
		outage[0]()
		var calls sync.WaitGroup
		for _, c := range []harness.Client{known, unseen} {
			for _, via := range harness.Transports {
				calls.Go(func() {
					began := time.Now()
					if a, err := c.Try(via, "echo", `{}`); err != nil || a.Code != call.LedgerUnavailable {
						t.Errorf("%s, over %s: %s, %v", name, via, a, err)
					}
					t.Logf("%s: refused after %v", name, time.Since(began).Round(time.Millisecond))
				})
			}
		}
		calls.Wait()
		outage[1]()
		if a := unseen.Insist(`{}`); a.Code != "" || len(h.Journal("first")) != before+1 {
			t.Errorf("once it was no longer %s: %s, after %d runs", name, a, len(h.Journal("first"))-before)
		}
	}
	h.Settle()
	if strings.Contains(h.Log(), server.Password) {
		t.Error("the password is in the log")
	}
}

func TestMigrate(t *testing.T) {
	t.Parallel()
	database := ledgerBlock(pgtest.Start(t).Database(t), "1m")
	embedded := harness.Fixture("first") + "\ntenant \"default\" {\n  allow = [\"*\"]\n  quota = \"3/month\"\n}\n"
	h := harness.Start(t, embedded)
	c := h.Client()
	first := c.Expect("", harness.HTTP, "echo", `{"invocation_id":"before","text":"国庆"}`)
	h.Settle()
	refuses := func(want string, args ...string) {
		t.Helper()
		if out := h.Try(args...); out.Code != 1 || !strings.Contains(out.Stderr, want) {
			t.Errorf("caphost %v: want %q, got %+v", args, want, out)
		}
	}
	refuses("set ledger.url", "migrate")
	moved := h.Write("moved.hcl", embedded+database+natstest.Start(t, 1).Block())
	refuses("while its host is stopped", "migrate", "--config", moved)
	c.Expect("", harness.HTTP, "echo", `{}`)
	h.Kill() // Its last events have most likely not been stored.

	if out := h.Try("migrate", "--config", moved); out.Code != 0 || !strings.Contains(out.Stderr, "executions: 2 of 2 rows") {
		t.Fatalf("%+v", out)
	}
	h.Run("migrate", "--config", moved)
	refuses("was moved to PostgreSQL", "key", "list")
	h.Prepare = func(cmd *exec.Cmd) { cmd.Args = append(cmd.Args, "--config", moved) }
	h.Start()
	for _, step := range []struct {
		arguments string
		want      call.Code
	}{{`{"invocation_id":"before","text":"国庆"}`, call.DuplicateInvocation}, {`{}`, ""}, {`{}`, call.QuotaExceeded}} {
		if a := c.Insist(step.arguments); a.Code != step.want {
			t.Errorf("%s: want %q, got %s", step.arguments, step.want, a)
		}
	}
	if read := harness.Get[struct{ Result json.RawMessage }](c, "/v1/executions/before"); string(read.Result) != string(first.Result) {
		t.Errorf("the stored result is %s, want %s", read.Result, first.Result)
	}
	h.Settle()
	if logged := harness.List[audit.Entry](c, "/v1/calls"); len(logged) != 5 {
		t.Errorf("the log has %+v", logged)
	}
	h.Run("audit", "verify", "--config", moved)
}
