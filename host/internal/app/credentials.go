package app

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/caphost/caphost/host/internal/access"
	"github.com/caphost/caphost/host/internal/catalog"
	"github.com/caphost/caphost/host/internal/config"
	"github.com/caphost/caphost/host/internal/status"
)

// This file is what each tenant has of its own at a provider.

func credentialsOf(t config.Tenant) map[string]access.Credentials {
	all := map[string]access.Credentials{}
	for _, own := range t.Credentials {
		all[own.Provider] = access.NewCredentials(own.Values)
	}
	return all
}

// lacking names the credentials that a provider needs, and a tenant does not have.
func lacking(p *catalog.Provider, credentials map[string]access.Credentials) []string {
	if p.Description == nil {
		return nil
	}
	return credentials[p.Name].Lacking(p.Description.Credentials)
}

// lackingForGrants is lacking, for a tenant whose grants name something of the provider's.
func lackingForGrants(p *catalog.Provider, t config.Tenant) []string {
	names := lacking(p, credentialsOf(t))
	if len(names) == 0 {
		return nil
	}
	grants := access.NewGrants(t.Allow, t.AllowActions)
	if !slices.ContainsFunc(p.Offers, func(o *catalog.Offer) bool { return grants.Allows(o.Policy.Effect, o.Name, p.Name) }) {
		return nil
	}
	return names
}

// checkCredentials warns of each tenant that will not see a provider which it is granted.
func checkCredentials(cfg *config.Config, p *catalog.Provider) (warnings config.Problems) {
	for _, t := range cfg.Tenants {
		if names := lackingForGrants(p, t); names != nil {
			key := "tenant." + t.Name
			warnings = append(warnings, config.Problem{Position: cfg.Where(key, "credentials", p.Name), Message: fmt.Sprintf(
				`%s: it will not see the tools of %q, which needs %s; add credentials %[2]q { %[4]s = env("…") }%s`, key, p.Name, strings.Join(names, " and "), names[0],
				misspelt(names[0], credentialsOf(t)[p.Name]))})
		}
	}
	return warnings
}

func misspelt(name string, given access.Credentials) string {
	if len(given.Values) == 0 {
		return ""
	}
	return fmt.Sprintf(" (it has %s, and not %s)", strings.Join(slices.Sorted(maps.Keys(given.Values)), ", "), name)
}

// maxLacking bounds how many stored tenants are named for lacking a provider's credentials.
const maxLacking = 100

// tenantsAt returns the tenants of which there is something to say at a provider.
func (h *host) tenantsAt(p *catalog.Provider) (all []status.Tenant) {
	processes, troubles := h.supervisor.TenantProcesses(p.Name), p.Gate.Troubles()
	h.mu.Lock()
	cfg, tenants, defined := h.roster.madeFrom.cfg, h.roster.tenants, h.roster.defined
	h.mu.Unlock()
	var names, stored []string
	for _, t := range cfg.Tenants {
		names = append(names, t.Name)
	}
	needs := len(lacking(p, nil)) > 0
	for name, t := range defined {
		if t.Stored && (needs || len(troubles) > 0 || len(processes) > 0 || len(t.Closed) > 0) {
			stored = append(stored, name)
		}
	}
	slices.Sort(stored)
	lack := 0
	for _, name := range append(names, stored...) {
		t, process := defined[name], processes[name]
		s := status.Tenant{Name: name, PID: process.PID, Trouble: troubles[p.Scope(tenants[name])]}
		if (!t.Stored || lack < maxLacking) && len(lacking(p, tenants[name].Credentials)) > 0 {
			if s.Lacks = lackingForGrants(p, t.Tenant); s.Lacks != nil && t.Stored {
				lack++
			}
		}
		switch {
		case t.Closed[p.Name] != "":
			s.Problem = "its stored credentials cannot be used, so it does not see these tools: " + t.Closed[p.Name]
		case s.Lacks != nil:
			s.Problem = "it lacks the credentials " + strings.Join(s.Lacks, ", ") + ", so it does not see these tools"
		case process.Problem != nil:
			s.Problem = "its process is not running: " + process.Problem.Error()
		case s.Failing != nil:
			s.Problem = "these kept failing for it, so their circuits have opened: " + some(s.Failing)
		case !s.PausedUntil.IsZero():
			s.Problem = "the upstream asked it for a pause until " + h.clock().Format(s.PausedUntil)
		}
		if s.PID != 0 || s.Problem != "" {
			all = append(all, s)
		}
	}
	return all
}

// some lists names, or the first few of many.
func some(names []string) string {
	const most = 10
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}
