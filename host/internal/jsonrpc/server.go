// Package jsonrpc is the stateless MCP dispatcher behind both MCP endpoints.
// It turns one JSON-RPC message into one application/json reply, in any of the
// supported protocol versions. Origins, HTTP methods, keys and the size of the
// body are the caller's to check. Begin at [Server.Serve].
package jsonrpc

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"

	"github.com/caphost/caphost/host/internal/web"
)

// JSON-RPC error codes, and the three that MCP adds.
const (
	CodeParse              = -32700
	CodeInvalidRequest     = -32600
	CodeMethodNotFound     = -32601
	CodeInvalidParams      = -32602
	CodeInternal           = -32603
	CodeHeaderMismatch     = -32020
	CodeMissingCapability  = -32021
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
	// without the braces around them, and these are sent unchecked. An offset in
	// dst is one in the last piece that web.Send is given.
	Call(ctx context.Context, dst []byte, call Call) ([]byte, *Error)
}

// Call is one tools/call request.
type Call struct {
	Name string
	// Arguments is `{}` when the request has none, or null. Otherwise it is a
	// well-formed JSON object, whose members are left for the tool to judge,
	// and shares memory with the body.
	Arguments json.RawMessage
	// TakesTask is whether the client declared the tasks extension.
	TakesTask bool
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

	buf := make([]byte, 0, 64)
	var isTask bool
	var head, list []byte // A list can run to megabytes, so it is sent from where it lies.
	if err == nil {
		buf = append(appendHead(buf[:0], req.id), `,"result":{`...)
		opening := len(buf)
		buf, err = (&exchange{s, &req, r.Context(), r.Header, modern, tools}).appendResult(buf)
		isTask = err == nil && bytes.HasPrefix(buf[opening:], []byte(TaskResult))
		if err == nil && req.method == "tools/list" {
			head, list = slices.Concat(buf[:opening], []byte(`"tools":`)), tools.List()
			buf = slices.Delete(buf, 0, opening)
		}
	}
	status := http.StatusOK
	if err != nil {
		buf = appendError(appendHead(buf[:0], req.id), err)
		status = max(status, err.status)
	} else {
		if modern {
			if !bytes.HasSuffix(buf, []byte("{")) {
				buf = append(buf, ',')
			}
			if !isTask {
				buf = append(buf, `"resultType":"complete",`...)
			}
			buf = append(buf, `"_meta":{"io.modelcontextprotocol/serverInfo":`...)
			buf = append(s.appendInfo(buf), '}')
		}
		buf = append(buf, "}}"...)
	}
	web.Send(w, status, head, list, buf)
	release(buf)
}

func (s *Server) appendInfo(dst []byte) []byte {
	dst = AppendString(append(dst, `{"name":`...), s.Name)
	dst = AppendString(append(dst, `,"version":`...), s.Version)
	return append(dst, '}')
}
