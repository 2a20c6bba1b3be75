package console

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/caphost/caphost/host/internal/access"
	"github.com/caphost/caphost/host/internal/audit"
	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/usage"
)

const (
	monthLayout   = "2006-01"
	listedTenants = 200
)

type usageReport struct {
	Month  time.Time
	Tenant string // empty for all
	// Previous and Next are months, and Next is empty for the current one.
	Previous, Next string
	Total          usage.Totals
	Tenants        []*tenantUsage
	// Unlisted counts the tenants that used less than those.
	Unlisted int
	Routes   []usage.Row
	Days     chart
	// BehindSince is set if calls since then may not have been added yet.
	BehindSince call.Time
}

type tenantUsage struct {
	Name    string
	Removed bool
	usage.Totals
	Quota access.Quota
	// Used is what stands against the quota, in the time that When names.
	Used int64
	When string
	days map[string]int64
}

// Tone is the colour of the quota's bar.
func (t *tenantUsage) Tone() string {
	switch {
	case t.Used >= t.Quota.Units:
		return "bad"
	case t.Used >= t.Quota.Units-t.Quota.Units/5:
		return "warn"
	}
	return "main"
}

// monthRows returns the rows of the month that was asked for, or of this one.
func (c *console) monthRows(v *visit) (time.Time, []usage.Row, error) {
	month, err := time.Parse(monthLayout, cmp.Or(v.word("month"), time.Now().In(c.Zone).Format(monthLayout)))
	if err != nil {
		return month, nil, refusal{http.StatusBadRequest, "That is not a month", "Write it as 2026-10."}
	}
	rows, err := c.Store.Usage(v.Context(), usage.Filter{
		Tenant: v.word("tenant"), FirstDay: month.Format(time.DateOnly), LastDay: month.AddDate(0, 1, -1).Format(time.DateOnly),
	})
	return month, rows, err
}

func (c *console) usage(v *visit) (view, error) {
	month, rows, err := c.monthRows(v)
	if err != nil {
		return view{}, err
	}
	now := time.Now().In(c.Zone)
	r := usageReport{Month: month, Tenant: v.word("tenant"), Previous: month.AddDate(0, -1, 0).Format(monthLayout)}
	r.BehindSince = c.Status(v.Context()).Events.UsageBehindSince
	if month.Format(monthLayout) < now.Format(monthLayout) {
		r.Next = month.AddDate(0, 1, 0).Format(monthLayout)
	}

	tenants := map[string]*tenantUsage{}
	for name, t := range c.Invoker.Snapshot().Tenants {
		if r.Tenant == "" || r.Tenant == name {
			tenants[name] = &tenantUsage{Name: name, Quota: t.Quota, days: map[string]int64{}}
		}
	}
	routes, days := map[usage.Key]usage.Totals{}, map[string]int64{}
	for _, row := range rows {
		if tenants[row.Tenant] == nil {
			tenants[row.Tenant] = &tenantUsage{Name: row.Tenant, Removed: true, days: map[string]int64{}}
		}
		tenants[row.Tenant].Add(row.Totals)
		tenants[row.Tenant].days[row.Day] += row.Units
		r.Total.Add(row.Totals)
		days[row.Day] += row.Units
		route := usage.Key{Capability: row.Capability, Provider: row.Provider}
		row.Add(routes[route])
		routes[route] = row.Totals
	}
	r.Tenants = slices.SortedFunc(maps.Values(tenants), func(a, b *tenantUsage) int {
		return cmp.Or(cmp.Compare(b.Units, a.Units), cmp.Compare(a.Name, b.Name))
	})
	r.Tenants, r.Unlisted = r.Tenants[:min(len(tenants), listedTenants)], max(len(tenants)-listedTenants, 0)
	for _, t := range r.Tenants {
		switch {
		case t.Quota.Units == 0:
		case month.Format(monthLayout) == now.Format(monthLayout):
			// The counter, not the totals, is what refuses a call.
			period, _ := t.Quota.Period(now)
			if t.Used, err = c.Store.QuotaUsed(v.Context(), t.Name, period); err != nil {
				return view{}, err
			}
			t.When = map[bool]string{true: "this month", false: "today"}[t.Quota.Monthly]
		case t.Quota.Monthly:
			t.Used, t.When = t.Units, "that month"
		default:
			t.Used, t.When = slices.Max(append(slices.Collect(maps.Values(t.days)), 0)), "on the busiest day"
		}
	}
	for route, totals := range routes {
		r.Routes = append(r.Routes, usage.Row{Key: route, Totals: totals})
	}
	slices.SortFunc(r.Routes, func(a, b usage.Row) int {
		return cmp.Or(cmp.Compare(b.Units, a.Units), cmp.Compare(a.Provider, b.Provider), cmp.Compare(a.Capability, b.Capability))
	})
	r.Days = dayChart(month, r.Tenant, days)
	return view{Template: "usage", Title: "Usage", Section: "usage", Data: r}, nil
}

func dayChart(month time.Time, tenant string, units map[string]int64) chart {
	var slots []slot
	s := series{Name: "Units", Class: "main", outcome: audit.Charged}
	for day := month; day.Month() == month.Month(); day = day.AddDate(0, 0, 1) {
		date := day.Format(time.DateOnly)
		next := slot{Name: day.Format("Jan 2"), tenant: tenant, since: date, until: date}
		if day.Day()%7 == 1 {
			next.Tick = next.Name
		}
		slots, s.values = append(slots, next), append(s.values, float64(units[date]))
	}
	return barChart("Units by day", s.outcome, slots, s)
}

func (c *console) usageCSV(v *visit) (view, error) {
	month, rows, err := c.monthRows(v)
	if err != nil {
		return view{}, err
	}
	name := []string{"usage", month.Format(monthLayout)}
	if v.word("tenant") != "" && len(rows) > 0 {
		name = append(name, rows[0].Tenant)
	}
	v.w.Header().Set("Content-Type", "text/csv; charset=utf-8")
	v.w.Header().Set("Content-Disposition", `attachment; filename="`+strings.Join(name, "-")+`.csv"`)
	_ = usage.WriteCSV(v.w, rows, "") // A browser that has gone cannot be told.
	return view{}, nil
}

func (c *console) hasTenant(name string) bool { return c.Invoker.Snapshot().Tenants[name] != nil }
