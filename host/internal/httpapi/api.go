// Package httpapi is the HTTP API under /v1. It only translates: package invoke
// makes calls, and the store answers for what was recorded.
//
// Start at API.Register; openapi.go describes the same routes.
package httpapi

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/caphost/caphost/host/internal/access"
	"github.com/caphost/caphost/host/internal/audit"
	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/invoke"
	"github.com/caphost/caphost/host/internal/rest"
	"github.com/caphost/caphost/host/internal/usage"
	"github.com/caphost/caphost/host/internal/web"
)

const readTimeout = 10 * time.Second

// Store is what the API reads.
type Store interface {
	Executions(ctx context.Context, filter call.Filter) ([]call.Execution, error)
	Calls(ctx context.Context, filter call.Filter) ([]audit.Entry, error)
	Usage(ctx context.Context, filter usage.Filter) ([]usage.Row, error)
	QuotaUsed(ctx context.Context, tenant, period string) (int64, error)
}

// API holds what the routes need.
type API struct {
	Invoker *invoke.Invoker
	Auth    *access.Authenticator
	Store   Store
	Log     hclog.Logger
	// Zone is where days begin and end.
	Zone    *time.Location
	Version string
	// BaseURL returns the address at which clients reach the host.
	BaseURL func() string
}

// route answers for an authenticated caller. An error that is no *call.Error
// is the store's.
type route func(w *web.Writer, r *http.Request, caller access.Principal) error

// Register adds the routes to mux.
func (a *API) Register(mux *http.ServeMux) {
	mux.Handle("/v1/capabilities/{name}", a.serve(http.MethodPost, a.call))
	mux.Handle("/v1/capabilities", a.serve(http.MethodGet, a.capabilities))
	mux.Handle("/v1/executions/{id}", a.serve(http.MethodGet, a.execution))
	mux.Handle("/v1/executions/{id}/cancel", a.serve(http.MethodPost, a.cancel))
	mux.Handle("/v1/executions", a.serve(http.MethodGet, reading(a.executions)))
	mux.Handle("/v1/calls", a.serve(http.MethodGet, reading(a.calls)))
	mux.Handle("/v1/usage", a.serve(http.MethodGet, reading(a.usage)))
	mux.Handle("/v1/me", a.serve(http.MethodGet, reading(a.me)))
	mux.Handle("/v1/openapi.json", a.serve(http.MethodGet, a.openAPI))
}

func (a *API) serve(method string, answer route) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if r.Method != method {
			web.WrongMethod(w, method)
			return
		}
		caller, ok := web.Authenticate(w, r, a.Auth)
		if !ok {
			return
		}
		shared := web.For(w, r, a.Invoker.Pools(), caller.Tenant.Name)
		defer shared.Close()
		err := answer(shared, r, caller)
		if public, ok := errors.AsType[*call.Error](err); ok {
			web.Fail(w, public)
		} else if err != nil {
			a.Log.Warn("the ledger could not be read", "request_id", web.RequestID(w), "error", err)
			web.Fail(w, call.LedgerUnread())
		}
	}
}

// reading has a route that reads the store take its turn, and bounds it.
func reading(read route) route {
	return func(w *web.Writer, r *http.Request, caller access.Principal) error {
		ctx, cancel := context.WithTimeout(r.Context(), readTimeout)
		defer cancel()
		if err := w.AwaitRead(ctx); err != nil {
			return err
		}
		return read(w, r.WithContext(ctx), caller)
	}
}

func (a *API) call(w *web.Writer, r *http.Request, caller access.Principal) error {
	body, fault := web.ReadBody(w, r, 0)
	if len(body) == 0 {
		body = []byte("{}")
	}
	done := web.Waiting(w)
	reply, err := a.Invoker.Invoke(&invoke.Request{
		Principal: caller, Client: r.Context(), RequestID: web.RequestID(w), Transport: "http", Capability: r.PathValue("name"), Arguments: body, Fault: fault,
		Trace: web.Trace(r), IdempotencyKey: idempotencyKey(r), Wait: invoke.Wait{Never: prefersAsync(r)},
	})
	if done(); err == nil && reply.Execution.Status == call.Running {
		w.Header().Set("Preference-Applied", respondAsync)
	}
	return a.sendReply(w, caller, reply, err, http.StatusAccepted)
}

// idempotencyKey reads the header, quoted or bare. Two of them make no valid id.
func idempotencyKey(r *http.Request) string {
	key := strings.Join(r.Header["Idempotency-Key"], ", ")
	if len(key) > 2 && key[0] == '"' && key[len(key)-1] == '"' {
		return key[1 : len(key)-1]
	}
	return key
}

const respondAsync = "respond-async"

// prefersAsync reads Prefer, which is a list (RFC 7240).
func prefersAsync(r *http.Request) bool {
	for preference := range strings.SplitSeq(strings.Join(r.Header["Prefer"], ","), ",") {
		if name, _, _ := strings.Cut(preference, ";"); strings.EqualFold(strings.TrimSpace(name), respondAsync) {
			return true
		}
	}
	return false
}

func (a *API) execution(w *web.Writer, r *http.Request, caller access.Principal) error {
	var wait time.Duration
	if text := r.URL.Query().Get("wait"); text != "" {
		var err error
		if wait, err = time.ParseDuration(text); err != nil || wait < 0 {
			return call.Errorf(call.InvalidArgument, `"wait" must be a duration with its unit, such as 30s`)
		}
	}
	done := web.Waiting(w)
	reply, err := a.Invoker.Read(r.Context(), caller, r.PathValue("id"), wait)
	done()
	return a.sendReply(w, caller, &reply, err, http.StatusOK)
}

func (a *API) cancel(w *web.Writer, r *http.Request, caller access.Principal) error {
	reply, err := a.Invoker.Cancel(r.Context(), caller, r.PathValue("id"))
	return a.sendReply(w, caller, &reply, err, http.StatusAccepted)
}

// sendReply answers with whileRunning in place of 200 if the execution has not ended.
func (a *API) sendReply(w *web.Writer, caller access.Principal, reply *invoke.Reply, err *call.Error, whileRunning int) error {
	if err != nil {
		return err
	}
	status := http.StatusOK
	if reply.Execution.Status == call.Running {
		status = whileRunning
	}
	if status == http.StatusAccepted {
		w.Header().Set("Location", "/v1/executions/"+reply.Execution.ID)
	}
	body, at := reply.AppendJSON(append(make([]byte, 0, len(reply.Result)+512), rest.Opening...))
	if reply.Large.Seq != 0 {
		w.Insert(web.Insert{At: at, Part: reply.Large.Packed(), Read: a.Invoker.Reader(caller.Tenant.Name, reply.Large)})
	}
	web.Send(w, status, rest.Closed(w, body))
	return nil
}
