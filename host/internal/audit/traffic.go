package audit

import (
	"slices"
	"time"

	"github.com/caphost/caphost/host/internal/call"
)

// LatencyBounds are the upper bounds of Traffic.Latency, in milliseconds. Each
// is a column in the store.
var LatencyBounds = [...]int64{1, 2, 5, 10, 25, 50, 100, 250, 500, 1000, 2500, 5000, 10_000, 30_000, 60_000}

// Traffic sums entries of the log by their Class, so that a chart need not read them.
type Traffic struct {
	Succeeded int64
	Failed    int64
	Declined  int64
	Refused   int64
	Cached    int64
	// Latency counts the calls that were not refused by their duration. The
	// last takes all that are longer too.
	Latency [len(LatencyBounds)]int64
	// LongestMS is the longest of those, or zero if that is not known.
	LongestMS int64
}

// Count adds an entry, which must be a call.
func (t *Traffic) Count(e *Entry) {
	switch e.Class() {
	case Refused:
		t.Refused += e.Count
		return
	case string(call.Succeeded):
		t.Succeeded++
	case Declined:
		t.Declined++
	default:
		t.Failed++
	}
	if e.Cached {
		t.Cached++
	}
	// The duration of a call whose host died is how long that host was unavailable.
	if e.Status != string(call.Unknown) {
		i, _ := slices.BinarySearch(LatencyBounds[:len(LatencyBounds)-1], e.DurationMS)
		t.Latency[i]++
		t.LongestMS = max(t.LongestMS, e.DurationMS)
	}
}

// Add adds other to t.
func (t *Traffic) Add(other Traffic) {
	t.Succeeded += other.Succeeded
	t.Failed += other.Failed
	t.Declined += other.Declined
	t.LongestMS = max(t.LongestMS, other.LongestMS)
	t.Refused += other.Refused
	t.Cached += other.Cached
	for i, n := range other.Latency {
		t.Latency[i] += n
	}
}

// Calls is how many calls were summed.
func (t Traffic) Calls() int64 { return t.Succeeded + t.Failed + t.Declined + t.Refused }

// Quantile estimates the duration that a share q of calls kept within, taking
// those between two bounds as evenly spread, up to the longest. It is zero if there were none.
func (t Traffic) Quantile(q float64) time.Duration {
	var total, lower int64
	for _, n := range t.Latency {
		total += n
	}
	rank := q * float64(total)
	for i, n := range t.Latency {
		if n > 0 && rank <= float64(n) {
			upper := LatencyBounds[i]
			if t.LongestMS > lower && (t.LongestMS < upper || i == len(t.Latency)-1) {
				upper = t.LongestMS
			}
			return time.Duration((float64(lower) + float64(upper-lower)*rank/float64(n)) * float64(time.Millisecond))
		}
		rank, lower = rank-float64(n), LatencyBounds[i]
	}
	return 0
}
