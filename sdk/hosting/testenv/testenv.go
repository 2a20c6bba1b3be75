// Package testenv finds what this repository's tests need beyond Go. Where
// something is missing the test is skipped, unless CI is "true": there a
// missing part is a failure, so that CI cannot pass by skipping.
package testenv

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"
)

// Missing skips the test for the given reason, or fails it in CI.
func Missing(t testing.TB, reason string) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatalf("cannot skip in CI: %s", reason)
	}
	t.Skip(reason)
}

// Var returns the variable that locates what is described by need.
func Var(t testing.TB, name, need string) string {
	t.Helper()
	value := os.Getenv(name)
	if value == "" {
		Missing(t, "needs "+need+": set "+name)
	}
	return value
}

// Corpus returns a path inside the folder of recordings and real documents.
func Corpus(t testing.TB, elem ...string) string {
	t.Helper()
	root := Var(t, "CAPHOST_CORPUS", "the corpus of recordings and documents")
	return filepath.Join(root, filepath.Join(elem...))
}

// Program returns the path of a program on PATH.
func Program(t testing.TB, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		Missing(t, "needs "+name+" on PATH")
	}
	return path
}

// Eventually polls until check returns nil. Its limit is far above any
// promised time, since tests share their machine; speed is for benchmarks.
func Eventually(t testing.TB, check func() error) {
	t.Helper()
	deadline := time.Now().Add(time.Minute)
	for pause := 5 * time.Millisecond; ; pause = min(2*pause, 100*time.Millisecond) {
		err := check()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("still, after a minute: %v", err)
		}
		time.Sleep(pause)
	}
}
