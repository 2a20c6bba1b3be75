// Package supervisor owns the plugin processes. It starts several at a time,
// watches their health, restarts them with back-off, and replaces one without
// dropping a call: the new process starts, calls switch to it, the old drains.
//
// Start at Supervisor.Start. slot.go keeps one provider running, instance.go is
// one process, and tenants.go has those that serve a single tenant.
package supervisor

import (
	"context"
	"maps"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/caphost/caphost/host/internal/access"
	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/catalog"
	"github.com/caphost/caphost/host/internal/disk"
	"github.com/caphost/caphost/host/internal/upkeep"
	"github.com/caphost/caphost/sdk/budget"
	"github.com/caphost/caphost/sdk/hosting"
)

// Supervisor is safe for concurrent use, but takes one change at a time.
type Supervisor struct {
	// Disk limits plugins' state, and Pauses excuses their silence. Either may be set before Start.
	Disk   *disk.Reserve
	Pauses *upkeep.Pauses

	dir     string
	log     hclog.Logger
	changed func()
	// starts is places for processes that are starting; see slot.launch.
	starts *budget.Pool

	life context.Context
	stop context.CancelFunc
	work sync.WaitGroup

	mu    sync.Mutex
	slots map[string]*slot
}

// New returns a supervisor that keeps plugins' state beneath dir. It calls
// changed, with no lock held, after any provider's State has changed.
func New(dir string, log hclog.Logger, changed func()) *Supervisor {
	life, stop := context.WithCancel(context.Background())
	return &Supervisor{
		Pauses: new(upkeep.Pauses), dir: dir, log: log, changed: changed, life: life, stop: stop, slots: map[string]*slot{},
		starts: budget.New(int64(4*runtime.GOMAXPROCS(0)), budget.ThreeQuarters),
	}
}

// Start begins running specs, and returns without waiting for them.
func (s *Supervisor) Start(specs []Spec) { s.plan(specs).Commit() }

// Watch calls changed, until ctx ends, when a file that a plugin's settings name
// has been edited and then left alone for a second.
func (s *Supervisor) Watch(ctx context.Context, changed func()) {
	var previous, reported string
	for tick := time.Tick(time.Second); ; {
		select {
		case <-ctx.Done():
			return
		case <-tick:
		}
		s.mu.Lock()
		slots := maps.Clone(s.slots)
		s.mu.Unlock()
		var now string
		for _, name := range slices.Sorted(maps.Keys(slots)) {
			now += slots[name].edited()
		}
		if now != "" && now == previous && now != reported {
			reported = now
			changed()
		}
		previous = now
	}
}

// Change is a new set of providers that has not yet replaced the old. It must
// be committed or aborted.
type Change struct {
	supervisor *Supervisor
	slots      map[string]*slot
	steps      []*step
}

// step is one provider that is new, or whose spec or program has changed.
type step struct {
	slot     *slot
	spec     Spec
	identity string
	// edited means that only a file which its settings name has changed.
	edited, tried bool
	instance      *instance
	err           error
}

func (s *Supervisor) plan(specs []Spec) *Change {
	c := &Change{supervisor: s, slots: map[string]*slot{}}
	for _, spec := range specs {
		slot := s.slot(spec.Name)
		switch {
		case slot == nil:
			slot = s.newSlot(spec.Name)
		case spec.Disabled && !slot.disabled:
			// It leaves as a removed provider does, and a new slot stands for it.
			last := slot.snapshot()
			slot = s.newSlot(spec.Name)
			slot.state.Phase, slot.state.Description, slot.state.Limits = Disabled, last.Description, last.Limits
		}
		c.slots[spec.Name] = slot
		if identity := spec.identity(); identity != slot.wanted || slot.edited() != "" {
			c.steps = append(c.steps, &step{slot: slot, spec: spec, identity: identity, edited: identity == slot.wanted})
		}
	}
	return c
}

// Prepare starts a process for each provider that specs add or change, beside
// those that serve, and waits until each has started or failed to. One that is
// still starting when ctx ends is started anew by Commit.
func (s *Supervisor) Prepare(ctx context.Context, specs []Spec) *Change {
	c := s.plan(specs)
	var starting sync.WaitGroup
	for _, step := range c.steps {
		if !step.spec.Disabled {
			starting.Go(func() {
				if instance, err := step.slot.launch(ctx, step.spec, "", together); err == nil || ctx.Err() == nil {
					step.tried, step.instance, step.err = true, instance, err
				}
			})
		}
	}
	starting.Wait()
	return c
}

// Failures says why each prepared plugin that failed did so. It leaves out those
// whose spec is as it was: a broken document must not hold up every other change.
func (c *Change) Failures() map[string]error {
	failures := map[string]error{}
	for _, step := range c.steps {
		if step.err != nil && !step.edited {
			failures[step.spec.Name] = step.err
		}
	}
	return failures
}

// Abort stops the prepared processes, and leaves all else as it was.
func (c *Change) Abort() {
	for _, step := range c.steps {
		if step.instance != nil {
			step.instance.process.Stop()
		}
	}
}

// Commit switches calls to the prepared processes, and drains those that they
// replace. Where one failed to start, the old serves on while it is retried.
func (c *Change) Commit() {
	s := c.supervisor
	for _, step := range c.steps {
		step.slot.adopt(step)
	}
	s.mu.Lock()
	removed := s.slots
	s.slots = maps.Clone(c.slots)
	s.mu.Unlock()
	for name, slot := range removed {
		if c.slots[name] != slot {
			slot.close()
		}
	}
}

func (s *Supervisor) slot(name string) *slot {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.slots[name]
}

// State returns the named provider's state.
func (s *Supervisor) State(name string) State {
	if slot := s.slot(name); slot != nil {
		return slot.snapshot()
	}
	return State{Phase: Starting, Acquire: func(string, access.Credentials, time.Duration) (catalog.Instance, *call.Error) { return nil, nil }}
}

// TenantProcesses returns the named provider's processes for single tenants, by tenant.
func (s *Supervisor) TenantProcesses(name string) map[string]TenantProcess {
	if slot := s.slot(name); slot != nil {
		slot.mu.Lock()
		defer slot.mu.Unlock()
		if slot.serving != nil && slot.serving.tenants != nil {
			return slot.serving.tenants.states()
		}
	}
	return nil
}

// RecentLog returns the last lines by or about the named provider, oldest first.
func (s *Supervisor) RecentLog(name string) []LogLine {
	if slot := s.slot(name); slot != nil {
		return slot.recent.lines()
	}
	return nil
}

// Note adds a line of the host's own to the named provider's recent log.
func (s *Supervisor) Note(name string, line hosting.LogLine) {
	if slot := s.slot(name); slot != nil {
		slot.recent.add(LogLine{time.Now(), line})
	}
}

// Stop ends every process, without waiting for calls, and returns when all are gone.
func (s *Supervisor) Stop() {
	s.stop()
	s.work.Wait()
}
