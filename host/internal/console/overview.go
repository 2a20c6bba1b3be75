package console

import (
	"context"
	"math"
	"time"

	"github.com/caphost/caphost/host/internal/audit"
	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/status"
)

// sumsTimeout is how long a page about the host's state waits for its charts.
const sumsTimeout = 2 * time.Second

// traffic is the figures and charts of a period.
type traffic struct {
	// Missing is set if the store did not answer. The rest of a page can do without it.
	Missing                bool
	Total                  audit.Traffic
	Calls, Errors, Latency chart
	whole                  slot
}

// Link leads to the period's calls that have an outcome.
func (t traffic) Link(outcome string) string { return t.whole.link(outcome) }

func (c *console) traffic(v *visit, host status.Host, provider string) traffic {
	if host.Ledger.Unavailable {
		return traffic{Missing: true}
	}
	ctx, cancel := context.WithTimeout(v.Context(), sumsTimeout)
	defer cancel()
	p := periodOf(v)
	edges := p.edges(time.Now().In(c.Zone))
	steps, err := c.Store.Traffic(ctx, provider, edges)
	if err != nil {
		c.Log.Debug("the charts have to wait", "error", err) // The ledger reports a store that is unavailable.
		return traffic{Missing: true}
	}
	t := traffic{whole: slot{provider: provider, since: edges[0].Format(time.RFC3339)}}
	slots := make([]slot, len(steps))
	for i, step := range steps {
		t.Total.Add(step)
		start, end := edges[i], edges[i+1]
		slots[i] = slot{
			Name: start.Format("Jan 2 15:04") + " to " + end.Format("15:04"),
			// With their offsets, since a clock that is put back shows an hour twice.
			provider: provider, since: start.Format(time.RFC3339), until: end.Format(time.RFC3339),
		}
		if begins(start, p.tick) {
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
	counted := func(name, class, outcome string, value func(audit.Traffic) int64) series {
		s := of(name, class, func(t audit.Traffic) float64 { return float64(value(t)) })
		s.outcome = outcome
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
	succeeded := counted("Succeeded", "main", string(call.Succeeded), func(t audit.Traffic) int64 { return t.Succeeded })
	failed := counted("Failed", "bad", string(call.Failed), func(t audit.Traffic) int64 { return t.Failed })
	declined := counted("Declined", "plain", audit.Declined, func(t audit.Traffic) int64 { return t.Declined })
	refused := counted("Refused", "warn", audit.Refused, func(t audit.Traffic) int64 { return t.Refused })
	if provider == "" {
		t.Calls = barChart("Calls", "", slots, succeeded, failed, declined, refused)
		t.Errors = barChart("Errors", audit.Errors, slots, failed, declined, refused)
	} else { // A refusal belongs to no provider.
		t.Calls = barChart("Calls", audit.Admitted, slots, succeeded, failed, declined)
		t.Errors = barChart("Failures", failed.outcome, slots, failed)
	}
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
