package mcp

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/caphost/caphost/host/internal/access"
	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/catalog"
	"github.com/caphost/caphost/host/internal/invoke"
	"github.com/caphost/caphost/host/internal/jsonrpc"
)

const (
	getExecutionName = "get_execution"
	// taskAfter is how long a long capability has to answer without a task.
	taskAfter = 2 * time.Second
	taskPoll  = time.Second
)

type executionQuery struct {
	ID          string  `json:"id" doc:"The execution's id, or the invocation_id that you sent."`
	WaitSeconds float64 `json:"wait_seconds,omitempty" min:"0" doc:"How long to wait for it to end, such as 30. Leave it out to be answered at once."`
}

var getExecutionTool = sync.OnceValue(func() *catalog.Tool {
	return &catalog.Tool{
		Name: getExecutionName, Title: "Get execution", Effect: call.Query, Input: ownInput[executionQuery](),
		Description: "Says how an earlier call stands, and gives its result or its error once it has ended. " +
			"Use it after invocation_in_progress, or when a call got no answer. It runs nothing, and is free.",
		Output: catalog.SchemaOf[struct {
			Execution call.Execution `json:"execution" doc:"The call's record. While its status is running, ask again."`
			Result    map[string]any `json:"result,omitempty" doc:"The result, if it has succeeded."`
		}](),
	}
})

// hasGetExecution reports whether grants have the host's own tool. A plugin's
// of that name comes first, unless the operator has disabled it.
func hasGetExecution(c *catalog.Catalog, grants access.Grants) bool {
	listing := c.List(grants)
	return (listing.Actions || listing.Long) &&
		!slices.ContainsFunc(c.Capability(getExecutionName).Granted(grants), func(o *catalog.Offer) bool { return o.Enabled })
}

// stillRunning answers a client that takes no task, once it has waited long enough.
func (e *exchange) stillRunning(x *call.Execution) *call.Error {
	advice := fmt.Sprintf(`Call %s with {"id":%q,"wait_seconds":30}`, getExecutionName, x.ID)
	if !hasGetExecution(e.catalog(), e.caller.Grants()) {
		advice = "Read it with GET /v1/executions/" + x.ID + "?wait=30s"
	}
	err := call.Errorf(call.InvocationInProgress, "The call is still running, and goes on by itself: do not start it again. %s until it has ended.", advice)
	err.Execution = x
	return err.After(time.Second)
}

func (e *exchange) getExecution(ctx context.Context, dst, arguments []byte) []byte {
	q, err := readOwn[executionQuery](getExecutionTool().Input, arguments)
	if err != nil {
		return e.appendError(dst, err)
	}
	wait := time.Duration(min(q.WaitSeconds, e.Limits().ReplyWithin.Seconds()) * float64(time.Second))
	reply, err := e.Invoker.Read(ctx, e.caller, q.ID, wait)
	if err != nil {
		return e.appendError(dst, err)
	}
	return e.appendOutcome(dst, &reply)
}

// appendOutcome answers for an execution that was read back as its own call would have.
// An error keeps that call's request_id, under which its cause is logged.
func (e *exchange) appendOutcome(dst []byte, reply *invoke.Reply) []byte {
	if reply.Error != nil {
		text, _ := json.Marshal(reply.Error, jsontext.AllowInvalidUTF8(true)) // No field can fail to encode.
		return appendErrorText(dst, text)
	}
	return e.appendReply(dst, reply)
}

// appendTask appends the members of the task that an execution is. A tool's
// error completes a task: only an error of the protocol would fail it.
func (e *exchange) appendTask(dst []byte, reply *invoke.Reply) []byte {
	x := &reply.Execution
	status, updated := "completed", time.Time(x.FinishedAt)
	switch {
	case x.Status == call.Running:
		status, updated = "working", time.Now()
	case x.ErrorCode == call.Cancelled && !x.Partial:
		status = "cancelled"
	}
	dst = fmt.Appendf(dst, `"taskId":%q,"status":%q,"createdAt":%q,"lastUpdatedAt":%q,"ttlMs":%d,"pollIntervalMs":%d`, x.ID, status,
		x.StartedAt, call.Time(updated), (updated.Sub(time.Time(x.StartedAt)) + e.Limits().Retention).Milliseconds(), taskPoll.Milliseconds())
	if p := x.Progress; p != (call.Progress{}) {
		words := strconv.FormatFloat(p.Done, 'f', -1, 64)
		if p.Total != 0 {
			words += " of " + strconv.FormatFloat(p.Total, 'f', -1, 64)
		}
		dst = jsonrpc.AppendString(append(dst, `,"statusMessage":`...), strings.TrimSuffix(words+": "+p.Message, ": "))
	}
	if status == "completed" {
		dst = append(e.appendOutcome(append(dst, `,"result":{"resultType":"complete",`...), reply), '}')
	}
	return dst
}

func taskError(err *call.Error) *jsonrpc.Error {
	switch {
	case err == nil:
		return nil
	case err.Code == call.NotFound:
		return &jsonrpc.Error{Code: jsonrpc.CodeInvalidParams, Message: "there is no such task; it may be past the host's retention"}
	}
	return &jsonrpc.Error{Code: jsonrpc.CodeInternal, Message: err.Message}
}

func (e *exchange) GetTask(ctx context.Context, dst []byte, id string) ([]byte, *jsonrpc.Error) {
	reply, err := e.Invoker.Read(ctx, e.caller, id, 0)
	if err != nil {
		return dst, taskError(err)
	}
	return e.appendTask(dst, &reply), nil
}

func (e *exchange) CancelTask(ctx context.Context, dst []byte, id string) ([]byte, *jsonrpc.Error) {
	_, err := e.Invoker.Cancel(ctx, e.caller, id)
	return dst, taskError(err)
}

// UpdateTask has nothing to take, since no task here asks for input.
func (e *exchange) UpdateTask(ctx context.Context, dst []byte, id string) ([]byte, *jsonrpc.Error) {
	_, err := e.Invoker.Read(ctx, e.caller, id, 0)
	return dst, taskError(err)
}
