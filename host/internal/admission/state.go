package admission

import (
	"maps"
	"slices"
	"time"

	"github.com/caphost/caphost/host/internal/call"
)

// State is a gate as an operator sees it.
type State struct {
	// CircuitState is that of the provider's best capability: it is open only
	// if they all are, and until the first returns.
	CircuitState
	// Failing holds each capability whose circuit is not closed.
	Failing     map[string]CircuitState `json:"failing,omitempty"`
	PausedUntil call.Time               `json:"paused_until,omitzero"`
	Running     int                     `json:"running"`
	Queued      int                     `json:"queued"`
}

// State returns the gate's state now, in the provider's own scope, for a provider of these capabilities.
func (g *Gate) State(capabilities []string) State {
	g.mu.Lock()
	defer g.mu.Unlock()
	now := time.Now()
	s := State{CircuitState: CircuitState{Circuit: Closed}, Failing: map[string]CircuitState{}, Running: g.running, Queued: g.queue.length}
	for _, name := range capabilities {
		if c := g.circuits[Route{Capability: name}]; c != nil && c.tripped {
			s.Failing[name] = c.state(now)
		}
	}
	if len(s.Failing) > 0 && len(s.Failing) == len(capabilities) {
		s.CircuitState = slices.MinFunc(slices.Collect(maps.Values(s.Failing)), func(a, b CircuitState) int {
			return time.Time(a.OpenUntil).Compare(time.Time(b.OpenUntil))
		})
	}
	if until := g.heldUntil[Scope{}]; now.Before(until) {
		s.PausedUntil = call.Time(until)
	}
	return s
}

// Trouble is what is wrong in one scope.
type Trouble struct {
	// Failing names, in order, the capabilities whose circuits are not closed.
	Failing     []string  `json:"failing,omitempty"`
	PausedUntil call.Time `json:"paused_until,omitzero"`
}

// Troubles returns them for each scope that has any, but for the provider's own.
func (g *Gate) Troubles() map[Scope]Trouble {
	g.mu.Lock()
	defer g.mu.Unlock()
	troubles := map[Scope]Trouble{}
	for scope, until := range g.heldUntil {
		if time.Now().Before(until) {
			troubles[scope] = Trouble{PausedUntil: call.Time(until)}
		}
	}
	for route, c := range g.circuits {
		if t := troubles[route.Scope]; c.tripped {
			t.Failing = append(t.Failing, route.Capability)
			troubles[route.Scope] = t
		}
	}
	for _, t := range troubles {
		slices.Sort(t.Failing)
	}
	delete(troubles, Scope{})
	return troubles
}
