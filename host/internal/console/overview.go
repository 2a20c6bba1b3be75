package console

import (
	"context"
	"math"
	"slices"
	"time"

	"github.com/caphost/caphost/host/internal/audit"
	"github.com/caphost/caphost/host/internal/status"
)

// sumsTimeout is how long a page about the host's state waits for its charts.
const sumsTimeout = 2 * time.Second

// period is a stretch of time up to now.
type period struct {
	Name, Words string
	step        time.Duration
	steps       int
	tick        time.Duration
	tickLayout  string
}

var periods = []period{
	{"1h", "the last hour", time.Minute, 60, 15 * time.Minute, "15:04"},
	{"6h", "the last 6 hours", 5 * time.Minute, 72, 90 * time.Minute, "15:04"},
	{"24h", "the last 24 hours", time.Hour, 24, 6 * time.Hour, "15:04"},
	{"7d", "the last 7 days", 3 * time.Hour, 56, 48 * time.Hour, "Jan 2"},
	{"30d", "the last 30 days", 12 * time.Hour, 60, 7 * 24 * time.Hour, "Jan 2"},
}

func periodOf(v *visit) period {
	return periods[max(slices.IndexFunc(periods, func(p period) bool { return p.Name == v.Form.Get("period") }), 0)]
}

// since is the start of the first step, when the last is the one under way.
func (p period) since() time.Time {
	return time.Now().Truncate(p.step).Add(-time.Duration(p.steps-1) * p.step)
}

// Periods lists the choices.
func (period) Periods() []period { return periods }

// traffic is the figures and charts of a period.
type traffic struct {
	// Missing is set if the store did not answer. The rest of a page can do without it.
	Missing                bool
	Total                  audit.Traffic
	Calls, Errors, Latency chart
}

func (c *console) traffic(v *visit, host status.Host, provider string) traffic {
	if host.Ledger.Unavailable {
		return traffic{Missing: true}
	}
	ctx, cancel := context.WithTimeout(v.Context(), sumsTimeout)
	defer cancel()
	p := periodOf(v)
	since := p.since()
	steps, err := c.Store.Traffic(ctx, provider, since, p.step, p.steps)
	if err != nil {
		c.Log.Debug("the charts have to wait", "error", err) // The ledger reports a store that is away.
		return traffic{Missing: true}
	}
	var t traffic
	slots := make([]slot, len(steps))
	for i, step := range steps {
		t.Total.Add(step)
		start := since.Add(time.Duration(i) * p.step).In(c.Zone)
		end := start.Add(p.step)
		slots[i] = slot{
			Name: start.Format("Jan 2 15:04") + " to " + end.Format("15:04"),
			Link: link("/calls", "provider", provider, "since", start.Format(localTime), "until", end.Format(localTime)),
		}
		if start.Truncate(p.tick).Equal(start) {
			slots[i].Tick = start.Format(p.tickLayout)
		}
	}
	of := func(name, class string, value func(audit.Traffic) float64) series {
		s := series{Name: name, Class: class}
		for _, step := range steps {
			s.values = append(s.values, value(step))
		}
		return s
	}
	quantile := func(q float64) func(audit.Traffic) float64 {
		return func(t audit.Traffic) float64 {
			if d := t.Quantile(q); d > 0 {
				return float64(d) / float64(time.Millisecond)
			}
			return math.NaN()
		}
	}
	bad := []series{of("Failed", "bad", func(t audit.Traffic) float64 { return float64(t.Failed) })}
	if provider == "" { // A refusal belongs to no provider.
		bad = append(bad, of("Refused", "warn", func(t audit.Traffic) float64 { return float64(t.Refused) }))
	}
	t.Calls = barChart("Calls", slots, append([]series{of("Succeeded", "main", func(t audit.Traffic) float64 { return float64(t.Succeeded) })}, bad...)...)
	t.Errors = barChart("Errors", slots, bad...)
	t.Latency = lineChart("Latency", slots, of("Median", "main", quantile(0.5)), of("95th percentile", "second", quantile(0.95)))
	return t
}

func (c *console) overview(v *visit) (view, error) {
	host := c.Status(v.Context())
	data := struct {
		Host      status.Host
		Period    period
		Traffic   traffic
		Providers []provider
	}{host, periodOf(v), c.traffic(v, host, ""), c.providerList(v, host)}
	return view{Template: "overview", Title: "Overview", Section: "overview", Live: true, Data: data}, nil
}
