package sqlite

import (
	"context"
	"database/sql"
	"errors"

	"github.com/caphost/caphost/host/internal/store"
)

// writer is the one connection that writes. Synced and lazy transactions share
// it, since a second writer would empty this one's page cache at each commit.
type writer struct {
	conn       *sql.Conn
	prepared   map[string]*sql.Stmt
	durability store.Durability
}

func (w *writer) transact(durability store.Durability, fn func(store.Tx) error) error {
	if durability != w.durability {
		// A pragma takes effect when it is prepared, so it cannot be kept.
		pragma := `PRAGMA synchronous = NORMAL`
		if durability == store.Synced {
			pragma = `PRAGMA synchronous = FULL`
		}
		if _, err := w.conn.ExecContext(context.Background(), pragma); err != nil {
			return err
		}
		w.durability = durability
	}
	if _, err := w.Exec(store.Stmt{SQL: `BEGIN IMMEDIATE`}); err != nil {
		return err
	}
	err := fn(w)
	if err == nil {
		_, err = w.Exec(store.Stmt{SQL: `COMMIT`})
	}
	if err != nil {
		_, _ = w.Exec(store.Stmt{SQL: `ROLLBACK`}) // Some errors have rolled back already.
	}
	return err
}

func (w *writer) prepare(text string) (*sql.Stmt, error) {
	if prepared := w.prepared[text]; prepared != nil {
		return prepared, nil
	}
	prepared, err := w.conn.PrepareContext(context.Background(), text)
	if err == nil {
		w.prepared[text] = prepared
	}
	return prepared, err
}

func (w *writer) Exec(stmts ...store.Stmt) ([]int64, error) {
	changed := make([]int64, len(stmts))
	for i, s := range stmts {
		prepared, err := w.prepare(s.SQL)
		if err != nil {
			return nil, err
		}
		result, err := prepared.Exec(s.Args...)
		if err != nil {
			return nil, err
		}
		if changed[i], err = result.RowsAffected(); err != nil {
			return nil, err
		}
	}
	return changed, nil
}

func (w *writer) Query(s store.Stmt, each func(store.Row) error) error {
	prepared, err := w.prepare(s.SQL)
	if err != nil {
		return err
	}
	return scan(each)(prepared.Query(s.Args...)) //nolint:rowserrcheck // scan checks it.
}

func (w *writer) close() error {
	var errs []error
	for _, prepared := range w.prepared {
		errs = append(errs, prepared.Close())
	}
	return errors.Join(append(errs, w.conn.Close())...)
}
