package app

import (
	"context"
	"os"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/caphost/caphost/host/internal/admission"
	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/catalog"
	"github.com/caphost/caphost/host/internal/config"
	"github.com/caphost/caphost/host/internal/sandbox"
	"github.com/caphost/caphost/host/internal/status"
)

func (h *host) status(ctx context.Context) status.Host {
	s := status.Host{
		Version: h.Version, URL: h.url, AdminURL: h.adminURL, PID: os.Getpid(), StartedAt: call.Time(h.startedAt), Ready: h.readiness() == ready,
		InFlight: h.invoker.InFlight(), Goroutines: runtime.NumGoroutine(), Sandbox: sandbox.Support(), Upkeep: h.upkeep.States(),
		Ledger: status.Ledger{Store: "sqlite", Unavailable: h.ledger.Unavailable(), Boot: h.ledger.Boot(), Hosts: int(h.hosts.Load())},
	}
	if h.first.Ledger.URL != "" {
		s.Ledger.Store = "postgres"
	}
	if err := h.bus.Problem(); err != nil {
		s.Events.Problem = err.Error()
	}
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	var err error
	if s.Events.Backlog, err = h.store.Backlog(ctx); err != nil {
		s.Ledger.Unavailable = true
	}

	h.mu.Lock()
	s.Config = h.reloads
	h.mu.Unlock()
	s.Config.File = h.config.Load().File
	snapshot := h.invoker.Snapshot()
	for _, p := range h.config.Load().Plugins {
		if provider := snapshot.Catalog.Provider(p.Name); provider != nil { // A reload may be under way.
			s.Providers = append(s.Providers, h.providerStatus(p, provider, snapshot.Catalog))
		}
	}
	return s
}

func (h *host) providerStatus(p config.Plugin, provider *catalog.Provider, offered *catalog.Catalog) status.Provider {
	state := h.supervisor.State(p.Name)
	policy, limits := policy(p, state.Limits), limits(p, state.Limits)
	s := status.Provider{
		Name: p.Name, Capabilities: []string{}, State: state.Phase, Since: call.Time(state.Since), LastExit: state.LastExit,
		PID: state.PID, Restarts: state.Restarts, Sandboxed: p.Sandbox.Enabled && sandbox.Support().Enforced,
		Limits: status.Limits{
			TimeoutMS: policy.Timeout.Milliseconds(), RateCalls: limits.Rate.Calls, RatePerMS: limits.Rate.Per.Milliseconds(),
			Concurrency: limits.Concurrency, CacheTTLMS: policy.CacheTTL.Milliseconds(), Units: policy.Units,
		},
	}
	for _, o := range provider.Offers {
		s.Capabilities = append(s.Capabilities, o.Name)
		s.Available = s.Available || o.Available && offered.Capability(o.Name).Offer(p.Name) != nil
	}
	s.Admission = provider.Gate.State(s.Capabilities)
	rested := slices.DeleteFunc(slices.Clone(s.Capabilities), func(name string) bool { return s.Admission.Failing[name].Circuit != admission.Open })
	switch keptOut := offered.KeptOut[p.Name]; {
	case state.Problem != nil:
		s.Problem = state.Problem.Error()
	case keptOut != "":
		s.Problem = keptOut
	case s.Admission.Circuit == admission.Open:
		s.Problem = "it kept failing, so it is rested until " + s.Admission.OpenUntil.String()
	case !s.Admission.PausedUntil.IsZero():
		s.Problem = "its upstream asked for a pause until " + s.Admission.PausedUntil.String()
	case len(rested) > 0:
		s.Problem = "these kept failing, and are being rested: " + strings.Join(rested, ", ")
	}
	return s
}
