package config

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"time"
)

// DefaultMemory is sandbox.memory when it is not set.
const DefaultMemory = 512 << 20

// DefaultStreamBytes is nats.max_bytes when it is not set.
const DefaultStreamBytes = 1 << 30

// ParseMemory reads a value of sandbox.memory.
func ParseMemory(text string) (int64, error) { return orNone(size)(text) }

// setDefaults fills in every default, and an entry for each labelled block.
func (c *Config) setDefaults(labels map[string][]string, present func(block string) bool) {
	const day = 24 * time.Hour
	c.DataDir = absolute(c.Dir, "data")
	c.Server = Server{Listen: "127.0.0.1:8080", CallTimeout: 30 * time.Second, ReplyWithin: 50 * time.Second, DrainTimeout: 30 * time.Second}
	if present("admin") {
		c.Admin.Listen = "127.0.0.1:8081"
	}
	c.Log = Log{Level: "info", Format: "text"}
	c.Docs = Docs{Enabled: present("docs"), RateLimit: Rate{60, time.Minute}}
	c.Ledger = Ledger{Retention: day, Lease: 10 * time.Second}
	c.NATS = NATS{Replicas: 1, MaxAge: 7 * day, MaxBytes: DefaultStreamBytes, Consumers: true}
	c.Usage.Timezone = time.UTC
	c.Audit.Retention = 90 * day
	c.setSignInDefaults(present)
	for _, name := range labels["plugin"] {
		var capabilities []Capability
		for _, label := range labels["plugin."+name+".capability"] {
			capabilities = append(capabilities, Capability{Label: label})
		}
		c.Plugins = append(c.Plugins, Plugin{
			Capabilities: capabilities,
			Name:         name,
			Enabled:      true,
			Sandbox:      Sandbox{Enabled: true, Network: true, Memory: DefaultMemory},
			MaxWait:      2 * time.Second,
			MaxProcesses: 16,
			IdleTimeout:  10 * time.Minute,
			Settings:     json.RawMessage("{}"),
		})
	}
	for _, name := range labels["tenant"] {
		tenant := Tenant{Name: name}
		for _, provider := range labels["tenant."+name+".credentials"] {
			tenant.Credentials = append(tenant.Credentials, Credentials{Provider: provider})
		}
		c.Tenants = append(c.Tenants, tenant)
	}
}

// A setting reads the value under one key into its field of a Config.
type setting struct {
	key string
	set func(value any) error
}

type table []setting

func bind[T any](key string, field *T, read reader[T]) setting {
	return setting{key, func(value any) error {
		v, err := read(value)
		if err == nil {
			*field = v
		}
		return err
	}}
}

// settings lists all that can be set in c.
func (c *Config) settings() table {
	path := pathFrom(c.Dir)
	optionalPath := orEmpty(path)
	t := table{
		bind("data_dir", &c.DataDir, path),

		bind("server.listen", &c.Server.Listen, address),
		bind("server.public_url", &c.Server.PublicURL, orEmpty(publicURL)),
		bind("server.allowed_origins", &c.Server.AllowedOrigins, listOf(origin)),
		bind("server.trusted_proxies", &c.Server.TrustedProxies, listOf(network)),
		bind("server.call_timeout", &c.Server.CallTimeout, positiveDuration),
		bind("server.reply_within", &c.Server.ReplyWithin, positiveDuration),
		bind("server.memory", &c.Server.Memory, hostMemory),
		bind("server.drain_timeout", &c.Server.DrainTimeout, positiveDuration),
		bind("server.tls_cert", &c.Server.TLSCert, optionalPath),
		bind("server.tls_key", &c.Server.TLSKey, optionalPath),

		bind("admin.listen", &c.Admin.Listen, orEmpty(address)),
		bind("admin.credentials_key", &c.Admin.CredentialsKey, credentialsKey),

		bind("log.level", &c.Log.Level, oneOf("trace", "debug", "info", "warn", "error")),
		bind("log.format", &c.Log.Format, oneOf("text", "json")),

		bind("docs.enabled", &c.Docs.Enabled, boolean),
		bind("docs.dir", &c.Docs.Dir, optionalPath),
		bind("docs.capabilities", &c.Docs.Capabilities, listOf(identifier)),
		bind("docs.search", &c.Docs.Search, boolean),
		bind("docs.allowed_origins", &c.Docs.AllowedOrigins, listOf(origin)),
		bind("docs.rate_limit", &c.Docs.RateLimit, rate),

		bind("ledger.url", &c.Ledger.URL, orEmpty(postgresURL)),
		bind("ledger.retention", &c.Ledger.Retention, positiveDuration),
		bind("ledger.lease", &c.Ledger.Lease, positiveDuration),

		bind("nats.url", &c.NATS.URL, orEmpty(natsURL)),
		bind("nats.credentials", &c.NATS.Credentials, optionalPath),
		bind("nats.token", &c.NATS.Token, text),
		bind("nats.tls_ca", &c.NATS.TLSCA, optionalPath),
		bind("nats.tls_cert", &c.NATS.TLSCert, optionalPath),
		bind("nats.tls_key", &c.NATS.TLSKey, optionalPath),
		bind("nats.replicas", &c.NATS.Replicas, whole(1, 5)), // JetStream's own limit
		bind("nats.listen", &c.NATS.Listen, orEmpty(address)),
		bind("nats.max_age", &c.NATS.MaxAge, positiveDuration),
		bind("nats.max_bytes", &c.NATS.MaxBytes, size),
		bind("nats.consumers", &c.NATS.Consumers, boolean),

		bind("usage.timezone", &c.Usage.Timezone, timezone),
		bind("audit.retention", &c.Audit.Retention, positiveDuration),
	}
	t = append(t, c.signInSettings()...)
	for i := range c.Plugins {
		p := &c.Plugins[i]
		key := "plugin." + p.Name + "."
		t = append(t,
			bind(key+"enabled", &p.Enabled, boolean),
			bind(key+"use", &p.Use, identifier),
			bind(key+"command", &p.Command, commandFrom(c.Dir)),
			bind(key+"sha256", &p.SHA256, orEmpty(digest)),
			bind(key+"env", &p.Env, environment),
			bind(key+"timeout", &p.Timeout, pointer(positiveDuration)),
			bind(key+"rate_limit", &p.RateLimit, pointer(rate)),
			bind(key+"concurrency", &p.Concurrency, pointer(whole(0, 1_000_000))),
			bind(key+"cache_ttl", &p.CacheTTL, pointer(duration)),
			bind(key+"units", &p.Units, units),
			bind(key+"max_wait", &p.MaxWait, duration),
			bind(key+"calls", &p.Calls, listOf(text)),
			bind(key+"settings", &p.Settings, object),
			bind(key+"credentials", &p.Credentials, credentials),
			bind(key+"per_tenant", &p.PerTenant, pointer(boolean)),
			bind(key+"max_processes", &p.MaxProcesses, whole(1, 10_000)),
			bind(key+"max_state", &p.MaxState, pointer(orNone(size))),
			bind(key+"idle_timeout", &p.IdleTimeout, positiveDuration),
			bind(key+"sandbox.enabled", &p.Sandbox.Enabled, boolean),
			bind(key+"sandbox.network", &p.Sandbox.Network, boolean),
			bind(key+"sandbox.read", &p.Sandbox.Read, listOf(path)),
			bind(key+"sandbox.write", &p.Sandbox.Write, listOf(path)),
			bind(key+"sandbox.memory", &p.Sandbox.Memory, orNone(size)),
		)
		for j := range p.Capabilities {
			capability := &p.Capabilities[j]
			key := key + "capability." + capability.Label + "."
			t = append(t,
				bind(key+"enabled", &capability.Enabled, pointer(boolean)),
				bind(key+"description", &capability.Description, text),
				bind(key+"effect", &capability.Effect, oneOf("query", "action")),
				bind(key+"approval", &capability.Approval, pointer(boolean)),
				bind(key+"timeout", &capability.Timeout, pointer(longTimeout)),
				bind(key+"cache_ttl", &capability.CacheTTL, pointer(duration)),
				bind(key+"units", &capability.Units, units),
				bind(key+"repeat_window", &capability.RepeatWindow, pointer(duration)),
				bind(key+"record_arguments", &capability.RecordArguments, pointer(boolean)),
				bind(key+"redact", &capability.Redact, listOf(argumentPath)),
			)
		}
	}
	for i := range c.Tenants {
		t = append(t, c.Tenants[i].settings("tenant."+c.Tenants[i].Name+".")...)
	}
	return t
}

// settings lists all that can be set in a tenant's block, under keys that begin with key.
func (tenant *Tenant) settings(key string) table {
	t := table{
		bind(key+"allow", &tenant.Allow, listOf(text)),
		bind(key+"allow_actions", &tenant.AllowActions, listOf(text)),
		bind(key+"rate_limit", &tenant.RateLimit, rate),
		bind(key+"quota", &tenant.Quota, orNone(quota)),
		bind(key+"replay_window", &tenant.ReplayWindow, duration),
		bind(key+"groups", &tenant.Groups, listOf(line)),
		bind(key+"record_arguments", &tenant.RecordArguments, boolean),
		bind(key+"redact", &tenant.Redact, listOf(argumentPath)),
	}
	for j := range tenant.Credentials {
		t = append(t, bind(key+"credentials."+tenant.Credentials[j].Provider, &tenant.Credentials[j].Values, credentials))
	}
	return t
}

// blocks maps the key of each block to the names that may stand in it.
func (t table) blocks() map[string]map[string]bool {
	blocks := map[string]map[string]bool{"": {"plugin": true, "tenant": true}, "plugin": {}, "tenant": {}}
	for _, s := range t {
		block := ""
		for name := range strings.SplitSeq(s.key, ".") {
			if blocks[block] == nil {
				blocks[block] = map[string]bool{}
			}
			blocks[block][name] = true
			block = join(block, name)
		}
	}
	return blocks
}

// checkNames reports all in the file that is no setting. It returns the keys
// that were most likely meant.
func (t table) checkNames(file map[string]any, origins origins, problems *Problems) map[string]bool {
	blocks, meant := t.blocks(), map[string]bool{}
	var walk func(block string, values map[string]any)
	walk = func(block string, values map[string]any) {
		for _, name := range slices.Sorted(maps.Keys(values)) {
			key := join(block, name)
			inner, isBlock := values[name].(map[string]any)
			switch {
			case !blocks[block][name] && blocks["plugin"][strings.TrimPrefix(block, "plugin.")] && slices.Contains([]string{"approval", "effect", "repeat_window", "record_arguments", "redact"}, name):
				problems.add(origins.of(key), `%s belongs in a capability block: write capability "NAME" { %s = … }`, key, name)
			case !blocks[block][name]:
				valid := slices.Sorted(maps.Keys(blocks[block]))
				problems.add(origins.of(key), "%s is not a setting%s", key, Suggest(name, valid))
				meant[join(block, cmp.Or(nearest(name, valid), name))] = true
			case blocks[key] != nil && isBlock:
				walk(key, inner)
			case blocks[key] != nil:
				problems.add(origins.of(key), "%s is a block: write %s { … }", key, name)
				meant[key] = true
			}
		}
	}
	walk("", file)
	return meant
}
