package jsonrpc

import "context"

const (
	tasksExtension  = "io.modelcontextprotocol/tasks"
	tasksCapability = `"extensions":{"` + tasksExtension + `":{}}`

	// TaskResult begins the members of a call's result that is a task.
	TaskResult = `"resultType":"task"`
)

// Tasks is Tools that serve the tasks extension of 2026. Each method appends
// members as Call does.
type Tasks interface {
	// Offer returns this caller's instructions, in place of the Server's, and
	// whether to tell it of the extension.
	Offer() (instructions string, tasks bool)
	GetTask(ctx context.Context, dst []byte, id string) ([]byte, *Error)
	CancelTask(ctx context.Context, dst []byte, id string) ([]byte, *Error)
	UpdateTask(ctx context.Context, dst []byte, id string) ([]byte, *Error)
}

func taskMethod(answer func(Tasks, context.Context, []byte, string) ([]byte, *Error)) func(*exchange, []byte) ([]byte, *Error) {
	return func(x *exchange, dst []byte) ([]byte, *Error) {
		tasks, served := x.tools.(Tasks)
		switch {
		case !served:
			return dst, x.notServed()
		case x.taskID != "" && header(x.header, "Mcp-Name") != x.taskID: // Not sooner: a method that is not served has no rule for it.
			return dst, mismatch("Mcp-Name", x.taskID)
		case !x.call.TakesTask:
			err := badRequest(CodeMissingCapability, "declare the extension %s in the client's capabilities", tasksExtension)
			err.data = []byte(`{"requiredCapabilities":{` + tasksCapability + `}}`)
			return dst, err
		case x.taskID == "":
			return dst, &Error{Code: CodeInvalidParams, Message: "params.taskId must be the id of a task"}
		}
		return answer(tasks, x.ctx, dst, x.taskID)
	}
}
