package postgres

import (
	"context"
	"database/sql"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"
	"github.com/pressly/goose/v3/lock"

	"github.com/caphost/caphost/host/internal/store"
)

const (
	versionTable = "caphost_schema"
	// migrationWait is how long a host waits for another to finish migrating.
	migrationWait = 10 * time.Minute
)

//go:embed migrations
var migrations embed.FS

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
	provider, err := goose.NewProvider(goose.DialectPostgres, db, files, goose.WithLocker(new(migrationLock)), goose.WithTableName(versionTable))
	if err != nil {
		return err
	}
	return store.Migrate(ctx, provider)
}

// migrationLock lets one host migrate at a time. It is held by a transaction on
// a second connection, since a pooler would hand a session's lock to the next
// client. Its id is that of goose's session lock, which released hosts take.
type migrationLock struct{ holder *sql.Tx }

// Lock polls, so that waiting hosts do not fill a pooler's sessions and leave
// none for the host that migrates.
func (l *migrationLock) Lock(ctx context.Context, db *sql.DB) error {
	try := fmt.Sprintf(`SELECT pg_try_advisory_xact_lock(%d), %s`, lock.DefaultLockID, local("idle_in_transaction_session_timeout", "0"))
	for giveUp := time.After(migrationWait); ; {
		tx, err := db.BeginTx(ctx, &sql.TxOptions{Isolation: sql.LevelReadCommitted})
		if err != nil {
			return err
		}
		var held bool
		if err = tx.QueryRowContext(ctx, try).Scan(&held, new(string)); err == nil && held {
			// A statement keeps its snapshot until the next, and CREATE INDEX CONCURRENTLY would wait for it.
			if _, err = tx.ExecContext(ctx, `SELECT`); err == nil {
				l.holder = tx
				return nil
			}
		}
		if _ = tx.Rollback(); err != nil {
			return err
		}
		select {
		case <-time.After(100 * time.Millisecond):
		case <-ctx.Done():
			return ctx.Err()
		case <-giveUp:
			return errors.New("another host has not finished migrating it; start this one when it has")
		}
	}
}

func (l *migrationLock) Unlock(context.Context, *sql.DB) error { return l.holder.Rollback() }
