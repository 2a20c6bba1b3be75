// Package postgres is the store that several hosts share. Start at Open;
// transact.go has what keeps one host's trouble from becoming another's, and
// pooler.go what lets clients take turns on one session of the server.
package postgres

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/caphost/caphost/host/internal/store"
)

// ErrNoStore means that the database was reached, and has no store in it.
var ErrNoStore = errors.New("it holds no ledger; caphost serve creates one")

const connectTimeout = 3 * time.Second

// Engine implements store.Engine. Each kind of work has connections of its
// own, so that neither readers nor consumers can keep a claim waiting for one.
type Engine struct {
	synced, lazy, readers, poller *pgxpool.Pool
	numbered                      sync.Map // SQL with ? to SQL with $n
}

// Open connects, creates the store if there is none, and migrates it.
func Open(ctx context.Context, url string) (*Engine, error) { return open(ctx, url, true) }

// OpenExisting is Open, but returns ErrNoStore rather than create one.
func OpenExisting(ctx context.Context, url string) (*Engine, error) { return open(ctx, url, false) }

func open(ctx context.Context, url string, create bool) (*Engine, error) {
	config, err := pgxpool.ParseConfig(url)
	if err != nil {
		// The driver's message quotes the URL.
		return nil, errors.New("ledger.url cannot be used: check its form, its options and the files that it names")
	}
	conn := config.ConnConfig
	if conn.ConnectTimeout == 0 {
		conn.ConnectTimeout = connectTimeout
	}
	// This is one of the few startup parameters that pgbouncer accepts.
	conn.RuntimeParams["client_encoding"] = "UTF8"
	conn.DefaultQueryExecMode = pgx.QueryExecModeCacheDescribe // It names no statement.
	if err := migrate(ctx, conn, create); err != nil {
		return nil, fmt.Errorf("opening the database %q at %s: %w", conn.Database, net.JoinHostPort(conn.Host, strconv.Itoa(int(conn.Port))), err)
	}
	return &Engine{synced: pool(config, 4), lazy: pool(config, 6), readers: pool(config, 8), poller: pool(config, 1)}, nil
}

func pool(config *pgxpool.Config, size int32) *pgxpool.Pool {
	config = config.Copy()
	config.MaxConns, config.AfterConnect = size, noteIfDirect
	p, _ := pgxpool.NewWithConfig(context.Background(), config) // It connects later, and fails only for a size below one.
	return p
}

// Dialect implements store.Engine.
func (*Engine) Dialect() store.Dialect {
	return store.Dialect{
		Now:       `CAST(date_part('epoch', statement_timestamp()) * 1000 AS BIGINT)`,
		ForUpdate: ` FOR UPDATE`,
		Lock:      `SELECT pg_advisory_xact_lock(1667330152, CAST(? AS INTEGER))`, // The first key spells "caph".
		Among:     ` = ANY (ARRAY(SELECT json_array_elements_text(CAST(CAST(? AS TEXT) AS JSON))))`,
		// The || hides the tenant from the planner, which in a new table would
		// as soon read all of a tenant's rows by executions_by_id.
		ByInvocation: `tenant || '' = ? AND invocation_id = ?`,
	}
}

// Shrink implements store.Engine. The server's own vacuum has the space used again.
func (*Engine) Shrink(context.Context, int64, bool) (int64, bool, error) { return 0, false, nil }

// Close implements store.Engine.
func (e *Engine) Close() error {
	var closing sync.WaitGroup
	for _, p := range []*pgxpool.Pool{e.synced, e.lazy, e.readers, e.poller} {
		closing.Go(p.Close)
	}
	closed := make(chan struct{})
	go func() {
		closing.Wait()
		close(closed)
	}()
	select {
	case <-closed:
	case <-time.After(time.Second): // The driver gives a silent server 15 s to say goodbye.
	}
	return nil
}
