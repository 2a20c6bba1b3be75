package ledger

import (
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/caphost/caphost/host/internal/shares"
)

func TestCommitsAreSmallOnlyInCompanyAndOnAQuickDisk(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var c company
		expect := func(tenant string, took time.Duration, want int) {
			t.Helper()
			if c.saw(tenant); c.places(took) != int64(min(want, shares.MostWrites)) {
				t.Errorf("there are %d places, want %d", c.places(took), want)
			}
		}
		small := writesPerProcessor * max(runtime.GOMAXPROCS(0), 2)
		expect("a", 10*time.Millisecond, shares.MostWrites)
		expect("b", 10*time.Millisecond, 5*small)
		expect("b", time.Millisecond, small)
		expect("a", time.Second, small)
		time.Sleep(2 * lonelyAfter)
		expect("a", time.Millisecond, shares.MostWrites)
	})
}
