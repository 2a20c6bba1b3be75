// Package access says who is calling and what they may call: keys, tenants
// and grants. Start at Authenticator.Authenticate.
package access

import (
	"time"

	"github.com/caphost/caphost/host/internal/call"
)

// Tenant is one customer's grants and allowance. It is immutable.
type Tenant struct {
	Name         string
	Grants       Grants
	Quota        Quota
	ReplayWindow time.Duration
	Credentials  map[string]Credentials // by provider
	// Groups are those at the company's identity provider whose members may sign in to it.
	Groups    []string
	Recording Recording
}

// Recording says whether a call's arguments go into the call log.
type Recording struct {
	On bool
	// Redact holds the paths of what is left out, such as "card.number".
	Redact []string
}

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

// Allowance is how a quota stands.
type Allowance struct {
	Limit     int64     `json:"limit" doc:"Units in each period."`
	Used      int64     `json:"used" doc:"Units used in this period, or held by calls that are running."`
	Remaining int64     `json:"remaining" doc:"Units left."`
	ResetsAt  call.Time `json:"resets_at" doc:"When the next period begins."`
}

// Allowance returns how the quota stands in a period that ends at the given time.
func (q Quota) Allowance(used int64, end time.Time) Allowance {
	return Allowance{q.Units, used, max(q.Units-used, 0), call.Time(end)}
}
