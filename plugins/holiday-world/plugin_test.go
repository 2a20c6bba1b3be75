package holidayworld

import (
	"errors"
	"fmt"
	"runtime"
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
		{"Easter Sunday is listed, and no other", query("SE", "2026-04-04", "2026-04-12"), "04-05 holiday, 04-06 holiday", 4},
		{"a Saturday is worked for a bridge day", query("HU", "2026-01-01", "2026-01-11"), "01-01 holiday, 01-02 holiday, 01-10 makeup_workday", 6},
		{"Friday and Saturday are the weekend", query("IL", "2026-01-02", "2026-01-04"), "", 1},
		{"a state has a weekend of its own", query("MY-03", "2026-01-09", "2026-01-10"), "", 0},
		{"the weekend moves", query("AE", "2021-12-31", "2022-01-07"), "01-01 holiday", 5},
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

func TestAWrongRegionIsToldTheRightCode(t *testing.T) {
	for region, want := range map[string]string{
		"UK": "use GB for", "UK-SCT": "use GB-SCT", "JA": "use JP", "EN-US": "use US for", "TX": "use US-TX", "DE-BAV": "DE-BY", "SG-01": "use SG",
		"CN": "holiday-cn", "CN-BJ": "use CN", "CN-HK": "use HK", "ZZ": "such as US", "ZZ-1": "such as US",
	} {
		_, err := holidays(t.Context(), query(region, "2026-01-01", "2026-12-31"))
		if e, ok := errors.AsType[*sdk.Error](err); !ok || e.Kind != sdk.KindNotCovered || !strings.Contains(e.Message, want) {
			t.Errorf("%s gave %v, want not_covered with %q", region, err, want)
		}
	}
}

func TestWhatADaySays(t *testing.T) {
	for q, want := range map[holiday.Query]string{
		query("KR", "2026-10-09", "2026-10-09"):     "한글날, Hangul Day, estimated false, provisional false",
		query("AU-VIC", "2026-06-08", "2026-06-08"): "King's Birthday, King's Birthday, estimated false, provisional false",
		query("HU", "2026-12-12", "2026-12-12"):     "Karácsony, Christmas Day, estimated false, provisional false",
		query("IN", "2027-03-10", "2027-03-10"):     "Id-ul-Fitr (estimated), estimated true, provisional true",
		query("SA", "2027-03-09", "2027-03-09"):     "(estimated), estimated true, provisional true",
		// The source marks only the first three days of this feast.
		query("SA", "2027-03-14", "2027-03-14"): "Eid al-Fitr Holiday (observed), estimated true, provisional true",
		// The decree that moves Russia's days off in 2026 is not in the source.
		query("RU", "2026-06-12", "2026-06-12"): "День России, Russia Day, estimated false, provisional true",
	} {
		c, err := holidays(t.Context(), q)
		if err != nil || len(c.Days) != 1 {
			t.Fatalf("%v gave %+v, %v", q, c, err)
		}
		if got := fmt.Sprintf("%s, %s, estimated %t, provisional %t", c.Days[0].Name, c.Days[0].NameEn, c.Days[0].Estimated, c.Provisional); !strings.HasSuffix(got, want) {
			t.Errorf("%v gave %s", q, got)
		}
	}
}

func TestNotes(t *testing.T) {
	for q, want := range map[holiday.Query]string{
		query("DE-BY", "2026-08-10", "2026-08-31"): "2026-08-15 (Assumption Day) is a holiday only in some Catholic municipalities, Augsburg (DE-AUG).",
		query("DE-BY", "2026-09-01", "2026-09-30"): "",
		query("DE", "2026-01-01", "2026-01-31"):    "2026-01-06 (Epiphany) is a holiday only in DE-BW, DE-BY, DE-ST.",
		query("GB", "2026-04-06", "2026-04-06"):    "2026-04-06 (Easter Monday) is a holiday only in GB-ENG, GB-NIR, GB-WLS.",
		query("UA", "2026-01-01", "2026-01-31"):    "The source lists no public holiday at all for 2026.",
		query("SE", "2026-12-24", "2026-12-24"):    "left out: bank, de facto, optional.",
	} {
		c, err := holidays(t.Context(), q)
		if got := strings.Join(c.Notes, " "); err != nil || !strings.HasSuffix(got, want) || want == "" && got != "" {
			t.Errorf("%v gave %q, %v", q, got, err)
		}
	}
	if c, _ := holidays(t.Context(), query("IT", "2026-01-01", "2035-12-31")); len(c.Notes) != maxPartNotes+2 || !strings.Contains(c.Notes[maxPartNotes], "later dates") {
		t.Errorf("ten years of Italy gave %d notes", len(c.Notes))
	}
}

func TestTheTableIsSmall(t *testing.T) {
	heap := func() int {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int(stats.HeapAlloc)
	}
	before := heap()
	var all []*country
	for _, section := range strings.Split(table, "\ncountry\t")[1:] {
		all = append(all, readCountry(section))
	}
	grown := heap() - before
	t.Logf("%d countries: %d bytes in the binary, and %d on the heap", len(all), len(table), grown)
	// The heap may reach twice what is live, and the table is in memory too once it has been read.
	if len(table) > 3e6 || 2*grown+len(table) > 15e6 {
		t.Error("that is over 3 MB in the binary, or 15 MB in memory")
	}
	runtime.KeepAlive(all)
}

func TestEdgesOfTheCoveredYears(t *testing.T) {
	p := sdktest.Start(t, Plugin())
	var early, late holiday.Calendar
	if err := errors.Join(p.Call(holiday.Capability, query("ES", "2007-12-01", "2008-01-02"), &early), p.Call(holiday.Capability, query("US", "2035-12-01", "2035-12-31"), &late)); err != nil {
		t.Fatal(err)
	}
	if !slices.Equal(early.UnpublishedYears, []int{2007}) || early.WorkingDays != nil || len(early.Days) != 1 || early.Provisional {
		t.Errorf("a range that begins too early gave %+v", early)
	}
	if !late.Provisional || late.WorkingDays == nil || !strings.Contains(late.Notes[0], "closures") {
		t.Errorf("a distant year gave %+v, want it provisional, counted and with the note on closures", late)
	}
	for _, q := range []holiday.Query{query("US", "2036-01-01", "2036-12-31"), query("US", "1960-01-01", "1969-12-31"), query("LK", "2027-01-01", "2027-01-01")} {
		if _, err := holidays(t.Context(), q); err == nil || !strings.Contains(err.Error(), "is covered from") {
			t.Errorf("%v gave %v", q, err)
		}
	}
}
