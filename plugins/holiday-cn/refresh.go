package holidaycn

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/caphost/caphost/sdk"
	"github.com/caphost/caphost/sdk/upstream"
)

const (
	yearMark = "{year}"
	// askPause is the least time between two refreshes that callers bring about.
	askPause = 10 * time.Minute
	maxFile  = 1 << 20 // bytes; a real file has about 5,000
)

// errUnannounced is what an empty or missing file means.
var errUnannounced = errors.New("the year is not announced yet")

// refresher is the only writer of the calendar.
type refresher struct {
	calendar *atomic.Pointer[calendar]
	source   string
	dir      string
	asked    chan struct{}
}

func newRefresher(c *atomic.Pointer[calendar], source, dir string) *refresher {
	return &refresher{calendar: c, source: source, dir: dir, asked: make(chan struct{}, 1)}
}

func sourceOf(source string, year int) string {
	return strings.ReplaceAll(source, yearMark, strconv.Itoa(year))
}

// load makes the first calendar, from the table and the copies on disk.
func (r *refresher) load(ctx context.Context) {
	notices := builtIn()
	entries, _ := os.ReadDir(r.dir)
	for _, entry := range entries {
		year, err := strconv.Atoi(strings.TrimSuffix(entry.Name(), ".json"))
		if err != nil {
			continue
		}
		var saved *notice
		text, err := os.ReadFile(filepath.Join(r.dir, entry.Name()))
		if err == nil {
			saved, err = readFile(year, text, notices[year])
		}
		if err != nil {
			sdk.Logger(ctx).Warn("ignoring a saved notice", "file", entry.Name(), "error", err)
			continue
		}
		notices[year] = saved
	}
	r.calendar.Store(newCalendar(notices))
}

// years returns those whose files may have news: from the present one, or the
// latest announced if that is earlier, to the next to be announced.
func (r *refresher) years() (first, last int) {
	latest, now := r.calendar.Load().latest, time.Now().Year()
	return min(now, latest), max(now, latest) + 1
}

// lacking asks for an early refresh, without waiting for it.
func (r *refresher) lacking(year int) {
	if first, last := r.years(); first <= year && year <= last {
		select {
		case r.asked <- struct{}{}:
		default:
		}
	}
}

func (r *refresher) run(ctx context.Context, interval time.Duration) {
	due := time.NewTicker(interval)
	defer due.Stop()
	var last time.Time
	for {
		select {
		case <-ctx.Done():
			return
		case <-due.C:
		case <-r.asked:
			if time.Since(last) < askPause {
				continue
			}
		}
		last = time.Now()
		for year, end := r.years(); year <= end; year++ {
			if err := r.refresh(ctx, year); err != nil && !errors.Is(err, errUnannounced) && ctx.Err() == nil {
				sdk.Logger(ctx).Warn("could not refresh a year; the data in hand stays in use", "year", year, "error", err)
			}
		}
	}
}

func (r *refresher) refresh(ctx context.Context, year int) error {
	text, err := r.fetch(ctx, year)
	if err != nil {
		return err
	}
	current := r.calendar.Load()
	n, err := readFile(year, text, current.notices[year])
	if err != nil {
		return err
	}
	// A full disk is no reason to answer from older data.
	defer r.calendar.Store(current.with(year, n))
	return r.save(year, text)
}

func (r *refresher) fetch(ctx context.Context, year int) ([]byte, error) {
	client := upstream.Client{Name: "source_url", MaxBytes: maxFile}
	response, err := client.Do(ctx, upstream.Request{URL: sourceOf(r.source, year)})
	if response.Status == http.StatusNotFound && r.calendar.Load().notices[year] == nil {
		return nil, errUnannounced
	}
	return response.Body, err
}

func (r *refresher) save(year int, text []byte) error {
	f, err := os.CreateTemp(r.dir, "new-*")
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(f.Name()) }()
	_, err = f.Write(text)
	if err := errors.Join(err, f.Sync(), f.Close()); err != nil {
		return err
	}
	return os.Rename(f.Name(), filepath.Join(r.dir, strconv.Itoa(year)+".json"))
}

// readFile reads one file of the data set, and refuses it unless it is fit to
// take the place of old, which may be nil.
func readFile(year int, text []byte, old *notice) (*notice, error) {
	var file struct {
		Year   int
		Papers []string
		Days   []struct {
			Name, Date string
			IsOffDay   *bool
		}
	}
	if err := json.Unmarshal(bytes.TrimPrefix(text, []byte("\ufeff")), &file); err != nil {
		return nil, fmt.Errorf("the file is not in the data set's format: %w", err)
	}
	switch {
	case file.Year != year:
		return nil, fmt.Errorf("the file is for the year %d", file.Year)
	case len(file.Days) == 0 && old == nil:
		return nil, errUnannounced
	// An amendment adds a paper, and moves a few days.
	case old != nil && (len(file.Papers) < len(old.papers) || 2*len(file.Days) < len(old.days)):
		return nil, fmt.Errorf("the file has %d notices and %d days, where %d and %d are known", len(file.Papers), len(file.Days), len(old.papers), len(old.days))
	}
	n := &notice{papers: file.Papers}
	earliest, latest := fmt.Sprintf("%d-12-01", year-1), fmt.Sprintf("%d-12-31", year)
	seen := map[string]bool{}
	for i, day := range file.Days {
		_, err := time.Parse(time.DateOnly, day.Date)
		if err != nil || day.Date < earliest || day.Date > latest || seen[day.Date] || day.Name == "" || day.IsOffDay == nil {
			return nil, fmt.Errorf("day %d of the file lacks a name, isOffDay or a date of its own in that year", i+1)
		}
		seen[day.Date] = true
		n.add(day.Date, day.Name, *day.IsOffDay)
	}
	n.markStatutory(year)
	return n, nil
}
