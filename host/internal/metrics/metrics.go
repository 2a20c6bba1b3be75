// Package metrics serves /metrics for Prometheus. No caller can add a series of
// its choosing. Each exists from the first scrape, except that those of a raw
// capability or a stored tenant, of which there may be thousands, wait for its first call.
//
// Start at Meter.Handler. calls.go counts on the path of a call; all else is
// read from the host's status when it is scraped.
package metrics

import (
	"context"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/caphost/caphost/host/internal/access"
	"github.com/caphost/caphost/host/internal/admission"
	"github.com/caphost/caphost/host/internal/status"
	"github.com/caphost/caphost/host/internal/supervisor"
)

const namespace = "caphost"

// Host is what a scrape reads.
type Host struct {
	Status  func(context.Context) status.Host
	Tenants func() []string
	// Quotas returns how each tenant's stands, or nil if the ledger cannot say.
	Quotas func(context.Context) map[string]access.Allowance
}

// Handler answers scrapes. It checks no key.
func (m *Meter) Handler(host Host) http.Handler {
	lasting := prometheus.NewRegistry()
	lasting.MustRegister(m.vectors...)
	lasting.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s := host.Status(r.Context())
		// rate() would miss the first count of a series that did not start at zero.
		m.capabilities.get("")
		for _, name := range host.Tenants() {
			m.tenants.get(name)
		}
		for _, p := range s.Providers {
			for _, o := range p.Offers {
				if o.Origin == "" {
					m.capabilities.get(o.Name)
					m.routes.get([2]string{o.Name, p.Name})
				}
			}
		}
		quotas := host.Quotas(r.Context())
		now := prometheus.NewRegistry()
		now.MustRegister(prometheus.CollectorFunc(func(out chan<- prometheus.Metric) {
			samples(out).host(&s)
			samples(out).quotas(quotas)
		}))
		promhttp.HandlerFor(prometheus.Gatherers{lasting, now}, promhttp.HandlerOpts{}).ServeHTTP(w, r)
	})
}

type samples chan<- prometheus.Metric

// send takes labels as pairs of name and value.
func (out samples) send(kind prometheus.ValueType, name, help string, value float64, labels ...string) {
	var names, values []string
	for i := 0; i < len(labels); i += 2 {
		names, values = append(names, labels[i]), append(values, labels[i+1])
	}
	out <- prometheus.MustNewConstMetric(prometheus.NewDesc(namespace+"_"+name, help, names, nil), kind, value, values...)
}

func (out samples) gauge(name, help string, value float64, labels ...string) {
	out.send(prometheus.GaugeValue, name, help, value, labels...)
}

func (out samples) flag(name, help string, on bool, labels ...string) {
	var value float64
	if on {
		value = 1
	}
	out.gauge(name, help, value, labels...)
}

func (out samples) host(s *status.Host) {
	out.gauge("build_info", "Always 1.", 1, "version", s.Version)
	out.flag("ready", "Whether /readyz answers 200.", s.Ready)
	out.gauge("calls_in_flight", "Calls under way, children among them.", float64(s.InFlight))
	out.flag("config_reload_ok", "0 while the latest reload stands refused.", s.Config.Problem == "")
	out.flag("ledger_up", "Whether the ledger answers.", !s.Ledger.Unavailable)
	out.gauge("ledger_hosts", "Live hosts that share the ledger.", float64(s.Ledger.Hosts))
	out.flag("events_up", "Whether events reach NATS.", s.Events.Problem == "")
	if b := s.Events.Backlog; !s.Ledger.Unavailable { // A backlog that cannot be read is not zero.
		const lag = "Events in batches that the consumer has not finished storing, for the whole ledger."
		out.gauge("outbox_events", "Events in the ledger that are not yet in NATS, for the whole ledger.", float64(b.Unsent))
		out.gauge("consumer_lag_events", lag, float64(b.Usage), "consumer", "usage")
		out.gauge("consumer_lag_events", lag, float64(b.Audit), "consumer", "audit")
		out.gauge("approvals_waiting", "Calls that wait for a person's decision, for the whole ledger.", float64(s.Pending.Approvals))
		out.gauge("actions_unresolved", "Actions whose outcome is unknown and not resolved, for the whole ledger.", float64(s.Pending.Unresolved))
	}
	for _, pool := range s.Budget {
		out.gauge("budget_used_ratio", "How much of a pool tenants hold.", float64(pool.Used)/float64(pool.Size), "pool", pool.Name)
		out.gauge("budget_waiting", "Requests that wait for their tenant's share of a pool.", float64(pool.Waiting), "pool", pool.Name)
	}
	out.gauge("disk_free_bytes", "Free space on the data folder's disk.", float64(s.Disk.Free))
	out.gauge("disk_reserve_bytes", "The free space below which tenants and plugins get only a share.", float64(s.Disk.Reserve))
	for _, task := range s.Upkeep {
		out.flag("upkeep_failing", "1 while a kind of background work is failing.", task.Problem != "", "task", string(task.Task))
		out.send(prometheus.CounterValue, "upkeep_failures_total", "Failed turns of background work.", float64(task.Failures), "task", string(task.Task))
	}
	for i := range s.Providers {
		out.provider(&s.Providers[i])
	}
}

func (out samples) quotas(all map[string]access.Allowance) {
	for tenant, quota := range all {
		out.gauge("quota_limit_units", "The tenant's quota for each period.", float64(quota.Limit), "tenant", tenant)
		out.gauge("quota_remaining_units", "What is left of the tenant's quota in this period, for the whole ledger.", float64(quota.Remaining), "tenant", tenant)
	}
}

func (out samples) provider(p *status.Provider) {
	for _, phase := range []supervisor.Phase{supervisor.Starting, supervisor.Running, supervisor.Unhealthy, supervisor.Down, supervisor.Disabled} {
		out.flag("provider_state", "1 for the state that the plugin is in.", p.State == phase, "provider", p.Name, "state", string(phase))
	}
	for _, condition := range status.Conditions {
		out.flag("provider_condition", "1 for the word that the console and caphost status have for the provider.", p.Condition == condition, "provider", p.Name, "condition", string(condition))
	}
	if p.State != supervisor.Disabled {
		out.flag("provider_available", "Whether clients are offered the provider. A disabled one has no series.", p.Available, "provider", p.Name)
	}
	for _, state := range []string{admission.Closed, admission.HalfOpen, admission.Open} {
		out.flag("provider_circuit", "1 for the state of the circuit of the provider's best capability.", p.Admission.Circuit == state, "provider", p.Name, "state", state)
	}
	out.gauge("provider_failing_capabilities", "Its capabilities whose circuits are not closed.", float64(len(p.Admission.Failing)), "provider", p.Name)
	out.send(prometheus.CounterValue, "provider_restarts_total", "Times that the plugin was started again after it ended or failed to start.", float64(p.Restarts), "provider", p.Name)
	out.gauge("provider_calls_running", "Calls that the provider has now.", float64(p.Admission.Running), "provider", p.Name)
	out.gauge("provider_calls_queued", "Calls that wait for the provider's rate or concurrency.", float64(p.Admission.Queued), "provider", p.Name)
	out.gauge("provider_concurrency_limit", "The most calls that the provider is given at once, or 0 for no limit.", float64(p.Limits.Concurrency), "provider", p.Name)
	out.gauge("provider_pause_seconds", "What is left of a pause that the provider's upstream asked for.", max(time.Until(time.Time(p.Admission.PausedUntil)).Seconds(), 0), "provider", p.Name)
}
