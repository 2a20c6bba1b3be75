// Package access says who is calling and what they may call: keys, tenants
// and grants. Start at Authenticator.Authenticate.
package access

import (
	"slices"
	"strings"
	"time"

	"github.com/caphost/caphost/host/internal/call"
)

// Tenant is one customer's grants and allowance. It is immutable.
type Tenant struct {
	Name         string
	Grants       Grants
	Quota        Quota
	ReplayWindow time.Duration
}

// Grants is a set of providers. The zero value allows nothing.
type Grants struct {
	id       string
	all      bool
	patterns map[[2]string]bool
}

// NewGrants reads patterns of the forms "*", "capability/*" and
// "capability/provider".
func NewGrants(patterns []string) Grants {
	g := Grants{id: strings.Join(slices.Sorted(slices.Values(patterns)), " "), patterns: map[[2]string]bool{}}
	for _, pattern := range patterns {
		capability, provider, _ := strings.Cut(pattern, "/")
		g.all = g.all || pattern == "*"
		g.patterns[[2]string{capability, provider}] = true
	}
	return g
}

// Allows reports whether the provider may be called for the capability.
func (g Grants) Allows(capability, provider string) bool {
	return g.all || g.patterns[[2]string{capability, "*"}] || g.patterns[[2]string{capability, provider}]
}

// Empty reports whether nothing is allowed.
func (g Grants) Empty() bool { return len(g.patterns) == 0 }

// ID is equal for grants with equal patterns.
func (g Grants) ID() string { return g.id }

// Quota is so many units in each calendar day or month. Zero units is no limit.
type Quota struct {
	Units   int64
	Monthly bool
	Zone    *time.Location
}

// Periods names the day and the month that t falls in.
func (q Quota) Periods(t time.Time) [2]string {
	day := t.In(q.Zone).Format(time.DateOnly)
	return [2]string{day, day[:len("2006-01")]}
}

// Period names the day or month that t falls in, and says when it ends.
func (q Quota) Period(t time.Time) (name string, end time.Time) {
	t = t.In(q.Zone)
	year, month, day := t.Date()
	if q.Monthly {
		return t.Format("2006-01"), call.DayStart(year, month+1, 1, q.Zone)
	}
	return t.Format(time.DateOnly), call.DayStart(year, month, day+1, q.Zone)
}
