package holidayworld

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/caphost/caphost/sdk/holiday"
	"github.com/caphost/caphost/sdk/hosting/testenv"
)

// sourceRegion is a line of what testdata/source.py prints.
type sourceRegion struct {
	Version, Country, Subdivision string
	Years                         [2]int
	Names                         map[string][2]string // local and English, by date
	Worked                        string               // a digit for each day from 2001
}

var ownCodes = map[string]string{
	"São Paulo Capital": "SAO", "Augsburg": "AUG", "Andria": "AND", "Barletta": "BAR", "Cesena": "CES",
	"Forli": "FOR", "Pesaro": "PES", "Trani": "TRA", "Urbino": "URB", "South Canterbury": "STC",
}

func (s sourceRegion) code() string {
	if own := ownCodes[s.Subdivision]; own != "" {
		return s.Country + "-" + own
	}
	return strings.TrimSuffix(s.Country+"-"+s.Subdivision, "-")
}

type sourceDay struct {
	date    string
	weekday string
}

func TestEveryDayEqualsTheSource(t *testing.T) {
	cmd := exec.CommandContext(t.Context(), testenv.Var(t, "CAPHOST_PYTHON", `a Python that has the package "holidays"`), "testdata/source.py")
	cmd.Stderr = os.Stderr
	out, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	var days []sourceDay
	for day := time.Date(2001, 1, 1, 0, 0, 0, 0, time.UTC); day.Year() <= 2035; day = day.AddDate(0, 0, 1) {
		days = append(days, sourceDay{day.Format(time.DateOnly), day.Weekday().String()})
	}
	countries, version := index()
	regions, compared := 0, 0
	for decoder := json.NewDecoder(bufio.NewReader(out)); decoder.More(); {
		var s sourceRegion
		if err := decoder.Decode(&s); err != nil || s.Version != version {
			t.Fatalf("the table is from version %s, and the package is %q: %v", version, s.Version, err)
		}
		if s.Country == "CN" {
			continue
		}
		n, err := s.compare(t, days)
		if regions, compared = regions+1, compared+n; err != nil {
			t.Errorf("%s: %v", s.code(), err)
		}
	}
	offered := 0
	for _, read := range countries {
		offered += len(read().regions)
	}
	if err := cmd.Wait(); err != nil || regions != offered || len(countries) < 240 {
		t.Errorf("%d countries; %d regions in the table, and %d in the source: %v", len(countries), offered, regions, err)
	}
	t.Logf("%d countries and territories, %d regions in all, %d days", len(countries), regions, compared)
}

// compare returns the number of days that are covered, or the first that differs.
func (s sourceRegion) compare(t *testing.T, days []sourceDay) (compared int, err error) {
	c, err := holidays(t.Context(), query(s.code(), days[0].date, days[len(days)-1].date))
	if err != nil {
		return 0, err
	}
	first, last := max(2001, s.Years[0]), min(2035, s.Years[1])
	if s.Country == "MH" {
		first = 2020 // The package warns that it lacks the years before.
	}
	if want := 35 - (last - first + 1); len(c.UnpublishedYears) != want {
		return 0, fmt.Errorf("the years %v are not covered, and the source has %d to %d", c.UnpublishedYears, first, last)
	}
	from, before := fmt.Sprint(first), fmt.Sprint(last+1)
	wanted := 0
	for date, names := range s.Names {
		if from < date && date < before && !s.isPlainSunday(names) {
			wanted++
		}
	}
	for i, day := range days {
		if day.date < from || day.date > before {
			continue
		}
		if len(c.WeekendChanges) > 0 && c.WeekendChanges[0].From == day.date {
			c.Weekend, c.WeekendChanges = c.WeekendChanges[0].Weekend, c.WeekendChanges[1:]
		}
		worked := !slices.Contains(c.Weekend, day.weekday)
		if len(c.Days) > 0 && c.Days[0].Date == day.date {
			if worked = !c.Days[0].IsOffDay; !worked {
				if wanted--; !s.agrees(c.Days[0]) {
					return 0, fmt.Errorf("%+v is %q in the source", c.Days[0], s.Names[day.date])
				}
			}
			c.Days = c.Days[1:]
		}
		if compared++; worked != (s.Worked[i] == '1') {
			return 0, fmt.Errorf("%s is worked: %t, and the source says otherwise", day.date, worked)
		}
	}
	if wanted != 0 || len(c.Days) != 0 {
		return 0, fmt.Errorf("%d of the source's holidays are missing, and %d days are out of place", wanted, len(c.Days))
	}
	return compared, nil
}

// The source lists every Sunday for Sweden, and the table leaves that to the weekend.
func (s sourceRegion) isPlainSunday(names [2]string) bool {
	return s.Country == "SE" && names[1] == "Sunday"
}

func (s sourceRegion) agrees(day holiday.Day) bool {
	names, listed := s.Names[day.Date]
	switch marked := strings.Contains(names[1], "estimated)"); {
	case s.Country == "SE":
		return day.NameEn == strings.NewReplacer("; Sunday", "", "Sunday; Whit", "Whit").Replace(names[1])
	case day.Estimated && !marked: // By default, the source does not mark these countries' estimates.
		return listed && slices.Contains([]string{"CI", "PS", "SA"}, s.Country)
	default:
		return day.Name == names[0] && day.NameEn == names[1] && day.Estimated == marked
	}
}
