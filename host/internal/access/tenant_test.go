package access_test

import (
	"math/rand/v2"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/caphost/caphost/host/internal/access"
	"github.com/caphost/caphost/host/internal/call"
)

// Santiago, Havana, Cairo and Beirut skip midnight once a year.
func TestADayEndsWhereTheNextBegins(t *testing.T) {
	for _, name := range []string{"UTC", "America/Santiago", "America/Havana", "Africa/Cairo", "Asia/Beirut", "Australia/Lord_Howe"} {
		zone, err := time.LoadLocation(name)
		if err != nil {
			t.Fatal(err)
		}
		for at := time.Date(2026, 1, 1, 12, 0, 0, 0, zone); at.Year() < 2029; at = at.AddDate(0, 0, 1) {
			for _, quota := range []access.Quota{{Zone: zone}, {Zone: zone, Monthly: true}} {
				period, end := quota.Period(at)
				last, _ := quota.Period(end.Add(-1))
				next, _ := quota.Period(end)
				if last != period || next <= period {
					t.Errorf("in %s, %s ends at %s", name, period, end)
				}
				if quota.Monthly {
					continue
				}
				until, _ := call.ParseBound(period, zone, true)
				if since, _ := call.ParseBound(next, zone, false); !since.Equal(end) || !until.Equal(end) {
					t.Errorf("in %s, filters end %s at %s and begin %s at %s", name, period, until, next, since)
				}
			}
		}
	}
}

func TestANarrowerKeysPatternsSayWhatItMayCall(t *testing.T) {
	random := rand.New(rand.NewPCG(16, 1))
	some := func() (patterns []string) {
		for range random.IntN(4) {
			patterns = append(patterns, []string{"*", "a*", "ab*", "a", "ab", "b"}[random.IntN(6)]+"/"+[]string{"*", "p", "q"}[random.IntN(3)])
		}
		return patterns
	}
	for range 500 {
		tenant, key := &access.Tenant{Grants: access.NewGrants(some(), some())}, new(access.Key)
		key.Narrow(some(), some())
		caller := key.Principal(tenant)
		shown := access.NewGrants(caller.Grants().Patterns())
		for _, capability := range []string{"a", "ab", "abc", "b", "c"} {
			for _, effect := range []call.Effect{call.Query, call.Action} {
				want := tenant.Grants.Allows(effect, capability, "p") && access.NewGrants(key.Allow, key.AllowActions).Allows(effect, capability, "p")
				if caller.Grants().Allows(effect, capability, "p") != want || shown.Allows(effect, capability, "p") != want {
					t.Fatalf("%s is shown as %s, and for the %s %s/p should be %v", caller.Grants().ID(), shown.ID(), effect, capability, want)
				}
			}
		}
	}
}
