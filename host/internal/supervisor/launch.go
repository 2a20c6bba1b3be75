package supervisor

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/caphost/caphost/sdk/hosting"
)

// describedError is a failure to start that came after the plugin's description.
type describedError struct {
	error
	description *hosting.Description
}

func (e describedError) Unwrap() error { return e.error }

// start starts a process of the tenant, or of none. Which settings name files is
// known only from a running plugin, so one that turns out to have others than
// its last process had is started again, in the sandbox that it needs.
func (s *slot) start(ctx context.Context, spec Spec, tenant string) (_ *instance, setup hosting.Setup, settings []byte, err error) {
	setup = hosting.Setup{
		Name: s.name, StateDir: filepath.Join(s.supervisor.dir, "state", s.name),
		Tenant: tenant, Credentials: spec.Credentials, Shared: spec.PerTenant != nil && !*spec.PerTenant,
	}
	log := s.logLine
	if tenant != "" {
		setup.StateDir = filepath.Join(s.supervisor.dir, "tenants", s.name, tenant)
		log = func(line hosting.LogLine) {
			line.Fields = append(line.Fields, "tenant", tenant)
			s.logLine(line)
		}
	}
	if err := os.MkdirAll(setup.StateDir, 0o700); err != nil {
		return nil, setup, nil, fmt.Errorf("making its state folder: %w", err)
	}
	state := &folders{reserve: s.supervisor.Disk, dirs: []string{setup.StateDir}, limit: spec.MaxState}
	common := filepath.Join(s.supervisor.dir, "common", s.name)
	if tenant == "" {
		state.dirs = append(state.dirs, common)
	}
	if err := state.check(false); err != nil {
		return nil, setup, nil, err
	}
	expected := cmp.Or(s.snapshot().Description, new(hosting.Description))
	for again := false; ; again = true {
		own, files, err := spec.For(tenant, expected)
		if err == nil && len(expected.CommandSettings) > 0 {
			setup.CommonDir = common
			err = own.share(setup.CommonDir, tenant == "")
		}
		if err != nil {
			return nil, setup, nil, err
		}
		inst := &instance{slot: s, state: state, files: files, stamp: stamp(files), retired: make(chan struct{}), gone: make(chan struct{})}
		if inst.process, err = hosting.Launch(ctx, own.Hosting(setup.StateDir, log)); err != nil {
			return nil, setup, nil, err
		}
		d := inst.process.Description()
		if again || slices.Equal(d.PathSettings, expected.PathSettings) && slices.Equal(d.CommandSettings, expected.CommandSettings) {
			return inst, setup, own.Settings, nil
		}
		inst.process.Kill()
		expected = d
	}
}

// share makes the folder that a provider's processes have in common, and grants it.
func (s Spec) share(dir string, writable bool) error {
	if s.Sandbox != nil && writable {
		s.Sandbox.Write = append(s.Sandbox.Write, dir)
	} else if s.Sandbox != nil {
		s.Sandbox.Common = dir
	}
	return os.MkdirAll(dir, 0o700)
}

const (
	// together is the line of all that a start or a reload brings up. A restart,
	// or a tenant's process, has another, and so does not wait behind them.
	together = ""
	// startPlace is how long a start keeps its place. One that takes longer is
	// more likely waiting for something than using a processor.
	startPlace = 2 * time.Second
)

// launch starts and configures a process, when its turn has come in the given
// line. The one of no tenant also lists.
func (s *slot) launch(ctx context.Context, spec Spec, tenant, line string) (*instance, error) {
	turn, err := s.supervisor.starts.Take(ctx, line, 1)
	if err != nil {
		return nil, err
	}
	starting, started := context.WithTimeout(ctx, startPlace)
	defer started()
	context.AfterFunc(starting, turn.Release)

	identity := spec.identity() // After a crash, the program may be a newer one.
	inst, setup, settings, err := s.start(ctx, spec, tenant)
	if err != nil {
		return nil, err
	}
	inst.limits, err = inst.process.Configure(ctx, setup, settings)
	if inst.lists = tenant == "" && inst.process.Description().Lists; err == nil && inst.lists {
		err = inst.process.ListAfter(ctx, s.snapshot().Description)
	}
	if err != nil {
		inst.process.Kill()
		return nil, describedError{err, inst.process.Description()}
	}
	inst.identity, inst.born = fmt.Sprintf("%.16x", sha256.Sum256([]byte(identity+inst.stamp))), time.Now()
	inst.report = func(phase Phase, problem error) { s.report(inst, phase, problem) }
	if tenant == "" && *cmp.Or(spec.PerTenant, &inst.process.Description().PerTenant) {
		inst.tenants = &tenants{first: inst, spec: spec, places: map[string]*place{}}
	}
	return inst, nil
}
