package neighbours

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/caphost/caphost/host/internal/harness"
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
	stop func()

	mu       sync.Mutex
	outcomes map[string]int
}

func (r *running) seen() map[string]int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return maps.Clone(r.outcomes)
}

var outcome = regexp.MustCompile(`error_code\\?":\\?"(\w+)|"status":"(succeeded)`)

// start shares two processors with the host, so it writes bytes that it prepared once.
func (l load) start(a harness.Client) *running {
	h, method := a.Host, http.MethodPost
	if l.path == "" {
		method, l.path = http.MethodGet, "/v1/executions/"+a.Expect("", harness.HTTP, "make", `{"size":8000000}`).Execution.ID
	}
	address := strings.TrimPrefix(h.URL(), "http://")
	request := fmt.Appendf(nil, "%s %s HTTP/1.1\r\nHost: %s\r\nAuthorization: Bearer %s\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n%s",
		method, l.path, address, a.Key, len(l.body), l.body)
	ctx, cancel := context.WithCancel(context.Background())
	var all sync.WaitGroup
	r := &running{outcomes: map[string]int{}, stop: func() { cancel(); all.Wait() }}
	h.T.Cleanup(r.stop)
	// ask reports whether the connection can be used again.
	ask := func(conn net.Conn, replies *bufio.Reader) bool {
		_, _ = conn.Write(request) // A refusal may come before the body has been sent.
		response, err := http.ReadResponse(replies, nil)
		if err != nil {
			return false
		}
		var head bytes.Buffer
		_, _ = io.CopyN(&head, response.Body, 512)
		name := "unreadable: " + head.String()
		if found := outcome.FindSubmatch(head.Bytes()); found != nil {
			name = string(found[1]) + string(found[2])
		}
		if ctx.Err() == nil {
			r.mu.Lock()
			r.outcomes[name]++
			r.mu.Unlock()
		}
		if l.stalls || response.StatusCode == http.StatusUnauthorized {
			<-ctx.Done()
			return false
		}
		_, err = io.Copy(io.Discard, response.Body)
		return response.Body.Close() == nil && err == nil && !response.Close
	}
	for range l.connections {
		all.Go(func() {
			for ctx.Err() == nil {
				conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
				if err != nil {
					time.Sleep(10 * time.Millisecond)
					continue
				}
				keep := context.AfterFunc(ctx, func() { _ = conn.Close() })
				for replies := bufio.NewReader(conn); ask(conn, replies); {
					continue
				}
				keep()
				_ = conn.Close()
			}
		})
	}
	return r
}
