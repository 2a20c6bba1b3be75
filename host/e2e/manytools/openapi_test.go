package manytools_test

import (
	"bytes"
	"net/http"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/caphost/caphost/host/internal/harness"
	"github.com/caphost/caphost/host/internal/harness/must"
	"github.com/caphost/caphost/sdk/openapi"
)

func TestTheHostsOwnDocumentDescribesOthersTools(t *testing.T) {
	t.Parallel()
	c := startStudio(t).Client()
	get := func(path string) []byte { return must.Get(c.Do(http.MethodGet, path, "")).Body }
	text := get("/v1/openapi.json")
	document, err := openapi.Load("openapi.json", func(string) (string, error) { return string(text), nil })
	must.Succeed(t, err)
	for _, id := range []string{"call_render", "call_store_shelf_1999", "call_find_tools", "list_capabilities"} {
		if document.Operation(id) == nil {
			t.Errorf("it has no %s", id)
		}
	}

	compiler := jsonschema.NewCompiler()
	must.Succeed(t, compiler.AddResource("urn:document", must.Get(jsonschema.UnmarshalJSON(bytes.NewReader(text)))))
	fits := func(want bool, path, part, value string) {
		t.Helper()
		schema, err := compiler.Compile("urn:document#/paths/" + strings.ReplaceAll(path, "/", "~1") + "/" + part + "/content/application~1json/schema")
		must.Succeed(t, err)
		if err := schema.Validate(must.Get(jsonschema.UnmarshalJSON(strings.NewReader(value)))); (err == nil) != want {
			t.Errorf("%s %s, given %.600s: %v", path, part, value, err)
		}
	}
	const render, arguments = "/v1/capabilities/render", `{"size":3,"body":{"parent":{"any":[1]}},"open":1,"invocation_id":"r"}`
	fits(true, render, "post/requestBody", arguments)
	fits(false, render, "post/requestBody", `{"size":true}`)
	reply := string(c.Expect("", harness.HTTP, "render", arguments).Body)
	fits(true, render, "post/responses/200", reply)
	fits(false, render, "post/responses/200", strings.Replace(reply, `"type":"image"`, `"type":"film"`, 1))
	fits(true, "/v1/executions/%7Bid%7D", "get/responses/200", string(get("/v1/executions/r")))
	fits(true, "/v1/capabilities", "get/responses/200", string(get("/v1/capabilities?q=render")))
}
