package holidaycn

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/caphost/caphost/sdk"
	"github.com/caphost/caphost/sdk/holiday"
	"github.com/caphost/caphost/sdk/hosting/testenv"
	"github.com/caphost/caphost/sdk/sdktest"
)

var offline = sdktest.Settings(map[string]any{"refresh_interval": "0s"})

func query(start, end string) holiday.Query {
	return holiday.Query{Region: "CN", StartDate: start, EndDate: end}
}

func ask(t *testing.T, c *calendar, start, end string) holiday.Calendar {
	t.Helper()
	got, err := c.answer(query(start, end), func(int) {})
	if err != nil {
		t.Fatalf("%s to %s: %v", start, end, err)
	}
	return got
}

func TestConforms(t *testing.T) { sdktest.Check(t, Plugin(), offline) }

func TestNationalDay2026(t *testing.T) {
	p := sdktest.Start(t, Plugin(), offline)
	var got json.RawMessage
	if err := p.Call(holiday.Capability, holiday.Query{Region: "cn", StartDate: "2026-10-03", EndDate: "2026-10-10"}, &got); err != nil {
		t.Fatal(err)
	}
	var days string
	for day := 3; day <= 7; day++ {
		days += fmt.Sprintf(`{"date":"2026-10-%02d","name":"国庆节","name_en":"National Day","kind":"holiday","is_off_day":true,"statutory":%t},`, day, day == 3)
	}
	want := `{"region":"CN","days":[` + days + `{"date":"2026-10-10","name":"国庆节","name_en":"National Day","kind":"makeup_workday","is_off_day":false}],` +
		`"working_days":3,"unpublished_years":[],"sources":["https://www.gov.cn/zhengce/zhengceku/202511/content_7047091.htm"],"weekend":["Saturday","Sunday"]}`
	if string(got) != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	for _, q := range []holiday.Query{
		{Region: "HK", StartDate: "2026-01-01", EndDate: "2026-01-01"},
		{Region: "CN-XJ", StartDate: "2026-01-01", EndDate: "2026-01-01"},
		query("2000-01-01", "2006-11-30"), query("2028-01-01", "2030-12-31"),
	} {
		if e, ok := errors.AsType[*sdk.Error](p.Call(holiday.Capability, q, &got)); !ok || e.Kind != sdk.KindNotCovered {
			t.Errorf("%v gave %v, want not_covered", q, e)
		}
	}
}

func TestEveryDayEqualsTheDataSet(t *testing.T) {
	type entry struct {
		Name, Date string
		IsOffDay   bool
	}
	c, listed := newCalendar(builtIn()), map[string]entry{}
	for year := firstYear; year <= 2027; year++ {
		text, err := os.ReadFile(testenv.Corpus(t, "holiday-cn", fmt.Sprint(year, ".json")))
		if err != nil {
			t.Fatal(err)
		}
		var file struct {
			Papers []string
			Days   []entry
		}
		if err := json.Unmarshal(text, &file); err != nil {
			t.Fatal(err)
		}
		for _, day := range file.Days {
			listed[day.Date] = day
		}
		if got := ask(t, c, fmt.Sprint(year, "-06-01"), fmt.Sprint(year, "-06-01")).Sources; !slices.Equal(got, file.Papers) {
			t.Errorf("%d has the sources %v, want %v", year, got, file.Papers)
		}
		if _, err := readFile(year, text, c.notices[year]); err != nil {
			t.Errorf("a refresh would refuse the real file of %d: %v", year, err)
		}
	}
	for day := time.Date(2006, 12, 1, 0, 0, 0, 0, time.UTC); day.Year() <= 2027; day = day.AddDate(0, 0, 1) {
		date := day.Format(time.DateOnly)
		answer := ask(t, c, date, date)
		var got, want []entry
		for _, d := range answer.Days {
			got = append(got, entry{d.Name, d.Date, d.IsOffDay})
		}
		worked := day.Weekday() != time.Saturday && day.Weekday() != time.Sunday
		if e, ok := listed[date]; ok {
			want, worked = []entry{e}, !e.IsOffDay
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s is %v, want %v", date, got, want)
		}
		if day.Year() >= firstYear && (*answer.WorkingDays == 1) != worked {
			t.Errorf("%s counts as %d working days", date, *answer.WorkingDays)
		}
	}
}

func TestTraps(t *testing.T) {
	c := newCalendar(builtIn())
	for _, want := range []struct{ why, start, end, summary string }{
		{"December is in the next year's notice", "2018-12-28", "2018-12-31", "+12-29 12-30 12-31 working=2 sources=3"},
		{"a December that the next notice leaves alone", "2026-12-28", "2026-12-31", "working=4 sources=1"},
		{"the December before the first notice", "2006-12-29", "2007-01-01", "+12-30 +12-31 01-01 unpublished=[2006] sources=1"},
		{"the end of the last December", "2027-12-27", "2027-12-31", "working=5 provisional sources=1"},
		{"the start of the last December", "2027-12-01", "2027-12-20", "working=14 sources=1"},
		{"into a year with no notice", "2027-12-31", "2029-01-05", "unpublished=[2028 2029] provisional sources=1"},
		{"the amendment of 2020, and a Monday that counts once", "2020-01-31", "2020-02-04", "01-31 02-01 02-02 +02-03 working=2 sources=2"},
		{"the amendment of 2019", "2019-04-28", "2019-05-05", "+04-28 05-01 05-02 05-03 05-04 +05-05 working=4 sources=2"},
		{"the amendment of 2015", "2015-09-03", "2015-09-06", "09-03 09-04 09-05 +09-06 working=1 sources=2"},
		{"a weekend that only adjoins a holiday", "2024-06-07", "2024-06-11", "06-10 working=2 sources=1"},
		{"a make-up day that other data sets lack", "2013-10-12", "2013-10-13", "+10-12 working=1 sources=1"},
	} {
		got := ask(t, c, want.start, want.end)
		var words []string
		for _, day := range got.Days {
			words = append(words, map[bool]string{false: "+"}[day.IsOffDay]+day.Date[5:])
		}
		if got.WorkingDays != nil {
			words = append(words, fmt.Sprint("working=", *got.WorkingDays))
		}
		if got.UnpublishedYears != nil {
			words = append(words, fmt.Sprint("unpublished=", got.UnpublishedYears))
		}
		if got.Provisional {
			words = append(words, "provisional")
		}
		if summary := fmt.Sprint(strings.Join(words, " "), " sources=", len(got.Sources)); summary != want.summary {
			t.Errorf("%s: got %q, want %q", want.why, summary, want.summary)
		}
	}
}

func TestEnglishNamesDoNotVary(t *testing.T) {
	c := newCalendar(builtIn())
	for date, want := range map[string]string{
		"2007-05-01": "Labour Day", "2008-05-01": "Labour Day", "2026-05-01": "Labour Day", "2007-10-01": "National Day",
		"2020-10-01": "National Day and Mid-Autumn Festival", "2023-10-01": "National Day and Mid-Autumn Festival", "2015-09-03": "Victory Day",
	} {
		if got := ask(t, c, date, date).Days[0].NameEn; got != want {
			t.Errorf("%s is %q, want %q", date, got, want)
		}
	}
	for _, day := range c.days {
		if day.NameEn == "" {
			t.Errorf("%s has no English name", day.Date)
		}
	}
}

func TestStatutoryDays(t *testing.T) {
	c := newCalendar(builtIn())
	exact := map[int]string{
		2007: "01-01 02-18 02-19 02-20 05-01 05-02 05-03 10-01 10-02 10-03",
		2013: "01-01 02-09 02-10 02-11 04-04 05-01 06-12 09-19 10-01 10-02 10-03",
		2015: "01-01 02-19 02-20 02-21 04-05 05-01 06-20 09-27 10-01 10-02 10-03",
		2020: "01-01 01-25 01-26 01-27 04-04 05-01 06-25 10-01 10-02 10-03",
		2025: "01-01 01-28 01-29 01-30 01-31 04-04 05-01 05-02 05-31 10-01 10-02 10-03 10-06",
	}
	for year := firstYear; year <= 2027; year++ {
		var got []string
		for _, day := range ask(t, c, fmt.Sprint(year, "-01-01"), fmt.Sprint(year, "-12-31")).Days {
			if (day.Statutory != nil) != day.IsOffDay {
				t.Fatalf("%s: every day off, and no other, says whether it is statutory", day.Date)
			}
			if day.IsOffDay && *day.Statutory {
				got = append(got, day.Date[5:])
			}
		}
		count := 11
		switch {
		case year == 2007, year == 2009, year == 2020: // In the last two, Mid-Autumn fell on a National Day.
			count = 10
		case year >= 2025:
			count = 13
		}
		if want, ok := exact[year]; len(got) != count || ok && strings.Join(got, " ") != want {
			t.Errorf("%d has %v, want %d days %s", year, got, count, want)
		}
	}
}

func BenchmarkAnswer(b *testing.B) {
	c, q := newCalendar(builtIn()), query("2026-10-01", "2026-10-10")
	b.ReportAllocs()
	for b.Loop() {
		if _, err := c.answer(q, nil); err != nil {
			b.Fatal(err)
		}
	}
}
