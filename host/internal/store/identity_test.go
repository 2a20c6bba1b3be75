package store_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/caphost/caphost/host/internal/audit"
	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/harness/must"
	"github.com/caphost/caphost/host/internal/ledger"
	"github.com/caphost/caphost/host/internal/store"
	"github.com/caphost/caphost/host/internal/usage"
)

func callersHaveRecordsOfTheirOwn(t *testing.T, open func() *store.Store) {
	s, ctx := open(), t.Context()
	ann, bob := call.Subject{Sub: "ann", Issuer: "https://login"}, call.Subject{Sub: "bob", Issuer: "https://login"}
	for i, subject := range []call.Subject{ann, bob, {Sub: "ann"}, {}} {
		r := running("acme", "one", epoch.Add(time.Duration(i)*time.Second))
		if r.Subject, r.Execution.Subject = subject, subject; subject.Sub == "" {
			r.KeyID, r.Narrowed, r.Execution.InvocationID = "key_narrow", true, "two"
		}
		first := claim(r)
		commit(t, s, "boot_a", first)
		commit(t, s, "boot_a", settle(r, "", int64(i+1)))
		stored := must.Get(s.Record(ctx, "acme", r.OwnID()))
		same(t, "the claim and its record", []any{first.Verdict, stored.Origin, stored.Execution.InvocationID}, []any{ledger.Written, r.Origin, r.Execution.InvocationID})
	}
	deliver(t, s, publish(t, s))
	must.Get(audit.Verify(ctx, s))
	for owner, want := range map[string][]int64{"": {4, 3, 2, 1}, ann.Scope(): {1}, bob.Scope(): {2}, "key_narrow": {4}} {
		f := call.Filter{Tenant: "acme", Owner: owner, Provider: "first", Limit: 9}
		var executed, logged []int64
		for _, e := range must.Get(s.Executions(ctx, f)) {
			executed = append(executed, e.Usage.Units)
		}
		for _, e := range must.Get(s.Calls(ctx, f)) {
			logged = append(logged, e.Units)
		}
		same(t, "the lists of "+owner, [][]int64{executed, logged}, [][]int64{want, want})
	}
	for f, want := range map[usage.Filter]string{
		{}:                         "10",
		{Subject: ann}:             "1",
		{KeyID: "key_narrow"}:      "4",
		{GroupBy: usage.ByKey}:     "key_a6 key_narrow4",
		{GroupBy: usage.BySubject}: "4 ann3 annhttps://login1 bobhttps://login2",
	} {
		var rows []string
		for _, r := range must.Get(s.Usage(ctx, f)) {
			rows = append(rows, fmt.Sprint(r.KeyID, r.Sub, r.Issuer, r.Units))
		}
		same(t, fmt.Sprint("usage for ", f), strings.Join(rows, " "), want)
	}
}

func aQuotaIsAnnouncedOnceAtEachMark(t *testing.T, open func() *store.Store) {
	s := open()
	hold := func(id string) ledger.Record {
		r := running("acme", id, time.Now())
		r.Period, r.Limit = day, 20
		w := write(ledger.OpClaim, r, ledger.Charge{Limit: 20, Room: 1, Units: 1})
		commit(t, s, "boot_a", w)
		same(t, "the claim", w.Verdict, ledger.Written)
		r.Reserved = 1
		return r
	}
	announced := func() (marks []ledger.QuotaMark) {
		for _, d := range publish(t, s) {
			if d.Event.Type == ledger.TypeQuotaReached {
				marks = append(marks, *d.Event.Data.Quota)
			}
		}
		slices.SortFunc(marks, func(a, b ledger.QuotaMark) int { return int(a.Percent - b.Percent) })
		return marks
	}
	var held []ledger.Record
	for i := range 20 {
		held = append(held, hold(fmt.Sprint(i)))
	}
	commit(t, s, "boot_a", settle(held[0], "", 1), settle(held[1], call.ProviderFailed, 0))
	same(t, "while units are only held", announced(), nil)
	held = append(held[2:], hold("again"))
	turns := make(chan ledger.Record, len(held))
	for _, r := range held {
		turns <- r
	}
	close(turns)
	race(open, func(_ int, s *store.Store) {
		for r := range turns {
			commit(t, s, "boot_a", settle(r, "", 1))
		}
	})
	same(t, "the warnings", announced(), []ledger.QuotaMark{{Percent: 80, Limit: 20, Used: 16, Period: day}, {Percent: 100, Limit: 20, Used: 20, Period: day}})
}

func recordedArgumentsGoAroundTheStream(t *testing.T, open func() *store.Store) {
	s, w := open(), &ledger.Write{Op: ledger.OpNote}
	origin := ledger.Origin{Tenant: "acme", RequestID: call.RequestID.New(epoch)}
	w.Message = ledger.NewEvent(ledger.TypeRefused, epoch, origin, ledger.Facts{ErrorCode: call.NotFound, ArgumentsRecorded: true}).Message()
	w.Sent = ledger.Sent{RequestID: origin.RequestID, Arguments: []byte(`{"a":"<国\u0000>"}`)}
	commit(t, s, "boot_a", w)
	deliveries := publish(t, s)
	deliver(t, s, deliveries)
	deliver(t, s, deliveries)
	entries := must.Get(s.Calls(t.Context(), call.Filter{Limit: 9}))
	same(t, "the log", []any{len(entries), entries[0].Arguments}, []any{1, w.Sent.Arguments})
	must.Get(audit.Verify(t.Context(), s))
}
