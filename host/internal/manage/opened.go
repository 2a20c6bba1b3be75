package manage

import (
	"cmp"
	"slices"
	"sync"

	"github.com/caphost/caphost/host/internal/config"
	"github.com/caphost/caphost/host/internal/store"
)

// Opened is a tenant, ready to serve.
type Opened struct {
	config.Tenant
	Stored bool
	// Closed says, for each provider whose credentials cannot be used, why not.
	Closed map[string]string
}

// Opener returns what opens stored tenants under a configuration. It reads the key at most once.
func Opener(cfg *config.Config) func(store.Tenant) (Opened, error) {
	key := sync.OnceValues(func() (sealer, error) { return newSealer(cfg, false) })
	return func(row store.Tenant) (Opened, error) {
		t, err := config.ReadTenant(row.Name, []byte(row.Settings))
		boxes, damaged := boxesOf(row)
		opened := Opened{t, true, map[string]string{}}
		for provider, box := range boxes {
			own := config.Credentials{Provider: provider}
			s, err := key()
			if err == nil {
				own.Values, err = s.open(row.Name, provider, box)
			}
			switch {
			case err != nil:
				opened.Closed[provider] = err.Error()
			case slices.ContainsFunc(cfg.Plugins, func(p config.Plugin) bool { return p.Name == provider && p.PerTenant != nil && !*p.PerTenant }):
				opened.Closed[provider] = "per_tenant = false has tenants share one process and session; remove one of the two"
			default:
				opened.Credentials = append(opened.Credentials, own)
			}
		}
		return opened, cmp.Or(err, damaged)
	}
}
