package docs_test

import (
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/caphost/caphost/host/internal/harness"
	"github.com/caphost/caphost/host/internal/harness/must"
)

// BenchmarkCallsWhileTheCorpusLoads starts a host with the corpus and one
// without, and calls /v1 on each for a second from the moment that it is ready.
func BenchmarkCallsWhileTheCorpusLoads(b *testing.B) {
	const arguments = `{"region":"DE","start_date":"2026-01-01","end_date":"2026-01-31"}`
	for _, c := range [][2]string{{"off", ""}, {"corpus", docsBlock(corpusFolder(b))}} {
		b.Run(c[0], func(b *testing.B) {
			var starts, calls []time.Duration
			var peakKB int
			for b.Loop() {
				h, start := harness.New(b, holidays+c[1]), time.Now()
				h.Start()
				starts = append(starts, time.Since(start))
				client := h.Client()
				for ready := time.Now(); time.Since(ready) < time.Second; {
					start = time.Now()
					if got, err := client.Do(http.MethodPost, "/v1/capabilities/public_holiday", arguments); err != nil || got.Status != http.StatusOK {
						b.Fatal(got, err)
					}
					calls = append(calls, time.Since(start))
				}
				if c[1] != "" {
					reader{url: h.URL()}.expect(b, "docs_list_platforms", "", `"total":15`)
				}
				peakKB = max(peakKB, peakResidentKB(b, h.PID()))
				h.Kill()
			}
			report := func(unit string, times []time.Duration, quantile float64) {
				slices.Sort(times)
				b.ReportMetric(times[int(quantile*float64(len(times)-1))].Seconds()*1000, unit)
			}
			report("ready-ms", starts, 0.5)
			report("call-p50-ms", calls, 0.5)
			report("call-p99-ms", calls, 0.99)
			report("call-max-ms", calls, 1)
			b.ReportMetric(float64(peakKB)*1024/1e6, "peak-RSS-MB")
		})
	}
}

func peakResidentKB(b *testing.B, pid int) (kB int) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	if err != nil {
		b.Skip("needs /proc")
	}
	_, after, _ := strings.Cut(string(status), "VmHWM:")
	_, err = fmt.Sscan(after, &kB)
	must.Succeed(b, err)
	return kB
}
