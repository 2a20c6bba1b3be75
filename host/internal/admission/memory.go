package admission

import (
	"context"
	"maps"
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

	// A burst begins with firstWindow calls at once, and doubles every growEvery,
	// so that its first results can show what the rest will need.
	firstWindow = 8
	growEvery   = 60 * time.Millisecond
	// forgetAfter is how long a tenant must make no call for its habit to be forgotten.
	forgetAfter = time.Minute
)

type user struct{ tenant, capability string }

// habit is how a tenant uses a capability. No call says how large its result
// will be, so this is all there is to go by. It needs the gate's lock.
type habit struct {
	expected int
	// window has one holder, who gets half of its size.
	window      *budget.Pool
	size        int64
	grown, used time.Time
}

func (g *Gate) habit(of user) *habit {
	now := time.Now()
	if now.Sub(g.swept) > forgetAfter {
		g.swept = now
		maps.DeleteFunc(g.habits, func(_ user, h *habit) bool { return now.Sub(h.used) > forgetAfter && h.window.State().Used == 0 })
	}
	h := g.habits[of]
	if h == nil {
		h = &habit{window: budget.New(2*firstWindow, budget.Half), size: 2 * firstWindow}
		g.habits[of] = h
	}
	h.used = now
	return h
}

// SetMemory says how much the provider's process may use. Calls get three quarters of it.
func (g *Gate) SetMemory(bytes int64) { g.memory.Resize(bytes / 4 * 3) }

// Reservation is a call's share of its provider's memory. The zero value has none.
type Reservation struct{ place, bytes budget.Hold }

// Release gives it back.
func (r *Reservation) Release() {
	r.bytes.Release()
	r.place.Release()
}

// Reserve waits for a share of the process's memory, for a call with arguments
// of the given size and a result like the tenant's latest.
func (g *Gate) Reserve(ctx context.Context, wait time.Duration, tenant, capability string, arguments int) (r Reservation, refusal *call.Error) {
	g.mu.Lock()
	h := g.habit(user{tenant, capability})
	g.mu.Unlock()
	until, ok := time.Now().Add(wait), false
	for r.place, ok = h.window.Try(tenant, 1); !ok && ctx.Err() == nil && time.Now().Before(until); {
		g.grow(h)
		r.place, ok = h.window.Within(ctx, growEvery, tenant, 1)
	}
	g.mu.Lock()
	need := int64(callMemory + copies*(arguments+h.expected))
	g.mu.Unlock()
	if ok && !g.memory.Crowds(tenant, maxWaitingForMemory) {
		if r.bytes, ok = g.memory.Within(ctx, time.Until(until), tenant, need); ok {
			return r, nil
		}
	}
	r.Release()
	return r, call.Errorf(call.ProviderBusy, "this tenant's other calls are using its share of provider %q; try again after retry_after_seconds, or make fewer at once", g.name).After(time.Second)
}

func (g *Gate) grow(h *habit) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if h.grown.IsZero() {
		h.grown = time.Now()
	} else if time.Since(h.grown) >= growEvery && h.window.State().Used >= h.size/2 {
		h.size, h.grown = 2*h.size, time.Now()
		h.window.Resize(h.size)
	}
}

// Expect takes the size of a result. A large one counts at once, and is forgotten over the next few.
func (g *Gate) Expect(tenant, capability string, size int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	h := g.habit(user{tenant, capability})
	h.expected = min(max(size, h.expected/4*3), protocol.MaxResult)
}
