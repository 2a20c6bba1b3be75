// Package adminapi is the admin API under /admin/v1. It only translates: package
// manage changes tenants and keys, and the store answers for what was recorded.
//
// Start at routes.go, whose one table says who may use each route and describes it.
package adminapi

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/hashicorp/go-hclog"

	"github.com/caphost/caphost/host/internal/access"
	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/manage"
	"github.com/caphost/caphost/host/internal/rest"
	"github.com/caphost/caphost/host/internal/status"
	"github.com/caphost/caphost/host/internal/web"
)

// Prefix begins every route's path.
const Prefix = "/admin/v1"

const (
	transport    = "admin_api"
	storeTimeout = 10 * time.Second
)

// API holds what the routes need.
type API struct {
	*manage.Manager
	Keys   *access.Keyring
	Status func(context.Context) status.Host
	// Stopping reports whether changes are to be refused.
	Stopping func() bool
	// Zone is where days begin and end.
	Zone    *time.Location
	Version string
	Log     hclog.Logger
}

// request is one that its admin key may make.
type request struct {
	*http.Request
	w     http.ResponseWriter
	query *rest.Query
	by    access.Actor
}

// Handler serves all beneath Prefix. It takes no cookie, so no other site can make a browser use it.
func (a *API) Handler() http.Handler {
	byPath := map[string][]route{}
	for _, r := range a.routes() {
		byPath[r.path] = append(byPath[r.path], r)
	}
	mux := http.NewServeMux()
	for path, routes := range byPath {
		mux.Handle(Prefix+path, a.serve(routes))
	}
	mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) {
		web.Fail(w, call.Errorf(call.NotFound, "there is no such route; GET %s/openapi.json lists them", Prefix))
	})
	return web.Identify(mux)
}

func (a *API) serve(routes []route) http.HandlerFunc {
	var methods []string
	for _, r := range routes {
		methods = append(methods, r.method)
	}
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "no-store")
		i := slices.Index(methods, r.Method)
		if i < 0 {
			web.WrongMethod(w, strings.Join(methods, ", "))
			return
		}
		ctx, cancel := context.WithTimeout(r.Context(), storeTimeout)
		defer cancel()
		err := a.answer(w, r.WithContext(ctx), routes[i])
		if refusal, ok := errors.AsType[*call.Error](err); ok {
			web.FailWith(w, refusal.Code.AdminStatus(), refusal)
		} else if err != nil {
			a.Log.Warn("the ledger did not answer", "request_id", web.RequestID(w), "error", err)
			web.Fail(w, call.Errorf(call.LedgerUnavailable, "the host cannot reach its ledger; try again shortly, and read back any change before repeating it"))
		}
	}
}

func (a *API) answer(w http.ResponseWriter, r *http.Request, to route) error {
	secret, mistake := access.Bearer(r.Header.Get("Authorization"))
	key, err := a.Keys.Check(r.Context(), secret)
	switch {
	case errors.Is(err, access.ErrNoKey), err == nil && !key.Admin:
		return call.Errorf(call.Unauthenticated, `send an admin key as "Authorization: Bearer zsk_…"; %s`,
			cmp.Or(mistake, `no tenant's key or token will do, and "caphost key create --admin" makes one`))
	case err != nil:
		return err
	case !key.Role.Includes(to.role):
		return call.Errorf(call.Forbidden, "this needs the role %s, and this key's is %s", to.role, key.Role)
	case r.Method != http.MethodGet && a.Stopping():
		return call.Errorf(call.Overloaded, "this host is stopping, so nothing was changed; send it again").After(time.Second)
	}
	query := rest.NewQuery(r, a.Zone, to.parameters)
	if len(to.parameters) == 0 && r.URL.RawQuery != "" {
		return call.Errorf(call.InvalidArgument, "this route takes no parameters")
	}
	if query.Has("tenant") && query.Err() == nil {
		if err := a.CheckFilter(r.Context(), query.Get("tenant")); err != nil {
			return err
		}
	}
	return to.answer(&request{r, w, query, access.Actor{Transport: transport, KeyID: key.ID}})
}

func (r *request) id() string { return call.Clean(strings.ToLower(r.PathValue("id"))) }

// word returns a parameter that is fit to look up.
func (r *request) word(name string) string { return call.Clean(r.query.Get(name)) }

func (r *request) body() ([]byte, error) {
	body, fault := web.ReadBody(r.w, r.Request, 0)
	if fault != nil {
		return nil, fault
	}
	return body, nil
}

// read decodes a body. A misspelt field is refused, since it might have made a key narrower.
func read[T any](r *request) (value T, err error) {
	body, err := r.body()
	if body = bytes.TrimSpace(bytes.TrimPrefix(body, []byte("\ufeff"))); err != nil || len(body) == 0 {
		return value, err
	}
	if err = json.Unmarshal(body, &value, json.RejectUnknownMembers(true)); err == nil {
		return value, nil
	}
	problem := "the body must be a JSON object in UTF-8, with each field once"
	if wrong, ok := errors.AsType[*json.SemanticError](err); ok && wrong.JSONPointer != jsontext.Pointer("") {
		problem = fmt.Sprintf("%q has the wrong type", call.Clean(string(wrong.JSONPointer[1:])))
		if errors.Is(err, json.ErrUnknownName) {
			problem = fmt.Sprintf("%q is not a field", call.Clean(wrong.JSONPointer.LastToken()))
		}
	}
	return value, call.Errorf(call.InvalidArgument, "%s; GET %s/openapi.json describes it", problem, Prefix)
}

// send answers with a value, unless there was an error.
func send[T any](r *request, value T, err error) error {
	if err != nil {
		return err
	}
	return rest.SendData(r.w, http.StatusOK, value)
}
