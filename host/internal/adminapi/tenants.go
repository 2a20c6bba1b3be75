package adminapi

import (
	"net/http"
	"strings"

	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/manage"
	"github.com/caphost/caphost/host/internal/rest"
)

func (a *API) tenants(r *request) error {
	size := r.query.PageSize()
	if err := r.query.Err(); err != nil {
		return err
	}
	all, err := a.Tenants(r.Context(), r.word("q"), r.word("cursor"), size+1)
	return send(r, rest.Paged(all, size, func(t manage.Tenant) string { return t.Name }), err)
}

func (a *API) tenant(r *request) error {
	t, err := a.Tenant(r.Context(), r.PathValue("name"))
	if err == nil {
		r.w.Header().Set("ETag", t.ETag)
		t.Warnings = a.Warnings(r.Context(), t.Allow, t.AllowActions)
	}
	return send(r, t, err)
}

func (a *API) putTenant(r *request) error {
	when, err := r.condition()
	if err != nil {
		return err
	}
	body, err := r.body()
	if err != nil {
		return err
	}
	t, created, err := a.PutTenant(r.Context(), r.PathValue("name"), body, when, r.by)
	if err != nil {
		return err
	}
	t.Warnings = a.Warnings(r.Context(), t.Allow, t.AllowActions)
	if r.w.Header().Set("ETag", t.ETag); created {
		return rest.SendData(r.w, http.StatusCreated, t)
	}
	return send(r, t, nil)
}

func (a *API) deleteTenant(r *request) error {
	when, err := r.condition()
	if err != nil {
		return err
	}
	t, err := a.DeleteTenant(r.Context(), r.PathValue("name"), when, r.by)
	return send(r, t, err)
}

func (r *request) condition() (when manage.Condition, err error) {
	for _, value := range r.Header["If-Match"] {
		for tag := range strings.SplitSeq(value, ",") {
			// A proxy that compresses makes a tag weak, and a shell takes its quotes.
			if tag = strings.Trim(strings.TrimPrefix(strings.TrimSpace(tag), "W/"), `"`); tag != "*" {
				tag = `"` + tag + `"`
			}
			when.Match = append(when.Match, tag)
		}
	}
	none := strings.Join(r.Header["If-None-Match"], ",")
	if when.Absent = none == "*"; none != "" && !when.Absent {
		return when, call.Errorf(call.InvalidArgument, "If-None-Match can only be *")
	}
	return when, nil
}
