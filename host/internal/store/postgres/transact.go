package postgres

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/caphost/caphost/host/internal/store"
)

const (
	writerName = "caphost writer"
	// lockWait is how long a host waits for a row before it suspects that the
	// row's holder has stalled. It is a third of a call's timeout.
	lockWait = 500 * time.Millisecond
	// abandoned is when the server ends a silent transaction that blocks nobody.
	abandoned = 30 * time.Second

	lockNotAvailable = "55P03"
	deadlockDetected = "40P01"
)

// evict ends the transactions of hosts that have gone silent in the middle of
// one. No setting can: up to PostgreSQL 16, no timer runs for a client that
// stops in the middle of a batch.
var evict = `SELECT pg_terminate_backend(pid) FROM pg_stat_activity
	WHERE datname = current_database() AND usename = current_user AND application_name = '` + writerName + `'
		AND xact_start IS NOT NULL AND wait_event_type = 'Client' AND state_change < clock_timestamp() - interval '` + millis(lockWait*4/5) + ` ms'`

// Write implements store.Engine.
func (e *Engine) Write(ctx context.Context, durability store.Durability, fn func(store.Tx) error) error {
	pool := e.lazy
	if durability == store.Synced {
		pool = e.synced
	}
	return e.use(ctx, pool, func(s *session) error {
		for {
			s.begin = true
			err := fn(s)
			if err == nil && !s.begin {
				s.final = true
				return s.commit()
			}
			if !s.begin {
				_, _ = s.conn.Exec(ctx, `ROLLBACK`) // Failing that, the pool closes the connection.
			}
			if cause, ok := errors.AsType[*pgconn.PgError](err); !ok || cause.Code != lockNotAvailable && cause.Code != deadlockDetected {
				return err
			}
			if _, err := s.conn.Exec(ctx, evict); err != nil {
				return err
			}
		}
	})
}

// Query implements store.Engine.
func (e *Engine) Query(ctx context.Context, q store.Stmt, each func(store.Row) error) error {
	return e.use(ctx, e.readers, func(s *session) error {
		return s.Query(q, func(row store.Row) error {
			s.final = true
			return each(row)
		})
	})
}

// Snapshot implements store.Engine.
func (e *Engine) Snapshot(ctx context.Context, fn func(store.Reader) error) error {
	return e.use(ctx, e.readers, func(s *session) error {
		return pgx.BeginTxFunc(ctx, s.conn, pgx.TxOptions{IsoLevel: pgx.RepeatableRead, AccessMode: pgx.ReadOnly}, func(pgx.Tx) error {
			s.final = true
			return fn(s)
		})
	})
}

// use lends do a connection. One that turns out to be dead has most likely
// died with all the rest, so do gets a second turn on a new one.
func (e *Engine) use(ctx context.Context, pool *pgxpool.Pool, do func(*session) error) error {
	for first := true; ; first = false {
		again := false
		err := pool.AcquireFunc(ctx, func(conn *pgxpool.Conn) error {
			s := &session{engine: e, ctx: ctx, conn: conn.Conn()}
			err := do(s)
			if err != nil && s.conn.IsClosed() && !errors.Is(ctx.Err(), context.Canceled) {
				pool.Reset()
				again = first && !s.final && ctx.Err() == nil
			}
			return err
		})
		if !again {
			return err
		}
	}
}

// session is a connection in use. It implements store.Tx.
type session struct {
	engine *Engine
	ctx    context.Context
	conn   *pgx.Conn
	// begin is set while BEGIN waits to travel with the first statement.
	begin bool
	// final is set once the work cannot be done over.
	final bool
}

func (s *session) commit() error {
	tag, err := s.conn.Exec(s.ctx, `COMMIT`)
	if err == nil && tag.String() != "COMMIT" {
		return pgx.ErrTxCommitRollback
	}
	return err
}

func (s *session) batch() *pgx.Batch {
	batch := &pgx.Batch{}
	if s.begin {
		s.begin = false
		batch.Queue(`BEGIN`)
	}
	return batch
}

func (s *session) Exec(stmts ...store.Stmt) ([]int64, error) {
	if len(stmts) == 0 && !s.begin {
		return nil, nil
	}
	batch := s.batch()
	for _, q := range stmts {
		batch.Queue(s.engine.number(q.SQL), q.Args...)
	}
	results := s.conn.SendBatch(s.ctx, batch)
	defer results.Close()
	changed := make([]int64, batch.Len())
	for i := range changed {
		tag, err := results.Exec()
		if err != nil {
			return nil, err
		}
		changed[i] = tag.RowsAffected()
	}
	return changed[len(changed)-len(stmts):], results.Close()
}

func (s *session) Query(q store.Stmt, each func(store.Row) error) error {
	batch := s.batch()
	batch.Queue(s.engine.number(q.SQL), searchable(q.Args)...).Query(func(rows pgx.Rows) error {
		for rows.Next() {
			if err := each(rows); err != nil {
				return err
			}
		}
		return rows.Err()
	})
	return s.conn.SendBatch(s.ctx, batch).Close()
}

// searchable replaces the bytes that PostgreSQL refuses in text, so that a
// search for them finds nothing, as it does in SQLite.
func searchable(args []any) []any {
	for i, arg := range args {
		if text, ok := arg.(string); ok && (strings.ContainsRune(text, 0) || !utf8.ValidString(text)) {
			args = slices.Clone(args)
			args[i] = strings.ToValidUTF8(strings.ReplaceAll(text, "\x00", "\xff"), string(utf8.RuneError))
		}
	}
	return args
}

// number turns each ? into $1, $2 and so on.
func (e *Engine) number(sql string) string {
	if known, ok := e.numbered.Load(sql); ok {
		return known.(string)
	}
	parts := strings.Split(sql, "?")
	for i := 1; i < len(parts); i++ {
		parts[i] = "$" + strconv.Itoa(i) + parts[i]
	}
	numbered := strings.Join(parts, "")
	e.numbered.Store(sql, numbered)
	return numbered
}
