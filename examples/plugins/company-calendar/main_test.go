package main

import (
	"testing"

	"github.com/caphost/caphost/sdk/holiday"
	"github.com/caphost/caphost/sdk/sdktest"
)

func TestConforms(t *testing.T) { sdktest.Check(t, plugin) }

func TestFoundersDayIsOff(t *testing.T) {
	var got holiday.Calendar
	week := holiday.Query{Region: "xc", StartDate: "2026-08-10", EndDate: "2026-08-16"}
	if err := sdktest.Start(t, plugin).Call(holiday.Capability, week, &got); err != nil {
		t.Fatal(err)
	}
	if len(got.Days) != 1 || *got.WorkingDays != 4 {
		t.Errorf("got %v and %d working days", got.Days, *got.WorkingDays)
	}
}
