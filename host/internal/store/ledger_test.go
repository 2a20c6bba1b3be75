package store_test

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/harness/must"
	"github.com/caphost/caphost/host/internal/ledger"
	"github.com/caphost/caphost/host/internal/store"
	"github.com/caphost/caphost/sdk/hosting/testenv"
)

const day = "2026-10-01"

// writesFollowTheModel commits random groups of claims, attempts and outcomes,
// some of them stale, and compares the store with a map.
func writesFollowTheModel(t *testing.T, open func() *store.Store) {
	const limit = 90
	s, random := open(), rand.New(rand.NewPCG(1, 1))
	model, stale := map[[2]string]ledger.Record{}, map[[2]string]ledger.Record{}
	used := map[string]int64{}
	var events []string
	seen := map[[2]int]bool{}
	for range 120 {
		var group []*ledger.Write
		wins := map[*ledger.Write]bool{}
		for _, n := range random.Perm(240)[:1+random.IntN(8)] {
			key := [2]string{[]string{"free", "metered"}[n%2], fmt.Sprint("id-", n/2)}
			r, taken := model[key]
			units := random.Int64N(4)
			charge := ledger.Charge{Limit: limit, Room: units, Units: units}
			live := r.Execution.Status == call.Running
			if before, changed := stale[key]; changed && random.IntN(3) == 0 {
				r, live = before, false // as a sweep that read it before its latest attempt
			}
			var w *ledger.Write
			switch kind := random.IntN(4); {
			case !taken || kind == 0:
				if r = running(key[0], key[1], epoch); key[0] == "metered" {
					r.Period = day
				}
				w, live = write(ledger.OpClaim, r, charge), !taken
			case kind == 1:
				r.Execution.Provider, r.Execution.Status = "second", call.Running
				r.Execution.Attempts = []call.Attempt{{Provider: "first", Outcome: "provider_failed"}, {Provider: "second", Outcome: "running"}}
				w = write(ledger.OpAttempt, r, charge)
			case r.Period == "":
				w = settle(r, "", units)
			default:
				w = settle(r, []call.Code{"", call.ProviderFailed, call.OutcomeUnknown}[random.IntN(3)], r.Reserved)
			}
			group, wins[w] = append(group, w), live
		}
		commit(t, s, "boot_a", group...)
		asked := used["metered"] // the most that the group could have held at any point
		for _, w := range group {
			if w.Record.Period != "" {
				asked += w.Charge.Units
			}
		}
		for _, w := range group {
			r := *w.Record
			seen[[2]int{int(w.Op), int(w.Verdict)}] = true
			if w.Verdict == ledger.OverQuota && r.Period != "" && w.Op != ledger.OpSettle && asked > limit {
				continue
			}
			if want := map[bool]ledger.Verdict{true: ledger.Written, false: ledger.Lost}[wins[w]]; w.Verdict != want {
				t.Fatalf("op %d on %+v: verdict %d, want %d", w.Op, r, w.Verdict, want)
			}
			if w.Verdict != ledger.Written {
				continue
			}
			if r.Period != "" {
				used[r.Tenant] -= r.Reserved
				r.Reserved = w.Charge.Units + r.Execution.Usage.Units
				used[r.Tenant] += r.Reserved
			}
			key := [2]string{r.Tenant, r.Execution.InvocationID}
			if w.Op == ledger.OpAttempt {
				stale[key] = model[key]
				r.Revision++
			} else {
				events = append(events, w.Message.ID)
			}
			model[key] = r
		}
		if got := must.Get(s.QuotaUsed(t.Context(), "metered", day)); got != used["metered"] || got > limit {
			t.Fatalf("the quota has %d used, want %d of at most %d", got, used["metered"], limit)
		}
	}
	same(t, "kinds of write and verdict that came up", len(seen), 8)
	for key, want := range model {
		same(t, "by invocation id", *must.Get(s.Record(t.Context(), key[0], key[1])), want)
		same(t, "by execution id", *must.Get(s.Record(t.Context(), key[0], want.Execution.ID)), want)
		if _, err := s.Record(t.Context(), "stranger", want.Execution.ID); !errors.Is(err, ledger.ErrNotFound) {
			t.Errorf("another tenant's look-up: %v", err)
		}
	}
	var queued []string
	for _, p := range must.Get(s.Unsent(t.Context(), "boot_a", 1000)) {
		for _, m := range p.Messages {
			queued = append(queued, m.ID)
		}
	}
	same(t, "events", slices.Sorted(slices.Values(queued)), slices.Sorted(slices.Values(events)))
}

// race has several hosts, each with its own connection, do something at once.
func race(open func() *store.Store, do func(host int, s *store.Store)) {
	hosts := []*store.Store{open(), open(), open()}
	var all sync.WaitGroup
	for i, s := range hosts {
		all.Go(func() { do(i, s) })
	}
	all.Wait()
}

func oneClaimAndOneOutcomeWin(t *testing.T, open func() *store.Store) {
	const ids = 120
	s := open()
	// contest has each host offer a write for every id, twice and in its own order.
	contest := func(offer func(host, id int) *ledger.Write) {
		var mu sync.Mutex
		winners := map[string]*ledger.Record{}
		race(open, func(host int, s *store.Store) {
			for chunk := range slices.Chunk(rand.New(rand.NewPCG(2, uint64(host))).Perm(2*ids), 40) {
				var group []*ledger.Write
				for _, n := range chunk {
					group = append(group, offer(host, n/2))
				}
				commit(t, s, "boot_a", group...)
				mu.Lock()
				for _, w := range group {
					if id := w.Record.Execution.InvocationID; w.Verdict == ledger.Written {
						if winners[id] != nil {
							t.Errorf("%s was written twice", id)
						}
						winners[id] = w.Record
					}
				}
				mu.Unlock()
			}
		})
		same(t, "winners", len(winners), ids)
		for id, r := range winners {
			same(t, "the stored record", must.Get(s.Record(t.Context(), "acme", id)), r)
		}
	}
	contest(func(_, id int) *ledger.Write { return claim(running("acme", fmt.Sprint(id), epoch)) })
	var claimed [ids]ledger.Record
	for id := range claimed {
		claimed[id] = *must.Get(s.Record(t.Context(), "acme", fmt.Sprint(id)))
	}
	contest(func(host, id int) *ledger.Write {
		return settle(claimed[id], []call.Code{"", call.OutcomeUnknown, call.ProviderFailed}[host], 1)
	})
	same(t, "events", must.Get(s.Backlog(t.Context())).Unsent, 2*ids)
}

func quotaIsExactUnderConcurrency(t *testing.T, open func() *store.Store) {
	charge := ledger.Charge{Limit: 50, Room: 1, Units: 1}
	tenants := []string{"acme", "globex"}
	var spent [2]atomic.Int64
	race(open, func(host int, s *store.Store) {
		random := rand.New(rand.NewPCG(3, uint64(host)))
		for round := range 25 {
			var claims, outcomes []*ledger.Write
			for i := range 8 {
				r := running(tenants[random.IntN(2)], fmt.Sprint(round, "-", i, "-", random.IntN(3)), epoch) // Hosts share some ids.
				r.Period = day
				claims = append(claims, write(ledger.OpClaim, r, charge))
			}
			commit(t, s, "boot_a", claims...)
			for _, w := range claims {
				if r := *w.Record; w.Verdict == ledger.Written {
					r.Reserved = 1
					code := call.ProviderFailed
					if round > 20 || random.IntN(3) > 0 {
						code = ""
						spent[slices.Index(tenants, r.Tenant)].Add(1)
					}
					outcomes = append(outcomes, settle(r, code, 1))
				}
			}
			commit(t, s, "boot_a", outcomes...)
		}
	})
	for i, tenant := range tenants {
		same(t, "units spent", spent[i].Load(), charge.Limit)
		same(t, "units counted", must.Get(open().QuotaUsed(t.Context(), tenant, day)), charge.Limit)
	}
}

func quotaStartsFromUsage(t *testing.T, open func() *store.Store) {
	s := open()
	history(t, s, 10) // Each tenant has three successes of two units.
	deliver(t, s, publish(t, s))
	for period, used := range map[string]int64{day: 6, "2026-10": 6, "2026-10-02": 0, "2026-09": 0} {
		same(t, "used in "+period, must.Get(s.QuotaUsed(t.Context(), "ab", period)), used)
		r := running("ab", "in-"+period, epoch)
		r.Period = period
		over, within := write(ledger.OpClaim, r, ledger.Charge{Limit: used + 1, Room: 2, Units: 2}), write(ledger.OpClaim, r, ledger.Charge{Limit: used + 2, Room: 2, Units: 2})
		commit(t, s, "boot_a", over)
		commit(t, s, "boot_a", within)
		same(t, "verdicts in "+period, []ledger.Verdict{over.Verdict, within.Verdict}, []ledger.Verdict{ledger.OverQuota, ledger.Written})
	}
}

// filters returns random filters over a history of n, with no page set.
func filters(n int, tenants, statuses []string) []call.Filter {
	random := rand.New(rand.NewPCG(4, 4))
	pick := func(from ...string) string { return from[random.IntN(len(from))] }
	var all []call.Filter
	for range 60 {
		f := call.Filter{
			Tenant: pick(tenants...), Capability: pick("", "", "echo", "other"), Provider: pick("", "", "first", "second"),
			Status: pick(statuses...), Limit: 2 + random.IntN(20),
		}
		if random.IntN(2) == 0 {
			f.Since = epoch.Add(time.Duration(random.IntN(n/2)) * time.Second)
			f.Until = f.Since.Add(time.Duration(random.IntN(n)) * time.Second)
		}
		all = append(all, f)
	}
	return all
}

func passes(f call.Filter, r ledger.Record) bool {
	e, is := r.Execution, func(want, got string) bool { return want == "" || want == got }
	at := time.Time(e.StartedAt)
	return is(f.Tenant, r.Tenant) && is(f.Capability, e.Capability) && is(f.Provider, e.Provider) &&
		(is(f.Status, string(e.Status)) || f.Status == string(e.ErrorCode)) && !at.Before(f.Since) && (f.Until.IsZero() || at.Before(f.Until))
}

func executionsArePagedAndFiltered(t *testing.T, open func() *store.Store) {
	s := open()
	records := history(t, s, 90)
	for _, f := range filters(90, []string{"a-b", "ab"}, []string{"", "", "succeeded", "failed", "unknown", "running"}) {
		var got, want []call.Execution
		for _, r := range slices.Backward(records) {
			if passes(f, r) {
				want = append(want, r.Execution)
			}
		}
		for {
			page := must.Get(s.Executions(t.Context(), f))
			if got = append(got, page...); len(page) != f.Limit {
				break
			}
			f.Before = page[len(page)-1].ID
		}
		same(t, fmt.Sprintf("%+v", f), got, want)
	}
}

func retentionSparesRunningAndNew(t *testing.T, open func() *store.Store) {
	s := open()
	stuck := running("ab", "stuck", epoch.Add(-time.Hour))
	commit(t, s, "boot_a", claim(stuck))
	records := history(t, s, 700)
	// A group's rows may be stored in any order, so the new ones come in a later one.
	fresh := running("ab", "fresh", epoch.Add(2*time.Hour))
	commit(t, s, "boot_a", claim(fresh))
	commit(t, s, "boot_a", settle(fresh, "", 1))
	steps := 1
	for ; must.Get(s.Prune(t.Context(), epoch.Add(time.Hour))); steps++ {
	}
	if steps < 2 {
		t.Error("retention took everything in one step")
	}
	var left []string
	for _, tenant := range []string{"a-b", "ab"} {
		for _, e := range must.Get(s.Executions(t.Context(), call.Filter{Tenant: tenant, Limit: 10})) {
			left = append(left, e.InvocationID)
		}
	}
	same(t, "left", left, []string{"fresh", "stuck"})
	again := claim(running(records[0].Tenant, records[0].Execution.InvocationID, epoch))
	commit(t, s, "boot_a", again)
	same(t, "a forgotten id's claim", again.Verdict, ledger.Written)
}

// workOf returns the invocation ids that a boot is told to settle, and checks
// that it is told to relay as many parcels.
func workOf(t *testing.T, s *store.Store, boot string) []string {
	t.Helper()
	ids := map[string]bool{}
	for _, c := range must.Get(s.Unsettled(t.Context(), boot)) {
		ids[c.InvocationID] = true
	}
	same(t, "parcels for "+boot, len(must.Get(s.Unsent(t.Context(), boot, 100))), len(ids))
	return slices.Sorted(maps.Keys(ids))
}

func leasesDecideWhoseWorkItIs(t *testing.T, open func() *store.Store) {
	s, ctx := open(), t.Context()
	for _, boot := range []string{"a", "b", "c"} {
		ok(t, s.Join(ctx, boot, time.Hour))
		commit(t, s, boot, claim(running("acme", "of-"+boot, epoch)))
	}
	same(t, "hosts", must.Get(s.Renew(ctx, "a", time.Hour)).Live, 3)
	same(t, "a's work", workOf(t, s, "a"), []string{"of-a"})

	must.Get(s.Renew(ctx, "b", 20*time.Millisecond))
	testenv.Eventually(t, func() error {
		if hosts := must.Get(s.Renew(ctx, "a", time.Hour)).Live; hosts != 2 {
			return fmt.Errorf("%d hosts", hosts)
		}
		return nil
	})
	same(t, "hosts, to one whose lease ran out", must.Get(s.Renew(ctx, "b", time.Hour)).Live, 0)
	same(t, "a's work once b is dead", workOf(t, s, "a"), []string{"of-a", "of-b"})

	ok(t, s.Leave(ctx, "c"))
	same(t, "hosts", must.Get(s.Renew(ctx, "a", time.Hour)).Live, 1)
	same(t, "a's work once c has left", workOf(t, s, "a"), []string{"of-a", "of-b", "of-c"})
}

func loneBootEndsAllOthers(t *testing.T, open func() *store.Store) {
	s := open()
	ok(t, s.Join(t.Context(), "a", 0))
	commit(t, s, "a", claim(running("acme", "of-a", epoch)))
	same(t, "another's work while a is alive", workOf(t, s, "b"), nil)
	again := open()
	ok(t, again.Join(t.Context(), "b", 0))
	same(t, "b's work", workOf(t, again, "b"), []string{"of-a"})
	same(t, "the ledger's id", again.ID(), s.ID())
}
