// Company-calendar is a second provider of public_holiday: the days on which a
// company is closed. Clients reach it through the tool that they already have.
package main

import (
	"context"

	"github.com/caphost/caphost/sdk"
	"github.com/caphost/caphost/sdk/holiday"
)

// region is one of the codes, XA to XZ, that ISO 3166 leaves for private use.
const region, year = "XC", 2026

// days is in date order.
var days = []holiday.Day{
	{Date: "2026-01-01", Name: "New Year's Day", Kind: holiday.KindHoliday, IsOffDay: true},
	{Date: "2026-08-14", Name: "Founders' Day", Kind: holiday.KindHoliday, IsOffDay: true},
	{Date: "2026-12-05", Name: "Stocktaking", Kind: holiday.KindMakeupWorkday},
	{Date: "2026-12-24", Name: "Winter break", Kind: holiday.KindHoliday, IsOffDay: true},
}

func holidays(_ context.Context, q holiday.Query) (holiday.Calendar, error) {
	if first, last := q.Years(); q.Region != region || first != year || last != year {
		return holiday.Calendar{}, sdk.NotCovered("only %s in %d is covered", region, year)
	}
	return holiday.Calendar{Days: q.Within(days), WorkingDays: new(q.WorkingDays(days))}, nil
}

var plugin = sdk.New("company-calendar",
	holiday.Provide(holidays, holiday.Query{Region: region, StartDate: "2026-08-01", EndDate: "2026-08-31"}))

func main() { sdk.Serve(plugin) }
