// Package invoke is the one path that every call takes, whatever its
// transport: rate, grants, arguments, invocation id, admission, claim, run,
// record.
//
// Start at Invoker.Invoke, and then read run.go downwards. The other files are
// what its steps use.
package invoke

import (
	"context"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/caphost/caphost/host/internal/access"
	"github.com/caphost/caphost/host/internal/admission"
	"github.com/caphost/caphost/host/internal/cache"
	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/catalog"
	"github.com/caphost/caphost/host/internal/ledger"
	"github.com/caphost/caphost/host/internal/tracing"
)

const (
	// maxInFlight bounds the host's memory when providers are slow.
	maxInFlight = 16384
	// maxWaiting is how many calls may wait for the ledger. Beyond it, taking
	// more would only make each wait longer.
	maxWaiting = 1024
	cacheBytes = 64 << 20
)

// Snapshot is all the configuration that a call reads. It is immutable; what
// it points to that counts calls is carried over from one to the next.
type Snapshot struct {
	Catalog     *catalog.Catalog
	Tenants     map[string]*access.Tenant
	Limiters    map[string]*admission.Limiter // by tenant
	CallTimeout time.Duration
}

// Request is one call.
type Request struct {
	access.Principal
	RequestID  string
	Transport  string
	Capability string
	// Arguments is the caller's JSON, unchecked.
	Arguments []byte
	// Trace is the caller's, unchecked.
	Trace tracing.Context
	// Fault, if set, is what the transport found wrong. The call is refused
	// with it, and logged like any other.
	Fault *call.Error
}

// Reply is a success.
type Reply struct {
	Execution call.Execution
	Result    []byte
}

// Invoker is safe for concurrent use.
type Invoker struct {
	ledger   *ledger.Ledger
	log      hclog.Logger
	cache    *cache.Cache
	snapshot atomic.Pointer[Snapshot]
	inFlight atomic.Int64
	floods   floods
	watchers Watchers

	stop    context.CancelFunc
	stopped sync.WaitGroup
}

// New returns an Invoker, which needs a Swap before its first call and a Close
// after its last.
func New(l *ledger.Ledger, log hclog.Logger, watchers Watchers) *Invoker {
	ctx, stop := context.WithCancel(context.Background())
	iv := &Invoker{ledger: l, log: log, cache: cache.New(cacheBytes), watchers: watchers, stop: stop}
	iv.floods.sums = map[string]map[floodKey]*flood{}
	iv.stopped.Go(func() { iv.sumFloods(ctx) })
	return iv
}

// Swap makes s the snapshot that later calls read.
func (iv *Invoker) Swap(s *Snapshot) { iv.snapshot.Store(s) }

// Snapshot returns the current snapshot, which is nil before the first Swap.
func (iv *Invoker) Snapshot() *Snapshot { return iv.snapshot.Load() }

// InFlight returns how many calls are under way, children included.
func (iv *Invoker) InFlight() int { return int(iv.inFlight.Load()) }

// Close records the floods that are still being summed.
func (iv *Invoker) Close() {
	iv.stop()
	iv.stopped.Wait()
	iv.cache.Close()
}

// Invoke makes a call and returns what the ledger recorded of it. It takes no
// context: a call that has begun is finished whether or not its client waits.
func (iv *Invoker) Invoke(req Request) (Reply, *call.Error) {
	inFlight := iv.inFlight.Add(1)
	defer iv.inFlight.Add(-1)
	snapshot := iv.Snapshot()
	req.Trace = req.Trace.Checked()
	// A reload may have come while the request's body was read.
	if tenant := snapshot.Tenants[req.Tenant.Name]; tenant != nil {
		req.Principal = req.Under(tenant)
		if wait, ok := snapshot.Limiters[tenant.Name].Take(); !ok {
			return Reply{}, iv.flood(req, call.Errorf(call.RateLimited, "this tenant is over its rate; "+resend).After(wait))
		}
	}
	if inFlight > maxInFlight || iv.ledger.Waiting() > maxWaiting {
		return Reply{}, iv.flood(req, call.Errorf(call.Overloaded, "the host has more calls than it can carry; "+resend).After(time.Second))
	}
	return iv.newRun(snapshot, req, snapshot.CallTimeout, nil).answer()
}

// resend is for floods, which are refused without asking the ledger, and so may be retries.
const resend = "send the same call again after retry_after_seconds, with the same invocation_id"

func (iv *Invoker) newRun(snapshot *Snapshot, req Request, timeout time.Duration, parent *family) *run {
	now := time.Now()
	r := &run{Invoker: iv, Request: req, snapshot: snapshot, parent: parent, started: now, deadline: now.Add(timeout)}
	if iv.watchers.Tracer != nil {
		r.span = iv.watchers.Tracer.Call(r.Trace, snapshot.known(r.Capability), r.RequestID, r.Transport)
		r.Trace = r.span.Context()
	}
	return r
}

// conclude is deferred. However a call has ended, it leaves nothing held, and
// sees that the call is logged and counted.
func (r *run) conclude(reply *Reply, err **call.Error) {
	if p := recover(); p != nil {
		r.log.Error("a call panicked", "request_id", r.RequestID, "panic", p, "stack", string(debug.Stack()))
		*reply, *err = Reply{}, call.Errorf(call.Internal, "the host failed; give its operator the request_id")
		if len(r.turns) > 0 && !r.turn().over {
			r.endTurn(r.turn(), *err)
		}
	}
	if r.release != nil {
		r.release()
	}
	if *err != nil {
		own := **err // Equal calls can share a failure.
		own.RequestID, *err = r.RequestID, &own
	}
	if !r.claimed {
		r.noteRefusal(reply, *err)
	}
	r.report(reply, *err)
}
