package holidayworld

import (
	"github.com/rickar/cal/v2"
	"github.com/rickar/cal/v2/at"
	"github.com/rickar/cal/v2/au"
	"github.com/rickar/cal/v2/be"
	"github.com/rickar/cal/v2/cy"
	"github.com/rickar/cal/v2/cz"
	"github.com/rickar/cal/v2/de"
	"github.com/rickar/cal/v2/ee"
	"github.com/rickar/cal/v2/es"
	"github.com/rickar/cal/v2/fi"
	"github.com/rickar/cal/v2/fr"
	"github.com/rickar/cal/v2/gb"
	"github.com/rickar/cal/v2/hr"
	"github.com/rickar/cal/v2/ie"
	"github.com/rickar/cal/v2/it"
	"github.com/rickar/cal/v2/jp"
	"github.com/rickar/cal/v2/lt"
	"github.com/rickar/cal/v2/mt"
	"github.com/rickar/cal/v2/nc"
	"github.com/rickar/cal/v2/no"
	"github.com/rickar/cal/v2/pl"
	"github.com/rickar/cal/v2/pt"
	"github.com/rickar/cal/v2/ro"
	"github.com/rickar/cal/v2/si"
	"github.com/rickar/cal/v2/us"

	"github.com/caphost/caphost/sdk/holiday"
)

const (
	// lastYear is the last year for which the library's rules have been checked.
	lastYear = 2035
	// lastSettled is the last year whose laws and proclamations were known when
	// the library was released. Later ones follow the rules as they then stood.
	lastSettled = 2027
)

type region struct {
	rules   []*cal.Holiday
	from    int  // the first year for which the rules have been checked
	english bool // whether the library's names are English
	note    string
	days    []holiday.Day
}

// regions lists those whose days off agree with the Python package "holidays"
// on every weekday of the years covered. The library has others, in which it
// misses days or adds some.
func regions() map[string]*region {
	return map[string]*region{
		"AT":     {rules: at.Holidays, from: 2007},
		"AU-ACT": {rules: au.HolidaysACT, from: 2021, english: true},
		"AU-NT":  {rules: au.HolidaysNT, from: 2007, english: true},
		"AU-TAS": {rules: au.HolidaysTAS, from: 2011, english: true},
		"AU-VIC": {rules: au.HolidaysVIC, from: 2009, english: true},
		"AU-WA":  {rules: au.HolidaysWA, from: 2013, english: true},
		"BE":     {rules: be.Holidays, from: 2007},
		"CY":     {rules: cy.Holidays, from: 2007},
		"CZ":     {rules: cz.Holidays, from: 2016},
		"DE":     {rules: de.Holidays, from: 2018, note: "Only the holidays of all states. Ask for a state, such as DE-BY, to get its own too."},
		"DE-BB":  {rules: de.HolidaysBB, from: 2007},
		"DE-BW":  {rules: de.HolidaysBW, from: 2018},
		"DE-BY":  {rules: de.HolidaysBY, from: 2018},
		"DE-HB":  {rules: de.HolidaysHB, from: 2017},
		"DE-HE":  {rules: de.HolidaysHE, from: 2018},
		"DE-HH":  {rules: de.HolidaysHH, from: 2017},
		"DE-NI":  {rules: de.HolidaysNI, from: 2017},
		"DE-NW":  {rules: de.HolidaysNW, from: 2018},
		"DE-RP":  {rules: de.HolidaysRP, from: 2018},
		"DE-SH":  {rules: de.HolidaysSH, from: 2017},
		"DE-SL":  {rules: de.HolidaysSL, from: 2018},
		"DE-SN":  {rules: de.HolidaysSN, from: 2007},
		"DE-ST":  {rules: de.HolidaysST, from: 2007},
		"DE-TH":  {rules: de.HolidaysTH, from: 2007},
		"EE":     {rules: ee.Holidays, from: 2007},
		"ES":     {rules: es.Holidays, from: 2008, note: "National holidays only; each autonomous community adds its own, and may move one that falls on a Sunday."},
		"FI":     {rules: fi.Holidays, from: 2007},
		"FR":     {rules: fr.Holidays, from: 2008, note: "Without the further holidays of Alsace-Moselle and the overseas territories."},
		"GB":     {rules: gb.Holidays, from: 2023, english: true, note: "The bank holidays of England and Wales; Scotland and Northern Ireland differ."},
		"GB-ENG": {rules: gb.Holidays, from: 2023, english: true},
		"HR":     {rules: hr.Holidays, from: 2020},
		"IE":     {rules: ie.Holidays, from: 2012},
		"IT":     {rules: it.Holidays, from: 2012},
		"JP":     {rules: jp.Holidays, from: 2007, english: true},
		"LT":     {rules: lt.Holidays, from: 2019},
		"MT":     {rules: mt.Holidays, from: 2007},
		"NC":     {rules: nc.Holidays, from: 2008},
		"NO":     {rules: no.Holidays, from: 2007},
		"PL":     {rules: pl.Holidays, from: 2019},
		"PT":     {rules: pt.Holidays, from: 2016},
		"RO":     {rules: ro.Holidays, from: 2009},
		"SI":     {rules: si.Holidays, from: 2024},
		"US":     {rules: us.Holidays, from: 2007, english: true, note: "Federal holidays only, without state holidays or one-off federal closures such as 2025-01-09."},
	}
}
