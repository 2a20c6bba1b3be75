package app

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/caphost/caphost/host/internal/access"
	"github.com/caphost/caphost/host/internal/admission"
	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/catalog"
	"github.com/caphost/caphost/host/internal/config"
	"github.com/caphost/caphost/host/internal/pins"
	"github.com/caphost/caphost/host/internal/supervisor"
	"github.com/caphost/caphost/sdk/hosting"
)

// This file lays the operator's word over each plugin's own.

const defaultRepeatWindow = 5 * time.Minute

// newProvider judges a listing by its record, unless that is nil.
func newProvider(cfg *config.Config, p config.Plugin, state supervisor.State, record *pins.Record) *catalog.Provider {
	provider := &catalog.Provider{
		Name: p.Name, Description: state.Description, Identity: state.Identity,
		Acquire: state.Acquire, PerTenant: state.PerTenant, MaxWait: p.MaxWait, Calls: access.NewPatterns(p.Calls),
	}
	if state.Description == nil {
		return provider
	}
	listing := state.Description.Listing
	if listing != nil {
		provider.Identity += listing.Digest
	}
	unguarded := unmatchedGuards(p, state.Description)
	for i := range state.Description.Capabilities {
		own := &state.Description.Capabilities[i]
		block := blockFor(p, own.Name)
		var waits pins.Kind
		if record != nil && listing != nil {
			waits = record.Waiting(own, listing.Pinned)
		}
		if waits == pins.Relaxed && block.Effect != "" && !listing.Pinned {
			waits = "" // The operator has already said what it is.
		} else if waits == pins.Relaxed {
			block.Effect = cmp.Or(block.Effect, string(call.Action))
		}
		offer := &catalog.Offer{
			Capability: own, Provider: provider, Words: cmp.Or(block.Description, own.Description),
			Policy: policy(p, block, own, state.Limits), Enabled: p.Enabled && or(block.Enabled, true),
		}
		offer.Policy.Long = cmp.Or(block.Timeout, own.Policy.Timeout) != nil && offer.Policy.Timeout > cfg.Server.CallTimeout
		if offer.Available = offer.Enabled && state.Phase == supervisor.Running; unguarded[offer.Policy.Effect] != "" {
			offer.HoldBack(unguarded[offer.Policy.Effect])
		}
		if waits != "" {
			if provider.Waiting = append(provider.Waiting, pins.Change{Name: own.Name, Kind: waits}); listing.Pinned {
				offer.HoldBack("it has not been accepted")
			}
		}
		provider.Offers = append(provider.Offers, offer)
	}
	return provider
}

// unmatchedGuards says why the capabilities of an effect must not run. A misspelt
// label may be meant for any of them, which would then run without its guard.
func unmatchedGuards(p config.Plugin, d *hosting.Description) map[call.Effect]string {
	why := map[call.Effect]string{}
	for _, b := range p.Capabilities {
		approval := or(b.Approval, false)
		if !approval && b.Effect != string(call.Action) || matches(b, d) {
			continue
		}
		if why[call.Query] = fmt.Sprintf("its block capability %q asks for a guard, and matches none of its capabilities", b.Label); approval {
			why[call.Action] = why[call.Query]
		}
	}
	return why
}

func matches(block config.Capability, d *hosting.Description) bool {
	return slices.ContainsFunc(d.Capabilities, func(c hosting.Capability) bool { return access.MatchName(block.Label, c.Name) })
}

// blockFor merges the blocks that match a capability. A name wins over a
// pattern, and a longer pattern over a shorter.
func blockFor(p config.Plugin, name string) (merged config.Capability) {
	blocks := slices.DeleteFunc(slices.Clone(p.Capabilities), func(b config.Capability) bool { return !access.MatchName(b.Label, name) })
	exactness := func(b config.Capability) int { return 2*len(b.Label) - 3*strings.Count(b.Label, "*") }
	slices.SortFunc(blocks, func(a, b config.Capability) int { return exactness(b) - exactness(a) })
	for _, b := range blocks {
		merged = config.Capability{
			Enabled: cmp.Or(merged.Enabled, b.Enabled), Description: cmp.Or(merged.Description, b.Description),
			Effect: cmp.Or(merged.Effect, b.Effect), Approval: cmp.Or(merged.Approval, b.Approval),
			Timeout: cmp.Or(merged.Timeout, b.Timeout), CacheTTL: cmp.Or(merged.CacheTTL, b.CacheTTL),
			Units: cmp.Or(merged.Units, b.Units), RepeatWindow: cmp.Or(merged.RepeatWindow, b.RepeatWindow),
			RecordArguments: cmp.Or(merged.RecordArguments, b.RecordArguments), Redact: slices.Concat(merged.Redact, b.Redact),
		}
	}
	return merged
}

// policy takes each setting from the first that has it: the capability's block,
// the plugin's block, the capability's own policy, the plugin's own limits.
func policy(p config.Plugin, block config.Capability, own *hosting.Capability, limits hosting.Limits) catalog.Policy {
	units, window := int64(1), defaultRepeatWindow
	if limits.Free {
		units = 0
	}
	if own.Policy.Idempotent {
		window = 0
	}
	policy := catalog.Policy{
		Effect: call.Query, Metered: own.Policy.Metered, Approval: or(block.Approval, own.Policy.Approval),
		Units:     or(cmp.Or(block.Units, p.Units, own.Policy.Units), units),
		Timeout:   or(cmp.Or(block.Timeout, p.Timeout, own.Policy.Timeout), limits.Timeout),
		Recording: access.Recording{On: or(block.RecordArguments, false), Redact: block.Redact},
	}
	if block.Effect == string(call.Action) || block.Effect == "" && own.Action {
		policy.Effect, policy.RepeatWindow = call.Action, or(cmp.Or(block.RepeatWindow, own.Policy.RepeatWindow), window)
	} else {
		policy.CacheTTL = or(cmp.Or(block.CacheTTL, p.CacheTTL, own.Policy.CacheTTL), limits.CacheTTL)
	}
	return policy
}

// limits returns what all of a provider's capabilities share.
func limits(p config.Plugin, own hosting.Limits) admission.Limits {
	return admission.Limits{
		Rate:        admission.Rate(or(p.RateLimit, config.Rate{Calls: own.RateCalls, Per: own.RatePer})),
		Concurrency: or(p.Concurrency, own.Concurrency),
	}
}

func or[T any](set *T, otherwise T) T {
	if set != nil {
		return *set
	}
	return otherwise
}
