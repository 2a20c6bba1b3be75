package supervisor

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/caphost/caphost/sdk/hosting"
	"github.com/caphost/caphost/sdk/protocol"
)

// A frozen plugin is killed within healthEvery + 2×healthTimeout. It is asked
// twice, and a check during which the host was paused does not count.
const (
	healthEvery   = 2 * time.Second
	healthTimeout = 4 * time.Second
	// relistPause follows a listing that failed.
	relistPause = 10 * time.Second
)

// instance is one process of a provider.
type instance struct {
	slot     *slot
	process  *hosting.Process
	limits   hosting.Limits
	identity string
	born     time.Time
	// files are those that its settings name, and stamp how they were at its start.
	files []string
	stamp string
	lists bool
	state *folders
	// tenants is nil unless this process only lists, and each tenant has its own.
	tenants *tenants
	report  func(Phase, error)

	calls   sync.WaitGroup
	retired chan struct{} // closed once it gets no more calls
	gone    chan struct{} // closed once it has ended, and the slot knows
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
	if i.tenants != nil {
		defer i.tenants.close()
	}
	life := i.slot.supervisor.life
	stale := make(chan struct{})
	watching, stop := context.WithCancel(life)
	defer stop()
	if i.lists {
		i.slot.supervisor.work.Go(func() { i.relist(watching, stale) })
	}
	overfull := make(chan error, 1)
	i.slot.supervisor.work.Go(func() {
		if err := i.state.guard(watching); err != nil {
			overfull <- err
			i.process.Kill()
		}
	})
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
			select {
			case err := <-overfull:
				i.report(Down, err)
			default:
				i.report(Down, errors.New(i.process.ExitReason()))
			}
			return
		case <-ticker.C:
		}
		health, err := i.health(life)
		if err != nil {
			health, err = i.health(life)
		}
		if health.Stale {
			select {
			case stale <- struct{}{}:
			default: // It is at it, or this process does not list.
			}
		}
		problem := health.Problem
		switch {
		case life.Err() != nil:
		case err != nil:
			select {
			case <-i.process.Exited(): // It was dying, and its exit says more.
			case <-time.After(500 * time.Millisecond):
				i.report(Down, errors.New("it stopped answering health checks, and was killed"))
				i.process.Kill()
				return
			}
		case problem == known:
		case problem == "":
			i.report(Running, nil)
		default:
			i.report(Unhealthy, errors.New("it reports: "+problem))
		}
		known = problem
	}
}

// relist lists again whenever the plugin says that this is due. It may take minutes, so health is asked meanwhile.
func (i *instance) relist(ctx context.Context, stale <-chan struct{}) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-stale:
		}
		err := i.process.List(ctx)
		if ctx.Err() != nil {
			return
		}
		if i.slot.relisted(i, err); err != nil {
			select {
			case <-ctx.Done():
			case <-time.After(relistPause):
			}
		}
	}
}

func (i *instance) health(ctx context.Context) (hosting.Health, error) {
	for {
		asked := time.Now()
		asking, cancel := context.WithTimeout(ctx, healthTimeout)
		health, err := i.process.Health(asking)
		late := errors.Is(asking.Err(), context.DeadlineExceeded)
		if cancel(); err == nil || !late || !i.slot.supervisor.Pauses.Since(asked) {
			return health, err
		}
	}
}
