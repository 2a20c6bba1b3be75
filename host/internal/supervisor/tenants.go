package supervisor

import (
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/caphost/caphost/host/internal/access"
	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/catalog"
)

// tenants is the processes of a plugin that has one for each tenant. They
// belong to the process of no tenant, and are retired with it.
type tenants struct {
	first *instance
	spec  Spec

	mu     sync.Mutex
	places map[string]*place // by tenant
	closed bool
}

// place is one tenant's process, from before its start until it is retired.
type place struct {
	tenants     *tenants
	tenant      string
	credentials string        // their digest
	started     chan struct{} // closed once instance or err is set
	*instance
	err error

	// These need the lock.
	users    int
	lastUsed time.Time
	idle     *time.Timer
	leaving  bool
	ended    time.Time // when it failed to start, or exited
}

// acquire lends the tenant's process, and starts it if need be.
func (t *tenants) acquire(tenant string, credentials access.Credentials, wait time.Duration) (catalog.Instance, *call.Error) {
	name := t.first.slot.name
	p := t.enter(tenant, credentials)
	if p == nil {
		return nil, call.Errorf(call.ProviderBusy, "provider %q has its most processes, %d, all busy with other tenants' calls; try again after retry_after_seconds", name, t.spec.MaxProcesses).After(time.Second)
	}
	timeout := time.NewTimer(wait)
	defer timeout.Stop()
	select {
	case <-p.started:
		if p.err == nil && !p.exited() {
			p.process.Adopt(t.first.process.Description())
			return p, nil
		}
		p.Release()
		return nil, call.Errorf(call.ProviderUnavailable, "provider %q has no running process for this tenant; try again after retry_after_seconds, or ask the operator to see its log", name).After(time.Second)
	case <-timeout.C:
		p.Release()
		return nil, call.Errorf(call.ProviderBusy, "provider %q is still starting its process for this tenant; try again after retry_after_seconds", name).After(time.Second)
	}
}

// enter counts a user of the tenant's place. It returns nil if there is no room for one.
func (t *tenants) enter(tenant string, credentials access.Credentials) *place {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.closed {
		return nil
	}
	p := t.places[tenant]
	// The pause after an end keeps a tenant's calls from starting processes without rest.
	if p != nil && (p.credentials != credentials.Digest || !p.ended.IsZero() && time.Since(p.ended) > firstBackOff) {
		p.leave()
		p = nil
	}
	if p == nil {
		if len(t.places) >= t.spec.MaxProcesses {
			idle := slices.DeleteFunc(slices.Collect(maps.Values(t.places)), func(p *place) bool { return p.users > 0 })
			if len(idle) == 0 {
				return nil
			}
			slices.MinFunc(idle, func(a, b *place) int { return a.lastUsed.Compare(b.lastUsed) }).leave()
		}
		p = &place{tenants: t, tenant: tenant, credentials: credentials.Digest, started: make(chan struct{}), users: 1}
		p.idle = time.AfterFunc(t.spec.IdleTimeout, p.expire)
		t.places[tenant] = p
		t.first.slot.supervisor.work.Go(func() { p.run(credentials) })
	}
	p.users++
	return p
}

// run owns the process. It counts as a user until that has started.
func (p *place) run(credentials access.Credentials) {
	t, s := p.tenants, p.tenants.first.slot
	spec := t.spec
	spec.Credentials = credentials.Values
	p.instance, p.err = s.launch(s.supervisor.life, spec, p.tenant, "tenant "+p.tenant)
	if p.err == nil {
		p.report = func(phase Phase, problem error) {
			if problem != nil {
				s.note("a tenant's process is "+string(phase), "tenant", p.tenant, "reason", problem.Error())
			}
		}
		s.log.Info("a tenant's process is running", "tenant", p.tenant, "pid", p.process.PID())
	} else {
		s.note("a tenant's process cannot start", "tenant", p.tenant, "reason", p.err.Error())
	}
	close(p.started)
	if p.Release(); p.err == nil {
		p.watch()
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	p.ended = time.Now()
}

// Release implements catalog.Instance.
func (p *place) Release() {
	p.tenants.mu.Lock()
	defer p.tenants.mu.Unlock()
	if p.users, p.lastUsed = p.users-1, time.Now(); p.leaving {
		p.retireIfUnused()
	} else {
		p.idle.Reset(p.tenants.spec.IdleTimeout)
	}
}

func (p *place) expire() {
	p.tenants.mu.Lock()
	defer p.tenants.mu.Unlock()
	if p.users == 0 && !p.leaving {
		p.leave()
	}
}

// leave gives up the place. The caller holds the lock.
func (p *place) leave() {
	p.leaving = true
	p.idle.Stop()
	delete(p.tenants.places, p.tenant)
	p.retireIfUnused()
}

func (p *place) retireIfUnused() {
	if p.users == 0 && p.err == nil {
		close(p.retired)
	}
}

// close retires every process once its calls have ended.
func (t *tenants) close() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.closed = true
	for _, p := range t.places {
		p.leave()
	}
}

// TenantProcess is one tenant's process at one moment.
type TenantProcess struct {
	// PID is zero unless it is running.
	PID     int
	Problem error
}

func (t *tenants) states() map[string]TenantProcess {
	t.mu.Lock()
	defer t.mu.Unlock()
	states := map[string]TenantProcess{}
	for tenant, p := range t.places {
		select {
		case <-p.started:
		default:
			continue
		}
		if p.err == nil && !p.exited() {
			states[tenant] = TenantProcess{PID: p.process.PID()}
		} else if p.err == nil {
			states[tenant] = TenantProcess{Problem: errors.New(p.process.ExitReason())}
		} else {
			states[tenant] = TenantProcess{Problem: p.err}
		}
	}
	return states
}
