package bench

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/caphost/caphost/host/internal/harness"
	"github.com/caphost/caphost/host/internal/harness/must"
	"github.com/caphost/caphost/host/internal/status"
	"github.com/caphost/caphost/sdk/hosting/testenv"
)

func restAPI(name, document string) string {
	return fmt.Sprintf("plugin %q {\nuse = \"openapi\"\nsettings {\ndocument = %q\nbase_url = \"http://127.0.0.1:1\"\n}\n}\n", name, document)
}

func BenchmarkManyTools(b *testing.B) {
	document, file := largeAPI(), filepath.Join(b.TempDir(), "api.json")
	must.Succeed(b, os.WriteFile(file, document, 0o644))
	a := newAuthor()
	manyTools(b, fmt.Sprintf("A generated document of %.1f MB", float64(len(document))/1e6), restAPI("api", file), func() string {
		return fmt.Sprint("list the ", areas[a.IntN(len(areas))], " ", kinds[a.IntN(len(kinds))], "s of a ", a.sentence(3))
	})
}

// Stripe's schemas are among the largest of any API's.
func BenchmarkManyLargeTools(b *testing.B) {
	var config string
	for i := range 5 {
		config += restAPI(fmt.Sprint("stripe", i), testenv.Corpus(b, "openapi", "stripe-2022.yaml"))
	}
	queries, asked := []string{"refund a payment", "cancel a customer's subscription", "create a checkout session", "list unpaid invoices"}, 0
	manyTools(b, "Stripe's document, as five providers", config, func() string {
		asked++
		return queries[asked%len(queries)]
	})
}

// manyTools starts a host on an empty data folder in each round, searches it, and has it list everything.
func manyTools(b *testing.B, title, providers string, query func() string) {
	var ready, again, spent, idle, searched, listed, peak, first, p50, p99 samples
	var sizes string
	for range *rounds {
		h := harness.New(b, providers+harness.Trusted, "CAPHOST_ADMIN__LISTEN=127.0.0.1:0")
		var most float64
		var looked time.Time
		ready = append(ready, watchStart(h, func() {
			if time.Since(looked) > 40*time.Millisecond {
				most, looked = max(most, resident(h.PID())), time.Now()
			}
		}))
		spent, idle, peak = append(spent, cpu(b, h.PID()).Seconds()*1000), append(idle, memory(b, h.PID())), append(peak, most)
		h.Await(func(status.Host) bool { return h.Greeting() != "" })
		c := h.Client()
		ask := func(method, path, body string) string {
			r := must.Get(c.Do(method, path, body))
			if r.Status != http.StatusOK {
				b.Fatalf("%s: %d %.300s", path, r.Status, r.Body)
			}
			return string(r.Body)
		}
		took := make([]time.Duration, 1000)
		for i := range took {
			body, began := toolCall("find_tools", fmt.Sprintf(`{"query":%q}`, query())), time.Now()
			found := ask(http.MethodPost, "/v1/mcp?tools=search", body)
			if took[i] = time.Since(began); strings.Count(found, `"input_schema"`) != 5 {
				b.Fatalf("%s gives %.300s", body, found)
			}
		}
		first = append(first, took[0].Seconds()*1000)
		p50, p99, searched = append(p50, quantile(took, 0.5)), append(p99, quantile(took, 0.99)), append(searched, memory(b, h.PID()))

		const list = `{"jsonrpc":"2.0","id":1,"method":"tools/list"}`
		short, whole := ask(http.MethodPost, "/v1/mcp?tools=search", list), ask(http.MethodPost, "/v1/mcp", list)
		ask(http.MethodGet, "/v1/capabilities", "")
		ask(http.MethodGet, "/v1/openapi.json", "")
		listed = append(listed, memory(b, h.PID()))
		tools := strings.Count(whole, `"inputSchema"`) - 1 // get_execution
		if tools < 2000 {
			b.Fatalf("only %d tools are listed", tools)
		}
		sizes = fmt.Sprintf("%d tools; tools/list has %.1f MB, and %d bytes with ?tools=search; /metrics has %d series", tools, float64(len(whole))/1e6, len(short), len(h.Series()))
		h.Stop()
		again = append(again, timeToReady(h))
		h.Stop()
	}
	fmt.Printf("\n%s; medians (least–most) of %d rounds\n%s\n", title, *rounds, sizes)
	fmt.Printf("ready in %s ms, using %s ms of CPU; at a second start in %s ms\n", ready.format(0), spent.format(0), again.format(0))
	fmt.Printf("find_tools: the first %s ms, p50 %s ms, p99 %s ms\n", first.format(0), p50.format(2), p99.format(2))
	fmt.Printf("PSS MB: when ready %s, after searching %s, after all three whole lists %s; the most RSS while starting %s\n",
		idle.format(0), searched.format(0), listed.format(0), peak.format(0))
}
