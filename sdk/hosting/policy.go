package hosting

import (
	"errors"
	"fmt"
	"time"

	"github.com/caphost/caphost/sdk/protocol"
)

// The bounds of a policy, whoever sets it.
const (
	MaxTimeout = 24 * time.Hour
	MaxUnits   = 1_000_000_000
)

// Policy is what a plugin asks for one capability. What is nil is left to its Limits.
type Policy struct {
	Timeout      *time.Duration `json:"timeout,omitempty"`
	CacheTTL     *time.Duration `json:"cache_ttl,omitempty"`
	Units        *int64         `json:"units,omitempty"`
	RepeatWindow *time.Duration `json:"repeat_window,omitempty"`
	Metered      bool           `json:"metered,omitempty"`
	Approval     bool           `json:"approval,omitempty"`
	Idempotent   bool           `json:"idempotent,omitempty"`
	Additive     bool           `json:"additive,omitempty"`
}

func readPolicy(r *protocol.Policy, action bool) (Policy, error) {
	if r == nil {
		return Policy{}, nil
	}
	p := Policy{Metered: r.GetMetered(), Approval: r.GetApproval(), Idempotent: r.GetIdempotent(), Additive: r.GetAdditive()}
	switch {
	case protocol.Duration(r.GetTimeoutMs()) > MaxTimeout:
		return p, errors.New("its timeout is over 24 hours")
	case r.GetUnits() > MaxUnits:
		return p, fmt.Errorf("its units are over %d", MaxUnits)
	case p.Metered && r.GetUnits() == 0:
		return p, errors.New("it is metered, so give it units: the most that a call may cost")
	case action && r.GetCacheTtlSeconds() > 0:
		return p, errors.New("an action is never cached; leave out the cache's lifetime")
	case !action && (p.Idempotent || p.Additive || r.GetRepeatWindowMs() > 0):
		return p, errors.New("only an action is idempotent or additive, or has a repeat window; if it changes something, declare it as one")
	}
	if r.GetTimeoutMs() > 0 {
		p.Timeout = new(protocol.Duration(r.GetTimeoutMs()))
	}
	if r.GetRepeatWindowMs() > 0 {
		p.RepeatWindow = new(protocol.Duration(r.GetRepeatWindowMs()))
	}
	if r.CacheTtlSeconds != nil {
		p.CacheTTL = new(time.Duration(r.GetCacheTtlSeconds()) * time.Second)
	}
	if r.Units != nil {
		p.Units = new(int64(r.GetUnits()))
	}
	return p, nil
}
