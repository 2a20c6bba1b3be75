package budget

import (
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
)

// ahead wakes so many goroutines of each greedy tenant, and returns how many of
// them have had their turn when call returns.
func ahead(t *testing.T, each int, greedy []string, call func()) int {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1)) // so that only the order counts
	defer turns.Resize(turns.State().Size)
	turns.Resize(32)

	var begun atomic.Int64
	var all sync.WaitGroup
	for range each {
		for _, tenant := range greedy {
			all.Go(func() {
				Turn(tenant, 0)
				begun.Add(1)
			})
		}
	}
	for turns.State().Waiting == 0 && int(begun.Load()) < each*len(greedy) {
		runtime.Gosched()
	}
	call()
	n := begun.Load()
	if all.Wait(); turns.State().Used != 0 {
		t.Errorf("afterwards the pool is %+v", turns.State())
	}
	return int(n)
}

func TestAnotherTenantPassesThousandsThatWokeFirst(t *testing.T) {
	if n := ahead(t, 2000, []string{"a"}, func() {
		for range 5 { // A call has several steps, and each goes to the end of Go's queue.
			Turn("b", 0)
		}
	}); n > 1000 {
		t.Errorf("%d of a's 2,000 began before b's last step", n)
	}
}

func TestSmallWorkDoesNotKeepLargeWorkWaiting(t *testing.T) {
	if n := ahead(t, 1000, []string{"a", "b", "c"}, func() { Turn("d", 8<<20) }); n > 1500 {
		t.Errorf("%d of the others' 3,000 began before d's", n)
	}
}
