package admission

import (
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// burst starts calls that keep their memory, and counts those that have it.
func burst(t *testing.T, g *Gate, tenant string, calls, arguments int) *atomic.Int64 {
	var admitted atomic.Int64
	for range calls {
		go func() {
			if _, refusal := g.Reserve(t.Context(), time.Minute, tenant, "make", arguments); refusal == nil {
				admitted.Add(1)
			}
		}()
	}
	synctest.Wait()
	return &admitted
}

func newMemoryGate() *Gate {
	g := NewGate("p", func() {})
	g.SetMemory(512 << 20)
	return g
}

func TestThousandsOfSlowCallsAreInWithinASecond(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		admitted := burst(t, newMemoryGate(), "a", 5000, 100)
		if time.Sleep(time.Second); admitted.Load() != 5000 {
			t.Errorf("%d are in", admitted.Load())
		}
	})
}

func TestABurstsFirstLargeResultHoldsBackTheRest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newMemoryGate()
		a := burst(t, g, "a", 400, 100)
		if a.Load() != firstWindow {
			t.Errorf("%d began at once", a.Load())
		}
		g.Expect("a", "make", 8<<20)
		time.Sleep(time.Second)
		if b := burst(t, g, "b", 8, 100); a.Load() != firstWindow+9 || b.Load() != 8 {
			t.Errorf("a has %d in, and b %d", a.Load(), b.Load())
		}
	})
}

func TestLargeArgumentsCountAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		admitted := burst(t, newMemoryGate(), "a", 250, 1<<20)
		if time.Sleep(time.Second); admitted.Load() != 71 {
			t.Errorf("%d are in", admitted.Load())
		}
	})
}

func TestQuickCallsWidenTheWindowToo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newMemoryGate()
		var in atomic.Int64
		for range 64 {
			go func() {
				for t.Context().Err() == nil {
					r, _ := g.Reserve(t.Context(), time.Minute, "a", "make", 100)
					in.Add(1)
					select {
					case <-time.After(time.Millisecond):
					case <-t.Context().Done():
					}
					in.Add(-1)
					r.Release()
				}
			}()
		}
		time.Sleep(time.Second)
		if synctest.Wait(); in.Load() != 64 {
			t.Errorf("%d run at once", in.Load())
		}
	})
}
