package store

import (
	"cmp"
	"context"
	"time"

	"github.com/caphost/caphost/host/internal/access"
	"github.com/caphost/caphost/host/internal/ledger"
)

const selectKeys = `SELECT id, hash, tenant, name, created_at, expires_at, revoked_at, role, grants FROM keys`

// keyGrants is a narrower key's column.
type keyGrants struct {
	Allow        []string `json:"allow"`
	AllowActions []string `json:"allow_actions"`
}

// marked is how the hash of a key with less than all is stored. The first release
// would give such a key everything, and this way it does not find it.
func marked(hash access.Hash) []byte { return append(hash[:], 1) }

func collectKeys(keys *[]access.Key) func(Row) error {
	return func(row Row) error {
		var k access.Key
		var hash []byte
		var created, expires, revoked int64
		var grants string
		err := row.Scan(&k.ID, &hash, &k.Tenant, &k.Name, &created, &expires, &revoked, (*string)(&k.Role), &grants)
		if err == nil && grants != "" {
			var own keyGrants
			err = fromJSON(grants, &own)
			k.Narrow(own.Allow, own.AllowActions)
		}
		if k.Tenant == "" {
			k.Role = cmp.Or(k.Role, access.Admin) // The first release writes none.
		}
		copy(k.Hash[:], hash)
		k.Admin, k.CreatedAt, k.ExpiresAt, k.RevokedAt = k.Tenant == "", fromMillis(created), fromMillis(expires), fromMillis(revoked)
		*keys = append(*keys, k)
		return err
	}
}

func keyEvent(eventType string, k access.Key, by access.Actor) []Stmt {
	return report(eventType, k.Tenant, by, ledger.Facts{TargetKeyID: k.ID})
}

// AddKey stores a new key, with the event that reports it. Its refusal is ErrOlderHosts.
func (s *Store) AddKey(ctx context.Context, k access.Key, by access.Actor) error {
	return s.engine.Write(ctx, Synced, func(tx Tx) error {
		hash := k.Hash[:]
		if k.Narrowed() || k.Admin && k.Role != access.Admin {
			if err := s.noOlderHosts(tx); err != nil {
				return err
			}
			hash = marked(k.Hash)
		}
		_, err := tx.Exec(append(keyEvent(ledger.TypeKeyCreated, k, by),
			stmt(`INSERT INTO keys (id, hash, tenant, name, created_at, expires_at, revoked_at, role, grants) VALUES (?, ?, ?, ?, ?, ?, 0, ?, ?)`,
				k.ID, hash, k.Tenant, k.Name, toMillis(k.CreatedAt), toMillis(k.ExpiresAt), string(k.Role), jsonIf(k.Narrowed(), keyGrants{k.Allow, k.AllowActions})))...)
		return err
	})
}

func revoke(k access.Key, by access.Actor) []Stmt {
	return append(keyEvent(ledger.TypeKeyRevoked, k, by), stmt(`UPDATE keys SET revoked_at = ? WHERE id = ?`, time.Now().UnixMilli(), k.ID))
}

// RevokeKey ends a key, or returns access.ErrNoKey. Revoking twice is harmless.
func (s *Store) RevokeKey(ctx context.Context, id string, by access.Actor) error {
	return s.engine.Write(ctx, Synced, func(tx Tx) error {
		var keys []access.Key
		switch err := tx.Query(stmt(selectKeys+` WHERE id = ?`+s.dialect.ForUpdate, id), collectKeys(&keys)); {
		case err != nil:
			return err
		case len(keys) == 0:
			return access.ErrNoKey
		case !keys[0].RevokedAt.IsZero():
			return nil
		}
		_, err := tx.Exec(revoke(keys[0], by)...)
		return err
	})
}

// Keys returns every key, newest first.
func (s *Store) Keys(ctx context.Context) (keys []access.Key, err error) {
	err = s.engine.Query(ctx, stmt(selectKeys+` ORDER BY created_at DESC, id`), collectKeys(&keys))
	return keys, err
}

// KeyPage is the first of Keys after an id, of one tenant unless that is empty.
func (s *Store) KeyPage(ctx context.Context, tenant, after string, limit int) (keys []access.Key, err error) {
	query := stmt(selectKeys + ` WHERE TRUE`)
	query.and("tenant = ?", tenant)
	query.and("(-created_at, id) > (SELECT -created_at, id FROM keys WHERE id = ?)", after)
	err = s.engine.Query(ctx, stmt(query.SQL+` ORDER BY created_at DESC, id LIMIT ?`, append(query.Args, int64(limit))...), collectKeys(&keys))
	return keys, err
}

// Key returns the one with an id, or access.ErrNoKey.
func (s *Store) Key(ctx context.Context, id string) (access.Key, error) {
	return s.oneKey(ctx, stmt(selectKeys+` WHERE id = ?`, id))
}

// KeyByHash implements access.Store.
func (s *Store) KeyByHash(ctx context.Context, hash access.Hash) (access.Key, error) {
	return s.oneKey(ctx, stmt(selectKeys+` WHERE hash IN (?, ?)`, hash[:], marked(hash)))
}

func (s *Store) oneKey(ctx context.Context, query Stmt) (access.Key, error) {
	var keys []access.Key
	if err := s.engine.Query(ctx, query, collectKeys(&keys)); err != nil {
		return access.Key{}, err
	}
	if len(keys) == 0 {
		return access.Key{}, access.ErrNoKey
	}
	return keys[0], nil
}

// RevokedKeys implements access.Store.
func (s *Store) RevokedKeys(ctx context.Context) (hashes []access.Hash, err error) {
	err = s.engine.Poll(ctx, stmt(`SELECT hash FROM keys WHERE revoked_at <> 0`), func(row Row) error {
		var raw []byte
		var hash access.Hash
		err := row.Scan(&raw)
		copy(hash[:], raw)
		hashes = append(hashes, hash)
		return err
	})
	return hashes, err
}
