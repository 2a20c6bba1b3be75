package docs_test

import (
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/caphost/caphost/host/internal/harness"
	"github.com/caphost/caphost/host/internal/harness/must"
)

var ping = message("ping", "")

func TestTransport(t *testing.T) {
	t.Parallel()
	r := reader{url: harness.Start(t, "docs {}").URL()}
	const (
		meta = `"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{}}`
		pong = `^\{"jsonrpc":"2.0","id":1,"result":\{\}\}$`
	)
	modern := func(method string) map[string]string {
		return map[string]string{"MCP-Protocol-Version": "2026-07-28", "Mcp-Method": method}
	}
	padded := func(size int) string { return ping + strings.Repeat(" ", size-len(ping)) }
	for _, c := range []struct {
		name, body string
		headers    map[string]string
		status     int
		want       string // a pattern
	}{
		{"1 MiB", padded(1 << 20), nil, 200, pong},
		{"over 1 MiB", padded(1<<20 + 1), nil, 413, `^\{"error":".*1 MiB"\}$`},
		{
			"initialize", message("initialize", `"protocolVersion":"1999-01-01","clientInfo":7`), nil, 200,
			`"protocolVersion":"1999-01-01","serverInfo":\{"name":"docs-mcp".*"capabilities":\{"tools":\{\}\},"instructions":` +
				`".*docs_list_platforms.*docs_list_catalog.*docs_list_operations.*docs_get_operation.*docs_get_tutorial.*Never make up`,
		},
		{"initialize without params", `{"jsonrpc":"2.0","id":1,"method":"initialize"}`, nil, 200, `"protocolVersion":"2025-06-18"`},
		{"notifications/initialized", `{"jsonrpc":"2.0","method":"notifications/initialized"}`, nil, 202, `^$`},
		{"initialized", `{"jsonrpc":"2.0","method":"initialized"}`, nil, 202, `^$`},
		{"another notification", `{"jsonrpc":"2.0","method":"anything"}`, nil, 202, `^$`},
		{"ping", ping, nil, 200, pong},
		{"a key is not checked", ping, map[string]string{"Authorization": "Bearer zsk_wrong"}, 200, pong},
		{"a version is not checked", ping, map[string]string{"MCP-Protocol-Version": "1999"}, 200, pong},
		{"no SSE", ping, map[string]string{"Accept": "text/event-stream"}, 200, pong},
		{"unknown method", message("resources/list", ""), nil, 200, `"code":-32601`},
		{"jsonrpc 1.0", `{"jsonrpc":"1.0","id":1,"method":"ping"}`, nil, 400, `"code":-32600`},
		{"array", "[" + ping + "]", nil, 400, `"code":-32600`},
		{"no method", `{"jsonrpc":"2.0"}`, nil, 400, `"code":-32600`},
		{"bogus cursor", message("tools/list", `"cursor":"x"`), nil, 200, `^\{"jsonrpc":"2.0","id":1,"error":\{"code":-32602`},
		{"arguments that are no object", message("tools/call", `"name":"docs_list_catalog","arguments":[1]`), nil, 200, `"code":-32602`},
		{"a bad argument", message("tools/call", `"name":"docs_list_catalog","arguments":{"limit":[1]}`), nil, 200, `"isError":true`},
		{"unknown tool", message("tools/call", `"name":"public_holiday"`), nil, 200, `"code":-32602`},
		{"search while it is off", message("tools/call", `"name":"docs_search"`), nil, 200, `"code":-32602`},
		{"2026 discover", message("server/discover", meta), modern("server/discover"), 200, `"supportedVersions":\["2026-07-28".*"resultType":"complete".*docs-mcp`},
		{"2026 list", message("tools/list", meta), modern("tools/list"), 200, `"cacheScope":"private"`},
		{"2026 without headers", message("tools/list", meta), nil, 400, `"code":-32020`},
		{"2026 ping", message("ping", meta), modern("ping"), 404, `"code":-32601`},
	} {
		t.Run(c.name, func(t *testing.T) {
			if got := (reader{url: r.url, headers: c.headers}).post(t, c.body); got.status != c.status || !regexp.MustCompile(c.want).MatchString(got.body) {
				t.Errorf("got %d %s", got.status, got.body)
			}
		})
	}

	t.Run("GET", func(t *testing.T) {
		if got := r.send(t, http.MethodGet, endpoint, ""); got.status != 405 || got.body != `{"error":"MCP endpoint accepts POST only"}` {
			t.Errorf("got %+v", got)
		}
	})

	t.Run("a final slash", func(t *testing.T) {
		must.Succeed(t, holds(r.send(t, http.MethodPost, endpoint+"/", ping).body, `"result":{}`))
	})

	t.Run("five tools, with no bounds on locale, limit or offset", func(t *testing.T) {
		body := r.post(t, message("tools/list", "")).body
		var tools []string
		for _, tool := range must.Decode[struct {
			Result struct {
				Tools []struct {
					Name        string
					InputSchema struct{ Required []string }
				}
			}
		}](t, body).Result.Tools {
			tools = append(tools, tool.Name+"("+strings.Join(tool.InputSchema.Required, ",")+")")
		}
		const want = "docs_list_catalog() docs_list_platforms() docs_get_tutorial(slug) docs_list_operations(platform) docs_get_operation(platform,opId)"
		if strings.Join(tools, " ") != want || regexp.MustCompile(`"(enum|minimum|maximum)"`).MatchString(body) {
			t.Errorf("got %s", body)
		}
	})
}

func TestAnyOriginIsServedUnlessSomeAreListed(t *testing.T) {
	t.Parallel()
	h := harness.Start(t, "docs {}")
	expect := func(origin string, status int) {
		t.Helper()
		if got := (reader{url: h.URL(), headers: map[string]string{"Origin": origin}}).post(t, ping); got.status != status {
			t.Errorf("%s gets %d %s", origin, got.status, got.body)
		}
	}
	expect("https://other.example", http.StatusOK)
	if problem := h.Reconfigure(`docs { allowed_origins = ["https://Docs.example:443/"] }`).Problem; problem != "" {
		t.Fatal(problem)
	}
	expect("https://docs.example", http.StatusOK)
	expect("https://other.example", http.StatusForbidden)
	expect("null", http.StatusForbidden)
	must.Succeed(t, holds(reader{url: h.URL()}.post(t, ping).body, `"result":{}`))
}
