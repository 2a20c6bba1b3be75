// Package manage is what an operator does to tenants and keys. The console, the
// admin API and the commands only translate for it, so each rule is here once.
//
// Start at Manager.PutTenant. A refusal is a *call.Error, and any other error is the store's.
package manage

import (
	"context"
	"errors"

	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/config"
	"github.com/caphost/caphost/host/internal/store"
)

// Manager is safe for concurrent use.
type Manager struct {
	Store *store.Store
	// Config returns the configuration as it now stands.
	Config func() *config.Config
	// Offered returns what plugins now offer, or nil if that is not known.
	Offered func(context.Context) Offered
	// Changed, unless it is nil, has this host take a change without waiting for its next poll.
	Changed func(context.Context)
}

// finish follows a change that may have been made, and words the store's refusals.
func (m *Manager) finish(ctx context.Context, err error) error {
	switch {
	case errors.Is(err, store.ErrNameUsed), errors.Is(err, store.ErrOlderHosts):
		return call.Errorf(call.Conflict, "%v", err)
	case err == nil && m.Changed != nil:
		m.Changed(ctx)
	}
	return err
}

func invalid(err error) error { return call.Errorf(call.InvalidArgument, "%v", err) }
