package openapi

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/harness"
	"github.com/caphost/caphost/host/internal/harness/must"
	"github.com/caphost/caphost/host/internal/status"
)

type listing struct {
	Tools   []tool
	Skipped []struct{ Provider, Origin, Reason string }
}

type tool struct {
	Provider, Name, Origin, Description string
	Effect                              call.Effect
	Size                                int
	Input                               json.RawMessage `json:"input_schema"`
}

func list(h *harness.Host) listing {
	h.T.Helper()
	return must.Decode[listing](h.T, h.Run("tools", "--json"))
}

func (l listing) names() string {
	var names []string
	for _, tool := range l.Tools {
		names = append(names, tool.Name)
	}
	slices.Sort(names)
	return strings.Join(names, " ")
}

func TestChoosingAndNamingTools(t *testing.T) {
	t.Parallel()
	h := newShop(t, "")
	for _, tc := range [][3]string{ // settings, names, and what is said of the skipped
		{`include = ["tag:Orders"]`, "shop_create_order shop_get_order shop_list_orders", ""},
		{`include = ["get /orders/*", "refund"]` + "\n" + `exclude = ["*invoice"]` + "\n" + `prefix = ""`, "get_order refund", ""},
		{`include = ["post*", "/pets"]`, "shop_add_pet shop_set_animal", `include post*.*matches nothing`},
		{`include = ["shop_*_pet", "refund"]` + "\n" + `exclude = ["shop_refund", "refnud"]`, "shop_add_pet", `exclude refnud.*matches nothing.*shop.yaml:`},
		{`include = ["res*"]`, "", "POST /admin/reset.*x-internal"},
		{`include = ["reset"]`, "shop_reset", "/lost.*paths/lost.yaml"},
		{`include = ["outside"]`, "", `GET /../outside.*could lead out of base_url`},
		{`include = ["*quarterly*"]`, "shop_get_the_quarterly_report_of_all_orders_t_3543ef shop_get_the_quarterly_report_of_all_orders_t_5f0990", ""},
	} {
		h.Write("plugins.hcl", block("shop", "shop.yaml", "", tc[0]))
		equal(t, list(h).names(), tc[1])
		contains(t, h.Run("tools"), strings.Split(tc[2], ".*")...)
	}

	h.Write("plugins.hcl", block("shop", "shop.yaml", "", "", `capability "shop_list_orders" { description = "Our words." }`))
	for _, tool := range list(h).Tools {
		reads := strings.HasPrefix(tool.Origin, "GET ") || strings.HasPrefix(tool.Origin, "HEAD ")
		if reads != (tool.Effect == call.Query) || strings.Contains(string(tool.Input), "$ref") || (tool.Name == "shop_list_orders") != (tool.Description == "Our words.") {
			t.Errorf("%+v", tool)
		}
	}
}

func TestADocumentAsPeopleSaveIt(t *testing.T) {
	t.Parallel()
	h := newShop(t, block("shop", "shop.yaml", "", ""))
	clean, want := must.Read(t, "testdata", "shop.yaml"), fmt.Sprint(list(h).Tools)
	for _, variant := range []string{
		"\ufeff" + clean, strings.ReplaceAll(clean, "\n", "\r\n"), "\n\n" + clean + "\n\n", strings.ReplaceAll(clean, "    get:", "    GET:"),
		must.Get(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)),
	} {
		if h.Write("shop.yaml", variant); fmt.Sprint(list(h).Tools) != want {
			t.Errorf("another list for %.40q", variant)
		}
	}
}

func TestMistakesAreNamed(t *testing.T) {
	t.Parallel()
	h := newShop(t, "")
	h.Write("relative.json", `{"swagger":"2.0","basePath":"/api/v1","paths":{"/a":{"get":{}}}}`)
	h.Write("page.yaml", "<html>Sign in</html>")
	h.Write("broken.json", "{\n\"openapi\": \"3.1.0\",,\n}")
	h.Write("empty.yaml", "openapi: 3.1.0")
	for _, tc := range [][4]string{
		{"missing.yaml", "", "", "no such file"},
		{"page.yaml", "", "", "not an API description"},
		{"broken.json", "", "", "line 2: not valid JSON"},
		{"empty.yaml", "", "", "has no operations"},
		{"relative.json", "", "", `write "https://HOST/api/v1"`},
		{"shop.yaml", "shop.invalid", "", "must be a whole URL"},
		{"shop.yaml", "https://me:hunter2@shop.invalid", "", "put credentials in headers"},
		{"shop.yaml", "", `headers = { "X-Key:" = "hunter2" }`, "not a header's name"},
		{"shop.yaml", "", `headers = { X-Key = "hunter2\nX: y" }`, "line break"},
		{"shop.yaml", "", `headers = { Host = "hunter2" }`, "cannot be set"},
		{"shop.yaml", "", `idempotency_header = "Idempotency Key"`, "must be a header's name"},
	} {
		h.Write("plugins.hcl", block("shop", tc[0], tc[1], tc[2]))
		out := h.Try("check")
		if contains(t, out.Stdout+out.Stderr, "plugins.hcl:", tc[3]); out.Code == 0 || strings.Contains(out.Stdout+out.Stderr, "hunter2") {
			t.Errorf("%q gave %+v", tc, out)
		}
	}
}

func TestADocumentInManyFilesIsFollowedAsItChanges(t *testing.T) {
	t.Parallel()
	api := newStandIn(t)
	h := harness.New(t, block("shop", "api/main.yaml", "", "")+harness.Trusted)
	h.Write("api/main.yaml", `openapi: 3.2.0
servers: [{url: "{root}/v2", variables: {root: {default: "`+api.URL+`"}}}]
paths:
  /a/{id}:
    $ref: paths/a_{id}.yaml
  /b/:x/{y:\d+}: {get: {operationId: b, parameters: [{$ref: "../common/x.yaml"}]}}
  /twice: {put: {}}
  /twice: {get: {}}
  /files: {get: {servers: [{url: "https://files.invalid"}]}}
`)
	h.Write("api/paths/a_{id}.yaml", "get: {operationId: before}")
	h.Write("common/x.yaml", "{name: x, in: path}")
	h.Start()
	expect(h.Client(), "", "shop_b", `{"x":"1","y":"2"}`)
	equal(t, api.one(t).String(), "GET /v2/b/1/2")
	contains(t, h.Try("check").Stderr, "lists 2 skipped")
	expect(h.Client(), "", "shop_before", `{"id":"1"}`)
	equal(t, api.one(t).String(), "GET /v2/a/1")
	contains(t, fmt.Sprint(h.AwaitProvider("shop", nil).Skipped), `its server is "https://files.invalid"`, `api/main.yaml:8 the key "/twice" is written twice`)

	// A call that is under way ends by the document that it began with.
	held, release := context.WithCancel(t.Context())
	defer release()
	ended := make(chan harness.Answer, 1)
	api.answer(func(http.ResponseWriter, *http.Request) { <-held.Done() })
	go func() {
		a, _ := h.Client().Try(harness.HTTP, "shop_before", `{"id":"2"}`)
		ended <- a
	}()
	h.Await(func(status.Host) bool { return len(api.take()) == 1 })
	h.Write("api/paths/a_{id}.yaml", "get: {operationId: after}")
	h.AwaitProvider("shop", func(p status.Provider) bool { return slices.Contains(p.Capabilities, "shop_after") })
	release()
	equal(t, (<-ended).Status, http.StatusOK)

	h.Write("api/main.yaml", "openapi: [")
	h.AwaitProvider("shop", func(p status.Provider) bool { return strings.Contains(p.Problem, "not valid YAML") })
	equal(t, h.Reconfigure(block("shop", "api/main.yaml", "", "")+harness.Trusted+tenant("new", "")).Problem, "")
	expect(h.NewClient("new"), "", "shop_after", `{"id":"1"}`)
}

func TestADocumentFromAURLOutlivesItsServer(t *testing.T) {
	t.Parallel()
	api := newStandIn(t)
	api.answer(send(200, `{"swagger":"2.0","basePath":"/v1","paths":{"/a":{"get":{"operationId":"a","parameters":[{"$ref":"more.json#/p"}]}}}}`))
	h := harness.Start(t, block("shop", api.URL+"/docs?key=hunter2", "", "", "per_tenant = true")+harness.Trusted)
	expect(h.Client(), "", "shop_a", `{}`)
	for _, r := range api.take() {
		if r.String() != "GET /docs?key=hunter2" && r.String() != "GET /v1/a" {
			t.Errorf("it sent %s", r)
		}
	}
	for _, outage := range []http.HandlerFunc{send(503, ""), send(200, "<html>Sign in</html>")} {
		h.Stop()
		api.answer(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/docs" {
				outage(w, r)
			}
		})
		h.Start()
		expect(h.Client(), "", "shop_a", `{}`)
	}
	if contains(t, h.Log(), "its last good copy is used"); strings.Contains(h.Log(), "hunter2") {
		t.Error("the log has the URL")
	}
}
