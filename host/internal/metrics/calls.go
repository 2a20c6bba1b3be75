package metrics

import (
	"maps"
	"slices"
	"sync"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/caphost/caphost/host/internal/audit"
	"github.com/caphost/caphost/host/internal/call"
)

// The values of the label "result" beside an execution's status and refused.
var tenantLimits = []call.Code{call.RateLimited, call.QuotaExceeded}

// turnOutcomes are the ways in which a provider's turn can end.
var turnOutcomes = []call.Code{
	"", call.InvalidArgument, call.NotCovered, call.QuotaExceeded, call.ProviderBusy,
	call.ProviderFailed, call.ProviderTimeout, call.ProviderUnavailable, call.OutcomeUnknown, call.RequestRejected, call.Cancelled,
}

// Meter counts the calls of one process. Counting takes no lock and allocates
// nothing: all series of a tenant, capability or provider are made together,
// once, and found again by name.
type Meter struct {
	vectors         []prometheus.Collector
	unauthenticated prometheus.Counter
	tenants         table[string, *tenant]
	capabilities    table[string, byCode]
	routes          table[[2]string, *route]
}

// byCode holds a counter for each outcome. The empty code is success.
type byCode map[call.Code]prometheus.Counter

type byStatus struct{ succeeded, failed, unknown prometheus.Counter }

func (c *byStatus) of(status call.Status) prometheus.Counter {
	switch status {
	case call.Succeeded:
		return c.succeeded
	case call.Failed:
		return c.failed
	}
	return c.unknown
}

type tenant struct {
	byStatus
	limited        byCode
	refused, units prometheus.Counter
}

// route is one provider of one capability.
type route struct {
	byStatus
	attempts  byCode
	cacheHits prometheus.Counter
	duration  prometheus.Observer
}

// NewMeter returns a Meter that has counted nothing.
func NewMeter() *Meter {
	m := new(Meter)
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		vector := prometheus.NewCounterVec(prometheus.CounterOpts{Namespace: namespace, Name: name, Help: help}, labels)
		m.vectors = append(m.vectors, vector)
		return vector
	}
	var (
		calls      = counter("calls_total", "Authenticated calls, children and refusals among them. The capability is empty if there is none of the name asked for.", "capability", "outcome")
		executions = counter("executions_total", "Executions that this process has ended.", "capability", "provider", "status")
		attempts   = counter("attempts_total", "Providers' turns in calls, whether admitted or not, and even if another provider then answered.", "capability", "provider", "outcome")
		cacheHits  = counter("cache_hits_total", "Executions answered by an earlier, equal call.", "capability", "provider")
		results    = counter("tenant_calls_total", "Authenticated calls, by tenant.", "tenant", "result")
		units      = counter("tenant_units_total", "Units charged.", "tenant")
	)
	m.unauthenticated = counter("unauthenticated_total", "Requests to the API without a good key.").WithLabelValues()
	duration := prometheus.NewHistogramVec(prometheus.HistogramOpts{
		Namespace: namespace, Name: "execution_duration_seconds", Help: "Time from taking a call to having recorded its execution.",
		Buckets: []float64{.001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10, 30},
	}, []string{"capability", "provider"})
	m.vectors = append(m.vectors, duration)

	m.tenants.make = func(name string) *tenant {
		return &tenant{statuses(results, name), outcomes(results, tenantLimits, name), results.WithLabelValues(name, audit.Refused), units.WithLabelValues(name)}
	}
	m.capabilities.make = func(name string) byCode {
		return outcomes(calls, append(slices.Collect(maps.Keys(call.HTTPStatus)), ""), name)
	}
	m.routes.make = func(names [2]string) *route {
		return &route{
			statuses(executions, names[:]...), outcomes(attempts, turnOutcomes, names[:]...),
			cacheHits.WithLabelValues(names[:]...), duration.WithLabelValues(names[:]...),
		}
	}
	return m
}

func outcomes(vector *prometheus.CounterVec, codes []call.Code, labels ...string) byCode {
	counters := byCode{}
	for _, code := range codes {
		counters[code] = vector.WithLabelValues(append(slices.Clip(labels), code.Outcome())...)
	}
	return counters
}

func statuses(vector *prometheus.CounterVec, labels ...string) byStatus {
	of := func(status call.Status) prometheus.Counter {
		return vector.WithLabelValues(append(slices.Clip(labels), string(status))...)
	}
	return byStatus{of(call.Succeeded), of(call.Failed), of(call.Unknown)}
}

// Ended implements invoke.Meter.
func (m *Meter) Ended(s call.Summary) {
	m.capabilities.get(s.Capability)[s.Code].Inc()
	t := m.tenants.get(s.Tenant)
	switch {
	case s.Status != "":
		t.of(s.Status).Inc()
		t.units.Add(float64(s.Units))
		r := m.routes.get([2]string{s.Capability, s.Provider})
		r.of(s.Status).Inc()
		r.duration.Observe(s.Duration.Seconds())
		if s.Cached {
			r.cacheHits.Inc()
		}
	case s.Code == "": // a replay
		t.succeeded.Inc()
	case t.limited[s.Code] != nil:
		t.limited[s.Code].Inc()
	default:
		t.refused.Inc()
	}
}

// Attempted implements invoke.Meter.
func (m *Meter) Attempted(capability, provider string, code call.Code) {
	if counter := m.routes.get([2]string{capability, provider}).attempts[code]; counter != nil {
		counter.Inc()
	}
}

// Unauthenticated counts a request without a good key.
func (m *Meter) Unauthenticated() { m.unauthenticated.Inc() }

// table is a map that makes what it lacks.
type table[K comparable, V any] struct {
	make   func(K) V
	values sync.Map
}

func (t *table[K, V]) get(key K) V {
	value, ok := t.values.Load(key)
	if !ok {
		value, _ = t.values.LoadOrStore(key, t.make(key)) // Making one twice finds the same series.
	}
	return value.(V)
}
