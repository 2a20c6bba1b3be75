// Package catalog is one immutable view of what the host offers: each
// capability, its contract, and its providers' offers in configured order. Any
// change builds a new Catalog, so a call reads it without locks.
//
// Start at Build; tools.go renders what a caller is shown, and find.go searches it.
package catalog

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/caphost/caphost/host/internal/access"
	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/sdk/hosting"
)

// Capability is a contract and the offers that keep it.
type Capability struct {
	Name, Title, Description string
	Effect                   call.Effect
	Examples                 []json.RawMessage
	// Contract is the union of the offers'.
	Contract hosting.Contract
	Offers   []*Offer

	// tools maps provider names to *Tool. It passes to the next catalog's capability, if that looks the same.
	tools *sync.Map
}

// Catalog is safe for concurrent use.
type Catalog struct {
	// Capabilities is in name order.
	Capabilities []*Capability
	// Providers is in configured order.
	Providers []*Provider
	// KeptOut says, for each provider with a contract that disagrees, how.
	KeptOut map[string]string

	byName   map[string]*Capability
	callable map[string][]*Offer // by the provider that may call them
	listings sync.Map            // grants' ID to *Listing
	index    *index
}

// Build makes a catalog of providers in configured order. Where contracts
// disagree, those that were serving in previous, which may be nil, prevail.
func Build(providers []*Provider, previous *Catalog) *Catalog {
	c := &Catalog{Providers: providers, KeptOut: map[string]string{}, byName: map[string]*Capability{}, callable: map[string][]*Offer{}}
	offers := map[string][]*Offer{}
	for _, p := range providers {
		for _, offer := range p.Offers {
			offers[offer.Name] = append(offers[offer.Name], offer)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(offers)) {
		capability := c.agree(offers[name], previous.Capability(name))
		if capability.tools = new(sync.Map); capability.looksLike(previous.Capability(name)) {
			capability.tools = previous.Capability(name).tools
		}
		c.Capabilities, c.byName[name] = append(c.Capabilities, capability), capability
	}
	if c.index = new(index); previous != nil && slices.EqualFunc(c.Capabilities, previous.Capabilities, (*Capability).readsLike) {
		c.index = previous.index
	}
	for _, p := range providers {
		if !p.Calls.Empty() {
			c.callable[p.Name] = c.matching(p.Calls)
		}
	}
	return c
}

func (c *Catalog) matching(patterns access.Patterns) (offers []*Offer) {
	for _, capability := range c.Capabilities {
		for _, o := range capability.Offers {
			if patterns.Match(o.Name, o.Provider.Name) {
				offers = append(offers, o)
			}
		}
	}
	return offers
}

// Callable returns the offers that a provider's Calls names, in the order of their capabilities.
func (c *Catalog) Callable(by *Provider) []*Offer { return c.callable[by.Name] }

// agree merges the contracts for one capability, leaving out those that differ.
func (c *Catalog) agree(offers []*Offer, previous *Capability) *Capability {
	rank := func(o *Offer) int {
		switch before := previous.Offer(o.Provider.Name); {
		case !o.Enabled:
			return 4
		case before != nil && before.Enabled && before.Capability == o.Capability && before.Policy.Effect == o.Policy.Effect:
			return 0
		case before != nil && before.Enabled:
			return 1
		case o.Available:
			return 2
		}
		return 3
	}
	ranked := slices.SortedStableFunc(slices.Values(offers), func(a, b *Offer) int { return cmp.Compare(rank(a), rank(b)) })
	first := ranked[0]
	capability := &Capability{
		Name: first.Name, Title: first.Title, Description: first.Words, Effect: first.Policy.Effect, Examples: first.Examples,
		Contract: first.Contract(), Offers: offers,
	}
	for _, o := range ranked[1:] {
		if err := capability.merge(o); err != nil {
			c.KeptOut[o.Provider.Name] = fmt.Sprintf("its contract for %s disagrees with that of %q, so it is kept out: %v; "+
				"build it against the same contract, or give its capability another name", o.Name, first.Provider.Name, err)
			capability.Offers = slices.DeleteFunc(capability.Offers, func(other *Offer) bool { return other == o })
		}
	}
	return capability
}

func (c *Capability) merge(o *Offer) error {
	if o.Policy.Effect != c.Effect {
		return fmt.Errorf("its effect is %q here and %q there", o.Policy.Effect, c.Effect)
	}
	merged, err := c.Contract.Merge(o.Contract())
	if err == nil {
		c.Contract = merged
	}
	return err
}

// Capability returns the named capability, or nil. c may be nil.
func (c *Catalog) Capability(name string) *Capability {
	if c == nil {
		return nil
	}
	return c.byName[name]
}

// Provider returns the configured provider of that name, or nil.
func (c *Catalog) Provider(name string) *Provider {
	if i := slices.IndexFunc(c.Providers, func(p *Provider) bool { return p.Name == name }); i >= 0 {
		return c.Providers[i]
	}
	return nil
}

// Offer returns the named provider's offer, or nil. c may be nil.
func (c *Capability) Offer(provider string) *Offer {
	if c != nil {
		for _, o := range c.Offers {
			if o.Provider.Name == provider {
				return o
			}
		}
	}
	return nil
}

// Granted returns the offers that grants allow, in order. c may be nil.
func (c *Capability) Granted(grants access.Grants) []*Offer {
	if c == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(c.Offers), func(o *Offer) bool { return !grants.Allows(c.Effect, c.Name, o.Provider.Name) })
}
