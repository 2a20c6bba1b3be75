// Package disk keeps the data folder's disk from filling. The last of its space
// is a reserve, which is shared as a budget.Pool of the share Half would be:
// nobody may use more of it than is left. The very last is for retention alone,
// since deleting from a database needs room too.
//
// Start at Reserve.Measure.
package disk

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"
)

const (
	// The reserve is a tenth of the disk, within these bounds.
	leastReserve, mostReserve = 192 << 20, 1 << 30
	// floor is what no call may use.
	floor = 16 << 20
	// lag is how much may be written before the disk shows it.
	lag = 16 << 20
	// trifle is what anyone may write, whatever is left above the floor.
	trifle = 1 << 20

	// The ballast is a file that is deleted when something else has filled the disk.
	ballastName, ballastSize = "reserve", 64 << 20
	// ballastWait gives whatever filled the disk the time to fail and stop.
	ballastWait = time.Second

	// MeasureEvery is how often Measure is due.
	MeasureEvery = 100 * time.Millisecond
)

// The refusals of Check.
var (
	ErrShare = errors.New("it has used its share of the disk's reserve")
	ErrFull  = errors.New("the disk is full")
)

// Reserve is safe for concurrent use. A nil one limits nothing.
type Reserve struct {
	dir string

	mu    sync.Mutex
	state State
	// reusable is free space inside the ledger's file.
	reusable int64
	// written is what each holder has added since the reserve was entered, and
	// nil outside it. high is the most space that there has been since then.
	written map[string]int64
	high    int64

	ballast   bool
	fullSince time.Time
	fell      chan struct{}
	mark      int64 // the most that has been free since fell was made
}

// State is the disk at one moment, in bytes.
type State struct {
	Size    int64 `json:"size"`
	Free    int64 `json:"free"`
	Reserve int64 `json:"reserve"`
}

// Low reports whether the reserve is in use.
func (s State) Low() bool { return s.Free < s.Reserve }

// Open measures the disk of the folder dir. If that is full, it first makes the
// room in which a host can start.
func Open(dir string) *Reserve {
	r := &Reserve{dir: dir, fell: make(chan struct{}), fullSince: time.Now().Add(-ballastWait)}
	_, err := os.Stat(filepath.Join(dir, ballastName))
	r.ballast = err == nil
	_ = r.Measure() // Whoever measures next reports it.
	return r
}

// Measure looks at the disk. While the reserve is in use, the error says so.
func (r *Reserve) Measure() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	size, free, err := space(r.dir)
	if err != nil {
		return fmt.Errorf("measuring the disk: %w", err)
	}
	reserve := min(max(size/10, leastReserve), mostReserve)
	switch ballast := filepath.Join(r.dir, ballastName); {
	case free >= floor:
		r.fullSince = time.Time{}
		if !r.ballast && free > reserve+2*ballastSize {
			r.ballast = true // A file system that cannot make it is not asked again.
			_ = allocate(ballast, ballastSize)
		}
	case r.fullSince.IsZero():
		r.fullSince = time.Now()
	case r.ballast && time.Since(r.fullSince) >= ballastWait:
		r.ballast = false
		_ = os.Remove(ballast) // It may never have been made.
		if _, freed, err := space(r.dir); err == nil {
			free = freed
		}
	}
	if r.mark = max(r.mark, free); r.mark-free >= lag {
		close(r.fell)
		r.fell, r.mark = make(chan struct{}), free
	}
	last := r.state
	if r.state = (State{size, free, reserve}); !r.state.Low() {
		r.written = nil
		return nil
	}
	if r.written == nil {
		r.written, r.high = map[string]int64{}, min(last.Free, reserve)
	}
	r.forgive()
	return fmt.Errorf("%d MiB of %d are free, and the reserve is %d; free some, or shorten ledger.retention", free>>20, size>>20, reserve>>20)
}

// forgive scales what all have written down to what the disk has lost, since
// retention deletes as they write.
func (r *Reserve) forgive() {
	usable, sum := r.state.Free+r.reusable, int64(0)
	r.high = max(r.high, usable)
	for _, n := range r.written {
		sum += n
	}
	if lost := r.high - usable + lag; sum > lost {
		for name, n := range r.written {
			r.written[name] = int64(float64(n) * float64(lost) / float64(sum))
		}
	}
}

// Reusable says how much free space the ledger has inside its file.
func (r *Reserve) Reusable(bytes int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.reusable = bytes
}

// Check returns ErrShare or ErrFull if the holder may not write so many more bytes.
func (r *Reserve) Check(holder string, bytes int64) error {
	if r == nil {
		return nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	switch left := r.state.Free + r.reusable - floor; {
	case r.written == nil:
	case r.written[holder]+bytes > max(left, trifle):
		return ErrShare
	case r.state.Free < floor:
		return ErrFull
	}
	return nil
}

// Wrote counts bytes against a holder.
func (r *Reserve) Wrote(holder string, bytes int64) {
	if r == nil {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.written != nil {
		r.written[holder] = max(r.written[holder]+bytes, 0)
	}
}

// Fell is closed when the free space has next fallen by some megabytes.
func (r *Reserve) Fell() <-chan struct{} {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.fell
}

// State returns what was last measured.
func (r *Reserve) State() State {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.state
}

// Used returns the space that a folder takes, as far as it can be read. It follows no link.
func Used(dir string) (bytes int64) {
	_ = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, _ error) error {
		if entry != nil {
			if info, err := entry.Info(); err == nil {
				bytes += allocated(info)
			}
		}
		return nil // Files come and go.
	})
	return bytes
}
