package access

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/hashicorp/go-hclog"

	"github.com/caphost/caphost/host/internal/call"
)

// Principal is who makes a call. It travels with the call and with its
// children, and is all that anything asks about what they may do.
type Principal struct {
	Tenant *Tenant
	// KeyID is the key that was shown: the tenant's, or in the console an admin's.
	KeyID string
}

// Grants returns what the principal may call.
func (p Principal) Grants() Grants { return p.Tenant.Grants }

// Under returns the principal as of a later version of its tenant.
func (p Principal) Under(tenant *Tenant) Principal {
	p.Tenant = tenant
	return p
}

// Authenticator makes principals. It is safe for concurrent use.
type Authenticator struct {
	Keys *Keyring
	// Tenant returns the current tenant of a name, or nil.
	Tenant func(name string) *Tenant
	// Refused is called for each request without a good key.
	Refused func()
	Log     hclog.Logger
}

// Authenticate finds who sent the value of an Authorization header.
func (a *Authenticator) Authenticate(ctx context.Context, authorization string) (Principal, *call.Error) {
	secret, mistake := Bearer(authorization)
	key, err := a.Keys.Check(ctx, secret)
	if err != nil && !errors.Is(err, ErrNoKey) {
		a.Log.Debug("a key could not be looked up", "error", err) // The poll for revocations fails too, and is loud.
		return Principal{}, call.NoLedger()
	}
	if err == nil {
		// An admin key has no tenant, and nor has one whose tenant was removed.
		if tenant := a.Tenant(key.Tenant); tenant != nil {
			return Principal{Tenant: tenant, KeyID: key.ID}, nil
		}
	}
	a.Refused()
	return Principal{}, call.Errorf(call.Unauthenticated, `send a tenant's key as "Authorization: Bearer zsk_…"; %s`,
		cmp.Or(mistake, "this one is missing, wrong, expired or revoked"))
}

// Bearer returns the secret in the value of an Authorization header, and what
// Mistake says of it.
func Bearer(authorization string) (secret, mistake string) {
	scheme, secret, _ := strings.Cut(authorization, " ")
	switch {
	case strings.EqualFold(scheme, "Bearer"):
		secret = strings.TrimSpace(secret)
		return secret, Mistake(secret)
	case strings.Contains(authorization, secretPrefix):
		return "", `this header does not begin with "Bearer" and a space`
	}
	return "", ""
}

// Mistake says how a secret was spoiled by being saved or pasted, or is empty.
// It never quotes the secret.
func Mistake(secret string) string {
	before, _, isKey := strings.Cut(secret, secretPrefix)
	switch {
	case strings.HasPrefix(secret, "key_"):
		return "this is a key's id, and not the key, which is shown once when it is created"
	case !isKey && strings.IndexAny(secret, "$%") == 0:
		return "this is the name of a variable, which nothing has replaced with the key; check its quotes, and that it is set"
	case !isKey, before == "" && len(secret) == secretLength:
		return ""
	case strings.Contains(before, "\ufeff"), strings.Contains(before, "\xff\xfe"):
		return "this key begins with a byte order mark (BOM); save its file as UTF-8 without one"
	case strings.ContainsAny(secret, "\"'`“”‘’"):
		return "this key has quotes around it; remove them"
	case strings.Contains(strings.ToLower(before), "bearer"):
		return `this key has "Bearer " in it; give only the part from zsk_ on`
	case before == "" && len(secret) < secretLength:
		return "this key is cut short; copy all of it"
	}
	return "this key has other characters around it; give only the key"
}
