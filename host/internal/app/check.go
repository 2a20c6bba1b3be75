package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/catalog"
	"github.com/caphost/caphost/host/internal/config"
	"github.com/caphost/caphost/host/internal/supervisor"
	"github.com/caphost/caphost/sdk/hosting"
	"github.com/caphost/caphost/sdk/hosting/schema"
)

// Check starts each enabled plugin with its settings, away from the data
// folder, and returns all that would keep one from serving, and apart from
// that what is only unlikely to be meant. whole says that cfg is no draft, from
// which plugins may be missing.
func Check(ctx context.Context, cfg *config.Config, whole bool) (problems, warnings config.Problems, err error) {
	offered, failures, err := try(ctx, cfg)
	if err != nil {
		return nil, nil, err
	}
	for i, p := range cfg.Plugins {
		mistakes, doubts := checkPolicies(cfg, p, offered.Providers[i])
		problems, warnings = append(problems, mistakes...), slices.Concat(warnings, doubts, checkCredentials(cfg, offered.Providers[i]), checkCalls(cfg, p, offered))
	}
	_, err = loadCertificate(cfg)
	unreadable, _ := errors.AsType[config.Problems](err)
	problems = append(problems, unreadable...)
	// A plugin that is disabled or did not start might offer any capability.
	if whole && !slices.ContainsFunc(offered.Providers, func(p *catalog.Provider) bool { return !p.Description.Whole() }) {
		problems = append(problems, unknownCapabilities(cfg, offered)...)
	}
	return slices.Concat(problems, missingFiles(cfg), locate(cfg, failures)), warnings, nil
}

// try starts cfg's plugins in a temporary folder, and stops them again. It
// returns what they offered, and why any could not serve.
func try(ctx context.Context, cfg *config.Config) (*catalog.Catalog, map[string]error, error) {
	dir, err := hosting.MkdirTemp("caphost-check")
	if err != nil {
		return nil, nil, err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	plugins := supervisor.New(dir, hclog.NewNullLogger(), func() {})
	defer plugins.Stop()
	change := plugins.Prepare(ctx, specs(cfg, cfg.Protected()))
	change.Commit()

	providers := make([]*catalog.Provider, len(cfg.Plugins))
	for i, p := range cfg.Plugins {
		providers[i] = newProvider(cfg, p, plugins.State(p.Name), nil)
	}
	offered, failures := catalog.Build(providers, nil), change.Failures()
	for name, why := range offered.KeptOut {
		if failures[name] == nil {
			failures[name] = errors.New(why)
		}
	}
	return offered, failures, ctx.Err()
}

// checkPolicies judges a plugin's block against what the plugin offers.
func checkPolicies(cfg *config.Config, p config.Plugin, provider *catalog.Provider) (problems, warnings config.Problems) {
	if !provider.Description.Whole() {
		return nil, nil
	}
	var names, cutShort, unguarded []string
	var timeout time.Duration
	for _, o := range provider.Offers {
		if names = append(names, o.Name); o.Enabled && !o.Policy.Long && o.Policy.Timeout > cfg.Server.CallTimeout {
			cutShort, timeout = append(cutShort, o.Name), o.Policy.Timeout
		}
		if o.Enabled && o.Action && o.Policy.Effect == call.Query {
			unguarded = append(unguarded, o.Name)
		}
	}
	if key := "plugin." + p.Name; unguarded != nil {
		warnings = append(warnings, config.Problem{Position: cfg.Where(key), Message: fmt.Sprintf(
			`%s: effect = "query" overrules the author, who calls this an action: %s; allow = ["*"] grants it, and a call may be cached, or run by two providers`, key, strings.Join(unguarded, ", "))})
	}
	if key := "plugin." + p.Name + ".timeout"; cutShort != nil {
		warnings = append(warnings, config.Problem{Position: cfg.Where(key), Message: fmt.Sprintf(
			"%s: server.call_timeout (%s) cuts this plugin's %s short; for a long call, set it inside capability %q { … }", key, cfg.Server.CallTimeout, timeout, cutShort[0])})
	}
	if listing, key := provider.Description.Listing, "plugin."+p.Name; listing != nil && len(listing.Skipped) > 0 {
		warnings = append(warnings, config.Problem{Position: cfg.Where(key), Message: fmt.Sprintf(
			`%s: "caphost tools %s" lists %d skipped, beginning with %s: %s`, key, p.Name, len(listing.Skipped), listing.Skipped[0].Origin, listing.Skipped[0].Reason)})
	}
	for _, block := range p.Capabilities {
		key := "plugin." + p.Name + ".capability." + block.Label
		unmatched := config.Problem{Position: cfg.Where(key), Message: key + ": the plugin offers no such capability" + config.Suggest(block.Label, names)}
		switch {
		case matches(block, provider.Description):
		case or(block.Approval, false):
			unmatched.Message += " (since the block asks for approval, a host would hold back all of the plugin's capabilities)"
			problems = append(problems, unmatched)
		case block.Effect == string(call.Action):
			unmatched.Message += " (what the block is meant for would stay a query, so a host would hold back all of the plugin's queries)"
			problems = append(problems, unmatched)
		default:
			warnings = append(warnings, unmatched)
		}
	}
	return problems, warnings
}

// unknownCapabilities reports the patterns that grant nothing, since no plugin
// offers the capability that they name, or none with their list's effect.
func unknownCapabilities(cfg *config.Config, offered *catalog.Catalog) (problems config.Problems) {
	effects := effectsOf(offered)
	check := func(key string, patterns []string, effect call.Effect) {
		for _, pattern := range patterns {
			if why := effects.Useless(pattern, effect); why != "" {
				problems = append(problems, config.Problem{Position: cfg.Where(key), Message: key + ": " + why})
			}
		}
	}
	for _, p := range cfg.Plugins {
		check("plugin."+p.Name+".calls", p.Calls, "")
	}
	for _, t := range cfg.Tenants {
		check("tenant."+t.Name+".allow", t.Allow, call.Query)
		check("tenant."+t.Name+".allow_actions", t.AllowActions, call.Action)
	}
	return problems
}

// missingFiles reports the paths without which a host would start, and then
// serve no docs or publish no events.
func missingFiles(cfg *config.Config) (problems config.Problems) {
	need := func(key, path string) {
		if _, err := os.Stat(path); err != nil && path != "" {
			problems = append(problems, config.Problem{Position: cfg.Where(key), Message: fmt.Sprintf("%s: %s: %v", key, path, errors.Unwrap(err))})
		}
	}
	if cfg.Docs.Enabled {
		need("docs.dir", cfg.Docs.Dir)
	}
	need("nats.credentials", cfg.NATS.Credentials)
	need("nats.tls_ca", cfg.NATS.TLSCA)
	need("nats.tls_cert", cfg.NATS.TLSCert)
	need("nats.tls_key", cfg.NATS.TLSKey)
	return problems
}

// locate gives each plugin's failure its place in the file.
func locate(cfg *config.Config, failures map[string]error) config.Problems {
	var problems config.Problems
	for _, p := range cfg.Plugins {
		add := func(message string, path ...string) {
			at := cfg.Where(append([]string{"plugin", p.Name}, path...)...)
			problems = append(problems, config.Problem{Position: at, Message: fmt.Sprintf("plugin %q: %s", p.Name, message)})
		}
		if wrong, ok := errors.AsType[*hosting.SettingsError](failures[p.Name]); ok {
			for _, fault := range wrong.Faults {
				setting, _, _ := strings.Cut(fault.Path, "[")
				add("the setting "+fault.String()+suggestSetting(wrong.Schema, fault.Path), "settings", setting)
			}
		} else if err := failures[p.Name]; err != nil {
			add(err.Error())
		}
	}
	return problems
}

// suggestSetting ends a message about a path that the schema does not have.
func suggestSetting(s *schema.Schema, path string) string {
	for step := range strings.SplitSeq(path, ".") {
		name, _, _ := strings.Cut(step, "[")
		inner := cmp.Or(s.Property(name), s.Additional.Values)
		if inner == nil {
			var names []string
			for _, p := range s.Properties {
				names = append(names, p.Name)
			}
			return config.Suggest(name, names)
		}
		for s = inner; s.Items != nil; {
			s = s.Items
		}
	}
	return ""
}
