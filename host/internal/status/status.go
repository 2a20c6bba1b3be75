// Package status is a running host as its operator sees it, in "caphost
// status" and in the console. It holds no secret.
package status

import (
	"github.com/caphost/caphost/host/internal/admission"
	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/disk"
	"github.com/caphost/caphost/host/internal/pins"
	"github.com/caphost/caphost/host/internal/sandbox"
	"github.com/caphost/caphost/host/internal/shares"
	"github.com/caphost/caphost/host/internal/store"
	"github.com/caphost/caphost/host/internal/supervisor"
	"github.com/caphost/caphost/host/internal/upkeep"
	"github.com/caphost/caphost/sdk/hosting"
)

// Host is one process at one moment.
type Host struct {
	Version    string         `json:"version"`
	URL        string         `json:"url"`
	AdminURL   string         `json:"admin_url,omitempty"`
	PID        int            `json:"pid"`
	StartedAt  call.Time      `json:"started_at"`
	Ready      bool           `json:"ready"`
	InFlight   int            `json:"calls_in_flight"`
	Goroutines int            `json:"goroutines"`
	Sandbox    sandbox.Status `json:"sandbox"`
	Config     Config         `json:"config"`
	Ledger     Ledger         `json:"ledger"`
	Pending    store.Pending  `json:"pending"`
	Events     Events         `json:"events"`
	Upkeep     []upkeep.State `json:"upkeep"`
	Budget     []shares.State `json:"budget"`
	Disk       disk.State     `json:"disk"`
	Providers  []Provider     `json:"providers"`
}

// Config says how the configuration in use stands to the file.
type Config struct {
	// File is empty for the built-in copy.
	File string `json:"file"`
	// Reloads counts the times that the file was read again, refused or not.
	Reloads int `json:"reloads"`
	// Problem says why the latest reload changed nothing.
	Problem string `json:"problem,omitempty"`
	// NeedsRestart names the changed settings that are not in force.
	NeedsRestart []string `json:"needs_restart,omitempty"`
}

// Ledger is this host's place in the store.
type Ledger struct {
	// Store is "sqlite" or "postgres".
	Store       string `json:"store"`
	Unavailable bool   `json:"away"`
	Boot        string `json:"boot"`
	// Hosts counts the live hosts that share the store.
	Hosts int `json:"hosts"`
	// OlderHosts counts those of an earlier release. While there is one, all that it would get wrong is off.
	OlderHosts int `json:"older_hosts"`
}

// Events says whether events flow, and how many wait.
type Events struct {
	Problem string        `json:"problem,omitempty"`
	Backlog store.Backlog `json:"backlog"`
	// Usage and the call log may lack what happened since these times. Each is zero while its consumer keeps up.
	UsageBehindSince   call.Time `json:"usage_behind_since,omitzero"`
	CallLogBehindSince call.Time `json:"call_log_behind_since,omitzero"`
}

// Provider is one configured plugin.
type Provider struct {
	Name         string           `json:"name"`
	Capabilities []string         `json:"capabilities"`
	State        supervisor.Phase `json:"state"`
	Since        call.Time        `json:"since"`
	Condition    Condition        `json:"condition"`
	// Incident is the trouble that it is in, or else one that ended within the last hour.
	Incident admission.Incident `json:"incident,omitzero"`
	// Recovery puts an incident that has ended into words.
	Recovery string `json:"recovery,omitempty"`
	// Available is whether clients are offered any of its capabilities.
	Available bool `json:"available"`
	// Problem says why they are not, how its calls fail, or why its replacement has not started.
	Problem   string `json:"problem,omitempty"`
	LastExit  string `json:"last_exit,omitempty"`
	PID       int    `json:"pid,omitempty"`
	Restarts  int    `json:"restarts"`
	Sandboxed bool   `json:"sandboxed"`
	Limits    Limits `json:"limits"`
	// Offers has the policy of each capability.
	Offers []Offer `json:"offers"`
	// Admission is how much of the limits is in use.
	Admission admission.State `json:"admission"`
	// Skipped is what the plugin has, and could not be made a capability.
	Skipped []hosting.Skipped `json:"skipped,omitempty"`
	// Waiting is the changes to its tools that wait for "caphost tools accept".
	Waiting []pins.Change `json:"waiting,omitempty"`
	// PerTenant says that each tenant has a process of its own.
	PerTenant bool `json:"per_tenant,omitempty"`
	// Tenants has those with a process or a problem of their own.
	Tenants []Tenant `json:"tenants,omitempty"`
}

// Tenant is how one tenant stands at a provider.
type Tenant struct {
	Name string `json:"name"`
	PID  int    `json:"pid,omitempty"`
	// Lacks names the credentials without which it is not offered the provider.
	Lacks []string `json:"lacks,omitempty"`
	admission.Trouble
	// Problem puts what is wrong into words.
	Problem string `json:"problem,omitempty"`
}

// TenantGroups returns Tenants with those together that have the same problem and no process.
func (p Provider) TenantGroups() (groups [][]Tenant) {
	places := map[string]int{}
	for _, t := range p.Tenants {
		if i, seen := places[t.Problem]; seen && t.PID == 0 {
			groups[i] = append(groups[i], t)
			continue
		}
		if t.PID == 0 {
			places[t.Problem] = len(groups)
		}
		groups = append(groups, []Tenant{t})
	}
	return groups
}

// Offer is how one of a provider's capabilities is run and charged. A time of zero is none.
type Offer struct {
	Name string `json:"name"`
	// Origin is the plugin's own name for a raw capability, and empty for any other.
	Origin         string      `json:"origin,omitempty"`
	Effect         call.Effect `json:"effect"`
	Enabled        bool        `json:"enabled"`
	Approval       bool        `json:"approval"`
	Long           bool        `json:"long"`
	TimeoutMS      int64       `json:"timeout_ms"`
	CacheTTLMS     int64       `json:"cache_ttl_ms"`
	RepeatWindowMS int64       `json:"repeat_window_ms"`
	// Units is the most that a call may cost, if it is Metered.
	Units   int64 `json:"units"`
	Metered bool  `json:"metered"`
}

// Limits are those in force: the operator's, or else the plugin's own. Zero is none.
type Limits struct {
	TimeoutMS int64 `json:"timeout_ms"`
	// RateCalls in each RatePerMS is the whole installation's rate.
	RateCalls   int   `json:"rate_calls"`
	RatePerMS   int64 `json:"rate_per_ms"`
	Concurrency int   `json:"concurrency"`
	CacheTTLMS  int64 `json:"cache_ttl_ms"`
	Units       int64 `json:"units"`
}
