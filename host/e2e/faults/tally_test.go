//go:build unix

package faults

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
)

// exercise is a thing that happened to an action. Most are counted from the
// host's answer, so a client that only tried does not count.
type exercise string

const (
	overHTTP         exercise = "an action succeeded over HTTP"
	overMCP          exercise = "an action succeeded over MCP"
	replayed         exercise = "a retry with the same id was replayed"
	freshIDRefused   exercise = "a retry with a fresh id was refused"
	twinIDRefused    exercise = "one id, sent twice at once, was found running"
	twinOrderRefused exercise = "one action, sent under two ids at once, was refused"
	hungUpHTTP       exercise = "an HTTP client hung up once the upstream had its action"
	hungUpMCP        exercise = "an MCP client hung up once the upstream had its action"
	repeatAccepted   exercise = "a repeat_of was accepted"
	twinRepeat       exercise = "one repeat_of, sent under two ids at once, was refused"
	unknownRefused   exercise = "a fresh id was refused after an unknown action"
	resolvedRan      exercise = "an unknown action was resolved as ran"
	resolvedNotRun   exercise = "an unknown action was resolved as not run"
	resumed          exercise = "an action succeeded after one that was resolved as not run"
	approvedGuarded  exercise = "an approved action succeeded, with the guard on"
	approvedBare     exercise = "an approved action succeeded, with the guard off"
	denied           exercise = "an action was denied"
)

func (f fate) exercise() exercise { return exercise("the upstream's answer was " + f) }

func sentBy(provider string) exercise { return exercise("the upstream got a request from " + provider) }

// tally counts exercises, so that a run cannot pass by leaving one out.
type tally struct {
	mu     sync.Mutex
	counts map[exercise]int
}

// newTally starts at zero each count that a run must raise.
func newTally() *tally {
	t := &tally{counts: map[exercise]int{
		overHTTP: 0, overMCP: 0, replayed: 0, freshIDRefused: 0, twinIDRefused: 0, twinOrderRefused: 0, hungUpHTTP: 0, hungUpMCP: 0,
		repeatAccepted: 0, twinRepeat: 0, unknownRefused: 0, resolvedRan: 0, resolvedNotRun: 0, resumed: 0,
		approvedGuarded: 0, approvedBare: 0, denied: 0, sentBy("east"): 0, sentBy("west"): 0,
	}}
	for _, f := range fates {
		t.counts[f.exercise()] = 0
	}
	return t
}

func (t *tally) add(e exercise) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.counts[e]++
}

func (t *tally) missing() (never []exercise) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for e, n := range t.counts {
		if n == 0 {
			never = append(never, e)
		}
	}
	return never
}

func (t *tally) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	var lines strings.Builder
	for _, e := range slices.Sorted(maps.Keys(t.counts)) {
		fmt.Fprintf(&lines, "\n%7d  %s", t.counts[e], e)
	}
	return lines.String()
}
