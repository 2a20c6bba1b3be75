package app

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/caphost/caphost/host/internal/access"
	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/config"
)

const firstTenant = "default"

// Welcome is what someone needs for a first call.
type Welcome struct {
	URL string
	// KeyFile holds a key of the tenant "default". It is empty if there is none.
	KeyFile string
	// Capability and Arguments are an example from a plugin that is running,
	// or empty.
	Capability string
	Arguments  json.RawMessage
	// AdminURL is empty if the console is off, and AdminKeyFile if no file holds its key.
	AdminURL, AdminKeyFile string
}

func (h *host) firstKeyFile() string { return filepath.Join(h.first.DataDir, "first.key") }

// keyFile returns the file that holds a key of a tenant, or nothing.
func (h *host) keyFile(tenant string) string {
	if _, err := os.Stat(h.firstKeyFile()); err != nil || tenant != firstTenant {
		return ""
	}
	return h.firstKeyFile()
}

func (h *host) adminKeyFile() string { return filepath.Join(h.first.DataDir, "admin.key") }

// makeFirstKeys gives a store the first key of each kind that the host has a
// use for. A revoked key counts, so revoking one never brings another.
func (h *host) makeFirstKeys(ctx context.Context) error {
	keys, err := h.store.Keys(ctx)
	lacks := func(admin bool) bool {
		return err == nil && !slices.ContainsFunc(keys, func(k access.Key) bool { return k.Admin == admin })
	}
	if lacks(false) && slices.ContainsFunc(h.first.Tenants, func(t config.Tenant) bool { return t.Name == firstTenant }) {
		err = h.makeKey(ctx, firstTenant, h.firstKeyFile())
	}
	if lacks(true) && h.adminURL != "" {
		err = h.makeKey(ctx, "", h.adminKeyFile())
	}
	return err
}

// makeKey writes the file first: if the host dies in between, the next start
// finds no key in the store, and begins again.
func (h *host) makeKey(ctx context.Context, tenant, file string) error {
	key, secret, err := access.NewKey(tenant, filepath.Base(file), 0)
	if err == nil {
		_ = os.Remove(file) // An old file would keep its mode.
		err = os.WriteFile(file, []byte(secret+"\n"), 0o600)
	}
	if err == nil {
		err = h.store.AddKey(ctx, key, access.Actor{Transport: "host"})
	}
	if err != nil {
		return fmt.Errorf("making %s: %w", filepath.Base(file), err)
	}
	return nil
}

func (h *host) welcome() Welcome {
	w := Welcome{URL: h.baseURL(), AdminURL: h.adminURL}
	if _, err := os.Stat(h.adminKeyFile()); err == nil {
		w.AdminKeyFile = h.adminKeyFile()
	}
	snapshot := h.invoker.Snapshot()
	grants := access.NewGrants([]string{"*"}, nil)
	if file := h.keyFile(firstTenant); file != "" && snapshot.Tenants[firstTenant] != nil {
		w.KeyFile, grants = file, snapshot.Tenants[firstTenant].Grants
	}
	for _, p := range snapshot.Catalog.Providers {
		for _, o := range p.Offers {
			if o.Available && len(o.Examples) > 0 && o.Policy.Effect == call.Query && !o.Policy.Approval && grants.Allows(call.Query, o.Name, p.Name) {
				w.Capability, w.Arguments = o.Name, o.Examples[0]
				return w
			}
		}
	}
	return w
}
