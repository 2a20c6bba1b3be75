package app

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/caphost/caphost/host/internal/access"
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
}

func (h *host) firstKeyFile() string { return filepath.Join(h.first.DataDir, "first.key") }

// makeFirstKey gives a new store a key.
func (h *host) makeFirstKey(ctx context.Context) error {
	keys, err := h.store.Keys(ctx)
	if err != nil || len(keys) > 0 || !slices.ContainsFunc(h.first.Tenants, func(t config.Tenant) bool { return t.Name == firstTenant }) {
		return err
	}
	return h.makeKey(ctx, firstTenant, h.firstKeyFile())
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
	w := Welcome{URL: h.baseURL()}
	snapshot := h.invoker.Snapshot()
	grants := access.NewGrants([]string{"*"})
	if _, err := os.Stat(h.firstKeyFile()); err == nil && snapshot.Tenants[firstTenant] != nil {
		w.KeyFile, grants = h.firstKeyFile(), snapshot.Tenants[firstTenant].Grants
	}
	for _, plugin := range h.first.Plugins {
		if p := snapshot.Catalog.Provider(plugin.Name); p != nil && p.Available {
			for _, c := range p.Description.Capabilities {
				if len(c.Examples) > 0 && grants.Allows(c.Name, p.Name) {
					w.Capability, w.Arguments = c.Name, c.Examples[0]
					return w
				}
			}
		}
	}
	return w
}
