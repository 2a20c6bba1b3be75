package store

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/ledger"
)

// piecesPerPrune bounds what one step of retention deletes, beyond one result.
const piecesPerPrune = 32

// PutLarge implements ledger.Store. Each piece is a transaction of its own, so
// that a claim waits for one at most. None is synced: the outcome's commit comes
// later, and syncs all before it. What a crash leaves behind, retention deletes.
func (s *Store) PutLarge(ctx context.Context, packed []byte) (seq int64, err error) {
	pieces := slices.Collect(slices.Chunk(packed, call.PieceSize))
	seq = nextSeqs(int64(len(pieces)))
	stmts := []Stmt{stmt(`INSERT INTO large_results (seq, pieces, used_at) VALUES (?, ?, ?)`, seq, int64(len(pieces)), time.Now().UnixMilli())}
	for i, piece := range pieces {
		if _, err := s.exec(ctx, Bulk, append(stmts, stmt(`INSERT INTO pieces (seq, data) VALUES (?, ?)`, seq+int64(i), piece))...); err != nil {
			return 0, err
		}
		stmts = nil
	}
	return seq, nil
}

// Piece implements ledger.Store.
func (s *Store) Piece(ctx context.Context, seq int64) (data []byte, err error) {
	if err = s.engine.Query(ctx, stmt(`SELECT data FROM pieces WHERE seq = ?`, seq), into(&data)); err == nil && data == nil {
		err = ledger.ErrNotFound
	}
	return data, err
}

// LargeUsedAt implements ledger.Store.
func (s *Store) LargeUsedAt(ctx context.Context, seq int64) (time.Time, error) {
	var at int64
	err := s.engine.Query(ctx, stmt(`SELECT used_at FROM large_results WHERE seq = ?`, seq), into(&at))
	return time.UnixMilli(at), err
}

// keepLarge has each large result outlive the executions that the writes give it to.
func keepLarge(writes []*ledger.Write) (stmts []Stmt) {
	var ends map[int64]int64
	for _, w := range writes {
		if seq := w.Record.Large.Seq; seq != 0 {
			if ends == nil {
				ends = map[int64]int64{}
			}
			ends[seq] = max(ends[seq], toMillis(w.Record.Execution.FinishedAt))
		}
	}
	for _, seq := range slices.Sorted(maps.Keys(ends)) {
		stmts = append(stmts, stmt(`UPDATE large_results SET used_at = ? WHERE seq = ? AND used_at < ?`, ends[seq], seq, ends[seq]))
	}
	return stmts
}

// pruneLarge deletes a few of the results that no execution since before has
// had, and reports whether there may be more.
func (s *Store) pruneLarge(ctx context.Context, before int64) (more bool, err error) {
	var stmts []Stmt
	var total int64
	err = s.engine.Query(ctx, stmt(`SELECT seq, pieces FROM large_results WHERE used_at < ? ORDER BY used_at LIMIT ?`, before, int64(piecesPerPrune)), func(row Row) error {
		var seq, pieces int64
		if err := row.Scan(&seq, &pieces); err != nil || total >= piecesPerPrune {
			return err
		}
		total += pieces
		stmts = append(stmts, stmt(`DELETE FROM large_results WHERE seq = ?`, seq), stmt(`DELETE FROM pieces WHERE seq >= ? AND seq < ?`, seq, seq+pieces))
		return nil
	})
	if err == nil && stmts != nil {
		_, err = s.exec(ctx, Lazy, stmts...)
	}
	return err == nil && total >= piecesPerPrune, err
}
