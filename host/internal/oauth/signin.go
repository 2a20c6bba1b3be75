package oauth

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/caphost/caphost/host/internal/access"
	"github.com/caphost/caphost/host/internal/call"
)

// The bounds on what the ledger holds.
const (
	// MaxSignIns is for each key or person, and counts those that were revoked within KeepRevoked.
	MaxSignIns = 1000
	// MaxTokens is for each sign-in. Its oldest make way.
	MaxTokens = 200
	// KeepRevoked outlasts any token that a host may remember.
	KeepRevoked = 24 * time.Hour
)

var (
	// ErrNoSignIn means that no sign-in has the id or secret that was given.
	ErrNoSignIn = errors.New("there is no such sign-in")
	// ErrTooMany means that a key or a person has MaxSignIns.
	ErrTooMany = errors.New("there are too many sign-ins")
)

// IDPrefix begins the id of each sign-in.
const IDPrefix = "sin_"

// SignIn is one consent: a key or a person lets one client call as one tenant.
// One to the console has neither client nor tenant.
type SignIn struct {
	ID      string `json:"id"`
	Console bool   `json:"console"`
	// Tenant is empty, too, while the person has yet to choose.
	Tenant string `json:"tenant,omitzero"`

	// Either these are set,
	KeyID   string      `json:"key_id,omitzero"`
	KeyHash access.Hash `json:"-"`
	// or these.
	call.Subject
	Person string   `json:"person,omitzero"` // a name to show
	Groups []string `json:"-"`               // sorted

	ClientID   string `json:"client_id,omitzero"`
	ClientName string `json:"client_name,omitzero"`
	Redirect   string `json:"redirect_uri,omitzero"`

	CreatedAt call.Time `json:"created_at"`
	// RefreshedAt is when it was last given tokens, and zero until its code is used.
	RefreshedAt call.Time `json:"refreshed_at"`
	// ExpiresAt is at first its code's.
	ExpiresAt call.Time `json:"expires_at"`
	Revoked   bool      `json:"-"`

	Challenge string      `json:"-"`
	Code      access.Hash `json:"-"`
	// Family is the hash of the half that all its refresh tokens share. By that
	// an old one is known again, without a row for each.
	Family access.Hash `json:"-"`

	// Sealed is the provider's refresh token, if it gave one.
	Sealed []byte `json:"-"`
	// CheckedAt is when the provider last vouched for the person, and AskedAt when it was last asked to.
	CheckedAt call.Time `json:"-"`
	AskedAt   call.Time `json:"-"`
	Asking    bool      `json:"-"`
}

// Owner tells the key or the person from all others.
func (in *SignIn) Owner() string { return cmp.Or(in.KeyID, in.Scope()) }

// Destination is where its code was sent, as the consent page showed it.
func (in *SignIn) Destination() string { return destination(in.Redirect) }

func (in *SignIn) live(now time.Time) bool { return !in.Revoked && now.Before(time.Time(in.ExpiresAt)) }

func (in *SignIn) inAny(groups []string) bool {
	return slices.ContainsFunc(groups, func(group string) bool {
		_, found := slices.BinarySearch(in.Groups, group)
		return found
	})
}

// Token is what is stored of one. Its kind is in its prefix, and so in its hash.
type Token struct {
	Hash    access.Hash
	Expires time.Time
}

// Lookup names a sign-in by one of its fields.
type Lookup struct {
	ID           string
	Code, Family access.Hash
}

// Store is where sign-ins are kept. What finds nothing returns ErrNoSignIn.
type Store interface {
	// Add returns ErrTooMany if the owner has MaxSignIns.
	Add(ctx context.Context, in *SignIn) error
	Find(ctx context.Context, by Lookup) (*SignIn, error)
	// ByToken also returns when the token expires, which may have passed.
	ByToken(ctx context.Context, token access.Hash) (*SignIn, time.Time, error)
	// Change stores what edit makes of a sign-in that is not revoked, while nobody
	// else can, and the tokens that it returns. One that exists can only have its
	// life shortened. edit may be called again.
	Change(ctx context.Context, id string, edit func(*SignIn) ([]Token, error)) (*SignIn, error)
	// Revoke is harmless a second time.
	Revoke(ctx context.Context, id string, by access.Actor) error
	// RevokedWithin returns the ids of those revoked so lately, by the store's clock.
	RevokedWithin(ctx context.Context, span time.Duration) (map[string]bool, error)
}

// A secret is one of these and two halves of 130 random bits each.
const (
	accessPrefix  = "zsa_"
	refreshPrefix = "zsr_"
	consolePrefix = "zso_"
	codePrefix    = "zsc_"
	ticketPrefix  = "zst_" // stands for a person who has yet to choose a tenant

	half         = 26
	familyLength = len(refreshPrefix) + half
	secretLength = familyLength + half
)

func random() string { return strings.ToLower(rand.Text()[:half]) }

func newSecret(prefix string) string { return prefix + random() + random() }

func is(prefix, secret string) bool {
	return len(secret) == secretLength && strings.HasPrefix(secret, prefix)
}

func hash(secret string) access.Hash { return sha256.Sum256([]byte(secret)) }

// codeLifetime is also how long a person has to choose a tenant.
const codeLifetime = 5 * time.Minute

// begin stores a sign-in that is good for nothing until the returned secret is used.
func (s *Server) begin(ctx context.Context, in *SignIn, prefix string) (secret string, err error) {
	now, secret := s.host.Now(), newSecret(prefix)
	in.ID, in.CreatedAt, in.ExpiresAt = IDPrefix+random()[:12], call.Time(now), call.Time(now.Add(codeLifetime))
	in.Code, in.Family = hash(secret), hash(random())
	return secret, s.host.Store.Add(ctx, in)
}

// Revoke ends a sign-in, at once on this host and within 2 s on the others.
func (s *Server) Revoke(ctx context.Context, id string, by access.Actor) error {
	err := s.host.Store.Revoke(ctx, id, by)
	if err == nil {
		s.bearers.forget(func(b *bearer) bool { return b.ID == id })
	}
	return err
}

// end revokes a sign-in on the host's own account, even if whoever caused it hangs up.
func (s *Server) end(ctx context.Context, in *SignIn, reason string) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), requestTimeout)
	defer cancel()
	s.host.Log.Warn("ending a sign-in", "id", in.ID, "reason", reason)
	if err := s.Revoke(ctx, in.ID, access.Actor{Transport: "host"}); err != nil {
		return err
	}
	return bad("invalid_grant", reason+"; sign in again")
}
