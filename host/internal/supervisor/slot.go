package supervisor

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/caphost/caphost/host/internal/access"
	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/catalog"
	"github.com/caphost/caphost/sdk/hosting"
)

const (
	firstBackOff   = 250 * time.Millisecond
	longestBackOff = 30 * time.Second
	// stableRun is how long a process must last for the back-off to start over.
	stableRun = 10 * time.Second
	// linger is how long a provider that has left the configuration still takes
	// the calls that arrived before it left.
	linger = 2 * time.Second
)

// Phase is where a provider stands.
type Phase string

// The phases. Only a running provider gets calls.
const (
	Starting  Phase = "starting"
	Running   Phase = "running"
	Unhealthy Phase = "unhealthy"
	Down      Phase = "down"
	Disabled  Phase = "disabled"
)

// State is a provider at one moment.
type State struct {
	Phase Phase
	Since time.Time
	// Outage is the last time that it was down or unhealthy.
	Outage Outage
	// Problem says why it is not running, or why its replacement is not.
	Problem error
	// LastExit says how its last process ended, unless the host stopped it.
	LastExit string
	PID      int
	Restarts int
	// Description is the latest that the plugin gave, perhaps to an earlier
	// host, or nil.
	Description *hosting.Description
	Limits      hosting.Limits
	Identity    string
	Acquire     catalog.Acquire
	// PerTenant says that each tenant has a process of its own.
	PerTenant bool
	// Unlisted says why its capabilities are those of an earlier listing.
	Unlisted error
}

// Outage is a time during which a plugin did not serve, through all attempts to start it.
type Outage struct {
	// Until is zero while it lasts.
	Since, Until time.Time
	Cause        error
}

// slot is one provider's place, through all its processes.
type slot struct {
	supervisor *Supervisor
	name       string
	log        hclog.Logger
	recent     recentLog

	// Only the change in progress uses these.
	wanted   string // the identity of the latest spec
	disabled bool   // whether that spec is
	dismiss  func() // ends the keeper, and waits for it

	mu      sync.Mutex
	serving *instance
	state   State
}

func (s *Supervisor) newSlot(name string) *slot {
	slot := &slot{supervisor: s, name: name, log: s.log.Named(name), dismiss: func() {}}
	slot.state = State{Phase: Starting, Since: time.Now(), Acquire: slot.acquire}
	// Without this, a plugin that is down would take its capability with it.
	if text, err := os.ReadFile(slot.descriptionFile()); err == nil {
		if remembered := new(hosting.Description); json.Unmarshal(text, remembered) == nil {
			slot.state.Description = remembered
		}
	}
	return slot
}

func (s *slot) descriptionFile() string {
	return filepath.Join(s.supervisor.dir, "descriptions", s.name+".json")
}

func (s *slot) remember(d *hosting.Description) {
	text, err := json.Marshal(d)
	if err == nil {
		err = os.MkdirAll(filepath.Dir(s.descriptionFile()), 0o700)
	}
	if err == nil {
		err = os.WriteFile(s.descriptionFile(), text, 0o600) // A torn file is only a forgotten one.
	}
	if err != nil {
		s.log.Warn("the plugin's description was not saved", "error", err)
	}
}

func (s *slot) snapshot() State {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.state
}

func (s *slot) acquire(tenant string, credentials access.Credentials, wait time.Duration) (catalog.Instance, *call.Error) {
	s.mu.Lock()
	inst := s.serving
	if s.state.Phase != Running || inst.exited() {
		s.mu.Unlock()
		return nil, nil
	}
	inst.calls.Add(1)
	s.mu.Unlock()
	if inst.tenants == nil {
		return inst, nil
	}
	defer inst.Release()
	return inst.tenants.acquire(tenant, credentials, wait)
}

// edited returns the stamp of the files that the serving process's settings name,
// or "" if none has changed. Its sandbox would not let it read a replacement.
func (s *slot) edited() string {
	s.mu.Lock()
	inst := s.serving
	s.mu.Unlock()
	if inst == nil {
		return ""
	}
	if now := stamp(inst.files); now != inst.stamp {
		return s.name + "\n" + now
	}
	return ""
}

// enter changes the phase. The caller holds the lock.
func (s *slot) enter(phase Phase, problem error) {
	if s.state.Phase != phase {
		s.state.Phase, s.state.Since = phase, time.Now()
	}
	s.state.Problem = problem
	switch o := &s.state.Outage; {
	case phase == Disabled:
		*o = Outage{}
	case phase == Running && o.Cause != nil && o.Until.IsZero():
		o.Until = time.Now()
	case phase != Running && (o.Cause == nil || !o.Until.IsZero()):
		*o = Outage{Since: time.Now(), Cause: problem}
	case phase != Running && problem != nil:
		o.Cause = problem
	}
}

// adopt takes on a new spec, and puts a keeper in charge of it.
func (s *slot) adopt(step *step) {
	s.dismiss()
	s.wanted, s.disabled = step.identity, step.spec.Disabled
	ctx, cancel := context.WithCancel(s.supervisor.life)
	done := make(chan struct{})
	s.dismiss = func() { cancel(); <-done }
	if step.tried {
		s.started(step.instance, step.err)
	}
	s.supervisor.work.Go(func() {
		defer close(done)
		if step.spec.Disabled {
			s.describe(ctx, step.spec)
		} else {
			s.keep(ctx, step)
		}
	})
}

func (s *slot) close() {
	s.dismiss()
	s.supervisor.work.Go(func() {
		select {
		case <-time.After(linger):
		case <-s.supervisor.life.Done():
		}
		s.replace(nil)
	})
}

// describe ends the start of a disabled provider.
func (s *slot) describe(ctx context.Context, spec Spec) {
	description := s.snapshot().Description
	if spec.Bundled {
		if inst, _, _, err := s.start(ctx, spec, ""); err == nil {
			description = fuller(inst.process.Description(), description)
			inst.process.Stop()
		}
	}
	s.mu.Lock()
	s.state.Description = description
	s.enter(Disabled, nil)
	s.mu.Unlock()
	s.supervisor.changed()
}

// keep has a process of the step's spec serving until ctx ends.
func (s *slot) keep(ctx context.Context, step *step) {
	inst, tried, line := step.instance, step.tried, together
	for backOff := time.Duration(0); ; tried, line = false, "provider "+s.name {
		if !tried {
			var err error
			if inst, err = s.launch(ctx, step.spec, "", line); ctx.Err() != nil {
				if inst != nil {
					inst.process.Stop()
				}
				return
			}
			s.started(inst, err)
			s.supervisor.changed()
		}
		if inst != nil {
			select {
			case <-inst.gone:
			case <-ctx.Done():
				return
			}
			if time.Since(inst.born) > stableRun {
				backOff = 0
			}
		}
		backOff = min(max(2*backOff, firstBackOff), longestBackOff)
		select {
		case <-time.After(backOff):
		case <-ctx.Done():
			return
		}
		s.mu.Lock()
		if s.serving == nil { // Otherwise this only tries its replacement again.
			s.state.Restarts++
		}
		s.mu.Unlock()
	}
}

// started takes the result of a launch.
func (s *slot) started(inst *instance, err error) {
	if err == nil {
		s.remember(inst.process.Description())
		s.replace(inst)
		s.supervisor.work.Go(inst.watch)
		s.log.Info("the plugin is running", "pid", inst.process.PID())
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.state.Problem == nil || s.state.Problem.Error() != err.Error() {
		s.log.Error("the plugin cannot start", "reason", err.Error(), "old_process_serving", s.serving != nil)
	}
	if s.serving == nil {
		s.enter(Down, err)
	}
	s.state.Problem = err
	// Even a plugin that refused its settings has said what it provides.
	if refused, ok := err.(describedError); ok && s.serving == nil { //nolint:errorlint // launch returns it unwrapped.
		s.state.Description = fuller(refused.description, s.state.Description)
	}
}

// fuller returns the fresh description, unless only the last one has a listing.
func fuller(fresh, last *hosting.Description) *hosting.Description {
	if !fresh.Whole() && last != nil && last.Listing != nil {
		return last
	}
	return fresh
}

// relisted takes the result of listing again, if inst is still the one serving.
func (s *slot) relisted(inst *instance, err error) {
	d := inst.process.Description()
	s.mu.Lock()
	last := s.state
	serving := s.serving == inst
	if serving {
		s.state.Description, s.state.Unlisted = d, err
	}
	s.mu.Unlock()
	switch {
	case !serving:
	case err != nil && (last.Unlisted == nil || last.Unlisted.Error() != err.Error()):
		s.note("the plugin keeps its last good list of capabilities", "reason", err.Error())
	case d != last.Description:
		s.remember(d)
		s.log.Info("the plugin's capabilities have changed", "count", len(d.Capabilities))
		s.supervisor.changed()
	}
}

// replace sends calls to inst, or to nothing, and retires what was serving.
func (s *slot) replace(inst *instance) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.serving != nil {
		close(s.serving.retired)
	}
	s.serving, s.state.PID = inst, 0
	if inst == nil {
		s.enter(Disabled, nil)
		return
	}
	s.enter(Running, nil)
	s.state.Since, s.state.PID = inst.born, inst.process.PID()
	s.state.Description, s.state.Limits, s.state.Identity = inst.process.Description(), inst.limits, inst.identity
	s.state.PerTenant, s.state.Unlisted = inst.tenants != nil, nil
}

// report notes a change in inst's health, if it is still the one serving.
func (s *slot) report(inst *instance, phase Phase, problem error) {
	s.mu.Lock()
	if s.serving != inst {
		s.mu.Unlock()
		return
	}
	s.enter(phase, problem)
	if phase == Down {
		s.serving, s.state.PID, s.state.LastExit = nil, 0, problem.Error()
	}
	s.mu.Unlock()
	if problem != nil {
		s.note("the plugin is "+string(phase), "reason", problem.Error())
	} else {
		s.log.Info("the plugin is healthy again")
	}
	s.supervisor.changed()
}
