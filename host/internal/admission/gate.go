// Package admission decides when a provider may be called: within its rate and
// concurrency, with tenants taking turns, and not while its circuit is open or
// its upstream has asked for a pause. It also limits each tenant's rate.
//
// Start at Gate.Admit. Gates and limiters outlive reloads and restarts of
// plugins, so neither resets a limit.
package admission

import (
	"sync"
	"time"

	"github.com/caphost/caphost/host/internal/call"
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

// Gate admits calls to one provider. It is safe for concurrent use.
type Gate struct {
	name    string
	changed func()

	mu      sync.Mutex
	limits  Limits
	running int
	// A call is paced when admitted, and again when it starts, since the
	// ledger's write between the two can bunch calls together.
	admits, starts pacer
	queue          queue
	wake           *time.Timer
	heldUntil      time.Time
	circuit        circuit
}

// NewGate returns an open gate with no limits. It calls changed, with no lock
// held, whenever the answer of Tripped changes.
func NewGate(provider string, changed func()) *Gate { return &Gate{name: provider, changed: changed} }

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
func (g *Gate) Limited() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.limits != Limits{} || g.circuit.tripped
}

// Tripped reports whether the circuit is open, and so refuses every call.
func (g *Gate) Tripped() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return time.Now().Before(g.circuit.openUntil)
}

// Unavailable returns the refusal for a provider that is down or tripped.
func (g *Gate) Unavailable() *call.Error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if now := time.Now(); now.Before(g.circuit.openUntil) {
		return g.blocked(now)
	}
	return call.Errorf(call.ProviderUnavailable, "provider %q is not running; try again later, or use another provider", g.name)
}

// Admit returns a pass, waiting its turn for at most wait. The caller must end
// the pass with Done.
func (g *Gate) Admit(tenant string, wait time.Duration) (*Pass, *call.Error) {
	g.mu.Lock()
	now := time.Now()
	if refusal := g.blocked(now); refusal != nil {
		g.mu.Unlock()
		return nil, refusal
	}
	if g.queue.length == 0 && g.hasRoom() && !now.Before(g.admits.next(g.limits.Rate)) {
		defer g.mu.Unlock()
		return g.grant(now), nil
	}
	// Only the tenant's own calls are sure to go before this one.
	ahead := g.queue.lengthFor(tenant)
	if ahead >= maxQueued || g.delay(now, ahead) > wait {
		defer g.mu.Unlock()
		return nil, g.busy(g.delay(now, ahead))
	}
	w := g.queue.push(tenant)
	g.dispatch(now)
	g.mu.Unlock()

	timeout := time.NewTimer(wait)
	defer timeout.Stop()
	select {
	case <-w.answered:
	case <-timeout.C:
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

// blocked returns the refusal that every call gets just now, if there is one.
func (g *Gate) blocked(now time.Time) *call.Error {
	switch {
	case now.Before(g.circuit.openUntil), g.circuit.probing:
		return call.Errorf(call.ProviderUnavailable, "provider %q keeps failing and is being rested; try again after retry_after_seconds, or use another provider", g.name).
			After(g.circuit.openUntil.Sub(now))
	case now.Before(g.heldUntil):
		return call.Errorf(call.ProviderBusy, "the source behind provider %q asked for a pause; try again after retry_after_seconds, or use another provider", g.name).
			After(g.heldUntil.Sub(now))
	}
	return nil
}

func (g *Gate) grant(now time.Time) *Pass {
	g.running++
	g.admits.take(g.limits.Rate, now)
	g.circuit.probing = g.circuit.tripped
	return &Pass{gate: g, era: g.circuit.era, rate: g.limits.Rate}
}

// dispatch answers as many waiters as can be answered now.
func (g *Gate) dispatch(now time.Time) {
	for g.queue.length > 0 {
		if refusal := g.blocked(now); refusal != nil {
			g.queue.pop().answer(nil, refusal)
			continue
		}
		if !g.hasRoom() {
			return
		}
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
		g.queue.pop().answer(g.grant(now), nil)
	}
}

// Pass is the right to call a provider once.
type Pass struct {
	gate *Gate
	era  int
	// rate is the one that admitted it. A lower one, set since, could keep a
	// claimed call waiting for hours.
	rate Rate
}

// Start blocks, if need be, until calling now keeps to the provider's rate.
func (p *Pass) Start() {
	if p.rate.Calls == 0 {
		return
	}
	g := p.gate
	g.mu.Lock()
	at := time.Now()
	if next := g.starts.next(p.rate); next.After(at) {
		at = next
	}
	g.starts.take(p.rate, at)
	g.mu.Unlock()
	time.Sleep(time.Until(at))
}

// Done ends the pass. A pause above zero is how long the provider's upstream
// asked not to be called.
func (p *Pass) Done(verdict Verdict, pause time.Duration) {
	g := p.gate
	g.mu.Lock()
	now := time.Now()
	g.running--
	if until := now.Add(pause); pause > 0 && until.After(g.heldUntil) {
		g.heldUntil = until
	}
	rest := g.circuit.judge(p.era, verdict, now)
	g.dispatch(now)
	g.mu.Unlock()
	if rest > 0 {
		time.AfterFunc(rest, g.changed)
		g.changed()
	}
}

// State is a gate as an operator sees it.
type State struct {
	// Circuit is "closed", "open" or "half-open".
	Circuit     string    `json:"circuit"`
	OpenUntil   call.Time `json:"open_until,omitzero"`
	PausedUntil call.Time `json:"paused_until,omitzero"`
	Running     int       `json:"running"`
	Queued      int       `json:"queued"`
}

// State returns the gate's state now.
func (g *Gate) State() State {
	g.mu.Lock()
	defer g.mu.Unlock()
	now := time.Now()
	s := State{Circuit: "closed", Running: g.running, Queued: g.queue.length}
	if now.Before(g.circuit.openUntil) {
		s.Circuit, s.OpenUntil = "open", call.Time(g.circuit.openUntil)
	} else if g.circuit.tripped {
		s.Circuit = "half-open"
	}
	if now.Before(g.heldUntil) {
		s.PausedUntil = call.Time(g.heldUntil)
	}
	return s
}
