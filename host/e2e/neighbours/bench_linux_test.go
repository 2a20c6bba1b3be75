package neighbours

import (
	"flag"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/caphost/caphost/host/internal/harness"
	"github.com/caphost/caphost/host/internal/harness/must"
	"github.com/caphost/caphost/host/internal/store/pgtest"
)

var length = flag.Duration("length", 10*time.Second, "how long each load lasts in BenchmarkNeighbours")

// measure prints a row for a load on a host of its own.
func measure(b *testing.B, h *harness.Host, name string, start func(a harness.Client) *running) {
	h.Start()
	a, by := h.NewClient("a0"), watch(h.NewClient("b"))
	r := start(a)
	time.Sleep(*length)
	by.stop()
	r.stop()
	// The kernel keeps the peak of the resident size.
	peak := must.Get(strconv.Atoi(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindStringSubmatch(must.Read(b, fmt.Sprintf("/proc/%d/status", h.PID())))[1]))
	slices.Sort(by.took)
	at := func(q float64) float64 { return by.took[int(q*float64(len(by.took)-1))].Seconds() * 1000 }
	fmt.Fprintf(os.Stdout, "%-42s b: %4d calls, p50 %5.1f ms, p99 %5.1f ms, most %4.0f ms; host %4d MB; a: %v\n", name, len(by.took), at(0.5), at(0.99), at(1), peak*1024/1e6, r.seen())
	unharmed(h)
}

func BenchmarkNeighbours(b *testing.B) {
	for _, times := range []int{1, 10} {
		for _, l := range loads {
			l.connections *= times
			name := fmt.Sprintf("%s on %d", l.name, l.connections)
			b.Run(name, func(b *testing.B) { measure(b, newHost(b, ""), name, l.start) })
		}
	}
	for _, l := range []load{readsBack, megabytes, badCallers} {
		name := fmt.Sprintf("%s on %d, PostgreSQL", l.name, l.connections)
		b.Run(name, func(b *testing.B) {
			measure(b, newHost(b, "", "CAPHOST_LEDGER__URL="+pgtest.Start(b, "fsync=on").Database(b)), name, l.start)
		})
	}
	b.Run(fillsTheDisk.name, func(b *testing.B) {
		h := newHost(b, "")
		onSmallDisk(b, h)
		measure(b, h, fillsTheDisk.name, fillsTheDisk.start)
	})
	b.Run("idle", func(b *testing.B) {
		h := newHost(b, "")
		withFewFiles(h)
		measure(b, h, "1,100 idle connections, 1,024 files", func(harness.Client) *running {
			idle(b, h, 1100, "")
			return &running{stop: func() {}}
		})
	})
}
