package access

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/caphost/caphost/host/internal/call"
)

// Grants is what may be called. The zero value allows nothing.
type Grants struct {
	id               string
	queries, actions Patterns
	closed           []string // providers
	within           *Grants  // a key's own, if it has any
}

// NewGrants reads the patterns of allow and allow_actions.
func NewGrants(queries, actions []string) Grants {
	sorted := func(patterns []string) string { return strings.Join(slices.Sorted(slices.Values(patterns)), " ") }
	return Grants{id: sorted(queries) + "|" + sorted(actions), queries: NewPatterns(queries), actions: NewPatterns(actions)}
}

// Without returns the grants less all of one provider.
func (g Grants) Without(provider string) Grants {
	g.id, g.closed = g.id+"|"+provider, append(slices.Clip(g.closed), provider)
	return g
}

// Allows reports whether the provider may be called for a capability with this effect.
func (g Grants) Allows(effect call.Effect, capability, provider string) bool {
	if slices.Contains(g.closed, provider) || g.within != nil && !g.within.Allows(effect, capability, provider) {
		return false
	}
	if effect == call.Action {
		return g.actions.Match(capability, provider)
	}
	return g.queries.Match(capability, provider)
}

// ID is equal for grants with equal patterns.
func (g Grants) ID() string {
	if g.within != nil {
		return g.id + "&" + g.within.id
	}
	return g.id
}

// Patterns returns those of the queries and the actions that both the tenant and the key allow.
func (g Grants) Patterns() (queries, actions []string) {
	within := cmp.Or(g.within, new(NewGrants([]string{"*"}, []string{"*"})))
	return g.queries.common(within.queries), g.actions.common(within.actions)
}

// common spells out the patterns of what is in both sets.
func (p Patterns) common(other Patterns) []string {
	narrower := func(a, b string) (string, bool) {
		if MatchName(a, b) {
			return b, true
		}
		return a, MatchName(b, a)
	}
	all := func(p Patterns) [][2]string { return slices.AppendSeq(slices.Clone(p.wild), maps.Keys(p.named)) }
	patterns := []string{}
	for _, a := range all(p) {
		for _, b := range all(other) {
			capability, capabilities := narrower(a[0], b[0])
			if provider, providers := narrower(a[1], b[1]); capabilities && providers {
				patterns = append(patterns, capability+"/"+provider)
			}
		}
	}
	slices.Sort(patterns)
	if slices.Contains(patterns, "*/*") {
		return []string{"*"}
	}
	return slices.Compact(patterns)
}

// Patterns is a set of providers' capabilities. The zero value is empty.
type Patterns struct {
	named map[[2]string]bool
	// wild holds those whose capability ends in a star.
	wild [][2]string
}

// NewPatterns reads patterns of the forms "*" and "capability/provider", where
// the provider may be "*" and the capability may end in one.
func NewPatterns(patterns []string) Patterns {
	p := Patterns{named: map[[2]string]bool{}}
	for _, pattern := range patterns {
		if pattern == "*" {
			pattern = "*/*"
		}
		if capability, provider, _ := strings.Cut(pattern, "/"); strings.HasSuffix(capability, "*") {
			p.wild = append(p.wild, [2]string{capability, provider})
		} else {
			p.named[[2]string{capability, provider}] = true
		}
	}
	return p
}

// Match reports whether the set has the provider's capability.
func (p Patterns) Match(capability, provider string) bool {
	for _, pattern := range p.wild {
		if MatchName(pattern[0], capability) && MatchName(pattern[1], provider) {
			return true
		}
	}
	return p.named[[2]string{capability, "*"}] || p.named[[2]string{capability, provider}]
}

// Empty reports whether nothing matches.
func (p Patterns) Empty() bool { return len(p.named)+len(p.wild) == 0 }

// MatchName reports whether pattern is the name, or its beginning and a star.
func MatchName(pattern, name string) bool {
	prefix, wild := strings.CutSuffix(pattern, "*")
	return pattern == name || wild && strings.HasPrefix(name, prefix)
}
