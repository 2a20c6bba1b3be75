//go:build unix

// Package faults tests the product's promises while its parts are being broken.
// site_test.go builds an installation, traffic_test.go calls it, inject_test.go
// breaks it, and check_test.go judges what is left. Actions go from the clients
// in models_test.go to upstream_test.go, and check_actions_test.go judges them.
package faults

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"
)

var (
	minCalls  = flag.Int("calls", 800, "the least number of calls that become executions")
	minFaults = flag.Int("faults", 0, "the least number of faults; every kind is injected at least once")
	callRate  = flag.Int("rate", 80, "the most new calls a second")
	seed      = flag.Uint64("seed", 1, "decides the calls, the faults, their targets and their lengths")
)

// longOutage outlasts every wait of a host's. Only longer runs have a few.
const longOutage = 13 * time.Second

func TestEmbedded(t *testing.T) {
	t.Parallel()
	torment(t, newEmbedded(t))
}

func TestCluster(t *testing.T) {
	t.Parallel()
	torment(t, newCluster(t))
}

func torment(t *testing.T, s *site) {
	began := time.Now()
	traffic := s.startTraffic(*seed, *callRate)
	deck := deck{kinds: s.kinds(), random: rand.New(rand.NewPCG(*seed, 0))}
	faults := max(*minFaults, len(deck.kinds))
	injected := map[string]int{}
	for done := 0; done < faults; {
		// Service must resume between rounds, and the calls spread over them all.
		traffic.await(max(*minCalls*done/faults, traffic.executed()+20))
		round, length := deck.deal(len(s.hosts))
		if done >= len(deck.kinds) && deck.random.IntN(20) == 0 {
			length = longOutage
		}
		t.Logf("%6.1f s, %d calls: %v for %v", time.Since(began).Seconds(), traffic.executed(), round, length)
		s.inject(round, length)
		for _, f := range round {
			injected[f.name]++
			done++
		}
	}
	traffic.await(max(*minCalls, traffic.executed()+20))
	// A short run may need a little longer to meet the rarest cases.
	for limit := traffic.executed() + 3000; len(s.tally.missing()) > 0 && traffic.executed() < limit; {
		traffic.await(traffic.executed() + 20)
	}
	traffic.stop()
	calm := time.Now()
	s.settle()
	t.Logf("the outbox was empty %.1f s after the last call", time.Since(calm).Seconds())

	found := traffic.gather()
	for guarantee, breaches := range found.check() {
		t.Errorf("%s, %d times, with -seed %d. The first: %s", guarantee, len(breaches), *seed, breaches[0])
	}
	for _, never := range s.tally.missing() {
		t.Errorf("it never happened that %s, with -seed %d", never, *seed)
	}
	total := 0
	for _, n := range injected {
		total += n
	}
	t.Logf("%d faults in %.0f s: %v", total, time.Since(began).Seconds(), injected)
	t.Log(found.summary() + fmt.Sprintf("; %d requests got no answer", traffic.unanswered.Load()))
	t.Log(found.actionSummary() + s.tally.String())
}
