package sdk

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/caphost/caphost/sdk/hosting/schema"
	"github.com/caphost/caphost/sdk/protocol"
)

// Action is [Capability] for a function that changes something, such as a
// refund or a message. The host hands each call to one provider, once: there is
// no cache, failover or retry, and it refuses the same arguments under a new id.
//
// An error from fn means that the action may have happened, and a person has to
// check, unless it says otherwise: see [Error]. The examples are not run unless
// the author asks for that.
func Action[In, Out any](name, description string, fn func(context.Context, In) (Out, error), examples ...In) Part {
	return typed(true, name, description, fn, examples)
}

// Cleared reports whether the caller of an action sent null for an optional
// argument, which the function sees as if it were absent.
func Cleared(ctx context.Context, argument string) bool {
	for name, value := range schema.Members(callOf(ctx).request.GetArguments()) {
		if name == argument {
			return value.Kind() == 'n'
		}
	}
	return false
}

// Policy is how the host runs one capability, where that differs from the
// plugin's [Limits]. The operator may override it. The zero value changes nothing.
type Policy struct {
	// Timeout bounds one call. It may be up to 24 hours, whatever the host's
	// own limit on a call.
	Timeout time.Duration
	// CacheTTL is how long a query's result may be reused. Negative is never.
	CacheTTL time.Duration
	// Units is what a success costs. Negative is free.
	Units int64
	// Metered makes Units the most that it may cost; see [Charge].
	Metered bool
	// Approval has a person approve each call before it runs.
	Approval bool

	// Idempotent says of an action that doing it twice is the same as doing it
	// once, so that the host need not refuse a repeat.
	Idempotent bool
	// Additive says of an action that it destroys nothing.
	Additive bool
	// RepeatWindow is how long after a success the host refuses the same action
	// under a new id. Zero is 5 minutes.
	RepeatWindow time.Duration
}

func (p Policy) describe() *protocol.Policy {
	described := &protocol.Policy{
		TimeoutMs: protocol.Millis(p.Timeout), Metered: p.Metered, Approval: p.Approval,
		Idempotent: p.Idempotent, Additive: p.Additive, RepeatWindowMs: protocol.Millis(p.RepeatWindow),
	}
	if p.CacheTTL != 0 {
		described.CacheTtlSeconds = new(seconds(p.CacheTTL))
	}
	if p.Units != 0 {
		described.Units = new(uint64(max(p.Units, 0)))
	}
	return described
}

// With gives a [Capability] or an [Action] a policy of its own.
func (p Part) With(policy Policy) Part {
	return Part{func(s *server) error {
		s.latest = nil
		if err := p.add(s); err != nil {
			return err
		}
		switch {
		case s.latest == nil:
			return errors.New("only a Capability or an Action takes a Policy")
		case s.latest.GetPolicy() != nil:
			return fmt.Errorf("capability %q has a Policy twice; merge them", s.latest.GetName())
		case policy.Timeout < 0 || policy.RepeatWindow < 0:
			return fmt.Errorf("capability %q: Timeout and RepeatWindow must not be negative; to allow repeats, set Idempotent", s.latest.GetName())
		}
		s.latest.Policy = policy.describe()
		return nil
	}}
}

// seconds rounds up, so that a short time does not become "none".
func seconds(d time.Duration) uint32 {
	return uint32((min(max(d, 0), math.MaxUint32*time.Second) + time.Second - 1) / time.Second)
}
