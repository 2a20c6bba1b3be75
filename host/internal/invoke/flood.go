package invoke

import (
	"context"
	"sync"
	"time"

	"github.com/caphost/caphost/host/internal/access"
	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/ledger"
)

// maxFloods bounds one tenant's sums in a second, since a caller can make up names.
const maxFloods = 64

// floods sums the refusals that a client can cause without limit, so that they
// cost one event a second rather than one write each.
type floods struct {
	mu   sync.Mutex
	sums map[string]map[floodKey]*flood // by tenant
}

// floodKey is all that the call log says of a sum. Beyond maxFloods, it says only the code.
type floodKey struct {
	code                         call.Code
	keyID, transport, capability string
	subject                      call.Subject
}

// flood takes its request id from its first call.
type flood struct {
	origin ledger.Origin
	count  int64
}

func (iv *Invoker) flood(req *Request, refusal *call.Error) {
	iv.watchers.Meter.Ended(call.Summary{Tenant: req.Tenant.Name, Capability: iv.Snapshot().known(req.Capability), Code: refusal.Code})
	f, key := &iv.floods, floodKey{refusal.Code, req.Credential(), req.Transport, call.Clean(req.Capability), req.Subject}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.sums[req.Tenant.Name] == nil {
		f.sums[req.Tenant.Name] = map[floodKey]*flood{}
	}
	sums := f.sums[req.Tenant.Name]
	if sums[key] == nil && len(sums) >= maxFloods {
		key, req = floodKey{code: refusal.Code}, &Request{Principal: access.Principal{Tenant: req.Tenant}, RequestID: req.RequestID, Trace: req.Trace}
	}
	if sums[key] == nil {
		sums[key] = &flood{origin: req.origin()}
	}
	sums[key].count++
	refusal.RequestID = req.RequestID
}

func (iv *Invoker) sumFloods(ctx context.Context) {
	for last := false; !last; {
		select {
		case <-ctx.Done():
			last = true // If it ends during a write, what came meanwhile still gets its turn.
		case <-time.After(time.Second):
		}
		iv.floods.mu.Lock()
		tenants := iv.floods.sums
		iv.floods.sums = map[string]map[floodKey]*flood{}
		iv.floods.mu.Unlock()
		var writing sync.WaitGroup
		for _, sums := range tenants {
			for key, f := range sums {
				writing.Go(func() {
					iv.note(f.origin, ledger.Facts{Capability: key.capability, ErrorCode: key.code, Count: f.count}, nil)
				})
			}
		}
		writing.Wait()
	}
}
