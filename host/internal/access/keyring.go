package access

import (
	"context"
	"crypto/sha256"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// RefreshEvery keeps the promise that a revoked key stops within 2 s.
	RefreshEvery  = 500 * time.Millisecond
	lookupTimeout = 1500 * time.Millisecond
	// maxLookups keeps a flood of made-up keys from taking the store's readers.
	maxLookups = 2
)

// Store is where keys are kept.
type Store interface {
	// KeyByHash returns ErrNoKey if there is none.
	KeyByHash(ctx context.Context, hash Hash) (Key, error)
	// RevokedKeys returns the hash of every revoked key.
	RevokedKeys(ctx context.Context) ([]Hash, error)
}

// Keyring checks secrets. It remembers the keys that it has seen, so that a
// call costs no look-up and known callers stay known while the store is away.
type Keyring struct {
	store   Store
	known   sync.Map // Hash to *Key
	revoked atomic.Pointer[map[Hash]bool]
	lookups chan struct{}
}

// NewKeyring returns a Keyring that sees revocations only through Refresh.
func NewKeyring(store Store) *Keyring {
	r := &Keyring{store: store, lookups: make(chan struct{}, maxLookups)}
	r.revoked.Store(&map[Hash]bool{})
	return r
}

// Check returns the active key with this secret, or ErrNoKey. Any other error
// is the store's.
func (r *Keyring) Check(ctx context.Context, secret string) (*Key, error) {
	if len(secret) != secretLength || !strings.HasPrefix(secret, secretPrefix) {
		return nil, ErrNoKey
	}
	return r.CheckHash(ctx, sha256.Sum256([]byte(secret)))
}

// CheckHash is Check for a key that has already shown its secret.
func (r *Keyring) CheckHash(ctx context.Context, hash Hash) (*Key, error) {
	key, err := r.find(ctx, hash)
	if err == nil && (key.State(time.Now()) != "active" || (*r.revoked.Load())[hash]) {
		return nil, ErrNoKey
	}
	return key, err
}

func (r *Keyring) find(ctx context.Context, hash Hash) (*Key, error) {
	if key, ok := r.known.Load(hash); ok {
		return key.(*Key), nil
	}
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	select {
	case r.lookups <- struct{}{}:
		defer func() { <-r.lookups }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if key, ok := r.known.Load(hash); ok {
		return key.(*Key), nil
	}
	key, err := r.store.KeyByHash(ctx, hash)
	if err != nil {
		return nil, err
	}
	r.known.Store(hash, &key)
	return &key, nil
}

// Refresh learns which keys have been revoked. It keeps them all, since a look-up
// that began before a revocation may end after this.
func (r *Keyring) Refresh(ctx context.Context) error {
	hashes, err := r.store.RevokedKeys(ctx)
	if err != nil {
		return err
	}
	revoked := make(map[Hash]bool, len(hashes))
	for _, hash := range hashes {
		revoked[hash] = true
	}
	r.revoked.Store(&revoked)
	return nil
}
