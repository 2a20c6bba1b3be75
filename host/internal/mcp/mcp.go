// Package mcp serves each capability as an MCP tool. It only translates:
// package jsonrpc speaks the protocol, and package invoke makes the call.
// long.go has the two ways to follow a call that outlasts its reply, and
// search.go the tools that stand in for a list that would be too long.
package mcp

import (
	"cmp"
	"context"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/caphost/caphost/host/internal/access"
	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/catalog"
	"github.com/caphost/caphost/host/internal/invoke"
	"github.com/caphost/caphost/host/internal/jsonrpc"
	"github.com/caphost/caphost/host/internal/tracing"
	"github.com/caphost/caphost/host/internal/web"
)

// Path is where the endpoint is served.
const Path = "/v1/mcp"

const (
	transport = "mcp"
	// envelope is the message and its params, around the arguments.
	envelope = 2

	aboutQueries = "Each tool is a read-only query. "
	aboutActions = "A tool that is not marked read-only changes something, and needs an invocation_id: a new one for each action, and the same one to retry it. "
	aboutResults = "A result is {execution, result}: the answer is in result. " +
		"An error is a JSON object whose error_code names it and whose message says what to do next."
)

// Host is what the endpoint needs.
type Host struct {
	Invoker *invoke.Invoker
	Auth    *access.Authenticator
	Version string
	// Limits returns those in force now.
	Limits func() Limits
}

// Limits are the settings that the endpoint reads.
type Limits struct {
	// ReplyWithin is how long a client that takes no task is kept waiting.
	ReplyWithin time.Duration
	// Retention is how long an execution can be read after its end.
	Retention time.Duration
}

// Handler is the endpoint.
type Handler struct {
	Host
	server jsonrpc.Server
	lists  atomic.Pointer[lists]
}

// New returns the endpoint.
func New(host Host) *Handler {
	return &Handler{Host: host, server: jsonrpc.Server{Name: "caphost", Version: host.Version}}
}

func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodPost {
		web.WrongMethod(w, http.MethodPost)
		return
	}
	caller, ok := web.Authenticate(w, r, h.Auth)
	if !ok {
		return
	}
	shared := web.For(w, r, h.Invoker.Pools(), caller.Tenant.Name)
	defer shared.Close()
	e := &exchange{h, shared, caller, web.Trace(r)}
	tools, depth := jsonrpc.Tools(e), envelope
	switch strings.ToLower(r.URL.Query().Get("tools")) {
	case "":
	case "search":
		tools, depth = searching{e}, envelope+1
	default:
		web.Fail(w, call.Errorf(call.InvalidArgument, `"tools" in the address must be search, or be left out to have every tool listed`))
		return
	}
	body, fault := web.ReadBody(shared, r, depth)
	if fault != nil {
		// It may have been a call, so it is logged as one.
		_, err := h.Invoker.Invoke(e.request(r.Context(), jsonrpc.Call{}, "", fault))
		web.Fail(w, err)
		return
	}
	h.server.Serve(shared, r, body, tools)
}

// exchange is one request's view of the tools. It implements jsonrpc.Tools and jsonrpc.Tasks.
type exchange struct {
	*Handler
	w      *web.Writer
	caller access.Principal
	// trace is the headers', which gives way to one in _meta.
	trace tracing.Context
}

func (e *exchange) catalog() *catalog.Catalog { return e.Invoker.Snapshot().Catalog }

func (e *exchange) Offer() (instructions string, tasks bool) {
	listing := e.catalog().List(e.caller.Grants())
	if listing.Actions {
		return aboutActions + aboutResults, true
	}
	return aboutQueries + aboutResults, listing.Long
}

func (e *exchange) List() []byte {
	current, l := e.catalog(), e.lists.Load()
	if l == nil || l.catalog != current {
		l = &lists{catalog: current}
		e.lists.Store(l)
	}
	return l.of(e.caller.Grants())
}

func (e *exchange) Call(ctx context.Context, dst []byte, c jsonrpc.Call) ([]byte, *jsonrpc.Error) {
	reply, err := e.call(ctx, dst, c, "", nil)
	if err != nil {
		return nil, &jsonrpc.Error{Code: jsonrpc.CodeInvalidParams, Message: "unknown tool; call tools/list to see which are open to this key"}
	}
	return reply, nil
}

// call makes c, with an effect and a fault as for invoke.Request. It
// returns an error only for an unknown tool: any other is in the answer.
func (e *exchange) call(ctx context.Context, dst []byte, c jsonrpc.Call, effect call.Effect, fault *call.Error) (_ []byte, unknown *call.Error) {
	defer web.Waiting(e.w)()
	if fault == nil && c.Name == getExecutionName && hasGetExecution(e.catalog(), e.caller.Grants()) {
		return e.getExecution(ctx, dst, c.Arguments), nil
	}
	reply, err := e.Invoker.Invoke(e.request(ctx, c, effect, fault))
	switch {
	case err != nil && err.Code == call.NotFound:
		return nil, err
	case err != nil:
		return e.appendError(dst, err), nil
	case reply.Execution.Status != call.Running:
		return e.appendReply(dst, reply), nil
	case c.TakesTask:
		return e.appendTask(append(dst, jsonrpc.TaskResult+","...), reply), nil
	}
	return e.appendError(dst, e.stillRunning(&reply.Execution)), nil
}

func (e *exchange) request(ctx context.Context, c jsonrpc.Call, effect call.Effect, fault *call.Error) *invoke.Request {
	within := e.Limits().ReplyWithin
	wait := invoke.Wait{Long: within, Action: within}
	if c.TakesTask {
		wait.Long = min(taskAfter, within)
	}
	return &invoke.Request{
		Principal: e.caller, Client: ctx, RequestID: web.RequestID(e.w), Transport: transport, Capability: c.Name, Arguments: c.Arguments, Wait: wait,
		Effect: effect, Fault: fault,
		Trace: cmp.Or(tracing.Context{Parent: c.Traceparent, State: c.Tracestate}.Checked(), e.trace),
	}
}

const (
	structuredOpening = `"structuredContent":`
	textOpening       = `"content":[{"type":"text","text":`
	contentEnding     = `],"isError":false`
)

// appendReply appends the members of a tool's result.
func (e *exchange) appendReply(dst []byte, reply *invoke.Reply) []byte {
	dst = append(jsonrpc.Roomy(dst), structuredOpening...)
	from, large := len(dst), reply.Large
	result, attachments := call.Unpack(reply.Result)
	dst, at := (&invoke.Reply{Execution: reply.Execution, Result: result, Large: large}).AppendJSON(dst)
	if large.Seq == 0 {
		return appendContent(dst, from, attachments)
	}
	// The same text, with places left for what is streamed.
	read := e.Invoker.Reader(e.caller.Tenant.Name, large)
	e.w.Insert(web.Insert{At: at, Part: large.Result(), Read: read})
	dst = jsonrpc.AppendString(append(dst, ","+textOpening...), dst[from:])
	e.w.Insert(web.Insert{At: len(dst) - len(`}"`), Part: large.Result(), Read: read, Quoted: true})
	dst = append(dst, '}')
	if blocks, some := large.Attachments(); some {
		dst = append(dst, ',')
		e.w.Insert(web.Insert{At: len(dst), Part: blocks, Read: read})
	}
	return append(dst, contentEnding...)
}

// appendContent ends a result whose structuredContent is dst[from:].
func appendContent(dst []byte, from int, attachments []byte) []byte {
	if dst = append(jsonrpc.AppendString(append(dst, ","+textOpening...), dst[from:]), '}'); attachments != nil {
		dst = append(append(dst, ','), attachments[1:len(attachments)-1]...) // Each is a block of content.
	}
	return append(dst, contentEnding...)
}

func (e *exchange) appendError(dst []byte, err *call.Error) []byte {
	return appendErrorText(dst, web.ErrorJSON(e.w, err))
}

func appendErrorText(dst, text []byte) []byte {
	return append(jsonrpc.AppendString(append(dst, textOpening...), text), `}],"isError":true`...)
}
