package invoke_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/caphost/caphost/host/internal/access"
	"github.com/caphost/caphost/host/internal/admission"
	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/catalog"
	"github.com/caphost/caphost/host/internal/harness/must"
	"github.com/caphost/caphost/host/internal/invoke"
	"github.com/caphost/caphost/host/internal/ledger"
	"github.com/caphost/caphost/host/internal/store"
	"github.com/caphost/caphost/host/internal/store/sqlite"
	"github.com/caphost/caphost/host/internal/upkeep"
	"github.com/caphost/caphost/sdk/hosting"
	"github.com/caphost/caphost/sdk/hosting/testenv"
	"github.com/caphost/caphost/sdk/protocol"
)

// instance stands where a plugin's process would, so that a test can make many
// mixtures of providers, and a fault inside the host.
type instance func(*protocol.CallRequest) ([]byte, error)

func (f instance) Call(_ context.Context, r *protocol.CallRequest, _ hosting.Hooks) (hosting.Reply, error) {
	result, err := f(r)
	if err != nil {
		return hosting.Reply{}, err
	}
	return hosting.Reply{Result: result}, nil
}
func (instance) Release() {}

type unwatched struct{}

func (unwatched) Ended(call.Summary)                  {}
func (unwatched) Attempted(string, string, call.Code) {}

type site struct {
	*invoke.Invoker
	store *store.Store
}

func newSite(t *testing.T, onFailure ...func()) site {
	failed := func(string, hosting.LogLine) {
		for _, do := range onFailure {
			do()
		}
	}
	s := must.Get(store.New(t.Context(), must.Get(sqlite.Open(t.Context(), filepath.Join(t.TempDir(), sqlite.FileName)))))
	l := must.Get(ledger.Open(t.Context(), ledger.Options{Store: s, Log: hclog.NewNullLogger(), Upkeep: upkeep.New(hclog.NewNullLogger()), Timeout: time.Minute}))
	iv := invoke.New(l, s, hclog.NewNullLogger(), invoke.Watchers{Meter: unwatched{}, Failed: failed})
	t.Cleanup(func() { iv.Close(); l.Close(); _ = s.Close() })
	return site{iv, s}
}

func (s site) serve(providers ...*catalog.Provider) {
	shape := catalog.SchemaOf[struct {
		N int `json:"n" doc:"Any number."`
	}]()
	for _, p := range providers {
		p.Identity, p.MaxWait = p.Name, time.Minute
		p.Description = &hosting.Description{Capabilities: []hosting.Capability{{Name: "c", Input: shape, Output: shape}}}
		offer := p.Offers[0]
		offer.Capability, offer.Provider, offer.Enabled, offer.Available = &p.Description.Capabilities[0], p, true, true
		p.Gate = admission.NewGate(p.Name, func() {})
		p.Gate.SetLimits(admission.Limits{Concurrency: int(offer.Policy.Units)})
	}
	s.Swap(&invoke.Snapshot{Catalog: catalog.Build(providers, nil), CallTimeout: time.Minute})
}

func (s site) call(tenant *access.Tenant, arguments string) (*invoke.Reply, *call.Error) {
	return s.Invoke(&invoke.Request{Principal: access.Principal{Tenant: tenant}, RequestID: call.RequestID.New(time.Now()), Capability: "c", Arguments: []byte(arguments)})
}

func newTenant(name string, quota int64) *access.Tenant {
	return &access.Tenant{
		Name: name, Grants: access.NewGrants([]string{"*"}, nil), Quota: access.Quota{Units: quota, Monthly: true, Zone: time.UTC},
	}
}

func offers(units int64, cacheTTL time.Duration) []*catalog.Offer {
	return []*catalog.Offer{{Policy: catalog.Policy{Units: units, CacheTTL: cacheTTL}}}
}

func TestAnyMixtureOfProvidersRunsEachIDOnceAndChargesWhatSucceeded(t *testing.T) {
	s := newSite(t)
	outcomes := []error{nil, nil, errors.New("no answer"), &hosting.Failure{Code: "not_covered"}, &hosting.Failure{Code: "provider_failed"},
		&hosting.Failure{Code: "provider_timeout"}, &hosting.Failure{Code: "invalid_argument"}}
	for seed := range uint64(20) {
		random := rand.New(rand.NewPCG(seed, 0))
		tenant := newTenant(fmt.Sprint("t", seed), 1+random.Int64N(40))
		var ran sync.Map
		var providers []*catalog.Provider
		for i := range 1 + random.IntN(4) {
			name, script := fmt.Sprint("p", i), random.Perm(len(outcomes))
			providers = append(providers, &catalog.Provider{
				Name: name, Offers: offers(random.Int64N(4), time.Duration(random.IntN(2))*time.Hour),
				Acquire: func(string, access.Credentials, time.Duration) (catalog.Instance, *call.Error) {
					return instance(func(r *protocol.CallRequest) ([]byte, error) {
						if _, again := ran.LoadOrStore(name+r.GetInvocationId(), true); again {
							t.Errorf("seed %d: %s ran %s twice", seed, name, r.GetInvocationId())
						}
						if record, err := s.store.Record(t.Context(), tenant.Name, r.GetExecutionId()); err != nil || record.Execution.Provider != name {
							t.Errorf("seed %d: %s ran before that was written down: %+v (error: %v)", seed, name, record, err)
						}
						return r.GetArguments(), outcomes[script[int(r.GetArguments()[len(`{"n":`)]-'0')]]
					}), nil
				},
			})
		}
		s.serve(providers...)
		var told sync.Map // execution id to units
		var all sync.WaitGroup
		for range 60 {
			id := random.IntN(40)
			all.Go(func() {
				n := id % len(outcomes)
				switch reply, err := s.call(tenant, fmt.Sprintf(`{"invocation_id":"i%d","n":%d}`, id, n)); {
				case err == nil && string(reply.Result) == fmt.Sprintf(`{"n":%d}`, n):
					told.Store(reply.Execution.ID, reply.Execution.Usage.Units)
				case err == nil || err.Code == call.Internal || err.Code == call.LedgerUnavailable || err.Code == call.InvocationConflict:
					t.Errorf("seed %d: i%d got %s, %v", seed, id, reply.Result, err)
				}
			})
		}
		all.Wait()
		var charged int64
		for _, e := range must.Get(s.store.Executions(t.Context(), call.Filter{Tenant: tenant.Name, Limit: 100})) {
			units, succeeded := told.Load(e.ID)
			if charged += e.Usage.Units; e.Status == call.Running || succeeded != (e.Status == call.Succeeded) || e.Usage.Units > 0 && units != e.Usage.Units {
				t.Errorf("seed %d: the ledger has %+v, and its client was told of %v units", seed, e, units)
			}
		}
		period, _ := tenant.Quota.Period(time.Now())
		if used := must.Get(s.store.QuotaUsed(t.Context(), tenant.Name, period)); used != charged || used > tenant.Quota.Units {
			t.Errorf("seed %d: %d of %d units are used, and %d were charged", seed, used, tenant.Quota.Units, charged)
		}
	}
}

func TestAFaultOfTheHostLeavesNothingRunningOrHeld(t *testing.T) {
	s, tenant := newSite(t), newTenant("t", 1)
	s.serve(&catalog.Provider{Name: "p", Offers: offers(1, time.Hour), Acquire: func(string, access.Credentials, time.Duration) (catalog.Instance, *call.Error) {
		return instance(func(r *protocol.CallRequest) ([]byte, error) {
			if r.GetInvocationId() == "first" {
				panic("private words")
			}
			return r.GetArguments(), nil
		}), nil
	}})
	const first = `{"n":1,"invocation_id":"first"}`
	if _, err := s.call(tenant, first); err == nil || err.Code != call.Internal || strings.Contains(err.Message, "private") {
		t.Fatalf("the call got %v", err)
	}
	testenv.Eventually(t, func() error {
		if _, err := s.call(tenant, first); err == nil || err.Code != call.OutcomeUnknown {
			return fmt.Errorf("its retry got %w", err)
		}
		return nil
	})
	if _, err := s.call(tenant, `{"n":1}`); err != nil {
		t.Errorf("the quota, the flight or the provider's one place is still held: %v", err)
	}
}

// hooked is an instance that is given the host's hooks.
type hooked func(hosting.Hooks) error

func (f hooked) Call(_ context.Context, r *protocol.CallRequest, hooks hosting.Hooks) (hosting.Reply, error) {
	return hosting.Reply{Result: r.GetArguments()}, f(hooks)
}
func (hooked) Release() {}

// A child travels on a goroutine of its own, so it can reach the host after its parent's answer.
func TestNoChildActsOnceItsParentIsJudgedToHaveDoneNothing(t *testing.T) {
	var ask hosting.SiblingFunc
	var late *protocol.CallResponse
	s := newSite(t, func() {
		late = ask(&protocol.SiblingCall{Sibling: &protocol.Sibling{Capability: "c", Provider: "child"}, Arguments: []byte(`{"n":2}`)})
	})
	provider := func(name string, run hooked) *catalog.Provider {
		return &catalog.Provider{
			Name: name, Calls: access.NewPatterns([]string{"*"}), Offers: []*catalog.Offer{{Policy: catalog.Policy{Effect: call.Action}}},
			Acquire: func(string, access.Credentials, time.Duration) (catalog.Instance, *call.Error) { return run, nil },
		}
	}
	acted := false
	s.serve(provider("parent", func(hooks hosting.Hooks) error {
		ask = hooks.Sibling
		return &hosting.Failure{Code: "provider_failed", NotRun: true}
	}), provider("child", func(hosting.Hooks) error {
		acted = true
		return nil
	}))
	tenant := newTenant("t", 0)
	tenant.Grants = access.NewGrants(nil, []string{"*"})
	_, err := s.call(tenant, `{"n":1,"invocation_id":"i"}`)
	if err == nil || err.Code != call.ProviderFailed || err.Execution.Partial {
		t.Fatalf("the parent got %v", err)
	}
	if acted || late.GetFailure() == nil {
		t.Errorf("the parent's client was told %q, and then its child got %v", err.Message, late)
	}
}
