// Package clients has other people's MCP clients and checkers judge a host
// that runs the repository's own plugins.hcl, and one with actions and long calls.
package clients

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/mark3labs/mcp-go/client"
	"github.com/mark3labs/mcp-go/client/transport"
	mcpgo "github.com/mark3labs/mcp-go/mcp"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/caphost/caphost/host/internal/harness"
	"github.com/caphost/caphost/host/internal/harness/must"
	"github.com/caphost/caphost/sdk/hosting/testenv"
)

const goldenWeek = `{"region":"CN","start_date":"2026-10-01","end_date":"2026-10-10"}`

var versions = []string{"2025-06-18", "2025-11-25", "2026-07-28"}

// keyed returns a loopback proxy to the MCP endpoint that adds the key.
func keyed(t *testing.T, c harness.Client) string {
	target, err := url.Parse(c.Host.URL())
	must.Succeed(t, err)
	proxy := httptest.NewServer(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		// Read whole, or a quick answer closes the body under the proxy, which then cuts that answer off.
		body, _ := io.ReadAll(r.In.Body)
		if r.Out.Body != nil {
			r.Out.Body = io.NopCloser(bytes.NewReader(body))
		}
		r.SetURL(target)
		r.Out.Host = r.In.Host
		r.Out.Header.Set("Authorization", "Bearer "+c.Key)
	}})
	t.Cleanup(proxy.Close)
	return proxy.URL + "/v1/mcp"
}

// conform runs the conformance suite, which fails for any check that expected-failures.yml does not list.
func conform(t *testing.T, endpoint string, args ...string) string {
	t.Helper()
	return harness.Node(t, append([]string{
		"node_modules/.bin/conformance", "server", "--url", endpoint, "--expected-failures", "expected-failures.yml", "--timeout", "120000",
	}, args...)...)
}

func arguments(t *testing.T, id string) map[string]string {
	fields := map[string]string{"invocation_id": id}
	must.Succeed(t, json.Unmarshal([]byte(goldenWeek), &fields))
	return fields
}

func expect(t *testing.T, got any, parts ...string) {
	t.Helper()
	text, ok := got.(string)
	if !ok {
		encoded, err := json.Marshal(got)
		must.Succeed(t, err)
		text = string(encoded)
	}
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("no %s in %.2000s", part, text)
		}
	}
}

func TestClientsOfAnUneditedHost(t *testing.T) {
	t.Parallel()
	root, err := os.ReadFile(filepath.Join(harness.Root(), "plugins.hcl"))
	must.Succeed(t, err)
	h := harness.Start(t, string(root), "CAPHOST_ADMIN__LISTEN=127.0.0.1:0")
	c, endpoint := h.Client(), h.URL()+"/v1/mcp"

	t.Run("the printed lines", func(t *testing.T) {
		testenv.Program(t, "curl")
		// A function stands in for Claude Code, and shows what it would be given.
		shell := exec.Command(testenv.Program(t, "sh"), "-ec", `claude() { printf '<%s>' "$@"; echo; }`+h.Greeting())
		shell.Dir, shell.Env = t.TempDir(), []string{"PATH=" + os.Getenv("PATH")}
		out, err := shell.CombinedOutput()
		must.Succeed(t, err)
		expect(t, string(out), `"provider":"holiday-cn"`, `"date":"2026-10-10"`, "国庆节", `"working_days":3`,
			fmt.Sprintf("<mcp><add><--transport><http><caphost><%s><--header><Authorization: Bearer %s>", endpoint, c.Key),
			fmt.Sprintf(`{"mcpServers":{"caphost":{"url":%q,"headers":{"Authorization":"Bearer %s"}}}}`, endpoint, c.Key))
		if b := c.Books(); len(b.Executions) != 1 || strings.Contains(h.Greeting()+h.Log(), c.Key) {
			t.Errorf("the call is not recorded (%+v), or the key was printed", b)
		}
	})

	for _, version := range versions {
		t.Run("go-sdk "+version, func(t *testing.T) {
			session, err := mcp.NewClient(&mcp.Implementation{Name: "test", Version: "1"}, nil).Connect(t.Context(),
				&mcp.StreamableClientTransport{Endpoint: endpoint, HTTPClient: &http.Client{Transport: harness.Bearer(c.Key)}}, &mcp.ClientSessionOptions{ProtocolVersion: version})
			must.Succeed(t, err)
			defer func() { must.Succeed(t, session.Close()) }()
			expect(t, session.InitializeResult().ProtocolVersion, version)
			tools, err := session.ListTools(t.Context(), nil)
			must.Succeed(t, err)
			expect(t, tools, `"name":"public_holiday"`, `"name":"scholarly_search"`)
			for _, want := range []string{`"working_days":3`, "duplicate_invocation"} {
				result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: "public_holiday", Arguments: arguments(t, "go-sdk"+version)})
				must.Succeed(t, err)
				expect(t, result, want)
			}
			_, err = session.CallTool(t.Context(), &mcp.CallToolParams{Name: "nothing"})
			expect(t, fmt.Sprint(err), "unknown tool")
		})

		t.Run("mcp-go "+version, func(t *testing.T) {
			streamable, err := transport.NewStreamableHTTP(endpoint, transport.WithHTTPHeaders(map[string]string{"Authorization": "Bearer " + c.Key}))
			must.Succeed(t, err)
			session := client.NewClient(streamable, client.WithProtocolVersion(version))
			must.Succeed(t, session.Start(t.Context()))
			defer func() { must.Succeed(t, session.Close()) }()
			_, err = session.Initialize(t.Context(), mcpgo.InitializeRequest{Params: mcpgo.InitializeParams{
				ProtocolVersion: version, ClientInfo: mcpgo.Implementation{Name: "test", Version: "1"},
			}})
			must.Succeed(t, err)
			expect(t, session.ProtocolVersion(), version)
			tools, err := session.ListTools(t.Context(), mcpgo.ListToolsRequest{})
			must.Succeed(t, err)
			expect(t, tools, `"name":"public_holiday"`, `"name":"scholarly_search"`)
			for _, want := range []string{`"working_days":3`, "duplicate_invocation"} {
				result, err := session.CallTool(t.Context(), mcpgo.CallToolRequest{Params: mcpgo.CallToolParams{Name: "public_holiday", Arguments: arguments(t, "mcp-go"+version)}})
				must.Succeed(t, err)
				expect(t, result, want)
			}
		})
	}

	t.Run("TypeScript", func(t *testing.T) {
		const saw = " 5 3 duplicate_invocation\n"
		if got, want := harness.Node(t, "holidays.js", endpoint, c.Key, goldenWeek), "sdk 2025-11-25"+saw+"client-legacy 2025-11-25"+saw+"client-auto 2026-07-28"+saw; got != want {
			t.Errorf("the clients saw\n%s\nwant\n%s", got, want)
		}
	})

	t.Run("inspector", func(t *testing.T) {
		if tools := harness.Inspect(t, endpoint, c.Key); len(tools) != 5 {
			t.Errorf("it lists %v", tools)
		}
	})
	c.Books()
}

func TestConformanceScenarios(t *testing.T) {
	t.Parallel()
	endpoint := keyed(t, harness.Start(t, `plugin "holiday-cn" {}`+harness.Plain(t)+harness.Everyone).Client())
	const common = "tools-list tools-call-simple-text tools-call-error "
	for version, scenarios := range map[string]string{
		"2025-06-18": common + "server-initialize ping",
		"2025-11-25": common + "dns-rebinding-protection server-initialize ping",
		"2026-07-28": common + "dns-rebinding-protection http-header-validation server-stateless caching",
	} {
		for scenario := range strings.FieldsSeq(scenarios) {
			t.Run(version+" "+scenario, func(t *testing.T) {
				expect(t, conform(t, endpoint, "--scenario", scenario, "--spec-version", version), "SUCCESS")
			})
		}
	}
}
