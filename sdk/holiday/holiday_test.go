package holiday_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/caphost/caphost/sdk"
	"github.com/caphost/caphost/sdk/holiday"
	"github.com/caphost/caphost/sdk/sdktest"
)

func TestEveryProviderGetsCheckedArguments(t *testing.T) {
	p := sdktest.Start(t, sdk.New("echo", holiday.Provide(func(_ context.Context, q holiday.Query) (holiday.Calendar, error) {
		return holiday.Calendar{Notes: []string{q.Region}}, nil
	})))
	for q, want := range map[holiday.Query]string{
		{"de-by", "2026-01-01", "2036-01-01"}: "",
		{"DE-BY", "2026-01-01", "2026-01-01"}: "",
		{"DE-BY", "2026-01-01", "2036-01-02"}: "end_date must be at most 10 years after start_date; split the range",
		{"DE-BY", "2026-01-02", "2026-01-01"}: "end_date must not be before start_date",
		{"DE-BY", "2026-02-30", "2026-03-01"}: `"start_date" must be a real date written YYYY-MM-DD`,
		{"DE-BY", "2026-01-01", "2026-3-1"}:   `"end_date" must be a real date written YYYY-MM-DD`,
		{"China", "2026-01-01", "2026-01-01"}: `"region" must be an ISO 3166 code: use CN (China)`,
	} {
		var got holiday.Calendar
		err := p.Call(holiday.Capability, q, &got)
		if e, ok := errors.AsType[*sdk.Error](err); want != "" && (!ok || e.Kind != sdk.KindInvalidArgument || e.Error() != want) {
			t.Errorf("%v gave %v, want %s", q, err, want)
		}
		if want == "" && (err != nil || got.Region != "DE-BY" || got.Notes[0] != "DE-BY" || got.Days == nil) {
			t.Errorf("%v gave %+v, %v", q, got, err)
		}
	}
}

func TestWorkingDaysEqualsCountingThem(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		origin := time.Date(2027, 12, 1, 0, 0, 0, 0, time.UTC)
		first := rapid.IntRange(0, 99).Draw(t, "first")
		last := rapid.IntRange(first, 99).Draw(t, "last")
		off := rapid.MapOf(rapid.IntRange(0, 99), rapid.Bool()).Draw(t, "off")
		var days []holiday.Day
		want := 0
		for i := range 100 {
			day := origin.AddDate(0, 0, i)
			rests, listed := off[i]
			if listed {
				days = append(days, holiday.Day{Date: day.Format(time.DateOnly), IsOffDay: rests})
			} else {
				rests = day.Weekday() == time.Saturday || day.Weekday() == time.Sunday
			}
			if first <= i && i <= last && !rests {
				want++
			}
		}
		q := holiday.Query{StartDate: origin.AddDate(0, 0, first).Format(time.DateOnly), EndDate: origin.AddDate(0, 0, last).Format(time.DateOnly)}
		if got := q.WorkingDays(days); got != want {
			t.Fatalf("got %d, want %d", got, want)
		}
	})
}

func ExampleQuery_WorkingDays() {
	days := []holiday.Day{{Date: "2026-12-25", Name: "Christmas Day", Kind: holiday.KindHoliday, IsOffDay: true}}
	week := holiday.Query{Region: "IE", StartDate: "2026-12-21", EndDate: "2026-12-27"}
	fmt.Println(week.WorkingDays(days))
	// Output: 4
}

func ExampleProvide() {
	closed := []holiday.Day{{Date: "2026-08-14", Name: "Founders' Day", Kind: holiday.KindHoliday, IsOffDay: true}}
	plugin := sdk.New("company", holiday.Provide(func(_ context.Context, q holiday.Query) (holiday.Calendar, error) {
		if q.Region != "XC" {
			return holiday.Calendar{}, sdk.NotCovered("only XC is covered")
		}
		return holiday.Calendar{Days: q.Within(closed), WorkingDays: new(q.WorkingDays(closed))}, nil
	}, holiday.Query{Region: "XC", StartDate: "2026-08-01", EndDate: "2026-08-31"}))
	fmt.Println(plugin.Name()) // In main, pass it to sdk.Serve.
	// Output: company
}
