// Package catalog is one immutable view of what the host offers: each
// capability, its contract, and its providers in configured order. Any change
// builds a new Catalog, so a call reads it without locks.
//
// Start at Build; tools.go renders what a tenant is shown.
package catalog

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/caphost/caphost/host/internal/access"
	"github.com/caphost/caphost/sdk/hosting"
	"github.com/caphost/caphost/sdk/hosting/schema"
	"github.com/caphost/caphost/sdk/protocol"
)

// Provider is one configured plugin, with its limits settled.
type Provider struct {
	Name string
	// Description is the plugin's latest, or nil if it has never given one.
	Description *hosting.Description
	Enabled     bool
	// Available means enabled, running, healthy, and with its circuit not open.
	Available bool
	// Identity changes with the provider's name, program and settings.
	Identity string

	Units    int64
	Timeout  time.Duration // zero leaves only the call's
	MaxWait  time.Duration
	CacheTTL time.Duration
	// Calls is the siblings that it may call.
	Calls access.Grants

	// Acquire returns the plugin process that serves now, or nil. That may be
	// newer than this Provider.
	Acquire func() Instance
}

// Instance is a plugin process, which is not stopped until it is released.
type Instance interface {
	// Call is as for hosting.Process.
	Call(ctx context.Context, request *protocol.CallRequest, sibling hosting.SiblingFunc) ([]byte, error)
	Release()
}

// Capability is a contract and those who provide it.
type Capability struct {
	// Capability is the union of the providers' contracts.
	hosting.Capability
	Providers []*Provider

	tools sync.Map // provider names to *Tool
}

// Catalog is safe for concurrent use.
type Catalog struct {
	// Capabilities is in name order.
	Capabilities []*Capability
	// KeptOut says, for each provider with a contract that disagrees, how.
	KeptOut map[string]string

	byName    map[string]*Capability
	providers map[string]*Provider
	listings  sync.Map // grants' ID to []*Tool
}

// Build makes a catalog of providers in configured order. Where contracts
// disagree, those that were serving in previous, which may be nil, prevail.
func Build(providers []*Provider, previous *Catalog) *Catalog {
	c := &Catalog{KeptOut: map[string]string{}, byName: map[string]*Capability{}, providers: map[string]*Provider{}}
	offers := map[string][]*Provider{}
	for _, p := range providers {
		c.providers[p.Name] = p
		if p.Description != nil {
			for _, offered := range p.Description.Capabilities {
				offers[offered.Name] = append(offers[offered.Name], p)
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(offers)) {
		capability := c.agree(name, offers[name], previous.Capability(name))
		c.Capabilities, c.byName[name] = append(c.Capabilities, capability), capability
	}
	return c
}

// agree merges the contracts for one capability, leaving out those that differ.
func (c *Catalog) agree(name string, offers []*Provider, previous *Capability) *Capability {
	rank := func(p *Provider) int {
		switch before := previous.Provider(p.Name); {
		case !p.Enabled:
			return 4
		case before != nil && before.Enabled && before.Description == p.Description:
			return 0
		case before != nil && before.Enabled:
			return 1
		case p.Available:
			return 2
		}
		return 3
	}
	ranked := slices.SortedStableFunc(slices.Values(offers), func(a, b *Provider) int { return cmp.Compare(rank(a), rank(b)) })
	capability := &Capability{Capability: *ranked[0].Description.Capability(name), Providers: slices.Clone(offers)}
	for _, p := range ranked[1:] {
		if err := capability.merge(p.Description.Capability(name)); err != nil {
			c.KeptOut[p.Name] = fmt.Sprintf("its contract for %s disagrees with that of %q, so it is kept out: %v; "+
				"build it against the same contract, or give its capability another name", name, ranked[0].Name, err)
			capability.Providers = slices.DeleteFunc(capability.Providers, func(q *Provider) bool { return q == p })
		}
	}
	return capability
}

func (c *Capability) merge(other *hosting.Capability) error {
	input, err := schema.Union(c.Input, other.Input)
	if err != nil {
		return fmt.Errorf("in the arguments, %w", err)
	}
	output, err := schema.Union(c.Output, other.Output)
	if err != nil {
		return fmt.Errorf("in the result, %w", err)
	}
	c.Input, c.Output = input, output
	return nil
}

// Capability returns the named capability, or nil. c may be nil.
func (c *Catalog) Capability(name string) *Capability {
	if c == nil {
		return nil
	}
	return c.byName[name]
}

// Provider returns the configured provider of that name, or nil.
func (c *Catalog) Provider(name string) *Provider { return c.providers[name] }

// Provider returns the named provider of this capability, or nil. c may be nil.
func (c *Capability) Provider(name string) *Provider {
	if c != nil {
		for _, p := range c.Providers {
			if p.Name == name {
				return p
			}
		}
	}
	return nil
}

// Granted returns the providers that grants allow, in order. c may be nil.
func (c *Capability) Granted(grants access.Grants) []*Provider {
	if c == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(c.Providers), func(p *Provider) bool { return !grants.Allows(c.Name, p.Name) })
}
