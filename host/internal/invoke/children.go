package invoke

import (
	"cmp"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/catalog"
	"github.com/caphost/caphost/sdk/protocol"
)

const (
	// maxGenerations is how deep children may go. A provider is never among
	// its own descendants either.
	maxGenerations = 4
	// maxDescendants bounds all that one client's call can set off.
	maxDescendants = 64
)

// brood is the children of one provider's turn in one call.
type brood struct {
	parent    *run
	siblings  []*protocol.Sibling
	ancestors []string      // providers, this one last
	born      *atomic.Int64 // shared by the whole tree
	deadline  time.Time
	trace     string

	mu    sync.Mutex
	over  bool
	made  bool
	asked []string // providers of the parent's own capability
}

// family is what a child knows of its place.
type family struct {
	*brood
	// provider is the one that the child was asked of, or empty for any sibling.
	provider string
}

func (f *family) executionID() string {
	if f == nil {
		return ""
	}
	return f.parent.record.Execution.ID
}

func (b *brood) mayCall(capability, provider string) bool {
	return slices.ContainsFunc(b.siblings, func(s *protocol.Sibling) bool {
		return s.GetCapability() == capability && s.GetProvider() == provider
	})
}

// newBrood works out whom p may call: those that the operator allows it, and
// that the tenant could call itself.
func (r *run) newBrood(p *catalog.Provider, deadline time.Time) *brood {
	b := &brood{parent: r, ancestors: []string{p.Name}, born: new(atomic.Int64), deadline: deadline, trace: r.turnTrace}
	if r.parent != nil {
		b.ancestors, b.born = slices.Concat(r.parent.ancestors, b.ancestors), r.parent.born
	}
	if len(b.ancestors) > maxGenerations {
		return b
	}
	for _, capability := range r.snapshot.Catalog.Capabilities {
		for _, sibling := range capability.Providers {
			if sibling.Enabled && p.Calls.Allows(capability.Name, sibling.Name) && r.Tenant.Grants.Allows(capability.Name, sibling.Name) &&
				!slices.Contains(b.ancestors, sibling.Name) {
				b.siblings = append(b.siblings, &protocol.Sibling{Capability: capability.Name, Provider: sibling.Name})
			}
		}
	}
	return b
}

// call runs one child. It is the plugin that asks, so nothing is taken on trust.
func (b *brood) call(c *protocol.SiblingCall) *protocol.CallResponse {
	parent, sibling := b.parent, c.GetSibling()
	req := Request{
		Caller: parent.Caller, RequestID: call.RequestID.New(time.Now()), Transport: "plugin",
		Capability: sibling.GetCapability(), Arguments: c.GetArguments(), Traceparent: b.trace,
	}
	b.mu.Lock()
	over := b.over
	if !over {
		parent.inFlight.Add(1)
		defer parent.inFlight.Add(-1)
		if b.made = true; req.Capability == parent.Capability {
			b.asked = append(b.asked, sibling.GetProvider())
		}
	}
	b.mu.Unlock()
	switch {
	case over:
		return refuseChild(call.Errorf(call.ProviderTimeout, "the parent call has ended"))
	case b.born.Add(1) > maxDescendants:
		req.Fault = call.Errorf(call.InvalidArgument, "one call may set off at most %d others", maxDescendants)
	case len(req.Arguments) > protocol.MaxArguments:
		req.Fault = call.Errorf(call.RequestTooLarge, "the arguments are over 1 MiB; send less")
	}
	left := time.Until(b.deadline)
	timeout := min(cmp.Or(protocol.Duration(c.GetTimeoutMs()), left), left)
	reply, err := parent.newRun(parent.snapshot, req, timeout, &family{b, sibling.GetProvider()}).answer()
	if err != nil {
		return refuseChild(err)
	}
	return &protocol.CallResponse{Result: reply.Result}
}

func refuseChild(err *call.Error) *protocol.CallResponse {
	return &protocol.CallResponse{Failure: &protocol.Failure{
		Code: string(err.Code), Message: []byte(err.Message), RetryAfterMs: protocol.Millis(time.Duration(err.RetryAfterSeconds) * time.Second),
	}}
}

// end stops further children, tells the parent whom failover need not ask
// again, and reports whether there were any. Those under way run to their end.
func (b *brood) end() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.over = true
	b.parent.asked = append(b.parent.asked, b.asked...)
	return b.made
}
