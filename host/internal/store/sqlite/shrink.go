package sqlite

import (
	"context"

	"github.com/caphost/caphost/host/internal/store"
)

const (
	// leastSpare is free space that is always left in the file, since a busy host soon uses it again.
	leastSpare = 16 << 20
	// mostRewritten bounds the file that is rewritten whole, for which calls must wait.
	mostRewritten = 256 << 20

	// incremental is a value of auto_vacuum, and shrinkable has the VACUUM that follows give it to the file.
	incremental = 2
	shrinkable  = `PRAGMA auto_vacuum = INCREMENTAL; `
)

// Shrink implements store.Engine. It gives free pages back once they are over a
// quarter of the file, or the disk is low.
func (e *Engine) Shrink(ctx context.Context, diskFree int64, low bool) (spare int64, more bool, err error) {
	select {
	case e.turn <- struct{}{}:
		defer func() { <-e.turn }()
	case <-ctx.Done():
		return 0, false, ctx.Err()
	}
	var size, mode int64
	err = e.writer.Query(store.Stmt{SQL: `SELECT page_count * page_size, freelist_count * page_size, auto_vacuum
		FROM pragma_page_count, pragma_page_size, pragma_freelist_count, pragma_auto_vacuum`}, func(row store.Row) error { return row.Scan(&size, &spare, &mode) })
	// A pragma takes effect when it is prepared, or a step at a time as its rows are read.
	run := func(sql string) error {
		return scan(func(store.Row) error { return nil })(e.writer.conn.QueryContext(context.Background(), sql)) //nolint:rowserrcheck // scan checks it.
	}
	shrank := e.shrinking
	e.shrinking = spare > leastSpare && (shrank || spare > size/4) || low && spare > 0
	switch used := size - spare; {
	case err != nil:
		return 0, false, err
	case e.shrinking && mode == incremental:
		err = run(`PRAGMA incremental_vacuum(1024)`)
		more = err == nil
	case e.shrinking && spare > used && used < min(mostRewritten, diskFree/2):
		// A file of the first release has no map of its pages until it has been rewritten.
		_, err = e.writer.conn.ExecContext(context.Background(), shrinkable+`VACUUM`)
		more = err == nil
	default:
		e.shrinking = false
	}
	if err == nil && (low || shrank && !more) { // Only this makes the file shorter, and shows the disk what has been written.
		err = run(`PRAGMA wal_checkpoint(PASSIVE)`)
	}
	return spare, more, err
}
