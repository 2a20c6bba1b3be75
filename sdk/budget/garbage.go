package budget

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

const (
	// A process gathers between so much garbage and so much from one collection
	// to the next, as long as that is 15% to 400% of what it holds.
	// One that holds less than the least gathers at least what it holds.
	leastGarbage, mostGarbage = 48 << 20, 96 << 20
	// effort is the part of the machine that collecting may take, to stay near the least.
	effort = 0.015
	// started is when most processes have finished starting.
	started = 1500 * time.Millisecond
)

// LimitGarbage keeps a large heap from doubling between collections, as Go would let it,
// and lets a small one that is busy grow further, unless GOGC is set. A limit on memory
// would not do: a process that needed more than the limit would do little but collect.
func LimitGarbage() {
	time.AfterFunc(started, debug.FreeOSMemory) // An idle process would keep what its start left behind for minutes.
	if os.Getenv("GOGC") == "" {
		afterCollection(collection{percent: 100})
	}
}

// collection is the GOGC that followed one, and the seconds of processors until then.
type collection struct {
	percent         int
	collecting, all float64
}

func afterCollection(last collection) {
	runtime.AddCleanup(new([32]byte), func(last collection) {
		samples := []metrics.Sample{
			{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/stack:bytes"},
			{Name: "/cpu/classes/gc/total:cpu-seconds"}, {Name: "/cpu/classes/gc/mark/idle:cpu-seconds"}, {Name: "/cpu/classes/total:cpu-seconds"},
		}
		metrics.Read(samples)
		now := collection{collecting: samples[2].Value.Float64() - samples[3].Value.Float64(), all: samples[4].Value.Float64()}
		now.percent = last.next(now, samples[0].Value.Uint64()+samples[1].Value.Uint64())
		if now.percent != last.percent { // Setting it stops the world.
			debug.SetGCPercent(now.percent)
		}
		afterCollection(now)
	}, last)
}

// next returns the GOGC for a heap with so many live bytes. Collecting costs in inverse proportion to it.
func (c collection) next(now collection, live uint64) int {
	taken := (now.collecting - c.collecting) / max(now.all-c.all, 1e-3)
	onePercent := float64(max(live, 1)) / 100
	garbage := min(max(float64(c.percent)*onePercent*taken/effort, min(leastGarbage, 100*onePercent)), mostGarbage)
	return int(min(max(garbage/onePercent, 15), 400)+0.5) / 5 * 5
}
