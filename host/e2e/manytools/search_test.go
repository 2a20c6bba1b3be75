// Package manytools_test finds and calls tools among thousands: through
// ?tools=search, over HTTP and from the command line.
package manytools_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/harness"
	"github.com/caphost/caphost/host/internal/harness/must"
	"github.com/caphost/caphost/host/internal/status"
)

const (
	searchPath = "/v1/mcp?tools=search"
	orderInput = `{"type":"object","required":["id"],"properties":{"id":{"type":"integer"},"note":{"type":["string","null"]},"provider":{"type":"string"}}}`
)

// store has a few tools worth finding among two thousand.
func store() *harness.Listing {
	l := new(harness.Listing)
	l.Add("store_get_order", "Reads one order, with its lines.", false, orderInput)
	l.Add("store_list_invoices", "Lists the invoices that a customer has yet to pay.", false, "")
	l.Add("store_refund_order", "Pays an order back.", true, orderInput)
	l.Add("store_track", "查询快递的物流状态。", false, "")
	l.Add("store_weather", "查询城市的天气预报。", false, "")
	l.Add("find_tools", "Lists the hammers in stock.", false, "")
	for i := range 2000 {
		l.Add(fmt.Sprintf("store_shelf_%04d", i), "Counts what is on one shelf.", false, "")
	}
	return l
}

// session is the official Go client at ?tools=search.
type session struct {
	t *testing.T
	*mcp.ClientSession
}

type bearer string

func (key bearer) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+string(key))
	return http.DefaultTransport.RoundTrip(r)
}

func connect(t *testing.T, c harness.Client, version harness.Transport) session {
	s, err := mcp.NewClient(&mcp.Implementation{Name: "test", Version: "1"}, nil).Connect(t.Context(),
		&mcp.StreamableClientTransport{Endpoint: c.Host.URL() + searchPath, HTTPClient: &http.Client{Transport: bearer(c.Key)}}, &mcp.ClientSessionOptions{ProtocolVersion: string(version)})
	must.Succeed(t, err)
	t.Cleanup(func() { _ = s.Close() })
	return session{t, s}
}

func (s session) listed() (names []string) {
	for _, tool := range must.Get(s.ListTools(s.t.Context(), nil)).Tools {
		names = append(names, fmt.Sprint(tool.Name, map[bool]string{true: "", false: "!"}[tool.Annotations.ReadOnlyHint]))
	}
	return names
}

// expect returns the text of an answer that must have the code, which is empty for success.
func (s session) expect(code call.Code, tool, arguments string) string {
	s.t.Helper()
	result, err := s.CallTool(s.t.Context(), &mcp.CallToolParams{Name: tool, Arguments: json.RawMessage(arguments)})
	must.Succeed(s.t, err)
	text := result.Content[0].(*mcp.TextContent).Text
	if got := must.Decode[call.Error](s.t, text).Code; got != code || result.IsError != (code != "") {
		s.t.Fatalf("%s %.200s: want %q, got %.600s", tool, arguments, code, text)
	}
	return text
}

type foundTool struct {
	Name, Description string
	Effect            call.Effect
	Input             json.RawMessage `json:"input_schema"`
}

func names(tools []foundTool) (all []string) {
	for _, tool := range tools {
		all = append(all, tool.Name)
	}
	return all
}

func (s session) find(query string) []foundTool {
	s.t.Helper()
	return must.Decode[struct{ Tools []foundTool }](s.t, s.expect("", "find_tools", fmt.Sprintf(`{"query":%s}`, must.Get(json.Marshal(query))))).Tools
}

func has(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("no %s in %.1500s", part, text)
		}
	}
}

func TestSearch(t *testing.T) {
	t.Parallel()
	vault := &harness.Listing{Require: []string{"token"}}
	vault.Add("vault_read", "Reads a combination.", false, "")
	h := harness.Start(t, store().Block(t, "store", `capability "store_weather" { enabled = false }`)+vault.Block(t, "vault")+harness.Trusted+`
tenant "reader" {
  allow = ["store_list*/*", "*/vault"]
  credentials "vault" { token = "a-long-token" }
}
tenant "nobody" {}`)
	c, reader := h.Client(), h.NewClient("reader")

	t.Run("the list is short, and offers actions only to who has one", func(t *testing.T) {
		for client, want := range map[harness.Client]string{c: "find_tools call_query call_action! get_execution", reader: "find_tools call_query"} {
			if got := strings.Join(connect(t, client, harness.MCP202511).listed(), " "); got != want {
				t.Errorf("it lists %s, want %s", got, want)
			}
		}
		list := must.Get(c.Do("POST", searchPath, `{"jsonrpc":"2.0","id":1,"method":"tools/list"}`)).Body
		if has(t, string(list), "They come from: store."); len(list) >= 3000 {
			t.Errorf("the list has %d bytes", len(list))
		}
	})

	t.Run("both transports find the same", func(t *testing.T) {
		s := connect(t, c, harness.MCP202607)
		for query, want := range map[string]string{
			"refunding orders": "store_refund_order", "Which INVOICE is unpaid?": "store_list_invoices", "我的快递到哪里了": "store_track", "ｉｎｖｏｉｃｅｓ": "store_list_invoices",
			" Store_Shelf_1234\r\n": "store_shelf_1234", "getOrder": "store_get_order", "hammer": "find_tools", "zebra": "", `"<*>\`: "",
		} {
			got := names(s.find(query))
			if first := strings.Join(got[:min(len(got), 1)], ""); first != want || len(got) > 5 {
				t.Errorf("%q finds %v, want %s first", query, got, want)
			}
			if overHTTP := names(harness.List[foundTool](c, "/v1/capabilities?q="+url.QueryEscape(query))); !slices.Equal(overHTTP, got) {
				t.Errorf("%q finds %v over HTTP, and %v over MCP", query, overHTTP, got)
			}
		}
		refund := s.find("refund")[0]
		has(t, fmt.Sprint(refund.Effect, " ", refund.Description, string(refund.Input)), "action Pays an order back.", `"required":["id","invocation_id"]`, `"provider_"`)
		for limit, want := range map[string]int{"1": 1, `"12"`: 12, "null": 5, "1e30": 50} {
			if got := strings.Count(s.expect("", "find_tools", `{"query":"shelves shelf","limit":`+limit+`}`), `"input_schema"`); got != want {
				t.Errorf("a limit of %s gives %d", limit, got)
			}
		}
		for query, want := range map[string]int{"?q=shelf&limit=7": 7, "?q=shelf&limit=999": 50, "?q=": 2005, "": 2005} {
			if got := len(harness.List[foundTool](c, "/v1/capabilities"+query)); got != want {
				t.Errorf("%q gives %d", query, got)
			}
		}
	})

	t.Run("only what the caller may call is found or called", func(t *testing.T) {
		const query = "refund invoices combination 天气"
		for client, want := range map[harness.Client]string{
			c: "store_list_invoices store_refund_order", reader: "store_list_invoices vault_read", h.NewClient("nobody"): "",
		} {
			if got := slices.Sorted(slices.Values(names(connect(t, client, harness.MCP202506).find(query)))); strings.Join(got, " ") != want {
				t.Errorf("found %v, want %s", got, want)
			}
		}
		s := connect(t, reader, harness.MCP202506)
		if got := names(s.find("store_refund_order")); slices.Contains(got, "store_refund_order") {
			t.Errorf("its exact name finds %v", got)
		}
		for _, tool := range []string{"call_query", "call_action"} {
			for _, name := range []string{"store_refund_order", "store_get_order", "nothing"} {
				has(t, s.expect(call.NotFound, tool, fmt.Sprintf(`{"name":%q,"arguments":{"id":1}}`, name)), "search for one with find_tools")
			}
		}
		if b := reader.Books(); len(b.Executions) != 0 || len(b.Calls) != 6 {
			t.Errorf("the books have %+v", b)
		}
	})

	t.Run("a call is the same single execution as a direct one", func(t *testing.T) {
		before := len(h.Journal("store"))
		for i, version := range harness.Transports[1:] {
			s := connect(t, c, version)
			query := fmt.Sprintf(`{"id":9007199254740993,"note":null,"provider_":"<p>","invocation_id":"q%d"}`, i)
			has(t, s.expect("", "call_query", `{"name":"store_get_order","arguments":`+query+`}`), `"capability":"store_get_order"`, `"id":9007199254740993,"note":null,"provider":`)
			c.Expect(call.DuplicateInvocation, harness.HTTP, "store_get_order", query)
			s.expect(call.DuplicateInvocation, "store_get_order", query)

			action := fmt.Sprintf(`{"name":"store_refund_order","arguments":{"id":%d,"invocation_id":"a%[1]d"}}`, i)
			has(t, s.expect(call.InvalidArgument, "call_query", action), "nothing ran; call it with call_action")
			s.expect("", "call_action", action)
			has(t, s.expect("", "call_action", action), `"replayed":true`)
			c.Expect(call.PossibleDuplicate, version, "store_refund_order", fmt.Sprintf(`{"id":%d,"invocation_id":"other%[1]d"}`, i))
			has(t, s.expect("", "get_execution", fmt.Sprintf(`{"id":"a%d"}`, i)), `"origin":"store_refund_order"`)
		}
		if ran := h.Journal("store")[before:]; len(ran) != 6 || len(harness.List[call.Execution](c, "/v1/executions")) != 6 {
			t.Errorf("the provider ran %v", ran)
		}
	})

	t.Run("what models really send", func(t *testing.T) {
		s := connect(t, c, harness.MCP202511)
		has(t, s.expect("", "call_query", `{"name":"store_get_order","arguments":"{\"id\": \"7\"}"}`), `"arguments":{"id":7}`)
		for _, none := range []string{``, `,"arguments":null`, `,"arguments":""`} {
			has(t, s.expect("", "call_query", `{"name":"find_tools"`+none+`}`), `"origin":"find_tools"`)
		}
		before := len(h.Journal("store"))
		for _, c := range [][3]string{
			{"call_query", `{"name":"store_get_order","id":7}`, `go within \"arguments\"`},
			{"call_query", `{"name":"store_get_order","arguments":[7]}`, "must be an object"},
			{"call_query", `{"name":"store_get_order","arguments":{"id":"seven"}}`, "id"},
			{"call_query", `{"name":"store_get_order","name":"store_track"}`, "twice"},
			{"call_query", `{}`, "is required"},
			{"call_action", `{"name":"store_refund_order","arguments":{"id":77}}`, "invocation_id"},
			{"call_action", `{"name":"store_refund_order","arguments":{"id":77},"invocation_id":"x"}`, `go within \"arguments\"`},
			{"call_action", `{"name":"store_get_order","arguments":{"id":7}}`, "call it with call_query"},
			{"find_tools", `{"query":""}`, "is required"},
			{"find_tools", `{"query":"order","limit":0}`, "at least 1"},
			{"find_tools", `{"query":"` + strings.Repeat("查", 2001) + `"}`, "2000"},
		} {
			has(t, s.expect(call.InvalidArgument, c[0], c[1]), c[2])
		}
		if len(h.Journal("store")) != before {
			t.Error("a refused call ran")
		}
	})

	t.Run("mistakes in an address", func(t *testing.T) {
		for request, says := range map[string]string{
			"POST /v1/mcp?tools=serach": "must be search", "GET /v1/capabilities?q=a&limit=0": "limit", "GET /v1/capabilities?q=a&limt=3": "limt",
			"GET /v1/capabilities?q=" + strings.Repeat("a", 2001): "2000",
		} {
			method, path, _ := strings.Cut(request, " ")
			r := must.Get(c.Do(method, path, "{}"))
			has(t, fmt.Sprint(r.Status, string(r.Body)), "400{", says)
		}
	})
}

func TestSearchFollowsProviders(t *testing.T) {
	t.Parallel()
	l := new(harness.Listing)
	l.Add("old_tool", "Counts sheep.", false, "")
	h := harness.Start(t, l.Block(t, "farm")+harness.Everyone)
	s := connect(t, h.Client(), harness.MCP202511)
	finds := func(query, want string) {
		t.Helper()
		if got := strings.Join(names(s.find(query)), " "); got != want {
			t.Errorf("%s finds %q, want %q", query, got, want)
		}
	}
	finds("sheep", "old_tool")
	h.Reconfigure(l.Block(t, "farm", `capability "old_tool" { description = "Counts goats." }`) + harness.Everyone)
	finds("sheep", "")
	l.Add("new_tool", "Shears sheep.", false, "")
	h.Reconfigure(l.Block(t, "farm") + harness.Everyone)
	h.AwaitProvider("farm", func(p status.Provider) bool { return len(p.Offers) == 2 })
	finds("shearing sheep", "new_tool old_tool")
	h.Reconfigure(l.Block(t, "farm", "enabled = false") + harness.Everyone)
	finds("sheep", "")
}
