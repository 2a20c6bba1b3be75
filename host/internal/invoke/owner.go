package invoke

import (
	"slices"

	"github.com/caphost/caphost/host/internal/access"
	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/catalog"
	"github.com/caphost/caphost/host/internal/ledger"
)

// This file says which of a tenant's executions a caller may see.

// mayRead reports whether a caller may learn anything of a record of its tenant.
func (s *Snapshot) mayRead(caller access.Principal, record *ledger.Record) bool {
	e := &record.Execution
	switch {
	case caller.Subject.Sub != "" && caller.Subject != record.Subject:
		return false
	case !caller.Narrowed() || caller.KeyID == record.KeyID:
		return true
	case !caller.KeyAllows(e.Effect, e.Capability, e.Provider):
		return false
	}
	// A result may be made of its children's, so the key needs all that the provider can call.
	p := s.Catalog.Provider(e.Provider)
	return p != nil && !slices.ContainsFunc(s.Catalog.Callable(p), func(o *catalog.Offer) bool {
		return !caller.KeyAllows(o.Policy.Effect, o.Name, o.Provider.Name)
	})
}

// ownID is the call's invocation id as the ledger knows it.
func (r *run) ownID() string { return r.Subject.Scoped(r.args.invocationID) }

// taken answers a call whose id has an execution that the caller may not see.
func taken() *call.Error {
	return call.Errorf(call.InvocationConflict, "this invocation_id belongs to an earlier call by another key or subject of this tenant, which this caller may not read, "+
		"and nothing ran now. Only a different call needs an id of its own.")
}

// outline leaves of an execution only what it takes to wait for it or to repeat it.
func outline(e call.Execution) call.Execution {
	return call.Execution{
		ID: e.ID, Capability: e.Capability, Status: e.Status, StartedAt: e.StartedAt, FinishedAt: e.FinishedAt,
		Effect: e.Effect, Partial: e.Partial, Resolution: e.Resolution,
	}
}
