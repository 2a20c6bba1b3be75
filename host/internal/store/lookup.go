package store

import (
	"context"
	"time"

	"github.com/caphost/caphost/host/internal/audit"
	"github.com/caphost/caphost/host/internal/call"
)

// No index leads from an id to its entry, or from a parent to its children. But
// an id tells when it was made, and the log is indexed by tenant and time.

// FindCall returns the entry of a request, or of the request that made an
// execution, or nil if the log has none.
func (s *Store) FindCall(ctx context.Context, id string) (*audit.Entry, error) {
	at, isExecution := call.ExecutionID.Time(id)
	var searches []Stmt
	if isExecution {
		// The request came just before, unless its body was slow to arrive.
		for _, earlier := range []time.Duration{100 * time.Millisecond, 20 * time.Second} {
			searches = append(searches, stmt(`request_id >= ? AND request_id < ? AND execution_id = ? AND status <> 'refused' ORDER BY request_id DESC LIMIT 1`,
				call.RequestID.Floor(at.Add(-earlier)), call.RequestID.Floor(at.Add(1)), id))
		}
	} else if _, isRequest := call.RequestID.Time(id); isRequest {
		searches = append(searches, stmt(`request_id = ? LIMIT 1`, id))
	}
	for _, search := range searches {
		// One query asks each tenant's part of the index.
		query := hop("tenant", stmt(`calls WHERE TRUE`))
		tenants, err := s.names(ctx, stmt(query.SQL+` AND (SELECT request_id FROM calls WHERE tenant = name AND `+search.SQL+`) IS NOT NULL LIMIT 1`, search.Args...))
		var found []audit.Entry
		if tenants != nil && err == nil {
			err = s.engine.Query(ctx, stmt(`SELECT `+callColumns+` FROM calls WHERE tenant = ? AND `+search.SQL, append([]any{tenants[0]}, search.Args...)...), collect(&found))
		}
		if err != nil {
			return nil, err
		} else if found != nil {
			return &found[0], nil
		}
	}
	return nil, nil
}

// Children returns the calls that the provider of an entry's execution made,
// oldest first.
func (s *Store) Children(ctx context.Context, parent *audit.Entry) (children []audit.Entry, err error) {
	started, ok := call.ExecutionID.Time(parent.ExecutionID)
	if !ok {
		return nil, nil
	}
	ended := started.Add(time.Duration(parent.DurationMS+1) * time.Millisecond)
	err = s.engine.Query(ctx, stmt(`SELECT `+callColumns+` FROM calls WHERE tenant = ? AND request_id >= ? AND request_id < ? AND parent_id = ? ORDER BY request_id`,
		parent.Tenant, call.RequestID.Floor(started), call.RequestID.Floor(ended), parent.ExecutionID), collect(&children))
	return children, err
}
