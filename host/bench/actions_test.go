package bench

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/harness"
	"github.com/caphost/caphost/host/internal/status"
)

// BenchmarkAction runs one function as an action and as a query, with new arguments for each call.
func BenchmarkAction(b *testing.B) {
	standIn, _ := startStandIn(b)
	for _, job := range [][2]string{{"in the plugin alone", ""}, {"with a POST to an upstream", standIn + "/items"}} {
		as := func(name, capability string) *server {
			s := caphost(harness.Start(b, harness.Shop(b, "shop", job[1])+harness.Trusted), capability, `"order":"`+freshID+`"`, `"grade":"good"`)
			s.name = name
			return s
		}
		compare(b, "One function, "+job[0], 64, as("action", "shop_refund"), as("query", "shop_lookup"))
	}
}

// BenchmarkWaitingCallers gives each of many callers a long call of its own.
func BenchmarkWaitingCallers(b *testing.B) {
	const callers, length = 5000, 20 * time.Second
	arguments := fmt.Sprintf(`{"millis":%d}`, length.Milliseconds())
	for name, wait := range map[string]func(harness.Client) bool{
		"over MCP, for the call itself": func(c harness.Client) bool {
			return c.Expect("", harness.MCP202511, "shop_report", arguments).Execution.Status == call.Succeeded
		},
		"over HTTP, with respond-async and no connection held": func(c harness.Client) bool {
			location := c.Expect("", harness.HTTP, "shop_report", arguments, "Prefer", "respond-async").Header.Get("Location")
			time.Sleep(length)
			r, err := c.Do(http.MethodGet, location+"?wait=1m", "")
			return err == nil && strings.Contains(string(r.Body), `"succeeded"`)
		},
		"over HTTP, with respond-async and wait": func(c harness.Client) bool {
			r, err := c.Do(http.MethodGet, c.Expect("", harness.HTTP, "shop_report", arguments, "Prefer", "respond-async").Header.Get("Location")+"?wait=1m", "")
			return err == nil && strings.Contains(string(r.Body), `"succeeded"`)
		},
	} {
		h := harness.Start(b, harness.Shop(b, "shop", "")+harness.Everyone)
		c := h.Client()
		c.Expect("", harness.HTTP, "shop_report", `{}`)
		hostAlone := func() float64 { return field(b, h.PID(), "smaps_rollup", "\nPss:", 0) * 1024 / 1e6 }
		idle := hostAlone()
		var all sync.WaitGroup
		peak := peakOf(hostAlone, func() {
			for range callers {
				time.Sleep(time.Millisecond)
				all.Go(func() {
					if !wait(c) {
						b.Error("a caller did not get its result")
					}
				})
			}
			h.Await(func(s status.Host) bool { return s.InFlight == callers })
			all.Wait()
		})
		fmt.Printf("\n%d callers wait %s %s: the host's own process grows by at most %.0f MB, from %.0f\n", callers, length, name, peak-idle, idle)
		h.Stop()
	}
}
