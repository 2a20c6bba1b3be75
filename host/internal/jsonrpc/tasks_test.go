package jsonrpc_test

import (
	"context"
	"encoding/json"
	"strings"
	"testing"

	"github.com/caphost/caphost/host/internal/jsonrpc"
)

// tasker has one task, "t1", and says which of its methods was reached.
type tasker struct {
	echo
	offers bool
}

func (k tasker) Offer() (string, bool) { return "For this caller.", k.offers }

func (k tasker) Call(ctx context.Context, dst []byte, c jsonrpc.Call) ([]byte, *jsonrpc.Error) {
	if c.TakesTask {
		return append(dst, jsonrpc.TaskResult+`,"taskId":"t1"`...), nil
	}
	return k.echo.Call(ctx, dst, c)
}

func (tasker) GetTask(_ context.Context, dst []byte, id string) ([]byte, *jsonrpc.Error) {
	return known(append(dst, `"status":"working"`...), id)
}

func (tasker) CancelTask(_ context.Context, dst []byte, id string) ([]byte, *jsonrpc.Error) {
	return known(dst, id)
}

func (tasker) UpdateTask(_ context.Context, dst []byte, id string) ([]byte, *jsonrpc.Error) {
	return known(append(dst, `"updated":true`...), id)
}

func known(dst []byte, id string) ([]byte, *jsonrpc.Error) {
	if id != "t1" {
		return dst, &jsonrpc.Error{Code: jsonrpc.CodeInvalidParams, Message: "no such task"}
	}
	return dst, nil
}

const extension = `"extensions":{"io.modelcontextprotocol/tasks":{}}`

// declaring returns the _meta of a client with the given capabilities.
func declaring(capabilities string) string {
	return strings.Replace(meta, "{}", "{"+capabilities+"}", 1)
}

func (e exchange) expect(t *testing.T, status int, want string) string {
	t.Helper()
	w := e.run()
	if w.Code != status || !strings.Contains(w.Body.String(), want) || !json.Valid(w.Body.Bytes()) {
		t.Errorf("%s: got %d %s, want %d with %s", e.body, w.Code, w.Body, status, want)
	}
	return w.Body.String()
}

func TestTaskMethods(t *testing.T) {
	for method, members := range map[string]string{"tasks/get": `"status":"working",`, "tasks/cancel": "", "tasks/update": `"updated":true,`} {
		t.Run(method, func(t *testing.T) {
			ask := func(name, params string) exchange {
				return exchange{tools: tasker{}, version: modern, method: method, tool: name, body: message(method, params)}
			}
			declared := declaring(extension)
			ask("t1", `"taskId":"t1",`+declared).expect(t, 200, `"result":{`+members+`"resultType":"complete","_meta"`)
			ask("=?base64?dDE=?=", declared+`,"taskId":"t1"`).expect(t, 200, `"result"`)
			ask("t2", `"taskId":"t2",`+declared).expect(t, 200, `"id":1,"error":{"code":-32602`)
			ask("", declared).expect(t, 200, `-32602,"message":"params.taskId`)
			ask("1", `"taskId":1,`+declared).expect(t, 200, `-32602,"message":"params.taskId`)
			ask("", `"taskId":"t1",`+declared).expect(t, 400, "-32020")
			ask("t2", `"taskId":"t1",`+declared).expect(t, 400, "-32020")
			undeclared := ask("t1", `"taskId":"t1",`+meta).expect(t, 400, `"data":{"requiredCapabilities":{`+extension+`}}`)
			if !strings.Contains(undeclared, "-32021") {
				t.Errorf("without the extension: %s", undeclared)
			}
			exchange{tools: tasker{}, version: late, body: message(method, `"taskId":"t1"`)}.expect(t, 200, "-32601")

			// The docs endpoint is lax, and has only tools.
			docs := ask("", `"taskId":"t1",`+declared)
			docs.tools, docs.lax = echo{}, true
			docs.expect(t, 404, "-32601")
		})
	}
	for _, method := range []string{"tasks/list", "tasks/result"} {
		exchange{tools: tasker{}, version: modern, method: method, body: message(method, `"taskId":"t1",`+declaring(extension))}.expect(t, 404, "-32601")
	}
}

func TestOnlyAClientThatDeclaresTasksGetsOne(t *testing.T) {
	const task, result = `"result":{"resultType":"task","taskId":"t1","_meta"`, `}],"resultType":"complete"`
	for capabilities, want := range map[string]string{
		extension: task,
		`"roots":{},"extensions":{"other":{},"io.modelcontextprotocol/tasks":{"more":1}},"sampling":{}`: task,
		``:                          result,
		`"tasks":{}`:                result,
		`"extensions":[]`:           result,
		`"extensions":{"other":{}}`: result,
		`"extensions":{"io.modelcontextprotocol/tasks":null}`: result,
	} {
		body := message("tools/call", `"name":"echo","task":{},`+declaring(capabilities))
		exchange{tools: tasker{}, version: modern, method: "tools/call", tool: "echo", body: body}.expect(t, 200, want)
	}
	body := message("tools/call", `"name":"echo",`+strings.Replace(declaring(extension), modern, late, 1))
	exchange{tools: tasker{}, version: late, body: body}.expect(t, 200, `"result":{"content"`)
}

func TestTasksAreOfferedOnlyWhereTheyAreServed(t *testing.T) {
	discover := exchange{version: modern, method: "server/discover", body: message("server/discover", declaring(extension))}
	discover.expect(t, 200, `"capabilities":{"tools":{}},"instructions":"Call echo."`)
	discover.tools = tasker{}
	discover.expect(t, 200, `"capabilities":{"tools":{}},"instructions":"For this caller."`)
	discover.tools = tasker{offers: true}
	discover.expect(t, 200, `"capabilities":{"tools":{},`+extension+`}`)
	exchange{tools: discover.tools, body: message("initialize", "")}.expect(t, 200, `"capabilities":{"tools":{}},"instructions":"For this caller."`)
}
