// Package app builds a host from its configuration, changes it when that
// changes, and stops it.
//
// Start at Serve, which tells the whole life of a host in order. providers.go
// turns the configuration and the plugins' states into what calls read, and
// reload.go swaps one configuration for the next.
package app

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/caphost/caphost/host/internal/access"
	"github.com/caphost/caphost/host/internal/admission"
	"github.com/caphost/caphost/host/internal/config"
	"github.com/caphost/caphost/host/internal/control"
	"github.com/caphost/caphost/host/internal/disk"
	"github.com/caphost/caphost/host/internal/docsite"
	"github.com/caphost/caphost/host/internal/events"
	"github.com/caphost/caphost/host/internal/invoke"
	"github.com/caphost/caphost/host/internal/ledger"
	"github.com/caphost/caphost/host/internal/metrics"
	"github.com/caphost/caphost/host/internal/oauth"
	"github.com/caphost/caphost/host/internal/pins"
	"github.com/caphost/caphost/host/internal/sandbox"
	"github.com/caphost/caphost/host/internal/shares"
	"github.com/caphost/caphost/host/internal/status"
	"github.com/caphost/caphost/host/internal/store"
	"github.com/caphost/caphost/host/internal/supervisor"
	"github.com/caphost/caphost/host/internal/tracing"
	"github.com/caphost/caphost/host/internal/upkeep"
	"github.com/caphost/caphost/sdk/hosting"
)

// startGrace is how long calls are held for plugins that are still starting.
// After it, one slow plugin no longer keeps the others from serving.
const startGrace = 2 * time.Second

// Options are what a host needs beside its configuration.
type Options struct {
	// Load reads the configuration, at the start and for each reload.
	Load    func() (*config.Config, error)
	Version string
	// Log receives the host's log, and its plugins'.
	Log io.Writer
	// Reload asks for a reload, beside changes to the file.
	Reload <-chan os.Signal
	// Serving is called once, when calls are being answered.
	Serving func(Welcome)
}

// host is all the parts of one process.
type host struct {
	Options
	log       hclog.Logger
	startedAt time.Time
	// first is the configuration at the start, which holds for the settings
	// that need a restart. All others are read from config.
	first  *config.Config
	config atomic.Pointer[config.Config]

	upkeep      *upkeep.Board
	pools       *shares.Pools
	disk        *disk.Reserve
	store       *store.Store
	ledger      *ledger.Ledger
	keys        *access.Keyring
	oauth       *oauth.Server
	bus         *events.Bus
	supervisor  *supervisor.Supervisor
	invoker     *invoke.Invoker
	meter       *metrics.Meter
	docs        *docsite.Handler
	url         string
	adminURL    string // empty when off
	certificate atomic.Pointer[tls.Certificate]

	following following

	hosts    atomic.Pointer[ledger.Hosts] // those that share the ledger
	rehosted chan struct{}                // receives when that has changed
	started  chan struct{}                // closed once each plugin has started, failed to, or had startTimeout
	open     chan struct{}                // closed then, or after startGrace
	stopping atomic.Bool

	mu      sync.Mutex // for what follows, and for making snapshots in turn
	gates   map[string]*admission.Gate
	doubts  []string // that have been logged
	roster  roster
	pins    map[string]pins.Record // by provider
	reloads status.Config
	// switching holds snapshots back while a reload takes effect.
	switching bool
}

// Serve runs a host until ctx ends, then drains it. Each part is stopped in
// the reverse of the order in which it started.
func Serve(ctx context.Context, opts Options) error {
	cfg, err := opts.Load()
	if err != nil {
		return err
	}
	h := &host{
		Options: opts, log: NewLogger(cfg, opts.Log), startedAt: time.Now(), first: cfg,
		started: make(chan struct{}), open: make(chan struct{}), rehosted: make(chan struct{}, 1),
		pins: map[string]pins.Record{},
	}
	h.upkeep = upkeep.New(h.log)
	h.config.Store(cfg)
	h.hosts.Store(&ledger.Hosts{Live: 1})
	if cfg.Ledger.URL != "" {
		h.hosts.Store(&ledger.Hosts{Live: 1, Older: 1}) // until the ledger says otherwise
	}

	unlock, err := lockDataDir(cfg.DataDir)
	if err != nil {
		return err
	}
	defer unlock()
	h.pools, h.disk = shares.New(cmp.Or(cfg.Server.Memory, shares.DefaultMemory)), disk.Open(cfg.DataDir)
	defer h.watchMachine()()
	listener, err := h.listen()
	if err != nil {
		return err
	}
	defer func() { _ = listener.Close() }()
	admin, err := h.listenAdmin()
	if err != nil {
		return err
	}
	if admin != nil {
		defer func() { _ = admin.Close() }()
	}

	if h.store, err = OpenStore(ctx, cfg, true); err != nil {
		return err
	}
	defer func() { _ = h.store.Close() }()
	if err := h.makeFirstKeys(ctx); err != nil {
		return err
	}
	if h.ledger, err = ledger.Open(ctx, h.ledgerOptions()); err != nil {
		return err
	}
	defer h.ledger.Close()
	listed := &listings{host: h, recorded: map[string]string{}}
	if _, err := listed.read(ctx); err != nil {
		return err
	}
	h.keys = access.NewKeyring(keyStore{h.store, h})
	if err := h.readAllTenants(ctx); err != nil {
		return fmt.Errorf("reading the stored tenants: %w", err)
	}
	defer h.every(upkeep.Revocations, h.followRevisions)()
	defer h.every(upkeep.Retention, h.prune)()
	defer h.every(upkeep.Charts, h.foldTraffic)()

	h.bus = events.New(h.busOptions())
	defer background(h.bus.Run)()

	tracer, err := tracing.FromEnvironment(ctx, h.Version, h.log.Named("tracing"))
	if err != nil {
		return err
	}
	defer tracer.Close()
	h.meter = metrics.NewMeter()
	h.invoker = invoke.New(h.ledger, h.store, h.log, invoke.Watchers{
		Meter: h.meter, Tracer: tracer,
		Failed: func(provider string, line hosting.LogLine) { h.supervisor.Note(provider, line) },
	})
	defer h.invoker.Close()
	h.supervisor = supervisor.New(filepath.Join(cfg.DataDir, "plugins"), h.log.Named("plugin"), h.publish)
	defer h.supervisor.Stop()
	h.supervisor.Disk, h.supervisor.Pauses = h.disk, &h.upkeep.Pauses
	h.supervisor.Start(h.specs(cfg))
	h.publish()
	defer background(h.followHosts)()
	defer h.startSignIns()()
	defer h.every(upkeep.Listings, listed.follow)()
	if s := sandbox.Support(); len(s.Gaps) > 0 {
		h.log.Warn("the sandbox is " + s.String())
	}

	stopControl, err := control.Listen(cfg.DataDir, h.status, h.bus)
	if err != nil {
		return fmt.Errorf("making the control socket: %w", err)
	}
	defer stopControl()
	server := h.newServer(h.routes())
	defer h.docs.Close()
	defer func() { _ = server.Close() }()
	defer h.serveAdmin(admin)()

	err = h.run(ctx, server, listener)
	h.drain(server)
	return err
}

// run serves until ctx ends, or until something shows that the host should not.
func (h *host) run(ctx context.Context, server *http.Server, listener net.Listener) error {
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	defer background(h.reloadOnChange)()
	late := time.AfterFunc(time.Until(h.startedAt.Add(startTimeout)), h.publish)
	defer late.Stop()

	grace, cancel := context.WithTimeout(ctx, startGrace)
	defer cancel()
	await(grace, h.started)
	h.configureDocs() // Any sooner, it would describe an API without its capabilities.
	close(h.open)
	// Calls never need NATS, but a stream that is not ours is a mistake to
	// learn of now, and not from an outbox that has filled the disk.
	await(grace, h.bus.Tried())
	if err := h.bus.Problem(); errors.Is(err, events.ErrRefused) {
		return err
	}
	h.log.Info("serving", "url", h.url, "data_dir", h.first.DataDir, "version", h.Version)
	h.Serving(h.welcome())

	select {
	case err := <-failed:
		return fmt.Errorf("serving: %w", err)
	case <-ctx.Done():
		return nil
	}
}

// drain lets calls end and their events be stored, within server.drain_timeout.
// What is left is not lost: the next host to open the ledger finishes it.
func (h *host) drain(server *http.Server) {
	h.stopping.Store(true)
	h.invoker.Drain()
	h.log.Info("stopping", "calls_in_flight", h.invoker.InFlight())
	ctx, cancel := context.WithTimeout(context.Background(), h.config.Load().Server.DrainTimeout)
	defer cancel()
	idle := func() bool { return h.invoker.InFlight() == 0 }
	if err := server.Shutdown(ctx); err != nil || !poll(ctx, idle) {
		h.log.Warn("server.drain_timeout has passed; the calls that are left become unknown", "calls", h.invoker.InFlight())
		h.supervisor.Stop()
		last, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		poll(last, idle)
		_ = server.Shutdown(last)
	}
	h.invoker.Close() // Its last sums are events too.
	if !poll(ctx, func() bool { return h.delivered(ctx) }) {
		h.log.Warn("some events stay in the ledger until a host runs again")
	}
}

// NewLogger returns the log that cfg asks for.
func NewLogger(cfg *config.Config, w io.Writer) hclog.Logger {
	return hclog.New(&hclog.LoggerOptions{Output: w, Level: hclog.LevelFromString(cfg.Log.Level), JSONFormat: cfg.Log.Format == "json"})
}

// background starts work, and returns what stops it and waits for it.
func background(work func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var done sync.WaitGroup
	done.Go(func() { work(ctx) })
	return func() { cancel(); done.Wait() }
}

func await(ctx context.Context, signal <-chan struct{}) {
	select {
	case <-signal:
	case <-ctx.Done():
	}
}

func closed(signal <-chan struct{}) bool {
	select {
	case <-signal:
		return true
	default:
		return false
	}
}

// poll reports whether done came true before ctx ended.
func poll(ctx context.Context, done func() bool) bool {
	for !done() {
		select {
		case <-ctx.Done():
			return false
		case <-time.After(20 * time.Millisecond):
		}
	}
	return true
}
