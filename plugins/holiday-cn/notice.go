package holidaycn

import (
	_ "embed"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/caphost/caphost/sdk/holiday"
)

// firstYear is the year of the earliest notice.
const firstYear = 2007

//go:embed notices.txt
var table string

// notice is what the State Council announced for one year, with amendments.
// It may reach back into the December before.
type notice struct {
	papers []string
	days   []holiday.Day
}

// builtIn reads the table. Only the tests can find a mistake in it.
func builtIn() map[int]*notice {
	notices := map[int]*notice{}
	var year int
	date := func(monthDay string) time.Time {
		t, _ := time.Parse(time.DateOnly, fmt.Sprintf("%d-%s", year, monthDay))
		if t.Month() == time.December {
			return t.AddDate(-1, 0, 0)
		}
		return t
	}
	for line := range strings.Lines(table) {
		words := strings.Fields(line)
		switch {
		case len(words) == 0 || line[0] == '#':
		case line[0] != ' ':
			year, _ = strconv.Atoi(words[0])
			notices[year] = &notice{papers: words[1:]}
		default:
			for _, word := range words[1:] {
				span, worked := strings.CutPrefix(word, "+")
				ends := strings.Split(span, "..")
				for t, last := date(ends[0]), date(ends[len(ends)-1]); !t.After(last); t = t.AddDate(0, 0, 1) {
					notices[year].add(t.Format(time.DateOnly), words[0], !worked)
				}
			}
		}
	}
	for year, n := range notices {
		n.markStatutory(year)
	}
	return notices
}

func (n *notice) add(date, name string, off bool) {
	kind := holiday.KindMakeupWorkday
	if off {
		kind = holiday.KindHoliday
	}
	n.days = append(n.days, holiday.Day{Date: date, Name: name, NameEn: english(name), Kind: kind, IsOffDay: off})
}

// markStatutory says of each day off whether it is statutory. It says nothing
// when the year's festivals are unknown, or when the notice withholds a day
// that the regulation grants: then the regulation has changed since.
func (n *notice) markStatutory(year int) {
	dates := statutoryDates(year)
	withheld := func(date string) bool {
		return !slices.ContainsFunc(n.days, func(d holiday.Day) bool { return d.Date == date && d.IsOffDay })
	}
	if dates == nil || slices.ContainsFunc(dates, withheld) {
		return
	}
	for i, day := range n.days {
		if day.IsOffDay {
			n.days[i].Statutory = new(slices.Contains(dates, day.Date))
		}
	}
}

// english names the festivals that a notice's heading mentions, in one order
// and spelling however the notice has them.
func english(name string) string {
	var names []string
	for _, festival := range [...]struct{ sign, name string }{
		{"元旦", "New Year's Day"},
		{"春节", "Spring Festival"},
		{"清明", "Qingming Festival"},
		{"五一", "Labour Day"},
		{"劳动", "Labour Day"},
		{"端午", "Dragon Boat Festival"},
		{"抗日战争", "Victory Day"},
		{"十一", "National Day"},
		{"国庆", "National Day"},
		{"中秋", "Mid-Autumn Festival"},
	} {
		if strings.Contains(name, festival.sign) {
			names = append(names, festival.name)
		}
	}
	return strings.Join(slices.Compact(names), " and ")
}
