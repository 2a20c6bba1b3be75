package store

import (
	"context"
	"math"
	"time"
)

// Join implements ledger.Store.
func (s *Store) Join(ctx context.Context, boot string, lease time.Duration) error {
	stmts := []Stmt{
		stmt(`DELETE FROM boots WHERE expires_at <= ` + s.dialect.Now),
		stmt(`INSERT INTO boots (id, expires_at) VALUES (?, `+s.dialect.Now+` + ?)`, boot, lease.Milliseconds()),
	}
	if lease == 0 {
		stmts = []Stmt{stmt(`DELETE FROM boots`), stmt(`INSERT INTO boots (id, expires_at) VALUES (?, ?)`, boot, int64(math.MaxInt64))}
	}
	_, err := s.exec(ctx, Lazy, stmts...)
	return err
}

// Renew implements ledger.Store.
func (s *Store) Renew(ctx context.Context, boot string, lease time.Duration) (hosts int, err error) {
	now := s.dialect.Now
	err = s.engine.Write(ctx, Lazy, func(tx Tx) error {
		hosts = 0
		changed, err := tx.Exec(stmt(`UPDATE boots SET expires_at = `+now+` + ? WHERE id = ? AND expires_at > `+now, lease.Milliseconds(), boot))
		if err != nil || changed[0] == 0 {
			return err
		}
		return tx.Query(stmt(`SELECT COUNT(*) FROM boots WHERE expires_at > `+now), into(&hosts))
	})
	return hosts, err
}

// Leave implements ledger.Store.
func (s *Store) Leave(ctx context.Context, boot string) error {
	_, err := s.exec(ctx, Lazy, stmt(`DELETE FROM boots WHERE id = ?`, boot))
	return err
}
