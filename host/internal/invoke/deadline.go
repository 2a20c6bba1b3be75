package invoke

import (
	"context"
	"time"

	"github.com/caphost/caphost/host/internal/call"
)

// answerBy is how long the host waits for a plugin's answer. If the host was
// paused meanwhile, the answer may be lying unread, so it waits a little more.
type answerBy struct {
	context.Context
	at time.Time
}

func (a answerBy) Deadline() (time.Time, bool) { return a.at, true }

func (r *run) awaitAnswer(t *turn, wait time.Duration) (_ context.Context, done func()) {
	ctx, cancel := context.WithCancel(context.Background())
	// Go may keep a stopped timer for long, so its function must not refer to the call.
	upkeep, handedOver := r.ledger.Upkeep, t.handedOver
	late := time.AfterFunc(wait, func() {
		if upkeep.Pauses.Since(handedOver) {
			time.Sleep(maxGrace)
		}
		cancel()
	})
	return answerBy{ctx, t.handedOver.Add(wait)}, func() { late.Stop(); cancel() }
}

func (r *run) paused(t *turn) bool { return r.ledger.Upkeep.Pauses.Since(t.handedOver) }

// patience is how long a call must have been in the host to count as having
// queued. Some clients close their half of a connection as soon as they have asked.
const patience = 100 * time.Millisecond

// whileQueued has the call cancelled if its client goes before stop is called.
// Without an invocation id of the client's own, nobody could ask what came of it.
func (r *run) whileQueued() (stop func()) {
	if r.Client == nil || r.args.invocationID != "" {
		return func() {}
	}
	arrived, _ := call.RequestID.Time(r.RequestID) // It was made before any wait.
	left := make(chan struct{})
	stopWatching := context.AfterFunc(r.Client, func() {
		select {
		case <-left:
		case <-time.After(patience - time.Since(arrived)):
			r.cancel()
		}
	})
	return func() {
		if !stopWatching() && time.Since(arrived) >= patience {
			r.cancel()
		}
		close(left)
	}
}
