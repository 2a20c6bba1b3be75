package admission

import (
	"time"

	"github.com/caphost/caphost/host/internal/call"
)

// Verdict is what a call showed about its provider's capability.
type Verdict int

// The verdicts.
const (
	// Nothing is for a call that never ran, or that failed by its caller's fault.
	Nothing Verdict = iota
	Healthy
	Faulty
)

const (
	faultsToTrip = 5
	firstOpen    = 5 * time.Second
	longestOpen  = 2 * time.Minute
)

// circuit opens for one capability of a provider after several faults in a row.
// When its time is over the capability is offered again, one call at a time, until one decides.
type circuit struct {
	scope      Scope
	capability string
	faults     int
	tripped    bool
	probing    bool
	openFor    time.Duration
	openUntil  time.Time
	// era changes at each trip, so that calls from before it do not count.
	era    int
	health health
}

// judge takes a call's verdict, and returns for how long that has opened the circuit, if it has.
func (c *circuit) judge(era int, verdict Verdict, now time.Time) time.Duration {
	if era != c.era {
		return 0
	}
	c.probing = false
	switch verdict {
	case Healthy:
		c.faults, c.tripped, c.openFor, c.openUntil = 0, false, 0, time.Time{}
	case Faulty:
		if c.faults++; c.faults >= faultsToTrip {
			c.openFor = min(max(2*c.openFor, firstOpen), longestOpen)
			c.tripped, c.openUntil = true, now.Add(c.openFor)
			c.era++
			return c.openFor
		}
	}
	return 0
}

// The states of a circuit.
const (
	Closed   = "closed"
	HalfOpen = "half-open"
	Open     = "open"
)

// CircuitState is a circuit as an operator sees it.
type CircuitState struct {
	Circuit   string    `json:"circuit"`
	OpenUntil call.Time `json:"open_until,omitzero"`
}

func (c *circuit) state(now time.Time) CircuitState {
	switch {
	case now.Before(c.openUntil):
		return CircuitState{Open, call.Time(c.openUntil)}
	case c.tripped:
		return CircuitState{Circuit: HalfOpen}
	}
	return CircuitState{Circuit: Closed}
}
