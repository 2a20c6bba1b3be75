package manage

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/caphost/caphost/host/internal/access"
	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/config"
)

// maxPatterns bounds a key's own grants, which each of its calls reads.
const maxPatterns = 1000

// KeyRequest says what key to make.
type KeyRequest struct {
	Tenant       string   `json:"tenant,omitempty" doc:"The tenant that it calls as. Give either this or role."`
	Name         string   `json:"name,omitempty" doc:"A label to know it by."`
	Expires      string   `json:"expires,omitempty" doc:"Its lifetime, such as 12h or 90d, or the RFC 3339 time at which it ends. For ever if left out."`
	Allow        []string `json:"allow,omitzero" doc:"The tenant's queries that it may call. With this or allow_actions, it has only what the two list."`
	AllowActions []string `json:"allow_actions,omitzero" doc:"The tenant's actions that it may call."`
	// Role makes an admin key.
	Role access.Role `json:"role,omitempty" enum:"viewer,approver,admin" doc:"Makes an admin key with this role."`
}

// CreateKey stores a new key, and returns it with its secret, which nothing keeps.
func (m *Manager) CreateKey(ctx context.Context, r KeyRequest, by access.Actor) (key access.Key, secret string, err error) {
	lifetime, isDuration := config.ParseDuration(r.Expires)
	if end, err := time.Parse(time.RFC3339, r.Expires); err == nil {
		lifetime = time.Until(end)
	} else if !isDuration {
		lifetime = 0
	}
	narrowed := r.Allow != nil || r.AllowActions != nil
	r.Role = access.Role(strings.ToLower(string(r.Role)))
	switch {
	case r.Expires != "" && lifetime <= 0:
		err = errors.New("expires must be a duration such as 12h or 90d, or an RFC 3339 time that is yet to come")
	case (r.Tenant == "") == (r.Role == ""):
		err = errors.New("a key needs either a tenant, or for an admin key a role")
	case r.Role != "" && !slices.Contains(access.Roles, r.Role):
		err = errors.New("role must be viewer, approver or admin")
	case r.Role != "" && narrowed:
		err = errors.New("an admin key calls nothing, so it takes no patterns; give it a role")
	case len(r.Allow)+len(r.AllowActions) > maxPatterns:
		err = errors.New("a key may have at most 1,000 patterns")
	default:
		key, secret, err = access.NewKey(r.Tenant, r.Name, lifetime)
		err = cmp.Or(err, m.Config().CheckGrants(r.Allow, r.AllowActions))
	}
	if err != nil {
		return access.Key{}, "", invalid(err)
	}
	if key.Role = r.Role; narrowed {
		key.Narrow(r.Allow, r.AllowActions)
	}
	if !key.Admin {
		_, err = m.Tenant(ctx, r.Tenant)
	}
	if err == nil {
		err = m.finish(ctx, m.Store.AddKey(ctx, key, by))
	}
	if err != nil {
		return access.Key{}, "", err
	}
	return key, secret, nil
}

// RevokeKey ends a key, and returns it. Revoking twice is harmless.
func (m *Manager) RevokeKey(ctx context.Context, id string, by access.Actor) (access.Key, error) {
	id = call.Clean(strings.ToLower(id))
	err := m.finish(ctx, m.Store.RevokeKey(ctx, id, by))
	if errors.Is(err, access.ErrNoKey) { // What was given is not repeated: it may be the secret itself.
		return access.Key{}, call.Errorf(call.NotFound, "no key has that id; \"caphost key list\" shows the ids, which begin with key_")
	} else if err != nil {
		return access.Key{}, err
	}
	return m.Store.Key(ctx, id)
}
