package docsite_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/caphost/caphost/host/internal/docsite"
	"github.com/caphost/caphost/host/internal/harness/must"
	"github.com/caphost/caphost/sdk/hosting/testenv"
)

// corpusFolder lays the real API descriptions out as platforms.
func corpusFolder(t testing.TB) string {
	dir := t.TempDir()
	must.Succeed(t, os.CopyFS(filepath.Join(dir, "platforms"), os.DirFS(testenv.Corpus(t, "openapi"))))
	for _, name := range []string{"counts.json", "SOURCE.md", "licenses"} {
		must.Succeed(t, os.RemoveAll(filepath.Join(dir, "platforms", name)))
	}
	return settled(t, dir)
}

// settled makes the files old enough to be trusted after one reading.
func settled(t testing.TB, dir string) string {
	must.Succeed(t, filepath.WalkDir(dir, func(name string, _ os.DirEntry, err error) error {
		must.Succeed(t, err)
		return os.Chtimes(name, time.Unix(1e9, 0), time.Unix(1e9, 0))
	}))
	return dir
}

func benchmarkLoad(b *testing.B, dir string) {
	var kept runtime.MemStats
	for b.Loop() {
		h := open(b, docsite.Host{}, docsite.Options{Dir: dir})
		call(b, h, "docs_list_catalog", `{}`)
		b.StopTimer()
		runtime.GC()
		runtime.ReadMemStats(&kept)
		h.Configure(docsite.Options{Enabled: true, Dir: b.TempDir()}) // Lets go of the site.
		call(b, h, "docs_list_catalog", `{}`)
		b.StartTimer()
	}
	b.ReportMetric(float64(kept.HeapAlloc)/1e6, "kept-MB")
	b.ReportMetric(float64(kept.Sys)/1e6, "peak-MB") // Of the process: run one benchmark at a time to read it.
}

func BenchmarkLoadCorpus(b *testing.B) { benchmarkLoad(b, corpusFolder(b)) }

func BenchmarkLoadTutorials(b *testing.B) {
	for _, n := range []int{1000, 10_000} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			dir, body := b.TempDir(), strings.Repeat("Some words in English，以及一些中文。\n\n", 40)
			for i := range n {
				write(b, dir, fmt.Sprintf("zh-CN/g%d/p%d.md", i/50, i), fmt.Sprintf("---\norder: %d\ndate: 2024-01-02\n---\n# Page %[1]d\n%s", i, body))
			}
			benchmarkLoad(b, settled(b, dir))
		})
	}
}

func BenchmarkTools(b *testing.B) {
	dir := corpusFolder(b)
	write(b, dir, "long.md", strings.Repeat("一段很长的教程。\n", 2000))
	h := open(b, docsite.Host{}, docsite.Options{Dir: settled(b, dir), Search: true})
	for _, c := range [][3]string{
		{"catalog", "docs_list_catalog", `{}`},
		{"platforms", "docs_list_platforms", `{}`},
		{"tutorial", "docs_get_tutorial", `{"slug":"long"}`},
		{"operations", "docs_list_operations", `{"platform":"stripe-2022","query":"refund","limit":50}`},
		{"operation", "docs_get_operation", `{"platform":"stripe-2022","opId":"PostPaymentIntents"}`},
		{"ref", "docs_get_operation", `{"platform":"stripe-2022","opId":"PostPaymentIntents","ref":"#/components/schemas/tax_rate"}`},
		{"search", "docs_search", `{"query":"create a refund for a charge 上传文件"}`},
	} {
		b.Run(c[0], func(b *testing.B) {
			if text := call(b, h, c[1], c[2]); !json.Valid([]byte(text)) {
				b.Fatal(text)
			}
			var times []time.Duration
			for b.Loop() {
				start := time.Now()
				post(h, c[1], c[2])
				times = append(times, time.Since(start))
			}
			slices.Sort(times)
			b.ReportMetric(times[len(times)/2].Seconds()*1000, "median-ms")
		})
	}
}
