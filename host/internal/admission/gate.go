// Package admission decides when a provider may be called: within its rate and
// concurrency and memory, with tenants taking turns, and not while the capability's
// circuit is open or the upstream has asked for a pause. It also limits each
// tenant's rate.
//
// Start at Gate.Admit. Gates and limiters outlive reloads and restarts of
// plugins, so neither resets a limit. They end when their provider or tenant is removed.
package admission

import (
	"context"
	"maps"
	"math"
	"sync"
	"time"

	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/sdk/budget"
)

// Rate is so many calls in any period. The zero Rate is no limit.
type Rate struct {
	Calls int
	Per   time.Duration
}

// Share returns one host's part of a rate that several hosts divide.
func (r Rate) Share(hosts int) Rate {
	if r.Calls%hosts == 0 {
		return Rate{r.Calls / hosts, r.Per}
	}
	// Rounding the calls down and scaling the period keeps the average exact.
	calls := max(r.Calls/hosts, 1)
	return Rate{calls, time.Duration(float64(r.Per) * float64(calls*hosts) / float64(r.Calls))}
}

// Limits are what a provider can take. Zero is no limit.
type Limits struct {
	Rate        Rate
	Concurrency int
}

// Scope is the calls that stand or fall together: those with the same
// credentials, in the same process. The zero Scope is the provider's own.
type Scope struct {
	// Credentials is their digest, and Tenant is set if it has a process of its own.
	Credentials, Tenant string
}

// Route is one capability in one scope. Each has a circuit, and each scope a pause.
type Route struct {
	Scope
	Capability string
}

// Gate admits calls to one provider. It is safe for concurrent use.
type Gate struct {
	name    string
	changed func()
	memory  *budget.Pool

	mu      sync.Mutex
	habits  map[user]*habit
	swept   time.Time
	limits  Limits
	running int
	// A call is paced when admitted, and again when it starts, since the
	// ledger's write between the two can bunch calls together.
	admits, starts pacer
	queue          queue
	wake           *time.Timer
	heldUntil      map[Scope]time.Time
	circuits       map[Route]*circuit
	// health is that of all its calls together, and lastFailed the capability of the last that failed.
	health     health
	lastFailed string
}

// NewGate returns an open gate with no limits. It calls changed, with no lock
// held, whenever the answer of Tripped changes.
func NewGate(provider string, changed func()) *Gate {
	return &Gate{
		name: provider, changed: changed, heldUntil: map[Scope]time.Time{}, circuits: map[Route]*circuit{},
		memory: budget.New(math.MaxInt32, budget.ThreeQuarters), habits: map[user]*habit{},
	}
}

// circuit returns a route's circuit. The caller holds the lock.
func (g *Gate) circuit(route Route) *circuit {
	if g.circuits[route] == nil {
		g.circuits[route] = &circuit{scope: route.Scope, capability: route.Capability}
	}
	return g.circuits[route]
}

// Prune forgets the scopes that are no longer in use.
func (g *Gate) Prune(used map[Scope]bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	gone := func(scope Scope) bool { return scope != Scope{} && !used[scope] }
	maps.DeleteFunc(g.circuits, func(route Route, _ *circuit) bool { return gone(route.Scope) })
	maps.DeleteFunc(g.heldUntil, func(scope Scope, _ time.Time) bool { return gone(scope) })
}

// SetLimits changes the limits. Calls already made count against the new ones.
func (g *Gate) SetLimits(limits Limits) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.limits != limits {
		g.limits = limits
		g.dispatch(time.Now())
	}
}

// Limited reports whether a pass is worth anything: whether taking one can
// make another call wait.
func (g *Gate) Limited(route Route) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.limits != Limits{} || g.circuit(route).tripped
}

// Tripped reports whether a capability's circuit in the provider's own scope is open, and so refuses every call.
func (g *Gate) Tripped(capability string) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	c := g.circuits[Route{Capability: capability}]
	return c != nil && time.Now().Before(c.openUntil)
}

// Unavailable returns the refusal for a provider that is down or tripped.
func (g *Gate) Unavailable(route Route) *call.Error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if c, now := g.circuit(route), time.Now(); now.Before(c.openUntil) {
		return g.blocked(c, now)
	}
	return call.Errorf(call.ProviderUnavailable, "provider %q is not running; try again later, or use another provider", g.name)
}

// Admit returns a pass, waiting its turn for at most wait, or until ctx ends. The
// caller must end the pass with Done.
func (g *Gate) Admit(ctx context.Context, tenant string, route Route, wait time.Duration) (*Pass, *call.Error) {
	g.mu.Lock()
	c, now := g.circuit(route), time.Now()
	if refusal := g.blocked(c, now); refusal != nil {
		g.mu.Unlock()
		return nil, refusal
	}
	if g.queue.length == 0 && g.hasRoom() && !now.Before(g.admits.next(g.limits.Rate)) {
		defer g.mu.Unlock()
		return g.grant(c, now), nil
	}
	// Only the tenant's own calls are sure to go before this one.
	ahead := g.queue.lengthFor(tenant)
	if ahead >= maxQueued || g.delay(now, ahead) > wait {
		defer g.mu.Unlock()
		return nil, g.busy(g.delay(now, ahead))
	}
	w := g.queue.push(tenant, c)
	g.dispatch(now)
	g.mu.Unlock()

	ctx, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	select {
	case <-w.answered:
	case <-ctx.Done():
		g.mu.Lock()
		defer g.mu.Unlock()
		if g.queue.remove(w) {
			return nil, g.busy(g.delay(time.Now(), g.queue.lengthFor(tenant)))
		}
	}
	return w.pass, w.refusal
}

func (g *Gate) hasRoom() bool { return g.limits.Concurrency == 0 || g.running < g.limits.Concurrency }

// delay is the least that the rate makes a call wait behind so many others.
func (g *Gate) delay(now time.Time, ahead int) time.Duration {
	return max(g.admits.next(g.limits.Rate).Sub(now), 0) + time.Duration(ahead)*g.limits.Rate.gap()
}

func (g *Gate) busy(wait time.Duration) *call.Error {
	return call.Errorf(call.ProviderBusy, "provider %q is at its limit; try again after retry_after_seconds, or use another provider", g.name).After(wait)
}

// blocked returns the refusal that every call through c gets just now, if there is one.
func (g *Gate) blocked(c *circuit, now time.Time) *call.Error {
	switch {
	case (now.Before(c.openUntil) || c.probing) && c.scope.Credentials != "":
		return call.Errorf(call.ProviderUnavailable, "provider %q keeps failing at this capability for this tenant, so its circuit is open; "+
			"try again after retry_after_seconds, or ask the operator to check its log and this tenant's credentials", g.name).After(c.openUntil.Sub(now))
	case now.Before(c.openUntil), c.probing:
		return call.Errorf(call.ProviderUnavailable, "provider %q keeps failing at this capability, so its circuit is open; try again after retry_after_seconds, or use another provider", g.name).
			After(c.openUntil.Sub(now))
	case now.Before(g.heldUntil[c.scope]):
		return call.Errorf(call.ProviderBusy, "the source behind provider %q asked for a pause; try again after retry_after_seconds, or use another provider", g.name).
			After(g.heldUntil[c.scope].Sub(now))
	}
	return nil
}

func (g *Gate) grant(c *circuit, now time.Time) *Pass {
	g.running++
	admitted := g.admits.take(g.limits.Rate, now)
	if c.probing = c.tripped; c.probing {
		g.refuseBlocked(now)
	}
	return &Pass{gate: g, circuit: c, era: c.era, rate: g.limits.Rate, admitted: admitted}
}

// refuseBlocked answers the waiters that a pause or a circuit has just shut out.
func (g *Gate) refuseBlocked(now time.Time) {
	for _, w := range g.queue.all() {
		if refusal := g.blocked(w.circuit, now); refusal != nil {
			g.queue.remove(w)
			w.answer(nil, refusal)
		}
	}
}

// dispatch admits as many waiters as can be admitted now.
func (g *Gate) dispatch(now time.Time) {
	for g.queue.length > 0 && g.hasRoom() {
		if wait := g.admits.next(g.limits.Rate).Sub(now); wait > 0 {
			if g.wake != nil {
				g.wake.Stop()
			}
			g.wake = time.AfterFunc(wait, func() {
				g.mu.Lock()
				defer g.mu.Unlock()
				g.dispatch(time.Now())
			})
			return
		}
		w := g.queue.pop()
		w.answer(g.grant(w.circuit, now), nil)
	}
}
