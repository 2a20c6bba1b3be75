package console

import (
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/caphost/caphost/host/internal/access"
	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/catalog"
	"github.com/caphost/caphost/host/internal/invoke"
	"github.com/caphost/caphost/host/internal/mcp"
	"github.com/caphost/caphost/sdk/hosting"
	"github.com/caphost/caphost/sdk/protocol"
)

const (
	// shownAnswer is how much of an answer goes into the page, in bytes.
	shownAnswer = 256 << 10
	// mcpVersion is the latest whose tools/call needs no more than its arguments.
	mcpVersion = "2025-11-25"
)

type trial struct {
	Tenants, Capabilities []string
	Tenant                string
	// Tool is nil if the tenant may call nothing.
	Tool   *catalog.Tool
	Fields []field
	Answer *answer
}

type answer struct {
	RequestID string
	Execution *call.Execution
	Error     *call.Error
	Body      snippet
	Cut       bool
	Snippets  []snippet
}

// try shows a capability's form, and makes the call if the form was sent.
func (c *console) try(v *visit) (view, error) {
	snapshot := c.Invoker.Snapshot()
	t := &trial{Tenants: c.tenantNames(), Tenant: v.word("tenant")}
	if t.Tenant == "" && len(t.Tenants) > 0 {
		t.Tenant = t.Tenants[max(slices.Index(t.Tenants, "default"), 0)]
	}
	tenant := snapshot.Tenants[t.Tenant]
	var grants access.Grants
	if tenant != nil {
		grants = tenant.Grants
	}
	var example json.RawMessage
	for _, capability := range snapshot.Catalog.Capabilities {
		var providers []string
		for _, offer := range capability.Granted(grants) {
			if offer.Enabled {
				providers = append(providers, offer.Provider.Name)
			}
		}
		if providers == nil {
			continue
		}
		if t.Capabilities = append(t.Capabilities, capability.Name); t.Tool == nil || capability.Name == v.word("capability") {
			if t.Tool, example = capability.Tool(providers), nil; len(capability.Examples) > 0 {
				example = capability.Examples[0]
			}
		}
	}
	switch {
	case v.Method == http.MethodPost && (t.Tool == nil || t.Tool.Name != v.word("capability") || v.word("tenant") == ""):
		return view{}, refusal{http.StatusConflict, "That call is not open to that tenant", "No call was made. The configuration may have changed since the form was shown."}
	case v.Method == http.MethodPost:
		t.Fields = fields(t.Tool.Input, func(f *field) string { return v.PostForm.Get(f.ID) })
		t.Answer = c.invoke(v, tenant, t.Tool.Name, arguments(t.Fields))
	case t.Tool != nil:
		var values map[string]json.RawMessage
		_ = json.Unmarshal(example, &values) // With no example, the form starts empty.
		values = withProvider(values, v.word(hosting.ProviderField))
		t.Fields = fields(t.Tool.Input, func(f *field) string { return f.text(values[f.Name]) })
	}
	return view{Template: "try", Title: "Try a call", Section: "try", Data: t}, nil
}

func withProvider(values map[string]json.RawMessage, provider string) map[string]json.RawMessage {
	if values == nil {
		values = map[string]json.RawMessage{}
	}
	values[hosting.ProviderField] = json.RawMessage(encode(provider, ""))
	return values
}

func (c *console) invoke(v *visit, tenant *access.Tenant, capability string, args []byte) *answer {
	request := invoke.Request{
		Principal: access.Principal{Tenant: tenant, KeyID: v.admin.ID},
		RequestID: call.RequestID.New(time.Now()), Transport: transport, Capability: capability, Arguments: args,
	}
	if len(args) > protocol.MaxArguments {
		request.Fault = call.Errorf(call.RequestTooLarge, "the arguments are over 1 MiB; send less")
	}
	reply, err := c.Invoker.Invoke(request)
	a := &answer{RequestID: request.RequestID, Error: err, Snippets: c.callSnippets(capability, args)}
	if err == nil {
		a.Execution, a.Body = &reply.Execution, snippet{"Result", encode(json.RawMessage(reply.Result), "  ")}
	} else {
		a.Execution, a.Body = err.Execution, snippet{"Error", encode(err, "  ")}
	}
	if a.Cut = len(a.Body.Text) > shownAnswer; a.Cut {
		a.Body.Text = strings.ToValidUTF8(a.Body.Text[:shownAnswer], "")
	}
	return a
}

// callSnippets writes a call as each transport takes it.
func (c *console) callSnippets(capability string, args json.RawMessage) []snippet {
	curl := func(path, body string, headers ...string) string {
		lines := []string{"curl -sS " + quoted(c.BaseURL()+path), `-H "Authorization: Bearer $CAPHOST_KEY"`}
		for _, header := range append(headers, "Content-Type: application/json") {
			lines = append(lines, "-H "+quoted(header))
		}
		return strings.Join(append(lines, "-d "+quoted(body)), " \\\n  ")
	}
	message := `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":` + encode(capability, "") + `,"arguments":` + string(args) + `}}`
	return []snippet{
		{"As curl", curl("/v1/capabilities/"+capability, string(args))},
		{"As MCP", curl(mcp.Path, encode(json.RawMessage(message), "  "), "MCP-Protocol-Version: "+mcpVersion, "Accept: application/json, text/event-stream")},
	}
}
