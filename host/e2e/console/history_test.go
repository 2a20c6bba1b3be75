package console_test

import (
	"math"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/caphost/caphost/host/internal/audit"
	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/events"
	"github.com/caphost/caphost/host/internal/harness"
	"github.com/caphost/caphost/host/internal/harness/must"
	"github.com/caphost/caphost/host/internal/ledger"
	"github.com/caphost/caphost/host/internal/store"
	"github.com/caphost/caphost/host/internal/store/sqlite"
	"github.com/caphost/caphost/host/internal/usage"
)

// installation is the bundled plugins and a few tenants. The harness's proxy
// keeps the plugins from their services.
const installation = adminBlock + harness.Everyone + `
plugin "holiday-cn" {
  settings { refresh_interval = "0s" }
}
plugin "holiday-world" {}
plugin "all-sources" { calls = ["scholarly_search/*"] }
plugin "crossref" {}
plugin "openalex" {}
plugin "arxiv" {}
plugin "pubmed" {}
tenant "acme" {
  allow = ["*"]
  quota = "60000/month"
}
tenant "research" {
  allow = ["scholarly_search/*"]
  quota = "9000/day"
}
tenant "payroll" { allow = ["public_holiday/*"] }
`

// madeUp returns the event that ends a plausible call.
func madeUp(random *rand.Rand, at time.Time) *ledger.Event {
	routes := []struct {
		provider string
		ms       float64
	}{{"holiday-cn", 2}, {"holiday-cn", 2}, {"holiday-world", 3}, {"crossref", 260}, {"crossref", 260}, {"openalex", 180}, {"openalex", 180}, {"arxiv", 520}, {"pubmed", 340}, {"all-sources", 700}}
	route := routes[random.IntN(len(routes))]
	capability, tenants := "scholarly_search", []string{"acme", "research", "research", "acme", "default"}
	if strings.HasPrefix(route.provider, "holiday") {
		capability, tenants = "public_holiday", []string{"acme", "payroll", "payroll"}
	}
	origin := ledger.Origin{Tenant: tenants[random.IntN(len(tenants))], RequestID: call.RequestID.New(at), KeyID: "key_madeup", Transport: []string{"http", "mcp", "mcp"}[random.IntN(3)]}
	e := &call.Execution{ID: call.ExecutionID.New(at), InvocationID: call.InvocationID.New(at), Capability: capability, Provider: route.provider, StartedAt: call.Time(at)}
	ms, luck := route.ms*math.Exp(random.NormFloat64()/2), random.Float64()
	var code call.Code
	switch outage := route.provider == "crossref" && (time.Since(at)-22*time.Minute).Abs() < 3*time.Minute; {
	case luck < 0.012:
		return ledger.NewEvent(ledger.TypeRefused, at, origin, ledger.Facts{Capability: capability, ErrorCode: call.InvalidArgument, Count: 1})
	case luck < 0.017, outage && luck < 0.5:
		code, ms = call.ProviderFailed, 4*ms
	case luck > 0.998:
		code = call.NotCovered
	case luck > 0.8 && capability == "scholarly_search":
		e.Cached, ms = true, 2
	}
	if e.Finish(code, at.Add(time.Duration(ms*float64(time.Millisecond)))); code == "" {
		e.Usage.Units = 1
	}
	return ledger.NewEvent(ledger.TypeExecution+string(e.Status), at, origin, ledger.Facts{Capability: capability, Provider: e.Provider, ErrorCode: code, Execution: e})
}

// openStore opens the store of a host that is not running.
func openStore(t testing.TB, h *harness.Host) *store.Store {
	return must.Get(store.New(t.Context(), must.Get(sqlite.Open(t.Context(), filepath.Join(h.DataDir, sqlite.FileName)))))
}

// logEvents passes events through the outbox and both consumers.
func logEvents(t testing.TB, s *store.Store, zone *time.Location, history []*ledger.Event) {
	ctx := t.Context()
	var writes []*ledger.Write
	byID := map[string]*ledger.Event{}
	for _, event := range history {
		byID[event.ID], writes = event, append(writes, &ledger.Write{Op: ledger.OpNote, Message: event.Message()})
	}
	must.Succeed(t, s.Commit(ctx, "boot_history", writes))
	var deliveries []events.Delivery
	sent := map[string]int64{}
	for _, parcel := range must.Get(s.Unsent(ctx, "boot_history", len(writes))) {
		for i, message := range parcel.Messages {
			if event := byID[message.ID]; event != nil {
				sent[parcel.ID], deliveries = 1, append(deliveries, events.Delivery{Receipt: ledger.Receipt{Parcel: parcel.ID, Index: i}, Event: event})
			}
		}
	}
	must.Succeed(t, s.Sent(ctx, sent))
	must.Succeed(t, usage.Consumer(s, zone).Store(ctx, deliveries))
	must.Succeed(t, audit.Consumer(s).Store(ctx, deliveries))
}

// logHistory logs n made-up calls of the last 30 days. Recent days have the most.
func logHistory(t testing.TB, h *harness.Host, n int) (last *ledger.Event) {
	s, random, now := openStore(t, h), rand.New(rand.NewPCG(7, 7)), time.Now().UTC()
	defer func() { must.Succeed(t, s.Close()) }()
	for done := 0; done < n; {
		var history []*ledger.Event
		for ; done < n && len(history) < 2000; done++ {
			age := 30 * 24 * 60 * math.Pow(1-float64(done)/float64(n), 3) // minutes
			if done > n*8/9 {
				age = 60 * 9 * (1 - float64(done)/float64(n))
			}
			age = max(age+2*math.Sin(age/6)+random.NormFloat64()*0.7, random.Float64()*0.9)
			last = madeUp(random, now.Add(-time.Duration(age*float64(time.Minute))))
			history = append(history, last)
		}
		logEvents(t, s, time.UTC, history)
	}
	must.Succeed(t, s.FoldTraffic(t.Context(), now, 90*24*time.Hour))
	return last
}
