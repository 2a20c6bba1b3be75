package budget

import (
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
)

func TestAnotherTenantPassesThousandsThatWokeFirst(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1)) // so that only the order counts
	const greedy = 2000
	defer turns.Resize(turns.State().Size)
	turns.Resize(32)

	var begun atomic.Int64
	var all sync.WaitGroup
	wake := make(chan struct{})
	for range greedy {
		all.Go(func() {
			<-wake
			Turn("a", 0)
			begun.Add(1)
		})
	}
	close(wake)
	for range 5 { // A call has several steps, and each goes to the end of Go's queue.
		Turn("b", 0)
	}
	if ahead := begun.Load(); ahead > greedy/2 {
		t.Errorf("%d of a's %d began before b's last step", ahead, greedy)
	}
	if all.Wait(); turns.State().Used != 0 {
		t.Errorf("afterwards the pool is %+v", turns.State())
	}
}
