package connector

import (
	"context"
	"io"
	"sync"

	"github.com/caphost/caphost/sdk"
)

// A reply is copied several times on its way to the host, so a few large ones at
// once would pass a plugin's memory and end every tenant's calls. They take turns.
// No tenant gets all the places, since replies that stall keep theirs.
var tiers = []*tier{{from: 256 << 10, all: make(places, 18), each: 12}, {from: 2 << 20, all: make(places, 3), each: 2}}

type tier struct {
	from, each int
	all        places
	byTenant   sync.Map // to places
}

type places chan struct{}

// take keeps a place until ctx ends.
func (p places) take(ctx context.Context) error {
	select {
	case p <- struct{}{}:
		context.AfterFunc(ctx, func() { <-p })
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (t *tier) enter(ctx context.Context) error {
	own, _ := t.byTenant.LoadOrStore(sdk.Call(ctx).Tenant, make(places, t.each))
	if err := own.(places).take(ctx); err != nil {
		return err
	}
	return t.all.take(ctx)
}

// Paced reads one call's reply, and waits for a place each time that it outgrows a tier.
type Paced struct {
	ctx        context.Context
	from       io.Reader
	read, tier int
}

// Pace returns a reader whose places are given up when ctx, which is the call's, ends.
func Pace(ctx context.Context, from io.Reader) *Paced { return &Paced{ctx: ctx, from: from} }

// Dropped says that what has been read so far is no longer in memory.
func (p *Paced) Dropped() { p.read = 0 }

func (p *Paced) Read(to []byte) (int, error) {
	for ; p.tier < len(tiers) && p.read > tiers[p.tier].from; p.tier++ {
		if err := tiers[p.tier].enter(p.ctx); err != nil {
			return 0, err
		}
	}
	n, err := p.from.Read(to)
	p.read += n
	return n, err
}
