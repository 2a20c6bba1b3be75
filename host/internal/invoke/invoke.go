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
	"github.com/caphost/caphost/host/internal/shares"
	"github.com/caphost/caphost/host/internal/tracing"
	"github.com/caphost/caphost/host/internal/upkeep"
	"github.com/caphost/caphost/sdk/budget"
)

const (
	// maxWaiting is how many calls may wait for a share of the ledger's next commit. Beyond it, taking more
	// would only make each wait longer, so those who have most of them are refused.
	maxWaiting = 1024
	cacheBytes = 64 << 20
)

// Store is what calls read and write beside the ledger's records.
type Store interface {
	Match(ctx context.Context, fingerprint string, window time.Duration) (ledger.Match, error)
	Arguments(ctx context.Context, executionID string) ([]byte, error)
	Approval(ctx context.Context, fingerprint string) (ledger.Approval, error)
	RequestApproval(ctx context.Context, a ledger.Approval) (ledger.Approval, error)

	Running(ctx context.Context) (askedToCancel map[string]bool, err error)
	AskToCancel(ctx context.Context, tenant, executionID string) error
	SetProgress(ctx context.Context, progress map[ledger.Claim]call.Progress) error
}

// Snapshot is all the configuration that a call reads. It is immutable; what
// it points to that counts calls is carried over from one to the next.
type Snapshot struct {
	Catalog     *catalog.Catalog
	Tenants     map[string]*access.Tenant
	Limiters    map[string]*admission.Limiter // by tenant
	CallTimeout time.Duration
	// Retention is how long the ledger keeps a result.
	Retention time.Duration
	// OlderHosts says that a host of an earlier release shares the ledger.
	OlderHosts bool
}

// Request is one call.
type Request struct {
	access.Principal
	// Client ends when the caller has gone. It may be nil.
	Client     context.Context
	RequestID  string
	Transport  string
	Capability string
	// Effect, if set, is the one that the capability must have.
	Effect call.Effect
	// Arguments is the caller's JSON, unchecked.
	Arguments []byte
	// Trace is the caller's, unchecked.
	Trace tracing.Context
	// IdempotencyKey may stand for an action's invocation id.
	IdempotencyKey string
	Wait           Wait
	// Fault, if set, is what the transport found wrong. The call is refused
	// with it, and logged like any other.
	Fault *call.Error
}

// Wait says how long a caller waits for a call's end, before it is answered with
// the running execution. The zero Wait is for as long as the call takes.
type Wait struct {
	// Never has it answered as soon as the claim is stored.
	Never bool
	// Long is for a long capability, and Action for any other action.
	Long, Action time.Duration
}

// Invoker is safe for concurrent use.
type Invoker struct {
	ledger   *ledger.Ledger
	store    Store
	log      hclog.Logger
	cache    *cache.Cache
	snapshot atomic.Pointer[Snapshot]
	inFlight atomic.Int64
	floods   floods
	pacer    pacer
	running  running
	watchers Watchers

	stopping chan struct{} // closed by Drain
	stop     context.CancelFunc
	stopped  sync.WaitGroup
}

// New returns an Invoker, which needs a Swap before its first call and a Close
// after its last.
func New(l *ledger.Ledger, store Store, log hclog.Logger, watchers Watchers) *Invoker {
	ctx, stop := context.WithCancel(context.Background())
	iv := &Invoker{ledger: l, store: store, log: log, cache: cache.New(cacheBytes), watchers: watchers, stop: stop, stopping: make(chan struct{})}
	iv.floods.sums, iv.pacer.next = map[string]map[floodKey]*flood{}, map[string]time.Time{}
	iv.running = running{here: map[string]*run{}, elsewhere: map[string]*watched{}, progress: map[ledger.Claim]call.Progress{}}
	iv.stopped.Go(func() { l.Upkeep.Every(ctx, upkeep.Follow, iv.follow) })
	iv.stopped.Go(func() { iv.sumFloods(ctx) })
	return iv
}

// Pools returns what tenants share.
func (iv *Invoker) Pools() *shares.Pools { return iv.ledger.Pools }

// Swap makes s the snapshot that later calls read.
func (iv *Invoker) Swap(s *Snapshot) { iv.snapshot.Store(s) }

// Snapshot returns the current snapshot, which is nil before the first Swap.
func (iv *Invoker) Snapshot() *Snapshot { return iv.snapshot.Load() }

// InFlight returns how many calls are under way, children included.
func (iv *Invoker) InFlight() int { return int(iv.inFlight.Load()) }

// Drain ends the waits for other hosts' executions, which would hold up a stop. Call it once.
func (iv *Invoker) Drain() { close(iv.stopping) }

// Close records the floods that are still being summed.
func (iv *Invoker) Close() {
	iv.stop()
	iv.stopped.Wait()
	iv.cache.Close()
}

// Invoke makes a call and returns what the ledger recorded of it. A call that
// has reached a provider is finished whether or not its client waits.
// Unless req.Wait is zero, the reply may be an execution that is still running.
func (iv *Invoker) Invoke(req *Request) (*Reply, *call.Error) {
	snapshot := iv.Snapshot()
	req.Trace = req.Trace.Checked()
	place, refusal := iv.letIn(snapshot, req)
	if refusal != nil {
		iv.flood(req, refusal)
		iv.pace(req)
		return new(Reply), refusal
	}
	r := iv.newRun(snapshot, req, nil)
	r.place = place
	reply, err := r.answer()
	if err != nil && !r.claimed {
		iv.pace(req)
	}
	return reply, err
}

// letIn applies the tenant's rate and its shares of the host.
func (iv *Invoker) letIn(snapshot *Snapshot, req *Request) (none budget.Hold, _ *call.Error) {
	// A reload may have come while the request's body was read.
	if tenant := snapshot.Tenants[req.Tenant.Name]; tenant != nil {
		req.Principal = req.Under(tenant)
		if wait, ok := snapshot.Limiters[tenant.Name].Take(); !ok {
			return none, call.Errorf(call.RateLimited, "this tenant is over its rate; "+call.Resend).After(wait)
		}
	}
	if refusal := iv.checkDisk(req.Tenant.Name, len(req.Arguments)); refusal != nil {
		return none, refusal
	}
	if !iv.Pools().Writes.Crowds(req.Tenant.Name, maxWaiting) {
		if place, ok := iv.Pools().Calls.Try(req.Tenant.Name, shares.CallPlaces(len(req.Arguments))); ok {
			return place, nil
		}
	}
	return none, call.Errorf(call.Overloaded, "the host has more of this tenant's calls than it can carry; "+call.Resend).After(time.Second)
}

// newRun counts a call as in flight, until it is concluded.
func (iv *Invoker) newRun(snapshot *Snapshot, req *Request, parent *family) *run {
	iv.inFlight.Add(1)
	r := &run{Invoker: iv, Request: *req, snapshot: snapshot, parent: parent, started: time.Now(), done: make(chan struct{})}
	// Nothing needs releasing unless it is cancelled: a parent's context goes with the parent.
	r.wanted, r.cancel = context.WithCancel(parent.wanted())
	if iv.watchers.Tracer != nil {
		r.span = iv.watchers.Tracer.Call(r.Trace, snapshot.known(r.Capability), r.RequestID, r.Transport)
		r.Trace = r.span.Context()
	}
	return r
}

// wait says how long the caller waits, if that may be less than the call takes.
func (r *run) wait() (wait time.Duration, limited bool) {
	switch {
	case r.Wait.Never:
		return 0, true
	case r.long:
		wait = r.Wait.Long
	case r.action:
		wait = r.Wait.Action
	}
	return wait, wait > 0 && r.started.Add(wait).Before(r.deadline)
}

func (r *run) stillRunning() *Reply { return &Reply{Execution: r.record.Execution} }

// await waits for a call that goes on by itself, and after the given time
// answers with its execution as the ledger has it.
func (r *run) await(running *Reply, wait time.Duration) (*Reply, *call.Error) {
	if wait == 0 {
		return running, nil
	}
	timeout := time.NewTimer(wait - time.Since(r.started))
	defer timeout.Stop()
	select {
	case <-r.done:
		return &r.reply, r.err
	case <-timeout.C:
	}
	if record, err := r.ledger.Find(r.Tenant.Name, running.Execution.ID); err == nil && record.Execution.Status == call.Running {
		running.Execution = record.Execution // It has the progress.
	}
	return running, nil
}

// survive is deferred, and turns a panic into an error.
func (r *run) survive(err **call.Error) {
	if p := recover(); p != nil {
		r.log.Error("a call panicked", "request_id", r.RequestID, "panic", p, "stack", string(debug.Stack()))
		*err = call.Errorf(call.Internal, "the host failed; give its operator the request_id")
		if len(r.turns) > 0 && !r.turn().over {
			r.endTurn(r.turn(), *err)
		}
	}
}

// conclude takes a call's answer. However it has ended, it leaves nothing held,
// and is logged and counted.
func (r *run) conclude(err *call.Error) {
	defer r.inFlight.Add(-1)
	defer r.place.Release()
	if r.release != nil {
		r.release()
		r.leave()
	}
	if err != nil {
		err = new(*err) // Equal calls can share a failure.
		err.RequestID = r.RequestID
	}
	if !r.claimed {
		r.noteRefusal(err)
	}
	r.report(err)
	r.err = err
	close(r.done)
}
