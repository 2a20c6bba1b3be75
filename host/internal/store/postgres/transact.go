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
	// staleStatement is the code of "cached plan must not change result type".
	staleStatement = "0A000"
)

func millis(d time.Duration) string { return strconv.FormatInt(d.Milliseconds(), 10) }

func hasCode(err error, codes ...string) bool {
	cause, ok := errors.AsType[*pgconn.PgError](err)
	return ok && slices.Contains(codes, cause.Code)
}

// evict ends the transactions of hosts that have gone silent in the middle of
// one. No setting can: up to PostgreSQL 16, no timer runs for a client that
// stops in the middle of a batch.
var evict = `SELECT pg_terminate_backend(pid) FROM pg_stat_activity
	WHERE datname = current_database() AND usename = current_user AND application_name = '` + writerName + `'
		AND xact_start IS NOT NULL AND wait_event_type = 'Client' AND state_change < clock_timestamp() - interval '` + millis(lockWait*4/5) + ` ms'`

// Write implements store.Engine.
func (e *Engine) Write(ctx context.Context, durability store.Durability, fn func(store.Tx) error) error {
	pool, opening := e.lazy, openLazy
	if durability == store.Synced {
		pool, opening = e.synced, openSynced
	}
	return e.use(ctx, pool, func(s *session) error {
		for {
			if err := s.transact(opening, func() error { return fn(s) }); !hasCode(err, lockNotAvailable, deadlockDetected) {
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
	return e.query(ctx, e.readers, q, each)
}

// Poll implements store.Engine.
func (e *Engine) Poll(ctx context.Context, q store.Stmt, each func(store.Row) error) error {
	return e.query(ctx, e.poller, q, each)
}

func (e *Engine) query(ctx context.Context, pool *pgxpool.Pool, q store.Stmt, each func(store.Row) error) error {
	return e.use(ctx, pool, func(s *session) error {
		s.opening = openQuery
		return s.Query(q, func(row store.Row) error {
			s.final = true
			return each(row)
		})
	})
}

// Snapshot implements store.Engine.
func (e *Engine) Snapshot(ctx context.Context, fn func(store.Reader) error) error {
	return e.use(ctx, e.readers, func(s *session) error {
		return s.transact(openSnapshot, func() error {
			if _, err := s.Exec(); err != nil { // A dead connection shows here, while fn has yet to run.
				return err
			}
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
			if hasCode(err, staleStatement) { // A newer host has changed a column's type.
				_ = s.conn.Close(ctx)
			}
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
	// opening is what begins the transaction, while it waits to travel with
	// the first statement.
	opening []string
	// final is set once the work cannot be done over.
	final bool
}

// transact runs fn in a transaction, and commits if it returns nil.
func (s *session) transact(opening []string, fn func() error) error {
	s.opening = opening
	switch err := fn(); {
	case s.opening != nil: // Nothing was sent.
		return err
	case err != nil:
		_, _ = s.conn.Exec(s.ctx, `ROLLBACK`) // Failing that, the pool closes the connection.
		return err
	}
	s.final = true
	tag, err := s.conn.Exec(s.ctx, `COMMIT`)
	if err == nil && tag.String() != "COMMIT" {
		return pgx.ErrTxCommitRollback
	}
	return err
}

// batch queues stmts, after the transaction's opening if that is still to be sent.
func (s *session) batch(stmts ...store.Stmt) (*pgx.Batch, error) {
	batch := &pgx.Batch{}
	for _, sql := range s.opening {
		batch.Queue(sql)
	}
	for _, q := range stmts {
		batch.Queue(s.engine.number(q.SQL), q.Args...)
	}
	if err := prepareIfDirect(s.ctx, s.conn, batch); err != nil {
		return nil, err
	}
	s.opening = nil
	return batch, nil
}

func (s *session) Exec(stmts ...store.Stmt) ([]int64, error) {
	batch, err := s.batch(stmts...)
	if err != nil || batch.Len() == 0 {
		return nil, err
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
	batch, err := s.batch(store.Stmt{SQL: q.SQL, Args: searchable(q.Args)})
	if err != nil {
		return err
	}
	batch.QueuedQueries[batch.Len()-1].Query(func(rows pgx.Rows) error {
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
