package admission

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/caphost/caphost/host/internal/call"
)

// seeded runs a property on a fake clock, once for each seed.
func seeded(t *testing.T, property func(t *testing.T, random *rand.Rand, upTo func(time.Duration) time.Duration)) {
	for seed := range uint64(60) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			upTo := func(d time.Duration) time.Duration { return time.Duration(random.Int64N(int64(d))) }
			synctest.Test(t, func(t *testing.T) { property(t, random, upTo) })
		})
	}
}

func gate(limits Limits) *Gate {
	g := NewGate("p", func() {})
	g.SetLimits(limits)
	return g
}

func admit(t *testing.T, g *Gate) *Pass {
	t.Helper()
	pass, refusal := g.Admit(t.Context(), "a", Route{Capability: "c"}, time.Hour)
	if refusal != nil {
		t.Fatal(refusal)
	}
	return pass
}

func refused(t *testing.T, g *Gate, code call.Code, seconds int64) {
	t.Helper()
	began := time.Now()
	if _, e := g.Admit(t.Context(), "a", Route{Capability: "c"}, time.Second); e == nil || e.Code != code || e.RetryAfterSeconds != seconds || time.Since(began) > 0 {
		t.Fatalf("want %s for %d s at once, got %+v", code, seconds, e)
	}
}

func TestNoWindowHoldsMoreThanTheLimits(t *testing.T) {
	seeded(t, func(t *testing.T, random *rand.Rand, upTo func(time.Duration) time.Duration) {
		rate := Rate{1 + random.IntN(12), []time.Duration{time.Second, 3 * time.Second, time.Minute}[random.IntN(3)]}
		concurrency := random.IntN(5)
		g := gate(Limits{rate, concurrency})
		var mu sync.Mutex
		var starts []time.Time
		var running atomic.Int64
		var all sync.WaitGroup
		for range 100 {
			tenant, arrival, patience, claim, work := fmt.Sprint(random.IntN(3)), upTo(5*rate.Per), upTo(2*rate.Per), upTo(rate.Per/2), upTo(rate.Per/3)
			all.Go(func() {
				time.Sleep(arrival)
				began := time.Now()
				pass, refusal := g.Admit(t.Context(), tenant, Route{Capability: "c"}, patience)
				if time.Since(began) > patience || refusal != nil && (refusal.Code != call.ProviderBusy || refusal.RetryAfterSeconds < 1) {
					t.Errorf("after %s of %s: %+v", time.Since(began), patience, refusal)
				}
				if refusal != nil {
					return
				}
				if n := running.Add(1); concurrency > 0 && n > int64(concurrency) {
					t.Errorf("%d run at once, over %d", n, concurrency)
				}
				time.Sleep(claim)
				pass.Start()
				mu.Lock()
				starts = append(starts, time.Now())
				mu.Unlock()
				time.Sleep(work)
				running.Add(-1)
				pass.Done(Healthy, 0)
			})
		}
		all.Wait()
		for i := rate.Calls; i < len(starts); i++ {
			if span := starts[i].Sub(starts[i-rate.Calls]); span < rate.Per {
				t.Fatalf("%d calls in %s, at %v", rate.Calls+1, span, rate)
			}
		}
		if s := g.State([]string{"c"}); s.Running+s.Queued != 0 || len(starts) < 4 {
			t.Errorf("%d calls started, leaving %+v", len(starts), s)
		}
	})
}

func TestABusyProviderGetsNearlyAllOfItsRate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for _, rate := range []Rate{{1, 3 * time.Second}, {10, time.Second}, {500, time.Second}, {10, time.Minute}} {
			g, began := gate(Limits{Rate: rate}), time.Now()
			for range 3*rate.Calls + 1 {
				pass := admit(t, g)
				pass.Start()
				pass.Done(Healthy, 0)
			}
			if took := time.Since(began); took > 3*rate.Per*106/100 {
				t.Errorf("three periods at %v took %s", rate, took)
			}
		}
	})
}

func TestTenantsTakeTurnsInBoundedLines(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := gate(Limits{Concurrency: 1})
		first := admit(t, g)
		var order string
		var all sync.WaitGroup
		for _, tenant := range strings.Repeat("a", maxQueued) + "bbbcc" {
			all.Go(func() {
				pass, refusal := g.Admit(t.Context(), string(tenant), Route{Capability: "c"}, time.Hour)
				if refusal != nil {
					t.Error(refusal)
					return
				}
				order += string(tenant)
				pass.Done(Healthy, 0)
			})
			synctest.Wait()
		}
		refused(t, g, call.ProviderBusy, 1)
		first.Done(Healthy, 0)
		all.Wait()
		if want := "abcabcab" + strings.Repeat("a", maxQueued-3); order != want {
			t.Errorf("the order was %s", order)
		}
	})
}

func TestTheCircuitOpensOnlyAfterFaultsInARow(t *testing.T) {
	seeded(t, func(t *testing.T, random *rand.Rand, _ func(time.Duration) time.Duration) {
		var changes atomic.Int64
		g := NewGate("p", func() { changes.Add(1) })
		faults, rest, trips := 0, 5*time.Second, int64(0)
		for range 100 {
			verdict := []Verdict{Nothing, Nothing, Healthy, Faulty, Faulty, Faulty, Faulty}[random.IntN(7)]
			pass := admit(t, g)
			if faults >= 5 {
				refused(t, g, call.ProviderUnavailable, 1) // One probe at a time.
			}
			pass.Done(verdict, 0)
			if verdict == Healthy {
				faults, rest = 0, 5*time.Second
			}
			if verdict != Faulty {
				continue
			}
			if faults++; faults >= 5 {
				refused(t, g, call.ProviderUnavailable, int64(rest.Seconds()))
				time.Sleep(rest)
				synctest.Wait()
				rest, trips = min(2*rest, 2*time.Minute), trips+1
			}
			if g.Tripped("c") || changes.Load() != 2*trips {
				t.Fatalf("after %d trips and %d changes: %+v", trips, changes.Load(), g.State([]string{"c"}))
			}
		}
	})
}

func TestACallFromBeforeATripDoesNotEndIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := gate(Limits{})
		early := admit(t, g)
		for range faultsToTrip {
			admit(t, g).Done(Faulty, 0)
		}
		early.Done(Healthy, 0)
		refused(t, g, call.ProviderUnavailable, 5)
	})
}

func TestAPauseEmptiesTheQueueAndIsNeverShortened(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := gate(Limits{Concurrency: 2})
		first, second := admit(t, g), admit(t, g)
		go func() {
			if _, e := g.Admit(t.Context(), "b", Route{Capability: "c"}, time.Hour); e == nil || e.RetryAfterSeconds != 6*3600 {
				t.Errorf("a waiter got %+v", e)
			}
		}()
		synctest.Wait()
		first.Done(Nothing, 6*time.Hour)
		second.Done(Nothing, time.Second)
		time.Sleep(6*time.Hour - time.Minute)
		refused(t, g, call.ProviderBusy, 60)
		time.Sleep(time.Minute)
		admit(t, g)
	})
}

func TestALoweredRateDoesNotStallCallsAlreadyAdmitted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, began := gate(Limits{Rate: Rate{10, time.Second}}), time.Now()
		first, second := admit(t, g), admit(t, g)
		g.SetLimits(Limits{Rate: Rate{1, time.Hour}})
		first.Start()
		second.Start()
		if took := time.Since(began); took > time.Second {
			t.Errorf("they took %s to start", took)
		}
	})
}

func TestATenantKeepsToItsRateAndIsToldHowLongToWait(t *testing.T) {
	seeded(t, func(t *testing.T, random *rand.Rand, upTo func(time.Duration) time.Duration) {
		rate := Rate{1 + random.IntN(20), time.Minute}
		var l Limiter
		began := time.Now()
		for taken := 1; taken <= 100; taken++ {
			l.SetRate(rate) // A reload refills nothing.
			time.Sleep(upTo(time.Second))
			if wait, ok := l.Take(); !ok {
				time.Sleep(wait + time.Microsecond)
				if _, ok := l.Take(); !ok || taken <= rate.Calls {
					t.Fatalf("call %d at %v was refused", taken, rate)
				}
			}
			if allowed := float64(rate.Calls) * (1 + time.Since(began).Minutes()); float64(taken) > allowed {
				t.Fatalf("%d calls in %s at %v", taken, time.Since(began), rate)
			}
		}
	})
}

func TestACircuitShutsOutOnlyItsOwnCapability(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, both := gate(Limits{Concurrency: 1}), []string{"c", "other"}
		for range faultsToTrip - 1 {
			admit(t, g).Done(Faulty, 0)
		}
		last := admit(t, g)
		var waiting sync.WaitGroup
		for _, capability := range []string{"other", "c", "other", "c"} {
			waiting.Go(func() {
				pass, refusal := g.Admit(t.Context(), "a", Route{Capability: capability}, time.Second)
				if (refusal != nil) != (capability == "c") || refusal != nil && refusal.Code != call.ProviderUnavailable {
					t.Errorf("a call for %s that was waiting got %v", capability, refusal)
				}
				if pass != nil {
					pass.Done(Healthy, 0)
				}
			})
			synctest.Wait()
		}
		last.Done(Faulty, 0)
		waiting.Wait()
		if s := g.State(both); !g.Tripped("c") || g.Tripped("other") || s.Circuit != Closed || len(s.Failing) != 1 {
			t.Errorf("with one of two failing: %+v", s)
		}
		first := g.State(both).Failing["c"]
		time.Sleep(time.Second)
		for range faultsToTrip {
			pass, _ := g.Admit(t.Context(), "a", Route{Capability: "other"}, 0)
			pass.Done(Faulty, 0)
		}
		if s := g.State(both); s.CircuitState != first {
			t.Errorf("with both failing: %+v, want %+v", s, first)
		}
	})
}
