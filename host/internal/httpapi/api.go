// Package httpapi is the HTTP API under /v1. It only translates: package invoke
// makes calls, and the store answers for what was recorded.
//
// Start at API.Register; openapi.go describes the same routes.
package httpapi

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/caphost/caphost/host/internal/access"
	"github.com/caphost/caphost/host/internal/audit"
	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/catalog"
	"github.com/caphost/caphost/host/internal/invoke"
	"github.com/caphost/caphost/host/internal/ledger"
	"github.com/caphost/caphost/host/internal/usage"
	"github.com/caphost/caphost/host/internal/web"
)

const readTimeout = 10 * time.Second

// Store is what the API reads.
type Store interface {
	Record(ctx context.Context, tenant, id string) (*ledger.Record, error)
	Executions(ctx context.Context, filter call.Filter) ([]call.Execution, error)
	Calls(ctx context.Context, filter call.Filter) ([]audit.Entry, error)
	Usage(ctx context.Context, filter usage.Filter) ([]usage.Row, error)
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
type route func(w http.ResponseWriter, r *http.Request, caller access.Principal) error

// Register adds the routes to mux.
func (a *API) Register(mux *http.ServeMux) {
	mux.Handle("/v1/capabilities/{name}", a.serve(http.MethodPost, a.call))
	mux.Handle("/v1/capabilities", a.serve(http.MethodGet, a.capabilities))
	mux.Handle("/v1/executions/{id}", a.serve(http.MethodGet, a.execution))
	mux.Handle("/v1/executions", a.serve(http.MethodGet, a.executions))
	mux.Handle("/v1/calls", a.serve(http.MethodGet, a.calls))
	mux.Handle("/v1/usage", a.serve(http.MethodGet, a.usage))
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
		if method == http.MethodGet {
			ctx, cancel := context.WithTimeout(r.Context(), readTimeout)
			defer cancel()
			r = r.WithContext(ctx)
		}
		err := answer(w, r, caller)
		if public, ok := errors.AsType[*call.Error](err); ok {
			web.Fail(w, public)
		} else if err != nil {
			a.Log.Warn("the store could not be read", "request_id", web.RequestID(w), "error", err)
			web.Fail(w, call.Errorf(call.LedgerUnavailable, "the host cannot read its ledger; try again shortly"))
		}
	}
}

func (a *API) call(w http.ResponseWriter, r *http.Request, caller access.Principal) error {
	body, fault := web.ReadBody(w, r, 0)
	if len(body) == 0 {
		body = []byte("{}")
	}
	reply, err := a.Invoker.Invoke(invoke.Request{
		Principal: caller, RequestID: web.RequestID(w), Transport: "http", Capability: r.PathValue("name"), Arguments: body, Fault: fault,
		Trace: web.Trace(r),
	})
	if err != nil {
		return err
	}
	sendReply(w, &reply)
	return nil
}

func (a *API) execution(w http.ResponseWriter, r *http.Request, caller access.Principal) error {
	id := r.PathValue("id")
	record, err := (*ledger.Record)(nil), ledger.ErrNotFound
	if call.IsID(id) {
		record, err = a.Store.Record(r.Context(), caller.Tenant.Name, id)
	}
	if errors.Is(err, ledger.ErrNotFound) {
		return call.Errorf(call.NotFound, "this tenant has no execution with that id or invocation_id; it was never admitted, or is past the ledger's retention")
	}
	if err == nil {
		sendReply(w, &invoke.Reply{Execution: record.Execution, Result: record.Result})
	}
	return err
}

func (a *API) capabilities(w http.ResponseWriter, _ *http.Request, caller access.Principal) error {
	return sendPage(w, page[*catalog.Tool]{Items: a.Invoker.Snapshot().Catalog.Tools(caller.Grants())})
}

const opening = `{"data":`

func sendReply(w http.ResponseWriter, reply *invoke.Reply) {
	finish(w, reply.AppendJSON(append(make([]byte, 0, len(reply.Result)+512), opening...)))
}

func sendPage[T any](w http.ResponseWriter, p page[T]) error {
	if p.Items == nil {
		p.Items = []T{}
	}
	data, err := json.Marshal(p)
	if err == nil {
		finish(w, append([]byte(opening), data...))
	}
	return err
}

func finish(w http.ResponseWriter, body []byte) {
	web.Send(w, http.StatusOK, append(append(append(body, `,"request_id":"`...), web.RequestID(w)...), "\"}\n"...))
}
