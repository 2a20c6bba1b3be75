package ledger_test

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/harness/must"
	"github.com/caphost/caphost/host/internal/ledger"
	"github.com/caphost/caphost/host/internal/store"
	"github.com/caphost/caphost/host/internal/store/sqlite"
	"github.com/caphost/caphost/host/internal/upkeep"
	"github.com/caphost/caphost/sdk/hosting/testenv"
)

const timeout = 1500 * time.Millisecond

var errCut = errors.New("the connection was cut")

// trouble stands between a ledger and its commit.
type trouble func(ctx context.Context, writes []*ledger.Write, commit func() error) error

// host is a Ledger on a real store, with trouble in between.
type host struct {
	*ledger.Ledger
	hosts atomic.Int64
	store *troubled
}

type troubled struct {
	*store.Store
	trouble atomic.Pointer[trouble]
	paused  atomic.Bool
}

func (s *troubled) Commit(ctx context.Context, boot string, writes []*ledger.Write) error {
	commit := func() error { return s.Store.Commit(context.WithoutCancel(ctx), boot, writes) }
	if t := s.trouble.Load(); t != nil {
		return (*t)(ctx, writes, commit)
	}
	return commit()
}

func (s *troubled) Renew(ctx context.Context, boot string, lease time.Duration) (ledger.Hosts, error) {
	if s.paused.Load() {
		return ledger.Hosts{}, errCut
	}
	return s.Store.Renew(ctx, boot, lease)
}

func (h *host) suffer(t trouble) { h.store.trouble.Store(&t) }
func (h *host) heal()            { h.store.trouble.Store(nil) }

func start(t *testing.T, dir string, lease time.Duration) *host {
	t.Helper()
	engine, err := sqlite.Open(t.Context(), filepath.Join(dir, sqlite.FileName))
	if err != nil {
		t.Fatal(err)
	}
	s, err := store.New(t.Context(), engine)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = s.Close() })
	h := &host{store: &troubled{Store: s}}
	opts := ledger.Options{Store: h.store, Log: hclog.NewNullLogger(), Upkeep: upkeep.New(hclog.NewNullLogger()), Timeout: timeout, Lease: lease, HostsChanged: func(n ledger.Hosts) { h.hosts.Store(int64(n.Live)) }}
	if lease > 0 {
		opts.Timeout = time.Minute // These run on the real clock.
	}
	if h.Ledger, err = ledger.Open(t.Context(), opts); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(h.Close)
	return h
}

// alone runs a test of one host on a fake clock.
func alone(t *testing.T, test func(*testing.T, *host)) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) { test(t, start(t, t.TempDir(), 0)) })
}

func record(id string) *ledger.Record {
	now := time.Now()
	return &ledger.Record{
		Origin:    ledger.Origin{Tenant: "acme", RequestID: call.RequestID.New(now)},
		Execution: call.Execution{ID: call.ExecutionID.New(now), InvocationID: id, Capability: "echo", Provider: "first", Status: call.Running, StartedAt: call.Time(now)},
	}
}

// begin holds and claims an id, as a call does.
func (h *host) begin(t *testing.T, id string) (r *ledger.Record, release func()) {
	t.Helper()
	r = record(id)
	release, _ = h.Hold(*r)
	if verdict, err := h.Claim(r, ledger.Charge{}, ledger.Guard{}); verdict != ledger.Written {
		t.Errorf("claiming %s: %d, %v", id, verdict, err)
	}
	return r, release
}

func (h *host) succeed(r *ledger.Record) (*ledger.Record, error) {
	r.Execution.Finish("", time.Now())
	r.Result = []byte(`{}`)
	return h.Settle(r)
}

func (h *host) status(id string) call.Status {
	r, err := h.Find("acme", id)
	if err != nil {
		return call.Status(err.Error())
	}
	return r.Execution.Status
}

func (h *host) expect(t *testing.T, id string, want call.Status) {
	t.Helper()
	if got := h.status(id); got != want {
		t.Errorf("%s is %q, want %q", id, got, want)
	}
}

// told checks that Settle answered with exactly what the ledger holds.
func (h *host) told(t *testing.T, want call.Status) func(*ledger.Record, error) {
	return func(answer *ledger.Record, err error) {
		t.Helper()
		if err != nil {
			t.Errorf("settling: %v", err)
			return
		}
		stored, _ := h.Find("acme", answer.Execution.ID)
		if got := fmt.Sprint(answer.Execution); answer.Execution.Status != want || got != fmt.Sprint(stored.Execution) {
			t.Errorf("want %s; the answer is %s, and the ledger has %v", want, got, stored.Execution)
		}
	}
}

func TestOnlyWhatNobodyHoldsBecomesUnknown(t *testing.T) {
	alone(t, func(t *testing.T, h *host) {
		slow, _ := h.begin(t, "slow")
		_, release := h.begin(t, "dropped")
		if again, other := h.Hold(*record("slow")); again != nil || other.Execution.ID != slow.Execution.ID {
			t.Errorf("a held id was held again; its holder is %v", other)
		}
		release()
		h.Hold(*record("dropped")) // A retry holds the id, but not that execution.
		time.Sleep(5 * time.Second)
		h.expect(t, "dropped", call.Unknown)
		h.told(t, call.Succeeded)(h.succeed(slow))
	})
}

func TestLostAnswersOfCommits(t *testing.T) {
	alone(t, func(t *testing.T, h *host) {
		loseOne := func(_ context.Context, _ []*ledger.Write, commit func() error) error {
			h.heal()
			return errors.Join(commit(), errCut)
		}
		h.suffer(loseOne)
		if verdict, err := h.Claim(record("claim"), ledger.Charge{}, ledger.Guard{}); verdict == ledger.Written || err == nil {
			t.Errorf("a claim in doubt: %d, %v", verdict, err)
		}
		r, _ := h.begin(t, "outcome")
		h.suffer(loseOne)
		h.told(t, call.Succeeded)(h.succeed(r))
		time.Sleep(5 * time.Second)
		h.expect(t, "claim", call.Unknown)
		if b, _ := h.store.Backlog(t.Context()); b.Unsent != 4 {
			t.Errorf("%d events, want two for each execution", b.Unsent)
		}
	})
}

func TestOutcomeThatMayYetLandIsNotCalledUnknown(t *testing.T) {
	alone(t, func(t *testing.T, h *host) {
		r, _ := h.begin(t, "late")
		var first ledger.Write
		var once sync.Once
		h.suffer(func(_ context.Context, writes []*ledger.Write, _ func() error) error {
			once.Do(func() { first = *writes[0] })
			return errCut
		})
		if answer, err := h.succeed(r); answer != nil || err == nil {
			t.Errorf("got %v, %v; want only an error", answer, err)
		}
		if err := h.store.Store.Commit(t.Context(), h.Boot(), []*ledger.Write{&first}); err != nil {
			t.Fatal(err)
		}
		h.expect(t, "late", call.Succeeded)
	})
}

func TestOutcomeThatTheStoreRefusesFailsNoOther(t *testing.T) {
	alone(t, func(t *testing.T, h *host) {
		want := map[*ledger.Record]call.Status{}
		for id, status := range map[string]call.Status{"bad": call.Unknown, "a": call.Succeeded, "b": call.Succeeded, "c": call.Succeeded} {
			r, _ := h.begin(t, id)
			want[r] = status
		}
		h.suffer(func(_ context.Context, writes []*ledger.Write, commit func() error) error {
			time.Sleep(time.Millisecond) // so that a group gathers
			if slices.ContainsFunc(writes, func(w *ledger.Write) bool { return w.Record.Execution.InvocationID == "bad" && w.Record.Result != nil }) {
				return errors.New("the row is too large")
			}
			return commit()
		})
		var calls sync.WaitGroup
		for r, status := range want {
			calls.Go(func() { h.told(t, status)(h.succeed(r)) })
		}
		calls.Wait()
	})
}

func TestSilentStoreIsRefusedInTimeAndComesBack(t *testing.T) {
	alone(t, func(t *testing.T, h *host) {
		running, _ := h.begin(t, "running")
		h.suffer(func(ctx context.Context, _ []*ledger.Write, _ func() error) error {
			<-ctx.Done()
			return ctx.Err()
		})
		var calls sync.WaitGroup
		calls.Go(func() { h.told(t, call.Succeeded)(h.succeed(running)) })
		for i := range 4 {
			began := time.Now()
			if _, err := h.Claim(record(fmt.Sprint(i)), ledger.Charge{}, ledger.Guard{}); err == nil || time.Since(began) > timeout {
				t.Errorf("after %v: %v", time.Since(began), err)
			}
		}
		note := func() error {
			return h.Note(ledger.NewEvent(ledger.TypeRefused, time.Now(), record("").Origin, ledger.Facts{}))
		}
		if began := time.Now(); note() == nil || time.Since(began) > 0 {
			t.Error("a refusal waited for a store that is known to be away")
		}
		h.heal()
		calls.Wait()
		time.Sleep(10 * time.Second)
		if err := note(); err != nil {
			t.Error(err)
		}
		h.begin(t, "0") // A refused claim has not spent its id.
	})
}

func TestNextBootSettlesWhatTheLastLeft(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	first := start(t, dir, 0)
	r, _ := first.begin(t, "left")
	r.Execution.Attempts = []call.Attempt{{Provider: "first", Outcome: "provider_failed"}, {Provider: "second", Outcome: "running"}}
	if verdict, err := first.Attempt(r, ledger.Charge{}); verdict != ledger.Written {
		t.Fatal(verdict, err)
	}
	stored, err := start(t, dir, 0).Find("acme", "left")
	if err != nil || stored.Execution.Status != call.Unknown || stored.Execution.Attempts[1].Outcome != string(call.OutcomeUnknown) {
		t.Errorf("got %+v, %v", stored, err)
	}
}

func TestPausedHostCannotOverturnTheVerdict(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	other, paused := start(t, dir, time.Hour), start(t, dir, time.Second)
	if n := paused.hosts.Load(); n != 2 {
		t.Errorf("a host began by counting %d hosts", n)
	}
	boot := paused.Boot()
	done, _ := paused.begin(t, "done")
	failingOver, _ := paused.begin(t, "failing-over")
	paused.store.paused.Store(true)
	testenv.Eventually(t, func() error {
		if other.status("done") != call.Unknown || other.status("failing-over") != call.Unknown {
			return errors.New("no verdict")
		}
		return nil
	})
	paused.store.paused.Store(false)
	paused.begin(t, "after")
	if paused.Boot() == boot {
		t.Error("a claim was written under a lease that had run out")
	}
	paused.told(t, call.Unknown)(paused.succeed(done))
	if verdict, err := paused.Attempt(failingOver, ledger.Charge{}); verdict != ledger.Lost || err != nil {
		t.Errorf("a further attempt: %d, %v", verdict, err)
	}
	testenv.Eventually(t, func() error {
		if other.hosts.Load() != 2 {
			return errors.New("it has not joined again")
		}
		return nil
	})
}

// Consumers store a recent event in place of the one that they are delivered.
func TestARecentEventIsTheOneThatWasCommitted(t *testing.T) {
	alone(t, func(t *testing.T, h *host) {
		r, release := h.begin(t, "a")
		defer release()
		must.Get(h.succeed(r))
		r.Execution.Replayed = true // The call may go on using its record.
		parcels := must.Get(h.store.Unsent(t.Context(), h.Boot(), 10))
		i := slices.IndexFunc(parcels, func(p ledger.Parcel) bool { return p.Messages[0].ID == r.Execution.ID+".succeeded" })
		committed := parcels[i].Messages[0]
		if got := h.Recent(committed.ID).Message(); string(got.Data) != string(committed.Data) {
			t.Errorf("got  %s\nwant %s", got.Data, committed.Data)
		}
		if e := h.Recent(r.Execution.ID + ".unknown"); e != nil {
			t.Errorf("an event that was never committed is at hand: %+v", e)
		}
	})
}
