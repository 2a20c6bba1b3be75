package ledger

import (
	"runtime"
	"time"

	"github.com/caphost/caphost/host/internal/shares"
)

const (
	// lonelyAfter is how long one tenant must be the only one that writes to count as alone.
	lonelyAfter = 10 * time.Second
	// In company, a commit has so many writes for each processor, and for each
	// quickSync that the store needs for any commit.
	writesPerProcessor = 32
	quickSync          = 2 * time.Millisecond
)

// company sizes the commits. A large one is cheaper for each call. But it wakes
// all its calls at once, and another tenant's then waits for a processor behind them.
type company struct {
	tenant   string    // whose write came last
	changed  time.Time // when that last changed
	quickest time.Duration
}

func (c *company) saw(tenant string) {
	if tenant != c.tenant && c.tenant != "" {
		c.changed = time.Now()
	}
	c.tenant = tenant
}

// places returns how many writes the next commit may have, after one that took so long.
func (c *company) places(took time.Duration) int64 {
	if c.quickest == 0 || took < c.quickest {
		c.quickest = took
	}
	if time.Since(c.changed) > lonelyAfter {
		return shares.MostWrites
	}
	return min(int64(writesPerProcessor*max(runtime.GOMAXPROCS(0), 2))*max(int64(c.quickest/quickSync), 1), shares.MostWrites)
}
