package invoke

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestOnlyAFloodsOwnRefusalsAreHeld(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := pacer{next: map[string]time.Time{}}
		want := map[int]time.Duration{1: 0, 100: 0, 101: 10 * time.Millisecond, 200: time.Second, 5000: maxHeld}
		for n := 1; n <= 5000; n++ {
			if got := p.delay("a", 100); got != want[n] && (want[n] > 0 || n <= 100) {
				t.Errorf("refusal %d is held for %s", n, got)
			}
		}
		if got := p.delay("b", 100); got != 0 {
			t.Errorf("another tenant's is held for %s", got)
		}
		if time.Sleep(maxHeld + time.Second); p.delay("a", 100) != 0 {
			t.Error("the flood is still held against it")
		}
		if time.Sleep(time.Hour); p.delay("c", 100) != 0 || len(p.next) != 1 {
			t.Errorf("it remembers %v", p.next)
		}
	})
}
