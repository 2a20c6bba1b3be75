package app

import (
	"context"
	"fmt"
	"slices"

	"github.com/caphost/caphost/host/internal/catalog"
	"github.com/caphost/caphost/host/internal/config"
)

// Tools starts the named plugin, or with no name every enabled one, away from
// the data folder. It returns what they offer, and why any did not start.
func Tools(ctx context.Context, cfg *config.Config, name string) (*catalog.Catalog, config.Problems, error) {
	var names []string
	chosen := *cfg
	chosen.Plugins = slices.DeleteFunc(slices.Clone(cfg.Plugins), func(p config.Plugin) bool {
		names = append(names, p.Name)
		return name != p.Name && (name != "" || !p.Enabled)
	})
	if name != "" {
		if len(chosen.Plugins) == 0 {
			return nil, nil, fmt.Errorf("no plugin block is labelled %q%s", name, config.Suggest(name, names))
		}
		chosen.Plugins[0].Enabled = true // An operator may look before switching it on.
	}
	offered, failures, err := try(ctx, &chosen)
	return offered, locate(&chosen, failures), err
}
