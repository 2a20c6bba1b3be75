package catalog

import (
	"context"
	"time"

	"github.com/caphost/caphost/host/internal/access"
	"github.com/caphost/caphost/host/internal/admission"
	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/pins"
	"github.com/caphost/caphost/sdk/hosting"
	"github.com/caphost/caphost/sdk/protocol"
)

// Provider is one configured plugin: what its capabilities share.
type Provider struct {
	Name string
	// Description is the plugin's latest, or nil if it has never given one.
	Description *hosting.Description
	// Identity changes with the provider's name, program, settings and listing.
	Identity string
	// Gate holds its rate, concurrency and circuits, and outlives the catalog.
	Gate    *admission.Gate
	MaxWait time.Duration
	// Calls is the siblings that it may call.
	Calls  access.Patterns
	Offers []*Offer
	// Waiting is its changes that the operator has yet to accept.
	Waiting []pins.Change

	// PerTenant says that each tenant has a process of its own.
	PerTenant bool
	Acquire   Acquire
}

// Acquire returns the plugin process that serves a tenant now, which may be newer
// than the Provider. It waits at most so long for one to start. With neither a
// process nor an error, the provider is not running.
type Acquire func(tenant string, credentials access.Credentials, wait time.Duration) (Instance, *call.Error)

// Scope returns whose circuits and pauses a tenant's calls share.
func (p *Provider) Scope(tenant *access.Tenant) admission.Scope {
	scope := admission.Scope{Credentials: tenant.Credentials[p.Name].Digest}
	if p.PerTenant {
		scope.Tenant = tenant.Name
	}
	return scope
}

// Offer is one provider's version of one capability.
type Offer struct {
	*hosting.Capability
	Provider *Provider
	// Words is its description, which the operator may have replaced.
	Words   string
	Policy  Policy
	Enabled bool
	// Available means enabled, running, healthy, not held back, and with its circuit not open.
	Available bool
	// HeldBack says why it would not be safe to run just now, or is empty.
	HeldBack string
}

// HoldBack takes the offer out of service, for a reason that continues "because".
func (o *Offer) HoldBack(why string) { o.Available, o.HeldBack = false, why }

// Policy is how an offer is run and charged, with the operator's word laid over
// the plugin's.
type Policy struct {
	Effect  call.Effect
	Timeout time.Duration // zero leaves only the call's
	// Long means that the timeout is the capability's own, and outlasts the call's.
	Long     bool
	CacheTTL time.Duration
	// Units is what a success costs, or if it is Metered the most that it may.
	Units    int64
	Metered  bool
	Approval bool
	// RepeatWindow is zero for a query, and where the guard is off.
	RepeatWindow time.Duration
	Recording    access.Recording
}

// Instance is a plugin process, which is not stopped until it is released.
type Instance interface {
	// Call is as for hosting.Process.
	Call(ctx context.Context, request *protocol.CallRequest, hooks hosting.Hooks) (hosting.Reply, error)
	Release()
}
