// Package admission tests limits, circuits, quotas, the cache and children
// through the built binary.
package admission

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/caphost/caphost/host/internal/call"
	. "github.com/caphost/caphost/host/internal/harness"
	"github.com/caphost/caphost/host/internal/status"
)

func TestMain(m *testing.M) {
	_ = flag.Set("test.parallel", "8") // These tests mostly wait.
	os.Exit(m.Run())
}

func tenant(name string, lines ...string) string {
	return fmt.Sprintf("\ntenant %q {\n allow = [\"*\"]\n %s\n}\n", name, strings.Join(lines, "\n "))
}

// crowd begins n equal calls over all transports, and returns what waits for
// them and counts their outcomes.
func crowd(c Client, n int, arguments string) func() map[string]int {
	outcomes := make(chan string, n)
	for i := range n {
		go func() {
			switch a, err := c.Try(Transports[i%len(Transports)], "echo", arguments); {
			case err != nil:
				outcomes <- err.Error()
			case a.Code == "" && a.Execution.Cached:
				outcomes <- "cached"
			default:
				outcomes <- a.Code.Outcome()
			}
		}()
	}
	return func() map[string]int {
		counts := map[string]int{}
		for range n {
			counts[<-outcomes]++
		}
		return counts
	}
}

func same(t *testing.T, got any, want string) {
	t.Helper()
	if fmt.Sprint(got) != want {
		t.Errorf("got %v, want %s", got, want)
	}
}

func awaitLoad(h *Host, provider string, running, queued int) {
	h.T.Helper()
	h.AwaitProvider(provider, func(p status.Provider) bool { return p.Admission.Running == running && p.Admission.Queued == queued })
}

func awaitInFlight(h *Host, n int) {
	h.T.Helper()
	h.Await(func(s status.Host) bool { return s.InFlight == n })
}

func units(b Books) (sum int64) {
	for _, row := range b.Usage {
		sum += row.Units
	}
	return sum
}

func TestDeclaredLimitsHoldUnlessTheOperatorLiftsThem(t *testing.T) {
	t.Parallel()
	const declared = "settings {\n per_second = 20\n concurrency = 2\n}"
	h := Start(t, Fixture("paced", declared, `max_wait = "15s"`)+Fixture("lifted", declared, `rate_limit = "none"`, "concurrency = 0")+
		Fixture("hourly", `rate_limit = "1/h"`)+Everyone)
	c, began := h.Client(), time.Now()
	same(t, crowd(c, 21, `{"provider":"paced"}`)(), "map[succeeded:21]")
	if took := time.Since(began); took < time.Second {
		t.Errorf("21 calls at 20/s took %s", took)
	}
	paced, lifted := crowd(c, 5, `{"provider":"paced","do":"hold"}`), crowd(c, 5, `{"provider":"lifted","do":"hold"}`)
	awaitLoad(h, "paced", 2, 3)
	awaitLoad(h, "lifted", 5, 0)
	h.Release("paced", "")
	h.Release("lifted", "")
	same(t, []any{paced(), lifted()}, "[map[succeeded:5] map[succeeded:5]]")

	c.Expect("", HTTP, "echo", `{"provider":"hourly","invocation_id":"a"}`)
	h.Reload()
	c.Expect(call.DuplicateInvocation, HTTP, "echo", `{"provider":"hourly","invocation_id":"a"}`)
	if a := c.Expect(call.ProviderBusy, HTTP, "echo", `{"provider":"hourly","invocation_id":"b"}`); a.RetryAfterSeconds < 3400 || a.Execution != nil {
		t.Errorf("over the rate: %s", a)
	}
	c.Expect("", HTTP, "echo", `{"invocation_id":"b"}`)
}

func TestLimitsAreForgottenOnlyWithTheirProviderOrTenant(t *testing.T) {
	t.Parallel()
	const hourly = `rate_limit = "1/h"`
	stays, goes := Fixture("open")+Everyone, Fixture("gone", hourly)+tenant("gone", hourly)
	all := stays + goes + Fixture("off", hourly)
	h := Start(t, all)
	c, gone := h.Client(), h.NewClient("gone")
	expect := func(ofGone, ofOff, ofTenant call.Code) {
		t.Helper()
		c.Expect(ofGone, HTTP, "echo", `{"provider":"gone"}`)
		c.Expect(ofOff, HTTP, "echo", `{"provider":"off"}`)
		gone.Expect(ofTenant, HTTP, "echo", `{"provider":"open"}`)
	}
	expect("", "", "")
	h.Reload()
	expect(call.ProviderBusy, call.ProviderBusy, call.RateLimited)
	h.Reconfigure(stays + Fixture("off", hourly, "enabled = false"))
	h.Reconfigure(all)
	expect("", call.ProviderBusy, "")
}

func TestOneTenantCannotFillTheQueueOrStarveAnother(t *testing.T) {
	t.Parallel()
	h := Start(t, Fixture("one", "concurrency = 1", `max_wait = "5m"`)+Everyone+tenant("quiet")+`server { call_timeout = "10m" }`)
	first := crowd(h.Client(), 1, `{"do":"hold"}`)
	awaitLoad(h, "one", 1, 0)
	loud := crowd(h.Client(), 256, "{}")
	awaitLoad(h, "one", 1, 256)
	h.Client().Expect(call.ProviderBusy, HTTP, "echo", "{}")
	quiet := crowd(h.NewClient("quiet"), 2, "{}")
	awaitLoad(h, "one", 1, 258)
	h.Release("one", "")
	same(t, []any{first(), loud(), quiet()}, "[map[succeeded:1] map[succeeded:256] map[succeeded:2]]")
	runs := h.Journal("one")
	same(t, runs[2].Tenant+" "+runs[4].Tenant, "quiet quiet")
}

func TestTheCircuitCountsOnlyTheProvidersFaultsAndRecovers(t *testing.T) {
	t.Parallel()
	h := Start(t, Fixture("one")+Everyone)
	c := h.Client()
	for range 6 {
		c.Expect(call.InvalidArgument, HTTP, "echo", `{"do":"invalid"}`)
		c.Expect(call.NotCovered, HTTP, "echo", `{"do":"not_covered"}`)
	}
	for _, fault := range []string{"fail", "panic", "broken", "fail", "fail"} {
		c.Expect(call.ProviderFailed, HTTP, "echo", `{"do":"`+fault+`"}`)
	}
	same(t, List[struct{ Name string }](c, "/v1/capabilities"), "[]")
	if a := c.Expect(call.ProviderUnavailable, MCP202607, "echo", "{}"); a.RetryAfterSeconds < 1 || a.Execution != nil {
		t.Errorf("with the circuit open: %s", a)
	}
	h.AwaitProvider("one", func(p status.Provider) bool { return p.Available })
	same(t, List[struct{ Name string }](c, "/v1/capabilities"), "[{echo}]")
	c.Expect("", HTTP, "echo", "{}")
	same(t, crowd(c, 8, `{"do":"sleep","millis":50}`)(), "map[succeeded:8]")
}

func TestFailoverPassesOverThoseThatCannotAnswer(t *testing.T) {
	t.Parallel()
	h := Start(t, Fixture("sick")+Fixture("paused")+Fixture("slow", `timeout = "50ms"`)+Plain(t)+Fixture("last", "units = 2")+Everyone)
	c := h.Client()
	if err := os.WriteFile(h.StateFile("sick", "unhealthy"), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	h.AwaitProvider("sick", func(p status.Provider) bool { return !p.Available })
	same(t, c.Expect(call.ProviderBusy, HTTP, "echo", `{"provider":"paused","do":"busy","millis":21600000}`).RetryAfterSeconds, "21600")
	a := c.Expect("", HTTP, "echo", `{"do":"slow:timeout"}`)
	same(t, a.Execution.Attempts, "[{sick provider_unavailable} {paused provider_busy} {slow provider_timeout} {plain not_covered} {last succeeded}]")
	if a = c.Expect(call.ProviderBusy, HTTP, "echo", `{"do":"not_covered"}`); a.RetryAfterSeconds < 21000 {
		t.Errorf("the pause is not told: %s", a)
	}
	same(t, []any{len(h.Journal("sick")), len(h.Journal("paused")), units(c.Books())}, "[0 1 2]")
}

func TestAFloodIsRefusedAndSummed(t *testing.T) {
	t.Parallel()
	h := Start(t, Fixture("one")+tenant("default", `rate_limit = "5/h"`)+tenant("calm", `rate_limit = "5/h"`))
	began := time.Now()
	same(t, crowd(h.Client(), 300, "{}")(), "map[rate_limited:295 succeeded:5]")
	seconds := int(time.Since(began).Seconds())
	h.NewClient("calm").Expect("", HTTP, "echo", "{}")
	h.Stop()
	h.Start()
	log, counted := h.Client().Books().Calls, int64(0)
	for _, entry := range log {
		counted += entry.Count
	}
	if counted != 300 || len(log) > 5+2*(seconds+2) { // HTTP and MCP each have a sum a second.
		t.Errorf("%d entries count %d calls, in %d s", len(log), counted, seconds)
	}
}

func TestAQuotaIsExactUnderConcurrencyAndAcrossAKill(t *testing.T) {
	t.Parallel()
	h := Start(t, Fixture("one", "units = 2")+Fixture("dear", "units = 50")+Fixture("free", "units = 0")+tenant("default", `quota = "41/month"`))
	c := h.Client()
	same(t, crowd(c, 10, `{"provider":"one","do":"not_covered"}`)(), "map[not_covered:10]")
	same(t, crowd(c, 5, `{"provider":"one"}`)(), "map[succeeded:5]")
	a := c.Expect("", HTTP, "echo", `{"do":"one:not_covered"}`)
	same(t, a.Execution.Attempts, "[{one not_covered} {dear quota_exceeded} {free succeeded}]")
	cut := crowd(c, 15, `{"provider":"one","do":"hold"}`)
	h.Await(func(status.Host) bool { return len(h.Journal("one")) == 31 })
	c.Expect(call.QuotaExceeded, HTTP, "echo", "{}") // Running calls hold the rest.
	h.Kill()
	cut()
	h.Start()
	same(t, crowd(c, 100, `{"provider":"one"}`)(), "map[quota_exceeded:85 succeeded:15]")
	h.Kill()
	h.Start()
	c.Expect(call.QuotaExceeded, HTTP, "echo", `{"invocation_id":"a"}`)
	c.Expect("", HTTP, "echo", `{"invocation_id":"a","provider":"free"}`)
	same(t, []any{units(c.Books()), len(h.Journal("dear"))}, "[40 0]")
}

func TestEqualCallsOfOneTenantShareARun(t *testing.T) {
	t.Parallel()
	config := func(label string) string {
		return Fixture("once", `rate_limit = "1/h"`, `cache_ttl = "1h"`, "units = 2") + tenant("default", `quota = "42/month"`) + tenant("other") +
			Fixture("open", "settings {\n cache_ttl = \"1h\"\n label = \""+label+"\"\n}")
	}
	h := Start(t, config("old"))
	c, other := h.Client(), h.NewClient("other")
	const held = `{"provider":"once","do":"hold","text":"x"}`
	flight := crowd(c, 20, held)
	awaitInFlight(h, 20)
	h.Release("once", "x")
	same(t, flight(), "map[cached:19 succeeded:1]")
	hit := c.Expect("", HTTP, "echo", `{"text":"x", "millis":null, "do":"hold", "invocation_id":"hit"}`)
	same(t, []any{hit.Execution.Cached, hit.Execution.Usage.Units}, "[true 2]")
	c.Expect(call.QuotaExceeded, HTTP, "echo", held)
	other.Expect(call.ProviderBusy, HTTP, "echo", held)
	same(t, []any{units(c.Books()), len(h.Journal("once"))}, "[42 1]")

	for range 2 {
		other.Expect(call.ProviderFailed, HTTP, "echo", `{"provider":"open","do":"fail"}`)
		other.Expect("", HTTP, "echo", `{"provider":"open"}`)
	}
	same(t, len(h.Journal("open")), "3")
	h.Reconfigure(config("new"))
	if a := other.Expect("", HTTP, "echo", `{"provider":"open"}`); !strings.Contains(string(a.Result), `"new"`) {
		t.Errorf("after a change of settings: %s", a)
	}
}

func children(t *testing.T, a Answer) []string {
	var result struct{ Children []string }
	if err := json.Unmarshal(a.Result, &result); err != nil {
		t.Fatal(err)
	}
	return result.Children
}

func TestChildrenKeepToTheirCallersGrantsAndQuota(t *testing.T) {
	t.Parallel()
	h := Start(t, Fixture("parent", `calls = ["echo/a", "echo/b"]`, "units = 0")+Fixture("a")+Fixture("b")+Fixture("c")+Everyone+
		`tenant "narrow" { allow = ["echo/parent", "echo/b", "echo/c"] }`+tenant("poor", `quota = "1/month"`))
	const fan = `{"do":"children"}`
	c := h.Client()
	a := c.Expect("", HTTP, "echo", fan)
	same(t, children(t, a), "[a:succeeded b:succeeded]")
	books := c.Books()
	for _, child := range books.Calls[:2] {
		same(t, child.Transport+" "+child.ParentID, "plugin "+a.Execution.ID)
	}
	same(t, units(books), "2")
	same(t, children(t, h.NewClient("narrow").Expect("", HTTP, "echo", fan)), "[b:succeeded]")
	poor := h.NewClient("poor")
	if got := fmt.Sprint(children(t, poor.Expect("", HTTP, "echo", fan))); strings.Count(got, "succeeded") != 1 || !strings.Contains(got, "quota_exceeded") {
		t.Errorf("with one unit left: %s", got)
	}
	poor.Expect(call.QuotaExceeded, HTTP, "echo", fan)
	same(t, []any{units(poor.Books()), len(h.Journal("c"))}, "[1 0]")
}

func TestRecursionIsBounded(t *testing.T) {
	t.Parallel()
	config := Everyone + `tenant "pair" { allow = ["echo/p0", "echo/p1"] }` + "\n"
	for i := range 6 {
		config += Fixture(fmt.Sprint("p", i), `calls = ["*"]`)
	}
	h := Start(t, config)
	for c, want := range map[Client]string{h.NewClient("pair"): "2", h.Client(): "65"} {
		c.Expect("", HTTP, "echo", `{"do":"children"}`)
		same(t, len(c.Books().Executions), want)
	}
}

func TestAChildsDeadlineBindsItAndNoEqualCall(t *testing.T) {
	t.Parallel()
	h := Start(t, Fixture("parent", `calls = ["*"]`, `timeout = "3s"`)+Fixture("kid", `cache_ttl = "1h"`)+Everyone)
	c := h.Client()
	const arguments = `"do":"parent:children kid:hold"}`
	parent := crowd(c, 1, `{"provider":"parent",`+arguments)
	awaitLoad(h, "kid", 1, 0)
	patient := crowd(c, 1, `{"provider":"kid",`+arguments)
	parent()
	h.Await(func(s status.Host) bool { return len(h.Journal("kid")) == 2 || s.InFlight == 0 })
	h.Release("kid", "")
	same(t, patient(), "map[succeeded:1]")
	executions := c.Books().Executions
	child := executions[slices.IndexFunc(executions, func(e call.Execution) bool { return e.ParentID != "" })]
	if child.Status == call.Succeeded {
		t.Errorf("the child outlasted its parent: %+v", child)
	}
}
