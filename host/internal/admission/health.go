package admission

import (
	"time"

	"github.com/caphost/caphost/host/internal/call"
)

const (
	// Scattered failures make an incident once there are faultsToTrip of them, and they are one call in failingShare.
	failingShare = 5
	// After scattered failures one success proves little. It takes successesToRecover
	// in a row, or a success and then quietToRecover without a failure.
	successesToRecover = 20
	quietToRecover     = 5 * time.Minute
)

// Incident is a time during which a provider was in trouble. The zero value is none.
type Incident struct {
	Since call.Time `json:"since"`
	// RecoveredAt is zero while it lasts.
	RecoveredAt call.Time `json:"recovered_at,omitzero"`
	// Failed of Calls did. Both are zero if the trouble was with its process.
	Calls  int64 `json:"calls,omitempty"`
	Failed int64 `json:"failed,omitempty"`
	// Cause is that of the last failure. It is for operators only.
	Cause string `json:"cause"`
	// RequestID names the call that met that failure.
	RequestID string `json:"request_id,omitempty"`
}

// Ongoing reports whether there is an incident, and it has not ended.
func (i Incident) Ongoing() bool { return !i.Since.IsZero() && i.RecoveredAt.IsZero() }

// health follows the calls that were run, to tell an operator of what a circuit
// forgets or never sees: it decides nothing. A success costs it a comparison.
type health struct {
	// run counts the calls from the first failure that successes have not yet outweighed.
	run Incident
	// ended is the last incident that is over.
	ended Incident
	// failing is set once run is an incident, and relapsed if it ended and came back.
	failing, relapsed   bool
	failures, successes int // in a row
	failedAt            time.Time
}

func (h *health) succeeded(now time.Time) {
	if h.run.Failed == 0 {
		return
	}
	h.run.Calls++
	h.successes++
	if h.failing && (h.successes == successesToRecover || h.failures >= faultsToTrip && !h.relapsed) {
		h.end(now)
	}
	if h.failures = 0; h.successes == successesToRecover {
		*h = health{ended: h.ended}
	}
}

func (h *health) failed(now time.Time, requestID, cause string) {
	if h.expire(now); h.run.Failed == 0 {
		h.run.Since = call.Time(now)
	}
	h.run.Calls, h.run.Failed, h.run.Cause, h.run.RequestID = h.run.Calls+1, h.run.Failed+1, cause, requestID
	h.failures, h.successes, h.failedAt = h.failures+1, 0, now
	if h.failures >= faultsToTrip || h.run.Failed >= faultsToTrip && h.run.Failed*failingShare >= h.run.Calls {
		h.failing, h.relapsed = true, h.ended.Since == h.run.Since
	}
}

func (h *health) end(at time.Time) {
	h.failing, h.ended = false, h.run
	h.ended.RecoveredAt, h.ended.Calls = call.Time(at), h.run.Calls-int64(h.successes)
}

// expire ends an incident that has been quiet since a success.
func (h *health) expire(now time.Time) {
	if at := h.failedAt.Add(quietToRecover); h.successes > 0 && now.After(at) && (h.failing || h.ended.Since == h.run.Since) {
		if h.failing {
			h.end(at)
		}
		*h = health{ended: h.ended}
	}
}

func (h *health) incident(now time.Time) Incident {
	if h.expire(now); h.failing {
		return h.run
	}
	return h.ended
}

// Incident sums those of the given capabilities that still last, in every scope,
// or else is the last that ended.
func (g *Gate) Incident(capabilities []string) Incident {
	enabled := map[string]bool{}
	for _, name := range capabilities {
		enabled[name] = true
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	now := time.Now()
	var ongoing, ended Incident
	var failedAt time.Time
	for route, c := range g.circuits {
		switch i := c.health.incident(now); {
		case !enabled[route.Capability]:
		case i.Ongoing():
			ongoing.Calls, ongoing.Failed = ongoing.Calls+i.Calls, ongoing.Failed+i.Failed
			if ongoing.Since.IsZero() || time.Time(i.Since).Before(time.Time(ongoing.Since)) {
				ongoing.Since = i.Since
			}
			if c.health.failedAt.After(failedAt) {
				failedAt, ongoing.Cause, ongoing.RequestID = c.health.failedAt, i.Cause, i.RequestID
			}
		case time.Time(i.RecoveredAt).After(time.Time(ended.RecoveredAt)):
			ended = i
		}
	}
	if ongoing.Ongoing() {
		return ongoing
	}
	// Failures may be spread over so many capabilities that none has enough.
	if whole := g.health.incident(now); enabled[g.lastFailed] && time.Time(whole.Since).After(time.Time(ended.RecoveredAt)) {
		return whole
	}
	return ended
}
