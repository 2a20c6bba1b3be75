package postgres

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/caphost/caphost/host/internal/store"
)

// importStep is the most rows that an interruption makes Import copy again.
const importStep = 20_000

var (
	// longTables are copied in steps, in the order of their seq.
	longTables  = []string{"executions", "results", "large_results", "pieces", "calls", "actions"}
	shortTables = []string{"keys", "quotas", "usage", "traffic", "sign_ins", "chain", "outbox", "parcels", "approvals", "listings",
		"revisions", "tenants", "sent_arguments", "caller_usage", "oauth_sign_ins", "oauth_tokens", "forms"}
)

// fingerprint changes whenever a host changes one of the long tables.
const fingerprint = `SELECT anchor_seq || ' ' || head_seq || ' ' || (SELECT COUNT(*) FROM executions WHERE status = 'running')
	|| ' ' || (SELECT COUNT(*) FROM executions WHERE resolution <> '')
	|| ' ' || COALESCE((SELECT MAX(seq) || ' ' || COUNT(*) FROM executions), '') || ' ' || COALESCE((SELECT id FROM executions ORDER BY seq DESC LIMIT 1), '') FROM chain`

// Progress is told how many of a table's rows have been copied.
type Progress func(table string, copied, total int64)

// Import moves a whole embedded store, on which no host is running, into this
// database. Until it has finished only from can be used, and afterwards only
// this one. Called again, it goes on where it was, or starts over if from has
// been used since.
func (e *Engine) Import(ctx context.Context, from store.Engine, progress Progress) error {
	m := &move{ctx: ctx, to: e, progress: progress}
	var fromState, contents string
	err := from.Query(ctx, store.Stmt{SQL: `SELECT id, state, (` + fingerprint + `) FROM ledger`}, func(row store.Row) error {
		return row.Scan(&m.id, &fromState, &contents)
	})
	if err != nil {
		return fmt.Errorf("reading the embedded ledger: %w", err)
	}
	if finished, err := m.begin(fromState == store.Moved, store.Arriving+" "+contents); err != nil || finished {
		return err
	}
	// Holding the embedded ledger's write lock keeps out even "caphost key".
	err = from.Write(ctx, store.Synced, func(source store.Tx) error {
		for _, table := range longTables {
			if err := m.copyLong(source, table); err != nil {
				return fmt.Errorf("copying %s: %w", table, err)
			}
		}
		if err := m.step(func(tx pgx.Tx) error { return m.copyShort(source, tx) }); err != nil {
			return err
		}
		_, err := source.Exec(store.Stmt{SQL: `UPDATE ledger SET state = ?`, Args: []any{store.Moved}})
		return err
	})
	if err != nil {
		return err
	}
	return m.step(func(tx pgx.Tx) error {
		// The stream may be a new one, so what is awaited is sent again.
		_, err := tx.Exec(ctx, `UPDATE outbox SET sent_at = 0, stream_seq = 0;
			SELECT setval(pg_get_serial_sequence('executions', 'seq'), MAX(seq)) FROM executions;
			SELECT setval(pg_get_serial_sequence('actions', 'seq'), MAX(seq)) FROM actions;
			ANALYZE `+strings.Join(longTables, ", ")+`;
			UPDATE ledger SET state = ''`)
		return err
	})
}

type move struct {
	ctx      context.Context
	to       *Engine
	id       string
	progress Progress
}

// step is one transaction. It waits for any that an interrupted run left behind.
func (m *move) step(do func(pgx.Tx) error) error {
	return pgx.BeginTxFunc(m.ctx, m.to.synced, pgx.TxOptions{BeginQuery: strings.Join(openSynced, "; ")}, func(tx pgx.Tx) error {
		if _, err := tx.Exec(m.ctx, `SET LOCAL lock_timeout = 0; SET LOCAL statement_timeout = 0; SELECT FROM ledger FOR UPDATE`); err != nil {
			return err
		}
		return do(tx)
	})
}

// begin closes the database to hosts, unless this move has finished.
func (m *move) begin(moved bool, arriving string) (finished bool, err error) {
	err = m.step(func(tx pgx.Tx) error {
		var id, state string
		var used bool
		err := tx.QueryRow(m.ctx, `SELECT id, state, head_seq > 0 OR EXISTS (SELECT FROM boots) OR EXISTS (SELECT FROM keys)
			OR EXISTS (SELECT FROM executions) OR EXISTS (SELECT FROM usage) FROM ledger, chain`).Scan(&id, &state, &used)
		switch ours := id == m.id; {
		case err != nil, ours && state == arriving:
			return err
		case ours && moved && state == "":
			finished = true
			return nil
		case moved:
			return errors.New("the embedded ledger was already moved, and not to this database")
		case state == "" && used, state != "" && !ours:
			return errors.New("the database already holds a ledger; name an empty one in ledger.url")
		}
		if _, err := tx.Exec(m.ctx, `TRUNCATE `+strings.Join(longTables, ", ")); err != nil {
			return err
		}
		_, err = tx.Exec(m.ctx, `UPDATE ledger SET id = $1, state = $2`, m.id, arriving)
		return err
	})
	return finished, err
}

func count(source store.Reader, rows string, args ...any) (n int64, err error) {
	err = source.Query(store.Stmt{SQL: `SELECT COUNT(*) FROM ` + rows, Args: args}, func(row store.Row) error { return row.Scan(&n) })
	return n, err
}

func (m *move) copyLong(source store.Reader, table string) error {
	total, err := count(source, table)
	for copied := int64(-1); err == nil && copied < total; {
		err = m.step(func(tx pgx.Tx) error {
			var last int64
			err := tx.QueryRow(m.ctx, `SELECT COALESCE(MAX(seq), 0) FROM `+table).Scan(&last)
			if err == nil && copied < 0 {
				copied, err = count(source, table+` WHERE seq <= ?`, last)
				return err
			}
			if err != nil {
				return err
			}
			n, err := m.copy(source, tx, table, ` WHERE seq > ? ORDER BY seq LIMIT ?`, last, int64(importStep))
			if copied += n; err == nil && n == 0 {
				err = errors.New("another move is writing to the database")
			}
			return err
		})
		if err == nil {
			m.progress(table, copied, total)
		}
	}
	return err
}

func (m *move) copyShort(source store.Reader, tx pgx.Tx) error {
	if _, err := tx.Exec(m.ctx, `TRUNCATE `+strings.Join(shortTables, ", ")); err != nil {
		return err
	}
	for _, table := range shortTables {
		n, err := m.copy(source, tx, table, "")
		if err != nil {
			return fmt.Errorf("copying %s: %w", table, err)
		}
		m.progress(table, n, n)
	}
	return nil
}

var errStopped = errors.New("no more rows are wanted")

// copy streams the rows that a query's ending selects.
func (m *move) copy(source store.Reader, tx pgx.Tx, table, ending string, args ...any) (int64, error) {
	shape, err := tx.Prepare(m.ctx, "", `SELECT * FROM `+table)
	if err != nil {
		return 0, err
	}
	names, cells := make([]string, len(shape.Fields)), make([]any, len(shape.Fields))
	for i, field := range shape.Fields {
		switch names[i] = field.Name; field.DataTypeOID {
		case pgtype.Int8OID:
			cells[i] = new(int64)
		case pgtype.BoolOID:
			cells[i] = new(bool)
		case pgtype.ByteaOID:
			cells[i] = new([]byte)
		default:
			cells[i] = new(string)
		}
	}
	next, stop := iter.Pull(func(yield func(error) bool) {
		err := source.Query(store.Stmt{SQL: `SELECT ` + strings.Join(names, ", ") + ` FROM ` + table + ending, Args: args}, func(row store.Row) error {
			if !yield(row.Scan(cells...)) {
				return errStopped
			}
			return nil
		})
		if err != nil && !errors.Is(err, errStopped) {
			yield(err)
		}
	})
	defer stop()
	return tx.CopyFrom(m.ctx, pgx.Identifier{table}, names, pgx.CopyFromFunc(func() ([]any, error) {
		if err, more := next(); err != nil || !more {
			return nil, err
		}
		return cells, nil
	}))
}
