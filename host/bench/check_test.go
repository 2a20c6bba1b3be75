package bench

import (
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/caphost/caphost/host/internal/harness"
)

func TestRoundsMeasureOnlyRightReplies(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("the benchmarks read Linux's /proc")
	}
	upstream, _ := startStandIn(t)
	h := harness.Start(t, holidayCN+"\n"+fetcher(t, upstream+"/items", "")+harness.Everyone)
	for _, start := range []func() *server{
		func() *server { return caphostA(h) },
		func() *server { return caphost(h, "fetch", search, firstItem, lastItem) },
		func() *server { return caphostB(t, upstream) },
		func() *server { return caphostC(t) },
		func() *server { return echo(t) },
	} {
		s := start()
		if s.round(t, 4, 200*time.Millisecond); s.rate[0] <= 0 || s.memory[0] <= 0 {
			t.Errorf("%s: %v calls/s in %v MB", s.name, s.rate, s.memory)
		}
	}
	repeating := caphostA(h).job
	repeating.body = strings.Replace(repeating.body, freshID, "the-same", 1)
	if err := repeating.saturate(1, time.Minute).err; err == nil || !strings.Contains(err.Error(), "duplicate_invocation") {
		t.Errorf("a refusal was taken for an answer: %v", err)
	}
}
