package app

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"github.com/caphost/caphost/host/internal/config"
	"github.com/caphost/caphost/host/internal/ledger"
	"github.com/caphost/caphost/host/internal/store"
	"github.com/caphost/caphost/host/internal/store/postgres"
	"github.com/caphost/caphost/host/internal/store/sqlite"
)

// lockDataDir makes the data folder if need be, and keeps other hosts out of
// it until unlock is called or this process ends.
func lockDataDir(dataDir string) (unlock func(), err error) {
	if err := os.MkdirAll(dataDir, 0o700); err != nil {
		return nil, fmt.Errorf("making the data folder: %w", err)
	}
	lock := flock.New(filepath.Join(dataDir, "lock"))
	// A host that was killed a moment ago may have a child between fork and
	// exec, which shares the lock until then.
	ctx, cancel := context.WithTimeout(context.Background(), 500*time.Millisecond)
	defer cancel()
	switch _, err := lock.TryLockContext(ctx, 10*time.Millisecond); {
	case errors.Is(err, context.DeadlineExceeded):
		return nil, fmt.Errorf("another host is running on the data folder %s; stop it, or give this one its own with --data-dir", dataDir)
	case err != nil:
		return nil, fmt.Errorf("locking the data folder: %w", err)
	}
	return func() { _ = lock.Close() }, nil
}

// OpenStore opens the store that cfg names. Unless create is set, it must exist.
func OpenStore(ctx context.Context, cfg *config.Config, create bool) (*store.Store, error) {
	var engine store.Engine
	var err error
	switch {
	case cfg.Ledger.URL == "":
		engine, err = openEmbedded(ctx, cfg, create)
	case create:
		engine, err = postgres.Open(ctx, cfg.Ledger.URL)
	default:
		engine, err = postgres.OpenExisting(ctx, cfg.Ledger.URL)
	}
	if err != nil {
		return nil, err
	}
	return store.New(ctx, engine)
}

// Migrate moves the embedded store into the database that ledger.url names.
func Migrate(ctx context.Context, cfg *config.Config, progress postgres.Progress) error {
	if cfg.Ledger.URL == "" {
		return errors.New("set ledger.url to the PostgreSQL database to move to")
	}
	from, err := openEmbedded(ctx, cfg, false)
	if err != nil {
		return err
	}
	defer func() { _ = from.Close() }()
	unlock, err := lockDataDir(cfg.DataDir)
	if err != nil {
		return fmt.Errorf("the ledger can only be moved while its host is stopped: %w", err)
	}
	defer unlock()
	to, err := postgres.Open(ctx, cfg.Ledger.URL)
	if err != nil {
		return err
	}
	defer func() { _ = to.Close() }()
	return to.Import(ctx, from, progress)
}

func openEmbedded(ctx context.Context, cfg *config.Config, create bool) (*sqlite.Engine, error) {
	path := filepath.Join(cfg.DataDir, sqlite.FileName)
	if _, err := os.Stat(path); !create && errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("there is no ledger at %s; \"caphost serve\" creates one, and --config or --data-dir names another", path)
	}
	return sqlite.Open(ctx, path)
}

// Backup copies the embedded store to a new file, whether or not a host is running.
func Backup(ctx context.Context, cfg *config.Config, file string) error {
	if cfg.Ledger.URL != "" {
		return errors.New("this ledger is in PostgreSQL; back it up with pg_dump")
	}
	engine, err := openEmbedded(ctx, cfg, false)
	if err != nil {
		return err
	}
	return errors.Join(engine.Backup(ctx, file), engine.Close())
}

func (h *host) ledgerOptions() ledger.Options {
	opts := ledger.Options{
		Store: h.store, Log: h.log.Named("ledger"), Upkeep: h.upkeep, Pools: h.pools, Disk: h.disk,
		Timeout: 10 * time.Second, // A local disk can be slow, but does not go away.
		HostsChanged: func(hosts ledger.Hosts) {
			h.hosts.Store(&hosts)
			select {
			case h.rehosted <- struct{}{}:
			default:
			}
		},
	}
	if h.first.Ledger.URL != "" {
		// While the database is away, a call is refused within 2 s.
		opts.Timeout, opts.Lease, opts.Disk = 1500*time.Millisecond, h.first.Ledger.Lease, nil
	}
	return opts
}
