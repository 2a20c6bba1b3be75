package neighbours

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/caphost/caphost/host/internal/harness"
	"github.com/caphost/caphost/host/internal/status"
)

const (
	large = 8_000_000
	// tenants is how many there are beside b. Each load has its own, of which the host has learnt nothing.
	tenants = 20
)

var filler = bytes.Repeat([]byte("x"), large)

const document = `{"openapi":"3.0.3","info":{"title":"Texts","version":"1"},"paths":{"/text":{"get":{"operationId":"text",
	"parameters":[{"name":"size","in":"query","schema":{"type":"integer"}},{"name":"millis","in":"query","schema":{"type":"integer"}}],"responses":{"200":{"description":"A text"}}}}}}`

// upstream is a REST API and an MCP server, each of which answers with as much as it is asked for.
func upstream(t testing.TB) string {
	type query struct {
		Size   int `json:"size"`
		Millis int `json:"millis,omitempty"`
	}
	server := mcp.NewServer(&mcp.Implementation{Name: "texts", Version: "1"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "text", Description: "Makes a text.", Annotations: &mcp.ToolAnnotations{ReadOnlyHint: true}},
		func(_ context.Context, _ *mcp.CallToolRequest, q query) (*mcp.CallToolResult, any, error) {
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: string(filler[:q.Size])}}}, nil, nil
		})
	official := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{Stateless: true, JSONResponse: true})
	around := func(w http.ResponseWriter, before string, size int, after string) {
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, before)
		_, _ = w.Write(filler[:size])
		_, _ = io.WriteString(w, after)
	}
	mux := http.NewServeMux()
	mux.HandleFunc("/text", func(w http.ResponseWriter, r *http.Request) {
		size, _ := strconv.Atoi(r.FormValue("size"))
		millis, _ := strconv.Atoi(r.FormValue("millis"))
		time.Sleep(time.Duration(millis) * time.Millisecond)
		around(w, `{"text":"`, size, `"}`)
	})
	mux.HandleFunc("/mcp", func(w http.ResponseWriter, r *http.Request) {
		var message struct {
			ID     json.RawMessage
			Params struct{ Arguments query }
		}
		body, _ := io.ReadAll(r.Body)
		// The library would take this process's memory, and its processors, to encode hundreds of these.
		if json.Unmarshal(body, &message) == nil && message.Params.Arguments.Size > 1000 {
			time.Sleep(time.Duration(message.Params.Arguments.Millis) * time.Millisecond)
			around(w, `{"jsonrpc":"2.0","id":`+string(message.ID)+`,"result":{"content":[{"type":"text","text":"`, message.Params.Arguments.Size, `"}]}}`)
			return
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		official.ServeHTTP(w, r)
	})
	s := httptest.NewServer(mux)
	t.Cleanup(s.Close)
	return s.URL
}

func bulk(t testing.TB, name string, lines ...string) string {
	return fmt.Sprintf("plugin %q {\n  command = [%q]\n  %s\n}\n", name, harness.Build(t, "host/e2e/neighbours/bulk"), strings.Join(lines, "\n  "))
}

// newHost has a Go plugin with and without a cache, and both connectors. Every tenant shares each one's process.
func newHost(t testing.TB, more string, env ...string) *harness.Host {
	floodProgram(t) // Building it later would count against b's calls.
	url := upstream(t)
	hcl := bulk(t, "bulk", fmt.Sprintf("settings { url = %q }", url)) + bulk(t, "kept", `cache_ttl = "1h"`) + fmt.Sprintf(`
plugin "api" {
  use = "openapi"
  settings {
    document = "api.json"
    base_url = %[1]q
  }
}
plugin "remote" {
  use        = "mcp"
  per_tenant = false
  settings { url = "%[1]s/mcp" }
  capability "*" { effect = "query" }
}
tenant "b" { allow = ["*"] }
`, url)
	for i := range tenants {
		hcl += fmt.Sprintf("tenant \"a%d\" { allow = [\"*\"] }\n", i)
	}
	h := harness.New(t, hcl+more, env...)
	h.Write("api.json", document)
	return h
}

// bystander is tenant b, who makes 40 small calls a second, to every provider
// and over both transports, and reads them back.
type bystander struct {
	harness.Client
	calls atomic.Int64
	stop  func()

	mu sync.Mutex
	// took has each call's time from when it was due, so a stall counts for all that it delays.
	took []time.Duration
}

func watch(b harness.Client) *bystander {
	by, t := &bystander{Client: b}, b.Host.T
	var over atomic.Bool
	var done sync.WaitGroup
	by.stop = sync.OnceFunc(func() { over.Store(true); done.Wait() })
	t.Cleanup(by.stop)
	const callers, every = 8, 25 * time.Millisecond
	began := time.Now()
	for first := range callers {
		done.Go(func() {
			for n := first; !over.Load() && !t.Failed(); n += callers {
				due := began.Add(time.Duration(n) * every)
				time.Sleep(time.Until(due))
				by.call(n/callers+first, due)
			}
		})
	}
	return by
}

func (by *bystander) call(n int, due time.Time) {
	t := by.Host.T
	a, err := by.Try([]harness.Transport{harness.HTTP, harness.MCP202511}[n%2], []string{"make", "api_text", "remote_text"}[n%3], `{"size":100}`)
	by.mu.Lock()
	by.took = append(by.took, time.Since(due))
	by.mu.Unlock()
	if err != nil || a.Execution.Status != "succeeded" {
		t.Errorf("b's call: %v %v", a, err)
		return
	}
	if r, err := by.Do(http.MethodGet, "/v1/executions/"+a.Execution.ID, ""); err != nil || r.Status != http.StatusOK {
		t.Errorf("b's read: %d %s %v", r.Status, r.Body, err)
	}
	by.calls.Add(1)
}

// served waits until b has made so many more calls.
func (by *bystander) served(more int64) {
	by.Host.T.Helper()
	want := by.calls.Load() + more
	by.Host.Await(func(status.Host) bool { return by.calls.Load() >= want || by.Host.T.Failed() })
}

// unharmed waits for the host to be idle, and checks that it holds nothing and that no plugin has ended.
func unharmed(h *harness.Host) {
	h.T.Helper()
	s := h.Await(func(s status.Host) bool {
		held := int64(0)
		for _, pool := range s.Budget {
			held += pool.Used
		}
		return s.InFlight == 0 && held == 0
	})
	for _, p := range s.Providers {
		if p.Restarts > 0 || !p.Available || p.Problem != "" {
			h.T.Errorf("%s has suffered: %s %s", p.Name, p.Problem, p.LastExit)
		}
	}
}
