package admission

import (
	"testing"
	"time"
)

// TestSharesKeepToTheWholeRate has every host call as fast as its share allows.
func TestSharesKeepToTheWholeRate(t *testing.T) {
	for _, per := range []time.Duration{time.Second, 3 * time.Second, time.Minute, time.Hour} {
		for calls := 1; calls <= 130; calls++ {
			for hosts := 1; hosts <= 7; hosts++ {
				share := Rate{calls, per}.PacedShare(hosts)
				var p pacer
				each := 0
				for start, at := time.Unix(1e9, 0), time.Unix(1e9, 0); at.Sub(start) < per; at = p.next(share) {
					p.take(share, at)
					each++
				}
				if all := each * hosts; all >= calls+hosts || all < calls*9/10-hosts {
					t.Fatalf("%d hosts make %d calls in a period, at a rate of %d in %v", hosts, all, calls, per)
				}
			}
		}
	}
}
