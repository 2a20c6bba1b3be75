package manage

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/caphost/caphost/host/internal/access"
	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/config"
	"github.com/caphost/caphost/host/internal/store"
)

// MaxTenantSize bounds a tenant's JSON, since every host holds every tenant.
const MaxTenantSize = 64 << 10

// Settings are the fields of a tenant's block, in its spellings.
type Settings struct {
	Allow           []string `json:"allow,omitempty" doc:"The queries that it may call: * or capability/provider, with stars."`
	AllowActions    []string `json:"allow_actions,omitempty" doc:"The actions that it may call, in the same form."`
	RateLimit       string   `json:"rate_limit,omitempty" doc:"Such as 50/s. None if left out."`
	Quota           string   `json:"quota,omitempty" doc:"Such as 10000/day or 250000/month. None if left out."`
	ReplayWindow    string   `json:"replay_window,omitempty" doc:"How long a repeated invocation_id gets its stored success back, such as 1h."`
	Groups          []string `json:"groups,omitempty" doc:"Groups at the identity provider whose members may sign in to it."`
	RecordArguments bool     `json:"record_arguments,omitempty" doc:"Whether its calls' arguments go into the call log."`
	Redact          []string `json:"redact,omitempty" doc:"Paths that are left out of recorded arguments, such as card.number."`
}

// Change is the whole of a tenant's settings, and changes to its credentials.
type Change struct {
	Settings
	Credentials map[string]map[string]string `json:"credentials,omitempty" doc:"Names and values for each provider. A provider that is left out keeps its own, and an empty object removes them."`
}

// JSON returns what PutTenant takes.
func (c Change) JSON() []byte { return encode(c) }

// Tenant is one as an operator sees it. It holds no secret.
type Tenant struct {
	Name   string `json:"name" doc:"Its name."`
	Source string `json:"source" enum:"file,stored" doc:"Where it is defined. One in the file is read-only here."`
	Settings
	CredentialNames map[string][]string `json:"credential_names,omitempty" doc:"The names of its credentials for each provider. Their values are never read back."`
	ETag            string              `json:"etag" doc:"Changes whenever the tenant does. Send it as If-Match."`
	// Warnings is for whoever shows one tenant to fill, from Manager.Warnings.
	Warnings []string `json:"warnings,omitempty" doc:"Its patterns that grant nothing now, as a misspelt one does. Not in lists."`
}

// InFile reports whether the tenant is read-only.
func (t Tenant) InFile() bool { return t.Source == "file" }

func encode[T any](value T) []byte {
	text, _ := json.Marshal(value) // The types are ours.
	return text
}

func settingsOf(t config.Tenant) Settings {
	return Settings{t.Allow, t.AllowActions, t.RateLimit.String(), t.Quota.String(), config.FormatDuration(t.ReplayWindow), t.Groups, t.RecordArguments, t.Redact}
}

func fromFile(t config.Tenant) Tenant {
	shown := Tenant{Name: t.Name, Source: "file", Settings: settingsOf(t), CredentialNames: map[string][]string{}}
	for _, own := range t.Credentials {
		shown.CredentialNames[own.Provider] = slices.Sorted(maps.Keys(own.Values))
	}
	shown.ETag = fmt.Sprintf(`"%.8x"`, sha256.Sum256(encode(shown)))
	return shown
}

func boxesOf(row store.Tenant) (boxes map[string]sealed, err error) {
	err = json.Unmarshal([]byte(cmp.Or(row.Credentials, "{}")), &boxes)
	return boxes, err
}

func etagOf(row store.Tenant) string { return fmt.Sprintf(`"%d"`, row.Revision) }

func fromStore(row store.Tenant) (Tenant, error) {
	shown := Tenant{Name: row.Name, Source: "stored", CredentialNames: map[string][]string{}, ETag: etagOf(row)}
	boxes, err := boxesOf(row)
	for provider, box := range boxes {
		shown.CredentialNames[provider] = box.Names
	}
	err = cmp.Or(err, json.Unmarshal([]byte(row.Settings), &shown.Settings))
	return shown, err
}

func noTenant(name string) error {
	return call.Errorf(call.NotFound, "there is no tenant %q", call.Clean(name))
}

// Tenant returns the file's tenant of a name, or else the stored one.
func (m *Manager) Tenant(ctx context.Context, name string) (Tenant, error) {
	if t, inFile := m.Config().Tenant(name); inFile {
		return fromFile(t), nil
	}
	row, err := m.Store.Tenant(ctx, call.Clean(name))
	if err != nil || row.Settings == "" || row.Name != name {
		return Tenant{}, cmp.Or(err, noTenant(name))
	}
	return fromStore(row)
}

// HasTenant returns a test of whether a tenant exists, for one goroutine. It
// looks up each name once, and says yes if the store does not answer.
func (m *Manager) HasTenant(ctx context.Context) func(name string) bool {
	missing := map[string]bool{}
	return func(name string) bool {
		if _, seen := missing[name]; !seen {
			_, err := m.Tenant(ctx, name)
			_, missing[name] = errors.AsType[*call.Error](err)
		}
		return !missing[name]
	}
}

// Tenants returns, in order of name, the first after a name of those whose names have the given part.
func (m *Manager) Tenants(ctx context.Context, part, after string, limit int) ([]Tenant, error) {
	part, after = call.Clean(strings.ToLower(part)), call.Clean(after)
	rows, err := m.Store.Tenants(ctx, part, after, limit)
	if err != nil {
		return nil, err
	}
	all := map[string]Tenant{}
	for _, row := range rows {
		if all[row.Name], err = fromStore(row); err != nil {
			return nil, err
		}
	}
	for _, t := range m.Config().Tenants {
		if t.Name > after && strings.Contains(t.Name, part) {
			all[t.Name] = fromFile(t)
		}
	}
	sorted := slices.SortedFunc(maps.Values(all), func(a, b Tenant) int { return cmp.Compare(a.Name, b.Name) })
	return sorted[:min(len(sorted), limit)], nil
}

// TenantNames returns every tenant's name, in order.
func (m *Manager) TenantNames(ctx context.Context) ([]string, error) {
	names, err := m.Store.TenantNames(ctx)
	for _, t := range m.Config().Tenants {
		names = append(names, t.Name)
	}
	slices.Sort(names)
	return slices.Compact(names), err
}

// Condition is what must hold of a tenant for a change to be made. The zero value is nothing.
type Condition struct {
	// Match, unless it is nil, must have its ETag, or "*" for any.
	Match []string
	// Absent means that there must be none yet.
	Absent bool
}

func (c Condition) check(old store.Tenant) error {
	switch exists := old.Settings != ""; {
	case c.Absent && exists:
		return call.Errorf(call.PreconditionFailed, "the tenant %q already exists, so nothing was changed", old.Name)
	case c.Match != nil && (!exists || !slices.Contains(c.Match, "*") && !slices.Contains(c.Match, etagOf(old))):
		return call.Errorf(call.PreconditionFailed, "the tenant %q has changed or gone since it was read, so nothing was changed; read it again", old.Name)
	}
	return nil
}

func readOnly(cfg *config.Config, name string) error {
	if _, inFile := cfg.Tenant(name); inFile {
		return call.Errorf(call.Conflict, "the tenant %q is in the configuration file, and can only be changed there", name)
	}
	return nil
}

// PutTenant makes or replaces a stored tenant. body is a Change, or a Tenant as it was read.
func (m *Manager) PutTenant(ctx context.Context, name string, body []byte, when Condition, by access.Actor) (_ Tenant, created bool, err error) {
	cfg := m.Config()
	if err := readOnly(cfg, name); err != nil {
		return Tenant{}, false, err
	}
	t, err := readChange(cfg, name, body)
	if err != nil {
		return Tenant{}, false, err
	}
	fresh, key := map[string]sealed{}, sync.OnceValues(func() (sealer, error) { return newSealer(cfg, true) })
	for _, own := range t.Credentials {
		if len(own.Values) > 0 {
			s, err := key()
			if err != nil {
				return Tenant{}, false, call.Errorf(call.Conflict, "%v", err)
			}
			fresh[own.Provider] = s.seal(name, own)
		}
	}
	row, err := m.Store.ChangeTenant(ctx, name, by, func(old store.Tenant) (next store.Tenant, logged []byte, err error) {
		boxes, err := boxesOf(old)
		if err = cmp.Or(when.check(old), err); err != nil {
			return old, nil, err
		}
		for _, own := range t.Credentials {
			delete(boxes, own.Provider)
		}
		maps.Copy(boxes, fresh)
		created, next = old.Settings == "", old
		if next.Settings, next.Credentials = string(encode(settingsOf(t))), ""; len(boxes) > 0 {
			next.Credentials = string(encode(boxes))
		}
		return next, encode(struct {
			Settings
			Changed []string `json:"credentials_changed,omitempty"`
		}{settingsOf(t), providersOf(t)}), nil
	})
	if err := m.finish(ctx, err); err != nil {
		return Tenant{}, false, err
	}
	shown, err := fromStore(row)
	return shown, created, err
}

func providersOf(t config.Tenant) (providers []string) {
	for _, own := range t.Credentials {
		providers = append(providers, own.Provider)
	}
	return providers
}

func readChange(cfg *config.Config, name string, body []byte) (config.Tenant, error) {
	var fields map[string]json.RawMessage
	switch body = bytes.TrimPrefix(body, []byte("\ufeff")); {
	case len(body) > MaxTenantSize:
		return config.Tenant{}, call.Errorf(call.RequestTooLarge, "a tenant may take at most %d KiB", MaxTenantSize>>10)
	case !jsontext.Value(body).IsValid() || json.Unmarshal(body, &fields) != nil || fields == nil:
		return config.Tenant{}, call.Errorf(call.InvalidArgument, `expected a JSON object in UTF-8 with each field once, such as {"allow": ["*"]}`)
	case fields["name"] != nil && !bytes.Equal(fields["name"], encode(name)):
		return config.Tenant{}, call.Errorf(call.InvalidArgument, `"name" is another tenant's; leave it out, since a tenant cannot be renamed`)
	}
	for _, shownOnly := range []string{"name", "source", "credential_names", "etag", "warnings"} {
		delete(fields, shownOnly)
	}
	t, err := config.ReadTenant(name, encode(fields))
	if err == nil {
		kept := t // Credentials can be removed even once their provider has gone.
		kept.Credentials = slices.DeleteFunc(slices.Clone(t.Credentials), func(own config.Credentials) bool { return len(own.Values) == 0 })
		err = cfg.CheckTenant(kept)
	}
	if err != nil {
		return t, invalid(err)
	}
	return t, nil
}

// DeleteTenant ends a stored tenant, with its credentials and its keys, and returns it as it was. Its records stay.
func (m *Manager) DeleteTenant(ctx context.Context, name string, when Condition, by access.Actor) (was Tenant, err error) {
	if err := readOnly(m.Config(), name); err != nil {
		return was, err
	}
	_, err = m.Store.ChangeTenant(ctx, call.Clean(name), by, func(old store.Tenant) (store.Tenant, []byte, error) {
		if old.Settings == "" || old.Name != name {
			return old, nil, noTenant(name)
		}
		was, _ = fromStore(old) // Even a damaged one can be deleted.
		return store.Tenant{Name: name}, nil, when.check(old)
	})
	return was, m.finish(ctx, err)
}
