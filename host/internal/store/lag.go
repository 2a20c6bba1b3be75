package store

import (
	"context"
	"time"

	"github.com/caphost/caphost/host/internal/call"
)

// OldestAwaited returns when the oldest event that each consumer awaits was written, or zero if it awaits none.
func (s *Store) OldestAwaited(ctx context.Context) (usage, callLog time.Time, err error) {
	var usageID, callLogID string
	err = s.engine.Query(ctx, stmt(`SELECT COALESCE((SELECT MIN(id) FROM outbox WHERE usage_awaits <> 0), ''),
		COALESCE((SELECT MIN(id) FROM outbox WHERE audit_awaits <> 0), '')`), into(&usageID, &callLogID))
	usage, _ = call.ParcelID.Time(usageID)
	callLog, _ = call.ParcelID.Time(callLogID)
	return usage, callLog, err
}
