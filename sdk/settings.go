package sdk

import (
	"context"
	"errors"
	"fmt"
	"io"
	"reflect"
	"regexp"
	"time"

	"github.com/caphost/caphost/sdk/hosting/schema"
)

// Settings gives a plugin typed settings, which operators write in its block
// of plugins.hcl. S is a struct with the tags that [Capability] describes.
//
// configure runs once, before any call, and returns the provider's default
// limits. It should return quickly and make no request. Its ctx lasts as long
// as the plugin, so background work may keep it. An error stops the plugin
// from serving, and operators see its text; [InvalidArgument] names a setting.
func Settings[S any](configure func(ctx context.Context, setup Setup, settings S) (Limits, error)) Part {
	return Part{func(s *server) error {
		if s.configure != nil {
			return errors.New("it has Settings twice; merge them")
		}
		described, err := schema.For(reflect.TypeFor[S](), schema.In, knownTypes)
		if err != nil {
			return fmt.Errorf("settings: %w", err)
		}
		s.description.SettingsSchema = described.JSON()
		s.description.PathSettings = schema.FieldsOf(reflect.TypeFor[S](), reflect.TypeFor[Path]())
		s.description.CommandSettings = schema.FieldsOf(reflect.TypeFor[S](), reflect.TypeFor[Command]())
		s.configure = func(ctx context.Context, setup Setup, text []byte) (Limits, error) {
			settings, err := decoder[S](described)(text)
			if err != nil {
				return Limits{}, err
			}
			return configure(ctx, setup, settings)
		}
		return nil
	}}
}

// Setup is what the host tells a plugin about its place.
type Setup struct {
	// Name is the provider's name in the operator's configuration.
	Name string
	// StateDir is a private folder that outlives the process. During an
	// upgrade two processes share it, so replace files by renaming.
	StateDir string
	// Tenant is the one tenant whose calls this process gets, or empty. See
	// [Setup.PerTenant].
	Tenant string
	// Shared says that the operator lets tenants share state.
	Shared bool
	// CommonDir is for a plugin with a [Command] setting: a folder that the
	// process of no tenant may write, and that each tenant's may read.
	CommonDir string

	server *server // nil in a Setup that a test has made
}

// Require names credentials that a tenant must have to be offered this
// provider. Call it before configure returns, and read them with [Credential].
func (s Setup) Require(credentials ...string) {
	if s.server != nil {
		s.server.required = append(s.server.required, credentials...)
	}
}

// PerTenant asks for a process for each tenant, with a sandbox and a StateDir of
// its own. The host starts one on first use and stops it when idle. The process
// of no tenant then only lists, unless the operator sets per_tenant = false.
// Call it before configure returns.
func (s Setup) PerTenant() {
	if s.server != nil {
		s.server.perTenant = true
	}
}

// Relist has the host ask [Raw]'s list again, within a few seconds. It may be
// called at any time, from any goroutine.
func (s Setup) Relist() {
	if s.server != nil {
		s.server.revision.Add(1)
	}
}

// AtStop has fn run when the host stops the plugin, once its calls have ended.
// The process is killed if that takes two seconds, and fn does not run if the
// host itself dies. A later call replaces fn.
func (s Setup) AtStop(fn func()) {
	if s.server != nil {
		s.server.atStop.Store(&fn)
	}
}

// Path is a top-level setting that names a file or a folder, which the sandbox
// lets the plugin read. For a JSON or YAML file, that includes the files to which
// a "$ref" leads, beneath the configuration's folder or else its own. A plugin runs in the configuration's
// folder, so a relative path can be opened as it is.
type Path string

// Command is a top-level setting that is a program and its arguments, which the
// sandbox lets the plugin run. In it, "{{tenant}}" becomes the process's tenant.
type Command []string

// Limits are a provider's defaults, which the host enforces and the operator
// may override. The zero value sets no limit and no cache.
type Limits struct {
	// Timeout bounds one call.
	Timeout time.Duration
	// Rate is the pace at which calls may start.
	Rate Rate
	// Concurrency is how many calls may run at once.
	Concurrency int
	// CacheTTL is how long a result may be reused for equal arguments.
	CacheTTL time.Duration
	// Free makes a success cost no units, as suits a provider that only calls
	// siblings, which are charged themselves.
	Free bool
}

// Rate is a number of calls in a period.
type Rate struct {
	// Calls is how many calls may start in any Per.
	Calls int
	// Per is the period.
	Per time.Duration
}

// Secret is a setting that never prints: not through fmt, JSON or a logger.
// The host also removes its value from the plugin's log and error messages.
// The zero value is the empty secret.
type Secret struct {
	// A function, because fmt prints the data of unexported fields.
	reveal func() string
}

// Credential returns one of the calling tenant's credentials for this provider,
// or the empty secret. With the ctx of [Settings] or of [Raw]'s list, it returns
// the process's own: its tenant's, or else those in the plugin's block.
func Credential(ctx context.Context, name string) Secret {
	value := callOf(ctx).credentials[name]
	return Secret{func() string { return value }}
}

// Reveal returns the secret's text.
func (s Secret) Reveal() string {
	if s.reveal == nil {
		return ""
	}
	return s.reveal()
}

// String returns a placeholder.
func (Secret) String() string { return "[secret]" }

// Format prints the placeholder for every verb.
func (s Secret) Format(f fmt.State, _ rune) { _, _ = io.WriteString(f, s.String()) }

// MarshalText returns the placeholder.
func (s Secret) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// UnmarshalText sets the secret.
func (s *Secret) UnmarshalText(text []byte) error {
	value := string(text)
	s.reveal = func() string { return value }
	return nil
}

// Duration is a [time.Duration] that is written as "90s" or "1h30m".
type Duration time.Duration

// MarshalText writes the duration with its units.
func (d Duration) MarshalText() ([]byte, error) { return []byte(time.Duration(d).String()), nil }

// UnmarshalText reads what [time.ParseDuration] does.
func (d *Duration) UnmarshalText(text []byte) error {
	parsed, err := time.ParseDuration(string(text))
	*d = Duration(parsed)
	return err
}

var knownTypes = map[reflect.Type]schema.Schema{
	reflect.TypeFor[Secret]():   {Type: schema.String, WriteOnly: true},
	reflect.TypeFor[Duration](): {Type: schema.String, Pattern: regexp.MustCompile(schema.DurationPattern)},
}
