package httpapi

import (
	"net/http"

	"github.com/caphost/caphost/host/internal/access"
	"github.com/caphost/caphost/host/internal/audit"
	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/rest"
	"github.com/caphost/caphost/host/internal/web"
)

// A signed-in person and a narrower key list only their own records, and any other key its tenant's.

func (a *API) executions(w *web.Writer, r *http.Request, caller access.Principal) error {
	q := rest.NewQuery(r, a.Zone, rest.ListParameters)
	f := q.ExecutionFilter()
	if err := q.Err(); err != nil {
		return err
	}
	f.Tenant, f.Owner = caller.Tenant.Name, caller.Owner()
	items, err := a.Store.Executions(r.Context(), f)
	if err != nil {
		return err
	}
	return rest.SendData(w, http.StatusOK, rest.Paged(items, f.Limit-1, func(e call.Execution) string { return e.ID }))
}

func (a *API) calls(w *web.Writer, r *http.Request, caller access.Principal) error {
	q := rest.NewQuery(r, a.Zone, rest.ListParameters)
	f := q.Filter(call.RequestID)
	q.Check("status", audit.ValidStatus(f.Status), "must be "+audit.Statuses)
	if err := q.Err(); err != nil {
		return err
	}
	f.Tenant, f.Owner = caller.Tenant.Name, caller.Owner()
	items, err := a.Store.Calls(r.Context(), f)
	if err != nil {
		return err
	}
	return rest.SendData(w, http.StatusOK, rest.Paged(items, f.Limit-1, func(e audit.Entry) string { return e.RequestID }))
}

func (a *API) usage(w *web.Writer, r *http.Request, caller access.Principal) error {
	q := rest.NewQuery(r, a.Zone, rest.UsageParameters)
	f := q.UsageFilter()
	if err := q.Err(); err != nil {
		return err
	}
	if f.Tenant, f.Subject = caller.Tenant.Name, caller.Subject; caller.Narrowed() {
		f.KeyID = caller.KeyID
	}
	rows, err := a.Store.Usage(r.Context(), f)
	if err != nil {
		return err
	}
	return q.SendUsage(w, f, rows)
}
