package mcpservers_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/harness"
	"github.com/caphost/caphost/host/internal/harness/must"
	"github.com/caphost/caphost/host/internal/status"
)

// remote is a server of the official SDK's, behind a door that a test can take over.
type remote struct {
	*httptest.Server
	options mcp.StreamableHTTPOptions

	tools   atomic.Pointer[mcp.Server]
	handler atomic.Pointer[mcp.StreamableHTTPHandler]
	// door, if set, gets each tools/call in the server's place.
	door  atomic.Pointer[http.HandlerFunc]
	calls atomic.Int64
	// quiet leaves the server without a stream of its own.
	quiet bool

	mu   sync.Mutex
	seen []string // each request's method and headers
}

type whoami struct{ Session, Authorization, Region, Version string }

func startRemote(t *testing.T, r *remote) *remote {
	r.restart()
	r.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		body, _ := io.ReadAll(request.Body)
		request.Body = io.NopCloser(bytes.NewReader(body))
		r.mu.Lock()
		r.seen = append(r.seen, fmt.Sprint(request.Method, " ", request.Header))
		r.mu.Unlock()
		isCall := bytes.Contains(body, []byte(`"tools/call"`))
		if isCall {
			r.calls.Add(1)
		}
		switch door := r.door.Load(); {
		case isCall && door != nil:
			(*door)(w, request)
		case r.quiet && request.Method == http.MethodGet:
			<-request.Context().Done()
		default:
			r.handler.Load().ServeHTTP(w, request)
		}
	}))
	t.Cleanup(func() {
		r.CloseClientConnections()
		r.Close()
	})
	return r
}

// restart forgets every session.
func (r *remote) restart(more ...string) {
	server := mcp.NewServer(&mcp.Implementation{Name: "remote"}, &mcp.ServerOptions{PageSize: 1})
	for _, name := range append(more, "ask", "act") {
		addTool(server, name)
	}
	r.tools.Store(server)
	r.handler.Store(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &r.options))
}

func addTool(server *mcp.Server, name string) {
	server.AddTool(&mcp.Tool{
		Name: name, Annotations: &mcp.ToolAnnotations{ReadOnlyHint: name != "act"},
		InputSchema: json.RawMessage(`{"type":"object","properties":{"region":{"type":"string","x-mcp-header":"Region"}}}`),
	}, func(_ context.Context, request *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		header := request.Extra.Header
		return &mcp.CallToolResult{
			StructuredContent: whoami{request.Session.ID(), header.Get("Authorization"), header.Get("Mcp-Param-Region"), header.Get("Mcp-Protocol-Version")},
			Content:           []mcp.Content{&mcp.ImageContent{MIMEType: "image/gif", Data: []byte("GIF89a")}},
		}, nil
	})
}

func (r *remote) block(settings string, lines ...string) string {
	return block("far", fmt.Sprintf("url = %q\n%s", r.URL+"/mcp", settings), lines...)
}

func (r *remote) saw(parts ...string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.ContainsFunc(r.seen, func(request string) bool {
		return !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(request, part) })
	})
}

func (r *remote) takeOver(door http.HandlerFunc) { r.door.Store(&door) }

func who(c client) whoami {
	c.Host.T.Helper()
	return must.Decode[whoami](c.Host.T, c.Expect("", harness.HTTP, "far_ask", `{"region":"eu"}`).Result)
}

func keyed(token string) string {
	return fmt.Sprintf(`
		tenant "default" {
			allow = ["*"]
			credentials "far" { token = %q }
		}
		tenant "beta" {
			allow = ["*"]
			credentials "far" { token = "betas-token" }
		}`, token)
}

func TestAServerOverHTTP(t *testing.T) {
	t.Parallel()
	for name, options := range map[string]mcp.StreamableHTTPOptions{"streams": {}, "JSON": {JSONResponse: true}, "stateless": {Stateless: true}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := startRemote(t, &remote{options: options})
			plugin := r.block(`headers = { Authorization = "Bearer {{token}}", X-Tenant = "{{tenant}}" }`)
			h := harness.Start(t, plugin+keyed("first-token"))
			mine, theirs := first(h), of(h, "beta")
			own, other := who(mine), who(theirs)
			if again := who(mine); again != own || !strings.Contains(own.Authorization, "[secret]") || !options.Stateless && own.Session == other.Session {
				t.Errorf("one tenant is %+v and then %+v, and the other %+v", own, again, other)
			}
			if options.Stateless && (own.Version != "2026-07-28" || own.Region != "eu") || r.calls.Load() != 3 {
				t.Errorf("the server saw %+v, in %d calls", own, r.calls.Load())
			}
			if !r.saw("[Bearer first-token]", "[default]") || !r.saw("[Bearer betas-token]", "[beta]") || r.saw("first-token", "[beta]") || r.saw(mine.Key) || r.saw("Authorization", "[.none]") {
				t.Errorf("the server saw %q", r.seen)
			}
			if got := attachments(t, harness.MCP202607, mine.Expect("", harness.MCP202607, "far_ask", `{}`)); len(got) != 1 || string(got[0].Data) != "GIF89a" {
				t.Errorf("the attachments are %+v", got)
			}

			addTool(r.tools.Load(), "new")
			h.AwaitProvider("far", func(p status.Provider) bool { return offer(p, "far_new").Enabled })

			h.Reconfigure(plugin + keyed("second-token"))
			if next := who(mine); !r.saw("second-token") || !options.Stateless && (next.Session == own.Session || who(theirs) != other) {
				t.Errorf("with a new token, the session is %+v", next)
			}
			if h.Stop(); !options.Stateless && !r.saw("DELETE", other.Session) {
				t.Error("a session was left open")
			}
		})
	}
}

func TestOneTenantsExpiredKeyCostsOthersNothing(t *testing.T) {
	t.Parallel()
	r := startRemote(t, new(remote))
	r.takeOver(func(w http.ResponseWriter, request *http.Request) {
		if key := request.Header.Get("Authorization"); key == "Bearer expired-token" {
			http.Error(w, "who is "+key, http.StatusUnauthorized)
		} else {
			r.handler.Load().ServeHTTP(w, request)
		}
	})
	h := harness.Start(t, r.block(`headers = { Authorization = "Bearer {{token}}" }`)+keyed("expired-token"))
	for range 5 {
		contains(t, first(h).Expect(call.ProviderFailed, harness.HTTP, "far_ask", `{}`).Message, "denied access (HTTP 401)")
	}
	first(h).Expect(call.ProviderUnavailable, harness.HTTP, "far_ask", `{}`)
	if who(of(h, "beta")); strings.Contains(h.Log(), "expired-token") {
		t.Error("the token is in the log")
	}
}

func reply(status int, body string, header ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		for pair := range slices.Chunk(header, 2) {
			w.Header().Set(pair[0], pair[1])
		}
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

// endless sends 100 MB of a piece, unless the client leaves.
func endless(mediaType, opening, piece string) http.HandlerFunc {
	return func(w http.ResponseWriter, request *http.Request) {
		reply(http.StatusOK, opening, "Content-Type", mediaType)(w, request)
		chunk := []byte(strings.Repeat(piece, 1<<20/len(piece)))
		for range 100 {
			if _, err := w.Write(chunk); err != nil {
				return
			}
		}
		<-request.Context().Done()
	}
}

func TestNoFailureOverHTTPSendsACallAgain(t *testing.T) {
	t.Parallel()
	const stream, plain = "text/event-stream", "application/json"
	for _, test := range []struct {
		name          string
		door          http.HandlerFunc
		query, action call.Code
		says          string
	}{
		{"307", reply(307, "", "Location", "/mcp"), call.ProviderFailed, call.OutcomeUnknown, "redirect"},
		{"400", reply(400, ""), call.ProviderFailed, call.ProviderFailed, "HTTP 400"},
		{"401", reply(401, ""), call.ProviderFailed, call.ProviderFailed, "denied access"},
		{"429", reply(429, "", "Retry-After", "1"), call.ProviderBusy, call.ProviderBusy, "asked us to wait"},
		{"500", reply(500, ""), call.ProviderFailed, call.OutcomeUnknown, "HTTP 500"},
		{"drop", func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }, call.ProviderFailed, call.OutcomeUnknown, "closed the connection"},
		{"cut stream", reply(200, "data: {\"jsonrpc\":", "Content-Type", stream), call.ProviderFailed, call.OutcomeUnknown, "without an answer"},
		{"page", reply(200, "<html>", "Content-Type", "text/html"), call.ProviderFailed, call.OutcomeUnknown, "text/html"},
		{"other id", reply(200, `{"jsonrpc":"2.0","id":999,"result":{}}`, "Content-Type", plain), call.ProviderFailed, call.OutcomeUnknown, "not the request's answer"},
		{"no id", reply(200, `{"jsonrpc":"2.0","id":null,"error":{"code":-32700,"message":"?"}}`, "Content-Type", plain), call.RequestRejected, call.RequestRejected, "-32700"},
		{"huge JSON", endless(plain, `{"result":"`, "x"), call.ProviderFailed, call.OutcomeUnknown, "over the limit of 8 MiB"},
		{"huge event", endless(stream, "id: 1\n\n", "data: "+strings.Repeat("x", 1000)+"\n"), call.ProviderFailed, call.OutcomeUnknown, "over the limit of 8 MiB"},
		{"flood", endless(stream, "", "data: {\"jsonrpc\":\"2.0\",\"method\":\"notifications/message\"}\n\n"), call.ProviderTimeout, call.OutcomeUnknown, "a flood of"},
		{"hang", func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }, call.ProviderTimeout, call.OutcomeUnknown, "did not answer in time"},
	} {
		t.Run(test.name, func(t *testing.T) {
			t.Parallel()
			r := startRemote(t, new(remote))
			limit := ""
			if test.query == call.ProviderTimeout {
				limit = `timeout = "2s"`
			}
			// With this header, net/http takes a POST to be safe to repeat.
			h := harness.Start(t, tenants+r.block(`headers = { Idempotency-Key = "constant" }`, limit))
			c := first(h)
			afterPause := func() {
				h.AwaitProvider("far", func(p status.Provider) bool { return time.Now().After(time.Time(p.Admission.PausedUntil)) })
			}
			before := who(c)
			r.takeOver(test.door)
			contains(t, c.Expect(test.query, harness.HTTP, "far_ask", `{}`).Message, test.says)
			afterPause()
			contains(t, c.Expect(test.action, harness.HTTP, "far_act", `{}`).Message, strings.Replace(test.says, "over the limit of 8 MiB", "too large", 1))
			afterPause()
			if r.door.Store(nil); who(c) != before || r.calls.Load() != 4 {
				t.Errorf("the session did not survive, or four calls became %d", r.calls.Load())
			}
		})
	}
}

func TestALostSessionIsReplacedForTheNextCall(t *testing.T) {
	t.Parallel()
	for _, code := range []int{http.StatusNotFound, http.StatusBadRequest, http.StatusInternalServerError} {
		t.Run(fmt.Sprint(code), func(t *testing.T) {
			t.Parallel()
			r := startRemote(t, &remote{quiet: true})
			h := harness.Start(t, tenants+r.block(""))
			c := first(h)
			before := who(c)
			r.restart()
			want := call.ProviderFailed
			if code != http.StatusNotFound {
				r.takeOver(reply(code, "no such session"))
			}
			if code == http.StatusInternalServerError {
				want = call.OutcomeUnknown
			}
			c.Expect(want, harness.HTTP, "far_act", `{}`)
			if r.door.Store(nil); who(c).Session == before.Session || r.calls.Load() != 3 {
				t.Errorf("the session is the same, or three calls became %d", r.calls.Load())
			}
		})
	}
}

func TestTheListFollowsARestart(t *testing.T) {
	t.Parallel()
	r := startRemote(t, new(remote))
	h := harness.Start(t, tenants+r.block(""))
	h.Await(func(status.Host) bool { return r.saw("GET") })
	who(first(h))
	r.restart("new")
	r.CloseClientConnections()
	h.AwaitProvider("far", func(p status.Provider) bool { return offer(p, "far_new").Enabled })

	must.Succeed(t, r.Listener.Close())
	r.CloseClientConnections()
	contains(t, of(h, "beta").Expect(call.ProviderFailed, harness.HTTP, "far_act", `{}`).Message, "could not be reached", "Nothing was done")
	if p := h.AwaitProvider("far", nil); len(p.Offers) != 3 {
		t.Errorf("during an outage, the provider is %+v", p)
	}
}

func TestACutStreamIsResumedAndNotRepeated(t *testing.T) {
	t.Parallel()
	r := startRemote(t, &remote{options: mcp.StreamableHTTPOptions{EventStore: mcp.NewMemoryEventStore(nil)}})
	r.tools.Load().AddTool(&mcp.Tool{Name: "act", InputSchema: json.RawMessage(`{"type":"object"}`)}, func(_ context.Context, request *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		request.Extra.CloseSSEStream(mcp.CloseSSEStreamArgs{RetryAfter: 1e7})
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: "done"}}}, nil
	})
	h := harness.Start(t, tenants+r.block(""))
	if got := text(first(h), "far_act", `{}`); got != "done" || r.calls.Load() != 1 || !r.saw("GET", "Last-Event-Id") {
		t.Errorf("got %q, after %q", got, r.seen)
	}
}

func TestAWrongAddressIsNamed(t *testing.T) {
	t.Parallel()
	var hcl string
	for i, door := range []http.HandlerFunc{reply(404, ""), reply(401, ""), reply(308, "", "Location", "/mcp/"), reply(200, "<html>", "Content-Type", "text/html")} {
		server := httptest.NewServer(door)
		t.Cleanup(server.Close)
		hcl += block(fmt.Sprint("p", i), fmt.Sprintf("url = %q", server.URL+"/private-path?k=private"))
	}
	closed := httptest.NewServer(nil)
	closed.Close()
	said := harness.New(t, hcl+block("closed", fmt.Sprintf("url = %q", closed.URL+"/private-path"))).Try("tools").Stderr
	if contains(t, said, "no Streamable HTTP endpoint", "denied access", "set url to the final address", "text/html", "connection refused"); strings.Contains(said, "private") {
		t.Errorf("the address is in %s", said)
	}
}

func TestManyHugeRepliesAtOnceLeaveThePluginRunning(t *testing.T) {
	t.Parallel()
	r := startRemote(t, new(remote))
	h := harness.Start(t, tenants+r.block(""))
	pid := h.AwaitProvider("far", nil).PID
	r.takeOver(endless("application/json", `{"result":"`, "x"))
	var answers []<-chan harness.Answer
	for range 24 {
		answers = append(answers, later(first(h), "far_ask", `{}`))
	}
	for _, answer := range answers {
		contains(t, (<-answer).Message, "over the limit")
	}
	if now := h.AwaitProvider("far", nil).PID; now != pid {
		t.Errorf("the plugin was restarted")
	}
}
