package config

import (
	"fmt"
	"slices"
	"time"
)

// This file writes values back as the file spells them.

// String spells the rate as the file does, and is empty for no limit.
func (r Rate) String() string {
	if r.Calls == 0 {
		return ""
	}
	span := FormatDuration(r.Per)
	if slices.Contains([]string{"1s", "1m", "1h"}, span) {
		span = span[1:]
	}
	return fmt.Sprintf("%d/%s", r.Calls, span)
}

// String spells the quota as the file does, and is empty for no limit.
func (q Quota) String() string {
	if q.Units == 0 {
		return ""
	}
	return fmt.Sprintf("%d/%s", q.Units, q.Period)
}

// FormatDuration spells d in its largest whole unit, and is empty for zero.
func FormatDuration(d time.Duration) string {
	switch {
	case d == 0:
		return ""
	case d%time.Hour == 0:
		return fmt.Sprintf("%dh", d/time.Hour)
	case d%time.Minute == 0:
		return fmt.Sprintf("%dm", d/time.Minute)
	}
	return d.String()
}
