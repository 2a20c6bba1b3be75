package invoke

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/disk"
	"github.com/caphost/caphost/host/internal/ledger"
	"github.com/caphost/caphost/sdk/budget"
	"github.com/caphost/caphost/sdk/protocol"
)

// A large result is in the host's memory only between its plugin and the store.
// From then on all that passes is its name: to the outcome, the cache and the
// transport, which streams it.

// roomLapses is how long a plugin has to use the room that it was given.
const roomLapses = 2 * time.Second

// awaitRoom waits until the host can take a result of that size, or the
// plugin's time is up.
func (r *run) awaitRoom(t *turn, size int) bool {
	t.offer.Provider.Gate.Expect(r.Tenant.Name, r.Capability, size)
	room, ok := r.ledger.Pools.Results.Try(r.Tenant.Name, int64(size))
	if t.heldUp = !ok; t.heldUp {
		wanted := r.wanted
		if r.action { // It has been done, so its result is worth having.
			wanted = context.Background()
		}
		room, ok = r.ledger.Pools.Results.Within(wanted, t.timeout-time.Since(t.handedOver), r.Tenant.Name, int64(size))
	}
	if ok {
		budget.Turn(r.Tenant.Name, size)
		t.freeRoom = sync.OnceFunc(room.Release)
		t.lapse = time.AfterFunc(roomLapses, t.freeRoom) // or a plugin that then sends nothing would hold up all others
	}
	return ok
}

// keep takes a turn's result. A large one goes into the store, unless that fails
// or an older host shares it: it is then settled as a small one is.
func (r *run) keep(t *turn, packed []byte) *call.Error {
	tenant := r.Tenant.Name
	if t.offer.Provider.Gate.Expect(tenant, r.Capability, len(packed)); len(packed) <= protocol.LargeResult {
		t.result = packed
		return nil
	}
	if t.lapse != nil && t.lapse.Stop() {
		defer t.freeRoom()
	} else { // It came unannounced, or late.
		room, _ := r.ledger.Pools.Results.Within(context.Background(), r.left(), tenant, int64(len(packed)))
		defer room.Release()
	}
	if r.ledger.Disk != nil {
		_ = r.ledger.Disk.Measure() // Upkeep reports it. Such results fill a disk between two of its turns.
	}
	if refusal := r.checkDisk(tenant, len(packed)); refusal != nil && !r.action {
		return about(t.offer.Provider, call.Overloaded, " answered, but the host's disk is nearly full, and has no room for this tenant's result; tell the operator")
	}
	if !r.snapshot.OlderHosts {
		var err error
		if t.large, err = r.ledger.PutLarge(tenant, packed); err == nil {
			return nil
		}
		r.log.Warn("a large result could not be stored apart", "request_id", r.RequestID, "error", err)
	}
	t.result = packed
	return nil
}

// checkDisk refuses a tenant that may not write so many more bytes.
func (iv *Invoker) checkDisk(tenant string, bytes int) *call.Error {
	switch err := iv.ledger.Disk.Check(tenant, int64(bytes)); {
	case errors.Is(err, disk.ErrShare):
		return call.Errorf(call.Overloaded, "the host's disk is nearly full, and this tenant has used its share of what was left; tell the operator, and "+call.Resend).After(time.Minute)
	case err != nil:
		return call.Errorf(call.LedgerUnavailable, "the host's disk is full, so this call reached no provider; tell the operator, and "+call.Resend).After(time.Minute)
	}
	return nil
}

// Reader returns what reads a tenant's large result, a piece at a time.
func (iv *Invoker) Reader(tenant string, result call.Large) func(context.Context, call.Part) ([]byte, error) {
	return func(ctx context.Context, part call.Part) ([]byte, error) {
		piece, err := iv.ledger.ReadLarge(ctx, tenant, result, part)
		if err != nil && ctx.Err() == nil && !errors.Is(err, ledger.ErrNotFound) { // Retention may take it at any time.
			iv.log.Warn("a large result could not be read", "error", err)
		}
		return piece, err
	}
}

// Whole returns a result with its attachments, wherever it is.
func (iv *Invoker) Whole(ctx context.Context, tenant string, small []byte, large call.Large) ([]byte, *call.Error) {
	if large.Seq == 0 {
		return small, nil
	}
	room, err := iv.ledger.Pools.Results.Take(ctx, tenant, large.Size)
	defer room.Release()
	var whole, piece []byte
	if err == nil {
		whole = make([]byte, 0, large.Size)
	}
	for read := iv.Reader(tenant, large); err == nil && int64(len(whole)) < large.Size; whole = append(whole, piece...) {
		piece, err = read(ctx, call.Part{From: int64(len(whole)), To: large.Size})
	}
	if err != nil {
		return nil, call.Errorf(call.LedgerUnavailable, "the call succeeded, but the host cannot read its result just now")
	}
	return whole, nil
}
