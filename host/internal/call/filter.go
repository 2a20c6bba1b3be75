package call

import (
	"fmt"
	"time"
)

// Filter selects one page of executions or calls, newest first. Empty fields
// select everything.
type Filter struct {
	Tenant string
	// Owner is a signed-in person's or a narrower key's; see Owner.
	Owner      string
	Capability string
	Provider   string
	Status     string
	Since      time.Time // inclusive
	Until      time.Time // exclusive
	Before     string    // an id from the previous page
	// After is an id from the next page. The page is then the oldest that are newer than it.
	After string
	Limit int
}

// ParseBound reads a bound of a range as people type it: an RFC 3339 time, or
// a date in zone. As an upper bound, a date takes in the whole of its day.
func ParseBound(text string, zone *time.Location, upper bool) (time.Time, error) {
	if text == "" {
		return time.Time{}, nil
	}
	if t, err := time.Parse(time.RFC3339, text); err == nil {
		return t, nil
	}
	day, err := time.Parse(time.DateOnly, text)
	if err != nil {
		return time.Time{}, fmt.Errorf("must be a date (2026-10-01) or an RFC 3339 time (2026-10-01T08:00:00Z)")
	}
	if upper {
		day = day.AddDate(0, 0, 1)
	}
	return DayStart(day.Year(), day.Month(), day.Day(), zone), nil
}

// DayStart returns the first instant of a day, which is not midnight where the
// clocks skip that hour. The date may overflow, as for time.Date.
func DayStart(year int, month time.Month, day int, zone *time.Location) time.Time {
	t := time.Date(year, month, day, 0, 0, 0, 0, zone)
	if t.Hour() > 12 { // the evening before
		_, t = t.ZoneBounds()
	}
	return t
}

// Owner names the caller whose lists hold only its own records: a verified subject,
// or else a key that has grants of its own. It is empty for any other.
func Owner(subject Subject, keyID string, narrowed bool) string {
	if narrowed && !subject.Verified() {
		return keyID
	}
	return subject.Scope()
}
