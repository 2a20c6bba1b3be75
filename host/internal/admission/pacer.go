package admission

import (
	"slices"
	"time"
)

const (
	// maxGap is the furthest apart that calls are spread while their period
	// has room, so that "100/h" does not mean waiting 36 s for a second call.
	maxGap = time.Second
	// catchUp is how much of a timer's lateness later calls may make good.
	// Without it, rates of hundreds a second would fall well short.
	catchUp = 2 * time.Millisecond
)

// period is Per with a twentieth to spare, for the network's jitter.
func (r Rate) period() time.Duration { return r.Per + r.Per/20 }

// gap is the least time between two calls.
func (r Rate) gap() time.Duration {
	if r.Calls == 0 {
		return 0
	}
	return min(r.period()/time.Duration(r.Calls), maxGap)
}

// PacedShare is Share for a provider's rate. A slow one is spent in bursts, and
// two of a shortened period would fit in the source's window, so it rounds down.
func (r Rate) PacedShare(hosts int) Rate {
	share := r.Share(hosts)
	if share.Calls > 1 && share.gap() == maxGap {
		share.Per = r.Per
	}
	return share
}

// pacer spreads calls evenly, with no burst: a source that counts by any
// window never sees more than the rate.
type pacer struct {
	last time.Time
	// recent holds the latest calls, when the gap alone does not keep the rate.
	recent []time.Time
}

// next returns the earliest time for another call.
func (p *pacer) next(r Rate) time.Time {
	if r.Calls == 0 {
		return time.Time{}
	}
	next := p.last.Add(r.gap())
	if n := len(p.recent); n >= r.Calls {
		if freed := p.recent[n-r.Calls].Add(r.period()); freed.After(next) {
			return freed
		}
	}
	return next
}

// slot is the time that a call was given, and that of the call before it.
type slot struct{ at, previous time.Time }

// giveBack forgets a call. The gap after any later one stands.
func (p *pacer) giveBack(s slot) {
	if p.last.Equal(s.at) {
		p.last = s.previous
	}
	p.recent = slices.DeleteFunc(p.recent, s.at.Equal)
}

func (p *pacer) take(r Rate, at time.Time) slot {
	if due := p.next(r); at.Sub(due) < catchUp {
		at = due
	}
	taken := slot{at, p.last}
	p.last = at
	if r.gap() == maxGap {
		p.recent = append(p.recent[max(len(p.recent)+1-r.Calls, 0):], at)
	}
	return taken
}
