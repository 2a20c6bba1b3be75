package invoke

import (
	"maps"
	"runtime"
	"sync"
	"time"
)

const (
	// refusalsPerProcessor is how many a tenant gets in a second without delay.
	// They take about a tenth of the machine.
	refusalsPerProcessor = 1000
	maxHeld              = 3 * time.Second
)

// pacer spaces each tenant's refusals. A refusal costs a fifth of a call, so
// connections that ask again at once would leave little for any call.
type pacer struct {
	mu    sync.Mutex
	next  map[string]time.Time // by tenant
	swept time.Time
}

// delay returns how long a tenant's refusal is to be held. A second's worth may come at once.
func (p *pacer) delay(tenant string, perSecond int) time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := time.Now()
	if now.Sub(p.swept) > time.Minute {
		p.swept = now
		maps.DeleteFunc(p.next, func(_ string, at time.Time) bool { return now.Sub(at) > time.Second })
	}
	wait := min(max(p.next[tenant].Sub(now), -time.Second)+time.Second/time.Duration(perSecond), maxHeld)
	p.next[tenant] = now.Add(wait)
	return max(wait, 0)
}

// pace waits until a refusal may be sent.
func (iv *Invoker) pace(req *Request) {
	if wait := iv.pacer.delay(req.Tenant.Name, refusalsPerProcessor*runtime.GOMAXPROCS(0)); wait > 0 && req.Client != nil {
		select {
		case <-time.After(wait):
		case <-req.Client.Done():
		case <-iv.stopping:
		}
	}
}
