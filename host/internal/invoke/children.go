package invoke

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/caphost/caphost/host/internal/access"
	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/catalog"
	"github.com/caphost/caphost/host/internal/ledger"
	"github.com/caphost/caphost/sdk/protocol"
)

const (
	childTransport = "plugin"
	// maxGenerations is how deep children may go. A provider is never among
	// its own descendants either.
	maxGenerations = 4
	// maxDescendants bounds all that one client's call can set off.
	maxDescendants = 64
)

// children is the child calls of one provider's turn in one call.
type children struct {
	parent    *run
	turn      *turn
	siblings  []*protocol.Sibling
	ancestors []string      // providers, this one last
	born      *atomic.Int64 // shared by the whole tree
	deadline  time.Time

	mu    sync.Mutex
	over  bool
	made  bool
	asked []string // providers of the parent's own capability
}

// family is what a child knows of its place.
type family struct {
	*children
	// provider is the one that the child was asked of, or empty for any sibling.
	provider string
	// until is the latest that the child may end.
	until time.Time
}

// wanted ends when the parent is cancelled. f may be nil.
func (f *family) wanted() context.Context {
	if f == nil {
		return context.Background()
	}
	return f.parent.wanted
}

// repeatOf lets the children of a deliberate repeat be repeats too.
func (f *family) repeatOf() string {
	if f.parent.deliberate || f.parent.guard.RepeatOf == ledger.AnySuccess {
		return ledger.AnySuccess
	}
	return ""
}

func (f *family) executionID() string {
	if f == nil {
		return ""
	}
	return f.parent.record.Execution.ID
}

// mayCall keeps actions from a query, which may be run again.
func (c *children) mayCall(o *catalog.Offer) bool {
	return c.parent.action || o.Policy.Effect != call.Action
}

// narrow leaves the offers that the parent may call.
func (c *children) narrow(offers []*catalog.Offer) []*catalog.Offer {
	return slices.DeleteFunc(offers, func(o *catalog.Offer) bool {
		return !c.mayCall(o) || !slices.ContainsFunc(c.siblings, func(s *protocol.Sibling) bool {
			return s.GetCapability() == o.Name && s.GetProvider() == o.Provider.Name
		})
	})
}

// newChildren works out whom a turn's provider may call: those that the operator allows it, and
// that the caller could call itself.
func (r *run) newChildren(t *turn) *children {
	p := t.offer.Provider
	c := &children{parent: r, turn: t, ancestors: []string{p.Name}, born: new(atomic.Int64), deadline: time.Now().Add(t.timeout)}
	if r.parent != nil {
		c.ancestors, c.born = slices.Concat(r.parent.ancestors, c.ancestors), r.parent.born
	}
	if len(c.ancestors) > maxGenerations {
		return c
	}
	for _, offer := range r.snapshot.Catalog.Callable(p) {
		sibling := offer.Provider.Name
		if offer.Enabled && r.Grants().Allows(offer.Policy.Effect, offer.Name, sibling) && c.mayCall(offer) && !slices.Contains(c.ancestors, sibling) {
			c.siblings = append(c.siblings, &protocol.Sibling{Capability: offer.Name, Provider: sibling})
		}
	}
	return c
}

// call runs one child. It is the plugin that asks, so nothing is taken on trust.
func (c *children) call(child *protocol.SiblingCall) *protocol.CallResponse {
	parent, sibling := c.parent, child.GetSibling()
	req := Request{
		Principal: parent.Principal, RequestID: call.RequestID.New(time.Now()), Transport: childTransport,
		Capability: sibling.GetCapability(), Arguments: child.GetArguments(), Trace: c.turn.trace,
	}
	snapshot := parent.snapshot
	if parent.long { // Hours may have passed, in which a grant went or an approval came to be needed.
		snapshot = parent.Snapshot()
		req.Principal = req.Under(cmp.Or(snapshot.Tenants[req.Tenant.Name], &access.Tenant{Name: req.Tenant.Name}))
	}
	capability := snapshot.Catalog.Capability(req.Capability)
	acts := capability != nil && capability.Effect == call.Action
	c.mu.Lock()
	over := c.over
	if !over {
		parent.inFlight.Add(1)
		defer parent.inFlight.Add(-1)
		if acts { // Under the lock, so that a parent which ends now still counts it.
			c.turn.childActions.Add(1)
		}
		if c.made = true; req.Capability == parent.Capability {
			c.asked = append(c.asked, sibling.GetProvider())
		}
	}
	c.mu.Unlock()
	switch {
	case over:
		return refuseChild(call.Errorf(call.ProviderTimeout, "the parent call has ended"), false)
	case c.born.Add(1) > maxDescendants:
		req.Fault = call.Errorf(call.InvalidArgument, "one call may set off at most %d others", maxDescendants)
	case len(req.Arguments) > protocol.MaxArguments:
		req.Fault = call.Errorf(call.RequestTooLarge, "the arguments are over 1 MiB; send less")
	}
	left := time.Until(c.deadline)
	timeout := min(cmp.Or(protocol.Duration(child.GetTimeoutMs()), left), left)
	r := parent.newRun(snapshot, &req, &family{c, sibling.GetProvider(), time.Now().Add(timeout)})
	reply, err := r.answer()
	notRun := acts && err != nil && (!r.claimed || err.Execution != nil && err.Execution.Status == call.Failed)
	if notRun && (!r.claimed || !err.Execution.Partial) {
		c.turn.childActions.Add(-1)
	}
	if parent.childUnits.Add(reply.Execution.Usage.TotalUnits); r.claimed && err != nil && err.Execution != nil {
		parent.childUnits.Add(err.Execution.Usage.TotalUnits) // Its own children may have succeeded.
	}
	if err != nil && err.Approval.ID != "" {
		c.turn.unapproved.Store(err)
	}
	if err != nil {
		return refuseChild(err, notRun)
	}
	packed, err := parent.Whole(parent.wanted, req.Tenant.Name, reply.Result, reply.Large)
	if err != nil {
		return refuseChild(err, false)
	}
	result, _ := call.Unpack(packed) // Its attachments stay with its own execution.
	return &protocol.CallResponse{Result: result}
}

// refuseChild gives a plugin its child's error. notRun says of an action that it was not done.
func refuseChild(err *call.Error, notRun bool) *protocol.CallResponse {
	return &protocol.CallResponse{Failure: &protocol.Failure{
		Code: string(err.Code), Message: []byte(err.Message), RetryAfterMs: protocol.Millis(time.Duration(err.RetryAfterSeconds) * time.Second),
		Detail: err.Detail, NotRun: notRun,
	}}
}

// end stops further children, and takes those that were asked out of the
// parent's failover. Children that are under way run to their end.
func (c *children) end() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.over, c.turn.hadChildren = true, c.made
	c.parent.offers = slices.DeleteFunc(c.parent.offers, func(o *catalog.Offer) bool { return slices.Contains(c.asked, o.Provider.Name) })
}
