// Package cache lets equal calls share one run of a provider: those that
// arrive while it is in flight, and those that come later while its result is
// fresh. Start at Cache.Join.
package cache

import (
	"sync"
	"time"

	"github.com/maypok86/otter/v2"

	"github.com/caphost/caphost/host/internal/call"
)

// overhead is roughly what an entry takes beside its result.
const overhead = 450

// Key is what makes two calls equal. Tenants never share, and nor do subjects.
type Key struct {
	Tenant  string
	Subject call.Subject
	// NarrowKey is a key with grants of its own, if they may decide what the provider's children return.
	NarrowKey string
	// Provider changes with the provider's program, settings and listing.
	Provider string
	// Credentials is the digest of the tenant's for that provider.
	Credentials string
	Capability  string
	Arguments   [32]byte
}

// Outcome is how a flight ended. The zero value means that its leader left for
// reasons of its own, and that followers should join again.
type Outcome struct {
	// A success has its Result, or else names a Large one.
	Result []byte
	Large  call.Large
	// Units is what the provider said that the result costs, if it did.
	Units *int64
	Err   *call.Error
	// Cause is the private reason for Err.
	Cause string
	// Ran is whether the provider was called.
	Ran bool
}

// Flight is one run that others may wait for.
type Flight struct {
	// Landed is closed once Outcome is set.
	Landed  chan struct{}
	Outcome Outcome
}

type entry struct {
	Outcome
	at  time.Time
	ttl time.Duration
}

// Cache is safe for concurrent use.
type Cache struct {
	results *otter.Cache[Key, entry]

	mu      sync.Mutex
	flights map[Key]*Flight
}

// New returns a cache that holds about maxBytes of results. Close it after use.
func New(maxBytes uint64) *Cache {
	return &Cache{flights: map[Key]*Flight{}, results: otter.Must(&otter.Options[Key, entry]{
		MaximumWeight:    maxBytes,
		Weigher:          func(_ Key, e entry) uint32 { return uint32(cap(e.Result) + overhead) },
		ExpiryCalculator: otter.ExpiryWritingFunc(func(e otter.Entry[Key, entry]) time.Duration { return e.Value.ttl }),
	})}
}

// Close stops the cache's upkeep.
func (c *Cache) Close() { c.results.StopAllGoroutines() }

// Join returns a success no older than ttl, or else a flight. A caller that
// leads the flight must Land it; others wait for it.
func (c *Cache) Join(key Key, ttl time.Duration) (kept *Outcome, flight *Flight, leads bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if e, ok := c.results.GetIfPresent(key); ok && time.Since(e.at) < ttl {
		return &e.Outcome, nil, false
	}
	if flight = c.flights[key]; flight == nil {
		flight, leads = &Flight{Landed: make(chan struct{})}, true
		c.flights[key] = flight
	}
	return nil, flight, leads
}

// Forget drops what is kept for key.
func (c *Cache) Forget(key Key) { c.results.Invalidate(key) }

// Land ends the flight for key, and keeps a result for ttl.
func (c *Cache) Land(key Key, ttl time.Duration, outcome Outcome) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if outcome.Result != nil || outcome.Large.Seq != 0 {
		c.results.Set(key, entry{outcome, time.Now(), ttl})
	}
	flight := c.flights[key]
	delete(c.flights, key)
	flight.Outcome = outcome
	close(flight.Landed)
}
