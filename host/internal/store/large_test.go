package store_test

import (
	"bytes"
	"errors"
	"testing"
	"time"

	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/harness/must"
	"github.com/caphost/caphost/host/internal/ledger"
	"github.com/caphost/caphost/host/internal/store"
)

func aLargeResultOutlivesItsLastExecution(t *testing.T, open func() *store.Store) {
	s, ctx, now := open(), t.Context(), time.Now()
	text := append(bytes.Repeat([]byte("a"), call.PieceSize), "bc"...)
	orphan := must.Get(s.PutLarge(ctx, text))
	large := call.Large{Seq: must.Get(s.PutLarge(ctx, text)), Size: int64(len(text)), Own: 7}
	for id, at := range map[string]time.Time{"first": now, "hit": now.Add(2 * time.Hour)} {
		r := running("ab", id, at)
		commit(t, s, "boot_a", claim(r))
		w := settle(r, "", 1)
		w.Record.Result, w.Record.Large = nil, large
		commit(t, s, "boot_a", w)
	}
	gone := func(seq int64, after time.Duration) bool {
		for must.Get(s.Prune(ctx, now.Add(after))) {
			continue
		}
		_, first := s.Piece(ctx, seq)
		_, last := s.Piece(ctx, seq+1)
		return errors.Is(first, ledger.ErrNotFound) && errors.Is(last, ledger.ErrNotFound)
	}
	same(t, "what no execution has is gone", gone(orphan, time.Hour), true)
	same(t, "the hit's result", must.Get(s.Record(ctx, "ab", "hit")).Large, large)
	same(t, "its last piece", string(must.Get(s.Piece(ctx, large.Seq+1))), "bc")
	same(t, "it goes with the hit", gone(large.Seq, 4*time.Hour), true)
}
