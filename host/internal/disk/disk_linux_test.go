package disk

import (
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/caphost/caphost/host/internal/harness/must"
	"github.com/caphost/caphost/sdk/hosting/testenv"
)

// A host may live for months on a disk that is always low.
func TestWhatRetentionDeletesIsForgiven(t *testing.T) {
	dir := t.TempDir()
	if syscall.Mount("tmpfs", dir, "tmpfs", 0, "size=100m") != nil {
		testenv.Missing(t, "the right to mount a file system")
	}
	t.Cleanup(func() { must.Succeed(t, syscall.Unmount(dir, 0)) })
	r, file := Open(dir), filepath.Join(dir, "ledger")
	write := func(holder string, total int64) {
		must.Succeed(t, allocate(file, total))
		r.Wrote(holder, 10<<20)
		if r.Measure() == nil {
			t.Fatal("a low disk was not reported")
		}
	}
	for range 30 {
		write("steady", 10<<20)
		must.Succeed(t, r.Check("steady", 0))
		must.Succeed(t, os.Remove(file))
	}
	for i := range int64(6) {
		write("greedy", (i+1)*10<<20)
	}
	if greedy, other := r.Check("greedy", 0), r.Check("other", 1<<20); !errors.Is(greedy, ErrShare) || other != nil {
		t.Errorf("greedy: %v; other: %v", greedy, other)
	}
	if write("other", 90<<20); !errors.Is(r.Check("new", 0), ErrFull) {
		t.Errorf("below the floor: %v", r.Check("new", 0))
	}
	must.Succeed(t, os.Remove(file))
	if _ = r.Measure(); r.Check("greedy", 0) != nil {
		t.Errorf("with all deleted: %v", r.Check("greedy", 0))
	}
}
