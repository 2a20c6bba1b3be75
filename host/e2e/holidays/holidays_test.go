// Package holidays_test asks a host with the default configuration about holidays and working days.
package holidays_test

import (
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/harness"
	"github.com/caphost/caphost/host/internal/harness/must"
	"github.com/caphost/caphost/sdk/holiday"
)

// Property tests repeat from run to run, unless -rapid.seed says otherwise.
func init() { _ = flag.Set("rapid.seed", "1") }

const bothProviders = `
plugin "holiday-cn" {
  settings { refresh_interval = "0s" }
}
plugin "holiday-world" {}` + harness.Everyone

func span(region, start, end string) string {
	return fmt.Sprintf(`{"region":%q,"start_date":%q,"end_date":%q}`, region, start, end)
}

func move(region, date string, add int) string {
	return fmt.Sprintf(`{"region":%q,"date":%q,"add":%d}`, region, date, add)
}

func calendar(t testing.TB, c harness.Client, region, start, end string) holiday.Calendar {
	t.Helper()
	return must.Decode[holiday.Calendar](t, c.Expect("", harness.HTTP, holiday.Capability, span(region, start, end)).Result)
}

type arrival struct {
	Date         string
	IsWorkingDay bool `json:"is_working_day"`
	Skipped      []holiday.Day
	Provisional  bool
}

func TestTheDefaultConfiguration(t *testing.T) {
	t.Parallel()
	client := harness.Start(t, must.Read(t, harness.Root(), "plugins.hcl"),
		"CAPHOST_ADMIN__LISTEN=127.0.0.1:0", "CAPHOST_PLUGIN__HOLIDAY_CN__SETTINGS__REFRESH_INTERVAL=0s").Client()
	for _, c := range []struct{ region, start, end, want string }{
		{"CN", "2026-10-07", "2026-10-10", "10-07 holiday, 10-10 makeup_workday, 3 working, [Saturday Sunday]"},
		{"US", "2026-07-01", "2026-07-07", "07-03 observed, 07-04 holiday, 4 working, [Saturday Sunday]"},
		{"de-by", "2026-01-01", "2026-01-09", "01-01 holiday, 01-06 holiday, 5 working, [Saturday Sunday]"},
		{"JP", "2026-05-01", "2026-05-08", "05-03 holiday, 05-04 holiday, 05-05 holiday, 05-06 observed, 3 working, [Saturday Sunday]"},
		{"CA-QC", "2026-06-22", "2026-06-26", "06-24 holiday, 4 working, [Saturday Sunday]"},
		{"BR", "2026-11-15", "2026-11-20", "11-15 holiday, 11-20 holiday, 4 working, [Saturday Sunday]"},
		{"IR", "2026-11-19", "2026-11-22", "3 working, [Friday]"},
	} {
		got, answer := "", calendar(t, client, c.region, c.start, c.end)
		for _, day := range answer.Days {
			got += fmt.Sprint(day.Date[5:], " ", day.Kind, ", ")
		}
		if got += fmt.Sprint(*answer.WorkingDays, " working, ", answer.Weekend); got != c.want {
			t.Errorf("%s: %s", c.region, got)
		}
	}
	for _, c := range []struct {
		arguments string
		code      call.Code
		want      string
	}{
		{move("CN", "2026-09-30", 3), "", `"date":"2026-10-10","is_working_day":true,"day":{"date":"2026-10-10","name":"国庆节"`},
		{move("cn", "2026-10-10", -3), "", `"date":"2026-09-30","is_working_day":true,"skipped":[{"date":"2026-10-07"`},
		{`{"region":"CN","date":"2026-10-01"}`, "", `"date":"2026-10-01","is_working_day":false`},
		{move("CN", "2027-12-20", 1), "", `"skipped":[],"provisional":false`},
		{move("CN", "2027-12-30", 1), "", `"date":"2027-12-31","is_working_day":true,"skipped":[],"provisional":true`},
		{move("CN", "2027-12-30", 2), call.NotCovered, "cover 2007 to 2027"},
		{move("CN", "2007-01-04", -5), call.NotCovered, "CN in 2006 are not published"},
		{move("US", "2035-12-31", 1), call.NotCovered, "from 2001 to 2035"},
		{move("IL", "2026-01-01", 1), "", `"date":"2026-01-04"`},
		{move("US", "2020-01-01", 2500), "", `"date":"2029-12-`},
		{move("US", "2020-01-01", 2501), call.InvalidArgument, "2500"},
		{move("US", "2026-02-30", 1), call.InvalidArgument, "real date"},
	} {
		for _, via := range []harness.Transport{harness.HTTP, harness.MCP202607} {
			if a := client.Expect(c.code, via, "working_days", c.arguments); !strings.Contains(string(a.Result)+a.Message, c.want) {
				t.Errorf("%s over %s: want %s in %s", c.arguments, via, c.want, a)
			}
		}
	}
	for _, c := range []struct {
		region string
		code   call.Code
		want   string
	}{
		{"UK", call.NotCovered, "use GB"}, {"China", call.InvalidArgument, "use CN"},
		{"Bavaria", call.InvalidArgument, "use DE-BY"}, {"中国", call.InvalidArgument, "use CN"},
	} {
		for capability, arguments := range map[string]string{holiday.Capability: span(c.region, "2026-01-01", "2026-01-31"), "working_days": move(c.region, "2026-01-01", 1)} {
			if a := client.Expect(c.code, harness.HTTP, capability, arguments); !strings.Contains(a.Message, c.want) {
				t.Errorf("%s %s gives %q", capability, c.region, a.Message)
			}
		}
	}
}

func TestWorkingDaysAgreesWithPublicHoliday(t *testing.T) {
	t.Parallel()
	client := harness.Start(t, bothProviders).Client()
	// Among them are make-up workdays, estimated dates, and weekends that differ, are split or have moved.
	regions := rapid.SampledFrom(strings.Fields("CN RU HU TW AE SA MY-01 BN IR HK US DE-BY JP IN NP"))
	rapid.Check(t, func(r *rapid.T) {
		region := regions.Draw(r, "region")
		start := time.Date(rapid.IntRange(2012, 2025).Draw(r, "year"), 1, rapid.IntRange(1, 365).Draw(r, "day"), 0, 0, 0, 0, time.UTC)
		add := rapid.IntRange(-300, 300).Draw(r, "add")
		got := must.Decode[arrival](t, client.Expect("", harness.HTTP, "working_days", move(region, start.Format(time.DateOnly), add)).Result)

		step := max(-1, min(1, add))
		next := start.AddDate(0, 0, step).Format(time.DateOnly)
		c := calendar(t, client, region, min(next, got.Date), max(next, got.Date))
		isWorked := func(day time.Time) bool {
			date, weekend := day.Format(time.DateOnly), c.Weekend
			if i := slices.IndexFunc(c.Days, func(d holiday.Day) bool { return d.Date == date }); i >= 0 {
				return !c.Days[i].IsOffDay
			}
			for _, change := range c.WeekendChanges {
				if change.From <= date {
					weekend = change.Weekend
				}
			}
			return !slices.Contains(weekend, day.Weekday().String())
		}
		at := start
		for left := add; left != 0; {
			if at = at.AddDate(0, 0, step); isWorked(at) {
				left -= step
			}
		}
		if at.Format(time.DateOnly) != got.Date || got.IsWorkingDay != isWorked(at) || got.Provisional != c.Provisional || add != 0 && *c.WorkingDays != add*step {
			r.Fatalf("got %+v; by %+v it is %v", got, c, at)
		}
		skipped := slices.DeleteFunc(c.Days, func(d holiday.Day) bool { return !d.IsOffDay || add == 0 })
		if add < 0 {
			slices.Reverse(skipped)
		}
		if !slices.EqualFunc(got.Skipped, skipped, func(a, b holiday.Day) bool { return a.Date == b.Date && a.Name == b.Name }) {
			r.Fatalf("it skipped %v, and the holidays are %v", got.Skipped, skipped)
		}
	})
}
