package store

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/caphost/caphost/host/internal/access"
	"github.com/caphost/caphost/host/internal/ledger"
)

// Tenant is one that was made outside the file. The store does not read its JSON.
type Tenant struct {
	Name string
	// Revision is greater than that of any earlier change to any tenant.
	Revision int64
	// Settings is empty if there is no such tenant, or no longer.
	Settings    string
	Credentials string
}

// Refusals of a change.
var (
	ErrNameUsed = errors.New("that name already has keys or records, which a new tenant would inherit; choose another")
	// ErrOlderHosts is for what a host of an earlier release would get wrong.
	ErrOlderHosts = errors.New("a host of an earlier release still shares the ledger; upgrade or stop it first")
)

const selectTenants = `SELECT name, revision, settings, credentials FROM tenants`

func collectTenants(all *[]Tenant) func(Row) error {
	return func(row Row) error {
		var t Tenant
		err := row.Scan(&t.Name, &t.Revision, &t.Settings, &t.Credentials)
		*all = append(*all, t)
		return err
	}
}

// Tenant returns the stored tenant of a name, or one without Settings.
func (s *Store) Tenant(ctx context.Context, name string) (t Tenant, err error) {
	err = s.engine.Query(ctx, stmt(selectTenants+` WHERE name = ?`, name), into(&t.Name, &t.Revision, &t.Settings, &t.Credentials))
	return t, err
}

// Tenants returns the first after a name, of those whose names have the given part.
func (s *Store) Tenants(ctx context.Context, part, after string, limit int) (all []Tenant, err error) {
	query := stmt(selectTenants+` WHERE name > ? AND settings <> ''`, after)
	query.and(`replace(name, ?, '') <> name`, part)
	err = s.engine.Query(ctx, stmt(query.SQL+` ORDER BY name LIMIT ?`, append(query.Args, int64(limit))...), collectTenants(&all))
	return all, err
}

// TenantNames returns the name of each stored tenant, in no order.
func (s *Store) TenantNames(ctx context.Context) ([]string, error) {
	return s.names(ctx, stmt(`SELECT name FROM tenants WHERE settings <> ''`))
}

// TenantsSince returns the first changes after a revision, deletions too. No other read can hold it up.
func (s *Store) TenantsSince(ctx context.Context, revision int64, limit int) (all []Tenant, err error) {
	err = s.engine.Poll(ctx, stmt(selectTenants+` WHERE revision > ? ORDER BY revision LIMIT ?`, revision, int64(limit)), collectTenants(&all))
	return all, err
}

// ChangeTenant creates, changes or deletes a tenant, as change says, and returns it.
// change may be called again, and also returns what the call log is to keep of it, or nil.
// A deleted tenant's keys are revoked. The refusals are change's, ErrNameUsed and ErrOlderHosts.
func (s *Store) ChangeTenant(ctx context.Context, name string, by access.Actor, change func(old Tenant) (Tenant, []byte, error)) (next Tenant, err error) {
	err = s.engine.Write(ctx, Synced, func(tx Tx) error {
		// With this row locked, revisions are committed in their order, so a host that polls misses none.
		var revision int64
		old := Tenant{Name: name}
		if err := tx.Query(stmt(`SELECT tenants + 1 FROM revisions`+s.dialect.ForUpdate), into(&revision)); err != nil {
			return err
		}
		if err := tx.Query(stmt(selectTenants+` WHERE name = ?`, name), into(&old.Name, &old.Revision, &old.Settings, &old.Credentials)); err != nil {
			return err
		}
		var logged []byte
		if next, logged, err = change(old); err != nil || next == old {
			return err
		}
		what, stmts := "changed", []Stmt(nil)
		switch {
		case old.Settings == "":
			what, err = "created", nameIsFree(tx, name)
		case next.Settings == "":
			what = "deleted"
			stmts, err = s.revokeAll(tx, name, by)
		}
		if err != nil {
			return err
		}
		if err := s.noOlderHosts(tx); err != nil {
			return err
		}
		next.Revision = revision
		origin := originOf(name, by)
		event := ledger.NewEvent(ledger.TypeTenant+what, time.Now(), origin, ledger.Facts{ArgumentsRecorded: logged != nil})
		stmts = append(stmts, enqueue("", []ledger.Message{event.Message()})...)
		stmts = append(stmts, keepSent([]*ledger.Write{{Verdict: ledger.Written, Sent: ledger.Sent{RequestID: origin.RequestID, Arguments: logged}}})...)
		_, err = tx.Exec(append(stmts, stmt(`UPDATE revisions SET tenants = ?`, revision),
			stmt(`INSERT INTO tenants (name, revision, settings, credentials) VALUES (?, ?, ?, ?) ON CONFLICT (name)
				DO UPDATE SET revision = excluded.revision, settings = excluded.settings, credentials = excluded.credentials`,
				name, revision, next.Settings, next.Credentials))...)
		return err
	})
	return next, err
}

// nameIsUsed asks whether a tenant's name has keys or records.
func nameIsUsed(name string) Stmt {
	// MIN has the planner take the index that begins with the tenant, however few tenants it knows of.
	return stmt(`SELECT EXISTS (SELECT 1 FROM keys WHERE tenant = ?) OR (SELECT MIN(day) FROM usage WHERE tenant = ?) IS NOT NULL
		OR (SELECT MIN(id) FROM executions WHERE tenant = ?) IS NOT NULL OR (SELECT MIN(request_id) FROM calls WHERE tenant = ? AND status <> 'tenant') IS NOT NULL
		OR EXISTS (SELECT 1 FROM approvals WHERE tenant = ?)`, name, name, name, name, name)
}

// KnowsTenant reports whether a tenant of a name is or was stored, or has keys or records.
func (s *Store) KnowsTenant(ctx context.Context, name string) (known bool, err error) {
	if t, err := s.Tenant(ctx, name); err != nil || t.Name != "" {
		return err == nil, err
	}
	err = s.engine.Query(ctx, nameIsUsed(name), into(&known))
	return known, err
}

func nameIsFree(tx Tx, name string) error {
	var used bool
	err := tx.Query(nameIsUsed(name), into(&used))
	if used {
		return ErrNameUsed
	}
	return err
}

func (s *Store) revokeAll(tx Tx, tenant string, by access.Actor) (stmts []Stmt, err error) {
	var keys []access.Key
	err = tx.Query(stmt(selectKeys+` WHERE tenant = ? AND revoked_at = 0`+s.dialect.ForUpdate, tenant), collectKeys(&keys))
	for _, k := range keys {
		stmts = append(stmts, revoke(k, by)...)
	}
	return stmts, err
}

func (s *Store) noOlderHosts(tx Tx) error {
	var older int64
	if err := tx.Query(stmt(`SELECT COUNT(*) FROM boots WHERE format < ? AND expires_at > `+s.dialect.Now, format), into(&older)); err != nil || older > 0 {
		return cmp.Or(err, ErrOlderHosts)
	}
	return nil
}
