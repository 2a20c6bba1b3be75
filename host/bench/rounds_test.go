package bench

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"testing"
	"text/tabwriter"
	"time"

	"github.com/caphost/caphost/host/internal/harness/must"
)

var (
	rounds      = flag.Int("rounds", 5, "how many rounds each server gets")
	roundLength = flag.Duration("round", 5*time.Second, "how long the load of one round lasts")
)

// server is something to measure.
type server struct {
	name string
	job  job
	pids []int
	// settle, if set, waits for the work that calls left behind, and checks
	// that so many more calls were recorded.
	settle func(calls int)

	rate, cpu, p50, p99, memory samples
}

type samples []float64

func (s samples) median() float64 { return slices.Sorted(slices.Values(s))[len(s)/2] }

// over is the median of each round's ratio, which the machine's drift moves less than the ratio of the medians.
func (s samples) over(other samples) float64 {
	ratios := make(samples, len(s))
	for i := range s {
		ratios[i] = s[i] / other[i]
	}
	return ratios.median()
}

// format gives the median with the least and the most.
func (s samples) format(decimals int) string {
	return fmt.Sprintf("%.*f (%.*f–%.*f)", decimals, s.median(), decimals, slices.Min(s), decimals, slices.Max(s))
}

// round loads s, and stops the clock only when it has caught up.
func (s *server) round(t testing.TB, connections int, length time.Duration) {
	before, began := cpu(t, s.pids...), time.Now()
	tally := s.job.saturate(connections, length)
	if tally.err != nil {
		t.Fatalf("%s: %v", s.name, tally.err)
	}
	calls := len(tally.answered)
	if s.settle != nil {
		s.settle(calls)
	}
	s.rate = append(s.rate, float64(calls)/time.Since(began).Seconds())
	s.cpu = append(s.cpu, float64((cpu(t, s.pids...)-before).Microseconds())/float64(calls))
	s.p50, s.p99 = append(s.p50, quantile(tally.answered, 0.5)), append(s.p99, quantile(tally.answered, 0.99))
	s.memory = append(s.memory, memory(t, s.pids...))
}

// compare warms the servers up, gives them rounds in turn, and prints a table
// that relates the first to each other.
func compare(t testing.TB, title string, connections int, servers ...*server) {
	for _, s := range servers {
		warm := *s
		warm.round(t, connections, *roundLength/4)
	}
	for range *rounds {
		for _, s := range servers {
			s.round(t, connections, *roundLength)
		}
	}
	fmt.Printf("\n%s; connections: %d; medians (least–most) of %d rounds of %s\n", title, connections, *rounds, *roundLength)
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "\tcalls/s\tCPU µs/call\tp50 ms\tp99 ms\tPSS MB\t%s ÷ this: calls/s\tCPU\n", servers[0].name)
	for _, s := range servers {
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\t%.2f\t%.2f\n", s.name, s.rate.format(0), s.cpu.format(0),
			s.p50.format(2), s.p99.format(2), s.memory.format(0), servers[0].rate.over(s.rate), servers[0].cpu.over(s.cpu))
	}
	must.Succeed(t, table.Flush())
}
