package store

import "context"

// Revisions grow with each change to a key, and to a stored tenant.
type Revisions struct{ Keys, Tenants int64 }

// Revisions is all that a host asks while nothing changes. No other read can hold it up.
func (s *Store) Revisions(ctx context.Context) (r Revisions, err error) {
	err = s.engine.Poll(ctx, stmt(`SELECT keys, tenants FROM revisions`), into(&r.Keys, &r.Tenants))
	return r, err
}
