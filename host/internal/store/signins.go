package store

import (
	"context"
	"time"

	"github.com/caphost/caphost/host/internal/access"
)

// AddSignIn notes that whoever holds a token showed an admin key, and deletes
// the sign-ins that have expired. Only hashes are stored.
func (s *Store) AddSignIn(ctx context.Context, token, key access.Hash, expires time.Time) error {
	_, err := s.exec(ctx, Lazy,
		stmt(`DELETE FROM sign_ins WHERE expires_at <= ?`, time.Now().UnixMilli()),
		stmt(`INSERT INTO sign_ins (token_hash, key_hash, expires_at) VALUES (?, ?, ?)`, token[:], key[:], expires.UnixMilli()))
	return err
}

// SignIn returns the key behind a token and when the token expires, or
// access.ErrNoKey if that has happened.
func (s *Store) SignIn(ctx context.Context, token access.Hash) (key access.Hash, expires time.Time, err error) {
	var raw []byte
	var ms int64
	err = s.engine.Query(ctx, stmt(`SELECT key_hash, expires_at FROM sign_ins WHERE token_hash = ? AND expires_at > ?`, token[:], time.Now().UnixMilli()), into(&raw, &ms))
	if err == nil && raw == nil {
		err = access.ErrNoKey
	}
	copy(key[:], raw)
	return key, time.UnixMilli(ms), err
}

// EndSignIn makes a token worthless.
func (s *Store) EndSignIn(ctx context.Context, token access.Hash) error {
	_, err := s.exec(ctx, Synced, stmt(`DELETE FROM sign_ins WHERE token_hash = ?`, token[:]))
	return err
}
