package neighbours

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/caphost/caphost/host/internal/harness"
	"github.com/caphost/caphost/host/internal/harness/must"
)

// load is a legal request that tenant a sends on many connections, over and over.
type load struct {
	name        string
	connections int
	// path is where it posts the body. Without one, it reads a large result back.
	path, body string
	// stalls has it read no more than an answer's first line.
	stalls bool
	// want is the outcome that some must have, and may the others that a can be given.
	want, may string
}

const ok, busy = "succeeded", "overloaded provider_busy ledger_unavailable"

func overMCP(tool, arguments string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":%q,"arguments":%s}}`, tool, arguments)
}

var (
	readsBack  = load{name: "reads back 8 MB", connections: 400, want: ok}
	cacheHits  = load{name: "cache hits on 8 MB", connections: 82, path: "/v1/capabilities/make", body: `{"provider":"kept","size":8000000}`, want: ok}
	megabytes  = load{name: "1 MB results", connections: 82, path: "/v1/capabilities/make", body: `{"provider":"bulk","size":1000000}`, want: ok, may: "provider_busy"}
	badCallers = load{name: "bad arguments", connections: 1500, path: "/v1/capabilities/make", body: `{"size":"?"}`, want: "invalid_argument", may: "overloaded ledger_unavailable"}

	loads = []load{
		readsBack,
		{name: "never drains 8 MB", connections: 400, stalls: true, want: ok},
		{name: "8 MB results", connections: 16, path: "/v1/mcp", body: overMCP("make", `{"provider":"bulk","size":8000000}`), want: ok, may: "provider_busy"},
		{name: "8 MB from a REST API", connections: 16, path: "/v1/capabilities/api_text", body: `{"size":8000000}`, want: ok, may: "provider_busy provider_timeout"},
		{name: "8 MB from an MCP server", connections: 16, path: "/v1/capabilities/remote_text", body: `{"size":8000000}`, want: ok, may: "provider_busy provider_timeout"},
		{name: "1 MB bodies", connections: 250, path: "/v1/capabilities/make", body: `{"provider":"bulk","millis":200,"text":"` + string(filler[:1_000_000]) + `"}`, want: ok, may: "overloaded"},
		{name: "60 KB from a slow REST API", connections: 500, path: "/v1/capabilities/api_text", body: `{"size":60000,"millis":500}`, want: ok, may: busy},
		{name: "40 KB bodies", connections: 1000, path: "/v1/capabilities/make", body: `{"provider":"bulk","millis":500,"text":"` + string(filler[:40_000]) + `"}`, want: ok, may: busy},
		{name: "15 KB of numbers", connections: 500, path: "/v1/capabilities/make", body: `{"provider":"bulk","numbers":[` + strings.Repeat("1,", 7500) + `1]}`, want: ok, may: busy},
		{name: "small calls", connections: 1000, path: "/v1/capabilities/make", body: `{"provider":"bulk"}`, want: ok, may: busy},
		cacheHits,
		megabytes,
		badCallers,
	}
)

// running is a load under way.
type running struct {
	stop     func()
	outcomes atomic.Value // of map[string]int
}

func (r *running) seen() map[string]int {
	counts, _ := r.outcomes.Load().(map[string]int)
	return counts
}

func (l load) start(a harness.Client) *running {
	t, method := a.Host.T, http.MethodPost
	if l.path == "" {
		method, l.path = http.MethodGet, "/v1/executions/"+a.Expect("", harness.HTTP, "make", `{"size":8000000}`).Execution.ID
	}
	address, request := strings.TrimPrefix(a.Host.URL(), "http://"), filepath.Join(t.TempDir(), "request")
	must.Succeed(t, os.WriteFile(request, fmt.Appendf(nil, "%s %s HTTP/1.1\r\nHost: %s\r\nAuthorization: Bearer %s\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n%s",
		method, l.path, address, a.Key, len(l.body), l.body), 0o600))
	flood := exec.Command(floodProgram(t), "-address", address, "-request", request, fmt.Sprint("-connections=", l.connections), fmt.Sprint("-stalls=", l.stalls))
	flood.Stderr = os.Stderr
	input, reports := must.Get(flood.StdinPipe()), json.NewDecoder(must.Get(flood.StdoutPipe()))
	must.Succeed(t, flood.Start())
	var reading sync.WaitGroup
	r := &running{stop: sync.OnceFunc(func() {
		_ = input.Close()
		reading.Wait()
		if err := flood.Wait(); err != nil {
			t.Errorf("the flood ended with %v", err)
		}
	})}
	t.Cleanup(r.stop)
	reading.Go(func() {
		for counts := map[string]int(nil); reports.Decode(&counts) == nil; counts = nil {
			r.outcomes.Store(counts)
		}
	})
	return r
}

func floodProgram(t testing.TB) string { return harness.Build(t, "host/e2e/neighbours/flood") }
