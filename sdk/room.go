package sdk

import (
	"context"

	"github.com/caphost/caphost/sdk/budget"
	"github.com/caphost/caphost/sdk/protocol"
)

// unasked is the largest result that is just sent. gRPC queues without limit, so
// thousands of larger ones would outrun its one writer and fill the process.
const unasked = protocol.MaxPart

// ready is the bytes of the large results that wait for the host to take them.
var ready = budget.New(176<<20, budget.ThreeQuarters)

// awaitRoom waits, once in a call, until the host has room for a large result.
// So only a few are encoded and on their way at once. A result that cannot
// even wait is dropped, which its tenant's other results are the cause of.
func awaitRoom(ctx context.Context, size int) error {
	call := callOf(ctx)
	r := call.reports
	if size <= unasked || r == nil || r.askForRoom == nil {
		return nil
	}
	hold, ok := ready.Try(call.request.GetTenant(), int64(size))
	if !ok {
		dropped := &Error{Kind: KindBusy, NoFault: true, Message: "this tenant has too many large results on their way"}
		if call.request.GetAction() { // Busy would say that it was not done.
			dropped.Kind = KindFailed
		}
		return dropped
	}
	defer hold.Release()
	r.mu.Lock()
	defer r.mu.Unlock()
	ask := r.askForRoom
	r.askForRoom = nil
	return ask(uint32(size))
}
