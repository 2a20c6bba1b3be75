package store

import (
	"context"
	"math"
	"time"

	"github.com/caphost/caphost/host/internal/ledger"
)

// format is the stored format that this host knows.
const format = int64(2)

// Join implements ledger.Store.
func (s *Store) Join(ctx context.Context, boot string, lease time.Duration) error {
	stmts := []Stmt{
		stmt(`DELETE FROM boots WHERE expires_at <= ` + s.dialect.Now),
		stmt(`INSERT INTO boots (id, format, expires_at) VALUES (?, ?, `+s.dialect.Now+` + ?)`, boot, format, lease.Milliseconds()),
	}
	if lease == 0 {
		stmts = []Stmt{stmt(`DELETE FROM boots`), stmt(`INSERT INTO boots (id, format, expires_at) VALUES (?, ?, ?)`, boot, format, int64(math.MaxInt64))}
	}
	_, err := s.exec(ctx, Lazy, stmts...)
	return err
}

// Renew implements ledger.Store.
func (s *Store) Renew(ctx context.Context, boot string, lease time.Duration) (hosts ledger.Hosts, err error) {
	now := s.dialect.Now
	err = s.engine.Write(ctx, Lazy, func(tx Tx) error {
		hosts = ledger.Hosts{}
		changed, err := tx.Exec(stmt(`UPDATE boots SET expires_at = `+now+` + ? WHERE id = ? AND expires_at > `+now, lease.Milliseconds(), boot))
		if err != nil || changed[0] == 0 {
			return err
		}
		return tx.Query(stmt(`SELECT COUNT(*), COUNT(CASE WHEN format < ? THEN 1 END) FROM boots WHERE expires_at > `+now, format), into(&hosts.Live, &hosts.Older))
	})
	return hosts, err
}

// Leave implements ledger.Store.
func (s *Store) Leave(ctx context.Context, boot string) error {
	_, err := s.exec(ctx, Lazy, stmt(`DELETE FROM boots WHERE id = ?`, boot))
	return err
}
