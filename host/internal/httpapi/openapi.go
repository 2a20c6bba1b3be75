package httpapi

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"sync"

	"github.com/caphost/caphost/host/internal/access"
	"github.com/caphost/caphost/host/internal/audit"
	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/catalog"
	"github.com/caphost/caphost/host/internal/rest"
	"github.com/caphost/caphost/host/internal/usage"
	"github.com/caphost/caphost/host/internal/web"
	"github.com/caphost/caphost/sdk/hosting"
	"github.com/caphost/caphost/sdk/hosting/schema"
)

type object = rest.Object

func (a *API) openAPI(w *web.Writer, _ *http.Request, caller access.Principal) error {
	web.Send(w, http.StatusOK, a.describe(a.Invoker.Snapshot().Catalog.List(caller.Grants()).Tools)...)
	return nil
}

// OpenAPI describes the API in OpenAPI 3.1, with an operation for each tool.
func (a *API) OpenAPI(tools []*catalog.Tool) []byte { return slices.Concat(a.describe(tools)...) }

// describe returns the document in pieces. All but the first were rendered once.
func (a *API) describe(tools []*catalog.Tool) [][]byte {
	pieces := [][]byte{members(object{
		"openapi":  "3.1.0",
		"info":     object{"title": "caphost", "version": a.Version, "description": "Call capabilities, and read back what was run and what it cost."},
		"servers":  []object{{"url": a.BaseURL()}},
		"security": []object{{"key": []string{}}},
	}), []byte(`,"paths":{`)}
	for _, t := range tools {
		pieces = append(append(pieces, t.Text(asPath)...), comma)
	}
	return slices.Concat([][]byte{[]byte("{")}, pieces, [][]byte{ending()})
}

// members returns an object's JSON without its braces.
func members(o object) []byte {
	text, _ := json.Marshal(o) // Maps, strings and schemas always encode.
	return text[1 : len(text)-1]
}

var asPath = &catalog.Form{Render: func(t *catalog.Tool) []byte {
	post := rest.Operation("call_"+t.Name, "Capabilities", t.Title, t.Description, rest.Envelope(object{
		"type": schema.Object, "required": t.Output.Required,
		"properties": object{"execution": t.Output.Property("execution"), "result": t.Output.Property("result"), "attachments": attachments},
	}))
	post["requestBody"] = object{"required": true, "content": rest.Content(t.Input)}
	post["responses"].(object)["202"] = object{"$ref": "#/components/responses/Accepted"}
	post["parameters"] = []object{{"$ref": "#/components/parameters/Prefer"}}
	return members(object{"/v1/capabilities/" + t.Name: object{"post": post}})
}}

var attachments = object{"$ref": "#/components/schemas/Attachments"}

// ending is all that follows the tools' paths.
var ending = sync.OnceValue(func() []byte {
	return fmt.Appendf(nil, "%s},%s}", members(recordPaths()), members(object{
		"components": object{
			"schemas":         object{"Attachments": catalog.SchemaOf[stored]().Property("attachments")},
			"securitySchemes": object{"key": object{"type": "http", "scheme": "bearer", "description": "A tenant's key, which begins with zsk_."}},
			"parameters": object{"Prefer": object{
				"name": "Prefer", "in": "header", "schema": object{"type": schema.String, "enum": []string{respondAsync}},
				"description": "Has the call answered with 202 as soon as it is admitted.",
			}},
			"responses": object{"Accepted": object{
				"description": "It is running. Location says where to read it.",
				"content":     rest.Content(rest.Envelope(catalog.SchemaOf[stored]())),
			}, "Error": rest.ErrorResponse(call.HTTPStatus)},
		},
	}))
})

// stored is an execution as it is read back.
type stored struct {
	Execution   call.Execution       `json:"execution" doc:"The record."`
	Result      map[string]any       `json:"result,omitempty" doc:"The result, if it succeeded."`
	Attachments []hosting.Attachment `json:"attachments,omitempty" doc:"Images, sounds, files and links that go with the result."`
	Arguments   map[string]any       `json:"arguments,omitempty" doc:"An action's arguments."`
	Error       *call.Error          `json:"error" doc:"What its caller was told, if it did not succeed."`
}

// recordPaths describes the routes that are the same for every tenant.
func recordPaths() object {
	type tool struct {
		Name        string         `json:"name" doc:"The capability's name."`
		Title       string         `json:"title" doc:"Its name for people."`
		Description string         `json:"description" doc:"When to use it."`
		Effect      string         `json:"effect" enum:"query,action" doc:"Whether it only reads, or changes something."`
		Providers   []string       `json:"providers" doc:"Those available to this tenant, in the order in which they are tried."`
		Input       map[string]any `json:"input_schema" doc:"JSON Schema of the arguments."`
		Output      map[string]any `json:"output_schema" doc:"JSON Schema of a success's data."`
	}
	get := func(id, summary, description string, data *schema.Schema, parameters ...string) object {
		op := rest.Operation(id, "Records", summary, description, rest.Envelope(data))
		for _, name := range parameters {
			list, _ := op["parameters"].([]object)
			op["parameters"] = append(list, rest.Parameter(name, cmp.Or(parameterDocs[name], rest.ParameterDocs[name]), name == "id"))
		}
		return object{"get": op}
	}
	probe := func(id, summary string) object {
		return object{"get": object{
			"operationId": id, "tags": []string{"Host"}, "summary": summary, "security": []object{},
			"responses": object{"200": object{"description": "It is."}, "503": object{"description": "It is not."}},
		}}
	}
	cancel := get("cancel_execution", "Cancel an execution", "Asks its provider to stop. An action may still have happened.", catalog.SchemaOf[stored](), "id")["get"].(object)
	cancel["responses"].(object)["202"] = object{"$ref": "#/components/responses/Accepted"}
	return object{
		"/v1/capabilities":           get("list_capabilities", "List capabilities", "Each capability that this tenant can call now, or those that best match q.", catalog.SchemaOf[rest.Page[tool]](), searchParameters...),
		"/v1/executions/{id}":        get("get_execution", "Read an execution", "One execution and its result, as after a lost answer.", catalog.SchemaOf[stored](), "id", "wait"),
		"/v1/executions/{id}/cancel": object{"post": cancel},
		"/v1/executions":             get("list_executions", "List executions", "The calls that were admitted.", catalog.SchemaOf[rest.Page[call.Execution]](), rest.ListParameters...),
		"/v1/calls":                  get("list_calls", "Read the call log", "Every call, refused ones too.", catalog.SchemaOf[rest.Page[audit.Entry]](), rest.ListParameters...),
		"/v1/usage":                  get("get_usage", "Read usage", "Calls and units by day, capability and provider.", catalog.SchemaOf[rest.Page[usage.Row]](), rest.UsageParameters...),
		"/v1/me":                     get("get_me", "Read who is calling", "The tenant, key and subject, their grants, and what is left of the quota.", catalog.SchemaOf[identity]()),
		"/v1/openapi.json":           object{"get": rest.Operation("get_openapi", "Host", "Read this description", "OpenAPI 3.1 for this tenant.", &schema.Schema{Type: schema.Object})},
		"/healthz":                   probe("get_health", "Whether the host is alive"),
		"/readyz":                    probe("get_readiness", "Whether the host is ready for calls"),
	}
}

var parameterDocs = map[string]string{
	"id":    "An execution's id, or an invocation_id.",
	"q":     "Words to search for, or a capability's name.",
	"wait":  "How long to wait for it to end, such as 30s. At most a minute is waited.",
	"limit": fmt.Sprintf("Items on a page: %d by default, and at most %d. With q, %d and %d.", rest.DefaultLimit, rest.MaxLimit, catalog.DefaultFound, catalog.MaxFound),
}
