package budget

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// garbage is how much a process of up to four times that size may gather between two collections.
const garbage = 48 << 20

// LimitGarbage keeps a large heap from doubling between collections, as Go would
// let it, unless GOGC is set. A limit on memory would not do: a process that
// needed more than the limit would do little but collect.
func LimitGarbage() {
	if os.Getenv("GOGC") == "" {
		afterCollection(100)
	}
}

// afterCollection sets GOGC, which is now current, after each collection.
func afterCollection(current int) {
	runtime.AddCleanup(new([32]byte), func(current int) {
		samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/stack:bytes"}}
		metrics.Read(samples)
		live := samples[0].Value.Uint64() + samples[1].Value.Uint64()
		percent := int(min(max(100*garbage/max(live, 1), 25), 100)) / 5 * 5
		if percent != current { // Setting it stops the world.
			debug.SetGCPercent(percent)
		}
		afterCollection(percent)
	}, current)
}
