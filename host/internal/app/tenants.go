package app

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"strings"
	"sync"
	"time"

	"github.com/caphost/caphost/host/internal/access"
	"github.com/caphost/caphost/host/internal/admission"
	"github.com/caphost/caphost/host/internal/catalog"
	"github.com/caphost/caphost/host/internal/config"
	"github.com/caphost/caphost/host/internal/invoke"
	"github.com/caphost/caphost/host/internal/manage"
	"github.com/caphost/caphost/host/internal/store"
)

// This file turns the file's tenants and the stored ones into what calls read,
// and follows changes to keys and tenants.

const (
	pollTimeout = 1500 * time.Millisecond
	// pollStep is how many changed tenants are read at once.
	pollStep = 2000
)

// following is how far this host has read.
type following struct {
	sync.Mutex
	store.Revisions
}

// roster is every tenant. There may be thousands, so each is made again only
// when it changes, or when what it was made from does.
type roster struct {
	stored   map[string]store.Tenant
	madeFrom rosterBasis
	// Snapshots share these three, so they are replaced and never changed.
	tenants  map[string]*access.Tenant
	limiters map[string]*admission.Limiter
	defined  map[string]*manage.Opened
}

type rosterBasis struct {
	cfg   *config.Config
	hosts int
	needs string // the credentials that each provider needs
}

func (h *host) manager() *manage.Manager {
	return &manage.Manager{
		Store: h.store, Config: h.config.Load,
		Offered: func(context.Context) manage.Offered { return effectsOf(h.invoker.Snapshot().Catalog) },
		Changed: func(ctx context.Context) {
			_, _ = h.followRevisions(ctx) // This only spares the wait for the next poll.
		},
	}
}

func effectsOf(offered *catalog.Catalog) manage.Offered {
	effects := make(manage.Offered, len(offered.Capabilities))
	for _, c := range offered.Capabilities {
		effects[c.Name] = c.Effect
	}
	return effects
}

// keyStore has a new key work at once, even if its tenant was stored since the last poll.
type keyStore struct {
	access.Store
	host *host
}

// KeyByHash is called only until a key is known, so the key of a removed tenant costs one poll.
func (s keyStore) KeyByHash(ctx context.Context, hash access.Hash) (access.Key, error) {
	key, err := s.Store.KeyByHash(ctx, hash)
	if err == nil && !key.Admin && s.host.invoker.Snapshot().Tenants[key.Tenant] == nil {
		_, err = s.host.followRevisions(ctx)
	}
	return key, err
}

// followRevisions has changes to keys and tenants take effect. While there are none, it reads one row.
func (h *host) followRevisions(ctx context.Context) (time.Duration, error) {
	h.following.Lock()
	defer h.following.Unlock()
	ctx, cancel := context.WithTimeout(ctx, pollTimeout)
	defer cancel()
	seen := &h.following.Revisions
	now, err := h.store.Revisions(ctx)
	if err == nil && now.Keys != seen.Keys {
		if err = h.keys.Refresh(ctx); err == nil {
			seen.Keys = now.Keys
		}
	}
	if err == nil && now.Tenants > seen.Tenants {
		var more bool
		if more, err = h.readTenants(ctx); more {
			return 0, nil
		}
	}
	return access.RefreshEvery, err
}

// readAllTenants is for the start, so that no key of a stored tenant is ever refused for being early.
func (h *host) readAllTenants(ctx context.Context) (err error) {
	h.roster.stored = map[string]store.Tenant{}
	for more := true; more; {
		more, err = h.readTenants(ctx)
	}
	return err
}

// readTenants gives later calls the tenants that have changed, in a snapshot that keeps the catalog.
func (h *host) readTenants(ctx context.Context) (more bool, err error) {
	rows, err := h.store.TenantsSince(ctx, h.following.Tenants, pollStep)
	if err != nil || rows == nil {
		return false, err
	}
	h.following.Tenants = rows[len(rows)-1].Revision
	h.mu.Lock()
	defer h.mu.Unlock()
	r := &h.roster
	for _, row := range rows {
		if r.stored[row.Name] = row; row.Settings == "" {
			delete(r.stored, row.Name)
		}
	}
	if r.tenants != nil { // Otherwise the first snapshot is yet to come.
		next := *h.invoker.Snapshot()
		r.tenants, r.limiters, r.defined = maps.Clone(r.tenants), maps.Clone(r.limiters), maps.Clone(r.defined)
		open := manage.Opener(r.madeFrom.cfg)
		for _, row := range rows {
			if _, inFile := r.madeFrom.cfg.Tenant(row.Name); !inFile {
				h.enrolStored(row, open, next.Catalog.Providers)
			}
		}
		h.setTenants(&next, next.Catalog.Providers)
		h.invoker.Swap(&next)
	}
	return len(rows) == pollStep, nil
}

// enrolAll brings the roster up to date for a new catalog.
func (h *host) enrolAll(cfg *config.Config, providers []*catalog.Provider, hosts int) {
	var needs strings.Builder
	for _, p := range providers {
		fmt.Fprintln(&needs, p.Name, lacking(p, nil))
	}
	r, basis := &h.roster, rosterBasis{cfg, hosts, needs.String()}
	if basis == r.madeFrom {
		return
	}
	r.madeFrom, r.tenants, r.defined = basis, map[string]*access.Tenant{}, map[string]*manage.Opened{}
	r.limiters = maps.Collect(maps.All(r.limiters))
	for _, t := range cfg.Tenants {
		h.enrol(manage.Opened{Tenant: t}, providers)
	}
	open := manage.Opener(cfg)
	for name, row := range r.stored {
		if r.tenants[name] == nil {
			h.enrolStored(row, open, providers)
		}
	}
	maps.DeleteFunc(r.limiters, func(name string, _ *admission.Limiter) bool { return r.tenants[name] == nil })
}

func (h *host) enrolStored(row store.Tenant, open func(store.Tenant) (manage.Opened, error), providers []*catalog.Provider) {
	r := &h.roster
	delete(r.tenants, row.Name)
	delete(r.defined, row.Name)
	if row.Settings == "" {
		delete(r.limiters, row.Name)
	} else if t, err := open(row); err != nil {
		h.log.Error("a stored tenant cannot be read, so its calls are refused", "tenant", row.Name, "error", err)
	} else {
		h.enrol(t, providers)
	}
}

// enrol gives a tenant the limiter that it had before, and none of the providers
// for which it lacks a credential.
func (h *host) enrol(t manage.Opened, providers []*catalog.Provider) {
	r := &h.roster
	r.limiters[t.Name] = cmp.Or(r.limiters[t.Name], new(admission.Limiter))
	r.limiters[t.Name].SetRate(admission.Rate(t.RateLimit).Share(r.madeFrom.hosts))
	grants, credentials := access.NewGrants(t.Allow, t.AllowActions), credentialsOf(t.Tenant)
	for _, p := range providers {
		if len(lacking(p, credentials)) > 0 || t.Closed[p.Name] != "" {
			grants = grants.Without(p.Name)
		}
	}
	r.defined[t.Name], r.tenants[t.Name] = &t, &access.Tenant{
		Name: t.Name, Grants: grants, Credentials: credentials, ReplayWindow: t.ReplayWindow,
		Groups: t.Groups, Recording: access.Recording{On: t.RecordArguments, Redact: t.Redact},
		Quota: access.Quota{Units: t.Quota.Units, Monthly: t.Quota.Period == config.Month, Zone: h.first.Usage.Timezone},
	}
}

// setTenants gives a snapshot the roster, and has the gates forget what no tenant uses any more.
func (h *host) setTenants(next *invoke.Snapshot, providers []*catalog.Provider) {
	next.Tenants, next.Limiters = h.roster.tenants, h.roster.limiters
	for _, p := range providers {
		used := map[admission.Scope]bool{}
		for _, tenant := range next.Tenants {
			used[p.Scope(tenant)] = true
		}
		p.Gate.Prune(used)
	}
}
