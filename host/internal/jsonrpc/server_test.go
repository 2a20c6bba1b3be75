package jsonrpc_test

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"pgregory.net/rapid"

	"github.com/caphost/caphost/host/internal/jsonrpc"
	"github.com/caphost/caphost/sdk/hosting/testenv"
)

// echo is one tool, which answers with its arguments and trace context.
type echo struct{}

func (echo) List() []byte {
	return []byte(`[{"name":"echo","inputSchema":{"type":"object"}}]`)
}

func (echo) Call(_ context.Context, dst []byte, c jsonrpc.Call) ([]byte, *jsonrpc.Error) {
	if c.Name != "echo" {
		return nil, &jsonrpc.Error{Code: jsonrpc.CodeInvalidParams, Message: "unknown tool"}
	}
	out := jsonrpc.AppendString(append(dst, `"content":[{"type":"text","text":`...), string(c.Arguments)+c.Traceparent)
	return append(out, "}]"...), nil
}

const (
	early, late, modern = "2025-06-18", "2025-11-25", "2026-07-28"

	versionMeta      = `"io.modelcontextprotocol/protocolVersion":"2026-07-28"`
	capabilitiesMeta = `"io.modelcontextprotocol/clientCapabilities":{}`
	meta             = `"_meta":{` + versionMeta + `,` + capabilitiesMeta + `}`
)

func message(method, params string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":%q,"params":{%s}}`, method, params)
}

type exchange struct {
	name                  string
	lax                   bool
	tools                 jsonrpc.Tools // echo unless set
	version, method, tool string        // headers
	body                  string
	status                int
	want                  string // a part of the reply
	result                string // its type in MCP's schema, for a success
}

func (e exchange) run() *httptest.ResponseRecorder {
	r := httptest.NewRequest(http.MethodPost, "/", nil)
	r.Header.Set("MCP-Protocol-Version", e.version)
	r.Header.Set("Mcp-Method", e.method)
	r.Header.Set("Mcp-Name", e.tool)
	w := httptest.NewRecorder()
	(&jsonrpc.Server{Name: "test", Version: "1", Instructions: "Call echo.", Lax: e.lax}).Serve(w, r, []byte(e.body), cmp.Or[jsonrpc.Tools](e.tools, echo{}))
	return w
}

var exchanges = []exchange{
	{name: "not JSON", version: late, body: `{"id":1,`, status: 400, want: `{"jsonrpc":"2.0","error":{"code":-32700`},
	{name: "empty", version: late, status: 400, want: "-32700"},
	{name: "two messages", version: late, body: message("ping", "") + "{}", status: 400, want: "-32700"},
	{name: "batch", version: late, body: "[" + message("ping", "") + "]", status: 400, want: "-32600"},
	{name: "wrong jsonrpc", body: `{"jsonrpc":"1.0","id":7,"method":"ping"}`, status: 400, want: `"id":7,"error":{"code":-32600`},
	{name: "null id", version: late, body: `{"jsonrpc":"2.0","id":null,"method":"ping"}`, status: 400, want: "-32600"},
	{name: "fractional id", version: late, body: `{"jsonrpc":"2.0","id":1.5,"method":"ping"}`, status: 400, want: "-32600"},
	{name: "names are case-sensitive", body: `{"jsonrpc":"2.0","id":1,"Method":"ping"}`, status: 400, want: "-32600"},
	{name: "no method and no id", version: late, body: `{"jsonrpc":"2.0"}`, status: 400, want: "-32600"},
	{name: "a number as a notification's method", version: late, body: `{"jsonrpc":"2.0","method":1}`, status: 400, want: "-32600"},
	{name: "notification", version: "1999", body: `{"jsonrpc":"2.0","method":"tools/call","params":{"name":"echo"}}`, status: 202},
	{name: "large id", body: `{"id": 9007199254740993 ,"jsonrpc":"2.0","method":"ping"}`, status: 200, want: `"id":9007199254740993,"result":{}}`, result: "EmptyResult"},
	{name: "escaped id", body: "\ufeff" + `{"id":"\u0041","jsonrpc":"2.0","method":"ping"}`, status: 200, want: `"id":"\u0041"`, result: "EmptyResult"},
	{name: "initialize early", body: message("initialize", `"protocolVersion":"2025-06-18"`), status: 200, want: early, result: "InitializeResult"},
	{name: "initialize other", version: "1999", body: message("initialize", `"protocolVersion":"2026-07-28"`), status: 200, want: late, result: "InitializeResult"},
	{name: "unsupported", version: "2024-11-05", body: message("ping", ""), status: 400, want: `"data":{"supported":["2026-07-28","2025-11-25","2025-06-18"],"requested":"2024-11-05"}`},
	{name: "unknown method", version: late, body: message("server/discover", ""), status: 200, want: "-32601"},
	{name: "list", version: late, body: message("tools/list", ""), status: 200, want: `"object"}}]}}`, result: "ListToolsResult"},
	{name: "call", body: message("tools/call", `"arguments": { },"name":"echo","_meta":{"traceparent":"00-a"}`), status: 200, want: `"{ }00-a"`, result: "CallToolResult"},
	{name: "a list as arguments", body: message("tools/call", `"name":"echo","arguments":[1]`), status: 200, want: `-32602,"message":"params.arguments`},
	{name: "text as arguments", body: message("tools/call", `"name":"echo","arguments":"{}"`), status: 200, want: `-32602,"message":"params.arguments`},
	{name: "false as arguments", body: message("tools/call", `"name":"echo","arguments":false`), status: 200, want: `-32602,"message":"params.arguments`},
	{name: "bogus cursor", version: late, body: message("tools/list", `"cursor":"x"`), status: 200, want: `{"jsonrpc":"2.0","id":1,"error":{"code":-32602`},
	{name: "a number as cursor", body: message("tools/list", `"cursor":0`), status: 200, want: "-32602"},
	{name: "null cursor", body: message("tools/list", `"cursor":null`), status: 200, want: `"echo"`, result: "ListToolsResult"},
	{name: "empty cursor", body: message("tools/list", `"cursor":""`), status: 200, want: `"echo"`, result: "ListToolsResult"},
	{name: "null arguments", body: message("tools/call", `"name":"echo","arguments":null`), status: 200, want: `"{}"`, result: "CallToolResult"},
	{name: "unknown tool", body: message("tools/call", `"name":"other"`), status: 200, want: "-32602"},
	{name: "no tool", body: message("tools/call", `"name":5`), status: 200, want: "params.name"},

	{name: "2026 no meta", version: modern, method: "tools/list", body: message("tools/list", ""), status: 400, want: "-32602"},
	{name: "2026 no capabilities", version: modern, body: message("tools/list", `"_meta":{`+versionMeta+`}`), status: 400, want: "-32602"},
	{name: "2026 no version", version: modern, body: message("tools/list", `"_meta":{`+capabilitiesMeta+`}`), status: 400, want: "-32602"},
	{name: "2026 no version header", method: "tools/list", body: message("tools/list", meta), status: 400, want: "-32020"},
	{name: "2026 other version header", version: "2099", method: "tools/list", body: message("tools/list", meta), status: 400, want: "-32020"},
	{name: "2099", version: "2099-07-28", body: message("tools/list", strings.ReplaceAll(meta, "2026", "2099")), status: 400, want: "-32022"},
	{name: "2026 no method header", version: modern, body: message("tools/list", meta), status: 400, want: "-32020"},
	{name: "2026 other name header", version: modern, method: "tools/call", tool: "Echo", body: message("tools/call", `"name":"echo",`+meta), status: 400, want: "-32020"},
	{name: "2026 call", version: modern, method: "tools/call", tool: "=?base64?ZWNobw==?=", body: message("tools/call", `"name":"echo",`+meta), status: 200, want: `"resultType":"complete","_meta":{"io.modelcontextprotocol/serverInfo":{"name":"test"`, result: "CallToolResult"},
	{name: "2026 list", version: modern, method: "tools/list", body: message("tools/list", meta), status: 200, want: `"cacheScope":"private"`, result: "ListToolsResult"},
	{name: "2026 bogus cursor", version: modern, method: "tools/list", body: message("tools/list", `"cursor":"x",`+meta), status: 200, want: "-32602"},
	{name: "2026 discover", version: modern, method: "server/discover", body: message("server/discover", meta), status: 200, want: "Call echo.", result: "DiscoverResult"},
	{name: "2026 ping", version: modern, method: "ping", body: message("ping", meta), status: 404, want: "-32601"},
	{name: "2026 initialize", version: modern, method: "initialize", body: message("initialize", meta), status: 404, want: "-32601"},

	{name: "lax echoes", lax: true, body: message("initialize", `"protocolVersion":"any"`), status: 200, want: `"protocolVersion":"any"`, result: "InitializeResult"},
	{name: "lax initialize ignores other params", lax: true, body: message("initialize", `"cursor":1,"arguments":1`), status: 200, want: early, result: "InitializeResult"},
	{name: "lax default", lax: true, body: `{"jsonrpc":"2.0","id":1,"method":"initialize"}`, status: 200, want: early, result: "InitializeResult"},
	{name: "lax ignores the header", lax: true, version: modern, body: message("x", ""), status: 200, want: "-32601"},
	{name: "lax follows 2026 meta", lax: true, body: message("tools/list", meta), status: 400, want: "-32020"},
}

func TestProtocol(t *testing.T) {
	for _, e := range exchanges {
		t.Run(e.name, func(t *testing.T) {
			w := e.run()
			if got := w.Body.String(); w.Code != e.status || !strings.Contains(got, e.want) || (got == "") != (e.status == 202) {
				t.Errorf("got %d %s, want %d with %s", w.Code, got, e.status, e.want)
			}
		})
	}
}

func TestRepliesFitTheOfficialSchemas(t *testing.T) {
	dir := testenv.Corpus(t, "mcp-schema")
	compiler := jsonschema.NewCompiler()
	for _, e := range exchanges {
		if e.status == http.StatusAccepted {
			continue
		}
		defs, name := early+".json#/definitions/", "JSONRPCError"
		if e.version == late || e.version == modern {
			defs, name = e.version+".json#/$defs/", "JSONRPCErrorResponse"
		}
		value, err := jsonschema.UnmarshalJSON(e.run().Body)
		if err != nil {
			t.Fatalf("%s: %v", e.name, err)
		}
		if e.result != "" {
			name, value = e.result, value.(map[string]any)["result"]
		}
		if err := compiler.MustCompile(dir + string(filepath.Separator) + defs + name).Validate(value); err != nil {
			t.Errorf("%s: %v", e.name, err)
		}
	}
}

func TestDamagedMessagesAreParseErrorsExactlyWhenNotJSON(t *testing.T) {
	whole := message("tools/call", `"name":"echo","arguments":{"a":[1,"x"]},`+meta)
	rapid.Check(t, func(t *rapid.T) {
		from := rapid.IntRange(0, len(whole)).Draw(t, "from")
		to := rapid.IntRange(from, len(whole)).Draw(t, "to")
		body := whole[:from] + rapid.StringMatching(`[{}\[\]",:1a\\ ]{0,3}`).Draw(t, "patch") + whole[to:]
		w := exchange{version: modern, method: "tools/call", tool: "echo", body: body}.run()
		if w.Code != http.StatusAccepted && !json.Valid(w.Body.Bytes()) {
			t.Fatalf("reply is not JSON: %s", w.Body)
		}
		if strings.Contains(w.Body.String(), "-32700") == json.Valid([]byte(body)) {
			t.Fatalf("%s got %s", body, w.Body)
		}
	})
}

func BenchmarkToolsCall(b *testing.B) {
	body := []byte(message("tools/call", `"name":"echo","arguments":{"region":"CN","year":2026}`))
	r, w, s := httptest.NewRequest(http.MethodPost, "/", nil), httptest.NewRecorder(), &jsonrpc.Server{}
	b.ReportAllocs()
	for b.Loop() {
		w.Body.Reset()
		s.Serve(w, r, body, echo{})
	}
}
