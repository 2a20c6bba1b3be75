package console_test

import (
	"context"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"

	collectorpb "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/control"
	"github.com/caphost/caphost/host/internal/harness"
	"github.com/caphost/caphost/host/internal/harness/must"
	"github.com/caphost/caphost/host/internal/ledger"
	"github.com/caphost/caphost/sdk/hosting/testenv"
)

const (
	incomingTrace = "0af7651916cd43dd8448eb211c80319c"
	incomingSpan  = "b7ad6b7169203331"
	incoming      = "00-" + incomingTrace + "-" + incomingSpan + "-01"
)

// collector receives OTLP on loopback.
type collector struct {
	collectorpb.UnimplementedTraceServiceServer
	url string

	mu    sync.Mutex
	spans []*tracepb.Span
	text  string
}

func (c *collector) Export(_ context.Context, r *collectorpb.ExportTraceServiceRequest) (*collectorpb.ExportTraceServiceResponse, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.text += r.String()
	for _, resource := range r.GetResourceSpans() {
		for _, scope := range resource.GetScopeSpans() {
			c.spans = append(c.spans, scope.GetSpans()...)
		}
	}
	return &collectorpb.ExportTraceServiceResponse{}, nil
}

func newCollector(t *testing.T, protocol string) *collector {
	c := new(collector)
	if protocol == "grpc" {
		listener, server := must.Get(net.Listen("tcp", "127.0.0.1:0")), grpc.NewServer()
		collectorpb.RegisterTraceServiceServer(server, c)
		go func() { _ = server.Serve(listener) }()
		t.Cleanup(server.Stop)
		c.url = "http://" + listener.Addr().String()
		return c
	}
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		request := new(collectorpb.ExportTraceServiceRequest)
		if err := proto.Unmarshal(must.Get(io.ReadAll(r.Body)), request); err != nil || r.URL.Path != "/v1/traces" {
			t.Errorf("%s was sent to the collector: %v", r.URL, err)
		}
		must.Get(c.Export(r.Context(), request))
	}))
	t.Cleanup(server.Close)
	c.url = server.URL
	return c
}

// await waits for n spans of a trace, and draws those beneath one span.
func (c *collector) await(t *testing.T, n int, trace, parent string) (tree string) {
	testenv.Eventually(t, func() error {
		c.mu.Lock()
		defer c.mu.Unlock()
		spans := slices.DeleteFunc(slices.Clone(c.spans), func(s *tracepb.Span) bool { return hex.EncodeToString(s.GetTraceId()) != trace })
		if len(spans) != n {
			return fmt.Errorf("the trace has %d spans, not %d", len(spans), n)
		}
		tree = draw(spans, parent)
		return nil
	})
	return tree
}

func draw(spans []*tracepb.Span, parent string) string {
	var children []string
	for _, s := range spans {
		if hex.EncodeToString(s.GetParentSpanId()) == parent {
			children = append(children, s.GetName()+map[bool]string{true: "!"}[s.GetStatus().GetCode() == tracepb.Status_STATUS_CODE_ERROR]+draw(spans, hex.EncodeToString(s.GetSpanId())))
		}
	}
	if slices.Sort(children); children == nil {
		return ""
	}
	return "(" + strings.Join(children, ", ") + ")"
}

func TestAllSourcesMakesOneConnectedTrace(t *testing.T) {
	t.Parallel()
	upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Traceparent") != "" {
			t.Error("a third party was sent the trace context")
		}
		if !strings.HasPrefix(r.URL.Path, "/crossref") {
			w.WriteHeader(http.StatusInternalServerError)
		}
		_, _ = io.WriteString(w, `{"status":"ok","message-type":"work-list","message":{"total-results":0,"items":[]}}`)
	}))
	defer upstream.Close()
	c := newCollector(t, "http/protobuf")
	h := harness.Start(t, harness.Everyone+fmt.Sprintf(`
plugin "all-sources" { calls = ["scholarly_search/*"] }
plugin "crossref" {
  settings { base_url = "%[1]s/crossref" }
}
plugin "openalex" {
  settings { base_url = "%[1]s/openalex" }
}`, upstream.URL), "OTEL_EXPORTER_OTLP_ENDPOINT="+c.url, "OTEL_SERVICE_NAME=gateway", "OTEL_BSP_SCHEDULE_DELAY=50")
	a := h.Client().Expect("", harness.HTTP, "scholarly_search", `{"query":"private interests"}`, "Traceparent", incoming)

	const want = "(call scholarly_search(provider all-sources(call scholarly_search!(provider openalex!), call scholarly_search(provider crossref))))"
	if got := c.await(t, 6, incomingTrace, incomingSpan); got != want {
		t.Errorf("the trace is\n%s, not\n%s", got, want)
	}
	h.Stop()
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := has(c.text, "gateway", a.RequestID, a.Execution.ID); err != nil || strings.Contains(c.text, "private") || len(c.spans) != 6 {
		t.Errorf("the collector has %d spans, which must name the call but not its arguments: %v", len(c.spans), err)
	}
}

// seenByPlugin returns the trace context that a fixture was handed.
func seenByPlugin(body []byte) string {
	_, rest, _ := strings.Cut(string(body), `"traceparent":"`)
	seen, _, _ := strings.Cut(rest, `"`)
	return seen
}

func TestTraceparentReachesThePluginAndTheEvents(t *testing.T) {
	t.Parallel()
	c := newCollector(t, "grpc")
	for name, env := range map[string][]string{
		"off":      nil,
		"disabled": {"OTEL_EXPORTER_OTLP_ENDPOINT=" + c.url, "OTEL_SDK_DISABLED=TRUE"},
		"on":       {"OTEL_EXPORTER_OTLP_ENDPOINT=" + c.url, "OTEL_EXPORTER_OTLP_PROTOCOL=grpc", "OTEL_BSP_SCHEDULE_DELAY=50"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			h := harness.Start(t, harness.Everyone+harness.Fixture("first"), env...)
			client := h.Client()
			tail := must.Get(control.Client{DataDir: h.DataDir}.Events(t.Context()))
			defer func() { _ = tail.Close() }()
			follows := func(where, traceparent string) {
				t.Helper()
				if !strings.HasPrefix(traceparent, "00-"+incomingTrace) || (traceparent == incoming) == (name == "on") {
					t.Errorf("%s has %q", where, traceparent)
				}
			}

			follows("the plugin, from HTTP", seenByPlugin(client.Expect("", harness.HTTP, "echo", `{}`, "Traceparent", incoming).Result))
			follows("the plugin, from MCP's header", seenByPlugin(client.Expect("", harness.MCP202607, "echo", `{}`, "Traceparent", incoming).Result))
			follows("the plugin, from _meta", seenByPlugin(must.Get(client.RPC(harness.MCP202511, "tools/call", "echo",
				`"name":"echo","_meta":{"traceparent":"`+incoming+`"}`, "Traceparent", strings.ReplaceAll(incoming, "0af7", "1111"))).Body))
			client.Expect(call.NotFound, harness.HTTP, "made_up", `{}`, "Traceparent", incoming)
			for decoder, n := json.NewDecoder(tail), 0; n < 7; n++ {
				var event ledger.Event
				if err := decoder.Decode(&event); err != nil {
					t.Fatal(err)
				}
				follows(event.Type, event.Traceparent)
			}

			sent := make(chan http.Header, 1)
			own := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { sent <- r.Header }))
			defer own.Close()
			client.Expect("", harness.HTTP, "echo", `{"do":"fetch","text":"`+own.URL+`"}`, "Traceparent", "cc"+incoming[2:53]+"f1-later", "Tracestate", "a=1, b=2")
			header := <-sent
			if follows("an upstream that the plugin trusts", header.Get("Traceparent")); header.Get("Tracestate") != "a=1,b=2" {
				t.Errorf("the upstream got %v", header)
			}

			fresh := seenByPlugin(client.Expect("", harness.HTTP, "echo", `{}`, "Traceparent", strings.ToUpper(incoming)).Result)
			if name != "on" {
				if fresh != "" {
					t.Errorf("a traceparent that is not valid became %q", fresh)
				}
				return
			}
			const one = "call echo(provider first)"
			if got := c.await(t, 9, incomingTrace, incomingSpan); got != "(call (unknown)"+strings.Repeat(", "+one, 4)+")" {
				t.Errorf("the trace is %s", got)
			}
			if got := c.await(t, 2, fresh[3:35], ""); got != "("+one+")" {
				t.Errorf("the trace that the host began is %s", got)
			}
		})
	}
}

func TestACollectorsTroublesAreNotTheCallers(t *testing.T) {
	t.Parallel()
	broken := httptest.NewServer(http.NotFoundHandler())
	defer broken.Close()
	h := harness.New(t, harness.Everyone+harness.Fixture("first"), "OTEL_BSP_SCHEDULE_DELAY=50", "OTEL_EXPORTER_OTLP_ENDPOINT="+strings.TrimPrefix(broken.URL, "http://"))
	if out := h.Try("serve"); out.Code != 1 || !strings.Contains(out.Stderr, "must be a URL") {
		t.Errorf("an endpoint without a scheme gave %+v", out)
	}
	h.Env = append(h.Env, "OTEL_EXPORTER_OTLP_ENDPOINT="+broken.URL)
	h.Start()
	h.Client().Expect("", harness.HTTP, "echo", `{}`)
	testenv.Eventually(t, func() error { return has(h.Log(), "traces are being lost") })
	h.Client().Expect("", harness.HTTP, "echo", `{}`)
	h.Stop()
}

func TestPluginsLinkNoExporter(t *testing.T) {
	t.Parallel()
	list := exec.Command("go", "list", "-deps", "./sdk/...", "./plugins/...")
	list.Dir = harness.Root()
	if deps := string(must.Get(list.Output())); strings.Contains(deps, "opentelemetry") || strings.Contains(deps, "prometheus") || !strings.Contains(deps, "go-plugin") {
		t.Errorf("the SDK and the plugins import:\n%s", deps)
	}
}
