// Package holidayworld provides public_holiday and working_days offline, for
// every region but mainland China. Its table is derived from the Python package
// "holidays" by generate.py. Start at Plugin.
package holidayworld

import (
	"context"
	"time"

	"github.com/caphost/caphost/sdk"
	"github.com/caphost/caphost/sdk/holiday"
)

const source = "https://github.com/vacanza/holidays/releases/tag/v"

// Plugin returns the holiday-world provider.
func Plugin() sdk.Plugin {
	return sdk.New("holiday-world", holiday.Provide(holidays,
		holiday.Query{Region: "US", StartDate: "2026-07-01", EndDate: "2026-07-31"},
		holiday.Query{Region: "DE-BY", StartDate: "2026-01-01", EndDate: "2026-12-31"},
	))
}

func holidays(_ context.Context, q holiday.Query) (holiday.Calendar, error) {
	countries, version := index()
	read := countries[q.Region[:2]]
	if read == nil || read().regions[q.Region] == nil {
		return holiday.Calendar{}, unknownRegion(q.Region)
	}
	c, r := read(), read().regions[q.Region]
	firstYear, lastYear := q.Years()
	if lastYear < c.first || firstYear > c.last {
		return holiday.Calendar{}, sdk.NotCovered("%s is covered from %d to %d", q.Region, c.first, c.last)
	}
	first, last := c.clamp(q.StartDate), c.clamp(q.EndDate)
	entries := r.between(first, last)
	result := holiday.Calendar{
		Days: make([]holiday.Day, len(entries)), Sources: []string{source + version},
		Provisional: lastYear > c.settled, Notes: c.notes(r, first, last),
	}
	for i, e := range entries {
		result.Days[i] = c.labels[e.label]
		result.Days[i].Date = e.day.String()
		result.Provisional = result.Provisional || result.Days[i].Estimated
	}
	for i, change := range r.weekends {
		if i == 0 || change.From <= q.StartDate {
			result.Weekend = change.Weekend
		} else if change.From <= q.EndDate {
			result.WeekendChanges = append(result.WeekendChanges, change)
		}
	}
	for year := firstYear; year <= lastYear; year++ {
		if year < c.first || year > c.last {
			result.UnpublishedYears = append(result.UnpublishedYears, year)
		}
	}
	return result, nil
}

// clamp returns the covered day that is nearest to a date.
func (c *country) clamp(date string) dayNumber {
	switch t, _ := time.Parse(time.DateOnly, date); {
	case t.Year() < c.first:
		return numberOf(c.first, time.January, 1)
	case t.Year() > c.last:
		return numberOf(c.last, time.December, 31)
	default:
		return numberOf(t.Date())
	}
}
