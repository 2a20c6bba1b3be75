package hosting

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-plugin"
	"google.golang.org/grpc/status"

	"github.com/caphost/caphost/sdk/hosting/schema"
	"github.com/caphost/caphost/sdk/protocol"
)

// stopTimeout is how long a plugin has to exit by itself.
const stopTimeout = 2 * time.Second

// Process is a running plugin. It is safe for concurrent use.
type Process struct {
	child              *child
	client             *plugin.Client
	provider           protocol.ProviderClient
	description        atomic.Pointer[Description]
	listed             atomic.Uint64 // the revision of its listing
	converses, cancels bool
	streams            *streams // nil if the plugin takes only single calls
	batches            *batches // nil if it takes no batches
}

// Limits are a provider's own defaults. Zero means none.
type Limits struct {
	Timeout     time.Duration
	RateCalls   int
	RatePer     time.Duration
	Concurrency int
	CacheTTL    time.Duration
	Free        bool
}

// SettingsError lists what is wrong with a plugin's settings.
type SettingsError struct {
	Faults schema.Faults
	// Schema is what the settings should have been.
	Schema *schema.Schema
}

// Error continues a sentence about the plugin.
func (e *SettingsError) Error() string { return "its settings are wrong: " + e.Faults.String() }

// Description returns what the plugin said of itself.
func (p *Process) Description() *Description { return p.description.Load() }

// Adopt has later calls go by a description, such as that of another process
// of the same plugin which has listed.
func (p *Process) Adopt(d *Description) { p.description.Store(d) }

// PID returns the process id.
func (p *Process) PID() int { return p.child.cmd.Process.Pid }

// Setup is what a plugin is told beside its settings; see protocol.ConfigureRequest.
type Setup struct {
	Name, StateDir, CommonDir string
	Tenant                    string
	Credentials               map[string]string
	Shared                    bool
}

// Configure checks settings, a JSON object or nil, and hands them to the
// plugin. A fault in them is a *SettingsError. Call it once, before any Call or List.
func (p *Process) Configure(ctx context.Context, setup Setup, settings []byte) (Limits, error) {
	if len(settings) == 0 {
		settings = []byte("{}")
	}
	d := *p.Description()
	if faults := d.Settings.Validate(settings); faults != nil {
		return Limits{}, &SettingsError{faults, d.Settings}
	}
	p.child.log.hide(slices.Values(d.Settings.Secrets(settings)))
	p.child.log.hide(maps.Values(setup.Credentials))
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	r, err := p.provider.Configure(ctx, &protocol.ConfigureRequest{
		Name: setup.Name, Settings: settings, StateDir: setup.StateDir, CommonDir: setup.CommonDir,
		Tenant: setup.Tenant, Credentials: setup.Credentials, Shared: setup.Shared,
	})
	if err != nil {
		return Limits{}, fmt.Errorf("it did not take its settings: %.1000s%s", p.child.log.clean(status.Convert(err).Message()), p.child.log.lastWords())
	}
	if r.GetFailure() != nil {
		return Limits{}, p.refusal(r.GetFailure(), "it refused its settings: ")
	}
	d.Credentials, d.PerTenant = slices.Compact(slices.Sorted(slices.Values(r.GetCredentials()))), r.GetPerTenant()
	p.Adopt(&d)
	l := r.GetLimits()
	limits := Limits{
		Timeout: protocol.Duration(l.GetTimeoutMs()), Concurrency: int(l.GetConcurrency()),
		CacheTTL: time.Duration(l.GetCacheTtlSeconds()) * time.Second, Free: l.GetFree(),
	}
	if l.GetRateCalls() > 0 {
		limits.RateCalls, limits.RatePer = int(l.GetRateCalls()), cmp.Or(protocol.Duration(l.GetRatePerMs()), time.Second)
	}
	return limits, nil
}

// refusal explains a failure outside any call.
func (p *Process) refusal(r *protocol.Failure, opening string) error {
	f := p.failure(r)
	if f.Field != "" {
		return &SettingsError{schema.Faults{{Path: f.Field, Problem: f.Message}}, p.Description().Settings}
	}
	return errors.New(opening + cmp.Or(f.Cause, f.Message))
}

// Health is how a plugin says that it stands.
type Health struct {
	// Problem is empty when it is well.
	Problem string
	// Stale says that List would give something else now.
	Stale bool
}

// Health asks the plugin. An error means that it did not answer. It also frees
// what no call has used since the last time.
func (p *Process) Health(ctx context.Context) (Health, error) {
	if p.streams != nil {
		p.streams.trim()
	}
	r, err := p.provider.Health(ctx, &protocol.HealthRequest{})
	return Health{p.clean(strings.TrimSpace(string(r.GetProblem())), 1000), err == nil && r.GetRevision() != p.listed.Load()}, err
}

// Exited is closed once the process is gone.
func (p *Process) Exited() <-chan struct{} { return p.child.exited }

// ExitReason says how the process ended. Call it once Exited is closed.
func (p *Process) ExitReason() string { return p.child.exitReason() + p.child.log.lastWords() }

// Abandon closes the lifeline, as the host's death would.
func (p *Process) Abandon() { _ = p.child.lifeline.Close() }

// Stop asks the plugin to exit, kills it and its children if it is slow to,
// and waits. Calls in flight are lost. It may be called again.
func (p *Process) Stop() {
	late := time.AfterFunc(stopTimeout, p.child.kill)
	defer late.Stop()
	p.client.Kill()
}

// Kill is Stop without asking first.
func (p *Process) Kill() {
	p.child.kill()
	if p.child.started() {
		<-p.child.exited
	}
	p.client.Kill()
}
