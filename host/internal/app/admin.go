package app

import (
	"context"
	"errors"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/caphost/caphost/host/internal/access"
	"github.com/caphost/caphost/host/internal/adminapi"
	"github.com/caphost/caphost/host/internal/console"
	"github.com/caphost/caphost/host/internal/metrics"
)

// listenAdmin returns nil if the configuration asks for no admin listener.
func (h *host) listenAdmin() (listener net.Listener, err error) {
	if h.first.Admin.Listen != "" {
		_, limit := h.connections()
		listener, h.adminURL, err = h.bind("admin.listen", h.first.Admin.Listen, limit)
	}
	return listener, err
}

// serveAdmin serves the console, the admin API and metrics until stop is called, which is
// after the drain, so that an operator can watch that too.
func (h *host) serveAdmin(listener net.Listener) (stop func()) {
	if listener == nil {
		return func() {}
	}
	manager := h.manager()
	api := (&adminapi.API{
		Manager: manager, Keys: h.keys, Status: h.status, Stopping: h.stopping.Load, Zone: h.first.Usage.Timezone, Version: h.Version, Log: h.log.Named("admin"),
	}).Handler()
	pages := console.New(console.Host{
		Store: h.store, Manager: manager, Keys: h.keys, OAuth: h.oauth, Invoker: h.invoker, Status: h.status, RecentLog: h.supervisor.RecentLog,
		BaseURL: h.baseURL, KeyFile: h.keyFile, Zone: h.first.Usage.Timezone, Version: h.Version, Log: h.log.Named("console"),
		Metrics: h.meter.Handler(metrics.Host{
			Status: h.status, Quotas: h.quotas,
			Tenants: func() (names []string) { // There may be thousands of stored ones, whose series wait for a first call.
				for _, t := range h.config.Load().Tenants {
					names = append(names, t.Name)
				}
				return names
			},
		}),
	})
	server := h.newServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasPrefix(r.URL.Path, adminapi.Prefix+"/") {
			api.ServeHTTP(w, r)
			return
		}
		if r.Method == http.MethodPost && h.stopping.Load() {
			http.Error(w, "The host is stopping, so nothing was changed.", http.StatusServiceUnavailable)
			return
		}
		pages.ServeHTTP(w, r)
	}))
	done := make(chan struct{})
	go func() {
		defer close(done)
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			h.log.Error("the console and metrics have stopped", "error", err)
		}
	}()
	return func() {
		ctx, cancel := context.WithTimeout(context.Background(), 200*time.Millisecond)
		defer cancel()
		_ = server.Shutdown(ctx) // A browser keeps spare connections open, so this may well time out.
		_ = server.Close()
		<-done
	}
}

// quotas returns how the quota of each tenant that has one stands, or nil if the ledger cannot say.
func (h *host) quotas(ctx context.Context) map[string]access.Allowance {
	ctx, cancel := context.WithTimeout(ctx, pollTimeout)
	defer cancel()
	all, used, now := map[string]access.Allowance{}, map[string]map[string]int64{}, time.Now()
	for name, tenant := range h.invoker.Snapshot().Tenants {
		if tenant.Quota.Units == 0 {
			continue
		}
		period, end := tenant.Quota.Period(now)
		if used[period] == nil {
			var err error
			if used[period], err = h.store.QuotasUsed(ctx, period); err != nil {
				return nil
			}
		}
		all[name] = tenant.Quota.Allowance(used[period][name], end)
	}
	return all
}
