// Package holiday is the contract of the capabilities public_holiday and
// working_days. Write a function from a [Query] to a [Calendar], and hand it to [Provide].
package holiday

import (
	"context"
	"slices"
	"sort"
	"strings"
	"time"

	"github.com/caphost/caphost/sdk"
)

// Capability is the name that clients call.
const Capability = "public_holiday"

const description = "Lists a region's public holidays and make-up workdays between two dates, and counts its working days. " +
	"Use it to tell whether a date is a day off. Dates that are not listed follow the ordinary week."

// maxYears is how far apart the dates of a query may be.
const maxYears = 10

// Query asks for a region's calendar. By the time that a provider sees it,
// Region is in upper case and the dates are real and in order. Dates in this
// form compare as strings do.
type Query struct {
	Region    string `json:"region" pattern:"^[A-Za-z]{2}(-[A-Za-z0-9]{1,3})?$" doc:"Two-letter ISO 3166-1 country code such as CN or US, or an ISO 3166-2 subdivision code such as DE-BY. Any letter case."`
	StartDate string `json:"start_date" format:"date" doc:"First day of the range, as YYYY-MM-DD."`
	EndDate   string `json:"end_date" format:"date" doc:"Last day of the range, inclusive, as YYYY-MM-DD. Not before start_date, and at most 10 years after it."`
}

// Calendar answers a [Query].
type Calendar struct {
	Region           string   `json:"region" doc:"The region asked for, in upper case."`
	Days             []Day    `json:"days" doc:"The announced days in the range, one entry a date, in date order. Any other date follows the ordinary week."`
	WorkingDays      *int     `json:"working_days,omitempty" doc:"Working days in the range, allowing for weekends, holidays and make-up workdays. Absent when part of the range is unpublished."`
	UnpublishedYears []int    `json:"unpublished_years" doc:"Years in the range whose holidays are not known to this provider. A date in them may be a holiday even though it is not listed."`
	Provisional      bool     `json:"provisional,omitempty" doc:"True when an announcement still to come may change days in the range."`
	Sources          []string `json:"sources" doc:"Where the days come from, such as the addresses of official notices."`
	Notes            []string `json:"notes,omitempty" doc:"What this calendar leaves out. Pass it on to the user where it matters."`
	// A provider that sets Weekend may leave WorkingDays to [Provide].
	Weekend        []string        `json:"weekend,omitempty" enum:"Monday,Tuesday,Wednesday,Thursday,Friday,Saturday,Sunday" doc:"The days of the ordinary week that are not worked, at the start of the range. Absent when the provider does not say."`
	WeekendChanges []WeekendChange `json:"weekend_changes,omitempty" doc:"Changes of the weekend inside the range, in date order. They are rare."`
}

// WeekendChange is a region's move to another weekend.
type WeekendChange struct {
	From    string   `json:"from" format:"date" doc:"The first date on which it holds, as YYYY-MM-DD."`
	Weekend []string `json:"weekend" enum:"Monday,Tuesday,Wednesday,Thursday,Friday,Saturday,Sunday" doc:"The days of the week that are not worked from then on."`
}

// Day is a date that an announcement or a law sets apart.
type Day struct {
	Date      string `json:"date" format:"date" doc:"The date, as YYYY-MM-DD."`
	Name      string `json:"name" doc:"The holiday's name as its source gives it. A make-up workday is named after the holiday that it pays for."`
	NameEn    string `json:"name_en,omitempty" doc:"The name in English, where known."`
	Kind      Kind   `json:"kind" enum:"holiday,observed,makeup_workday" doc:"holiday: a day off. observed: a day off in place of a holiday that fell on a weekend. makeup_workday: a day that is worked, usually on a weekend."`
	IsOffDay  bool   `json:"is_off_day" doc:"True when people are off work, false on a make-up workday."`
	Statutory *bool  `json:"statutory,omitempty" doc:"For holidays in CN: true when the law itself grants the day, false for a rest day moved next to it. Overtime pay differs. Absent where unknown or without meaning."`
	Estimated bool   `json:"estimated,omitempty" doc:"True when the date is only an estimate, as for a lunar feast that depends on a sighting. The real one may be a day or two off."`
}

// Kind says why a [Day] is listed.
type Kind string

// The kinds of [Day].
const (
	KindHoliday       Kind = "holiday"
	KindObserved      Kind = "observed"
	KindMakeupWorkday Kind = "makeup_workday"
)

// Provide offers fn as a provider of public_holiday. It refuses bad ranges
// before fn runs, and fills in the calendar's Region afterwards. For a region
// or a range that it knows nothing of, fn returns [sdk.NotCovered], and the
// next provider is asked. The examples are queries that fn can answer.
//
// It also offers working_days, a call to which runs fn for several short ranges,
// each within one year. That goes by each calendar's WorkingDays or, if there
// is none, by its Days and its Weekend, which is Saturday and Sunday unless set.
func Provide(fn func(context.Context, Query) (Calendar, error), examples ...Query) sdk.Part {
	return sdk.Capability(Capability, description, calendarFunc(fn).list, examples...).Also(workingDays(fn, examples))
}

type calendarFunc func(context.Context, Query) (Calendar, error)

func (fn calendarFunc) list(ctx context.Context, q Query) (Calendar, error) {
	switch start, end := q.dates(); {
	case end.Before(start):
		return Calendar{}, sdk.InvalidArgument("end_date", "must not be before start_date")
	case end.After(start.AddDate(maxYears, 0, 0)):
		return Calendar{}, sdk.InvalidArgument("end_date", "must be at most %d years after start_date; split the range", maxYears)
	}
	q.Region = strings.ToUpper(q.Region)
	c, err := fn(ctx, q)
	if c.Region = q.Region; c.WorkingDays == nil && len(c.Weekend) > 0 && len(c.UnpublishedYears) == 0 {
		c.WorkingDays = new(q.count(c))
	}
	// The SDK would mend these nulls too, at the cost of a second pass.
	c.Days, c.UnpublishedYears, c.Sources = orEmpty(c.Days), orEmpty(c.UnpublishedYears), orEmpty(c.Sources)
	return c, err
}

func orEmpty[T any](list []T) []T {
	if list == nil {
		return []T{}
	}
	return list
}

// Years returns the first and the last year that the range touches.
func (q Query) Years() (first, last int) {
	start, end := q.dates()
	return start.Year(), end.Year()
}

// Within returns the part of days that lies in the range. days must be in
// date order, and shares its memory with the result.
func (q Query) Within(days []Day) []Day {
	days = days[sort.Search(len(days), func(i int) bool { return days[i].Date >= q.StartDate }):]
	n := sort.Search(len(days), func(i int) bool { return days[i].Date > q.EndDate })
	return days[:n:n]
}

// WorkingDays counts the working days of the range in a week that rests on
// Saturday and Sunday. days must be in date order, with one entry a date.
func (q Query) WorkingDays(days []Day) int { return q.countIn(days, usualWeekend) }

var usualWeekend = []string{"Saturday", "Sunday"}

// count is WorkingDays in the calendar's own weeks.
func (q Query) count(c Calendar) (count int) {
	weekend := c.Weekend
	if len(weekend) == 0 {
		weekend = usualWeekend
	}
	for _, change := range c.WeekendChanges {
		if change.From > q.EndDate {
			break
		}
		if change.From > q.StartDate {
			before := Query{StartDate: q.StartDate, EndDate: date(change.From).AddDate(0, 0, -1).Format(time.DateOnly)}
			count, q.StartDate = count+before.countIn(c.Days, weekend), change.From
		}
		weekend = change.Weekend
	}
	return count + q.countIn(c.Days, weekend)
}

func (q Query) countIn(days []Day, weekend []string) (count int) {
	isWorked := func(day time.Weekday) bool { return !slices.Contains(weekend, day.String()) }
	first, length := date(q.StartDate).Weekday(), q.length()
	for i := range 7 {
		if isWorked((first + time.Weekday(i)) % 7) {
			count += (length - i + 6) / 7
		}
	}
	for _, day := range q.Within(days) {
		switch worked := isWorked(date(day.Date).Weekday()); {
		case worked && day.IsOffDay:
			count--
		case !worked && !day.IsOffDay:
			count++
		}
	}
	return count
}

func (q Query) length() int {
	start, end := q.dates()
	return int(end.Sub(start)/(24*time.Hour)) + 1
}

func (q Query) dates() (start, end time.Time) { return date(q.StartDate), date(q.EndDate) }

// date reads a field whose format the host checks.
func date(text string) time.Time {
	t, _ := time.Parse(time.DateOnly, text)
	return t
}
