package access

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"strings"

	"github.com/hashicorp/go-hclog"

	"github.com/caphost/caphost/host/internal/call"
)

// Principal is who makes a call. It travels with the call and with its
// children, and is all that anything asks about what they may do.
type Principal struct {
	Tenant *Tenant
	// KeyID is the key that was shown or that a token came from: the tenant's, or in
	// the console an admin's. Key.Principal sets it together with the key's own grants.
	KeyID string
	// TokenID is not empty if a token was shown. Where there is no key, records name it instead.
	TokenID string
	Subject call.Subject

	within *Grants
}

// SubjectHeader is where a service names its end user.
const SubjectHeader = "Caphost-Subject"

// Asserting returns the principal with the subject in the values of SubjectHeader, if there are any.
func (p Principal) Asserting(values []string) (Principal, *call.Error) {
	switch {
	case len(values) == 0, len(values) == 1 && values[0] == "":
		return p, nil
	case p.TokenID != "":
		return p, call.Errorf(call.InvalidArgument, "only a key can name a subject, and this is a token; leave out %s", SubjectHeader)
	case len(values) > 1 || !call.Printable(values[0], call.MaxAsserted):
		return p, call.Errorf(call.InvalidArgument, "%s must be sent once, with at most %d printable characters in UTF-8", SubjectHeader, call.MaxAsserted)
	}
	p.Subject = call.Subject{Sub: values[0]}
	return p, nil
}

// Credential is what records give as key_id.
func (p Principal) Credential() string { return cmp.Or(p.KeyID, p.TokenID) }

// Owner is as call.Owner.
func (p Principal) Owner() string { return call.Owner(p.Subject, p.KeyID, p.Narrowed()) }

// Narrowed reports whether its key has grants of its own.
func (p Principal) Narrowed() bool { return p.within != nil }

// KeyAllows is Grants.Allows for the key's own grants alone. What a tenant has
// run stays readable after it loses the grant.
func (p Principal) KeyAllows(effect call.Effect, capability, provider string) bool {
	return p.within == nil || p.within.Allows(effect, capability, provider)
}

// Grants returns what the principal may call.
func (p Principal) Grants() Grants {
	grants := p.Tenant.Grants
	grants.within = p.within
	return grants
}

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
	// Token, unless it is nil, is given each bearer that is not a key. It returns a
	// principal with a Tenant and a TokenID, made by Key.Principal or with a verified
	// Subject. Its refusal is ErrNoKey, or a *call.Error to be sent as it is. Any other error is the store's.
	Token func(ctx context.Context, bearer string) (Principal, error)
	// Challenge, unless it is nil, returns the WWW-Authenticate header for a refused request.
	Challenge func(*http.Request) string
	// Refused is called for each request without a good key.
	Refused func()
	Log     hclog.Logger
}

// Authenticate finds who sent the value of an Authorization header.
func (a *Authenticator) Authenticate(ctx context.Context, authorization string) (Principal, *call.Error) {
	secret, mistake := Bearer(authorization)
	caller, err := a.check(ctx, secret)
	if err == nil {
		return caller, nil
	}
	refusal, worded := errors.AsType[*call.Error](err)
	if !worded && !errors.Is(err, ErrNoKey) {
		a.Log.Debug("a key could not be looked up", "error", err) // The poll for revocations fails too, and is loud.
		return Principal{}, call.NoLedger()
	}
	a.Refused()
	if worded {
		return Principal{}, refusal
	}
	return Principal{}, call.Errorf(call.Unauthenticated, `send a tenant's key as "Authorization: Bearer zsk_…"; %s`,
		cmp.Or(mistake, "this one is missing, wrong, expired or revoked"))
}

func (a *Authenticator) check(ctx context.Context, secret string) (Principal, error) {
	if a.Token != nil && secret != "" && !strings.HasPrefix(secret, secretPrefix) {
		return a.Token(ctx, secret)
	}
	key, err := a.Keys.Check(ctx, secret)
	if err != nil {
		return Principal{}, err
	}
	tenant := a.Tenant(key.Tenant)
	if tenant == nil { // An admin key has none, and nor has one whose tenant was removed.
		return Principal{}, ErrNoKey
	}
	return key.Principal(tenant), nil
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
