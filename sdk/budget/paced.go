package budget

import (
	"context"
	"io"
	"sync"
	"time"
)

// An upstream's reply is copied several times on its way to the host, so a few
// large ones at once would pass a plugin's memory and end every tenant's calls.
// They take turns. Each size has places of its own, so that a reply which waits
// to grow never holds what it waits for.
var tiers = []struct {
	from   int
	places *Pool
}{{4 << 10, New(2048, Half)}, {32 << 10, New(384, Half)}, {256 << 10, New(24, Half)}, {2 << 20, New(4, Half)}}

// waits has the time at which each tenant's latest wait for a place ended.
var waits sync.Map

// HeldUp reports whether one of a tenant's replies has had to wait since the
// given time. A call that then ran out of time says nothing about its upstream.
func HeldUp(tenant string, since time.Time) bool {
	at, ok := waits.Load(tenant)
	return ok && at.(time.Time).After(since)
}

// Paced reads one reply, and waits for a place each time that it outgrows a tier.
type Paced struct {
	ctx        context.Context
	tenant     string
	from       io.Reader
	read, tier int
}

// Pace returns a reader whose places are given up when ctx ends.
func Pace(ctx context.Context, tenant string, from io.Reader) *Paced {
	return &Paced{ctx: ctx, tenant: tenant, from: from}
}

// Large reports whether it is beyond the first tier.
func (p *Paced) Large() bool { return p.tier > 1 }

// Dropped says that what has been read so far is no longer in memory.
func (p *Paced) Dropped() { p.read = 0 }

// Read fails with the context's error if that ends while it waits.
func (p *Paced) Read(to []byte) (int, error) {
	for ; p.tier < len(tiers) && p.read > tiers[p.tier].from; p.tier++ {
		places := tiers[p.tier].places
		hold, ok := places.Try(p.tenant, 1)
		if !ok {
			var err error
			hold, err = places.Take(p.ctx, p.tenant, 1)
			if waits.Store(p.tenant, time.Now()); err != nil {
				return 0, err
			}
		}
		context.AfterFunc(p.ctx, hold.Release)
		Turn(p.tenant, tiers[p.tier].from)
	}
	n, err := p.from.Read(to)
	p.read += n
	return n, err
}
