package events_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/hashicorp/go-hclog"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/caphost/caphost/host/internal/audit"
	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/events"
	"github.com/caphost/caphost/host/internal/harness/must"
	"github.com/caphost/caphost/host/internal/ledger"
	"github.com/caphost/caphost/host/internal/store"
	"github.com/caphost/caphost/host/internal/store/sqlite"
	"github.com/caphost/caphost/host/internal/upkeep"
	"github.com/caphost/caphost/host/internal/usage"
	"github.com/caphost/caphost/sdk/hosting/testenv"
)

const streamName = "CAPHOST"

// site is a ledger, and the options of a bus that relays and consumes its events.
type site struct {
	events.Options
	t     *testing.T
	store *store.Store
	calls atomic.Int64
}

func newSite(t *testing.T) *site {
	dir, log := t.TempDir(), hclog.New(&hclog.LoggerOptions{Output: t.Output()})
	s := must.Get(store.New(t.Context(), must.Get(sqlite.Open(t.Context(), filepath.Join(dir, sqlite.FileName)))))
	t.Cleanup(func() { _ = s.Close() })
	l := must.Get(ledger.Open(t.Context(), ledger.Options{Store: s, Log: log, Upkeep: upkeep.New(log), Timeout: time.Minute}))
	t.Cleanup(l.Close)
	return &site{t: t, store: s, Options: events.Options{
		Log: log, Upkeep: l.Upkeep, LedgerID: s.ID(), MaxAge: time.Hour, MaxBytes: 64 << 20, Dir: filepath.Join(dir, "nats"),
		Relay:     &events.Relay{Outbox: s, Ledger: l},
		Consumers: []events.Consumer{usage.Consumer(s, time.UTC), audit.Consumer(s)},
	}}
}

func (s *site) run(opts events.Options) (bus *events.Bus, stop func()) {
	bus = events.New(opts)
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { bus.Run(ctx) })
	stop = func() { cancel(); running.Wait() }
	s.t.Cleanup(stop)
	<-bus.Tried()
	return bus, stop
}

// relayOnly is the site's bus without its consumers.
func (s *site) relayOnly() events.Options {
	opts := s.Options
	opts.Consumers = nil
	return opts
}

// call records n calls that succeed.
func (s *site) call(n int) {
	var calls sync.WaitGroup
	for range n {
		calls.Go(func() {
			now, l := time.Now(), s.Relay.Ledger
			r := &ledger.Record{
				Origin: ledger.Origin{Tenant: "acme", RequestID: call.RequestID.New(now)}, Result: []byte(`{"secret":true}`),
				Execution: call.Execution{ID: call.ExecutionID.New(now), InvocationID: fmt.Sprint(s.calls.Add(1)), Capability: "echo", Status: call.Running, StartedAt: call.Time(now)},
			}
			release, _ := l.Hold(*r)
			defer release()
			must.Get(l.Claim(r, ledger.Charge{}, ledger.Guard{}))
			r.Execution.Finish("", now)
			must.Get(l.Settle(r))
		})
	}
	calls.Wait()
}

func (s *site) awaitBacklog(done func(store.Backlog) bool) {
	s.t.Helper()
	testenv.Eventually(s.t, func() error {
		if b := must.Get(s.store.Backlog(s.t.Context())); !done(b) {
			return fmt.Errorf("the backlog is %+v", b)
		}
		return nil
	})
}

func (s *site) awaitSent() { s.awaitBacklog(func(b store.Backlog) bool { return b.Unsent == 0 }) }

// eachCountsOnce waits for the outbox to empty, and checks both consumers.
func (s *site) eachCountsOnce() {
	s.t.Helper()
	s.awaitBacklog(func(b store.Backlog) bool { return b == store.Backlog{} })
	var total usage.Totals
	for _, row := range must.Get(s.store.Usage(s.t.Context(), usage.Filter{})) {
		total.Add(row.Totals)
	}
	if logged := must.Get(audit.Verify(s.t.Context(), s.store)).Head.Seq; total.Calls != s.calls.Load() || logged != total.Calls {
		s.t.Errorf("of %d calls, usage has %d and the log %d", s.calls.Load(), total.Calls, logged)
	}
}

type inProcess struct{ *events.Bus }

func (b inProcess) InProcessConn() (net.Conn, error) { return b.EmbeddedConn() }

func (b inProcess) connect(t *testing.T) jetstream.JetStream {
	conn := must.Get(nats.Connect("", nats.InProcessServer(b), nats.NoReconnect()))
	t.Cleanup(conn.Close)
	return must.Get(jetstream.New(conn))
}

func TestEventsArePublishedAsCloudEvents(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	bus, _ := s.run(s.Options)
	s.call(1)
	s.eachCountsOnce()
	stream := must.Get(inProcess{bus}.connect(t).Stream(t.Context(), streamName))
	for i, eventType := range []string{"caphost.admission.admitted", "caphost.execution.succeeded"} {
		m := must.Get(stream.GetMsg(t.Context(), uint64(i+1)))
		var e ledger.Event
		if err := json.Unmarshal(m.Data, &e, json.RejectUnknownMembers(true)); err != nil {
			t.Fatal(err)
		}
		if m.Subject != eventType+".acme" || e.Type != eventType || e.SpecVersion != "1.0" || e.ID != m.Header.Get(jetstream.MsgIDHeader) || e.Data.Execution.InvocationID != "1" {
			t.Errorf("%s %v %s", m.Subject, m.Header, m.Data)
		}
		if m.Header.Get("Content-Type") != "application/cloudevents+json" {
			t.Errorf("%s is not marked as a structured CloudEvent: it has the headers %v", m.Subject, m.Header)
		}
	}
}

// TestWhatNATSLosesIsSentAgain loses events after the stream has acknowledged
// them, and before any consumer has run.
func TestWhatNATSLosesIsSentAgain(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	stream := func(js jetstream.JetStream) jetstream.Stream { return must.Get(js.Stream(ctx, streamName)) }
	var all sync.WaitGroup // They mostly wait, so they all run at once.
	for name, lose := range map[string]func(jetstream.JetStream) error{
		"stream purged":    func(js jetstream.JetStream) error { return stream(js).Purge(ctx) },
		"stream deleted":   func(js jetstream.JetStream) error { return js.DeleteStream(ctx, streamName) },
		"message deleted":  func(js jetstream.JetStream) error { return stream(js).DeleteMsg(ctx, 60) },
		"consumer deleted": func(js jetstream.JetStream) error { return js.DeleteConsumer(ctx, streamName, "caphost-audit") },
		"acknowledged by another": func(js jetstream.JetStream) error {
			batch := must.Get(must.Get(js.Consumer(ctx, streamName, "caphost-usage")).Fetch(10))
			for m := range batch.Messages() {
				if err := m.DoubleAck(ctx); err != nil {
					return err
				}
			}
			return batch.Error()
		},
		"strange messages": func(js jetstream.JetStream) error {
			genuine := must.Get(stream(js).GetMsg(ctx, 60))
			genuine.Header.Del(jetstream.MsgIDHeader)
			for _, m := range []*nats.Msg{
				{Data: []byte("not JSON")}, {Data: []byte("{"), Header: genuine.Header}, {Data: genuine.Data}, {Data: genuine.Data, Header: genuine.Header},
			} {
				m.Subject = genuine.Subject
				must.Get(js.PublishMsg(ctx, m))
			}
			return nil
		},
	} {
		all.Go(func() {
			t.Run(name, func(t *testing.T) {
				s := newSite(t)
				bus, _ := s.run(s.relayOnly())
				s.call(30)
				s.awaitSent()
				if err := lose(inProcess{bus}.connect(t)); err != nil {
					t.Fatal(err)
				}
				consuming := s.Options
				consuming.Relay, consuming.Dial = nil, bus.EmbeddedConn
				s.run(consuming)
				s.run(consuming)
				s.call(5)
				s.eachCountsOnce()
			})
		})
	}
	all.Wait()
}

func TestEventsOutliveTheServersFiles(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	_, stop := s.run(s.relayOnly())
	s.call(30)
	s.awaitSent()
	stop()
	s.call(30)
	if err := os.RemoveAll(s.Dir); err != nil {
		t.Fatal(err)
	}
	s.run(s.Options)
	s.eachCountsOnce()
}

func TestFullStreamDropsNothingForGood(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.MaxBytes = 32 << 10 // about fifty events
	s.call(80)
	s.run(s.Options)
	s.eachCountsOnce()
}

func TestFailingConsumerHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	var mended atomic.Bool
	keep := s.Consumers[0].Store
	s.Consumers[0].Store = func(ctx context.Context, deliveries []events.Delivery) error {
		if !mended.Load() {
			return errors.New("the disk is full")
		}
		return keep(ctx, deliveries)
	}
	s.run(s.Options)
	s.call(20)
	s.awaitBacklog(func(b store.Backlog) bool { return b.Audit == 0 && b.Usage > 0 })
	mended.Store(true)
	s.eachCountsOnce()
}

func TestEventThatCannotBeStoredHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	var mended atomic.Bool
	keep := s.Consumers[1].Store
	s.Consumers[1].Store = func(ctx context.Context, deliveries []events.Delivery) error {
		if !mended.Load() && slices.ContainsFunc(deliveries, func(d events.Delivery) bool { return d.Event.Data.Execution.InvocationID == "7" }) {
			return errors.New("the row is refused")
		}
		return keep(ctx, deliveries)
	}
	s.call(20)
	s.run(s.Options)
	s.awaitBacklog(func(store.Backlog) bool { return must.Get(audit.Verify(t.Context(), s.store)).Head.Seq == 19 })
	mended.Store(true)
	s.eachCountsOnce()
}

func TestAnotherLedgersStreamIsRefused(t *testing.T) {
	t.Parallel()
	owner, stranger := newSite(t), newSite(t)
	bus, _ := owner.run(owner.Options)
	stranger.Dial = bus.EmbeddedConn
	if other, _ := stranger.run(stranger.Options); !errors.Is(other.Problem(), events.ErrRefused) {
		t.Errorf("got %v", other.Problem())
	}
}

// No consumer awaits an admitted event, so only the relay can see that the
// stream refused one in the middle of a batch.
func TestRefusedMessageIsNotTakenForSent(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	bus, _ := s.run(s.relayOnly())
	js := inProcess{bus}.connect(t)
	config := must.Get(js.Stream(t.Context(), streamName)).CachedInfo().Config
	config.Subjects = []string{ledger.TypeExecution + ">", ledger.TypeRefused + ".>", ledger.TypeKey + ">"}
	must.Get(js.UpdateStream(t.Context(), config))
	s.call(20)
	testenv.Eventually(t, func() error {
		if bus.Problem() == nil {
			return errors.New("the relay has noticed nothing")
		}
		return nil
	})
	if b := must.Get(s.store.Backlog(t.Context())); b.Unsent < 20 {
		t.Errorf("the backlog is %+v", b)
	}
}
