package budget

import (
	"context"
	"runtime"
)

// turnBytes of input take about as long to work through as a small request.
const turnBytes = 4 << 10

var turns = New(int64(16*runtime.GOMAXPROCS(0)), Half)

// Turn returns when a tenant may begin work on so many bytes.
//
// Go runs goroutines in the order in which they woke, so thousands of one
// tenant's would stand before every step of another's call. A place is held for
// one pass through Go's queue, which so has only a few of any tenant's. With
// idle processors a pass takes no time.
func Turn(tenant string, size int) {
	place, _ := turns.Take(context.Background(), tenant, int64(1+size/turnBytes)) // Nothing that holds one can block.
	runtime.Gosched()
	place.Release()
}
