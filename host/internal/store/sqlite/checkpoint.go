package sqlite

import "context"

const (
	// A long WAL lets a checkpoint write each hot page once for many commits. One
	// starts beside the writer at checkpointAt pages. The writer's own follows, at
	// writersCheckpoint, and has little left to copy while all calls wait.
	checkpointAt      = 7680
	writersCheckpoint = "wal_autocheckpoint(8192)"
	// lookEvery is how many transactions pass between looks at the WAL's length.
	lookEvery = 4
)

// checkpointIfDue needs the turn, and does not wait for what it starts.
func (e *Engine) checkpointIfDue() {
	if e.transactions++; e.transactions%lookEvery != 0 {
		return
	}
	var pages, copied int
	err := e.writer.conn.QueryRowContext(context.Background(), `PRAGMA wal_checkpoint(NOOP)`).Scan(new(int), &pages, &copied)
	if err == nil && pages-copied >= checkpointAt && e.checkpointing.TryLock() {
		go func() {
			defer e.checkpointing.Unlock()
			e.checkpoint(context.Background())
		}()
	}
}

func (e *Engine) checkpoint(ctx context.Context) {
	_, _ = e.writeDB.ExecContext(ctx, `PRAGMA wal_checkpoint(PASSIVE)`) // The writer's own does what this could not.
}
