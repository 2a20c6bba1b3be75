package config

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/caphost/caphost/host/internal/call"
)

// This file reads a tenant's block when it comes as JSON and not from the file.

// ReadTenant reads the fields of a tenant's block by the file's own rules. Its
// error names every mistake, and quotes no value.
func ReadTenant(name string, object []byte) (Tenant, error) {
	t := Tenant{Name: name}
	if !labelPattern.MatchString(name) {
		return t, errors.New("a tenant's name is 1 to 64 of a-z, 0-9, _ and -")
	}
	decoded, err := decodeJSON(object)
	values, isObject := decoded.(map[string]any)
	if err != nil || !isObject {
		return t, errors.New(`expected a JSON object with the fields of a tenant block, such as {"allow": ["*"]}`)
	}
	var problems Problems
	blocks, isBlocks := values["credentials"].(map[string]any)
	if !isBlocks && values["credentials"] != nil {
		problems.add(Position{}, `credentials: expected names and values for each provider, such as {"github": {"token": "…"}}`)
	}
	delete(values, "credentials")
	for _, provider := range slices.Sorted(maps.Keys(blocks)) {
		own := Credentials{Provider: call.Clean(provider)}
		if blocks[provider] != nil {
			if own.Values, err = credentials(blocks[provider]); err != nil {
				problems.add(Position{}, `credentials.%s: expected names and text, such as {"token": "…"}`, own.Provider)
			}
		}
		t.Credentials = append(t.Credentials, own)
	}
	plain, known := Tenant{Name: name}, []string{"credentials"}
	for _, s := range plain.settings("") {
		if known = append(known, s.key); values[s.key] != nil {
			if err := s.set(values[s.key]); err != nil {
				problems.add(Position{}, "%s: %v%s", s.key, err, invisibleHint(values[s.key]))
			}
		}
		delete(values, s.key)
	}
	for _, field := range slices.Sorted(maps.Keys(values)) {
		problems.add(Position{}, "%q is not a setting%s", call.Clean(field), Suggest(call.Clean(field), known))
	}
	plain.Credentials = t.Credentials
	return plain, problems.inWords("")
}

// inWords returns the first few messages as one error without their places and a prefix, or nil.
func (ps Problems) inWords(prefix string) error {
	const most = 10
	var messages []string
	for _, p := range ps[:min(len(ps), most)] {
		messages = append(messages, strings.TrimPrefix(p.Message, prefix))
	}
	if messages == nil {
		return nil
	}
	return errors.New(strings.Join(messages, ". "))
}

// CheckTenant finds what the file would refuse, if it had t's block too.
func (c *Config) CheckTenant(t Tenant) error {
	with := *c
	with.Tenants = []Tenant{t}
	check := &checker{Config: &with, broken: map[string]bool{}, problems: new(Problems)}
	check.checkTenant(t, c.pluginLabels())
	for _, p := range c.Plugins {
		check.checkSharing(&p)
		check.checkPaths("plugin."+p.Name+".sandbox", slices.DeleteFunc(slices.Concat(p.Sandbox.Read, p.Sandbox.Write), func(path string) bool { return !strings.Contains(path, tenantMark) }))
	}
	return check.problems.inWords("tenant." + t.Name + ".")
}

// CheckGrants finds the mistakes in a key's own patterns.
func (c *Config) CheckGrants(allow, allowActions []string) error {
	check := &checker{Config: c, problems: new(Problems)}
	check.checkPatterns("allow", allow, c.pluginLabels())
	check.checkPatterns("allow_actions", allowActions, c.pluginLabels())
	return check.problems.inWords("")
}

// pluginLabels has those too that [LoadForStore] leaves out for lack of their secrets.
func (c *Config) pluginLabels() (labels []string) {
	for key := range c.origins {
		if label, ok := strings.CutPrefix(key, "plugin."); ok && labelPattern.MatchString(label) {
			labels = append(labels, label)
		}
	}
	slices.Sort(labels)
	return labels
}

// Tenant returns the file's tenant of a name.
func (c *Config) Tenant(name string) (Tenant, bool) {
	if i := slices.IndexFunc(c.Tenants, func(t Tenant) bool { return t.Name == name }); i >= 0 {
		return c.Tenants[i], true
	}
	return Tenant{}, false
}

// minCredentialsKey is what 128 random bits take in hexadecimal.
const minCredentialsKey = 32

var credentialsKey = scalar(`at least 32 random characters, as from "openssl rand -hex 32"`, func(s string) (string, bool) {
	return s, len(s) >= minCredentialsKey
})

// Sets reports whether the file or a variable has a setting, even one that could not be read.
func (c *Config) Sets(key string) bool {
	_, set := c.origins[key]
	return set
}
