package app

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/caphost/caphost/host/internal/catalog"
	"github.com/caphost/caphost/host/internal/config"
)

// checkCalls warns of a plugin that says it needs to call a capability's other
// providers, and may call none of them. The warning ends in the line to write.
func checkCalls(cfg *config.Config, p config.Plugin, offered *catalog.Catalog) config.Problems {
	provider := offered.Provider(p.Name)
	var hindered, missing []string
	for _, offer := range provider.Offers {
		for _, name := range offer.Calls {
			others := func(o *catalog.Offer) bool { return o.Name == name && o.Provider != provider }
			c := offered.Capability(name)
			if offer.Enabled && c != nil && slices.ContainsFunc(c.Offers, others) && !slices.ContainsFunc(offered.Callable(provider), others) {
				hindered, missing = append(hindered, offer.Name), append(missing, name+"/*")
			}
		}
	}
	if missing == nil {
		return nil
	}
	slices.Sort(missing)
	var patterns []string
	for _, pattern := range slices.Concat(p.Calls, slices.Compact(missing)) {
		patterns = append(patterns, strconv.Quote(pattern))
	}
	key := "plugin." + p.Name + ".calls"
	return config.Problems{{Position: cfg.Where(key), Message: fmt.Sprintf(
		"%s: the plugin may not call the providers that it needs for %s; to allow it, write: calls = [%s]",
		key, strings.Join(slices.Compact(hindered), ", "), strings.Join(patterns, ", "))}}
}
