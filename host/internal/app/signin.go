package app

import (
	"cmp"
	"context"
	"iter"
	"maps"
	"time"

	"github.com/caphost/caphost/host/internal/access"
	"github.com/caphost/caphost/host/internal/console"
	"github.com/caphost/caphost/host/internal/oauth"
	"github.com/caphost/caphost/host/internal/upkeep"
)

// startSignIns makes h.oauth, and keeps it up until stop is called.
func (h *host) startSignIns() (stop func()) {
	h.oauth = oauth.New(oauth.Host{
		Store: h.store.SignIns(), LedgerID: h.store.ID(), Keys: h.keys,
		Tenant:  func(name string) *access.Tenant { return h.invoker.Snapshot().Tenants[name] },
		Tenants: func() iter.Seq[*access.Tenant] { return maps.Values(h.invoker.Snapshot().Tenants) },
		Style:   console.Style(), Network: oauth.Internet(), Now: time.Now, Log: h.log.Named("oauth"),
	})
	h.configureSignIns()
	stopPolling := h.every(upkeep.Revocations, func(ctx context.Context) (time.Duration, error) {
		return access.RefreshEvery, h.oauth.Refresh(ctx)
	})
	stopPruning := h.every(upkeep.Retention, h.pruneSignIns)
	stopDiscovering := h.every(upkeep.OIDC, h.oauth.Discover)
	return func() { stopDiscovering(); stopPruning(); stopPolling() }
}

func (h *host) configureSignIns() {
	cfg := h.config.Load()
	roles := map[access.Role][]string{access.Admin: cfg.Admin.Roles.Admin, access.Approver: cfg.Admin.Roles.Approver, access.Viewer: cfg.Admin.Roles.Viewer}
	maps.DeleteFunc(roles, func(_ access.Role, groups []string) bool { return len(groups) == 0 })
	h.oauth.Configure(oauth.Settings{
		URL: h.baseURL(), ConsoleURL: cmp.Or(cfg.Admin.PublicURL, h.adminURL), TrustedProxies: cfg.Server.TrustedProxies,
		Keys: cfg.OAuth.Keys, Documents: cfg.OAuth.ClientDocuments, AccessLifetime: cfg.OAuth.AccessLifetime,
		Provider: oauth.Provider(cfg.OIDC), Roles: roles,
	})
}

func (h *host) pruneSignIns(ctx context.Context) (time.Duration, error) {
	more, err := h.store.SignIns().Prune(ctx, time.Now())
	if more {
		return 5 * time.Millisecond, err
	}
	return time.Minute, err
}
