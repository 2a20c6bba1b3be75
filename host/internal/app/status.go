package app

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"runtime"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/caphost/caphost/host/internal/admission"
	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/catalog"
	"github.com/caphost/caphost/host/internal/config"
	"github.com/caphost/caphost/host/internal/invoke"
	"github.com/caphost/caphost/host/internal/sandbox"
	"github.com/caphost/caphost/host/internal/status"
	"github.com/caphost/caphost/host/internal/supervisor"
	"github.com/caphost/caphost/sdk/hosting"
)

func (h *host) status(ctx context.Context) status.Host {
	s := status.Host{
		Version: h.Version, URL: h.url, AdminURL: h.adminURL, PID: os.Getpid(), StartedAt: call.Time(h.startedAt), Ready: h.readiness() == ready,
		InFlight: h.invoker.InFlight(), Goroutines: runtime.NumGoroutine(), Sandbox: sandbox.Support(), Upkeep: h.upkeep.States(),
		Budget: h.pools.States(), Disk: h.disk.State(),
		Ledger: status.Ledger{Store: "sqlite", Unavailable: h.ledger.Unavailable(), Boot: h.ledger.Boot(), Hosts: h.hosts.Load().Live, OlderHosts: h.hosts.Load().Older},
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
	if s.Events.Backlog, err = h.store.Backlog(ctx); err == nil {
		s.Pending, err = h.store.Pending(ctx)
	}
	if b := s.Events.Backlog; err == nil && b.Usage+b.Audit > 0 {
		var usage, callLog time.Time
		usage, callLog, err = h.store.OldestAwaited(ctx)
		s.Events.UsageBehindSince, s.Events.CallLogBehindSince = status.Behind(usage), status.Behind(callLog)
	}
	if err != nil {
		s.Ledger.Unavailable = true
	}

	h.mu.Lock()
	s.Config = h.reloads
	h.mu.Unlock()
	s.Config.File = h.config.Load().File
	snapshot := h.invoker.Snapshot()
	for _, p := range h.config.Load().Plugins {
		if provider := snapshot.Catalog.Provider(p.Name); provider != nil { // A reload may be under way.
			s.Providers = append(s.Providers, h.providerStatus(p, provider, snapshot))
		}
	}
	return s
}

func (h *host) providerStatus(p config.Plugin, provider *catalog.Provider, snapshot *invoke.Snapshot) status.Provider {
	state, offered := h.supervisor.State(p.Name), snapshot.Catalog
	policy, limits := policy(p, config.Capability{}, new(hosting.Capability), state.Limits), limits(p, state.Limits)
	s := status.Provider{
		Name: p.Name, Capabilities: []string{}, State: state.Phase, Since: call.Time(state.Since), Waiting: provider.Waiting, LastExit: state.LastExit,
		PID: state.PID, Restarts: state.Restarts, Sandboxed: p.Sandbox.Enabled && sandbox.Support().Enforced,
		Limits: status.Limits{
			TimeoutMS: policy.Timeout.Milliseconds(), RateCalls: limits.Rate.Calls, RatePerMS: limits.Rate.Per.Milliseconds(),
			Concurrency: limits.Concurrency, CacheTTLMS: policy.CacheTTL.Milliseconds(), Units: policy.Units,
		},
	}
	if s.PerTenant, s.Tenants = provider.PerTenant, h.tenantsAt(provider); provider.Description != nil && provider.Description.Listing != nil {
		s.Skipped = provider.Description.Listing.Skipped
	}
	var enabled []string
	var heldBack string
	for _, o := range provider.Offers {
		if s.Capabilities = append(s.Capabilities, o.Name); o.Enabled {
			enabled, heldBack = append(enabled, o.Name), cmp.Or(heldBack, o.HeldBack)
		}
		s.Offers = append(s.Offers, status.Offer{
			Name: o.Name, Origin: o.Origin, Effect: o.Policy.Effect, Enabled: o.Enabled, Approval: o.Policy.Approval, Long: o.Policy.Long, Units: o.Policy.Units, Metered: o.Policy.Metered,
			TimeoutMS: o.Policy.Timeout.Milliseconds(), CacheTTLMS: o.Policy.CacheTTL.Milliseconds(), RepeatWindowMS: o.Policy.RepeatWindow.Milliseconds(),
		})
		s.Available = s.Available || o.Available && offered.Capability(o.Name).Offer(p.Name) != nil
	}
	s.Available = s.Available && state.Phase == supervisor.Running // The offers follow a moment behind.
	s.Admission = provider.Gate.State(enabled)
	s.Incident = incident(state, provider.Gate.Incident(enabled))
	s.Assess()
	clock := h.clock()
	switch keptOut := offered.KeptOut[p.Name]; {
	case state.Problem != nil:
		s.Problem = state.Problem.Error()
	case state.Unlisted != nil:
		s.Problem = "it has its last good list of capabilities, because " + state.Unlisted.Error()
	case keptOut != "":
		s.Problem = keptOut
	case provider.Waiting != nil:
		s.Problem = waitingProblem(provider)
	case heldBack != "":
		s.Problem = "some or all of its capabilities are held back, because " + heldBack
	case !s.Admission.PausedUntil.IsZero():
		s.Problem = "its upstream asked for a pause until " + clock.Format(s.Admission.PausedUntil)
	}
	switch i := s.Incident; {
	case s.Condition == status.Failing && s.Problem != "":
		s.Problem += "; also, " + failing(i, s.Admission, clock)
	case s.Condition == status.Failing:
		s.Problem = failing(i, s.Admission, clock)
	case !i.RecoveredAt.IsZero():
		what := "it was not serving"
		if i.Calls > 0 {
			what = failures(i)
		}
		s.Recovery = fmt.Sprintf("%s from %s until %s. The last cause: %s", what, clock.Format(i.Since), clock.Format(i.RecoveredAt), i.Cause)
	}
	return s
}

// recoveryShownFor is how long an incident is still told of after its end.
const recoveryShownFor = time.Hour

// incident chooses between the trouble of a provider's process and that of its calls.
func incident(state supervisor.State, ofCalls admission.Incident) admission.Incident {
	i := ofCalls
	if o := state.Outage; o.Cause != nil && (o.Until.IsZero() || !i.Ongoing() && o.Until.After(time.Time(i.RecoveredAt))) {
		i = admission.Incident{Since: call.Time(o.Since), RecoveredAt: call.Time(o.Until), Cause: o.Cause.Error()}
	}
	if !i.Ongoing() && time.Since(time.Time(i.RecoveredAt)) > recoveryShownFor {
		return admission.Incident{}
	}
	return i
}

func failures(i admission.Incident) string {
	return fmt.Sprintf("%s of %s calls failed", humanize.Comma(i.Failed), humanize.Comma(i.Calls))
}

// failing says how many calls have failed, what the circuits make of it, and why.
func failing(i admission.Incident, gate admission.State, clock status.Clock) string {
	var circuits string
	switch {
	case gate.Circuit == admission.Open:
		circuits = ", and its circuit is open until " + clock.Format(gate.OpenUntil)
	case gate.Circuit == admission.HalfOpen:
		circuits = ", and none has succeeded since its circuit opened"
	case len(gate.Failing) > 0:
		circuits = ", and the circuit has opened for " + some(slices.Sorted(maps.Keys(gate.Failing)))
	}
	return failures(i) + circuits + ". The last cause: " + i.Cause
}

func (h *host) clock() status.Clock { return status.Clock{Zone: h.first.Usage.Timezone} }
