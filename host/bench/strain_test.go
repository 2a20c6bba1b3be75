package bench

import (
	"flag"
	"fmt"
	"testing"
	"time"

	"github.com/caphost/caphost/host/internal/harness"
	"github.com/caphost/caphost/host/internal/harness/must"
)

var soakLength = flag.Duration("soak", 10*time.Minute, "how long BenchmarkSoak lasts")

// peakMemory returns the most memory that a host used during work.
func peakMemory(h *harness.Host, work func()) float64 {
	return peakOf(func() float64 { return memory(h.T, h.PID()) }, work)
}

func peakOf(measure func() float64, work func()) (peak float64) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		work()
	}()
	for {
		select {
		case <-done:
			return peak
		case <-time.After(time.Second):
			peak = max(peak, measure())
		}
	}
}

func BenchmarkSlowUpstream(b *testing.B) {
	upstream, _ := startStandIn(b)
	h := harness.Start(b, fetcher(b, upstream+"/slow", "")+harness.Everyone)
	s := caphost(h, "fetch", search, firstItem, lastItem)
	var t *tally
	peak := peakMemory(h, func() { t = s.job.offer(1000, 30*time.Second, 8000) })
	must.Succeed(b, t.err)
	s.settle(len(t.answered))
	fmt.Printf("\n1,000 calls a second for 30 s on an upstream that takes 5 s\nall %d answered; p50 %.0f ms, p99 %.0f ms; at most %.0f MB\n",
		len(t.answered), quantile(t.answered, 0.5), quantile(t.answered, 0.99), peak)
}

// BenchmarkOverload follows each round on 64 connections with one of too much, since the machine's speed drifts.
func BenchmarkOverload(b *testing.B) {
	s := caphostA(harness.Start(b, holidayCN+harness.Everyone))
	s.job.refusable = true
	var sent, served, answered, refused samples
	for i := range *rounds {
		s.round(b, 64, *roundLength)
		began := time.Now()
		t := s.job.offer(3*s.rate[i], 3**roundLength, 4000)
		must.Succeed(b, t.err)
		sent = append(sent, float64(len(t.answered)+len(t.refused))/time.Since(began).Seconds()/s.rate[i])
		s.settle(len(t.answered))
		served = append(served, float64(len(t.answered))/time.Since(began).Seconds()/s.rate[i])
		answered, refused = append(answered, quantile(t.answered, 0.5)), append(refused, quantile(t.refused, 0.5))
	}
	fmt.Printf("\nJob A at %s calls/s on 64 connections, then at three times that on up to 4,000\nsent %s×, served %s×; from when they were due, p50 %s ms, and of refusals %s ms\n",
		s.rate.format(0), sent.format(2), served.format(2), answered.format(0), refused.format(0))
}

func BenchmarkSoak(b *testing.B) {
	h := harness.Start(b, holidayCN+harness.Everyone, "CAPHOST_LEDGER__RETENTION=1m", "CAPHOST_AUDIT__RETENTION=1m", "CAPHOST_NATS__MAX_AGE=1m")
	s := caphostA(h)
	fmt.Printf("\nJob A with every retention at one minute\nseconds  calls/s  p99 ms  PSS MB  store MB  events waiting\n")
	calls := 0
	for began, step := time.Now(), *soakLength/20; time.Since(began) < *soakLength; {
		t := s.job.saturate(64, step)
		must.Succeed(b, t.err)
		calls += len(t.answered)
		waiting := h.Status().Events.Backlog
		fmt.Printf("%7.0f  %7.0f  %6.1f  %6.0f  %8.0f  %14d\n", time.Since(began).Seconds(), float64(len(t.answered))/step.Seconds(),
			quantile(t.answered, 0.99), memory(b, h.PID()), storeSize(h), max(waiting.Unsent, waiting.Usage, waiting.Audit))
	}
	s.settle(calls)
}
