package holidaycn

import (
	"slices"
	"time"
)

// festivals are the days that move from year to year, as month*100 + day.
type festivals struct{ spring, qingming, dragonBoat, midAutumn int }

// lunar has an entry for each year from firstYear. The dates were computed
// with github.com/6tail/lunar-go.
var lunar = [...]festivals{
	{218, 405, 619, 925},  // 2007
	{207, 404, 608, 914},  // 2008
	{126, 404, 528, 1003}, // 2009
	{214, 405, 616, 922},  // 2010
	{203, 405, 606, 912},  // 2011
	{123, 404, 623, 930},  // 2012
	{210, 404, 612, 919},  // 2013
	{131, 405, 602, 908},  // 2014
	{219, 405, 620, 927},  // 2015
	{208, 404, 609, 915},  // 2016
	{128, 404, 530, 1004}, // 2017
	{216, 405, 618, 924},  // 2018
	{205, 405, 607, 913},  // 2019
	{125, 404, 625, 1001}, // 2020
	{212, 404, 614, 921},  // 2021
	{201, 405, 603, 910},  // 2022
	{122, 405, 622, 929},  // 2023
	{210, 404, 610, 917},  // 2024
	{129, 404, 531, 1006}, // 2025
	{217, 405, 619, 925},  // 2026
	{206, 405, 609, 915},  // 2027
	{126, 404, 528, 1003}, // 2028
	{213, 404, 616, 922},  // 2029
	{203, 405, 605, 912},  // 2030
	{123, 405, 624, 1001}, // 2031
	{211, 404, 612, 919},  // 2032
	{131, 404, 601, 908},  // 2033
	{219, 405, 620, 927},  // 2034
	{208, 405, 610, 916},  // 2035
	{128, 404, 530, 1004}, // 2036
	{215, 404, 618, 924},  // 2037
	{204, 405, 607, 913},  // 2038
	{124, 405, 527, 1002}, // 2039
	{212, 404, 614, 920},  // 2040
}

// statutoryDates returns the days that the national holiday regulation grants
// to everyone, as revised with effect from 2008, 2014 and 2025. It returns nil
// for a year whose festivals are not in the table.
func statutoryDates(year int) []string {
	if year < firstYear || year >= firstYear+len(lunar) {
		return nil
	}
	var dates []string
	// grant adds count days, which begin offset days after monthDay.
	grant := func(monthDay, offset, count int) {
		for i := range count {
			day := time.Date(year, time.Month(monthDay/100), monthDay%100+offset+i, 0, 0, 0, 0, time.UTC)
			dates = append(dates, day.Format(time.DateOnly))
		}
	}
	const newYear, labour, national = 101, 501, 1001
	moving := lunar[year-firstYear]
	grant(newYear, 0, 1)
	grant(national, 0, 3)
	switch {
	case year < 2008:
		grant(moving.spring, 0, 3)
		grant(labour, 0, 3)
	case year < 2014:
		grant(moving.spring, -1, 3)
		grant(labour, 0, 1)
	case year < 2025:
		grant(moving.spring, 0, 3)
		grant(labour, 0, 1)
	default:
		grant(moving.spring, -1, 4)
		grant(labour, 0, 2)
	}
	if year >= 2008 {
		grant(moving.qingming, 0, 1)
		grant(moving.dragonBoat, 0, 1)
		grant(moving.midAutumn, 0, 1)
	}
	slices.Sort(dates)
	return slices.Compact(dates)
}
