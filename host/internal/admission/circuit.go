package admission

import "time"

// Verdict is what a call showed about its provider.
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

// circuit rests a provider after several faults in a row. When the rest is
// over the provider is offered again, one call at a time, until one decides.
type circuit struct {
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
		*c = circuit{era: c.era}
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
