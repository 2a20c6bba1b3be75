package ledger

import (
	"hash/maphash"
	"sync/atomic"
)

// recent has the events of the executions that this host ended last, so that its
// own consumers need not decode them. Each takes the place of any with the same hash.
type recent [4096]atomic.Pointer[Event]

var recentSeed = maphash.MakeSeed()

func (r *recent) slot(id string) *atomic.Pointer[Event] {
	return &r[maphash.String(recentSeed, id)%uint64(len(r))]
}

// keep takes an event that has been committed. It copies the execution, which
// would keep its whole call in memory.
func (r *recent) keep(e *Event) {
	e.Data.Execution = new(*e.Data.Execution)
	r.slot(e.ID).Store(e)
}

// Recent returns the event with that id if it is at hand, or else nil. It must not be changed.
func (l *Ledger) Recent(id string) *Event {
	if e := l.recent.slot(id).Load(); e != nil && e.ID == id {
		return e
	}
	return nil
}
