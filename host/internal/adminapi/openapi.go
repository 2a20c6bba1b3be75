package adminapi

import (
	"cmp"
	"encoding/json"
	"net/http"
	"strings"

	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/rest"
	"github.com/caphost/caphost/host/internal/web"
	"github.com/caphost/caphost/sdk/hosting/schema"
)

var parameterDocs = map[string]string{
	"name":   "Its name.",
	"id":     "Its id.",
	"q":      "Only those whose name has this in it.",
	"tenant": "Only this tenant's.",
	"status": "running, succeeded, failed or unknown. In the call log, also refused or an error code, and for changes key, sign_in, tenant, approval, resolution or tool.",
}

func (a *API) openAPI(r *request) error {
	paths := map[string]rest.Object{}
	for _, route := range a.routes() {
		if paths[Prefix+route.path] == nil {
			paths[Prefix+route.path] = rest.Object{}
		}
		paths[Prefix+route.path][strings.ToLower(route.method)] = route.describe()
	}
	statuses := map[call.Code]int{}
	for _, code := range []call.Code{
		call.InvalidArgument, call.Unauthenticated, call.Forbidden, call.NotFound, call.Conflict, call.PreconditionFailed, call.RequestTooLarge, call.LedgerUnavailable, call.Overloaded,
	} {
		statuses[code] = code.AdminStatus()
	}
	scheme := "http"
	if r.TLS != nil || r.Header.Get("X-Forwarded-Proto") == "https" {
		scheme = "https"
	}
	text, err := json.Marshal(rest.Object{
		"openapi":  "3.1.0",
		"info":     rest.Object{"title": "caphost admin", "version": a.Version, "description": "Manage tenants and keys, decide what waits for a person, and read what was run."},
		"servers":  []rest.Object{{"url": scheme + "://" + r.Host}},
		"security": []rest.Object{{"admin_key": []string{}}},
		"paths":    paths,
		"components": rest.Object{
			"securitySchemes": rest.Object{"admin_key": rest.Object{"type": "http", "scheme": "bearer", "description": "An admin key, which begins with zsk_."}},
			"responses":       rest.Object{"Error": rest.ErrorResponse(statuses)},
		},
	})
	if err == nil {
		web.Send(r.w, http.StatusOK, text)
	}
	return err
}

func (r route) describe() rest.Object {
	reply := rest.Object{"type": schema.Object}
	if r.data != nil {
		reply = rest.Envelope(r.data())
	}
	segments := strings.Split(r.path, "/")
	op := rest.Operation(r.id, strings.TrimSuffix(segments[1], ".json"), r.summary, r.summary+". It needs the role "+string(r.role)+".", reply)
	parameters := []rest.Object{}
	for _, segment := range segments {
		if name := strings.Trim(segment, "{}"); name != segment {
			parameters = append(parameters, rest.Parameter(name, parameterDocs[name], true))
		}
	}
	for _, name := range r.parameters {
		parameters = append(parameters, rest.Parameter(name, cmp.Or(parameterDocs[name], rest.ParameterDocs[name]), false))
	}
	header := func(name, description string) {
		parameters = append(parameters, rest.Object{"name": name, "in": "header", "description": description, "schema": rest.Object{"type": schema.String}})
	}
	responses, created := op["responses"].(rest.Object), rest.Object{"description": "It was created.", "content": rest.Content(reply)}
	switch r.id {
	case "put_tenant":
		responses["201"] = created
		header("If-None-Match", "With *, it is only created, and never replaced.")
		fallthrough
	case "delete_tenant":
		header("If-Match", "The tenant's etag. If it has changed since, nothing is done.")
	case "create_key":
		responses["201"] = created
		delete(responses, "200")
	}
	if op["parameters"] = parameters; r.body != nil {
		op["requestBody"] = rest.Object{"required": true, "content": rest.Content(r.body())}
	}
	return op
}
