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

func BenchmarkOverload(b *testing.B) {
	h := harness.Start(b, holidayCN+harness.Everyone)
	s := caphostA(h)
	for range *rounds {
		s.round(b, 64, *roundLength)
	}
	best, length := s.rate.median(), 3**roundLength
	fmt.Printf("\nJob A beyond the %.0f calls/s of 64 connections\n", best)
	s.job.refusable = true
	measure := func(name string, load func() *tally) {
		began := time.Now()
		t := load()
		must.Succeed(b, t.err)
		seconds := time.Since(began).Seconds()
		s.settle(len(t.answered))
		served := float64(len(t.answered)) / time.Since(began).Seconds()
		fmt.Printf("%s: %.0f requests/s; served %.0f/s (%.2f×), p50 %.0f ms, p99 %.0f ms; refused %d, p50 %.0f ms, p99 %.0f ms\n",
			name, float64(len(t.answered)+len(t.refused))/seconds, served, served/best, quantile(t.answered, 0.5), quantile(t.answered, 0.99),
			len(t.refused), quantile(t.refused, 0.5), quantile(t.refused, 0.99))
	}
	measure("three times that rate, whatever the answers", func() *tally { return s.job.offer(3*best, length, 4000) })
	measure("8,000 clients that wait when they are told to", func() *tally { return s.job.saturate(8000, length) })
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
