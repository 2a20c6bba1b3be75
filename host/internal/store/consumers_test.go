package store_test

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/caphost/caphost/host/internal/access"
	"github.com/caphost/caphost/host/internal/audit"
	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/events"
	"github.com/caphost/caphost/host/internal/harness/must"
	"github.com/caphost/caphost/host/internal/ledger"
	"github.com/caphost/caphost/host/internal/store"
	"github.com/caphost/caphost/host/internal/usage"
)

// due returns the parcels' due messages as a consumer would get them.
func due(t *testing.T, parcels []ledger.Parcel) (deliveries []events.Delivery) {
	for _, p := range parcels {
		for i, m := range p.Messages {
			if d := (events.Delivery{Receipt: ledger.Receipt{Parcel: p.ID, Index: i}}); p.Due.Has(i) {
				ok(t, json.Unmarshal(m.Data, &d.Event))
				deliveries = append(deliveries, d)
			}
		}
	}
	return deliveries
}

// publish marks all that is unsent as ending at sequence 100 of a stream, and
// returns it in the order of its requests.
func publish(t *testing.T, s *store.Store) []events.Delivery {
	parcels := must.Get(s.Unsent(t.Context(), "boot_a", 1000))
	seqs := map[string]int64{}
	for _, p := range parcels {
		seqs[p.ID] = 100
	}
	ok(t, s.Sent(t.Context(), seqs))
	deliveries := due(t, parcels)
	slices.SortStableFunc(deliveries, func(a, b events.Delivery) int { return strings.Compare(a.Event.Data.RequestID, b.Event.Data.RequestID) })
	return deliveries
}

func deliver(t *testing.T, s *store.Store, deliveries []events.Delivery) {
	t.Helper()
	ok(t, usage.Consumer(s, time.UTC).Store(t.Context(), deliveries))
	ok(t, audit.Consumer(s).Store(t.Context(), deliveries))
}

func eventsCountOnce(t *testing.T, open func() *store.Store) {
	s := open()
	want := map[usage.Key]usage.Totals{}
	for _, r := range history(t, s, 150) {
		e, one := r.Execution, map[call.Status]int64{r.Execution.Status: 1}
		key := usage.Key{Tenant: r.Tenant, Day: day, Capability: e.Capability, Provider: e.Provider}
		totals := want[key]
		totals.Add(usage.Totals{Calls: 1, Succeeded: one[call.Succeeded], Failed: one[call.Failed], Unknown: one[call.Unknown], Units: e.Usage.Units})
		want[key] = totals
	}
	for range 10 {
		commit(t, s, "boot_a", refusal("ab", call.NotFound, epoch))
	}
	deliveries := publish(t, s)
	race(open, func(host int, s *store.Store) {
		twice := slices.Concat(deliveries, deliveries)
		rand.New(rand.NewPCG(5, uint64(host))).Shuffle(len(twice), func(i, j int) { twice[i], twice[j] = twice[j], twice[i] })
		for batch := range slices.Chunk(twice, 70) {
			deliver(t, s, batch)
		}
	})
	deliver(t, s, nil)
	got := map[usage.Key]usage.Totals{}
	for _, row := range must.Get(s.Usage(t.Context(), usage.Filter{})) {
		got[row.Key] = row.Totals
	}
	same(t, "usage", got, want)
	same(t, "a tenant's usage", len(must.Get(s.Usage(t.Context(), usage.Filter{Tenant: "ab", FirstDay: day, LastDay: day}))), len(want)/2)
	same(t, "later usage", must.Get(s.Usage(t.Context(), usage.Filter{FirstDay: "2026-10-02"})), nil)
	same(t, "entries", must.Get(audit.Verify(t.Context(), s)).Head.Seq, 160)
	same(t, "backlog", must.Get(s.Backlog(t.Context())), store.Backlog{})
}

func lostEventsAreMissed(t *testing.T, open func() *store.Store) {
	s := open()
	history(t, s, 6)
	ends := slices.DeleteFunc(publish(t, s), func(d events.Delivery) bool { return d.Event.Type == ledger.TypeAdmitted })
	same(t, "unsent after sending", must.Get(s.Unsent(t.Context(), "boot_a", 10)), nil)
	missed := func(p ledger.Progress, sentBefore time.Time) int {
		return len(due(t, must.Get(s.Missed(t.Context(), "boot_a", p, sentBefore, 10))))
	}
	later, idle := time.Now().Add(time.Hour), ledger.Progress{Usage: math.MaxInt64, Audit: math.MaxInt64, End: 100}
	same(t, "still ahead of both consumers", missed(ledger.Progress{Usage: 99, Audit: 99, End: 100}, later), 0)
	same(t, "beyond the stream's end", missed(ledger.Progress{End: 99}, later), 6)
	same(t, "passed by one consumer", missed(ledger.Progress{Usage: 100, End: 100}, later), 6)
	same(t, "sent a moment ago", missed(idle, time.Now().Add(-time.Hour)), 0)

	ok(t, usage.Consumer(s, time.UTC).Store(t.Context(), ends))
	same(t, "passed by the consumer that has them", missed(ledger.Progress{Usage: 100, End: 100}, later), 0)
	ok(t, audit.Consumer(s).Store(t.Context(), ends[:4]))
	same(t, "not stored by both", missed(idle, later), 2)
	deliver(t, s, ends)
	same(t, "stored by both", missed(idle, later), 0)
}

func callsArePagedAndFiltered(t *testing.T, open func() *store.Store) {
	s := open()
	records := history(t, s, 90)
	key, _, _ := access.NewKey("ab", "", 0)
	ok(t, s.AddKey(t.Context(), key, access.Actor{Transport: "cli"}))
	deliver(t, s, publish(t, s))
	for _, f := range filters(90, []string{"", "a-b", "ab"}, []string{"", "", "succeeded", "unknown", "provider_failed"}) {
		var got, want []string
		for _, r := range slices.Backward(records) {
			if passes(f, r) {
				want = append(want, fmt.Sprint(r.RequestID, r.Execution.ID, r.Execution.Usage.Units, r.Execution.StartedAt))
			}
		}
		for {
			page := must.Get(s.Calls(t.Context(), f))
			for _, e := range page {
				got, f.Before = append(got, fmt.Sprint(e.RequestID, e.ExecutionID, e.Units, e.Time)), e.RequestID
			}
			if len(page) != f.Limit {
				break
			}
		}
		same(t, fmt.Sprintf("%+v", f), got, want)
	}
}

func chainSurvivesRetention(t *testing.T, open func() *store.Store) {
	s := open()
	add := func(from, to int) {
		var notes []*ledger.Write
		for i := from; i < to; i++ {
			notes = append(notes, refusal("ab", call.NotFound, epoch.Add(time.Duration(i)*time.Second)))
		}
		commit(t, s, "boot_a", notes...)
		deliver(t, s, publish(t, s))
	}
	forget := func(first int) [2]int64 {
		for must.Get(s.PruneCalls(t.Context(), epoch.Add(time.Duration(first)*time.Second))) {
		}
		ends := must.Get(audit.Verify(t.Context(), s))
		return [2]int64{ends.Anchor.Seq, ends.Head.Seq}
	}
	same(t, "an empty log", forget(0), [2]int64{0, 0})
	add(0, 700)
	same(t, "nothing is old", forget(0), [2]int64{0, 700})
	same(t, "most is old", forget(650), [2]int64{650, 700})
	same(t, "all is old", forget(700), [2]int64{700, 700})
	add(700, 703)
	same(t, "the log goes on", forget(700), [2]int64{700, 703})
}

func keysAreKeptAndRevoked(t *testing.T, open func() *store.Store) {
	s, ctx, by := open(), t.Context(), access.Actor{Transport: "cli"}
	key, secret, _ := access.NewKey("acme", "Zoë's 笔记本", time.Hour)
	admin, _, _ := access.NewKey("", "", 0)
	admin.CreatedAt = call.Time(epoch.AddDate(-10, 0, 0))
	ok(t, s.AddKey(ctx, admin, by))
	ok(t, s.AddKey(ctx, key, by))
	same(t, "keys", must.Get(s.Keys(ctx)), []access.Key{key, admin})

	ring := access.NewKeyring(open())
	same(t, "the key behind a secret", *must.Get(ring.Check(ctx, secret)), key)
	race(open, func(_ int, s *store.Store) { ok(t, s.RevokeKey(ctx, key.ID, by)) })
	ok(t, ring.Refresh(ctx))
	if _, err := ring.Check(ctx, secret); !errors.Is(err, access.ErrNoKey) {
		t.Errorf("a revoked key: %v", err)
	}
	deliver(t, s, publish(t, s))
	var logged []string
	must.Get(s.Chain(ctx, func(l audit.Link) error {
		logged = append(logged, l.Outcome+" "+l.TargetKeyID)
		return nil
	}))
	same(t, "logged", logged, []string{"key_created " + admin.ID, "key_created " + key.ID, "key_revoked " + key.ID})
}

func oddTextFindsNothing(t *testing.T, open func() *store.Store) {
	s, ctx := open(), t.Context()
	history(t, s, 2)
	deliver(t, s, publish(t, s))
	for _, text := range []string{"echo\x00", "\xff\xfe", "' OR ''='", "?", "%", "ECHO"} {
		if _, err := s.Record(ctx, "ab", text); !errors.Is(err, ledger.ErrNotFound) {
			t.Errorf("the execution %q: %v", text, err)
		}
		if err := s.RevokeKey(ctx, text, access.Actor{}); !errors.Is(err, access.ErrNoKey) {
			t.Errorf("the key %q: %v", text, err)
		}
		f := call.Filter{Tenant: "ab", Capability: text, Limit: 5}
		same(t, "executions", must.Get(s.Executions(ctx, f)), nil)
		same(t, "calls", must.Get(s.Calls(ctx, f)), nil)
		same(t, "usage", must.Get(s.Usage(ctx, usage.Filter{Tenant: text})), nil)
	}
}
