package app

import (
	"context"
	"os"
	"runtime"
	"time"

	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/config"
	"github.com/caphost/caphost/host/internal/invoke"
	"github.com/caphost/caphost/host/internal/sandbox"
	"github.com/caphost/caphost/host/internal/status"
)

func (h *host) status(ctx context.Context) status.Host {
	s := status.Host{
		Version: h.Version, URL: h.url, AdminURL: h.adminURL, PID: os.Getpid(), StartedAt: call.Time(h.startedAt), Ready: h.readiness() == ready,
		InFlight: h.invoker.InFlight(), Goroutines: runtime.NumGoroutine(), Sandbox: sandbox.Support(),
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
		if snapshot.Gates[p.Name] != nil { // A reload may be under way.
			s.Providers = append(s.Providers, h.providerStatus(p, snapshot))
		}
	}
	return s
}

func (h *host) providerStatus(p config.Plugin, snapshot *invoke.Snapshot) status.Provider {
	state := h.supervisor.State(p.Name)
	provider, limits := settle(p, state)
	s := status.Provider{
		Name: p.Name, Capabilities: []string{}, State: state.Phase, Since: call.Time(state.Since), LastExit: state.LastExit,
		PID: state.PID, Restarts: state.Restarts, Sandboxed: p.Sandbox.Enabled && sandbox.Support().Enforced,
		Admission: snapshot.Gates[p.Name].State(),
		Limits: status.Limits{
			TimeoutMS: provider.Timeout.Milliseconds(), RateCalls: limits.Rate.Calls, RatePerMS: limits.Rate.Per.Milliseconds(),
			Concurrency: limits.Concurrency, CacheTTLMS: provider.CacheTTL.Milliseconds(), Units: provider.Units,
		},
	}
	if state.Description != nil {
		for _, c := range state.Description.Capabilities {
			s.Capabilities = append(s.Capabilities, c.Name)
			s.Available = s.Available || snapshot.Catalog.Capability(c.Name).Provider(p.Name) != nil
		}
	}
	s.Available = s.Available && snapshot.Catalog.Provider(p.Name).Available
	switch keptOut := snapshot.Catalog.KeptOut[p.Name]; {
	case state.Problem != nil:
		s.Problem = state.Problem.Error()
	case keptOut != "":
		s.Problem = keptOut
	case s.Admission.Circuit == "open":
		s.Problem = "it kept failing, so it is rested until " + s.Admission.OpenUntil.String()
	case !s.Admission.PausedUntil.IsZero():
		s.Problem = "its upstream asked for a pause until " + s.Admission.PausedUntil.String()
	}
	return s
}
