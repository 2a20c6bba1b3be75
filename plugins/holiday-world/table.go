package holidayworld

import (
	_ "embed"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/caphost/caphost/sdk/holiday"
)

//go:generate python3 generate.py

// table is lines of fields, with tabs between them. Only the tests can find a mistake in it.
//
//	version  of the package that it is derived from
//	country  code, first year, last year, last year that is not provisional
//	part     code (none if it cannot be asked for), the region that it lies in, what notes call it
//
// The lines after a country or a part say how it differs from the region that it lies in:
//
//	note     text
//	others   the categories of holiday that are left out
//	weekend  first date, names of days
//	without  dates
//	KIND     name, name in English unless it is the same, dates
//
// KIND is a [holiday.Kind], with "?" after it if the dates are estimates. A date
// is YYMMDD, and YYMMDD-YY is that day of every year up to the second.
//
//go:embed table.txt
var table string

// country is all that is known of one. It is immutable.
type country struct {
	first, last, settled int
	others               string
	labels               []holiday.Day // without dates
	regions              map[string]*region
}

type region struct {
	name     string
	notes    []string
	weekends []holiday.WeekendChange // in order, from the first day covered
	days     []entry                 // in order
	parts    []*region
}

// entry is small, as there are almost half a million.
type entry struct {
	day   dayNumber
	label uint16
}

// dayNumber counts days from 1970.
type dayNumber uint16

func numberOf(year int, month time.Month, day int) dayNumber {
	return dayNumber(time.Date(year, month, day, 0, 0, 0, 0, time.UTC).Unix() / 86400)
}

func (n dayNumber) String() string { return time.Unix(int64(n)*86400, 0).UTC().Format(time.DateOnly) }

// index finds each country's lines, which are read at the first call about it.
var index = sync.OnceValues(func() (countries map[string]func() *country, version string) {
	sections := strings.Split(table, "\ncountry\t")
	countries = map[string]func() *country{}
	for _, section := range sections[1:] {
		countries[section[:2]] = sync.OnceValue(func() *country { return readCountry(section) })
	}
	_, version, _ = strings.Cut(sections[0], "\nversion\t")
	return countries, strings.TrimSpace(version)
})

func readCountry(section string) *country {
	var blocks [][][]string
	for line := range strings.Lines(section) {
		fields := strings.Split(strings.TrimRight(line, "\r\n"), "\t")
		if blocks == nil || fields[0] == "part" {
			blocks = append(blocks, nil)
		}
		blocks[len(blocks)-1] = append(blocks[len(blocks)-1], fields)
	}
	head := blocks[0][0]
	c := &country{first: number(head[1]), last: number(head[2]), settled: number(head[3]), regions: map[string]*region{}}
	c.regions[head[0]] = c.readRegion(head[0], new(region), blocks[0][1:])
	for _, block := range blocks[1:] {
		code, parent := block[0][1], c.regions[block[0][2]]
		r := c.readRegion(block[0][3], parent, block[1:])
		if parent.parts = append(parent.parts, r); code != "" {
			c.regions[code] = r
		}
	}
	return c
}

func (c *country) readRegion(name string, parent *region, lines [][]string) *region {
	r := &region{name: name}
	labels := make(map[dayNumber]uint16, len(parent.days))
	for _, e := range parent.days {
		labels[e.day] = e.label
	}
	for _, fields := range lines {
		switch fields[0] {
		case "note":
			r.notes = append(r.notes, fields[1])
		case "others":
			c.others = fields[1]
		case "weekend":
			r.weekends = append(r.weekends, holiday.WeekendChange{From: dates(fields[1])[0].String(), Weekend: strings.Fields(fields[2])})
		case "without":
			for _, day := range dates(fields[1]) {
				delete(labels, day)
			}
		default:
			for _, day := range dates(fields[3]) {
				labels[day] = uint16(len(c.labels))
			}
			c.labels = append(c.labels, label(fields[0], fields[1], fields[2]))
		}
	}
	if r.weekends == nil {
		r.weekends = parent.weekends
	}
	r.days = make([]entry, 0, len(labels))
	for _, day := range slices.Sorted(maps.Keys(labels)) {
		r.days = append(r.days, entry{day, labels[day]})
	}
	return r
}

func label(kind, name, english string) holiday.Day {
	kind, estimated := strings.CutSuffix(kind, "?")
	if english == "" {
		english = name
	}
	return holiday.Day{
		Name: name, NameEn: english, Kind: holiday.Kind(kind),
		IsOffDay: holiday.Kind(kind) != holiday.KindMakeupWorkday, Estimated: estimated,
	}
}

func dates(text string) (days []dayNumber) {
	for word := range strings.FieldsSeq(text) {
		first, last := number(word[:2]), number(word[:2])
		if len(word) > len("YYMMDD") {
			last = number(word[len("YYMMDD-"):])
		}
		for year := first; year <= last; year++ {
			days = append(days, numberOf(2000+year, time.Month(number(word[2:4])), number(word[4:6])))
		}
	}
	return days
}

func number(digits string) int {
	n, _ := strconv.Atoi(digits)
	return n
}

// between returns the entries from one day to another, inclusive.
func (r *region) between(first, last dayNumber) []entry {
	find := func(day dayNumber) int {
		i, _ := slices.BinarySearchFunc(r.days, day, func(e entry, day dayNumber) int { return int(e.day) - int(day) })
		return i
	}
	return r.days[find(first):find(last+1)]
}
