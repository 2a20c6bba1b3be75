// Package postgres is the store that several hosts share. Start at Open;
// transact.go has what keeps one host's trouble from becoming another's.
package postgres

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net"
	"strconv"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"
	"github.com/pressly/goose/v3/lock"

	"github.com/caphost/caphost/host/internal/store"
)

// ErrNoStore means that the database was reached, and has no store in it.
var ErrNoStore = errors.New("it holds no store; caphost serve creates one")

const (
	versionTable   = "caphost_schema"
	connectTimeout = 3 * time.Second
)

//go:embed migrations
var migrations embed.FS

// Engine implements store.Engine. Each kind of work has connections of its
// own, so that neither readers nor consumers can keep a claim waiting for one.
type Engine struct {
	synced, lazy, readers *pgxpool.Pool
	numbered              sync.Map // SQL with ? to SQL with $n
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
	conn.RuntimeParams["client_encoding"] = "UTF8"
	if err := migrate(ctx, conn, create); err != nil {
		return nil, fmt.Errorf("opening the database %q at %s: %w", conn.Database, net.JoinHostPort(conn.Host, strconv.Itoa(int(conn.Port))), err)
	}
	// Every statement is written for an index. A plan is kept, and one made
	// while the outbox was empty would go on scanning it through a backlog.
	maps.Copy(conn.RuntimeParams, map[string]string{"enable_seqscan": "off", "enable_bitmapscan": "off", "jit": "off"})
	e := &Engine{readers: pool(config, 6, "caphost reader", nil)}
	maps.Copy(conn.RuntimeParams, map[string]string{
		"lock_timeout": millis(lockWait), "idle_in_transaction_session_timeout": millis(abandoned),
		"default_transaction_isolation": "read committed",
	})
	// A stricter setting, such as remote_apply, is the operator's to keep.
	e.synced = pool(config, 4, writerName, run(`SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'`))
	e.lazy = pool(config, 6, writerName, run(`SET synchronous_commit = off`))
	return e, nil
}

func millis(d time.Duration) string { return strconv.FormatInt(d.Milliseconds(), 10) }

func run(sql string) func(context.Context, *pgx.Conn) error {
	return func(ctx context.Context, conn *pgx.Conn) error {
		ctx, cancel := context.WithTimeout(ctx, connectTimeout)
		defer cancel()
		_, err := conn.Exec(ctx, sql)
		return err
	}
}

func pool(config *pgxpool.Config, size int32, name string, prepare func(context.Context, *pgx.Conn) error) *pgxpool.Pool {
	config = config.Copy()
	config.MaxConns, config.AfterConnect = size, prepare
	config.ConnConfig.RuntimeParams["application_name"] = name
	p, _ := pgxpool.NewWithConfig(context.Background(), config) // It connects later, and fails only for a size below one.
	return p
}

func migrate(ctx context.Context, config *pgx.ConnConfig, create bool) error {
	db := stdlib.OpenDB(*config)
	defer db.Close()
	var exists bool
	var encoding string
	switch err := db.QueryRowContext(ctx, `SELECT to_regclass($1) IS NOT NULL, current_setting('server_encoding')`, versionTable).Scan(&exists, &encoding); {
	case err != nil:
		return err
	case !exists && !create:
		return ErrNoStore
	case encoding != "UTF8" && encoding != "SQL_ASCII":
		return fmt.Errorf("its encoding is %s; create a database with the encoding UTF8", encoding)
	}
	files, _ := fs.Sub(migrations, "migrations")
	locker, err := lock.NewPostgresSessionLocker(lock.WithLockTimeout(1, 600))
	if err != nil {
		return err
	}
	provider, err := goose.NewProvider(goose.DialectPostgres, db, files, goose.WithSessionLocker(locker), goose.WithTableName(versionTable))
	if err != nil {
		return err
	}
	return store.Migrate(ctx, provider)
}

// Dialect implements store.Engine.
func (*Engine) Dialect() store.Dialect {
	return store.Dialect{
		Now:       `CAST(date_part('epoch', statement_timestamp()) * 1000 AS BIGINT)`,
		ForUpdate: ` FOR UPDATE`,
		Among:     ` = ANY (ARRAY(SELECT json_array_elements_text(CAST(CAST(? AS TEXT) AS JSON))))`,
		// The || hides the tenant from the planner, which in a new table would
		// as soon read all of a tenant's rows by executions_by_id.
		ByInvocation: `tenant || '' = ? AND invocation_id = ?`,
	}
}

// Close implements store.Engine.
func (e *Engine) Close() error {
	var closing sync.WaitGroup
	for _, p := range []*pgxpool.Pool{e.synced, e.lazy, e.readers} {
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
