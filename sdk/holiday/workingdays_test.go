package holiday

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/caphost/caphost/sdk"
	"github.com/caphost/caphost/sdk/sdktest"
)

// The expected walk goes a day at a time, over a calendar with any weekends, holidays and make-up workdays.
func TestAWalkEqualsSteppingThroughTheCalendar(t *testing.T) {
	origin := time.Date(2027, 12, 31, 0, 0, 0, 0, time.UTC)
	spell := func(n int) string { return origin.AddDate(0, 0, n).Format(time.DateOnly) }
	weekends := rapid.SampledFrom([][]string{{"Saturday", "Sunday"}, {"Friday", "Saturday"}, {"Friday", "Sunday"}, {"Friday"}})
	rapid.Check(t, func(t *rapid.T) {
		listed := rapid.MapOf(rapid.IntRange(-40, 40), rapid.Bool()).Draw(t, "off")
		change, doubtful := rapid.IntRange(-40, 40).Draw(t, "change"), rapid.IntRange(-60, 60).Draw(t, "doubtful")
		whole := Calendar{Weekend: weekends.Draw(t, "before"), WeekendChanges: []WeekendChange{{spell(change), weekends.Draw(t, "after")}}}
		for n := -40; n <= 40; n++ {
			if off, ok := listed[n]; ok {
				whole.Days = append(whole.Days, Day{Date: spell(n), IsOffDay: off})
			}
		}
		fn := calendarFunc(func(_ context.Context, q Query) (Calendar, error) {
			if first, last := q.Years(); first != last {
				t.Fatalf("asked for two years: %v", q)
			}
			c := whole
			c.Days, c.Provisional = q.Within(c.Days), q.StartDate <= spell(doubtful) && spell(doubtful) <= q.EndDate
			return c, nil
		})
		works := func(n int) bool {
			if off, ok := listed[n]; ok {
				return !off
			}
			weekend := map[bool][]string{false: whole.Weekend, true: whole.WeekendChanges[0].Weekend}[n >= change]
			return !slices.Contains(weekend, origin.AddDate(0, 0, n).Weekday().String())
		}

		start, add := rapid.IntRange(-30, 30).Draw(t, "start"), rapid.IntRange(-30, 30).Draw(t, "add")
		at, provisional, step := start, add == 0 && start == doubtful, max(-1, min(1, add))
		var skipped []Day
		for left := add; left != 0; {
			if at += step; works(at) {
				left -= step
			} else if listed[at] {
				skipped = append(skipped, Day{Date: spell(at), IsOffDay: true})
			}
			provisional = provisional || at == doubtful
		}
		got, err := fn.walk(context.Background(), move{"XC", spell(start), add})
		_, isListed := listed[at]
		if err != nil || got.Date != spell(at) || got.IsWorkingDay != works(at) || got.Provisional != provisional ||
			!slices.Equal(got.Skipped, skipped) || (got.Day != nil) != isListed {
			t.Fatalf("got %+v, %v; want %s, skipping %v", got, err, spell(at), skipped)
		}
	})
}

func TestAWalkEndsWhateverTheCalendarSays(t *testing.T) {
	for _, c := range []struct {
		calendar Calendar
		from     move
		want     string
		kind     sdk.Kind
	}{
		{Calendar{UnpublishedYears: []int{2028}}, move{"xc", "2027-12-31", 1}, "XC in 2028 are not published", sdk.KindNotCovered},
		{Calendar{WorkingDays: new(0)}, move{"XC", "2026-01-01", 2500}, "into the year 2077", sdk.KindNotCovered},
		{Calendar{}, move{"XC", "9999-12-30", 5}, "into the year 10000", sdk.KindNotCovered},
		{Calendar{}, move{"XC", "0000-01-02", -5}, "into the year -1", sdk.KindNotCovered},
		{Calendar{WorkingDays: new(250)}, move{"XC", "2026-01-01", 1}, "counts 250 working days", ""},
	} {
		_, err := calendarFunc(func(context.Context, Query) (Calendar, error) { return c.calendar, nil }).walk(t.Context(), c.from)
		if e, _ := errors.AsType[*sdk.Error](err); err == nil || !strings.Contains(err.Error(), c.want) || c.kind != "" && (e == nil || e.Kind != c.kind) {
			t.Errorf("%v gave %v, want %s", c.from, err, c.want)
		}
	}
}

// A calendar from before there was a Weekend could only show its own week in its count.
func TestACalendarsOwnCountPrevails(t *testing.T) {
	everyDay := calendarFunc(func(_ context.Context, q Query) (Calendar, error) { return Calendar{WorkingDays: new(q.length())}, nil })
	if got, err := everyDay.walk(t.Context(), move{"XC", "2026-08-14", 1}); err != nil || got.Date != "2026-08-15" {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestAPluginKeepsItsOwnWorkingDays(t *testing.T) {
	type own struct {
		Own bool `json:"own"`
	}
	p := sdktest.Start(t, sdk.New("company",
		Provide(func(context.Context, Query) (Calendar, error) { return Calendar{}, nil }),
		sdk.Capability("working_days", "Counts them in our own way.", func(context.Context, struct{}) (own, error) { return own{true}, nil })))
	var got own
	if err := p.Call("working_days", struct{}{}, &got); err != nil || !got.Own {
		t.Errorf("got %v, %v", got, err)
	}
}
