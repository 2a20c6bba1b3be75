package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/caphost/caphost/host/internal/harness"
	"github.com/caphost/caphost/host/internal/harness/must"
)

func BenchmarkJobA(b *testing.B) {
	h := harness.Start(b, holidayCN+harness.Everyone)
	peer := toolboxA(b, h)
	compare(b, "Job A: ten days of holidays", 64, caphostA(h), peer, echo(b))
}

func BenchmarkBesideTheRelease(b *testing.B) {
	old := harness.NewReleased(b, holidayCN+harness.Everyone)
	old.Start()
	today, released := caphostA(harness.Start(b, holidayCN+harness.Everyone)), caphostA(old)
	today.name, released.name = "this checkout", "the release"
	compare(b, "Job A, beside the release", 64, today, released)
}

func BenchmarkJobB(b *testing.B) {
	upstream, _ := startStandIn(b)
	plugin := caphost(harness.Start(b, fetcher(b, upstream+"/items", "")+harness.Everyone), "fetch", search, firstItem, lastItem)
	plugin.name = "caphost, a Go plugin"
	compare(b, "Job B: 1.5 KB from an upstream", 64, caphostB(b, upstream), plugin, toolboxB(b, upstream))
}

func BenchmarkJobC(b *testing.B) {
	compare(b, "Job C: a tool of a stdio MCP server", 64, append([]*server{caphostC(b)}, proxies(b)...)...)
}

func BenchmarkOneConnection(b *testing.B) {
	h := harness.Start(b, holidayCN+harness.Everyone)
	peer, ours := toolboxA(b, h), caphostA(h)
	compare(b, "Job A", 1, ours, peer, echo(b))
	sync := fsync(b, h.Dir)
	fmt.Printf("one fsync takes %.2f ms, so caphost's p50 is two fsyncs plus %.2f ms\n", sync, ours.p50.median()-2*sync)
}

// fsync returns the median milliseconds to add a page to a file in dir and sync it.
func fsync(t testing.TB, dir string) float64 {
	f, err := os.Create(filepath.Join(dir, "synced"))
	must.Succeed(t, err)
	defer func() { _ = f.Close() }()
	times, page := make([]time.Duration, 1000), make([]byte, 4096)
	for i := range times {
		began := time.Now()
		_, err := f.Write(page)
		must.Succeed(t, err)
		must.Succeed(t, f.Sync())
		times[i] = time.Since(began)
	}
	return quantile(times, 0.5)
}
