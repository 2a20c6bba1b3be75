// Package config reads plugins.hcl, with the variables and flags that override
// it, into one plain value.
//
// Begin with [Load]. The table in settings.go names every setting once, and
// from it follow the variables' names and the suggestions for misspelt ones.
// No message of this package quotes a value that could be a secret.
package config

import (
	"encoding/json"
	"net/netip"
	"strings"
	"time"
)

// Config is a checked configuration: defaults are applied and paths are
// absolute. Nothing changes it after [Load], so goroutines may share it.
type Config struct {
	// File is the file that was read; empty for the built-in copy.
	File string
	// Dir is what the file's relative paths start from. Plugins run in it, so
	// that the same holds for their commands' arguments.
	Dir string
	// Included lists the files that file() read.
	Included []string

	DataDir string
	Server  Server
	Admin   Admin
	Log     Log
	Plugins []Plugin // in the file's order, disabled ones too
	Tenants []Tenant // in the file's order
	Docs    Docs
	Ledger  Ledger
	NATS    NATS
	Usage   Usage
	Audit   Audit
	OAuth   OAuth
	OIDC    OIDC

	origins origins
	path    string // where the file is, or was looked for
	text    []byte
}

// Server is the listener for clients.
type Server struct {
	Listen         string
	PublicURL      string   // without a final slash; may be empty
	AllowedOrigins []string // as browsers spell them; none means loopback origins
	TrustedProxies []netip.Prefix
	CallTimeout    time.Duration
	ReplyWithin    time.Duration
	DrainTimeout   time.Duration
	// Memory is what the budget is sized for, in bytes. Zero is the default.
	Memory  int64
	TLSCert string // set together with TLSKey, or not at all
	TLSKey  string
}

// Admin is the listener for the console and metrics.
type Admin struct {
	Listen    string // empty when off
	PublicURL string // as in Server
	Roles     Roles
	// CredentialsKey encrypts stored tenants' credentials. It may be empty.
	CredentialsKey string
}

// Log says what is logged, and how.
type Log struct {
	Level  string // trace, debug, info, warn or error
	Format string // text or json
}

// Plugin is one provider. It holds no positions, so reflect.DeepEqual tells
// whether a block has changed.
type Plugin struct {
	Name    string
	Enabled bool

	// Exactly one of Use and Command is set.
	Use     string   // the bundled plugin to run
	Command []string // the program is absolute, or a bare name to find on PATH
	SHA256  string   // lower-case hex; empty when not pinned
	Env     map[string]string
	Sandbox Sandbox

	// Credentials are for the process of no tenant, which lists.
	Credentials map[string]string
	// PerTenant gives each tenant a process of its own. Nil leaves it to the plugin.
	PerTenant    *bool
	MaxProcesses int
	IdleTimeout  time.Duration
	// MaxState caps a state folder, in bytes. Nil is the default, and zero no cap.
	MaxState *int64

	// Nil leaves the plugin's own default. A zero rate or concurrency is no
	// limit, and a zero CacheTTL is no cache.
	Timeout     *time.Duration
	RateLimit   *Rate
	Concurrency *int
	CacheTTL    *time.Duration
	Units       *int64

	MaxWait time.Duration
	Calls   []string // patterns, as in Tenant.Allow

	Capabilities []Capability // in the file's order

	// Settings is a JSON object with sorted keys, not yet checked against the
	// plugin's schema. [Config.Where] locates its parts.
	Settings json.RawMessage
}

// Capability overrides a plugin's policy for the capabilities that its label
// matches. What is nil or empty is left as it is.
type Capability struct {
	Label        string // a name, or the beginning of one and a star
	Enabled      *bool
	Description  string
	Effect       string // query or action
	Approval     *bool
	Timeout      *time.Duration
	CacheTTL     *time.Duration
	Units        *int64
	RepeatWindow *time.Duration
	// These add to a tenant's.
	RecordArguments *bool
	Redact          []string
}

// Sandbox is what a plugin may do beyond the default.
type Sandbox struct {
	Enabled bool
	Network bool
	// Read and Write may hold {{tenant}}.
	Read, Write []string
	Memory      int64 // bytes; zero is no limit
}

// Tenant is one caller's grants and limits.
type Tenant struct {
	Name         string
	Allow        []string // patterns for queries: "*" or "capability/provider", with stars
	AllowActions []string
	RateLimit    Rate
	Quota        Quota
	ReplayWindow time.Duration
	Credentials  []Credentials // in the file's order
	Groups       []string
	// RecordArguments puts arguments into the call log, less the paths in Redact.
	RecordArguments bool
	Redact          []string
}

// Credentials are a tenant's secrets for one provider.
type Credentials struct {
	Provider string
	Values   map[string]string
}

// Rate is so many calls in each span of time. The zero Rate is no limit.
type Rate struct {
	Calls int
	Per   time.Duration
}

// Quota is so many units in each calendar period. The zero Quota is no limit.
type Quota struct {
	Units  int64
	Period Period
}

// Period is a calendar day or month in Usage.Timezone.
type Period string

// The periods of a quota.
const (
	Day   Period = "day"
	Month Period = "month"
)

// Docs is the keyless documentation endpoint.
type Docs struct {
	Enabled        bool
	Dir            string // empty for the built-in manual
	Capabilities   []string
	Search         bool
	RateLimit      Rate
	AllowedOrigins []string // as browsers spell them; none means any
}

// Ledger is the store of executions.
type Ledger struct {
	URL       string // PostgreSQL's; empty for SQLite in DataDir
	Retention time.Duration
	Lease     time.Duration
}

// NATS is the server and stream that carry events.
type NATS struct {
	URL         string // one or more, with commas between; empty for the embedded server
	Credentials string // the path of a .creds file
	Token       string
	TLSCA       string
	TLSCert     string
	TLSKey      string
	Replicas    int
	Listen      string // opens the embedded server; Token is then set
	MaxAge      time.Duration
	MaxBytes    int64
	Consumers   bool
}

// Usage says how units are totalled.
type Usage struct {
	Timezone *time.Location
}

// Audit says how long the call log is kept.
type Audit struct {
	Retention time.Duration
}

// Where returns the place that set a block or setting, as in
// Where("plugin", "crossref", "settings", "api_key"). For one that was left
// out, it returns the place of the closest block around it.
func (c *Config) Where(path ...string) Position {
	return c.origins.of(strings.Join(path, "."))
}

// Blank reports whether the file had nothing in it, not even a comment.
func (c *Config) Blank() bool { return blank(c.text) }

// Protected lists the files and folders that no plugin may read.
func (c *Config) Protected() []string {
	var paths []string
	for _, s := range c.secrets() {
		paths = append(paths, s.path)
	}
	return paths
}

type secret struct{ path, what string }

func (c *Config) secrets() []secret {
	var all []secret
	add := func(path, what string) {
		if path != "" {
			all = append(all, secret{path, what})
		}
	}
	add(c.File, "the configuration file")
	add(c.DataDir, "the data folder")
	add(c.Server.TLSKey, "server.tls_key")
	add(c.NATS.TLSKey, "nats.tls_key")
	add(c.NATS.Credentials, "nats.credentials")
	for _, path := range c.Included {
		add(path, "a file that file() reads")
	}
	return all
}

// NeedsRestart names the settings that differ and that a running host cannot
// change.
func NeedsRestart(old, next *Config) []string {
	var names []string
	for _, s := range []struct {
		name    string
		changed bool
	}{
		{"data_dir", old.DataDir != next.DataDir},
		{"server.listen", old.Server.Listen != next.Server.Listen},
		{"server.memory", old.Server.Memory != next.Server.Memory},
		{"server.tls_cert", old.Server.TLSCert != next.Server.TLSCert},
		{"server.tls_key", old.Server.TLSKey != next.Server.TLSKey},
		{"admin.listen", old.Admin.Listen != next.Admin.Listen},
		{"log.format", old.Log.Format != next.Log.Format},
		{"ledger.url", old.Ledger.URL != next.Ledger.URL},
		{"ledger.lease", old.Ledger.Lease != next.Ledger.Lease},
		{"nats.url", old.NATS.URL != next.NATS.URL},
		{"nats.credentials", old.NATS.Credentials != next.NATS.Credentials},
		{"nats.token", old.NATS.Token != next.NATS.Token},
		{"nats.tls_ca", old.NATS.TLSCA != next.NATS.TLSCA},
		{"nats.tls_cert", old.NATS.TLSCert != next.NATS.TLSCert},
		{"nats.tls_key", old.NATS.TLSKey != next.NATS.TLSKey},
		{"nats.replicas", old.NATS.Replicas != next.NATS.Replicas},
		{"nats.listen", old.NATS.Listen != next.NATS.Listen},
		{"nats.max_age", old.NATS.MaxAge != next.NATS.MaxAge},
		{"nats.max_bytes", old.NATS.MaxBytes != next.NATS.MaxBytes},
		{"nats.consumers", old.NATS.Consumers != next.NATS.Consumers},
		{"usage.timezone", old.Usage.Timezone.String() != next.Usage.Timezone.String()},
	} {
		if s.changed {
			names = append(names, s.name)
		}
	}
	return names
}
