package admission

import (
	"time"
)

// Pass is the right to call a provider once.
type Pass struct {
	gate    *Gate
	circuit *circuit
	era     int
	// rate is the one that admitted it. A lower one, set since, could keep a
	// claimed call waiting for hours.
	rate Rate
	// admitted and started are its places in the gate's two pacers.
	admitted, started slot
	// requestID and cause are set by Failed.
	requestID, cause string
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
	p.started = g.starts.take(p.rate, at)
	g.mu.Unlock()
	time.Sleep(time.Until(at))
}

// Refund gives the pass's turn back to the rate, since the provider's upstream
// was not asked. It comes between Start and Done.
func (p *Pass) Refund() {
	p.gate.mu.Lock()
	defer p.gate.mu.Unlock()
	p.gate.admits.giveBack(p.admitted)
	p.gate.starts.giveBack(p.started)
}

// Failed gives the cause of the provider's failure, for operators. It comes before
// Done, and makes the call count toward an incident whatever its verdict.
func (p *Pass) Failed(requestID, cause string) { p.requestID, p.cause = requestID, cause }

// Done ends the pass. A pause above zero is how long the provider's upstream
// asked not to be called.
func (p *Pass) Done(verdict Verdict, pause time.Duration) {
	g := p.gate
	g.mu.Lock()
	now := time.Now()
	g.running--
	if until := now.Add(pause); pause > 0 && until.After(g.heldUntil[p.circuit.scope]) {
		g.heldUntil[p.circuit.scope] = until
	}
	// A call from before the circuit opened says nothing of whether it has recovered.
	switch c := p.circuit; {
	case verdict == Faulty && p.era == c.era, p.cause != "" && (p.era == c.era || c.tripped):
		c.health.failed(now, p.requestID, p.cause)
		g.health.failed(now, p.requestID, p.cause)
		g.lastFailed = c.capability
	case verdict == Healthy && p.era == c.era:
		c.health.succeeded(now)
		g.health.succeeded(now)
	}
	openFor := p.circuit.judge(p.era, verdict, now)
	if openFor > 0 || pause > 0 {
		g.refuseBlocked(now)
	}
	g.dispatch(now)
	g.mu.Unlock()
	if openFor > 0 && p.circuit.scope == (Scope{}) {
		time.AfterFunc(openFor, g.changed)
		g.changed()
	}
}
