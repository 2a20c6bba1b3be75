package store_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/caphost/caphost/host/internal/access"
	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/harness/must"
	"github.com/caphost/caphost/host/internal/ledger"
	"github.com/caphost/caphost/host/internal/store"
)

func action(id, fingerprint string, at time.Time) ledger.Record {
	r := running("acme", id, at)
	r.Execution.Effect, r.Fingerprint, r.Arguments = call.Action, fingerprint, []byte(`{"n":9007199254740993}`)
	return r
}

func guarded(r ledger.Record, repeatOf string) *ledger.Write {
	w := claim(r)
	w.Guard = ledger.Guard{Window: time.Hour, RepeatOf: repeatOf}
	return w
}

// guardFollowsTheModel plays random histories of one action against a model of the rule.
func guardFollowsTheModel(t *testing.T, open func() *store.Store) {
	s, ctx := open(), t.Context()
	for seed := range uint64(8) {
		random, fingerprint := rand.New(rand.NewPCG(seed, 0)), fmt.Sprint("f", seed)
		var want ledger.Match // what a new claim meets
		var lastDone string
		var live ledger.Record
		ids := []string{""}
		for step := range 40 {
			end := func(done bool) {
				if done {
					lastDone = live.Execution.ID
				}
				want = ledger.Match{ExecutionID: lastDone}
			}
			switch turn := random.IntN(4); {
			case turn < 2 || !want.Open:
				r, repeatOf := action(fmt.Sprint(seed, "-", step), fingerprint, time.Now()), ids[max(len(ids)-1-random.IntN(3), 0)]
				w, verdict := guarded(r, repeatOf), ledger.Repeated
				if !want.Open && (lastDone == "" || repeatOf == lastDone) {
					verdict, live, want, ids = ledger.Written, r, ledger.Match{ExecutionID: r.Execution.ID, Open: true}, append(ids, r.Execution.ID)
				}
				commit(t, s, "boot_a", w)
				same(t, fmt.Sprintf("seed %d, step %d", seed, step), w.Verdict, verdict)
			case live.Execution.Status == call.Unknown:
				finding := []call.Finding{call.Ran, call.NotRun}[random.IntN(2)]
				must.Get(s.Resolve(ctx, live.Execution.ID, finding, access.Actor{}))
				end(finding == call.Ran)
			default:
				code := []call.Code{"", call.RequestRejected, call.OutcomeUnknown}[random.IntN(3)]
				live.Execution.Partial = code == call.RequestRejected && random.IntN(2) == 0
				w := settle(live, code, 1)
				if commit(t, s, "boot_a", w); code != call.OutcomeUnknown {
					end(code == "" || live.Execution.Partial)
				}
				live = *w.Record
			}
			same(t, fmt.Sprintf("the match at seed %d, step %d", seed, step), must.Get(s.Match(ctx, fingerprint, time.Hour)), want)
		}
	}
}

// winners is race, and sums what each try has won.
func winners(open func() *store.Store, try func(s *store.Store, host int) int64) int64 {
	var won atomic.Int64
	race(open, func(host int, s *store.Store) { won.Add(try(s, host)) })
	return won.Load()
}

func written(writes ...*ledger.Write) (n int64) {
	for _, w := range writes {
		if w.Verdict == ledger.Written {
			n++
		}
	}
	return n
}

func oneOfEqualActionsWins(t *testing.T, open func() *store.Store) {
	const actions = 30
	same(t, "claims written", winners(open, func(s *store.Store, host int) (won int64) {
		for n := range actions {
			a, b := guarded(action(fmt.Sprint(host, "a", n), fmt.Sprint(n), time.Now()), ""), guarded(action(fmt.Sprint(host, "b", n), fmt.Sprint(n), time.Now()), "")
			commit(t, s, "boot_a", a, b)
			won += written(a, b)
		}
		return won
	}), actions)
}

func anApprovalIsDecidedAndUsedOnce(t *testing.T, open func() *store.Store) {
	s, ctx := open(), t.Context()
	asked := ledger.Approval{Origin: ledger.Origin{Tenant: "acme", KeyID: "key_own"}, Fingerprint: "f", Capability: "echo", Arguments: []byte(`{}`)}
	var ids sync.Map
	same(t, "approvals made", winners(open, func(s *store.Store, _ int) int64 {
		if _, joined := ids.LoadOrStore(must.Get(s.RequestApproval(ctx, asked)).ID, true); joined {
			return 0
		}
		return 1
	}), 1)
	id := must.Get(s.Approval(ctx, "f")).ID
	use := func(s *store.Store, i int) int64 {
		r := action(fmt.Sprint(i), "f", time.Now())
		r.Execution.ApprovalID = id
		w := claim(r)
		commit(t, s, "boot_a", w)
		return written(w)
	}
	same(t, "runs while it waits", use(s, -1), 0)
	_, err := s.Decide(ctx, id, call.Approved, "", access.Actor{KeyID: "key_own"})
	same(t, "approving one's own", err, ledger.ErrOwnCall)
	_, err = s.Decide(ctx, id, call.Denied, "a\x00", access.Actor{})
	same(t, "a reason with a NUL", err, ledger.ErrReason)
	same(t, "decisions", winners(open, func(s *store.Store, i int) int64 {
		_, err := s.Decide(ctx, id, call.Approved, "", access.Actor{KeyID: fmt.Sprint("key_", i)})
		if errors.Is(err, ledger.ErrDecided) {
			return 0
		}
		ok(t, err)
		return 1
	}), 1)
	same(t, "runs", winners(open, use), 1)
}

func whatRetentionKeepsHoldsUpNothingElse(t *testing.T, open func() *store.Store) {
	s, ctx := open(), t.Context()
	const kept = 600 // more than one step of retention
	var claims, outcomes []*ledger.Write
	for i := range kept {
		r := action(fmt.Sprint(i), fmt.Sprint(i), epoch)
		claims, outcomes = append(claims, claim(r)), append(outcomes, settle(r, call.OutcomeUnknown, 0))
	}
	commit(t, s, "boot_a", claims...)
	commit(t, s, "boot_a", outcomes...)
	old, long := action("old", "old", epoch), running("acme", "long", epoch)
	commit(t, s, "boot_a", claim(old), claim(long))
	late := settle(long, "", 1)
	late.Record.Execution.Finish("", time.Now())
	commit(t, s, "boot_a", settle(old, "", 1), late)
	ran, notRun := claims[0].Record.Execution.ID, claims[1].Record.Execution.ID
	must.Get(s.Resolve(ctx, ran, call.Ran, access.Actor{}))
	must.Get(s.Resolve(ctx, notRun, call.NotRun, access.Actor{}))
	_, err := s.Resolve(ctx, ran, call.NotRun, access.Actor{})
	same(t, "resolving twice", err, ledger.ErrResolved)
	_, err = s.Resolve(ctx, old.Execution.ID, call.Ran, access.Actor{})
	same(t, "resolving a success", err, ledger.ErrNotUnknown)

	for must.Get(s.Prune(ctx, time.Now().Add(-time.Hour))) {
	}
	for id, want := range map[string]error{old.Execution.ID: ledger.ErrNotFound, notRun: ledger.ErrNotFound, ran: nil} {
		_, err := s.Record(ctx, "acme", id)
		same(t, id, err, want)
		same(t, "whether its arguments are kept", must.Get(s.Arguments(ctx, id)) != nil, want == nil)
	}
	same(t, "the result of a long call that has just ended", must.Get(s.Record(ctx, "acme", "long")).Result, late.Record.Result)
	same(t, "pending", must.Get(s.Pending(ctx)), store.Pending{Unresolved: kept - 2})
}

func successesCountWithNoQuota(t *testing.T, open func() *store.Store) {
	charged := winners(open, func(s *store.Store, host int) int64 {
		for n := range 10 {
			r := running("acme", fmt.Sprint(host, "-", n), epoch)
			r.Periods = [2]string{"2026-10-01", "2026-10"}
			commit(t, s, "boot_a", claim(r))
			commit(t, s, "boot_a", settle(r, "", 3))
		}
		return 10 * 3
	})
	for _, period := range []string{"2026-10-01", "2026-10"} {
		same(t, period, must.Get(open().QuotaUsed(t.Context(), "acme", period)), charged)
	}
}
