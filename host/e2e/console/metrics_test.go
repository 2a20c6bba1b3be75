package console_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/prometheus/client_golang/prometheus/testutil/promlint"

	"github.com/caphost/caphost/host/internal/audit"
	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/harness"
	"github.com/caphost/caphost/host/internal/harness/must"
	"github.com/caphost/caphost/host/internal/status"
	"github.com/caphost/caphost/sdk/hosting/testenv"
)

// scrape returns the value of each of the host's own series.
func scrape(t *testing.T, h *harness.Host) (map[string]float64, string) {
	t.Helper()
	text := stranger(t, h).expect(http.StatusOK, "/metrics", nil, "Authorization", "Bearer "+adminKey(h)).body
	values := map[string]float64{}
	for line := range strings.Lines(text) {
		if rest, ok := strings.CutPrefix(line, "caphost_"); ok {
			var value float64
			space := strings.LastIndexByte(rest, ' ')
			must.Get(fmt.Sscan(rest[space:], &value))
			values[rest[:space]] = value
		}
	}
	return values, text
}

func each(workers, n int, work func(i int)) {
	var all sync.WaitGroup
	for w := range workers {
		all.Go(func() {
			for i := w; i < n; i += workers {
				work(i)
			}
		})
	}
	all.Wait()
}

func TestMetrics(t *testing.T) {
	t.Parallel()
	h := harness.Start(t, adminBlock+harness.Fixture("first", `calls = ["echo/*"]`, "units = 2")+harness.Fixture("second", `cache_ttl = "1h"`)+`
tenant "default" {
  allow         = ["*"]
  replay_window = "1h"
}
tenant "tight" {
  allow      = ["*"]
  quota      = "6/month"
  rate_limit = "20/h"
}`)
	clients := map[string]harness.Client{"default": h.Client(), "tight": h.NewClient("tight")}
	atStart, text := scrape(t, h)

	t.Run("CountsEqualTheLedgers", func(t *testing.T) {
		random := rand.New(rand.NewPCG(7, 7))
		kinds := []string{
			`{}`, `{}`, `{"provider":"second"}`, `{"provider":"second","do":"fail"}`, `{"do":"not_covered"}`, `{"do":"first:not_covered"}`, `{"do":"first:children"}`,
			`{"do":"invalid"}`, `{"millis":-1}`, `{"provider":"made-up"}`, `{"invocation_id":"same"}`, `not JSON`,
		}
		load := make([]string, 400)
		for i := range load {
			load[i] = kinds[random.IntN(len(kinds))]
		}
		for range 4 {
			must.Get(clients["tight"].Try(harness.HTTP, "echo", `{}`))
		}
		each(8, len(load), func(i int) {
			via := harness.Transports[i%4]
			if load[i] == "not JSON" {
				via = harness.HTTP
			}
			must.Get(clients[[]string{"default", "default", "tight"}[i%3]].Try(via, []string{"echo", "made_up"}[i%20/19], load[i]))
		})
		clients["default"].Expect(call.OutcomeUnknown, harness.HTTP, "echo", `{"do":"exit"}`)
		harness.Client{Host: h}.Expect(call.Unauthenticated, harness.HTTP, "echo", `{}`)
		h.AwaitProvider("first", func(p status.Provider) bool { return p.Restarts == 1 && p.Available })

		got, _ := scrape(t, h)
		const flooded = `tenant_calls_total{result="rate_limited",tenant="tight"}`
		// Floods reach the log up to a second late.
		h.Await(func(status.Host) bool { return fromTheLedger(clients)[flooded] >= got[flooded] })
		h.Settle()
		want := fromTheLedger(clients)
		counted := regexp.MustCompile(`^(calls_total|executions_total|cache_hits_total|tenant_|execution_duration_seconds_count)`)
		for name, value := range got {
			// A flood's entry names only its first call's capability.
			if counted.MatchString(name) && value != want[name] && !strings.Contains(name, `outcome="rate_limited"`) {
				t.Errorf("%s is %v, and %v in the ledger", name, value, want[name])
			}
		}
		for name := range want {
			if _, ok := got[name]; !ok {
				t.Errorf("there is no %s", name)
			}
		}
		for _, name := range []string{
			`cache_hits_total{capability="echo",provider="second"}`, `tenant_calls_total{result="quota_exceeded",tenant="tight"}`,
			`tenant_calls_total{result="rate_limited",tenant="tight"}`, `executions_total{capability="echo",provider="first",status="unknown"}`,
			`attempts_total{capability="echo",outcome="not_covered",provider="first"}`, `provider_restarts_total{provider="first"}`,
			`provider_state{provider="first",state="running"}`, `provider_circuit{provider="first",state="closed"}`, `unauthenticated_total`,
		} {
			if got[name] == 0 {
				t.Errorf("%s is zero", name)
			}
		}
	})

	t.Run("MadeUpNamesAddNoSeries", func(t *testing.T) {
		const series = `calls_total{capability="",outcome="not_found"}`
		before, _ := scrape(t, h)
		each(64, 10_000, func(i int) { must.Get(clients["default"].Try(harness.Transports[i%4], fmt.Sprint("tool_", i), `{}`)) })
		after, _ := scrape(t, h)
		if !slices.Equal(slices.Sorted(maps.Keys(after)), slices.Sorted(maps.Keys(atStart))) || after[series]-before[series] != 10_000 {
			t.Errorf("%d series became %d, and %v calls were counted", len(atStart), len(after), after[series]-before[series])
		}
	})

	t.Run("NamesFollowTheConventions", func(t *testing.T) {
		if problems := must.Get(promlint.New(strings.NewReader(text)).Lint()); len(problems) > 0 {
			t.Error(problems)
		}
	})

	t.Run("PromtoolAcceptsThemAndTheExample", func(t *testing.T) {
		promtool, folder := testenv.Program(t, "promtool"), t.TempDir()
		must.Succeed(t, os.CopyFS(folder, os.DirFS(filepath.Join(harness.Root(), "examples/prometheus"))))
		must.Succeed(t, os.WriteFile(filepath.Join(folder, "caphost.key"), []byte(adminKey(h)), 0o600))
		_, busy := scrape(t, h)
		for _, args := range []string{"check config prometheus.yml", "check rules --lint-fatal alerts.yml", "test rules alerts_test.yml", "check metrics"} {
			cmd := exec.Command(promtool, strings.Fields(args)...)
			cmd.Dir, cmd.Stdin = folder, strings.NewReader(busy)
			if out, err := cmd.CombinedOutput(); err != nil {
				t.Errorf("promtool %s: %v\n%s", args, err, out)
			}
		}
		for _, alert := range regexp.MustCompile(`alert: (\w+)`).FindAllStringSubmatch(must.Read(t, folder, "alerts.yml"), -1) {
			if !strings.Contains(must.Read(t, folder, "alerts_test.yml"), `alertname="`+alert[1]+`"`) {
				t.Errorf("no test has %s fire", alert[1])
			}
		}
	})

	t.Run("TheManualAndTheAlertsNameRealMetrics", func(t *testing.T) {
		manual := string(must.Get(os.ReadFile(filepath.Join(harness.Root(), "docs/en-US/monitoring.md"))))
		alerts := string(must.Get(os.ReadFile(filepath.Join(harness.Root(), "examples/prometheus/alerts.yml"))))
		for _, name := range regexp.MustCompile(`caphost_[a-z_]+`).FindAllString(manual+alerts, -1) {
			if !regexp.MustCompile(`(?m)^(# TYPE )?` + name + `[ {]`).MatchString(text) {
				t.Errorf("there is no %s", name)
			}
		}
		for _, m := range regexp.MustCompile(`# TYPE (caphost_\w+)`).FindAllStringSubmatch(text, -1) {
			if !strings.Contains(manual, "`"+m[1]+"`") {
				t.Errorf("the manual leaves out %s", m[1])
			}
		}
	})
}

// fromTheLedger works out the counters from what tenants can read.
func fromTheLedger(clients map[string]harness.Client) map[string]float64 {
	want := map[string]float64{}
	for tenant, client := range clients {
		for _, e := range harness.List[audit.Entry](client, "/v1/calls?limit=1000") {
			result := e.Status
			if e.Status == audit.Refused && (e.Outcome == string(call.RateLimited) || e.Outcome == string(call.QuotaExceeded)) {
				result = e.Outcome
			}
			if e.Capability != "echo" {
				e.Capability = ""
			}
			want[fmt.Sprintf(`calls_total{capability=%q,outcome=%q}`, e.Capability, e.Outcome)] += float64(e.Count)
			want[fmt.Sprintf(`tenant_calls_total{result=%q,tenant=%q}`, result, tenant)] += float64(e.Count)
		}
		for _, e := range harness.List[call.Execution](client, "/v1/executions?limit=1000") {
			route := fmt.Sprintf(`{capability=%q,provider=%q`, e.Capability, e.Provider)
			want[fmt.Sprintf(`executions_total%s,status=%q}`, route, e.Status)]++
			want[`execution_duration_seconds_count`+route+`}`]++
			want[fmt.Sprintf(`tenant_units_total{tenant=%q}`, tenant)] += float64(e.Usage.Units)
			if e.Cached {
				want[`cache_hits_total`+route+`}`]++
			}
		}
	}
	return want
}
