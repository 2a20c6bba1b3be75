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
	firstRest    = 5 * time.Second
	longestRest  = 2 * time.Minute
)

// circuit rests one capability of a provider after several faults in a row.
// When the rest is over it is offered again, one call at a time, until one decides.
type circuit struct {
	scope     Scope
	faults    int
	tripped   bool
	probing   bool
	rest      time.Duration
	openUntil time.Time
	// era changes at each trip, so that calls from before it do not count.
	era int
}

// judge takes a call's verdict, and returns the rest that it began, if any.
func (c *circuit) judge(era int, verdict Verdict, now time.Time) time.Duration {
	if era != c.era {
		return 0
	}
	c.probing = false
	switch verdict {
	case Healthy:
		c.faults, c.tripped, c.rest, c.openUntil = 0, false, 0, time.Time{}
	case Faulty:
		if c.faults++; c.faults >= faultsToTrip {
			c.rest = min(max(2*c.rest, firstRest), longestRest)
			c.tripped, c.openUntil = true, now.Add(c.rest)
			c.era++
			return c.rest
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
