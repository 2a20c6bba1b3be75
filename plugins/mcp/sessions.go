package mcp

import (
	"maps"
	"slices"
	"sync"
	"time"
)

const (
	// idleTimeout ends a tenant's session at a url. The host stops idle processes itself.
	idleTimeout = 30 * time.Minute
	// closeTimeout is less than the two seconds that the host gives a plugin to exit.
	closeTimeout = 1500 * time.Millisecond
)

// sessions holds the latest session of each tenant. The zero value is ready.
type sessions struct {
	mu       sync.Mutex
	byTenant map[string]*session
}

// acquire returns the tenant's session, or a new one if that has ended or has
// other credentials. The caller must release it.
func (all *sessions) acquire(tenant string, t target, changed func()) *session {
	all.mu.Lock()
	defer all.mu.Unlock()
	s := all.byTenant[tenant]
	if s != nil && !maps.Equal(s.target.values, t.values) {
		s.retire()
	}
	if s == nil || s.wanted.Err() != nil {
		if s = startSession(t, s, changed); all.byTenant == nil {
			all.byTenant = map[string]*session{}
		}
		all.byTenant[tenant] = s
	}
	if s.users++; s.idle != nil {
		s.idle.Stop()
	}
	return s
}

func (all *sessions) release(tenant string, s *session) {
	all.mu.Lock()
	defer all.mu.Unlock()
	if s.users--; s.users > 0 || tenant == "" {
		return
	}
	s.idle = time.AfterFunc(idleTimeout, func() {
		all.mu.Lock()
		defer all.mu.Unlock()
		if s.users == 0 && all.byTenant[tenant] == s {
			s.retire()
			delete(all.byTenant, tenant)
		}
	})
}

// close lets servers save their state, and free their sessions.
func (all *sessions) close() {
	all.mu.Lock()
	open := slices.Collect(maps.Values(all.byTenant))
	all.mu.Unlock()
	for _, s := range open {
		s.retire()
	}
	late := time.After(closeTimeout)
	for _, s := range open {
		select {
		case <-s.gone:
		case <-late:
			return
		}
	}
}
