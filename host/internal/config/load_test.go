package config

import (
	"encoding/json"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/caphost/caphost/host/internal/harness/must"
)

var bundled = []string{"holiday-cn", "holiday-world", "all-sources", "crossref", "openalex", "arxiv", "semantic-scholar", "pubmed", "europe-pmc"}

func write(t testing.TB, path, text string) string {
	t.Helper()
	must.Succeed(t, os.MkdirAll(filepath.Dir(path), 0o700))
	must.Succeed(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func loadIn(t testing.TB, dir, text string, environ ...string) (*Config, error) {
	return Load(Options{File: write(t, filepath.Join(dir, defaultFile), text), Bundled: bundled, Environ: environ})
}

func load(t testing.TB, text string, environ ...string) *Config {
	t.Helper()
	c, err := loadIn(t, t.TempDir(), text, environ...)
	must.Succeed(t, err)
	return c
}

func equal[T any](t testing.TB, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

const full = `data_dir = "store"
server {
  listen          = ":9000"
  public_url      = "https://api.example.com/"
  allowed_origins = ["https://App.example.com:443/", "http://localhost:3000"]
  trusted_proxies = ["10.1.2.3/8", "::1"]
  call_timeout    = "1m"
  drain_timeout   = "5s"
  reply_within    = "9s"
  tls_cert        = "tls/cert.pem"
  tls_key         = "tls/key.pem"
}
admin {}
log {
  level  = "DEBUG"
  format = "json"
}
plugin "weather" {
  command = ["./bin/weather", "--fast"]
  sha256  = "ABCDEF0123456789abcdef0123456789abcdef0123456789abcdef0123456789"
  env     = { REGION = "eu", WORKERS = 2 }
  calls   = ["scholarly_search/mirror"]
  sandbox {
    network = false
    read    = ["weather-data"]
    write   = ["out/{{tenant}}"]
    memory  = "1GiB"
  }
  max_processes = 4
  idle_timeout  = "1m"
  credentials { token = "own" }
}
plugin "mirror" {
  use         = "crossref"
  enabled     = false
  timeout     = "10s"
  rate_limit  = "none"
  concurrency = 0
  cache_ttl   = "0s"
  max_wait    = "1s"
  units       = env("UNITS", 3)
  settings {
    api_key = file("secret")
    big     = 9007199254740993
    unset   = null
    hosts = {
      "a.b" = [1.5, true]
    }
    retry {
      note = <<-END
        one
        two
      END
    }
  }
  capability "refund" {}
  capability "scholarly_*" {
    enabled       = false
    description   = "Words."
    effect        = "Action"
    approval      = true
    timeout       = "1d"
    cache_ttl     = "1m"
    units         = 5
    repeat_window = "0s"
    record_arguments = true
    redact        = ["card.number"]
  }
}
tenant "zeta" {
  allow         = ["*"]
  allow_actions = ["*/weather", "shop_*/*"]
  rate_limit    = "50/s"
  quota         = "10000/day"
  replay_window = "1h"
  groups        = ["scientists"]
  record_arguments = true
  redact        = ["*.token"]
  credentials "weather" {
    token = file("secret")
    spare = env("UNSET", "")
  }
}
tenant "acme" {}
docs {
  dir          = "site"
  capabilities = ["public_holiday"]
  search       = true
  rate_limit   = "1/3s"
}
ledger {
  url       = env("DATABASE_URL")
  retention = "2d"
  lease     = "3s"
}
nats {
  url         = "nats://a:4222, tls://b:4222"
  credentials = "host.creds"
  token       = "t"
  tls_ca      = "ca.pem"
  tls_cert    = "nats.pem"
  tls_key     = "nats.key"
  replicas    = 3
  max_age     = "1d12h"
  max_bytes   = "2GB"
  consumers   = false
}
usage { timezone = "Asia/Shanghai" }
audit { retention = "365d" }
`

func loadFull(t *testing.T, dir, text string) *Config {
	t.Helper()
	write(t, filepath.Join(dir, "secret"), "\ufeffs3cret\r\n")
	c, err := loadIn(t, dir, text, "DATABASE_URL=postgres://db/caphost")
	must.Succeed(t, err)
	c.text = nil // Only the watcher reads it.
	return c
}

func TestEverySettingIsRead(t *testing.T) {
	dir := t.TempDir()
	in := func(name string) string { return filepath.Join(dir, name) }
	c := loadFull(t, dir, full)

	equal(t, c.DataDir, in("store"))
	equal(t, c.Server, Server{
		Listen: ":9000", PublicURL: "https://api.example.com",
		AllowedOrigins: []string{"https://app.example.com", "http://localhost:3000"},
		TrustedProxies: []netip.Prefix{netip.MustParsePrefix("10.0.0.0/8"), netip.MustParsePrefix("::1/128")},
		CallTimeout:    time.Minute, DrainTimeout: 5 * time.Second, ReplyWithin: 9 * time.Second, TLSCert: in("tls/cert.pem"), TLSKey: in("tls/key.pem"),
	})
	equal(t, c.Admin, Admin{Listen: "127.0.0.1:8081"})
	equal(t, c.Log, Log{"debug", "json"})
	equal(t, c.Plugins, []Plugin{{
		Name: "weather", Enabled: true, Command: []string{in("bin/weather"), "--fast"},
		SHA256: strings.Repeat("abcdef0123456789", 4), Env: map[string]string{"REGION": "eu", "WORKERS": "2"},
		Sandbox:     Sandbox{Enabled: true, Read: []string{in("weather-data")}, Write: []string{in("out/{{tenant}}")}, Memory: 1 << 30},
		Credentials: map[string]string{"token": "own"}, PerTenant: new(true), MaxProcesses: 4, IdleTimeout: time.Minute,
		MaxWait: 2 * time.Second, Calls: []string{"scholarly_search/mirror"}, Settings: json.RawMessage(`{}`),
	}, {
		Name: "mirror", Use: "crossref", Sandbox: Sandbox{Enabled: true, Network: true, Memory: 512 << 20},
		Timeout: new(10 * time.Second), RateLimit: &Rate{}, Concurrency: new(0), CacheTTL: new(time.Duration(0)), Units: new(int64(3)),
		MaxWait: time.Second, MaxProcesses: 16, IdleTimeout: 10 * time.Minute,
		Settings:     json.RawMessage(`{"api_key":"s3cret","big":9007199254740993,"hosts":{"a.b":[1.5,true]},"retry":{"note":"one\ntwo\n"}}`),
		Capabilities: []Capability{{Label: "refund"}, {"scholarly_*", new(false), "Words.", "action", new(true), new(24 * time.Hour), new(time.Minute), new(int64(5)), new(time.Duration(0)), new(true), []string{"card.number"}}},
	}})
	equal(t, c.Tenants, []Tenant{{"zeta", []string{"*"}, []string{"*/weather", "shop_*/*"}, Rate{50, time.Second}, Quota{10000, Day}, time.Hour, []Credentials{{"weather", map[string]string{"token": "s3cret"}}}, []string{"scientists"}, true, []string{"*.token"}}, {Name: "acme"}})
	equal(t, c.Docs, Docs{true, in("site"), []string{"public_holiday"}, true, Rate{1, 3 * time.Second}, nil})
	equal(t, c.Ledger, Ledger{"postgres://db/caphost", 48 * time.Hour, 3 * time.Second})
	equal(t, c.NATS, NATS{
		URL: "nats://a:4222, tls://b:4222", Credentials: in("host.creds"), Token: "t",
		TLSCA: in("ca.pem"), TLSCert: in("nats.pem"), TLSKey: in("nats.key"), Replicas: 3, MaxAge: 36 * time.Hour, MaxBytes: 2e9,
	})
	equal(t, c.Usage.Timezone.String(), "Asia/Shanghai")
	equal(t, c.Audit.Retention, 365*24*time.Hour)
	equal(t, c.Protected(), []string{in(defaultFile), in("store"), in("tls/key.pem"), in("nats.key"), in("host.creds"), in("secret")})

	for path, line := range map[string]int{"": 33, ".settings": 42, ".settings.api_key": 43, ".settings.hosts.a.b.1": 47, ".settings.absent": 42} {
		equal(t, c.Where(strings.Split("plugin.mirror"+path, ".")...), Position{in(defaultFile), line})
	}
}

func TestEmptyFileGivesTheDefaults(t *testing.T) {
	c := load(t, "")
	equal(t, c, &Config{
		File: c.File, Dir: c.Dir, origins: c.origins, path: c.path, text: c.text, DataDir: filepath.Join(c.Dir, "data"),
		Server: Server{Listen: "127.0.0.1:8080", CallTimeout: 30 * time.Second, ReplyWithin: 50 * time.Second, DrainTimeout: 30 * time.Second},
		OAuth:  OAuth{false, true, time.Hour}, OIDC: OIDC{GroupsClaim: "groups", PromptConsent: true, MaxUnchecked: 12 * time.Hour},
		Log:    Log{"info", "text"},
		Docs:   Docs{RateLimit: Rate{60, time.Minute}},
		Ledger: Ledger{Retention: 24 * time.Hour, Lease: 10 * time.Second},
		NATS:   NATS{Replicas: 1, MaxAge: 7 * 24 * time.Hour, MaxBytes: 1 << 30, Consumers: true},
		Usage:  Usage{time.UTC},
		Audit:  Audit{90 * 24 * time.Hour},
	})
}

func TestSavedAnyWayReadsTheSame(t *testing.T) {
	dir := t.TempDir()
	want := loadFull(t, dir, full)
	crlf := strings.ReplaceAll(full, "\n", "\r\n")
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf)
	must.Succeed(t, err)
	for _, text := range []string{"\ufeff" + full, crlf, "\ufeff" + crlf, utf16, strings.ReplaceAll(full, "\n", "\r"), strings.TrimSpace(full)} {
		equal(t, loadFull(t, dir, text), want)
	}
}

func TestBuiltInCopyIsTheRootFile(t *testing.T) {
	root, err := os.ReadFile("../../../plugins.hcl")
	must.Succeed(t, err)
	if string(root) != string(builtIn) {
		t.Error("they differ; run: cp plugins.hcl host/internal/config/")
	}
}

func TestSearchOrder(t *testing.T) {
	dir := t.TempDir()
	t.Chdir(dir)
	c, err := Load(Options{Bundled: bundled})
	must.Succeed(t, err)
	var names []string
	for _, p := range c.Plugins {
		names = append(names, p.Use)
	}
	equal(t, names, bundled)
	equal(t, []string{c.File, c.DataDir}, []string{"", filepath.Join(dir, "data")})
	equal(t, c.Tenants, []Tenant{{Name: "default", Allow: []string{"*"}}})
	equal(t, c.Docs.Enabled && c.Docs.Search && c.Admin.Listen != "", true)

	if _, err := Load(Options{File: defaultFile, Bundled: bundled}); err == nil {
		t.Error("a named file that is missing gave the built-in copy")
	}
	must.Succeed(t, os.Symlink("real.hcl", defaultFile))
	if _, err := Load(Options{Bundled: bundled}); err == nil {
		t.Error("a dangling link gave the built-in copy")
	}

	write(t, "real.hcl", "")
	c, err = Load(Options{})
	must.Succeed(t, err)
	equal(t, c.File, filepath.Join(dir, defaultFile))
	c, err = Load(Options{File: write(t, "etc/other.hcl", "")})
	must.Succeed(t, err)
	equal(t, c.DataDir, filepath.Join(dir, "etc", "data"))
}

func TestFlagsOverrideVariablesOverrideTheFile(t *testing.T) {
	dir := t.TempDir()
	t.Chdir(dir)
	opts := Options{Bundled: bundled, File: write(t, "etc/plugins.hcl", `
server {
  listen       = ":1"
  call_timeout = "7s"
}
plugin "crossref" {}
plugin "holiday-cn" {
  settings {
    refresh = true
    kept    = "yes"
  }
}`), Environ: []string{
		"CAPHOST_SERVER__LISTEN=:2", "CAPHOST_DATA_DIR=by-variable", "CAPHOST_ADMIN__LISTEN=:4",
		"CAPHOST_SERVER__TRUSTED_PROXIES=10.0.0.0/8, ::1", "CAPHOST_PLUGIN__HOLIDAY_CN__SANDBOX__NETWORK=false",
		"CAPHOST_PLUGIN__HOLIDAY_CN__SETTINGS__REFRESH=false", "CAPHOST_PLUGIN__HOLIDAY_CN__SETTINGS__API_KEY=123",
		// None of these names a setting, or has a value.
		"CAPHOST_KEY=zsk_x", "CAPHOST_SERVER=x", "CAPHOST_DOCS__NOTHING=x", "CAPHOST_PLUGIN__GHOST__TIMEOUT=1s", "CAPHOST_LOG__LEVEL=",
	}}
	c, err := Load(opts)
	must.Succeed(t, err)
	equal(t, []string{c.Server.Listen, c.Admin.Listen, c.DataDir}, []string{":2", ":4", filepath.Join(dir, "by-variable")})
	equal(t, fmt.Sprint(c.Server.CallTimeout, c.Server.TrustedProxies, len(c.Plugins), c.Docs.Enabled), "7s [10.0.0.0/8 ::1/128] 2 false")
	equal(t, c.Plugins[1].Sandbox.Network, false)
	equal(t, string(c.Plugins[1].Settings), `{"api_key":"123","kept":"yes","refresh":false}`)
	equal(t, c.Where("plugin", "holiday-cn", "settings", "api_key").String(), "CAPHOST_PLUGIN__HOLIDAY_CN__SETTINGS__API_KEY")

	opts.Listen, opts.DataDir = ":3", "by-flag"
	c, err = Load(opts)
	must.Succeed(t, err)
	equal(t, []string{c.Server.Listen, c.DataDir}, []string{":3", filepath.Join(dir, "by-flag")})

	opts.Listen = "8080"
	_, err = Load(opts)
	equal(t, fmt.Sprint(err), `--listen: server.listen: expected a host and port, such as "127.0.0.1:8080" or ":8080"`)
}

// The manual's tables are the promise; this holds the code to them.
func TestManualListsEverySettingAndWhetherItIsLive(t *testing.T) {
	page, err := os.ReadFile("../../../docs/en-US/configuration.md")
	must.Succeed(t, err)
	old := load(t, `admin { listen = ":1" }`)
	next := loadFull(t, t.TempDir(), full)
	next.NATS.Listen, next.Server.Memory = ":4222", 1<<30
	restart := NeedsRestart(old, next)
	equal(t, NeedsRestart(next, next), nil)

	c := &Config{Plugins: []Plugin{{Name: "NAME", Capabilities: []Capability{{Label: "LABEL"}}}}, Tenants: []Tenant{{Name: "NAME", Credentials: []Credentials{{Provider: "PROVIDER"}}}}}
	for _, s := range c.settings() {
		_, row, found := strings.Cut(string(page), "\n| `"+s.key+"` |")
		if !found {
			t.Errorf("%s is not in the manual", s.key)
			continue
		}
		want := "live"
		if slices.Contains(restart, s.key) {
			want = "restart"
		}
		if got := strings.TrimSpace(strings.Split(row, "|")[1]); got != want {
			t.Errorf("%s: the manual says %s, the code %s", s.key, got, want)
		}
	}
}
