package ledger

import (
	"context"
	"time"

	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/shares"
)

// PutLarge stores a result apart from the group commits, for an outcome to name.
func (l *Ledger) PutLarge(tenant string, packed []byte) (call.Large, error) {
	l.Disk.Wrote(tenant, int64(len(packed)))
	ctx, cancel := context.WithTimeout(context.Background(), settleTimeout)
	defer cancel()
	seq, err := l.Store.PutLarge(ctx, packed)
	if err != nil {
		return call.Large{}, err
	}
	own, _ := call.Unpack(packed)
	return call.Large{Seq: seq, Size: int64(len(packed)), Own: int64(len(own))}, nil
}

// UsedWithin reports whether a large result is there, and was stored or given to an execution within that time.
func (l *Ledger) UsedWithin(tenant string, result call.Large, d time.Duration) bool {
	ctx, done := l.Reading(context.Background(), tenant)
	defer done()
	at, err := l.Store.LargeUsedAt(ctx, result.Seq)
	return err == nil && time.Since(at) < d
}

// ReadLarge returns the beginning of a part of a tenant's result: as much as is in one piece.
func (l *Ledger) ReadLarge(ctx context.Context, tenant string, result call.Large, part call.Part) ([]byte, error) {
	turn, err := l.Pools.Reads.Take(ctx, tenant, shares.PieceReads)
	if err != nil {
		return nil, err
	}
	defer turn.Release()
	ctx, cancel := context.WithTimeout(ctx, settleTimeout)
	defer cancel()
	n, from := part.From/call.PieceSize, part.From%call.PieceSize
	piece, err := l.Store.Piece(ctx, result.Seq+n)
	if err != nil {
		return nil, err
	}
	if from >= int64(len(piece)) {
		return nil, ErrNotFound // It has been damaged.
	}
	return piece[from:min(from+part.To-part.From, int64(len(piece)))], nil
}
