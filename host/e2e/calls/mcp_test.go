package calls

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/caphost/caphost/host/internal/harness"
	"github.com/caphost/caphost/host/internal/harness/must"
)

func rpc(method, params string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":%q,"params":{%s}}`, method, params)
}

func TestTheProtocolsRules(t *testing.T) {
	t.Parallel()
	h := harness.Start(t, harness.Fixture("one")+harness.Everyone)
	const (
		version = "MCP-Protocol-Version"
		meta    = `"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{}}`
		echo    = `"name":"echo",` + meta
	)
	in2026 := func(method string, more ...string) []string {
		return append(words(version, "2026-07-28", "Mcp-Method", method), more...)
	}
	in2025, noKey := words(version, "2025-11-25"), words("Authorization", "")
	complete := words(`"resultType":"complete"`, `"io.modelcontextprotocol/serverInfo":{"name":"caphost"`)
	cacheable := append(words(`"ttlMs":`, `"cacheScope":"private"`), complete...)
	var replies []rpcReply
	for _, r := range []struct {
		name, method, path, body string
		header                   []string
		status, code             int
		// result names the definition that the result must satisfy, in the version as.
		as     harness.Transport
		result string
		has    []string // in the headers or the body
	}{
		{name: "GET", method: "GET", status: 405, has: words("Allow:[POST]")},
		{name: "DELETE without a key", method: "DELETE", header: noKey, status: 405, has: words("Allow:[POST]")},
		{name: "origin comes before the key", header: append(words("Origin", "https://pages.example"), noKey...), status: 403},
		{name: "origin that looks local", header: words("Origin", "http://localhost.example"), status: 403},
		{name: "null origin", header: words("Origin", "null"), status: 403},
		{name: "loopback origin", body: rpc("ping", ""), header: words("Origin", "http://[::1]:5173"), status: 200, has: words("Access-Control-Allow-Origin:[http://[::1]:5173]")},
		{name: "preflight", method: "OPTIONS", header: append(words("Origin", "http://localhost:5173"), noKey...), status: 204, has: words("Mcp-Name", "Authorization")},
		{name: "the key comes before parsing", body: "{", header: noKey, status: 401, has: words("Www-Authenticate:[Bearer]", `"unauthenticated"`)},
		{name: "not JSON", body: "{", status: 400, code: -32700, as: harness.MCP202511},
		{name: "batch", body: "[" + rpc("ping", "") + "]", status: 400, code: -32600, as: harness.MCP202511},
		{name: "JSON-RPC 1", body: `{"jsonrpc":"1.0","id":1,"method":"ping"}`, status: 400, code: -32600, as: harness.MCP202506},
		{name: "null id", body: `{"jsonrpc":"2.0","id":null,"method":"ping"}`, status: 400, code: -32600, as: harness.MCP202607},
		{name: "no method", body: `{"jsonrpc":"2.0"}`, status: 400, code: -32600, as: harness.MCP202511},
		{name: "bogus cursor", body: rpc("tools/list", `"cursor":"x"`), status: 200, code: -32602, as: harness.MCP202506},
		{name: "arguments that are no object", body: rpc("tools/call", `"arguments":[1],`+echo), header: in2026("tools/call", "Mcp-Name", "echo"), status: 200, code: -32602, as: harness.MCP202607},
		{name: "notification", body: `{"jsonrpc":"2.0","method":"tools/call","params":{"name":"echo"}}`, header: words(version, "1999"), status: 202},
		{name: "long id", body: `{"jsonrpc":"2.0","id":9007199254740993,"method":"ping"}`, status: 200, has: words(`"id":9007199254740993,`)},
		{name: "initialize in 2025-06-18", body: rpc("initialize", `"protocolVersion":"2025-06-18"`), header: words(version, "1999"), status: 200,
			as: harness.MCP202506, result: "InitializeResult", has: words(`"protocolVersion":"2025-06-18"`, `"capabilities":{"tools":{}}`)},
		{name: "initialize in another", body: rpc("initialize", `"protocolVersion":"2024-11-05"`), status: 200,
			as: harness.MCP202511, result: "InitializeResult", has: words(`"protocolVersion":"2025-11-25"`)},
		{name: "unsupported version", body: rpc("tools/list", ""), header: words(version, "2025-03-26"), status: 400, code: -32022,
			as: harness.MCP202607, has: words(`"supported":["2026-07-28","2025-11-25","2025-06-18"]`, `"requested":"2025-03-26"`)},
		{name: "ping", body: rpc("ping", ""), header: in2025, status: 200, as: harness.MCP202511, result: "EmptyResult", has: words(`"result":{}`)},
		{name: "unknown method", body: rpc("prompts/list", ""), header: in2025, status: 200, code: -32601, as: harness.MCP202511},
		{name: "no version", body: rpc("tools/list", ""), header: words("Accept", "text/html"), status: 200, as: harness.MCP202506, result: "ListToolsResult"},
		{name: "trailing slash", path: "/", body: rpc("tools/list", ""), header: in2025, status: 200, as: harness.MCP202511, result: "ListToolsResult"},
		{name: "no version header", body: rpc("tools/list", meta), header: words("Mcp-Method", "tools/list"), status: 400, code: -32020, as: harness.MCP202607},
		{name: "other version header", body: rpc("tools/list", meta), header: in2026("tools/list", in2025...), status: 400, code: -32020, as: harness.MCP202607},
		{name: "other method header", body: rpc("tools/list", meta), header: in2026("ping"), status: 400, code: -32020, as: harness.MCP202607},
		{name: "no name header", body: rpc("tools/call", echo), header: in2026("tools/call"), status: 400, code: -32020, as: harness.MCP202607},
		{name: "encoded name header", body: rpc("tools/call", echo), header: in2026("tools/call", "Mcp-Name", "=?base64?ZWNobw==?="), status: 200,
			as: harness.MCP202607, result: "CallToolResult", has: complete},
		{name: "no _meta", body: rpc("tools/list", ""), header: in2026("tools/list"), status: 400, code: -32602, as: harness.MCP202607},
		{name: "half of _meta", body: rpc("tools/list", `"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28"}`), status: 400, code: -32602, as: harness.MCP202607},
		{name: "ping in 2026", body: rpc("ping", meta), header: in2026("ping"), status: 404, code: -32601, as: harness.MCP202607},
		{name: "initialize in 2026", body: rpc("initialize", meta), header: in2026("initialize"), status: 404, code: -32601, as: harness.MCP202607},
		{name: "listen", body: rpc("subscriptions/listen", meta), header: in2026("subscriptions/listen"), status: 404, code: -32601, as: harness.MCP202607},
		{name: "discover", body: rpc("server/discover", meta), header: in2026("server/discover"), status: 200,
			as: harness.MCP202607, result: "DiscoverResult", has: append(words(`"supportedVersions":`, `"instructions":`), cacheable...)},
		{name: "list in 2026", body: rpc("tools/list", meta), header: in2026("tools/list"), status: 200, as: harness.MCP202607, result: "ListToolsResult", has: cacheable},
	} {
		if r.method == "" {
			r.method = http.MethodPost
		}
		got, err := h.Client().Do(r.method, "/v1/mcp"+r.path, r.body, r.header...)
		must.Succeed(t, err)
		whole, code := fmt.Sprintf("%d %v %s", got.Status, got.Header, got.Body), 0
		if r.status != http.StatusAccepted && r.status != http.StatusNoContent {
			code = must.Decode[struct{ Error struct{ Code int } }](t, got.Body).Error.Code
			r.has = append(r.has, "Content-Type:[application/json]")
		} else if len(got.Body) > 0 {
			t.Errorf("%s has a body: %s", r.name, whole)
		}
		lacks := func(text string) bool { return !strings.Contains(whole, text) }
		if got.Status != r.status || code != r.code || slices.ContainsFunc(r.has, lacks) || lacks("X-Request-Id") || got.Header.Get("Mcp-Session-Id") != "" {
			t.Errorf("%s: want %d, %d and %q, got %.900s", r.name, r.status, r.code, r.has, whole)
		}
		if r.as != "" {
			replies = append(replies, rpcReply{r.as, r.result, got.Body})
		}
	}
	if runs := h.Journal("one"); len(runs) != 1 {
		t.Errorf("one request was a call, but the provider ran %v", runs)
	}
	validateOfficially(t, replies)

	h.Reconfigure(harness.Fixture("one") + harness.Everyone + `server { allowed_origins = ["https://pages.example"] }`)
	for origin, status := range map[string]int{"https://pages.example": 200, "http://pages.example": 403, "http://localhost": 403} {
		if got, err := h.Client().Do(http.MethodPost, "/v1/mcp", rpc("ping", ""), "Origin", origin); err != nil || got.Status != status {
			t.Errorf("from %s: %d %s (error: %v)", origin, got.Status, got.Body, err)
		}
	}
}

func TestToolsAreWhatTheTenantCanCallNow(t *testing.T) {
	t.Parallel()
	h := harness.Start(t, `plugin "holiday-cn" {}
plugin "holiday-world" { enabled = false }
plugin "crossref" {}
tenant "few" { allow = ["public_holiday/holiday-world", "echo/two"] }
`+harness.Fixture("one")+harness.Fixture("two")+harness.Everyone)
	for c, want := range map[harness.Client]string{
		h.Client():         "echo[one two] public_holiday[holiday-cn] scholarly_citations[crossref] scholarly_search[crossref] working_days[holiday-cn] ",
		h.NewClient("few"): "echo[two] ",
	} {
		overHTTP := harness.List[struct {
			Name      string
			Providers []string
			Input     json.RawMessage `json:"input_schema"`
			Output    json.RawMessage `json:"output_schema"`
		}](c, "/v1/capabilities")
		var got string
		for i, tool := range listTools(c) {
			input := must.Decode[struct {
				Type                 string
				AdditionalProperties *bool
				Properties           map[string]struct {
					Description string
					Enum        []string
				}
			}](t, tool.InputSchema)
			providers := input.Properties["provider"].Enum
			got += fmt.Sprint(tool.Name, providers, " ")
			if same := overHTTP[i]; same.Name != tool.Name || !slices.Equal(same.Providers, providers) ||
				string(same.Input) != string(tool.InputSchema) || string(same.Output) != string(tool.OutputSchema) {
				t.Errorf("%s differs between the transports", tool.Name)
			}
			if input.Type != "object" || input.AdditionalProperties == nil || *input.AdditionalProperties {
				t.Errorf("%s takes more than a closed object", tool.Name)
			}
			for name, property := range input.Properties {
				if property.Description == "" {
					t.Errorf("%s does not describe %s", tool.Name, name)
				}
			}
			if !maps.Equal(tool.Annotations, map[string]bool{"readOnlyHint": true, "destructiveHint": false, "openWorldHint": true}) {
				t.Errorf("%s has the annotations %v", tool.Name, tool.Annotations)
			}
			for _, unportable := range words(`"$`, `Of":`, `"null"`, `"type":[`, "x-mcp-header") {
				if strings.Contains(string(tool.InputSchema)+string(tool.OutputSchema), unportable) {
					t.Errorf("a schema of %s has %s", tool.Name, unportable)
				}
			}
		}
		if got != want {
			t.Errorf("the tools are %q, want %q", got, want)
		}
	}
	for _, via := range harness.Transports {
		h.NewClient("few").Expect("provider_unavailable", via, "public_holiday", "{"+goldenWeek+"}")
	}
}
