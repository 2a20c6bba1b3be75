// Package holidayworld provides public_holiday offline, from the rules in
// github.com/rickar/cal, for the regions and years in regions.go.
package holidayworld

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/caphost/caphost/sdk"
	"github.com/caphost/caphost/sdk/holiday"
)

const source = "https://github.com/rickar/cal"

// Plugin returns the holiday-world provider.
func Plugin() sdk.Plugin {
	return sdk.New("holiday-world", holiday.Provide(holidays,
		holiday.Query{Region: "US", StartDate: "2026-07-01", EndDate: "2026-07-31"},
		holiday.Query{Region: "DE-BY", StartDate: "2026-01-01", EndDate: "2026-12-31"},
	))
}

// known works out every region's days at the first call. The library's rules
// write to themselves, so they must not run concurrently.
var known = sync.OnceValue(func() map[string]*region {
	all := regions()
	for _, r := range all {
		r.compute()
	}
	return all
})

func holidays(_ context.Context, q holiday.Query) (holiday.Calendar, error) {
	r := known()[q.Region]
	if r == nil {
		return holiday.Calendar{}, notCovered(q.Region)
	}
	first, last := q.Years()
	if last < r.from || first > lastYear {
		return holiday.Calendar{}, sdk.NotCovered("%s is covered from %d to %d", q.Region, r.from, lastYear)
	}
	c := holiday.Calendar{Days: q.Within(r.days), Sources: []string{source}, Provisional: last > lastSettled}
	if r.note != "" {
		c.Notes = []string{r.note}
	}
	for year := first; year <= last; year++ {
		if year < r.from || year > lastYear {
			c.UnpublishedYears = append(c.UnpublishedYears, year)
		}
	}
	if c.UnpublishedYears == nil {
		c.WorkingDays = new(q.WorkingDays(c.Days))
	}
	return c, nil
}

func notCovered(code string) error {
	country, _, _ := strings.Cut(code, "-")
	near := slices.DeleteFunc(slices.Sorted(maps.Keys(known())), func(other string) bool { return !strings.HasPrefix(other, country) })
	if len(near) == 0 {
		return sdk.NotCovered("there is no dependable calendar for %s", code)
	}
	return sdk.NotCovered("there is no dependable calendar for %s; there is for %s", code, strings.Join(near, ", "))
}

func (r *region) compute() {
	byDate := map[string]holiday.Day{}
	add := func(t time.Time, name string, kind holiday.Kind) {
		if t.Year() < r.from || t.Year() > lastYear {
			return
		}
		day := holiday.Day{Date: t.Format(time.DateOnly), Name: name, Kind: kind, IsOffDay: true}
		if other, ok := byDate[day.Date]; ok {
			day.Name = other.Name + " / " + name
			if other.Kind == holiday.KindHoliday {
				day.Kind = holiday.KindHoliday
			}
		}
		if r.english {
			day.NameEn = day.Name
		}
		byDate[day.Date] = day
	}
	// A holiday may be observed in the year before its own.
	for year := r.from; year <= lastYear+1; year++ {
		for _, rule := range r.rules {
			actual, observed := rule.Calc(year)
			add(actual, rule.Name, holiday.KindHoliday)
			if !observed.Equal(actual) {
				add(observed, rule.Name, holiday.KindObserved)
			}
		}
	}
	r.days = slices.SortedFunc(maps.Values(byDate), func(a, b holiday.Day) int { return strings.Compare(a.Date, b.Date) })
}
