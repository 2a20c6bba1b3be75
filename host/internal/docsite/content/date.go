package content

import (
	"fmt"
	"strings"
	"time"
)

var (
	dayLayouts = []string{
		"2006-1-2", "2006/1/2", "2006.1.2", "20060102", "2006年1月2日",
		"January 2 2006", "Jan 2 2006", "2 January 2006", "2 Jan 2006", "2-Jan-2006", "Mon 2 Jan 2006",
		"2.1.2006", "2/1/2006", "1/2/2006", "2-1-2006", "1-2-2006",
	}
	timeLayouts = []string{"", "T15:04:05", " 15:04:05", "T15:04", " 15:04", " 3:04 PM", " 3:04:05 PM"}
	// Other zone abbreviations are ambiguous: CST is China and Chicago.
	zoneLayouts = []string{"", "Z07:00", " Z07:00", "Z0700", " Z0700", " UTC", " GMT"}
)

// parseDate reads the usual spellings of a date, in UTC unless it says otherwise.
func parseDate(text string) (time.Time, error) {
	plain := strings.Join(strings.Fields(strings.ReplaceAll(text, ",", " ")), " ")
	var found time.Time
	for _, day := range dayLayouts {
		t, ok := parseWithDay(day, plain)
		switch {
		case !ok:
		case strings.HasPrefix(day, "2006"):
			return t, nil
		case !found.IsZero() && !found.Equal(t):
			return time.Time{}, fmt.Errorf("the date %q could be day first or month first; write it as YYYY-MM-DD", text)
		default:
			found = t
		}
	}
	if found.IsZero() {
		return found, fmt.Errorf("the date %q cannot be read; write it as YYYY-MM-DD", text)
	}
	return found, nil
}

func parseWithDay(day, text string) (time.Time, bool) {
	for _, clock := range timeLayouts {
		for _, zone := range zoneLayouts {
			if t, err := time.Parse(day+clock+zone, text); err == nil {
				return t, true
			}
		}
	}
	return time.Time{}, false
}
