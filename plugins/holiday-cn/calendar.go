package holidaycn

import (
	"maps"
	"slices"
	"strings"

	"github.com/caphost/caphost/sdk"
	"github.com/caphost/caphost/sdk/holiday"
)

// yearEnd begins the days that the next year's notice may rearrange. A New
// Year holiday borrows a weekend up to a week before it.
const yearEnd = "12-25"

var weekend = []string{"Saturday", "Sunday"}

// calendar is a set of notices, laid out for look-up. It is immutable.
type calendar struct {
	notices map[int]*notice
	days    []holiday.Day // of all notices, in date order
	latest  int           // the year of the latest notice
}

func newCalendar(notices map[int]*notice) *calendar {
	c := &calendar{notices: notices}
	byDate := map[string]holiday.Day{}
	// Where two notices name a day in December, the later one holds.
	for _, year := range slices.Sorted(maps.Keys(notices)) {
		c.latest = year
		for _, day := range notices[year].days {
			byDate[day.Date] = day
		}
	}
	c.days = slices.SortedFunc(maps.Values(byDate), func(a, b holiday.Day) int { return strings.Compare(a.Date, b.Date) })
	return c
}

// with returns the calendar with one year's notice replaced.
func (c *calendar) with(year int, n *notice) *calendar {
	notices := maps.Clone(c.notices)
	notices[year] = n
	return newCalendar(notices)
}

// answer reports each year whose notice it needed and lacks to lacking.
func (c *calendar) answer(q holiday.Query, lacking func(year int)) (holiday.Calendar, error) {
	result := holiday.Calendar{Days: q.Within(c.days), Weekend: weekend}
	first, last := q.Years()
	endMonthDay := q.EndDate[len("2006-"):]
	covered := false
	for year := first; year <= last; year++ {
		if n := c.notices[year]; n != nil {
			covered = true
			result.Sources = append(result.Sources, n.papers...)
			continue
		}
		result.UnpublishedYears = append(result.UnpublishedYears, year)
		result.Provisional = result.Provisional || year > first && year > firstYear
		lacking(year)
	}
	switch next := c.notices[last+1]; {
	case next == nil && endMonthDay >= yearEnd:
		result.Provisional = result.Provisional || last >= firstYear
		lacking(last + 1)
	case next != nil && endMonthDay >= "12-01":
		covered = true
		if slices.ContainsFunc(next.days, func(d holiday.Day) bool { return q.StartDate <= d.Date && d.Date <= q.EndDate }) {
			result.Sources = append(result.Sources, next.papers...)
		}
	}
	if !covered {
		return holiday.Calendar{}, sdk.NotCovered("the notices for CN cover %d to %d; a year's notice comes out late in the year before", firstYear, c.latest)
	}
	if result.UnpublishedYears == nil {
		result.WorkingDays = new(q.WorkingDays(result.Days))
	}
	return result, nil
}
