// Package events carries the ledger's events through NATS JetStream: the relay
// publishes the outbox, and consumers store what they are delivered. None of
// it is on a call's path, and any of it may fail: the outbox keeps each event
// until both consumers have it.
//
// Start at Bus.Run.
package events

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/caphost/caphost/host/internal/ledger"
	"github.com/caphost/caphost/host/internal/upkeep"
)

// Options say where the stream is, and what this process does with it.
type Options struct {
	Log    hclog.Logger
	Upkeep *upkeep.Board
	// LedgerID is who owns the stream.
	LedgerID string
	MaxAge   time.Duration
	MaxBytes int64
	Replicas int

	// URL names outside servers. Without it, Dial reaches another process's
	// embedded server; without either, one is embedded in Dir.
	URL  string
	Dial func() (net.Conn, error)
	Dir  string
	// Listen opens the embedded server to readers who have the Token.
	Listen string

	Token, Credentials     string
	TLSCA, TLSCert, TLSKey string

	// Relay is nil in a process that only consumes.
	Relay     *Relay
	Consumers []Consumer
}

// Bus is this process's use of NATS. It is safe for concurrent use.
type Bus struct {
	Options
	tried     chan struct{}
	triedOnce sync.Once

	mu      sync.Mutex
	conn    *nats.Conn // nil between sessions
	server  *embedded
	problem error
}

// ErrRefused marks a problem that trying again is unlikely to cure.
var ErrRefused = errors.New("events cannot be published")

// New returns a Bus that does nothing until Run.
func New(opts Options) *Bus {
	return &Bus{Options: opts, tried: make(chan struct{}), problem: errors.New("not connected yet")}
}

// Tried is closed once the first connection has been made or has failed.
func (b *Bus) Tried() <-chan struct{} { return b.tried }

// Problem says why events are not flowing, or is nil.
func (b *Bus) Problem() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.problem
}

// Run relays and consumes until ctx ends. Whatever goes wrong with NATS (a
// lost connection, a deleted stream, a full disk) has one cure: end the
// session and build everything again, an embedded server included.
func (b *Bus) Run(ctx context.Context) {
	for pause := time.Duration(0); ; {
		began := time.Now()
		err := b.session(ctx)
		if ctx.Err() != nil {
			return
		}
		b.report(nil, nil, err)
		if time.Since(began) > 5*time.Second {
			pause = 0
		}
		pause = min(2*pause+100*time.Millisecond, 2*time.Second)
		if !sleep(ctx, pause) {
			return
		}
	}
}

func (b *Bus) report(conn *nats.Conn, server *embedded, problem error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	first := false
	b.triedOnce.Do(func() { first = true })
	switch {
	case problem != nil && (first || b.problem == nil):
		b.Log.Warn("NATS is unavailable; calls go on, and their events wait in the ledger", "error", problem)
	case problem == nil && !first:
		b.Log.Info("NATS is back")
	}
	b.conn, b.server, b.problem = conn, server, problem
	if first {
		close(b.tried)
	}
}

func (b *Bus) session(ctx context.Context) (err error) {
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	var server *embedded
	if b.URL == "" && b.Dial == nil {
		if server, err = b.embed(ctx); err != nil {
			return err
		}
		defer func() {
			server.stop()
			b.mend(err)
		}()
	}
	conn, err := b.connect(server, func() { end(errors.New("the connection was lost")) })
	if err != nil {
		return fmt.Errorf("connecting: %w", err)
	}
	defer conn.Close()
	js, err := jetstream.New(conn, jetstream.WithDefaultTimeout(requestTimeout), jetstream.WithPublishAsyncMaxPending(maxUnacknowledged))
	if err != nil {
		return err
	}
	s, err := b.openStream(ctx, js)
	if err != nil {
		return err
	}
	b.report(conn, server, nil)

	group, groupCtx := errgroup.WithContext(ctx)
	recent := func(string) *ledger.Event { return nil }
	if b.Relay != nil {
		recent = b.Relay.Ledger.Recent
		group.Go(func() error { return b.Relay.run(groupCtx, s, b.Upkeep) })
	}
	for _, c := range b.Consumers {
		group.Go(func() error { return c.run(groupCtx, s.consumers[c.Name], recent, b.Log, b.Upkeep) })
	}
	err = group.Wait()
	_ = conn.FlushTimeout(time.Second) // the last acknowledgements
	return errors.Join(context.Cause(ctx), err)
}

type dialFunc func() (net.Conn, error)

func (d dialFunc) InProcessConn() (net.Conn, error) { return d() }

func (b *Bus) connect(server *embedded, lost func()) (*nats.Conn, error) {
	options := []nats.Option{
		nats.Name("caphost"), nats.NoReconnect(), nats.PingInterval(2 * time.Second), nats.FlusherTimeout(requestTimeout),
		nats.ClosedHandler(func(*nats.Conn) { lost() }),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) {
			b.Log.Warn("NATS reported an error", "error", err)
		}),
	}
	switch {
	case server != nil:
		return nats.Connect("", append(options, nats.InProcessServer(server))...)
	case b.URL == "":
		return nats.Connect("", append(options, nats.InProcessServer(dialFunc(b.Dial)))...)
	}
	if b.Token != "" {
		options = append(options, nats.Token(b.Token))
	}
	if b.Credentials != "" {
		options = append(options, nats.UserCredentials(b.Credentials))
	}
	if b.TLSCA != "" {
		options = append(options, nats.RootCAs(b.TLSCA))
	}
	if b.TLSCert != "" {
		options = append(options, nats.ClientCert(b.TLSCert, b.TLSKey))
	}
	return nats.Connect(b.URL, options...)
}

// EmbeddedConn returns a connection to the embedded server with full rights.
func (b *Bus) EmbeddedConn() (net.Conn, error) {
	b.mu.Lock()
	server := b.server
	b.mu.Unlock()
	if server == nil {
		return nil, errors.New("this host has no embedded NATS server running")
	}
	return server.InProcessConn()
}

// Tail subscribes to events as they are published. A reader that falls behind
// misses some.
func (b *Bus) Tail() (*nats.Subscription, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.conn == nil {
		return nil, b.problem
	}
	return b.conn.SubscribeSync(allSubjects)
}

func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
