package long

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"reflect"
	"testing"
	"time"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/harness"
	"github.com/caphost/caphost/host/internal/harness/must"
	"github.com/caphost/caphost/sdk/hosting/testenv"
)

const tasksMeta = `"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28",` +
	`"io.modelcontextprotocol/clientCapabilities":{"extensions":{"io.modelcontextprotocol/tasks":{}}}}`

func offersTasks(t *testing.T, c harness.Client) bool {
	t.Helper()
	r, err := c.RPC(harness.MCP202607, "server/discover", "", "")
	must.Succeed(t, err)
	offered := must.Decode[struct {
		Result struct {
			Capabilities struct{ Extensions map[string]any }
		}
	}](t, r.Body).Result.Capabilities.Extensions
	return offered["io.modelcontextprotocol/tasks"] != nil
}

// task is a result, which may be a task, or the error in its place.
type task struct {
	ResultType, TaskID, Status, StatusMessage string
	CreatedAt, LastUpdatedAt                  time.Time
	TTLMs                                     int64
	Result                                    *toolResult
	ErrorCode                                 int `json:"-"`
}

// taskClient declares the tasks extension, and keeps what it is sent.
type taskClient struct {
	harness.Client
	replies []schemaCase
}

// schemaCase is a value that must fit a definition in the corpus.
type schemaCase struct {
	folder, definition string
	value              json.RawMessage
}

func (c *taskClient) request(t *testing.T, method, name, members string) task {
	t.Helper()
	r, err := c.Do(http.MethodPost, "/v1/mcp", fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":%q,"params":{%s,%s}}`, method, members, tasksMeta),
		"MCP-Protocol-Version", "2026-07-28", "Mcp-Method", method, "Mcp-Name", name)
	must.Succeed(t, err)
	return c.keep(t, method, r)
}

func (c *taskClient) keep(t *testing.T, method string, r harness.Response) task {
	t.Helper()
	core := func(definition string, value []byte) {
		c.replies = append(c.replies, schemaCase{"mcp-schema", "/2026-07-28.json#/$defs/" + definition, value})
	}
	body := must.Decode[struct {
		Result json.RawMessage
		Error  struct{ Code int }
	}](t, r.Body)
	if body.Result == nil {
		core(cmp.Or(map[int]string{-32021: "MissingRequiredClientCapabilityError"}[body.Error.Code], "JSONRPCErrorResponse"), r.Body)
		return task{ErrorCode: body.Error.Code}
	}
	got := must.Decode[task](t, body.Result)
	if method == "tools/call" && got.ResultType != "task" {
		core("CallToolResult", body.Result)
		return got
	}
	c.replies = append(c.replies, schemaCase{"mcp-tasks", "/schema.json#/$defs/" + map[string]string{
		"tools/call": "CreateTaskResult", "tasks/get": "GetTaskResult", "tasks/cancel": "CancelTaskResult", "tasks/update": "UpdateTaskResult",
	}[method], body.Result})
	if got.Result != nil {
		core("CallToolResult", must.Decode[struct{ Result json.RawMessage }](t, body.Result).Result)
	}
	return got
}

func (c *taskClient) call(t *testing.T, capability, arguments string) task {
	t.Helper()
	return c.request(t, "tools/call", capability, fmt.Sprintf(`"name":%q,"arguments":%s`, capability, arguments))
}

func (c *taskClient) ask(t *testing.T, method, id string) task {
	t.Helper()
	members := fmt.Sprintf(`"taskId":%q`, id)
	if method == "tasks/update" {
		members += `,"inputResponses":{}`
	}
	return c.request(t, method, id, members)
}

// final waits for a task's end, which must have the status.
func (c *taskClient) final(t *testing.T, id, status string) task {
	t.Helper()
	awaitEnd(t, c.Client, id)()
	got := c.ask(t, "tasks/get", id)
	if got.TaskID != id || got.Status != status || (got.Result != nil) != (status == "completed") || got.StatusMessage != "" {
		t.Fatalf("want %s to be %s, got %+v", id, status, got)
	}
	if again := c.ask(t, "tasks/get", id); !reflect.DeepEqual(again, got) {
		t.Errorf("once it had ended, it changed from %+v to %+v", got, again)
	}
	return got
}

func TestTasks(t *testing.T) {
	t.Parallel()
	hcl := jobs(t) + harness.Shop(t, "shop", "") + harness.Trusted + stranger
	h := harness.Start(t, hcl, shortLimit)
	c, other := &taskClient{Client: h.Client()}, &taskClient{Client: h.NewClient("stranger")}
	methods := []string{"tasks/get", "tasks/update", "tasks/cancel"}

	t.Run("a job that outlasts call_timeout", func(t *testing.T) {
		created := c.call(t, "held_query", named("first"))
		id := created.TaskID
		if e := underWay(t, c.Client, "first"); created.ResultType != "task" || created.Status != "working" || id != e.ID || !created.CreatedAt.Equal(time.Time(e.StartedAt)) {
			t.Fatalf("the task is %+v, and its execution %+v", created, e)
		}
		for _, method := range methods {
			members := fmt.Sprintf(`"taskId":%q`, id)
			undeclared := must.Get(c.RPC(harness.MCP202607, method, id, members))
			if c.keep(t, method, undeclared).ErrorCode != -32021 || undeclared.Status != http.StatusBadRequest {
				t.Errorf("%s without the extension: %d %s", method, undeclared.Status, undeclared.Body)
			}
			contains(t, must.Get(c.RPC(harness.MCP202511, method, id, members)).Body, "-32601")
			contains(t, must.Get(harness.Client{Host: h}.RPC(harness.MCP202607, method, id, members)).Body, string(call.Unauthenticated))
			got := []int{c.request(t, method, "another", members).ErrorCode, c.ask(t, method, "exe_unknown").ErrorCode, other.ask(t, method, id).ErrorCode}
			if want := []int{-32020, -32602, -32602}; !reflect.DeepEqual(got, want) {
				t.Errorf("%s with the wrong Mcp-Name, an unknown id and another tenant's: want %v, got %v", method, want, got)
			}
		}
		if got := c.ask(t, "tasks/update", id); got.ResultType != "complete" {
			t.Errorf("tasks/update gave %+v", got)
		}
		if got := c.ask(t, "tasks/get", id); got.ResultType != "complete" || got.Status != "working" || got.StatusMessage != "1 of 2: half way" {
			t.Errorf("while it runs, it is %+v", got)
		}
		h.Release("jobs", "first")
		done := c.final(t, id, "completed")
		contains(t, done.Result.fits(t, c.Client, "held_query").Result, "first")
		if kept := done.CreatedAt.Add(time.Duration(done.TTLMs) * time.Millisecond).Sub(done.LastUpdatedAt); kept != 24*time.Hour {
			t.Errorf("it says that it is kept for %s after its end", kept)
		}
		if c.ask(t, "tasks/cancel", id).ResultType != "complete" || !reflect.DeepEqual(c.final(t, id, "completed"), done) {
			t.Error("cancelling it after its end failed, or changed it")
		}
	})

	// A task comes no later than reply_within.
	h.Reconfigure(hcl + "server { reply_within = \"100ms\" }\n")

	t.Run("a tool's error completes its task", func(t *testing.T) {
		id := c.call(t, "held_action", named("refused", `"do":"reject"`)).TaskID
		h.Release("jobs", "refused")
		if told := c.final(t, id, "completed").Result.told(t); told.Code != call.RequestRejected || string(told.Detail) != `["no"]` {
			t.Errorf("its error is %+v", told)
		}
	})

	for _, test := range []struct{ name, capability, do, status, says string }{
		{"query", "shop_report", "", "cancelled", ""},
		{"undone", "shop_restock", "undo", "cancelled", ""},
		{"silent", "shop_restock", "", "completed", "may have happened"},
		{"finished", "shop_restock", "finish", "completed", `"status":"succeeded"`},
	} {
		t.Run("cancel "+test.name, func(t *testing.T) {
			id := c.call(t, test.capability, named(test.name, `"millis":3600000`, `"do":"`+test.do+`"`)).TaskID
			underWay(t, c.Client, id)
			if got := c.ask(t, "tasks/cancel", id); got != (task{ResultType: "complete"}) {
				t.Errorf("tasks/cancel gave %+v", got)
			}
			if result := c.final(t, id, test.status).Result; result != nil {
				contains(t, result.Content[0].Text, test.says)
			}
		})
	}

	t.Run("a refusal is no task", func(t *testing.T) {
		if got := c.call(t, "held_action", `{}`); got != (task{ResultType: "complete"}) {
			t.Errorf("got %+v", got)
		}
	})
	c.Books()

	t.Run("replies fit the official schemas", func(t *testing.T) {
		compiler := jsonschema.NewCompiler()
		for _, r := range append(c.replies, other.replies...) {
			if err := compiler.MustCompile(testenv.Corpus(t, r.folder) + r.definition).Validate(must.Decode[any](t, r.value)); err != nil {
				t.Errorf("%s: %v", r.value, err)
			}
		}
	})
}

func TestDocsEndpointServesNoTask(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, jobs(t)+harness.Trusted+"docs {}\n").Client()
	id := begin(t, c, "held_query", `{}`)
	r, err := c.Do(http.MethodPost, "/api/docs/mcp", fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":"tasks/get","params":{"taskId":%q,%s}}`, id, tasksMeta),
		"MCP-Protocol-Version", "2026-07-28", "Mcp-Method", "tasks/get", "Mcp-Name", id)
	must.Succeed(t, err)
	contains(t, r.Body, "-32601")
}
