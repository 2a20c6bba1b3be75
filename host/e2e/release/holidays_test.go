package release

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/caphost/caphost/host/internal/harness"
	"github.com/caphost/caphost/host/internal/harness/must"
	"github.com/caphost/caphost/sdk/holiday"
)

const releasedRegions = "AT AU-ACT AU-NT AU-TAS AU-VIC AU-WA BE CY CZ DE DE-BB DE-BW DE-BY DE-HB DE-HE DE-HH DE-NI DE-NW DE-RP DE-SH DE-SL " +
	"DE-SN DE-ST DE-TH EE ES FI FR GB GB-ENG HR IE IT JP LT MT NC NO PL PT RO SI US"

func TestTheReleasesRegionsKeepTheirYearsAndTheirWeekdaysOff(t *testing.T) {
	t.Parallel()
	const config = `plugin "holiday-world" {}` + harness.Everyone
	released := harness.NewReleased(t, config)
	released.Start()
	then, now := released.Client(), harness.Start(t, config).Client()
	for region := range strings.FieldsSeq(releasedRegions) {
		for _, year := range []int{2007, 2017, 2027} {
			ask := func(c harness.Client, region string) (harness.Answer, holiday.Calendar) {
				a, err := c.Try(harness.HTTP, holiday.Capability, fmt.Sprintf(`{"region":%q,"start_date":"%d-01-01","end_date":"%d-12-31"}`, region, year, year+9))
				must.Succeed(t, err)
				if a.Result == nil {
					return a, holiday.Calendar{}
				}
				return a, must.Decode[holiday.Calendar](t, a.Result)
			}
			before, old := ask(then, region)
			if before.Result == nil && year < 2027 {
				continue
			}
			after, today := ask(now, region)
			if before.Result == nil || after.Result == nil || slices.ContainsFunc(today.UnpublishedYears, func(y int) bool { return !slices.Contains(old.UnpublishedYears, y) }) {
				t.Fatalf("%s from %d was %s, and is %s", region, year, before, after)
			}
			if region == "GB" { // It stood for England and Wales.
				_, today = ask(now, "GB-ENG")
			}
			if want, got := weekdaysOff(old, nil), weekdaysOff(today, old.UnpublishedYears); !slices.Equal(got, want) {
				t.Errorf("%s from %d had\n%v, and has\n%v", region, year, want, got)
			}
		}
	}
}

func weekdaysOff(c holiday.Calendar, without []int) (dates []string) {
	for _, day := range c.Days {
		t := must.Get(time.Parse(time.DateOnly, day.Date))
		if t.Weekday() != time.Saturday && t.Weekday() != time.Sunday && !slices.Contains(without, t.Year()) {
			dates = append(dates, day.Date)
		}
	}
	return dates
}

func TestAReleasedCalendarGainsWorkingDaysWhenItIsBuiltAgain(t *testing.T) {
	t.Parallel()
	harness.Released(t, "examples/plugins/company-calendar") // It skips the test without the history.
	dir := t.TempDir()
	source, program := filepath.Join(dir, "main.go"), filepath.Join(dir, "calendar.exe")
	must.Succeed(t, os.WriteFile(source, must.Get(exec.Command("git", "show", "923a272:examples/plugins/company-calendar/main.go").Output()), 0o644))
	if out, err := exec.Command("go", "build", "-o", program, source).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	c := harness.Start(t, fmt.Sprintf("plugin \"holiday-world\" {}\nplugin \"company-calendar\" { command = [%q] }", program)+harness.Everyone).Client()
	a := c.Expect("", harness.HTTP, "working_days", `{"region":"XC","date":"2026-08-13","add":1}`)
	if got := string(a.Result); !strings.Contains(got, `"date":"2026-08-17"`) || !strings.Contains(got, "Founders' Day") {
		t.Errorf("got %s", got)
	}
}
