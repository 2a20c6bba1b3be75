package store_test

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/caphost/caphost/host/internal/access"
	"github.com/caphost/caphost/host/internal/audit"
	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/harness/must"
	"github.com/caphost/caphost/host/internal/ledger"
	"github.com/caphost/caphost/host/internal/store"
	"github.com/caphost/caphost/host/internal/store/sqlite"
)

// steps returns the edges of n steps from the epoch.
func steps(step time.Duration, n int) (edges []time.Time) {
	for i := range n + 1 {
		edges = append(edges, epoch.Add(time.Duration(i)*step))
	}
	return edges
}

func trafficSumsTheLog(t *testing.T, open func() *store.Store) {
	s, ctx := open(), t.Context()
	history(t, s, 150) // two and a half minutes
	commit(t, s, "boot_a", refusal("ab", call.NotFound, epoch), refusal("ab", call.NotFound, epoch.Add(time.Hour)))
	deliveries := publish(t, s)
	deliver(t, s, deliveries[:100])
	deliver(t, s, deliveries)
	ofMinute := audit.Traffic{Succeeded: 36, Failed: 24}
	ofMinute.LongestMS = 3
	ofMinute.Latency[2] = 48 // 3 ms each, and none for the unknown
	minutes := must.Get(s.Traffic(ctx, "", steps(time.Minute, 4)))
	same(t, "the second minute", minutes[1], ofMinute)
	same(t, "calls by minute", []int64{minutes[0].Calls(), minutes[2].Calls(), minutes[3].Calls()}, []int64{61, 30, 0})
	same(t, "one provider", must.Get(s.Traffic(ctx, "second", steps(time.Hour, 1)))[0].Calls(), 74)

	hours, providers := must.Get(s.Traffic(ctx, "", steps(time.Hour, 2))), must.Get(s.TrafficByProvider(ctx, epoch))
	same(t, "calls by provider", []int64{providers["first"].Calls(), providers["second"].Calls(), providers[""].Refused}, []int64{76, 74, 2})
	for _, age := range []time.Duration{7*time.Hour + time.Minute, 7*time.Hour + time.Minute, 20 * time.Hour} {
		ok(t, s.FoldTraffic(ctx, epoch.Add(age), 24*time.Hour))
		same(t, "hours after folding", must.Get(s.Traffic(ctx, "", steps(time.Hour, 2))), hours)
		same(t, "providers after folding", must.Get(s.TrafficByProvider(ctx, epoch)), providers)
	}
	same(t, "a minute that was folded", must.Get(s.Traffic(ctx, "", steps(time.Minute, 2)))[1].Calls(), 0)
	ok(t, s.FoldTraffic(ctx, epoch.Add(25*time.Hour+time.Minute), 24*time.Hour))
	same(t, "after retention", must.Get(s.Traffic(ctx, "", steps(time.Hour, 2))), []audit.Traffic{{}, {Refused: 1}})
}

func idsLeadToCalls(t *testing.T, open func() *store.Store) {
	s, ctx := open(), t.Context()
	records := history(t, s, 4)
	parent, slow := records[3], running("a-b", "slow", epoch.Add(time.Hour))
	slow.RequestID = call.RequestID.New(epoch.Add(time.Hour - 10*time.Second))
	child := running(parent.Tenant, "child", time.Time(parent.Execution.StartedAt).Add(3*time.Millisecond))
	child.Execution.ParentID = parent.Execution.ID
	commit(t, s, "boot_a", claim(child), claim(slow))
	commit(t, s, "boot_a", settle(child, "", 1), settle(slow, "", 1))
	deliver(t, s, publish(t, s))
	for _, r := range []ledger.Record{records[0], parent, child, slow} {
		same(t, "by request", must.Get(s.FindCall(ctx, r.RequestID)).ExecutionID, r.Execution.ID)
		same(t, "by execution", must.Get(s.FindCall(ctx, r.Execution.ID)).RequestID, r.RequestID)
	}
	for _, id := range []string{"", "id-1", "req_\x00", call.RequestID.New(epoch), call.ExecutionID.New(epoch)} {
		same(t, "an id of nothing", must.Get(s.FindCall(ctx, id)), nil)
	}
	entry := must.Get(s.FindCall(ctx, child.RequestID))
	same(t, "children", must.Get(s.Children(ctx, must.Get(s.FindCall(ctx, parent.RequestID)))), []audit.Entry{*entry})
	same(t, "grandchildren", must.Get(s.Children(ctx, entry)), nil)
}

func signInsAreSharedAndEnd(t *testing.T, open func() *store.Store) {
	s, other, ctx := open(), open(), t.Context()
	live, expired, key := access.Hash{1}, access.Hash{2}, access.Hash{3}
	until := time.Now().Add(time.Hour)
	ok(t, s.AddSignIn(ctx, live, key, until))
	ok(t, s.AddSignIn(ctx, expired, key, time.Now().Add(-time.Second)))
	found, expires, err := other.SignIn(ctx, live)
	same(t, "on another host", []any{found, expires.UnixMilli(), err}, []any{key, until.UnixMilli(), nil})
	ok(t, other.EndSignIn(ctx, live))
	for _, token := range []access.Hash{live, expired, key} {
		_, _, err := s.SignIn(ctx, token)
		same(t, "refused", errors.Is(err, access.ErrNoKey), true)
	}
}

func callsAreCountedAndPagedBothWays(t *testing.T, open func() *store.Store) {
	s, ctx := open(), t.Context()
	history(t, s, 60)
	deliver(t, s, publish(t, s))
	for _, f := range []call.Filter{{}, {Tenant: "ab"}, {Provider: "first"}, {Capability: "other"}, {Status: "failed"}, {Status: audit.Errors}, {Status: audit.FailedClass}, {Provider: "second", Since: epoch.Add(9 * time.Second), Until: epoch.Add(50 * time.Second)}} {
		f.Limit = 100
		all := must.Get(s.Calls(ctx, f))
		for limit, whole := range map[int]bool{len(all): true, len(all) - 1: false} {
			f.Limit = limit
			calls, _, counted, err := s.CountCalls(ctx, f)
			same(t, "the count", []any{calls, counted, err}, []any{int64(len(all)), whole, nil})
		}
		for i := 1; i < len(all); i++ {
			f.After, f.Limit = all[i].RequestID, 3
			same(t, "the newer page", must.Get(s.Calls(ctx, f)), all[max(i-3, 0):i])
		}
	}
}

func sumsAndFiltersAgreeOnClasses(t *testing.T, open func() *store.Store) {
	s, ctx := open(), t.Context()
	// An hour of Kathmandu begins at a quarter past one of UTC.
	zone, edge := time.FixedZone("+0545", 345*60), epoch.Truncate(time.Hour).Add(15*time.Minute)
	for i, code := range append([]call.Code{"", call.ProviderFailed, call.ProviderBusy, call.OutcomeUnknown}, audit.DeclinedCodes...) {
		for j, at := range []time.Time{edge.Add(-time.Second), edge} {
			r := running("ab", fmt.Sprint(i, "-", j), at)
			commit(t, s, "boot_a", claim(r))
			commit(t, s, "boot_a", settle(r, code, 2))
		}
	}
	commit(t, s, "boot_a", refusal("ab", call.InvalidArgument, edge))
	deliver(t, s, publish(t, s))
	ok(t, s.FoldTraffic(ctx, epoch.Add(20*time.Hour).In(zone), 48*time.Hour))
	sum := must.Get(s.Traffic(ctx, "", []time.Time{edge, edge.Add(time.Hour)}))[0]
	same(t, "the classes", []int64{sum.Succeeded, sum.Failed, sum.Declined, sum.Refused, sum.LongestMS}, []int64{1, 3, int64(len(audit.DeclinedCodes)), 1, 3})
	for status, want := range map[string]int64{
		"": sum.Calls(), audit.FailedClass: sum.Failed, audit.Declined: sum.Declined, audit.Charged: sum.Succeeded,
		audit.Errors: sum.Calls() - sum.Succeeded, audit.Admitted: sum.Calls() - sum.Refused,
	} {
		calls, _, _, err := s.CountCalls(ctx, call.Filter{Status: status, Since: edge, Limit: 100})
		same(t, "calls that are "+status, []any{calls, err}, []any{want, nil})
	}
}

func TestAnUpgradeFindsTheDeclinedCallsInEarlierSums(t *testing.T) {
	ctx := t.Context()
	engine := must.Get(sqlite.Open(ctx, filepath.Join(t.TempDir(), sqlite.FileName)))
	s := must.Get(store.New(ctx, engine))
	defer func() { ok(t, s.Close()) }()
	for i, code := range []call.Code{call.NotCovered, call.ProviderFailed, call.RequestRejected, call.ProviderFailed} {
		r := running("ab", fmt.Sprint(i), epoch.Add(time.Duration(i/2)*8*time.Hour))
		commit(t, s, "boot_a", claim(r))
		commit(t, s, "boot_a", settle(r, code, 1))
	}
	deliver(t, s, publish(t, s))
	ok(t, s.FoldTraffic(ctx, epoch.Add(9*time.Hour), 24*time.Hour)) // The first two are now in an hour's row.
	want := must.Get(s.Traffic(ctx, "", steps(8*time.Hour, 2)))
	_, backfill, _ := strings.Cut(must.Read(t, "sqlite/migrations/0006_console.sql"), "\n\n")
	ok(t, engine.Write(ctx, store.Lazy, func(tx store.Tx) error {
		_, err := tx.Exec(store.Stmt{SQL: `UPDATE traffic SET declined = 0`}, store.Stmt{SQL: backfill})
		return err
	}))
	same(t, "the sums", must.Get(s.Traffic(ctx, "", steps(8*time.Hour, 2))), want)
	same(t, "the declined", []int64{want[0].Declined, want[1].Declined}, []int64{1, 1})
}
