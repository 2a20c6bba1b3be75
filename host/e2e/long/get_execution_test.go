package long

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/harness"
	"github.com/caphost/caphost/host/internal/harness/must"
)

const promptReply = "CAPHOST_SERVER__REPLY_WITHIN=100ms"

var mcpVersions = []harness.Transport{harness.MCP202506, harness.MCP202511, harness.MCP202607}

type tool struct {
	Name, Description string
	OutputSchema      json.RawMessage
	Annotations       struct{ ReadOnlyHint bool }
}

// listed returns the tools of a name that a client is shown.
func listed(t *testing.T, c harness.Client, name string) []tool {
	t.Helper()
	r, err := c.RPC(harness.MCP202511, "tools/list", "", "")
	must.Succeed(t, err)
	tools := must.Decode[struct{ Result struct{ Tools []tool } }](t, r.Body).Result.Tools
	return slices.DeleteFunc(tools, func(other tool) bool { return other.Name != name })
}

type toolResult struct {
	StructuredContent json.RawMessage
	Content           []struct{ Text string }
	IsError           bool
}

// told returns the error in a result's text.
func (r toolResult) told(t *testing.T) call.Error {
	t.Helper()
	if !r.IsError || len(r.Content) != 1 {
		t.Fatalf("no error in %+v", r)
	}
	return must.Decode[call.Error](t, r.Content[0].Text)
}

// fits checks a success against the outputSchema of the named tool.
func (r toolResult) fits(t *testing.T, c harness.Client, name string) state {
	t.Helper()
	compiler := jsonschema.NewCompiler()
	compiler.AssertFormat()
	must.Succeed(t, compiler.AddResource("output.json", must.Get(jsonschema.UnmarshalJSON(bytes.NewReader(listed(t, c, name)[0].OutputSchema)))))
	must.Succeed(t, compiler.MustCompile("output.json").Validate(must.Decode[any](t, r.StructuredContent)))
	if r.IsError || len(r.Content) != 1 || r.Content[0].Text != string(r.StructuredContent) {
		t.Errorf("the text differs from the structured content: %+v", r)
	}
	return must.Decode[state](t, r.StructuredContent)
}

// getExecution calls the tool, which must give the code. wait is JSON.
func getExecution(t *testing.T, c harness.Client, code call.Code, id, wait string) toolResult {
	t.Helper()
	a, err := c.Try(harness.MCP202511, "get_execution", fmt.Sprintf(`{"id":%q,"wait_seconds":%s}`, id, wait))
	if err != nil || a.Code != code {
		t.Fatalf("get_execution of %s: want %q, got %s (error: %v)", id, code, a, err)
	}
	return must.Decode[struct{ Result toolResult }](t, a.Body).Result
}

func TestClientWithoutTasksIsSentToGetExecution(t *testing.T) {
	t.Parallel()
	h := harness.Start(t, jobs(t, noOwnGetExecution)+harness.Shop(t, "shop", "")+harness.Trusted+stranger, promptReply)
	c, other := h.Client(), h.NewClient("stranger")
	for i, via := range mcpVersions {
		name, capability := string(via), []string{"held_query", "held_action"}[i%2]
		a := c.Expect(call.InvocationInProgress, via, capability, named(name))
		id := a.Execution.ID
		contains(t, a.Message, "get_execution", id)
		underWay(t, c, id)
		// No wait is longer than reply_within, and models send a number in many ways.
		for _, wait := range []string{"1e300", `"30"`, "0", "null", `""`} {
			s := getExecution(t, c, "", id, wait).fits(t, c, "get_execution")
			if s.expect(t, call.Running, ""); s.Execution.Progress != halfWay {
				t.Errorf("its progress is %+v", s.Execution.Progress)
			}
		}
		getExecution(t, other, call.NotFound, id, "0")
		h.Release("jobs", name)
		awaitEnd(t, c, id)()
		s := getExecution(t, c, "", name, "30").fits(t, c, "get_execution")
		s.expect(t, call.Succeeded, "")
		contains(t, s.Result, name)
	}

	// An action need not be long to outlast reply_within.
	id := c.Expect(call.InvocationInProgress, harness.MCP202511, "shop_refund", `{"invocation_id":"slow","order":"1","do":"timeout"}`).Execution.ID
	ended := cancel(t, c, id).Execution
	if told := getExecution(t, c, ended.ErrorCode, id, "0").told(t); told.Execution.ID != id {
		t.Errorf("its error is %+v", told)
	}

	for arguments, fault := range map[string]string{
		`{}`: `"id"`, `{"id":5}`: `"id"`, `{"id":"a","wait_seconds":-1}`: "wait_seconds", `{"id":"a","wait":5}`: `"wait"`,
		`{"id":"a","id":"b"}`: "JSON", `{"id":"a","wait_seconds":1e999}`: "wait_seconds",
	} {
		contains(t, c.Expect(call.InvalidArgument, harness.MCP202511, "get_execution", arguments).Message, fault)
	}
	if b := c.Books(); len(b.Calls) != len(mcpVersions)+1 {
		t.Errorf("get_execution is no call, yet the log has %+v", b.Calls)
	}
}

func TestWhoHasGetExecution(t *testing.T) {
	t.Parallel()
	h := harness.Start(t, jobs(t)+harness.Shop(t, "shop", "")+`
tenant "brief" { allow = ["greet/*", "shop_refund/*"] }
tenant "long" { allow = ["held_query/*"] }
tenant "acting" {
  allow         = ["greet/*"]
  allow_actions = ["shop_refund/*"]
}
tenant "shadowed" { allow = ["held_query/*", "get_execution/*"] }`, promptReply)

	brief := h.NewClient("brief")
	if tools := listed(t, brief, "get_execution"); len(tools) != 0 || offersTasks(t, brief) {
		t.Errorf("a tenant with only short queries is shown %+v, or tasks", tools)
	}
	contains(t, brief.Expect(call.NotFound, harness.MCP202511, "get_execution", `{"id":"a"}`).Body, "unknown tool")

	for _, tenant := range []string{"long", "acting"} {
		c := h.NewClient(tenant)
		if tools := listed(t, c, "get_execution"); len(tools) != 1 || !tools[0].Annotations.ReadOnlyHint || !offersTasks(t, c) {
			t.Errorf("%s is shown %+v, or no tasks", tenant, tools)
		}
		contains(t, getExecution(t, c, call.NotFound, "a", "0").told(t).Message, "no execution")
		c.Expect(call.NotFound, harness.HTTP, "get_execution", `{"id":"a"}`)
	}

	shadowed := h.NewClient("shadowed")
	if tools := listed(t, shadowed, "get_execution"); len(tools) != 1 || tools[0].Description != "Has the name of the host's own tool." {
		t.Errorf("a tenant with a plugin's get_execution is shown %+v", tools)
	}
	contains(t, shadowed.Expect("", harness.MCP202511, "get_execution", `{"name":"its own"}`).Result, "its own")
	a := shadowed.Expect(call.InvocationInProgress, harness.MCP202511, "held_query", `{}`)
	if contains(t, a.Message, "GET /v1/executions/"+a.Execution.ID); bytes.Contains(a.Body, []byte("get_execution")) {
		t.Errorf("it is sent to a tool that does something else: %s", a.Message)
	}
}
