// Package sqlite is the embedded store: one SQLite file in WAL mode, with one
// connection that writes and a few that read.
package sqlite

import (
	"context"
	"database/sql"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/pressly/goose/v3"
	driver "modernc.org/sqlite"

	"github.com/caphost/caphost/host/internal/store"
)

// FileName is the store's name in a data folder.
const FileName = "caphost.db"

// readers is more than tenants' reads and look-ups of keys can take together.
const readers = 8

//go:embed migrations
var migrations embed.FS

// Engine implements store.Engine.
type Engine struct {
	writeDB, readDB, pollDB *sql.DB
	prepared                sync.Map // SQL to *sql.Stmt, for readDB

	turn   chan struct{} // holds a token while the writer is in use
	writer *writer
	// shrinking is whether the last Shrink found something to do. It needs the turn.
	shrinking     bool
	transactions  int // needs the turn
	checkpointing sync.Mutex

	bulkTurn chan struct{} // holds a token while a bulk write has the turn, or waits for it
	bulks    int           // how many there have been; it needs bulkTurn
}

// Open opens the file at path, creating it if need be, and migrates it.
func Open(ctx context.Context, path string) (_ *Engine, err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("opening the ledger %s: %w", path, err)
		}
	}()
	if err := createPrivate(path, 0); err != nil {
		return nil, err
	}
	_, _ = driver.Fdatasync(true) // It is as durable, and skips a timestamp. Systems without it keep their own.
	e := &Engine{turn: make(chan struct{}, 1), bulkTurn: make(chan struct{}, 1)}
	// The cache is small because many commits scan all of it.
	pragmas := []string{
		"journal_mode(WAL)", "synchronous(FULL)", "fullfsync(ON)", "foreign_keys(ON)",
		"cache_size(-4096)", writersCheckpoint, "journal_size_limit(67108864)", "temp_store(MEMORY)",
	}
	if info, err := os.Stat(path); err == nil && info.Size() == 0 { // Later it would be a write.
		pragmas = append(pragmas, "auto_vacuum(INCREMENTAL)")
	}
	e.writeDB = connect(path, pragmas...)
	e.readDB = connect(path, "query_only(ON)", "temp_store(MEMORY)")
	e.readDB.SetMaxOpenConns(readers)
	e.readDB.SetMaxIdleConns(readers)
	e.pollDB = connect(path, "query_only(ON)")
	e.pollDB.SetMaxOpenConns(1)

	files, _ := fs.Sub(migrations, "migrations")
	provider, err := goose.NewProvider(goose.DialectSQLite3, e.writeDB, files)
	if err == nil {
		err = store.Migrate(ctx, provider)
	}
	var conn *sql.Conn
	if err == nil {
		conn, err = e.writeDB.Conn(ctx)
	}
	if err != nil {
		return nil, errors.Join(err, e.writeDB.Close(), e.readDB.Close(), e.pollDB.Close())
	}
	e.writer = &writer{conn: conn, prepared: map[string]*sql.Stmt{}, durability: store.Synced}
	return e, nil
}

// createPrivate makes the file before SQLite can, with a narrower mode, which
// the WAL then inherits.
func createPrivate(path string, flag int) error {
	if _, err := os.Stat(path); err == nil && flag == 0 {
		return nil // Closing a descriptor would drop this process's locks on it.
	}
	f, err := os.OpenFile(path, os.O_CREATE|os.O_WRONLY|flag, 0o600)
	if err != nil {
		return err
	}
	return f.Close()
}

func connect(path string, pragmas ...string) *sql.DB {
	query := url.Values{"_pragma": append([]string{"busy_timeout(10000)"}, pragmas...)}
	uri := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/"), RawQuery: query.Encode()}
	db, _ := sql.Open("sqlite", uri.String()) // It fails only for an unknown driver.
	return db
}

// Dialect implements store.Engine. One writer at a time needs no row locks.
func (*Engine) Dialect() store.Dialect {
	return store.Dialect{
		Now:          `CAST(unixepoch('subsec') * 1000 AS INTEGER)`,
		Among:        ` IN (SELECT value FROM json_each(?))`,
		ByInvocation: `tenant = ? AND invocation_id = ?`,
	}
}

// Write implements store.Engine. ctx bounds only the wait for a turn.
func (e *Engine) Write(ctx context.Context, durability store.Durability, fn func(store.Tx) error) error {
	if durability == store.Bulk {
		return e.writeBulk(ctx, fn)
	}
	select {
	case e.turn <- struct{}{}:
		defer func() { <-e.turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	defer e.checkpointIfDue()
	return e.writer.transact(durability, fn)
}

// bulksPerCheckpoint is 4 MiB of pieces.
const bulksPerCheckpoint = 16

// writeBulk puts one at a time in the writer's line. It also copies them from the
// WAL beside the writer, which would otherwise stop all calls to copy 32 MiB.
func (e *Engine) writeBulk(ctx context.Context, fn func(store.Tx) error) error {
	select {
	case e.bulkTurn <- struct{}{}:
		defer func() { <-e.bulkTurn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if e.bulks++; e.bulks%bulksPerCheckpoint == 0 {
		e.checkpoint(ctx)
	}
	return e.Write(ctx, store.Lazy, fn)
}

// Query implements store.Engine.
func (e *Engine) Query(ctx context.Context, s store.Stmt, each func(store.Row) error) error {
	prepared, ok := e.prepared.Load(s.SQL)
	if !ok {
		fresh, err := e.readDB.PrepareContext(ctx, s.SQL)
		if err != nil {
			return err
		}
		if prepared, ok = e.prepared.LoadOrStore(s.SQL, fresh); ok {
			_ = fresh.Close()
		}
	}
	return scan(each)(prepared.(*sql.Stmt).QueryContext(ctx, s.Args...)) //nolint:rowserrcheck // scan checks it.
}

// Poll implements store.Engine.
func (e *Engine) Poll(ctx context.Context, s store.Stmt, each func(store.Row) error) error {
	return scan(each)(e.pollDB.QueryContext(ctx, s.SQL, s.Args...)) //nolint:rowserrcheck // scan checks it.
}

// Snapshot implements store.Engine.
func (e *Engine) Snapshot(ctx context.Context, fn func(store.Reader) error) error {
	tx, err := e.readDB.BeginTx(ctx, &sql.TxOptions{ReadOnly: true})
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }()
	return fn(snapshot{tx})
}

type snapshot struct{ tx *sql.Tx }

func (s snapshot) Query(q store.Stmt, each func(store.Row) error) error {
	return scan(each)(s.tx.Query(q.SQL, q.Args...)) //nolint:rowserrcheck // scan checks it.
}

func scan(each func(store.Row) error) func(*sql.Rows, error) error {
	return func(rows *sql.Rows, err error) error {
		if err != nil {
			return err
		}
		defer func() { _ = rows.Close() }()
		for rows.Next() {
			if err := each(rows); err != nil {
				return err
			}
		}
		return rows.Err()
	}
}

// Backup writes a consistent copy to a new file, without holding up writers.
func (e *Engine) Backup(ctx context.Context, path string) error {
	if err := createPrivate(path, os.O_EXCL); err != nil {
		return err
	}
	_, err := e.writeDB.ExecContext(ctx, shrinkable+`VACUUM INTO ?`, path)
	if err != nil {
		_ = os.Remove(path)
	}
	return err
}

// Close implements store.Engine.
func (e *Engine) Close() error {
	e.turn <- struct{}{}
	defer func() { <-e.turn }()
	e.checkpointing.Lock()
	defer e.checkpointing.Unlock()
	// The last connection to close folds the WAL into the file.
	return errors.Join(e.readDB.Close(), e.pollDB.Close(), e.writer.close(), e.writeDB.Close())
}
