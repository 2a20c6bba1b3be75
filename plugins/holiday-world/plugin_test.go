package holidayworld

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/caphost/caphost/sdk"
	"github.com/caphost/caphost/sdk/holiday"
	"github.com/caphost/caphost/sdk/sdktest"
)

func query(region, start, end string) holiday.Query {
	return holiday.Query{Region: region, StartDate: start, EndDate: end}
}

func TestConforms(t *testing.T) {
	sdktest.Check(t, Plugin(), sdktest.Example(holiday.Capability, query("jp", "2026-01-01", "2035-12-31")))
}

func TestDaysOff(t *testing.T) {
	p := sdktest.Start(t, Plugin())
	for _, c := range []struct {
		why     string
		query   holiday.Query
		days    string
		working int
	}{
		{"New Year is observed in the year before", query("us", "2027-12-27", "2027-12-31"), "12-31 observed", 4},
		{"a country lacks its states' days", query("DE", "2026-01-01", "2026-01-09"), "01-01 holiday", 6},
		{"a day between two holidays", query("JP", "2026-09-21", "2026-09-25"), "09-21 holiday, 09-22 holiday, 09-23 holiday", 2},
		{"two holidays on one date count once", query("AT", "2008-04-28", "2008-05-02"), "05-01 holiday", 4},
		{"Christmas and Boxing Day on a weekend", query("GB", "2027-12-24", "2027-12-31"), "12-25 holiday, 12-26 holiday, 12-27 observed, 12-28 observed", 4},
	} {
		var got holiday.Calendar
		if err := p.Call(holiday.Capability, c.query, &got); err != nil {
			t.Fatalf("%s: %v", c.why, err)
		}
		var days []string
		for _, day := range got.Days {
			days = append(days, fmt.Sprintf("%s %s", day.Date[5:], day.Kind))
		}
		if list := strings.Join(days, ", "); list != c.days || *got.WorkingDays != c.working {
			t.Errorf("%s: got %s and %d working days, want %s and %d", c.why, list, *got.WorkingDays, c.days, c.working)
		}
	}
}

func TestNoGuessing(t *testing.T) {
	queries := []holiday.Query{query("DE-BY", "2017-01-01", "2017-12-31"), query("US", "2036-01-01", "2036-12-31")}
	for _, region := range strings.Fields("CN MX AR NZ LU CH CA NL SE AU AU-NSW DE-BE DE-MV US-CA GB-SCT ZZ") {
		queries = append(queries, query(region, "2026-01-01", "2026-12-31"))
	}
	for _, q := range queries {
		_, err := holidays(t.Context(), q)
		if e, ok := errors.AsType[*sdk.Error](err); !ok || e.Kind != sdk.KindNotCovered {
			t.Errorf("%v gave %v, want not_covered", q, err)
		}
	}
}

func TestEdgesOfTheCoveredYears(t *testing.T) {
	early, _ := holidays(t.Context(), query("DE-BY", "2017-12-01", "2018-01-02"))
	if !slices.Equal(early.UnpublishedYears, []int{2017}) || early.WorkingDays != nil || len(early.Days) != 1 || early.Provisional {
		t.Errorf("a range that begins too early gave %+v", early)
	}
	late, _ := holidays(t.Context(), query("US", "2030-01-01", "2030-01-31"))
	if !late.Provisional || late.WorkingDays == nil || len(late.Notes) != 1 {
		t.Errorf("a distant year gave %+v, want it provisional, counted and with the note on closures", late)
	}
}
