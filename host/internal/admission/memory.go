package admission

import (
	"context"
	"time"

	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/sdk/budget"
	"github.com/caphost/caphost/sdk/protocol"
)

const (
	// callMemory is about what a plugin needs for a small call that waits for its upstream.
	callMemory = 48 << 10
	// copies is how many times it holds a call's arguments and its result.
	copies = 4
	// maxWaitingForMemory is how many calls may wait before those who have most of them are refused.
	maxWaitingForMemory = 1024
)

type user struct{ tenant, capability string }

// SetMemory says how much the provider's process may use. Calls get three quarters of it.
func (g *Gate) SetMemory(bytes int64) { g.memory.Resize(bytes / 4 * 3) }

// Reserve waits for a share of the process's memory, for a call with arguments
// of the given size and a result like the tenant's latest.
func (g *Gate) Reserve(ctx context.Context, wait time.Duration, tenant, capability string, arguments int) (budget.Hold, *call.Error) {
	g.mu.Lock()
	need := int64(callMemory + copies*(arguments+g.expected[user{tenant, capability}]))
	g.mu.Unlock()
	if !g.memory.Crowds(tenant, maxWaitingForMemory) {
		if hold, ok := g.memory.Within(ctx, wait, tenant, need); ok {
			return hold, nil
		}
	}
	return budget.Hold{}, call.Errorf(call.ProviderBusy, "this tenant's other calls are using its share of provider %q; try again after retry_after_seconds, or make fewer at once", g.name).After(time.Second)
}

// Expect takes the size of a result, since no call says that in advance. A large
// one counts at once, and is forgotten over the next few.
func (g *Gate) Expect(tenant, capability string, size int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	key := user{tenant, capability}
	if size = min(max(size, g.expected[key]/4*3), protocol.MaxResult); size > callMemory/copies {
		g.expected[key] = size
	} else {
		delete(g.expected, key)
	}
}
