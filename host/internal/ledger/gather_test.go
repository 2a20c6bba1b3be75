package ledger

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestOnlyACrowdIsWaitedForAndNotForLong(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := &Ledger{writes: make(chan *pending, maxQueued)}
		var load crowd
		expect := func(size int, wait time.Duration) {
			t.Helper()
			began := time.Now()
			if group := l.gather([]*pending{{}}, &load); len(group) != size || time.Since(began) != wait {
				t.Errorf("gathered %d in %s, want %d in %s", len(group), time.Since(began), size, wait)
			}
		}
		load.saw(3, time.Second)
		expect(1, 0)

		load.saw(40, time.Second)
		time.AfterFunc(time.Millisecond, func() {
			for range 19 {
				l.writes <- new(pending)
			}
		})
		expect(20, time.Millisecond)

		// The crowd has gone.
		expect(1, maxGather)
		load.saw(1, 200*time.Microsecond)
		expect(1, 300*time.Microsecond)
		expect(1, 0)

		load.saw(40, time.Second)
		time.Sleep(2 * crowdGone)
		expect(1, 0)
	})
}
