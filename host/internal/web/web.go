// Package web is what the HTTP API and the MCP endpoint share before they part
// ways: request ids, origins, keys, errors, and each tenant's share of
// connections, bodies and replies.
package web

import (
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/caphost/caphost/host/internal/access"
	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/tracing"
)

const requestIDHeader = "X-Request-Id"

// Identify gives every response a request id. A client's own is never used:
// ids order the call log.
func Identify(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header()[requestIDHeader] = []string{call.RequestID.New(time.Now())}
		next.ServeHTTP(w, r)
	})
}

// RequestID returns the id that Identify gave.
func RequestID(w http.ResponseWriter) string { return w.Header()[requestIDHeader][0] }

// Trace returns the request's trace context, unchecked. Two parents count as none.
func Trace(r *http.Request) tracing.Context {
	if parents := r.Header["Traceparent"]; len(parents) == 1 {
		return tracing.Context{Parent: parents[0], State: strings.Join(r.Header["Tracestate"], ",")}
	}
	return tracing.Context{}
}

// Authenticate returns the caller, or answers the request itself.
func Authenticate(w http.ResponseWriter, r *http.Request, a *access.Authenticator) (access.Principal, bool) {
	caller, err := a.Authenticate(r.Context(), r.Header.Get("Authorization"))
	if err == nil {
		caller, err = caller.Asserting(r.Header[access.SubjectHeader])
	}
	if err != nil {
		if err.Code == call.Unauthenticated && a.Challenge != nil {
			w.Header().Set("WWW-Authenticate", a.Challenge(r))
		}
		Fail(w, err)
	}
	return caller, err == nil
}

// Fail answers with an error and its code's status.
func Fail(w http.ResponseWriter, err *call.Error) { FailWith(w, call.HTTPStatus[err.Code], err) }

// FailWith answers with an error and the given status.
func FailWith(w http.ResponseWriter, status int, err *call.Error) {
	if err.Code == call.Unauthenticated && w.Header().Get("WWW-Authenticate") == "" {
		w.Header().Set("WWW-Authenticate", "Bearer")
	}
	Send(w, status, append(ErrorJSON(w, err), '\n'))
}

// ErrorJSON returns the error object, and sets the headers that go with it.
func ErrorJSON(w http.ResponseWriter, err *call.Error) []byte {
	err.RequestID = RequestID(w)
	if err.RetryAfterSeconds > 0 {
		w.Header().Set("Retry-After", strconv.FormatInt(err.RetryAfterSeconds, 10))
	}
	text, _ := json.Marshal(err, jsontext.AllowInvalidUTF8(true)) // No field can fail to encode.
	return text
}

// NotFound answers for a path that is no route.
func NotFound(w http.ResponseWriter, _ *http.Request) {
	Fail(w, call.Errorf(call.NotFound, "there is no such route; GET /v1/openapi.json lists them"))
}

// WrongMethod answers for a route that takes only the allowed method.
func WrongMethod(w http.ResponseWriter, allowed string) {
	w.Header().Set("Allow", allowed)
	FailWith(w, http.StatusMethodNotAllowed, call.Errorf(call.InvalidArgument, "this route takes only %s", allowed))
}
