package console

import (
	"slices"
	"time"
)

const day = 24 * time.Hour

// period is a stretch of time up to now. Its steps follow the clocks of a zone,
// so one may be longer or shorter where they are put back or forward.
type period struct {
	Name, Words string
	step        time.Duration
	steps       int
	tick        time.Duration
	tickLayout  string
}

var periods = []period{
	{"1h", "the last hour", time.Minute, 60, 15 * time.Minute, "15:04"},
	{"6h", "the last 6 hours", 5 * time.Minute, 72, 90 * time.Minute, "15:04"},
	{"24h", "the last 24 hours", time.Hour, 24, 6 * time.Hour, "15:04"},
	{"7d", "the last 7 days", 3 * time.Hour, 56, 2 * day, "Jan 2"},
	{"30d", "the last 30 days", 12 * time.Hour, 60, 7 * day, "Jan 2"},
}

func periodOf(v *visit) period {
	return periods[max(slices.IndexFunc(periods, func(p period) bool { return p.Name == v.Form.Get("period") }), 0)]
}

// Periods lists the choices.
func (period) Periods() []period { return periods }

// edges returns the start of each step, and then the end of the last, which is the one under way.
func (p period) edges(now time.Time) []time.Time {
	grain := min(p.step, 15*time.Minute) // Every zone's offset is a whole number of these.
	t := now.Truncate(grain).Add(grain)
	for !begins(t, p.step) {
		t = t.Add(grain)
	}
	var edges []time.Time
	for ; len(edges) <= p.steps; t = t.Add(-grain) {
		if begins(t, p.step) {
			edges = append(edges, t)
		}
	}
	slices.Reverse(edges)
	return edges
}

// begins reports whether t's own clock starts a stretch of the given length at t:
// it shows a multiple of that, or has just jumped forward over one.
func begins(t time.Time, length time.Duration) bool {
	shown := func(t time.Time) time.Time {
		_, offset := t.Zone()
		return t.Add(time.Duration(offset) * time.Second)
	}
	start := shown(t).Truncate(length)
	return start.Equal(shown(t)) || start.After(shown(t.Add(-time.Second)))
}
