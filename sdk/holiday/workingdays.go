package holiday

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/caphost/caphost/sdk"
)

const walkDescription = "Tells whether a date is a working day in a region, or finds the date a number of working days after or before it. " +
	"It allows for the region's weekend, public holidays and make-up workdays. Use it for deadlines and delivery dates."

// move is the arguments of working_days. As with a [Query], a field that is
// added to it or to arrival must be optional, or older providers are kept out.
type move struct {
	Region string `json:"region" pattern:"^[A-Za-z]{2}(-[A-Za-z0-9]{1,3})?$" doc:"Two-letter ISO 3166-1 country code such as CN or US, or an ISO 3166-2 subdivision code such as DE-BY. Any letter case."`
	Date   string `json:"date" format:"date" doc:"The day to start from, as YYYY-MM-DD. It is not counted."`
	Add    int    `json:"add" default:"0" min:"-2500" max:"2500" doc:"Working days to move, back if negative. 0 asks about date itself."`
}

type arrival struct {
	Region       string   `json:"region" doc:"The region asked for, in upper case."`
	Date         string   `json:"date" format:"date" doc:"The day reached, as YYYY-MM-DD."`
	IsWorkingDay bool     `json:"is_working_day" doc:"Whether that day is worked. Always true unless add is 0."`
	Day          *Day     `json:"day,omitempty" doc:"The holiday or make-up workday that the day reached is, if it is one."`
	Skipped      []Day    `json:"skipped" doc:"The holidays on the way, in the order in which they were met. Ordinary weekends are not listed."`
	Provisional  bool     `json:"provisional" doc:"True when an announcement still to come may change the answer."`
	Sources      []string `json:"sources" doc:"Where the days come from, such as the addresses of official notices."`
	Notes        []string `json:"notes,omitempty" doc:"What the calendar leaves out. Pass it on to the user where it matters."`
}

const (
	// maxWalkYears is enough for the largest move in a week of one working day.
	maxWalkYears = 50
	maxWalkNotes = 25
)

func workingDays(fn calendarFunc, examples []Query) sdk.Part {
	moves := make([]move, len(examples))
	for i, q := range examples {
		moves[i] = move{Region: q.Region, Date: q.StartDate}
	}
	return sdk.Capability("working_days", walkDescription, fn.walk, moves...)
}

// walk asks for as many days as there are working days still to find. So it never
// looks past the day reached, and only the days on the way can make it provisional
// or not covered. It takes each calendar's own count, and so needs no weekend.
func (fn calendarFunc) walk(ctx context.Context, m move) (arrival, error) {
	a := arrival{Region: strings.ToUpper(m.Region), Date: m.Date, IsWorkingDay: true, Skipped: []Day{}, Sources: []string{}}
	if m.Add == 0 {
		_, worked, err := fn.cross(ctx, &a, date(m.Date), date(m.Date))
		a.IsWorkingDay = worked > 0
		return a, err
	}
	step, left := 1, m.Add
	if m.Add < 0 {
		step, left = -1, -m.Add
	}
	for start, at := date(m.Date), date(m.Date); left > 0; {
		from, to := at.AddDate(0, 0, step), at.AddDate(0, 0, step*left)
		// Many calendars answer for one year at a time.
		if to.Year() > from.Year() {
			to = time.Date(from.Year(), time.December, 31, 0, 0, 0, 0, time.UTC)
		} else if to.Year() < from.Year() {
			to = time.Date(from.Year(), time.January, 1, 0, 0, 0, 0, time.UTC)
		}
		if year := to.Year(); year < 0 || year > 9999 || step*(year-start.Year()) > maxWalkYears {
			return arrival{}, sdk.NotCovered("the walk would go on into the year %d", year)
		}
		off, worked, err := fn.cross(ctx, &a, from, to)
		if err != nil {
			return arrival{}, err
		}
		a.Skipped, at, left = append(a.Skipped, off...), to, left-worked
	}
	if more := len(a.Notes) - maxWalkNotes; more > 0 {
		a.Notes = append(a.Notes[:maxWalkNotes], fmt.Sprintf("%d more notes are left out; %s gives them.", more, Capability))
	}
	return a, nil
}

// cross moves a over the days between from and to, inclusive. It returns their
// holidays in that order, and how many of them are worked.
func (fn calendarFunc) cross(ctx context.Context, a *arrival, from, to time.Time) (off []Day, worked int, err error) {
	a.Date, a.Day = to.Format(time.DateOnly), nil
	q := Query{Region: a.Region, StartDate: min(from.Format(time.DateOnly), a.Date), EndDate: max(from.Format(time.DateOnly), a.Date)}
	if err := ctx.Err(); err != nil {
		return nil, 0, err
	}
	c, err := fn(ctx, q)
	switch {
	case err != nil:
		return nil, 0, err
	case len(c.UnpublishedYears) > 0:
		return nil, 0, sdk.NotCovered("the holidays of %s in %d are not published", q.Region, c.UnpublishedYears[0])
	case c.WorkingDays == nil:
		c.WorkingDays = new(q.count(c))
	case *c.WorkingDays < 0 || *c.WorkingDays > q.length():
		return nil, 0, fmt.Errorf("the calendar counts %d working days from %s to %s", *c.WorkingDays, q.StartDate, q.EndDate)
	}
	for _, day := range q.Within(c.Days) {
		if day.Date == a.Date {
			a.Day = &day
		}
		if day.IsOffDay {
			off = append(off, day)
		}
	}
	if to.Before(from) {
		slices.Reverse(off)
	}
	a.Provisional = a.Provisional || c.Provisional
	a.Sources, a.Notes = appendNew(a.Sources, c.Sources), appendNew(a.Notes, c.Notes)
	return off, *c.WorkingDays, nil
}

func appendNew(list, more []string) []string {
	for _, text := range more {
		if !slices.Contains(list, text) {
			list = append(list, text)
		}
	}
	return list
}
