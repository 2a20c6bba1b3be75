package console

import (
	"errors"
	"net/http"
	"net/url"

	"github.com/caphost/caphost/host/internal/access"
	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/ledger"
)

func followLink(tenant, executionID string) string {
	return "/try/" + url.PathEscape(tenant) + "/" + executionID
}

// ownRecord returns an execution that whoever is signed in made, or ledger.ErrNotFound.
// The console shows nobody else's results.
func (c *console) ownRecord(v *visit, tenant, id string) (*ledger.Record, error) {
	record, err := c.Store.Record(v.Context(), tenant, id)
	if err == nil && !v.admin.made(record.KeyID, record.Subject) {
		return nil, ledger.ErrNotFound
	}
	return record, err
}

// tried returns the call from Try that the address names.
func (c *console) tried(v *visit) (*access.Tenant, *ledger.Record, error) {
	tenant := c.Invoker.Snapshot().Tenants[v.PathValue("tenant")]
	record, err := (*ledger.Record)(nil), ledger.ErrNotFound
	if tenant != nil {
		record, err = c.ownRecord(v, tenant.Name, v.pathID())
	}
	if errors.Is(err, ledger.ErrNotFound) {
		err = refusal{http.StatusNotFound, "You made no such call", "It was made with another key, is past ledger.retention, or its tenant has been removed."}
	}
	return tenant, record, err
}

// follow shows a call from Try that outlasted its page: its progress, and then its answer.
func (c *console) follow(v *visit) (view, error) {
	tenant, record, err := c.tried(v)
	if err != nil {
		return view{}, err
	}
	reply, unread := c.Invoker.Read(v.Context(), v.admin.principal(tenant), record.Execution.ID, 0)
	if unread == nil {
		reply.Result, unread = c.Invoker.Whole(v.Context(), tenant.Name, reply.Result, reply.Large)
	}
	if unread != nil {
		return view{}, unread
	}
	data := struct {
		Tenant    string
		Execution call.Execution
		// Answer is nil while it runs.
		Answer *answer
	}{Tenant: tenant.Name, Execution: reply.Execution}
	if reply.Execution.Status != call.Running {
		data.Answer = newAnswer(record.RequestID, reply, reply.Error, followLink(tenant.Name, reply.Execution.ID))
	}
	return view{Template: "follow", Title: reply.Execution.Capability, Section: "try", Live: data.Answer == nil, Data: data}, nil
}
