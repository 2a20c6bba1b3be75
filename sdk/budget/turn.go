package budget

import (
	"context"
	"runtime"
)

const (
	// passBytes of input take about as long to work through as a small request.
	passBytes = 4 << 10
	// maxPasses is enough, since larger work is bounded by the room that it needs.
	maxPasses = 16
)

var turns = New(int64(16*runtime.GOMAXPROCS(0)), Half)

// Turn returns when a tenant may begin work on so many bytes.
//
// Go runs goroutines in the order in which they woke, so thousands of one
// tenant's would stand before every step of another's call. A place is held for
// a pass through Go's queue, which so has only a few of any tenant's. With idle
// processors a pass takes no time. Larger work takes more passes and not more
// places, for which it could wait as long as others kept sending small work.
func Turn(tenant string, size int) {
	place, _ := turns.Take(context.Background(), tenant, 1) // Nothing that holds one can block.
	for range min(1+size/passBytes, maxPasses) {
		runtime.Gosched()
	}
	place.Release()
}
