package supervisor

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/caphost/caphost/host/internal/disk"
)

// measureEvery is how often a state folder is measured while the disk is quiet.
const measureEvery = 2 * time.Second

// folders is where one process keeps its state. No kernel lets a process without
// privileges cap a folder, so they are measured, and the process is stopped.
type folders struct {
	reserve *disk.Reserve // nil if nothing is limited
	// dirs begins with its own.
	dirs []string
	// limit is zero for the default, and negative for none.
	limit int64
	used  int64
}

// check measures them, and says why the process may not run, if it may not.
func (f *folders) check(running bool) error {
	if f.reserve == nil {
		return nil
	}
	last, limit := f.used, f.limit
	f.used = 0
	for _, dir := range f.dirs {
		f.used += disk.Used(dir)
	}
	if running {
		f.reserve.Wrote(f.dirs[0], f.used-last)
	}
	if limit == 0 {
		limit = f.reserve.State().Size / 4
	}
	if limit > 0 && f.used > limit {
		return fmt.Errorf("its state folder holds more than its limit of %d MiB; delete files in %s, or raise max_state", limit>>20, f.dirs[0])
	}
	if errors.Is(f.reserve.Check(f.dirs[0], 0), disk.ErrShare) {
		return fmt.Errorf("its state folder grew by more than the disk has left; delete files in %s, or free other space", f.dirs[0])
	}
	return nil
}

// guard returns once the process may no longer run, or with nil when ctx ends.
func (f *folders) guard(ctx context.Context) error {
	if f.reserve == nil {
		return nil
	}
	for {
		fell, began := f.reserve.Fell(), time.Now()
		if err := f.check(true); err != nil {
			return err
		}
		// A package manager's cache has many files, and measuring must not take a processor.
		took := time.Since(began)
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(max(measureEvery, 100*took)):
		case <-fell:
			select {
			case <-ctx.Done():
			case <-time.After(min(10*took, time.Second)):
			}
		}
	}
}
