package bench

import (
	"fmt"
	"testing"

	"github.com/caphost/caphost/host/internal/harness"
	"github.com/caphost/caphost/host/internal/usage"
)

const (
	holidays  = `"region":"CN","start_date":"2026-10-01","end_date":"2026-10-10"`
	search    = `"search":"things"`
	terms     = `"a":20260000,"b":1231`
	holidayCN = `plugin "holiday-cn" { cache_ttl = "0s" }`
	// Each job's reply must hold its first and last row.
	firstDay, lastDay   = "2026-10-01", "makeup_workday"
	firstItem, lastItem = "Item number 0", "Item number 9"
	sum                 = "20261231"
)

func fetcher(t testing.TB, url string, lines string) string {
	return fmt.Sprintf("plugin \"fetcher\" {\ncommand = [%q]\nsettings { url = %q }\n%s\n}\n", harness.Build(t, "host/bench/provider"), url, lines)
}

// caphost measures calls to a running host. Settling checks that usage has counted each.
func caphost(h *harness.Host, capability, arguments string, want ...string) *server {
	client := h.Client()
	counted := func() (calls int) {
		h.Settle()
		for _, row := range harness.List[usage.Row](client, "/v1/usage") {
			calls += int(row.Succeeded)
		}
		return calls
	}
	total := counted()
	return &server{
		name: "caphost", pids: []int{h.PID()},
		job: job{
			url: h.URL() + "/v1/mcp", keys: []string{client.Key}, want: append(want, `"cached":false`, `"isError":false`),
			body: toolCall(capability, `{`+arguments+`,"invocation_id":"`+freshID+`"}`),
		},
		settle: func(calls int) {
			if total += calls; counted() != total {
				h.T.Fatalf("%d calls were answered, and usage has %d", total, counted())
			}
		},
	}
}

func caphostA(h *harness.Host) *server {
	return caphost(h, "public_holiday", holidays, firstDay, lastDay)
}

const catalogueAPI = `{"openapi":"3.1.0","info":{"title":"Catalogue","version":"1"},"paths":{"/items":{"get":{
	"operationId":"fetch","summary":"Searches the catalogue.",
	"parameters":[{"name":"search","in":"query","description":"Words to look for.","schema":{"type":"string"}}],
	"responses":{"200":{"description":"The items found."}}}}}}`

func caphostB(t testing.TB, upstream string) *server {
	h := harness.New(t, fmt.Sprintf("plugin \"api\" {\nuse = \"openapi\"\nsettings {\ndocument = \"api.json\"\nbase_url = %q\n}\n}\n", upstream)+harness.Everyone)
	h.Write("api.json", catalogueAPI)
	h.Start()
	return caphost(h, "api_fetch", search, firstItem, lastItem)
}

func caphostC(t testing.TB) *server {
	h := harness.Start(t, fmt.Sprintf("plugin \"sums\" {\nuse = \"mcp\"\nsettings { command = [%q] }\n}\n", stdioServer(t))+harness.Everyone)
	return caphost(h, "sums_add", terms, sum)
}

func stdioServer(t testing.TB) string { return harness.Build(t, "host/bench/sums") }

// echo gets the same request as caphost does in job A.
func echo(t testing.TB) *server {
	url, pid := startStandIn(t)
	return &server{name: "echo", pids: []int{pid}, job: job{
		url: url + "/echo", keys: []string{"none"}, want: []string{firstDay, "tools/call"},
		body: toolCall("public_holiday", `{`+holidays+`,"invocation_id":"`+freshID+`"}`),
	}}
}
