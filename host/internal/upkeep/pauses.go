package upkeep

import (
	"context"
	"sync"
	"time"
)

const (
	pulse = 200 * time.Millisecond
	// leastPause is beyond any delay of a host that is merely busy.
	leastPause = time.Second
)

// Pauses notices that this process did not run, as when it was stopped or its
// machine was moved. Every deadline has passed by then, and none of that is the
// fault of whoever was being waited for. The zero Pauses has seen none.
type Pauses struct {
	mu           sync.Mutex
	alive, ended time.Time
}

// Watch takes the pulse until ctx ends, and calls resumed after each pause.
func (p *Pauses) Watch(ctx context.Context, resumed func(time.Duration)) {
	for tick := time.Tick(pulse); ; {
		p.mu.Lock()
		last, now := p.alive, time.Now()
		paused := p.overdue()
		if p.alive = now; paused {
			p.ended = now
		}
		p.mu.Unlock()
		if paused {
			resumed(now.Sub(last))
		}
		select {
		case <-ctx.Done():
			return
		case <-tick:
		}
	}
}

func (p *Pauses) overdue() bool { return !p.alive.IsZero() && time.Since(p.alive) > pulse+leastPause }

// Since reports whether there has been a pause since t, even one that Watch has yet to see.
func (p *Pauses) Since(t time.Time) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.ended.After(t) || p.overdue()
}
