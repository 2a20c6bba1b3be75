package catalog

import (
	"context"
	"time"

	"github.com/caphost/caphost/host/internal/access"
	"github.com/caphost/caphost/host/internal/admission"
	"github.com/caphost/caphost/sdk/hosting"
	"github.com/caphost/caphost/sdk/protocol"
)

// Provider is one configured plugin: what its capabilities share.
type Provider struct {
	Name string
	// Description is the plugin's latest, or nil if it has never given one.
	Description *hosting.Description
	Enabled     bool
	// Identity changes with the provider's name, program and settings.
	Identity string
	// Gate holds its rate, concurrency and circuits, and outlives the catalog.
	Gate    *admission.Gate
	MaxWait time.Duration
	// Calls is the siblings that it may call.
	Calls  access.Grants
	Offers []*Offer

	// Acquire returns the plugin process that serves now, or nil. That may be
	// newer than this Provider.
	Acquire func() Instance
}

// Offer is one provider's version of one capability.
type Offer struct {
	*hosting.Capability
	Provider *Provider
	Policy   Policy
	// Available means enabled, running, healthy, and with its circuit not open.
	Available bool
}

// Policy is how an offer is run and charged, with the operator's word laid over
// the plugin's.
type Policy struct {
	Timeout  time.Duration // zero leaves only the call's
	CacheTTL time.Duration
	Units    int64
}

// Instance is a plugin process, which is not stopped until it is released.
type Instance interface {
	// Call is as for hosting.Process.
	Call(ctx context.Context, request *protocol.CallRequest, hooks hosting.Hooks) (hosting.Reply, error)
	Release()
}
