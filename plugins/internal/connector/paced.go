package connector

import (
	"context"
	"io"
)

// A reply is copied several times on its way to the host, so a few large ones at
// once would pass a plugin's memory and end every tenant's calls. They take turns.
var tiers = []struct {
	from   int
	places chan struct{}
}{{256 << 10, make(chan struct{}, 16)}, {2 << 20, make(chan struct{}, 2)}}

// Paced reads one call's reply, and waits for a place each time that it outgrows a tier.
type Paced struct {
	ctx        context.Context
	from       io.Reader
	read, tier int
}

// Pace returns a reader whose places are given up when ctx ends.
func Pace(ctx context.Context, from io.Reader) *Paced { return &Paced{ctx: ctx, from: from} }

// Dropped says that what has been read so far is no longer in memory.
func (p *Paced) Dropped() { p.read = 0 }

func (p *Paced) Read(to []byte) (int, error) {
	for ; p.tier < len(tiers) && p.read > tiers[p.tier].from; p.tier++ {
		places := tiers[p.tier].places
		select {
		case places <- struct{}{}:
			context.AfterFunc(p.ctx, func() { <-places })
		case <-p.ctx.Done():
			return 0, p.ctx.Err()
		}
	}
	n, err := p.from.Read(to)
	p.read += n
	return n, err
}
