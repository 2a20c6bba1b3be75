// Package jsonrpc is the stateless MCP dispatcher behind both MCP endpoints.
// It turns one JSON-RPC message into one application/json reply, in any of the
// supported protocol versions. Origins, HTTP methods, keys and the size of the
// body are the caller's to check. Begin at [Server.Serve].
package jsonrpc

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
)

// JSON-RPC error codes, and the two that MCP adds.
const (
	CodeParse              = -32700
	CodeInvalidRequest     = -32600
	CodeMethodNotFound     = -32601
	CodeInvalidParams      = -32602
	CodeHeaderMismatch     = -32020
	CodeUnsupportedVersion = -32022
)

// Server describes an endpoint. It holds no state and is safe for concurrent use.
type Server struct {
	Name, Version, Instructions string

	// Lax makes initialize echo any protocol version, and leaves the version
	// header unchecked unless the request carries the _meta of 2026.
	Lax bool
}

// Tools is what one request may list and call.
type Tools interface {
	// List returns a JSON array of tool definitions, which is only read.
	List() []byte
	// Call runs a tool. It appends to dst the members of the result object,
	// without the braces around them, and these are sent unchecked.
	Call(ctx context.Context, dst []byte, call Call) ([]byte, *Error)
}

// Call is one tools/call request.
type Call struct {
	Name string
	// Arguments is `{}` when the request has none, or null. Otherwise it is a
	// well-formed JSON object, whose members are left for the tool to judge,
	// and shares memory with the body.
	Arguments json.RawMessage
	// Traceparent and Tracestate are the W3C trace context from _meta, if any.
	Traceparent, Tracestate string
}

// Error is a JSON-RPC error. One returned by [Tools] is sent with HTTP 200.
type Error struct {
	Code    int
	Message string

	status int    // zero means 200
	data   []byte // JSON
}

func (e *Error) Error() string { return e.Message }

func badRequest(code int, format string, args ...any) *Error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...), status: http.StatusBadRequest}
}

// Tools come and go with their providers and no notification says so, so
// clients are told to keep a list only briefly.
const cacheMembers = `,"ttlMs":5000,"cacheScope":"private"`

// Serve answers the message in body, which the caller has read from r.
func (s *Server) Serve(w http.ResponseWriter, r *http.Request, body []byte, tools Tools) {
	var req request
	err := req.parse(body)
	if err == nil && req.id == nil {
		w.WriteHeader(http.StatusAccepted)
		return
	}
	var modern bool
	if err == nil {
		modern, err = s.checkVersion(&req, r.Header)
	}

	buf := buffers.Get().(*[]byte)
	defer release(buf)
	var head, list []byte // A list can run to megabytes, so it is sent from where it lies.
	if err == nil {
		*buf = append(appendHead((*buf)[:0], req.id), `,"result":{`...)
		opening := len(*buf)
		*buf, err = s.appendResult(r.Context(), *buf, &req, modern, tools)
		if err == nil && req.method == "tools/list" {
			head, list = slices.Concat((*buf)[:opening], []byte(`"tools":`)), tools.List()
			*buf = slices.Delete(*buf, 0, opening)
		}
	}
	status := http.StatusOK
	if err != nil {
		*buf = appendError(appendHead((*buf)[:0], req.id), err)
		status = max(status, err.status)
	} else {
		if modern {
			*buf = append(*buf, `,"resultType":"complete","_meta":{"io.modelcontextprotocol/serverInfo":`...)
			*buf = append(s.appendInfo(*buf), '}')
		}
		*buf = append(*buf, "}}"...)
	}
	send(w, status, head, list, *buf)
}

// appendResult runs the method and appends the members of its result, but for
// the list of tools.
func (s *Server) appendResult(ctx context.Context, dst []byte, req *request, modern bool, tools Tools) ([]byte, *Error) {
	switch {
	case req.method == "tools/call":
		if req.call.Name == "" {
			return dst, &Error{Code: CodeInvalidParams, Message: "params.name must be the name of a tool; see tools/list"}
		}
		if req.call.Arguments[0] != '{' {
			return dst, &Error{Code: CodeInvalidParams, Message: "params.arguments must be a JSON object"}
		}
		return tools.Call(ctx, dst, req.call)
	case req.method == "tools/list" && req.hasCursor:
		return dst, &Error{Code: CodeInvalidParams, Message: "params.cursor is not one that this server gave; leave it out, as the list has one page"}
	case req.method == "tools/list":
		if modern {
			dst = append(dst, cacheMembers...)
		}
		return dst, nil
	case req.method == "server/discover" && modern:
		dst = append(dst, `"supportedVersions":`+supportedVersions+cacheMembers...)
		return s.appendOffer(dst), nil
	case req.method == "initialize" && !modern:
		dst = AppendString(append(dst, `"protocolVersion":`...), s.negotiate(req.wanted))
		return s.appendOffer(s.appendInfo(append(dst, `,"serverInfo":`...))), nil
	case req.method == "ping" && !modern:
		return dst, nil
	}
	err := &Error{Code: CodeMethodNotFound, Message: fmt.Sprintf("method %.64q is not served; use tools/list and tools/call", req.method)}
	if modern {
		err.status = http.StatusNotFound
	}
	return dst, err
}

func (s *Server) appendInfo(dst []byte) []byte {
	dst = AppendString(append(dst, `{"name":`...), s.Name)
	dst = AppendString(append(dst, `,"version":`...), s.Version)
	return append(dst, '}')
}

func (s *Server) appendOffer(dst []byte) []byte {
	dst = append(dst, `,"capabilities":{"tools":{}}`...)
	if s.Instructions != "" {
		dst = AppendString(append(dst, `,"instructions":`...), s.Instructions)
	}
	return dst
}
