package adminapi

import (
	"encoding/json"
	"slices"

	"github.com/caphost/caphost/host/internal/audit"
	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/ledger"
	"github.com/caphost/caphost/host/internal/rest"
	"github.com/caphost/caphost/host/internal/store"
)

type execution struct {
	call.Execution
	caller
	Arguments json.RawMessage `json:"arguments,omitempty" doc:"An action's arguments."`
	Message   string          `json:"message,omitzero" doc:"Why it did not succeed."`
	Causes    []ledger.Cause  `json:"causes,omitempty" doc:"Why each provider that failed did so, which its caller is never told."`
}

func (a *API) executions(r *request) error {
	f := r.query.ExecutionFilter()
	if err := r.query.Err(); err != nil {
		return err
	}
	f.Tenant = r.word("tenant")
	items, err := a.Store.AllExecutions(r.Context(), f)
	return send(r, rest.Paged(items, f.Limit-1, func(e store.TenantExecution) string { return e.ID }), err)
}

func (a *API) execution(r *request) error {
	tenant, err := a.Store.TenantOf(r.Context(), r.id())
	if err != nil {
		return worded(err)
	}
	record, err := a.Store.Record(r.Context(), tenant, r.id())
	if err != nil {
		return worded(err)
	}
	arguments, err := a.Store.Arguments(r.Context(), r.id())
	return send(r, execution{record.Execution, callerOf(record.Origin), arguments, record.Failure.Message, record.Failure.Causes}, err)
}

func (a *API) calls(r *request) error {
	f := r.query.Filter(call.RequestID)
	r.query.Check("status", audit.ValidStatus(f.Status) || slices.Contains(audit.NoCalls, f.Status), "must be "+audit.Statuses+", or for changes key, sign_in, tenant, approval, resolution or tool")
	if err := r.query.Err(); err != nil {
		return err
	}
	f.Tenant = r.word("tenant")
	items, err := a.Store.Calls(r.Context(), f)
	return send(r, rest.Paged(items, f.Limit-1, func(e audit.Entry) string { return e.RequestID }), err)
}

type family struct {
	audit.Entry
	Children []audit.Entry `json:"children,omitempty" doc:"The calls that its provider made, oldest first."`
}

func (a *API) call(r *request) error {
	entry, err := a.Store.FindCall(r.Context(), r.id())
	if err != nil {
		return err
	} else if entry == nil {
		return call.Errorf(call.NotFound, "the log has no call with that id; a call is there from a moment after its end until audit.retention")
	}
	found := family{Entry: *entry}
	if entry.Status != audit.Refused {
		found.Children, err = a.Store.Children(r.Context(), entry)
	}
	return send(r, found, err)
}

func (a *API) usage(r *request) error {
	f := r.query.UsageFilter()
	if err := r.query.Err(); err != nil {
		return err
	}
	f.Tenant = r.word("tenant")
	rows, err := a.Store.Usage(r.Context(), f)
	if err != nil {
		return err
	}
	return r.query.SendUsage(r.w, f, rows)
}

// providerOutline describes the first fields of a status.Provider.
type providerOutline struct {
	Name         string   `json:"name" doc:"Its name. Beside these fields it has all that \"caphost status --json\" gives."`
	Capabilities []string `json:"capabilities" doc:"What it provides."`
	State        string   `json:"state" doc:"The state of its plugin."`
	Condition    string   `json:"condition" doc:"That state, or else failing, kept out or paused if it is running and not serving well."`
	Available    bool     `json:"available" doc:"Whether clients are offered any of its capabilities."`
	Problem      string   `json:"problem,omitempty" doc:"Why they are not, or how its calls fail."`
}

func (a *API) providers(r *request) error {
	return send(r, rest.Whole(a.Status(r.Context()).Providers), nil)
}

func (a *API) provider(r *request) error {
	for _, p := range a.Status(r.Context()).Providers {
		if p.Name == r.PathValue("name") {
			return send(r, p, nil)
		}
	}
	return call.Errorf(call.NotFound, "there is no provider %q", call.Clean(r.PathValue("name")))
}
