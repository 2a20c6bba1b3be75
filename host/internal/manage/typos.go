package manage

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/caphost/caphost/host/internal/access"
	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/config"
)

// This file finds names that are well-formed, but stand for nothing.

// maxWarnings bounds the search for similar names.
const maxWarnings = 10

// Offered holds the effect of each capability that a plugin offers.
type Offered map[string]call.Effect

// Useless says why a pattern grants nothing, or is empty. effect is that of the
// pattern's list, or empty if the list grants both.
func (o Offered) Useless(pattern string, effect call.Effect) string {
	name, _, _ := strings.Cut(pattern, "/")
	switch has, exact := o[name]; {
	case exact && effect != "" && has != effect:
		return fmt.Sprintf("the effect of %q is %s, so this grants nothing; move it to %s", name, has, listOf(has))
	case exact, name == "*":
		return ""
	}
	for offered := range o {
		if access.MatchName(name, offered) {
			return ""
		}
	}
	return fmt.Sprintf("no plugin offers %q%s", name, config.Suggest(name, slices.Sorted(maps.Keys(o))))
}

func listOf(effect call.Effect) string {
	if effect == call.Action {
		return "allow_actions"
	}
	return "allow"
}

// Warnings names the first patterns that grant nothing now. They are not refused, since a plugin may yet offer what they name.
func (m *Manager) Warnings(ctx context.Context, allow, allowActions []string) (warnings []string) {
	if !slices.ContainsFunc(slices.Concat(allow, allowActions), func(pattern string) bool { return pattern != "*" }) {
		return nil
	}
	offered := m.Offered(ctx)
	check := func(patterns []string, effect call.Effect) {
		for _, pattern := range patterns {
			if offered == nil || len(warnings) == maxWarnings {
				return
			}
			if why := offered.Useless(pattern, effect); why != "" {
				warnings = append(warnings, listOf(effect)+": "+why)
			}
		}
	}
	check(allow, call.Query)
	check(allowActions, call.Action)
	return warnings
}

// CheckFilter refuses to select records by a tenant's name that is empty, which would
// select everyone's, or that is not a tenant's and never was, which would look like no use.
func (m *Manager) CheckFilter(ctx context.Context, tenant string) error {
	if tenant == "" {
		return call.Errorf(call.InvalidArgument, "the tenant's name is empty; leave it out for every tenant's")
	}
	if _, inFile := m.Config().Tenant(tenant); inFile {
		return nil
	}
	if known, err := m.Store.KnowsTenant(ctx, call.Clean(tenant)); err != nil || !known {
		return cmp.Or(err, noTenant(tenant))
	}
	return nil
}
