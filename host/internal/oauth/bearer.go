package oauth

import (
	"context"
	"errors"
	"math"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/caphost/caphost/host/internal/access"
	"github.com/caphost/caphost/host/internal/call"
)

const (
	lookupTimeout = 1500 * time.Millisecond
	// maxLookups keeps a flood of made-up secrets from taking the store's readers.
	maxLookups = 2
	// overlap is how far each poll reads back into the last. It covers a
	// revocation that was slow to commit, or that overtook a look-up.
	overlap = 30 * time.Second
	// keepJWT is how long an outside token goes without having its signature and tenant looked at again.
	keepJWT = time.Minute
	maxJWT  = 16 << 10
)

// bearer is a token that this host has seen. It is immutable.
type bearer struct {
	*SignIn
	expires time.Time
	// checkedBy is set for an outside token, whose SignIn is not stored.
	checkedBy *company
}

// bearers remembers tokens, so that a call costs no look-up and known callers
// stay known while the store is away.
type bearers struct {
	known   *lru.Cache[access.Hash, *bearer]
	bytes   atomic.Int64 // about what those take
	adding  sync.Mutex
	lookups chan struct{}
	// These belong to Refresh.
	polled, swept time.Time
}

// maxBearerBytes bounds the tokens that are remembered. One beyond it costs a look-up.
const maxBearerBytes = 64 << 20

func (b *bearer) size() int64 { return int64(800 + len(b.ClientID) + len(b.Sealed) + 64*len(b.Groups)) }

func newBearers() *bearers {
	b := &bearers{lookups: make(chan struct{}, maxLookups), polled: time.Now()}
	b.known, _ = lru.NewWithEvict(math.MaxInt, func(_ access.Hash, gone *bearer) { b.bytes.Add(-gone.size()) }) // It fails only for no size.
	return b
}

func (b *bearers) remember(token access.Hash, known *bearer) {
	b.adding.Lock()
	defer b.adding.Unlock()
	b.known.Remove(token) // Replacing it would not give its bytes back.
	b.known.Add(token, known)
	for b.bytes.Add(known.size()); b.bytes.Load() > maxBearerBytes; {
		b.known.RemoveOldest()
	}
}

func (b *bearers) forget(gone func(*bearer) bool) {
	for _, token := range b.known.Keys() {
		if known, ok := b.known.Peek(token); ok && gone(known) {
			b.known.Remove(token)
		}
	}
}

// lookUp runs a read of the store for someone who has not yet proved anything.
func (b *bearers) lookUp(ctx context.Context, read func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	select {
	case b.lookups <- struct{}{}:
		defer func() { <-b.lookups }()
		return read(ctx)
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (s *Server) find(ctx context.Context, by Lookup) (in *SignIn, err error) {
	err = s.bearers.lookUp(ctx, func(ctx context.Context) error {
		in, err = s.host.Store.Find(ctx, by)
		return err
	})
	return in, err
}

// bearer returns a token of ours that has neither expired nor been revoked, or ErrNoSignIn.
func (s *Server) bearer(ctx context.Context, token string) (*bearer, error) {
	digest := hash(token)
	b, known := s.bearers.known.Get(digest)
	if !known {
		b = &bearer{}
		err := s.bearers.lookUp(ctx, func(ctx context.Context) (err error) {
			b.SignIn, b.expires, err = s.host.Store.ByToken(ctx, digest)
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	if b.Revoked || !s.host.Now().Before(b.expires) {
		return nil, ErrNoSignIn
	}
	if !known {
		s.bearers.remember(digest, b)
	}
	return b, nil
}

// Refresh forgets the tokens that have been revoked or have expired. Call it
// every access.RefreshEvery, from one goroutine.
func (s *Server) Refresh(ctx context.Context) error {
	b, began := s.bearers, time.Now().Round(0) // The wall clock, which goes on while a machine sleeps.
	if b.known.Len() == 0 {
		b.polled = began
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	revoked, err := s.host.Store.RevokedWithin(ctx, began.Sub(b.polled).Abs()+overlap)
	if err != nil {
		return err
	}
	b.polled = began
	if now := s.host.Now(); len(revoked) > 0 || now.Sub(b.swept) > time.Minute {
		b.swept = now
		b.forget(func(known *bearer) bool { return revoked[known.ID] || !now.Before(known.expires) })
	}
	return nil
}

// Authenticate is access.Authenticator's Token.
func (s *Server) Authenticate(ctx context.Context, token string) (caller access.Principal, err error) {
	var b *bearer
	current := s.current.Load()
	switch {
	case is(accessPrefix, token) && current.on():
		b, err = s.bearer(ctx, token)
	case current.Provider.Audience != "" && len(token) <= maxJWT && strings.Count(token, ".") == 2:
		b, err = s.outside(ctx, current.company, token)
	default:
		return caller, access.ErrNoKey
	}
	if err == nil {
		caller, _, err = s.principal(ctx, current, b.SignIn)
	}
	if err != nil && (errors.Is(err, ErrNoSignIn) || errors.Is(err, access.ErrNoKey)) {
		return caller, call.Errorf(call.Unauthenticated, "this token is wrong, expired or revoked; refresh it, or sign in again")
	}
	return caller, err
}

// principal returns who a sign-in stands for as the key, the tenant and the
// settings now are, and its key if it has one; or access.ErrNoKey.
func (s *Server) principal(ctx context.Context, current *setup, in *SignIn) (caller access.Principal, key *access.Key, err error) {
	switch tenant := s.host.Tenant(in.Tenant); {
	case tenant == nil:
		err = access.ErrNoKey
	case in.KeyID != "" && current.Keys:
		if key, err = s.host.Keys.CheckHash(ctx, in.KeyHash); err == nil {
			caller = key.Principal(tenant)
		}
	case current.company.issued(in) && in.inAny(tenant.Groups):
		caller = access.Principal{Tenant: tenant, Subject: in.Subject}
	default:
		err = access.ErrNoKey
	}
	caller.TokenID = in.ID
	return caller, key, err
}

// outside checks a token that the provider itself issued.
func (s *Server) outside(ctx context.Context, c *company, token string) (*bearer, error) {
	digest, now := hash(token), s.host.Now()
	if b, known := s.bearers.known.Get(digest); known && b.checkedBy == c && now.Before(b.expires) {
		return b, nil
	}
	refuse := func(why string) (*bearer, error) { return nil, call.Errorf(call.Unauthenticated, "this JWT %s", why) }
	if _, err := c.published(ctx); err != nil {
		return refuse("cannot be checked, since the host has not yet reached the identity provider; try again shortly")
	}
	checked, in, err := c.verify(ctx, token, c.Audience)
	if err != nil {
		return refuse("is not accepted; it must have a sub, be signed by " + c.Issuer + " for the audience " + c.Audience + ", and not have expired")
	}
	switch tenants := s.tenantsOf(in); len(tenants) {
	case 0:
		return refuse("names no group of a tenant in its claim " + c.GroupsClaim + "; ask " + c.contact())
	case 1:
		in.ID, in.Tenant = "jwt", tenants[0]
	default:
		return refuse("names groups of several tenants; sign in through this host to choose one")
	}
	b := &bearer{in, earliest(checked.Expiry, now.Add(keepJWT)), c}
	s.bearers.remember(digest, b)
	return b, nil
}
