package console_test

import (
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/caphost/caphost/host/internal/audit"
	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/harness"
	"github.com/caphost/caphost/host/internal/harness/must"
	"github.com/caphost/caphost/sdk/hosting/testenv"
)

func shell(t *testing.T, script string, env ...string) string {
	t.Helper()
	testenv.Program(t, "curl")
	cmd := exec.Command("sh", "-c", script)
	cmd.Env = append(env, "PATH="+os.Getenv("PATH"))
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v: %s", script, err, out)
	}
	return string(out)
}

func TestPages(t *testing.T) {
	t.Parallel()
	h := harness.Start(t, adminBlock+harness.Everyone+`tenant "many" { allow = ["echo/second"] }`+
		harness.Fixture("first", `calls = ["echo/*"]`)+harness.Fixture("second")+
		harness.Fixture("cached", `cache_ttl = "1h"`, `concurrency = 4`, `rate_limit = "900/m"`)+
		`plugin "missing" { command = ["./no-such-program"] }`)
	o, client := signedIn(t, h, adminKey(h)), h.Client()

	t.Run("ARequestLeadsToItsAttemptsAndChildren", func(t *testing.T) {
		failover := client.Expect("", harness.HTTP, "echo", `{"do":"first:fail","invocation_id":"once"}`)
		again := client.Expect(call.DuplicateInvocation, harness.HTTP, "echo", `{"do":"first:fail","invocation_id":"once"}`)
		parent := client.Expect("", harness.HTTP, "echo", `{"do":"first:children second:not_covered"}`, "Traceparent", incoming)
		h.Settle()
		o.shows("/calls/"+failover.RequestID, failover.Execution.ID, "first provider_failed second succeeded", "private words")
		o.shows("/calls?id="+strings.ToUpper(failover.Execution.ID), failover.RequestID)
		o.shows("/calls/"+again.RequestID, "duplicate_invocation", "The earlier execution", failover.Execution.ID)
		children := o.shows("/calls/"+parent.RequestID, "second not_covered", "cached succeeded", incomingTrace).links("/calls/req_")
		if len(children) != 2 {
			t.Fatalf("the children are %v", children)
		}
		o.shows(o.shows(children[0], "Via plugin").links("/calls/exe_")[0], parent.RequestID)
	})

	t.Run("TheLogIsFilteredAndPaged", func(t *testing.T) {
		many := h.NewClient("many")
		for range 60 {
			many.Expect("", harness.HTTP, "echo", `{}`)
		}
		refused := many.Expect(call.InvalidArgument, harness.MCP202506, "echo", `{"millis":-1}`)
		h.Settle()
		var want, got []string
		for _, e := range harness.List[audit.Entry](many, "/v1/calls?status=succeeded") {
			want = append(want, "/calls/"+e.RequestID)
		}
		for next := []string{"/calls?tenant=many&status=succeeded&since=2020-01-01T00:00"}; next != nil; {
			p := o.expect(http.StatusOK, next[0], nil)
			got, next = append(got, p.links("/calls/")...), p.links("/calls?before=")
		}
		if !slices.Equal(got, want) || len(want) != 60 {
			t.Errorf("the pages have %d calls, and the API %d", len(got), len(want))
		}
		if got := o.send("/calls?status=invalid_argument&capability=echo", nil).links("/calls/"); !slices.Equal(got, []string{"/calls/" + refused.RequestID}) {
			t.Errorf("the invalid calls are %v", got)
		}
		o.shows("/calls?until=2020-01-01", "No calls match")
	})

	t.Run("ProvidersSayWhy", func(t *testing.T) {
		for range 3 {
			client.Expect("", harness.HTTP, "echo", `{"provider":"cached","text":"same"}`)
		}
		o.shows("/providers/cached", "0 of 4 in use", "900 in 1m", "Cache 1h", "Calls 4 Failed 0 Cache hits 2 50%")
		o.shows("/providers", "missing down", "no-such-program")
		for _, period := range []string{"1h", "6h", "24h", "7d", "30d"} {
			o.shows("/?period="+period, "Calls 69 Failed 0 Refused 2 2.9% Cache hits 2", "missing is down:")
		}
	})

	t.Run("WhatIsShownToCopyWorks", func(t *testing.T) {
		made := o.expect(http.StatusCreated, "/keys", url.Values{"tenant": {"many"}, "days": {"30"}}).snippets()
		if err := has(made[2]+shell(t, made[3]), `"Bearer `+made[0]+`"`, h.URL()+"/v1/mcp", `"providers":["second"]`); err != nil {
			t.Error(err)
		}
		tried := o.expect(http.StatusOK, "/try?tenant=many&capability=echo", url.Values{"arg-text": {"it's $HOME `id` 国庆"}, "arg-millis": {" 7 "}, "arg-do": {""}}).snippets()
		for _, script := range tried[1:] {
			if err := has(script+shell(t, script, "CAPHOST_KEY="+made[0]), "\"text\":\"it's $HOME `id` 国庆\",\"provider\":\"second\""); err != nil {
				t.Error(err)
			}
		}
		if runs := h.Journal("second"); len(tried) != 3 || runs[len(runs)-3].Tenant != "many" {
			t.Errorf("the page offers %q", tried)
		}
	})

	t.Run("TrysCommandsWorkOnANewHost", func(t *testing.T) {
		for _, script := range o.send("/try?tenant=default&capability=echo", url.Values{"arg-provider": {"first"}}).snippets()[1:] {
			must.Succeed(t, has(shell(t, script), `"provider":"first"`, "succeeded"))
		}
		p := o.send("/try?tenant=many&capability=echo", url.Values{}).has(t, "read a key of many from CAPHOST_KEY")
		must.Succeed(t, has(shell(t, "("+p.snippets()[1]+") || true"), "set it to a key of the tenant many"))
	})

	t.Run("AnOpenCircuitShows", func(t *testing.T) {
		testenv.Eventually(t, func() error {
			must.Get(client.Try(harness.HTTP, "echo", `{"provider":"second","do":"fail"}`))
			return has(o.send("/providers/second", nil).text(), "second is failing", "its circuit is open until", "Circuit open until")
		})
	})
}
