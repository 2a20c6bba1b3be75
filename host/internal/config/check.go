package config

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/caphost/caphost/host/internal/sandbox"
)

// checker finds the mistakes that involve more than one setting.
type checker struct {
	*Config
	bundled  []string
	broken   map[string]bool
	problems *Problems
}

func (c *checker) fail(key, format string, args ...any) {
	c.problems.add(c.origins.of(key), "%s: %s", key, fmt.Sprintf(format, args...))
	c.broken[key] = true
}

// needs reports a setting that has no effect without another.
func (c *checker) needs(key, value, otherKey, other string) {
	if value != "" && other == "" && !c.broken[otherKey] {
		c.fail(key, "needs %s too", otherKey)
	}
}

func (c *checker) check() {
	c.needs("server.tls_cert", c.Server.TLSCert, "server.tls_key", c.Server.TLSKey)
	c.needs("server.tls_key", c.Server.TLSKey, "server.tls_cert", c.Server.TLSCert)
	if c.Admin.Listen == c.Server.Listen && !strings.HasSuffix(c.Admin.Listen, ":0") && !c.broken["server.listen"] && !c.broken["admin.listen"] {
		c.fail("admin.listen", "is the same address as server.listen; give the console its own")
	}
	c.checkNATS()
	c.checkSignIn()

	var providers []string
	for _, p := range c.Plugins {
		providers = append(providers, p.Name)
	}
	for i := range c.Plugins {
		p := &c.Plugins[i]
		c.checkProgram(p)
		c.checkPaths("plugin."+p.Name+".sandbox.read", p.Sandbox.Read)
		c.checkPaths("plugin."+p.Name+".sandbox.write", p.Sandbox.Write)
		c.checkSharing(p)
		c.checkPatterns("plugin."+p.Name+".calls", p.Calls, providers)
		for _, capability := range p.Capabilities {
			if window := capability.RepeatWindow; window != nil && *window > c.Ledger.Retention && !c.broken["ledger.retention"] {
				c.fail("plugin."+p.Name+".capability."+capability.Label+".repeat_window", "is longer than ledger.retention, after which no action is remembered")
			}
		}
	}
	for _, t := range c.Tenants {
		c.checkTenant(t, providers)
	}
}

func (c *checker) checkTenant(t Tenant, providers []string) {
	c.checkPatterns("tenant."+t.Name+".allow", t.Allow, providers)
	c.checkPatterns("tenant."+t.Name+".allow_actions", t.AllowActions, providers)
	for _, own := range t.Credentials {
		if !slices.Contains(providers, own.Provider) {
			c.fail("tenant."+t.Name+".credentials."+own.Provider, "no plugin block is labelled %q%s", own.Provider, Suggest(own.Provider, providers))
		}
	}
	if t.ReplayWindow > c.Ledger.Retention && !c.broken["ledger.retention"] {
		c.fail("tenant."+t.Name+".replay_window", "is longer than ledger.retention, after which no result is kept")
	}
}

func (c *checker) checkNATS() {
	n := c.NATS
	c.needs("nats.listen", n.Listen, "nats.token", n.Token)
	c.needs("nats.tls_cert", n.TLSCert, "nats.tls_key", n.TLSKey)
	c.needs("nats.tls_key", n.TLSKey, "nats.tls_cert", n.TLSCert)
	c.needs("nats.credentials", n.Credentials, "nats.url", n.URL)
	c.needs("nats.tls_ca", n.TLSCA, "nats.url", n.URL)
	c.needs("nats.tls_cert", n.TLSCert, "nats.url", n.URL)
	if n.Replicas > 1 && n.URL == "" && !c.broken["nats.url"] {
		c.fail("nats.replicas", "the embedded server keeps one copy; name a cluster in nats.url")
	}
	if n.Listen != "" && n.URL != "" {
		c.fail("nats.listen", "opens the embedded server, which does not run when nats.url is set")
	}
}

// checkProgram also settles which bundled plugin p is, if it has no command.
func (c *checker) checkProgram(p *Plugin) {
	key := "plugin." + p.Name
	switch {
	case c.broken[key+".command"] || c.broken[key+".use"]:
	case p.Command != nil && p.Use != "":
		c.fail(key+".use", "cannot go with command; a plugin is either bundled or a program of its own, and a command for a bundled one goes inside settings { … }")
	case p.Command != nil:
	case p.SHA256 != "":
		c.fail(key+".sha256", "pins the program in command, and there is none")
	case p.Use != "":
		if !slices.Contains(c.bundled, p.Use) {
			c.fail(key+".use", "no bundled plugin is named %q%s", p.Use, Suggest(p.Use, c.bundled))
		}
	default:
		p.Use = p.Name
		if !slices.Contains(c.bundled, p.Use) {
			c.fail(key, "has no command, and no bundled plugin has this name (name one with use = \"…\")%s", Suggest(p.Use, c.bundled))
		}
	}
}

func (c *checker) checkPatterns(key string, patterns, providers []string) {
	for i, pattern := range patterns {
		at := c.origins.of(key)
		if at.Line != 0 {
			at = c.origins.of(join(key, strconv.Itoa(i)))
		}
		capability, provider, _ := strings.Cut(pattern, "/")
		switch {
		case pattern == "*":
		case slices.Contains(providers, pattern):
			c.problems.add(at, "%s: %q is a provider; for all that it offers, write %q", key, pattern, "*/"+pattern)
		case namesPattern.MatchString(pattern):
			c.problems.add(at, "%s: %q names no provider; did you mean %q?", key, pattern, pattern+"/*")
		case !namesPattern.MatchString(capability) || provider != "*" && !labelPattern.MatchString(provider):
			c.problems.add(at, `%s: item %d: expected "*", "capability/*", "*/provider" or "capability/provider", in lower case%s`, key, i+1, invisibleHint(pattern))
		case provider != "*" && !slices.Contains(providers, provider):
			c.problems.add(at, "%s: no plugin block is labelled %q%s", key, provider, Suggest(provider, providers))
		}
	}
}

const tenantMark = "{{tenant}}"

// checkSharing also gives each tenant a process where a path of the sandbox is the tenant's own.
func (c *checker) checkSharing(p *Plugin) {
	key, shared := "plugin."+p.Name+".per_tenant", p.PerTenant != nil && !*p.PerTenant
	if c.broken[key] {
		return
	}
	if slices.ContainsFunc(slices.Concat(p.Sandbox.Read, p.Sandbox.Write), func(path string) bool { return strings.Contains(path, tenantMark) }) {
		if p.PerTenant = new(true); shared {
			c.fail(key, "false has tenants share one process, so a path of its sandbox cannot hold %s; remove one of the two", tenantMark)
			return
		}
	}
	for _, t := range c.Tenants {
		if shared && slices.ContainsFunc(t.Credentials, func(own Credentials) bool { return own.Provider == p.Name }) {
			c.fail(key, "false has tenants share one process and session, which cannot go with the credentials of tenant %q; remove one of the two", t.Name)
			return
		}
	}
}

func (c *checker) checkPaths(key string, written []string) {
	var paths []string
	for _, path := range written {
		if paths = append(paths, path); strings.Contains(path, tenantMark) {
			for _, t := range c.Tenants {
				paths = append(paths, strings.ReplaceAll(path, tenantMark, t.Name))
			}
		}
	}
	for _, path := range paths {
		granted := sandbox.Resolve(path)
		for _, s := range c.secrets() {
			if target, link := sandbox.Resolve(s.path), sandbox.ResolveFolder(s.path); sandbox.Within(granted, target) || sandbox.Within(granted, link) || sandbox.Within(target, granted) {
				c.fail(key, "%s would expose %s; name a folder that holds only the plugin's own files", path, s.what)
				break
			}
		}
	}
}
