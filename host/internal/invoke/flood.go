package invoke

import (
	"context"
	"sync"
	"time"

	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/ledger"
)

// floods sums the refusals that a client can cause without limit, so that they
// cost one event a second rather than one write each.
type floods struct {
	mu   sync.Mutex
	sums map[floodKey]*flood
}

type floodKey struct {
	tenant string
	code   call.Code
}

// flood is described by its first call.
type flood struct {
	origin     ledger.Origin
	capability string
	count      int64
}

func (iv *Invoker) flood(req Request, refusal *call.Error) *call.Error {
	iv.watchers.Meter.Ended(call.Summary{Tenant: req.Tenant.Name, Capability: iv.Snapshot().known(req.Capability), Code: refusal.Code})
	f, key := &iv.floods, floodKey{req.Tenant.Name, refusal.Code}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.sums == nil {
		f.sums = map[floodKey]*flood{}
	}
	if f.sums[key] == nil {
		f.sums[key] = &flood{origin: req.origin(), capability: call.Clean(req.Capability)}
	}
	f.sums[key].count++
	refusal.RequestID = req.RequestID
	return refusal
}

func (iv *Invoker) sumFloods(ctx context.Context) {
	for ctx.Err() == nil {
		select {
		case <-ctx.Done():
		case <-time.After(time.Second):
		}
		iv.floods.mu.Lock()
		sums := iv.floods.sums
		iv.floods.sums = nil
		iv.floods.mu.Unlock()
		var writing sync.WaitGroup
		for key, f := range sums {
			writing.Go(func() { iv.note(f.origin, ledger.Facts{Capability: f.capability, ErrorCode: key.code, Count: f.count}) })
		}
		writing.Wait()
	}
}

// note records calls that made no execution: in the ledger, or else in the log.
func (iv *Invoker) note(origin ledger.Origin, facts ledger.Facts) {
	// Offering this refusal to the ledger would only make the client wait twice.
	if facts.ErrorCode == call.LedgerUnavailable || iv.ledger.Note(ledger.NewEvent(ledger.TypeRefused, time.Now(), origin, facts)) != nil {
		iv.log.Warn("refused a call while the ledger is away", "request_id", origin.RequestID, "tenant", origin.Tenant,
			"capability", facts.Capability, "error_code", facts.ErrorCode, "count", facts.Count)
	}
}

func (req *Request) origin() ledger.Origin {
	return ledger.Origin{Tenant: req.Tenant.Name, RequestID: req.RequestID, KeyID: req.KeyID, Transport: req.Transport, Traceparent: req.Traceparent}
}
