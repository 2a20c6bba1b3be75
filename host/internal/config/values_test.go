package config

import (
	"errors"
	"flag"
	"fmt"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/caphost/caphost/host/internal/harness/must"
)

// Property tests repeat from run to run, unless -rapid.seed says otherwise.
func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	m.Run()
}

func spellings[T any](t *testing.T, read reader[T], good map[string]T, bad ...string) {
	t.Helper()
	for s, want := range good {
		got, err := read(s)
		must.Succeed(t, err)
		equal(t, got, want)
	}
	for _, s := range bad {
		if got, err := read(s); err == nil {
			t.Errorf("%q was read as %v", s, got)
		}
	}
}

func TestSpellings(t *testing.T) {
	spellings(t, duration,
		map[string]time.Duration{"0": 0, "0s": 0, "7d": 168 * time.Hour, "1.5d": 36 * time.Hour, "1d 2h": 26 * time.Hour, " 250ms ": 250 * time.Millisecond},
		"", "30", "-1s", "-1d", "d", "1d-1h", "1d5", "1h1d", "1M", "7days", "200000d", "106751d24h")
	spellings(t, rate,
		map[string]Rate{"3/s": {3, time.Second}, "60 / min": {60, time.Minute}, "9/h": {9, time.Hour}, "1/3s": {1, 3 * time.Second}, "None": {}, "0": {}},
		"", "3", "0/s", "-1/s", "0.5/s", "1/0s", "1/", "/s")
	spellings(t, orNone(quota),
		map[string]Quota{"5/day": {5, Day}, "5 / Month": {5, Month}, "none": {}},
		"5", "0/day", "5/m", "10,000/day")
	spellings(t, size,
		map[string]int64{"512MiB": 512 << 20, "1 gb": 1e9, "1.5GiB": 3 << 29},
		"512", "1,5GB", "-1GB", "9EiB", "big")
	spellings(t, origin, nil, "*", "https://*.example.com", "example.com", "https://example.com/app")
	spellings(t, address, nil, "8080", "localhost", ":99999", "http://localhost:80")
}

func TestDaysAddToAnyDuration(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		days := rapid.IntRange(0, 50000).Draw(t, "days")
		rest := time.Duration(rapid.Int64Range(0, 1<<60).Draw(t, "rest"))
		got, err := duration(fmt.Sprintf("%dd%s", days, rest))
		if want := time.Duration(days)*24*time.Hour + rest; err != nil || got != want {
			t.Fatalf("got %v, %v; want %v", got, err, want)
		}
	})
}

func TestDamagedFileLoadsOrNamesALine(t *testing.T) {
	dir := t.TempDir()
	loadFull(t, dir, full)
	rapid.Check(t, func(r *rapid.T) {
		words := strings.SplitAfter(full, " ")
		for range rapid.IntRange(1, 3).Draw(r, "edits") {
			words[rapid.IntRange(0, len(words)-1).Draw(r, "at")] = rapid.SampledFrom([]string{
				"", "\n", "null\n", "{}\n", "[null]\n", "= ", "{ (null) = 1 }\n", "env(null)\n", "{\n", "}\n", `"`, "plugin ", "settings ",
			}).Draw(r, "word")
		}
		_, err := loadIn(t, dir, strings.Join(words, ""), "DATABASE_URL=")
		problems, ok := errors.AsType[Problems](err)
		if err != nil && (!ok || problems[0].Position.Line == 0) {
			r.Fatalf("got %v", err)
		}
	})
}
