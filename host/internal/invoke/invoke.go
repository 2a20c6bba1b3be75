// Package invoke is the one path that every call takes, whatever its
// transport: rate, grants, arguments, invocation id, admission, claim, run,
// record.
//
// Start at Invoker.Invoke. run.go holds the steps in order, attempt.go is one
// provider's turn, and children.go serves a provider's calls to others.
package invoke

import (
	"context"
	"errors"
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
	Tenants     map[string]*Tenant
	Gates       map[string]*admission.Gate // by provider
	CallTimeout time.Duration
}

// Tenant is a tenant with its rate limiter.
type Tenant struct {
	access.Tenant
	Limiter *admission.Limiter
}

// Caller is someone who has been authenticated.
type Caller struct {
	Tenant *Tenant
	KeyID  string
}

// Request is one call.
type Request struct {
	Caller
	RequestID  string
	Transport  string
	Capability string
	// Arguments is the caller's JSON, unchecked.
	Arguments []byte
	// Traceparent is the caller's W3C trace context. One that is not valid is ignored.
	Traceparent string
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
	keys     *access.Keyring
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
func New(l *ledger.Ledger, keys *access.Keyring, log hclog.Logger, watchers Watchers) *Invoker {
	ctx, stop := context.WithCancel(context.Background())
	iv := &Invoker{ledger: l, keys: keys, log: log, cache: cache.New(cacheBytes), watchers: watchers, stop: stop}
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

// Authenticate finds whose key a secret is.
func (iv *Invoker) Authenticate(ctx context.Context, secret string) (Caller, *call.Error) {
	key, err := iv.keys.Check(ctx, secret)
	if err != nil && !errors.Is(err, access.ErrNoKey) {
		iv.log.Debug("a key could not be looked up", "error", err)
		return Caller{}, ledgerUnavailable()
	}
	if err == nil {
		// An admin key has no tenant, and nor has one whose tenant was removed.
		if tenant := iv.Snapshot().Tenants[key.Tenant]; tenant != nil {
			return Caller{tenant, key.ID}, nil
		}
	}
	iv.watchers.Meter.Unauthenticated()
	return Caller{}, call.Errorf(call.Unauthenticated, `send a tenant's key as "Authorization: Bearer zsk_…"; this one is missing, wrong, expired or revoked`)
}

// Invoke makes a call and returns what the ledger recorded of it. It takes no
// context: a call that has begun is finished whether or not its client waits.
func (iv *Invoker) Invoke(req Request) (Reply, *call.Error) {
	inFlight := iv.inFlight.Add(1)
	defer iv.inFlight.Add(-1)
	req.Traceparent = tracing.Parent(req.Traceparent)
	if wait, ok := req.Tenant.Limiter.Take(); !ok {
		return Reply{}, iv.flood(req, call.Errorf(call.RateLimited, "this tenant is over its rate; try again after retry_after_seconds").After(wait))
	}
	if inFlight > maxInFlight || iv.ledger.Waiting() > maxWaiting {
		return Reply{}, iv.flood(req, call.Errorf(call.Overloaded, "the host has more calls than it can carry; try again after retry_after_seconds").After(time.Second))
	}
	snapshot := iv.Snapshot()
	// A reload may have come while the request's body was read.
	if tenant := snapshot.Tenants[req.Tenant.Name]; tenant != nil {
		req.Tenant = tenant
	}
	return iv.newRun(snapshot, req, snapshot.CallTimeout, nil).answer()
}

func ledgerUnavailable() *call.Error {
	return call.Errorf(call.LedgerUnavailable, "the host cannot reach its ledger, so no provider ran; try again shortly")
}
