package ledger

import (
	"runtime"
	"time"
)

const (
	// leastGathered is the smallest group that is worth waiting for.
	leastGathered = 8
	maxGather     = 4 * time.Millisecond
	// crowdGone is how long the writer is idle before it expects nobody.
	crowdGone = 20 * time.Millisecond
)

// crowd is how many calls lately took turns at the writer, and how long it may wait for them.
type crowd struct {
	size int
	wait time.Duration
	seen time.Time
}

func (c *crowd) saw(size int, commit time.Duration) {
	c.size, c.wait, c.seen = max(size, c.size*15/16), min(commit*3/2, maxGather), time.Now()
}

// gather adds to a group. Much of a commit's cost is the same for any number, so
// under load it waits briefly for half of the crowd, while the others keep the
// processors busy. Then it lets the calls that are ready to run join too.
func (l *Ledger) gather(group []*pending, load *crowd) []*pending {
	if time.Since(load.seen) > crowdGone {
		load.size = 0
	}
	if enough := min(load.size/2, maxGroup); enough >= leastGathered && len(group)+len(l.writes) < enough {
		late := time.NewTimer(load.wait)
		for len(group) < enough {
			select {
			case p := <-l.writes:
				group = append(group, p)
			case <-late.C:
				enough, load.size = 0, load.size/2
			}
		}
		late.Stop()
	}
	for before, turns := -1, 0; len(l.writes) > before && turns < 8; turns++ {
		before = len(l.writes)
		runtime.Gosched()
	}
	for len(l.writes) > 0 && len(group) < maxGroup {
		group = append(group, <-l.writes)
	}
	return group
}
