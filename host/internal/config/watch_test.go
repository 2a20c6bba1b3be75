package config

import (
	"context"
	"os"
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/caphost/caphost/host/internal/harness/must"
)

// watching gives test a function that lets time pass, and checks which
// contents the watcher reported meanwhile.
func watching(t *testing.T, test func(t *testing.T, after func(time.Duration, ...string))) {
	synctest.Test(t, func(t *testing.T) {
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		seen := make(chan string, 100)
		c, _ := Draft(Options{})
		go c.Watch(ctx, func() {
			text, _ := os.ReadFile(defaultFile)
			seen <- string(text)
		})
		synctest.Wait()
		test(t, func(d time.Duration, want ...string) {
			t.Helper()
			time.Sleep(d)
			synctest.Wait()
			var got []string
			for len(seen) > 0 {
				got = append(got, <-seen)
			}
			equal(t, got, want)
		})
	})
}

func TestWatchSeesEveryWayToSave(t *testing.T) {
	t.Chdir(t.TempDir())
	write(t, defaultFile, "a = 0")
	swap := func(target, link string) {
		must.Succeed(t, os.Symlink(target, "new-link"))
		must.Succeed(t, os.Rename("new-link", link))
	}
	watching(t, func(t *testing.T, after func(time.Duration, ...string)) {
		after(time.Minute)
		write(t, defaultFile, "a = 1")
		after(time.Second, "a = 1")
		write(t, defaultFile, "a = 1")
		after(time.Second)
		must.Succeed(t, os.Rename(write(t, "saved", "a = 2"), defaultFile))
		after(time.Second, "a = 2")

		// As Kubernetes mounts a ConfigMap, and then updates it.
		write(t, "..v3/plugins.hcl", "a = 3")
		swap("..v3", "..data")
		swap("..data/plugins.hcl", defaultFile)
		after(time.Second, "a = 3")
		write(t, "..v4/plugins.hcl", "a = 4")
		swap("..v4", "..data")
		must.Succeed(t, os.RemoveAll("..v3"))
		after(time.Second, "a = 4")
	})
}

func TestWatchWaitsForAWholeFile(t *testing.T) {
	t.Chdir(t.TempDir())
	write(t, defaultFile, "a = 0")
	watching(t, func(t *testing.T, after func(time.Duration, ...string)) {
		must.Succeed(t, os.Remove(defaultFile))
		after(time.Minute)
		write(t, defaultFile, "\n")
		after(time.Minute)
		write(t, defaultFile, "server {")
		after(time.Second)
		write(t, defaultFile, "server {}")
		after(time.Second, "server {}")

		// One that stays broken is reported, once, so that the host can say why.
		write(t, defaultFile, "log {")
		after(time.Minute, "log {")

		if runtime.GOOS == "linux" {
			f, err := os.Create(defaultFile)
			must.Succeed(t, err)
			_, err = f.WriteString("a = 1\n")
			must.Succeed(t, err)
			after(time.Minute)
			_, err = f.WriteString("b = 2\n")
			must.Succeed(t, err)
			must.Succeed(t, f.Close())
			after(time.Second, "a = 1\nb = 2\n")
		}
	})
}

func TestWatchSeesAChangeFromBeforeItBegan(t *testing.T) {
	t.Chdir(t.TempDir())
	write(t, defaultFile, "log {}")
	c, err := Load(Options{})
	must.Succeed(t, err)
	write(t, defaultFile, "server {}")
	synctest.Test(t, func(t *testing.T) {
		ctx, stop := context.WithTimeout(t.Context(), time.Minute)
		defer stop()
		changes := 0
		c.Watch(ctx, func() { changes++ })
		equal(t, changes, 1)
	})
}
