package console

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/caphost/caphost/host/internal/access"
	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/catalog"
	"github.com/caphost/caphost/host/internal/console/readable"
	"github.com/caphost/caphost/host/internal/invoke"
	"github.com/caphost/caphost/host/internal/mcp"
	"github.com/caphost/caphost/sdk/hosting"
	"github.com/caphost/caphost/sdk/protocol"
)

const (
	// shownAnswer is how much of an answer goes into the page, in bytes.
	shownAnswer  = 256 << 10
	shownMatches = 10
	// mcpVersion is the latest whose tools/call needs no more than its arguments.
	mcpVersion = "2025-11-25"
)

// tryWait is how long the page waits for a call, before it leads to one that follows it.
var tryWait = invoke.Wait{Long: 2 * time.Second, Action: 15 * time.Second}

type trial struct {
	Tenants []string
	Tenant  string
	// Capabilities is nil if they are too many for a list. They are then searched.
	Capabilities []string
	Search       *toolSearch
	// Tool is nil if the tenant may call nothing.
	Tool *catalog.Tool
	// Description is without the advice to models that the tool's has.
	Description string
	Fields      []field
	// Problem says why the form could not be made a call.
	Problem string
	// InvocationID is an action's, and is made before it is confirmed.
	InvocationID string
	Shown        shownArguments
	Answer       *answer
	// Repeat is the form that repeats an action deliberately, where that is possible.
	Repeat []field
	// NextPage is the form that asks for what follows a query's answer, where there is more.
	NextPage []field
}

// toolSearch is the best matches among all that a tenant may call.
type toolSearch struct {
	Query          string
	Among, Matches int
	Found          []*catalog.Capability
}

// Link is where its forms are sent.
func (t *trial) Link() string { return link("/try", "tenant", t.Tenant, "capability", t.Tool.Name) }

type answer struct {
	RequestID string
	Execution *call.Execution
	Error     *call.Error
	// Waiting is for approval, and Duplicate for an action that was sent under another id.
	Waiting, Duplicate bool
	Body               snippet
	Cut                bool
	Attachments        []shownAttachment
	MoreAttachments    int
	readable.Result
	Snippets []snippet
	// KeyFor is the tenant, if the snippets need a key to be made for it.
	KeyFor string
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
	chosen := t.choose(v, snapshot.Catalog, grants)
	switch {
	case v.Method == http.MethodPost && (t.Tool == nil || t.Tool.Name != v.word("capability") || v.word("tenant") == ""):
		return view{}, refusal{http.StatusConflict, "That call is not open to that tenant", "No call was made. The configuration may have changed since the form was shown."}
	case v.Method == http.MethodPost:
		t.fill(chosen, func(f *field) string {
			if f.Name == hosting.InvocationIDField || f.Name == hosting.RepeatOfField && !chosen.Contract.Argument(f.Name).Declared {
				return unwrapped(v.PostForm.Get(f.ID))
			}
			return v.PostForm.Get(f.ID)
		})
		for i := range t.Fields {
			t.Fields[i].Null = t.Fields[i].Nullable && v.PostForm.Has("null-"+t.Fields[i].ID)
		}
		if t.Problem = problem(t.Fields); t.Problem == "" && !v.PostForm.Has("change") {
			return c.send(v, t, tenant, chosen)
		}
	case t.Tool != nil:
		var values map[string]json.RawMessage
		if len(chosen.Examples) > 0 {
			_ = json.Unmarshal(chosen.Examples[0], &values) // Without one, the form starts empty.
		}
		values = withProvider(values, v.word(hosting.ProviderField))
		t.fill(chosen, func(f *field) string { return f.text(values[f.Name]) })
	}
	return t.view()
}

// choose returns the capability that was asked for, or else the first. It is nil if grants allow none.
func (t *trial) choose(v *visit, offered *catalog.Catalog, grants access.Grants) (chosen *catalog.Capability) {
	providers := func(capability *catalog.Capability) (names []string) {
		for _, offer := range capability.Granted(grants) {
			if offer.Enabled {
				names = append(names, offer.Provider.Name)
			}
		}
		return names
	}
	open, asked := make([]bool, len(offered.Capabilities)), v.word("capability")
	for i, capability := range offered.Capabilities {
		if open[i] = providers(capability) != nil; open[i] {
			if t.Capabilities = append(t.Capabilities, capability.Name); chosen == nil || capability.Name == asked {
				chosen = capability
			}
		}
	}
	if chosen != nil {
		t.Tool, t.Description = chosen.Tool(providers(chosen)), chosen.Description
	}
	if len(t.Capabilities) > pageSize {
		t.Capabilities, t.Search = nil, &toolSearch{Query: v.search().Typed, Among: len(t.Capabilities)}
		if t.Search.Query != "" {
			places := offered.Search(t.Search.Query, func(place int) bool { return open[place] })
			for _, place := range places[:min(len(places), shownMatches)] {
				t.Search.Found = append(t.Search.Found, offered.Capabilities[place])
			}
			t.Search.Matches = len(places)
		}
	}
	return chosen
}

func (t *trial) view() (view, error) {
	return view{Template: "try", Title: "Try a call", Section: "try", Data: t}, nil
}

func (t *trial) fill(capability *catalog.Capability, value func(*field) string) {
	t.Fields = fields(t.Tool.Input, value)
	for i, f := range t.Fields {
		t.Fields[i].Nullable = capability.Contract.Argument(f.Name).Nullable
	}
	if id := named(t.Fields, hosting.InvocationIDField); t.Tool.Effect == call.Action {
		id.Needed, id.Placeholder = false, "Made for you if left empty"
	}
}

// send makes the call in t's form. An action must have been confirmed, and the
// confirmation holds its invocation id, so that it acts once however often it is sent.
func (c *console) send(v *visit, t *trial, tenant *access.Tenant, capability *catalog.Capability) (view, error) {
	form := t.Fields
	if capability.Effect == call.Action {
		confirmed := v.PostForm.Get("confirmed")
		t.InvocationID = cmp.Or(named(form, hosting.InvocationIDField).Value, confirmed, call.InvocationID.New(time.Now()))
		if form = with(form, hosting.InvocationIDField, t.InvocationID); confirmed == "" {
			t.Shown = allArguments(arguments(form))
			return view{Template: "confirm", Title: "Run this action?", Section: "try", Data: t}, nil
		}
	}
	t.Answer = c.invoke(v, tenant, capability.Name, arguments(form))
	switch a, e := t.Answer, t.Answer.Execution; {
	case e == nil:
	case e.Status == call.Running && a.Error == nil:
		return v.redirect(followLink(t.Tenant, e.ID))
	case e.Status == call.Running && a.Error.Code == call.InvocationInProgress: // A double click.
		if _, err := c.ownRecord(v, t.Tenant, e.ID); err == nil {
			return v.redirect(followLink(t.Tenant, e.ID))
		}
	case a.Cursor != "" && capability.Effect != call.Action:
		t.NextPage = nextPage(t.Fields, a.Cursor)
	case a.Duplicate && e.Status != call.Running && !unresolved(*e):
		if !capability.Contract.Argument(hosting.RepeatOfField).Declared {
			t.Repeat = with(t.Fields, hosting.RepeatOfField, e.ID)
		}
	}
	return t.view()
}

// nextPage returns a form with a result's cursor in it, or nil if it has no field for one.
func nextPage(form []field, cursor string) []field {
	i := slices.IndexFunc(form, func(f field) bool {
		return slices.Contains([]string{"cursor", "startcursor", "nextcursor", "pagetoken", "nextpagetoken"}, readable.Squashed(f.Name))
	})
	if i < 0 {
		return nil
	}
	next := slices.Clone(form)
	next[i].Value, next[i].Null = cursor, false
	for i := range next {
		if next[i].Name == hosting.InvocationIDField { // The next page is another call.
			next[i].Value = ""
		}
	}
	return next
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
		Principal: v.admin.principal(tenant),
		RequestID: call.RequestID.New(time.Now()), Transport: transport, Capability: capability, Arguments: args, Wait: tryWait,
	}
	if len(args) > protocol.MaxArguments {
		request.Fault = call.Errorf(call.RequestTooLarge, "the arguments are over 1 MiB; send less")
	}
	reply, err := c.Invoker.Invoke(&request)
	ctx, cancel := context.WithTimeout(context.WithoutCancel(v.Context()), storeTimeout) // The call may have used the visit's time.
	defer cancel()
	v = &visit{v.WithContext(ctx), v.w, v.admin}
	if err == nil {
		reply.Result, err = c.Invoker.Whole(v.Context(), tenant.Name, reply.Result, reply.Large)
	}
	execution := followLink(tenant.Name, reply.Execution.ID)
	if reply.Execution.Replayed {
		if _, err := c.ownRecord(v, tenant.Name, reply.Execution.ID); err != nil {
			execution = ""
		}
	}
	a := newAnswer(request.RequestID, *reply, err, execution)
	key := "${CAPHOST_KEY:?set it to a key of the tenant " + tenant.Name + "}"
	if file := c.KeyFile(tenant.Name); file != "" {
		key = "${CAPHOST_KEY:-$(cat " + quoted(file) + ")}"
	} else {
		a.KeyFor = tenant.Name
	}
	a.Snippets = c.callSnippets(key, capability, args)
	return a
}

// newAnswer takes execution as attach does.
func newAnswer(requestID string, reply invoke.Reply, err *call.Error, execution string) *answer {
	a := &answer{RequestID: requestID, Error: err}
	if err == nil {
		result, attachments := call.Unpack(reply.Result)
		a.Execution, a.Body = &reply.Execution, snippet{"Result", readable.Indented(result)}
		a.Result = readable.Scan(result)
		a.attach(attachments, execution)
	} else {
		a.Execution, a.Body = err.Execution, snippet{"Error", readable.Indented([]byte(encode(err, "")))}
		a.Waiting = err.Code == call.ApprovalRequired && err.Execution == nil
		a.Duplicate = err.Code == call.PossibleDuplicate && err.Execution != nil
	}
	if a.Cut = len(a.Body.Text) > shownAnswer; a.Cut {
		a.Body.Text = strings.ToValidUTF8(a.Body.Text[:shownAnswer], "")
	}
	return a
}

// callSnippets writes a call as each transport takes it. key is what a shell expands to one.
func (c *console) callSnippets(key, capability string, args json.RawMessage) []snippet {
	curl := func(path, body string, headers ...string) string {
		lines := []string{"curl -sS " + quoted(c.BaseURL()+path), `-H "Authorization: Bearer ` + key + `"`}
		for _, header := range append(headers, "Content-Type: application/json") {
			lines = append(lines, "-H "+quoted(header))
		}
		return strings.Join(append(lines, "-d "+quoted(body)), " \\\n  ")
	}
	message := `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":` + encode(capability, "") + `,"arguments":` + string(args) + `}}`
	return []snippet{
		{"As curl", curl("/v1/capabilities/"+capability, string(args))},
		{"As MCP", curl(mcp.Path, readable.Indented([]byte(message)), "MCP-Protocol-Version: "+mcpVersion, "Accept: application/json, text/event-stream")},
	}
}
