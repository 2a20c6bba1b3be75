package access

import (
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/caphost/caphost/host/internal/call"
)

const (
	secretPrefix = "zsk_"
	secretLength = len(secretPrefix) + 52
)

// ErrNoKey means that no key has the id or secret that was given.
var ErrNoKey = errors.New("there is no such key")

// Hash is all that is stored of a key's secret. The secret is 260 random
// bits, so a fast hash is enough.
type Hash [sha256.Size]byte

// Key is a credential, without its secret. An admin key has no tenant.
type Key struct {
	ID        string    `json:"id" doc:"Its id, which is no secret."`
	Tenant    string    `json:"tenant,omitzero" doc:"The tenant that it calls as."`
	Admin     bool      `json:"admin" doc:"Whether it is an admin key."`
	Name      string    `json:"name" doc:"A label to know it by."`
	CreatedAt call.Time `json:"created_at" doc:"When it was made."`
	ExpiresAt call.Time `json:"expires_at,omitzero" doc:"When it ends by itself."`
	RevokedAt call.Time `json:"revoked_at,omitzero" doc:"When it was revoked."`
	// Role is an admin key's. NewKey makes it Admin.
	Role Role `json:"role,omitzero" enum:"viewer,approver,admin" doc:"What an admin key may do."`
	// Allow and AllowActions are both nil unless Narrow has set them.
	Allow        []string `json:"allow,omitzero" doc:"The queries that a narrower key may call."`
	AllowActions []string `json:"allow_actions,omitzero" doc:"The actions that a narrower key may call."`
	Hash         Hash     `json:"-"`

	grants *Grants
}

// Narrow leaves the key only those of its tenant's grants that the patterns match.
func (k *Key) Narrow(allow, allowActions []string) {
	k.Allow, k.AllowActions = append([]string{}, allow...), append([]string{}, allowActions...)
	k.grants = new(NewGrants(allow, allowActions))
}

// Narrowed reports whether Narrow has been called.
func (k *Key) Narrowed() bool { return k.grants != nil }

// Principal returns who calls with the key, given its tenant as that now stands.
func (k *Key) Principal(tenant *Tenant) Principal {
	return Principal{Tenant: tenant, KeyID: k.ID, within: k.grants}
}

// Actor is who made a change or a decision, for the call log.
type Actor struct {
	Transport string // "cli", "console", "admin_api" or "host"
	KeyID     string // the admin key that was signed in, if any
	// Subject is the person who signed in without a key, if any.
	Subject call.Subject
}

// NewKey makes a key for a tenant, or an admin key if tenant is empty, and
// returns it with its secret. A lifetime of zero is for ever.
func NewKey(tenant, name string, lifetime time.Duration) (Key, string, error) {
	if utf8.RuneCountInString(name) > 100 || !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl) {
		return Key{}, "", errors.New("a key's name must be one line of at most 100 characters")
	}
	now := time.Now()
	secret := secretPrefix + strings.ToLower(rand.Text()[:26]+rand.Text()[:26])
	key := Key{
		ID: "key_" + strings.ToLower(rand.Text()[:12]), Tenant: tenant, Admin: tenant == "", Name: name,
		CreatedAt: call.Time(now), Hash: sha256.Sum256([]byte(secret)),
	}
	if key.Admin {
		key.Role = Admin
	}
	if lifetime > 0 {
		key.ExpiresAt = call.Time(now.Add(lifetime))
	}
	return key, secret, nil
}

// State is "active", "expired" or "revoked".
func (k *Key) State(now time.Time) string {
	switch {
	case !k.RevokedAt.IsZero():
		return "revoked"
	case !k.ExpiresAt.IsZero() && !now.Before(time.Time(k.ExpiresAt)):
		return "expired"
	}
	return "active"
}

// StateAmong is State, or "orphaned" for a key that would be active if its tenant
// had not been removed. Such a key is refused, and works again if the tenant returns.
func (k *Key) StateAmong(hasTenant func(name string) bool, now time.Time) string {
	state := k.State(now)
	if state == "active" && !k.Admin && !hasTenant(k.Tenant) {
		return "orphaned"
	}
	return state
}
