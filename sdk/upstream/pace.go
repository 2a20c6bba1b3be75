package upstream

import (
	"context"
	"io"
	"sync"
	"time"

	"github.com/caphost/caphost/sdk"
	"github.com/caphost/caphost/sdk/budget"
)

// linger is the longest that a large reply keeps its place once it has been read.
const linger = 2 * time.Second

// lingering has, by execution id, what gives up the place of each call's last reply.
var lingering sync.Map

// pace has a large reply wait its turn. Its place is kept after done, while the
// caller makes a result of it: until the call ends, or reads another reply.
func pace(ctx context.Context, body io.Reader) (_ io.Reader, done func()) {
	call := sdk.Call(ctx)
	if last, ok := lingering.LoadAndDelete(call.ExecutionID); ok {
		(*last.(*context.CancelFunc))()
	}
	ctx, leave := context.WithCancel(ctx)
	paced := budget.Pace(ctx, call.Tenant, body)
	return paced, func() {
		if !paced.Large() {
			leave()
			return
		}
		lingering.Store(call.ExecutionID, &leave)
		time.AfterFunc(linger, func() {
			leave()
			lingering.CompareAndDelete(call.ExecutionID, &leave)
		})
	}
}
