package app

import (
	"cmp"
	"maps"
	"os"
	"runtime"
	"slices"
	"time"

	"github.com/caphost/caphost/host/internal/admission"
	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/catalog"
	"github.com/caphost/caphost/host/internal/config"
	"github.com/caphost/caphost/host/internal/invoke"
	"github.com/caphost/caphost/host/internal/sandbox"
	"github.com/caphost/caphost/host/internal/supervisor"
)

// BundledWord, followed by a name, makes this program run as that plugin.
const BundledWord = "bundled-plugin"

// bundledCommand returns the command of a plugin that is part of this program.
func bundledCommand(name string) []string {
	self := "/proc/self/exe" // still this program when an upgrade has replaced its file
	if runtime.GOOS != "linux" {
		self, _ = os.Executable()
	}
	return []string{self, BundledWord, name}
}

// specs says which processes cfg asks for.
func specs(cfg *config.Config, protected []string) []supervisor.Spec {
	all := make([]supervisor.Spec, len(cfg.Plugins))
	for i, p := range cfg.Plugins {
		spec := supervisor.Spec{
			Name: p.Name, Disabled: !p.Enabled, Command: p.Command, Dir: cfg.Dir, SHA256: p.SHA256, Settings: p.Settings,
			Credentials: p.Credentials, PerTenant: p.PerTenant, MaxProcesses: p.MaxProcesses, IdleTimeout: p.IdleTimeout,
		}
		if p.MaxState != nil {
			spec.MaxState = cmp.Or(*p.MaxState, -1)
		}
		if p.Use != "" {
			spec.Bundled, spec.Command = true, bundledCommand(p.Use)
		}
		for _, name := range slices.Sorted(maps.Keys(p.Env)) {
			spec.Env = append(spec.Env, name+"="+p.Env[name])
		}
		if s := p.Sandbox; s.Enabled {
			spec.Sandbox = &sandbox.Policy{Network: s.Network, Read: s.Read, Write: s.Write, Memory: s.Memory, Protected: protected}
		}
		all[i] = spec
	}
	return all
}

// specs also protects what the host has used since its start.
func (h *host) specs(cfg *config.Config) []supervisor.Spec {
	return specs(cfg, slices.Compact(slices.Sorted(slices.Values(append(cfg.Protected(), h.first.Protected()...)))))
}

// publish gives later calls a new snapshot. It follows every change: to the
// configuration, a plugin, a circuit or the number of hosts.
func (h *host) publish() {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.switching {
		return
	}
	cfg, peers := h.config.Load(), h.hosts.Load()
	hosts := peers.Live
	next := &invoke.Snapshot{CallTimeout: cfg.Server.CallTimeout, Retention: cfg.Ledger.Retention, OlderHosts: peers.Older > 0}

	providers, gates := make([]*catalog.Provider, len(cfg.Plugins)), make(map[string]*admission.Gate, len(cfg.Plugins))
	starting := false
	for i, p := range cfg.Plugins {
		gate, state := h.gates[p.Name], h.supervisor.State(p.Name)
		if gate == nil {
			gate = admission.NewGate(p.Name, h.publish)
		}
		gates[p.Name] = gate
		share := limits(p, state.Limits)
		share.Rate = share.Rate.PacedShare(hosts)
		gate.SetLimits(share)
		gate.SetMemory(pluginMemory(p))
		providers[i] = newProvider(cfg, p, state, new(h.record(p.Name, state.Description)))
		providers[i].Gate = gate
		for _, offer := range providers[i].Offers {
			offer.Available = offer.Available && !gate.Tripped(offer.Name)
			// Such a host would delete unresolved actions, and misread the new events.
			if peers.Older > 0 && (offer.Policy.Effect == call.Action || offer.Policy.Approval) {
				offer.HoldBack("a host of an earlier release still shares the ledger")
			}
		}
		starting = starting || state.Phase == supervisor.Starting && time.Since(h.startedAt) < startTimeout
	}
	h.gates = gates // A removed provider's lasts only as long as its calls.
	h.enrolAll(cfg, providers, hosts)
	h.setTenants(next, providers)

	// At the start the file's order settles a disagreement, not the race to be up.
	var previous *catalog.Catalog
	if closed(h.started) {
		previous = h.invoker.Snapshot().Catalog
	}
	next.Catalog = catalog.Build(providers, previous)
	h.invoker.Swap(next)
	if previous == nil && starting {
		return
	}
	for name, why := range next.Catalog.KeptOut {
		if previous == nil || previous.KeptOut[name] != why {
			h.log.Error("a provider is kept out", "provider", name, "reason", why)
		}
	}
	h.logDoubts(cfg, providers)
	if previous == nil {
		close(h.started)
	}
}

// logDoubts logs what "caphost check" would say of the capability blocks, once for as long as it holds.
func (h *host) logDoubts(cfg *config.Config, providers []*catalog.Provider) {
	var doubts []string
	for i, p := range cfg.Plugins {
		problems, warnings := checkPolicies(cfg, p, providers[i])
		for _, doubt := range slices.Concat(problems, warnings) {
			if doubts = append(doubts, doubt.Message); !slices.Contains(h.doubts, doubt.Message) {
				h.log.Warn("the configuration may not do what is meant", "problem", doubt.Message)
			}
		}
	}
	h.doubts = doubts
}
