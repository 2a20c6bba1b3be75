package budget

import "testing"

func TestAHeapIsKeptTightWhileThatIsCheap(t *testing.T) {
	for _, c := range []struct {
		liveMiB uint64
		taken   float64
		want    int
	}{{10, 0, 100}, {10, 0.075, 205}, {10, 0.5, 400}, {48, 0.5, 200}, {96, 0.01, 50}, {96, 0.026, 70}, {96, 0.9, 100}, {1000, 0.01, 15}, {300, 0.9, 30}, {0, 0, 100}} {
		if got := (collection{percent: 41}).next(collection{collecting: c.taken, all: 1}, c.liveMiB<<20); got != c.want {
			t.Errorf("%+v: GOGC is %d", c, got)
		}
	}
}
