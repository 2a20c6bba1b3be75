package supervisor

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/caphost/caphost/sdk/hosting"
	"github.com/caphost/caphost/sdk/protocol"
)

// A frozen plugin is killed within healthEvery + 2×healthTimeout. It is asked
// twice so that a host which was itself paused does not blame the plugin.
const (
	healthEvery   = 2 * time.Second
	healthTimeout = 4 * time.Second
)

// instance is one process of a provider.
type instance struct {
	slot     *slot
	process  *hosting.Process
	limits   hosting.Limits
	identity string
	born     time.Time

	calls   sync.WaitGroup
	retired chan struct{} // closed once it gets no more calls
	gone    chan struct{} // closed once it has ended, and the slot knows
}

// describedError is a failure to start that came after the plugin's description.
type describedError struct {
	error
	description *hosting.Description
}

func (e describedError) Unwrap() error { return e.error }

func (s *slot) start(ctx context.Context, spec Spec) (p *hosting.Process, stateDir string, err error) {
	stateDir = filepath.Join(s.supervisor.dir, "state", s.name)
	if err := os.MkdirAll(stateDir, 0o700); err != nil {
		return nil, "", fmt.Errorf("making its state folder: %w", err)
	}
	p, err = hosting.Launch(ctx, spec.Hosting(stateDir, s.logLine))
	return p, stateDir, err
}

// launch starts and configures a process.
func (s *slot) launch(ctx context.Context, spec Spec) (*instance, error) {
	identity := spec.identity() // After a crash, the program may be a newer one.
	process, stateDir, err := s.start(ctx, spec)
	if err != nil {
		return nil, err
	}
	limits, err := process.Configure(ctx, hosting.Setup{Name: s.name, StateDir: stateDir}, spec.Settings)
	if err == nil {
		err = process.List(ctx)
	}
	if err != nil {
		process.Kill()
		return nil, describedError{err, process.Description()}
	}
	return &instance{
		slot: s, process: process, limits: limits, identity: identity, born: time.Now(),
		retired: make(chan struct{}), gone: make(chan struct{}),
	}, nil
}

// Call implements catalog.Instance.
func (i *instance) Call(ctx context.Context, request *protocol.CallRequest, hooks hosting.Hooks) (hosting.Reply, error) {
	reply, err := i.process.Call(ctx, request, hooks)
	if _, answered := errors.AsType[*hosting.Failure](err); err != nil && !answered && ctx.Err() == nil && (hooks.Wanted == nil || hooks.Wanted.Err() == nil) {
		// The process is most likely dying. Let the catalog say so before the
		// client hears, or its next call would be lost in the same way.
		select {
		case <-i.gone:
		case <-time.After(500 * time.Millisecond):
		}
	}
	return reply, err
}

// Release implements catalog.Instance.
func (i *instance) Release() { i.calls.Done() }

func (i *instance) exited() bool {
	select {
	case <-i.process.Exited():
		return true
	default:
		return false
	}
}

// watch owns the process until it is gone.
func (i *instance) watch() {
	defer close(i.gone)
	defer i.process.Stop()
	life := i.slot.supervisor.life
	ticker := time.NewTicker(healthEvery)
	defer ticker.Stop()
	for known := ""; ; {
		select {
		case <-life.Done():
			return
		case <-i.retired:
			// Every call has a deadline, and stopping the process ends them sooner.
			keep := context.AfterFunc(life, i.process.Stop)
			defer keep()
			i.calls.Wait()
			return
		case <-i.process.Exited():
			i.slot.report(i, Down, errors.New(i.process.ExitReason()))
			return
		case <-ticker.C:
		}
		problem, err := i.health(life)
		if err != nil {
			problem, err = i.health(life)
		}
		switch {
		case life.Err() != nil:
		case err != nil:
			select {
			case <-i.process.Exited(): // It was dying, and its exit says more.
			case <-time.After(500 * time.Millisecond):
				i.slot.report(i, Down, errors.New("it stopped answering health checks, and was killed"))
				i.process.Kill()
				return
			}
		case problem == known:
		case problem == "":
			i.slot.report(i, Running, nil)
		default:
			i.slot.report(i, Unhealthy, errors.New("it reports: "+problem))
		}
		known = problem
	}
}

func (i *instance) health(ctx context.Context) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, healthTimeout)
	defer cancel()
	health, err := i.process.Health(ctx)
	return health.Problem, err
}
