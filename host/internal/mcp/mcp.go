// Package mcp serves each capability as an MCP tool. It only translates:
// package jsonrpc speaks the protocol, and package invoke makes the call.
package mcp

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"sync"
	"sync/atomic"

	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/catalog"
	"github.com/caphost/caphost/host/internal/invoke"
	"github.com/caphost/caphost/host/internal/jsonrpc"
	"github.com/caphost/caphost/host/internal/tracing"
	"github.com/caphost/caphost/host/internal/web"
	"github.com/caphost/caphost/sdk/hosting/schema"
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
	invoker  *invoke.Invoker
	server   jsonrpc.Server
	rendered atomic.Pointer[rendered]
}

// rendered holds the JSON of one catalog's tools, each made once.
type rendered struct {
	catalog *catalog.Catalog
	tools   sync.Map // *catalog.Tool to []byte
}

// New returns the endpoint for a host of the given version.
func New(invoker *invoke.Invoker, version string) *Handler {
	return &Handler{invoker: invoker, server: jsonrpc.Server{Name: "caphost", Version: version, Instructions: instructions}}
}

func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodPost {
		web.WrongMethod(w, http.MethodPost)
		return
	}
	caller, ok := web.Authenticate(w, r, h.invoker)
	if !ok {
		return
	}
	body, fault := web.ReadBody(w, r, envelope)
	if fault != nil {
		// It may have been a call, so it is logged as one.
		_, err := h.invoker.Invoke(invoke.Request{Caller: caller, RequestID: web.RequestID(w), Transport: transport, Fault: fault, Traceparent: web.Traceparent(r)})
		web.Fail(w, err)
		return
	}
	h.server.Serve(w, r, body, &exchange{h, w, caller, web.Traceparent(r)})
}

// exchange is one request's view of the tools.
type exchange struct {
	*Handler
	w      http.ResponseWriter
	caller invoke.Caller
	// traceparent is the header's, which gives way to one in _meta.
	traceparent string
}

func (e *exchange) List(dst []byte) []byte {
	current := e.invoker.Snapshot().Catalog
	r := e.rendered.Load()
	if r == nil || r.catalog != current {
		r = &rendered{catalog: current}
		e.rendered.Store(r)
	}
	dst = append(dst, '[')
	for i, tool := range current.Tools(e.caller.Tenant.Grants) {
		text, ok := r.tools.Load(tool)
		if !ok {
			text, _ = r.tools.LoadOrStore(tool, render(tool))
		}
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = append(dst, text.([]byte)...)
	}
	return append(dst, ']')
}

func render(t *catalog.Tool) []byte {
	text, _ := json.Marshal(struct { // Schemas and strings always encode.
		Name        string          `json:"name"`
		Title       string          `json:"title,omitempty"`
		Description string          `json:"description"`
		Input       *schema.Schema  `json:"inputSchema"`
		Output      *schema.Schema  `json:"outputSchema"`
		Annotations json.RawMessage `json:"annotations"`
	}{t.Name, t.Title, t.Description, t.Input, t.Output, json.RawMessage(`{"readOnlyHint":true,"destructiveHint":false,"openWorldHint":true}`)})
	return text
}

func (e *exchange) Call(_ context.Context, c jsonrpc.Call) ([]byte, *jsonrpc.Error) {
	reply, err := e.invoker.Invoke(invoke.Request{
		Caller: e.caller, RequestID: web.RequestID(e.w), Transport: transport, Capability: c.Name, Arguments: c.Arguments,
		Traceparent: cmp.Or(tracing.Parent(c.Traceparent), e.traceparent),
	})
	const opening = `"content":[{"type":"text","text":`
	switch {
	case err == nil:
		data := reply.AppendJSON(make([]byte, 0, len(reply.Result)+512))
		members := jsonrpc.AppendString(append(make([]byte, 0, len(data)*5/2), opening...), data)
		return append(append(append(members, `}],"structuredContent":`...), data...), `,"isError":false`...), nil
	case err.Code == call.NotFound:
		return nil, &jsonrpc.Error{Code: jsonrpc.CodeInvalidParams, Message: "unknown tool; call tools/list to see which are open to this key"}
	}
	return append(jsonrpc.AppendString([]byte(opening), web.ErrorJSON(e.w, err)), `}],"isError":true`...), nil
}
