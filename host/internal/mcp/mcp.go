// Package mcp serves each capability as an MCP tool. It only translates:
// package jsonrpc speaks the protocol, and package invoke makes the call.
package mcp

import (
	"cmp"
	"context"
	"net/http"
	"sync/atomic"

	"github.com/caphost/caphost/host/internal/access"
	"github.com/caphost/caphost/host/internal/call"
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
	envelope     = 2
	instructions = "Each tool is a read-only query. A result is {execution, result}: the answer is in result. " +
		"An error is a JSON object whose error_code names it and whose message says what to do next."
)

// Handler is the endpoint.
type Handler struct {
	invoker *invoke.Invoker
	auth    *access.Authenticator
	server  jsonrpc.Server
	lists   atomic.Pointer[lists]
}

// New returns the endpoint for a host of the given version.
func New(invoker *invoke.Invoker, auth *access.Authenticator, version string) *Handler {
	return &Handler{invoker: invoker, auth: auth, server: jsonrpc.Server{Name: "caphost", Version: version, Instructions: instructions}}
}

func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodPost {
		web.WrongMethod(w, http.MethodPost)
		return
	}
	caller, ok := web.Authenticate(w, r, h.auth)
	if !ok {
		return
	}
	body, fault := web.ReadBody(w, r, envelope)
	if fault != nil {
		// It may have been a call, so it is logged as one.
		_, err := h.invoker.Invoke(invoke.Request{Principal: caller, RequestID: web.RequestID(w), Transport: transport, Fault: fault, Trace: web.Trace(r)})
		web.Fail(w, err)
		return
	}
	h.server.Serve(w, r, body, &exchange{h, w, caller, web.Trace(r)})
}

// exchange is one request's view of the tools.
type exchange struct {
	*Handler
	w      http.ResponseWriter
	caller access.Principal
	// trace is the headers', which gives way to one in _meta.
	trace tracing.Context
}

func (e *exchange) List() []byte {
	current, l := e.invoker.Snapshot().Catalog, e.lists.Load()
	if l == nil || l.catalog != current {
		l = &lists{catalog: current}
		e.lists.Store(l)
	}
	return l.of(e.caller.Grants())
}

func (e *exchange) Call(_ context.Context, dst []byte, c jsonrpc.Call) ([]byte, *jsonrpc.Error) {
	reply, err := e.invoker.Invoke(invoke.Request{
		Principal: e.caller, RequestID: web.RequestID(e.w), Transport: transport, Capability: c.Name, Arguments: c.Arguments,
		Trace: cmp.Or(tracing.Context{Parent: c.Traceparent, State: c.Tracestate}.Checked(), e.trace),
	})
	const opening = `"content":[{"type":"text","text":`
	switch {
	case err == nil:
		dst = append(dst, `"structuredContent":`...)
		from := len(dst)
		dst = reply.AppendJSON(dst)
		return append(jsonrpc.AppendString(append(dst, ","+opening...), dst[from:]), `}],"isError":false`...), nil
	case err.Code == call.NotFound:
		return nil, &jsonrpc.Error{Code: jsonrpc.CodeInvalidParams, Message: "unknown tool; call tools/list to see which are open to this key"}
	}
	return append(jsonrpc.AppendString(append(dst, opening...), web.ErrorJSON(e.w, err)), `}],"isError":true`...), nil
}
