package bench

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/caphost/caphost/host/internal/harness"
	"github.com/caphost/caphost/host/internal/harness/must"
)

// BenchmarkWriter times every transaction of SQLite's one writer during job A:
// the ledger's, the relay's and both consumers'.
func BenchmarkWriter(b *testing.B) {
	today, released := timeWriter(b, "this checkout", harness.Root()), timeWriter(b, "the release", harness.ReleasedRoot(b))
	compare(b, "Job A, with the writer timed", 64, today.server, released.server)
	for _, w := range []*timedWriter{today, released} {
		w.spent, w.held = w.spent[1:], w.held[1:] // The first round warms up.
		fmt.Printf("%s: for a call the writer computes for %s µs, and is occupied for %s µs\n", w.name, w.spent.format(0), w.held.format(0))
	}
	fmt.Printf("ratios: %.2f and %.2f\n", today.spent.over(released.spent), today.held.over(released.held))
}

type timedWriter struct {
	*server
	spent, held samples
}

func timeWriter(t testing.TB, name, root string) *timedWriter {
	const (
		engine   = "host/internal/store/sqlite/"
		transact = "func (w *writer) transact(durability store.Durability, fn func(store.Tx) error) error {"
	)
	before, after, found := strings.Cut(must.Read(t, filepath.Join(root, engine, "writer.go")), transact)
	if !found {
		t.Fatalf("%q is gone, so this benchmark must learn where transactions now begin", transact)
	}
	h := harness.New(t, holidayCN+harness.Everyone)
	h.Program = harness.BuildWith(t, root, map[string]string{
		engine + "writer.go": before + transact + "defer timed()()" + after,
		engine + "timed.go":  must.Read(t, "testdata/timed.go"),
	})
	file := h.Write("times", "")
	h.Env = append(h.Env, "WRITER_TIMES="+file)
	h.Start()
	w := &timedWriter{server: caphostA(h)}
	settle := w.settle
	var last [2]float64
	w.name, w.settle = name, func(calls int) {
		settle(calls)
		var now [2]float64
		must.Get(fmt.Sscan(must.Read(t, file), &now[0], &now[1]))
		perCall := func(i int) float64 { return (now[i] - last[i]) / 1000 / float64(calls) }
		w.spent, w.held = append(w.spent, perCall(0)), append(w.held, perCall(1))
		last = now
	}
	return w
}
