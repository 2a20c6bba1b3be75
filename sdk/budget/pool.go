// Package budget shares something scarce, bytes or places, among those who want
// it. The host and every plugin use the one rule of [Pool] for all of it.
//
// Provider authors do not need this package, and it has no stable API.
package budget

import (
	"container/list"
	"context"
	"slices"
	"sync"
	"time"
)

// Share is the most of a pool that one holder can have, when it is alone.
type Share int64

// The shares. Each is how many times what it leaves free a holder may have.
const (
	Half          Share = 1
	ThreeQuarters Share = 3
)

// Pool lends amounts to named holders. A holder gets more only while what it
// already has is within its Share of what would be left. So the pool is never
// full to one who has nothing, however much the others want, and it needs to
// know neither how many holders there are nor what they deserve.
//
// Each holder has a line of its own. What is given back goes first to the one
// who has least. A Pool is safe for concurrent use.
type Pool struct {
	share Share

	mu         sync.Mutex
	size, used int64
	holders    map[string]*holder
	lines      []*holder // those with a line, the least recently served first
	waiting    int
}

type holder struct {
	name string
	held int64
	line list.List // of *waiter
}

type waiter struct {
	amount  int64
	granted chan struct{}
}

// New returns a pool of the given size.
func New(size int64, share Share) *Pool {
	return &Pool{size: size, share: share, holders: map[string]*holder{}}
}

// Resize changes the size. What is held stays held.
func (p *Pool) Resize(size int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.size = size
	p.dispatch()
}

// Hold is an amount that was taken. The zero Hold has nothing.
type Hold struct {
	pool   *Pool
	holder *holder
	amount int64
}

// Release gives it back, and leaves h with nothing.
func (h *Hold) Release() {
	if p := h.pool; p != nil {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.used, h.holder.held, h.pool = p.used-h.amount, h.holder.held-h.amount, nil
		p.dispatch()
		p.forget(h.holder)
	}
}

// Try takes an amount if that needs no wait. An amount counts as at least one,
// and as at most half of the pool, so that any can be had.
func (p *Pool) Try(name string, amount int64) (Hold, bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	hold, ok := p.try(name, amount)
	if !ok {
		p.forget(hold.holder)
		return Hold{}, false
	}
	return hold, true
}

// Take is Try that waits in the holder's line until ctx ends.
func (p *Pool) Take(ctx context.Context, name string, amount int64) (Hold, error) {
	p.mu.Lock()
	hold, ok := p.try(name, amount)
	if ok {
		p.mu.Unlock()
		return hold, nil
	}
	h, w := hold.holder, &waiter{hold.amount, make(chan struct{})}
	place := h.line.PushBack(w)
	if p.waiting++; h.line.Len() == 1 {
		p.lines = append(p.lines, h)
	}
	p.mu.Unlock()

	select {
	case <-w.granted:
		return hold, nil
	case <-ctx.Done():
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	select {
	case <-w.granted:
		return hold, nil
	default:
	}
	h.line.Remove(place)
	if p.waiting--; h.line.Len() == 0 {
		p.lines = slices.DeleteFunc(p.lines, func(other *holder) bool { return other == h })
	}
	p.dispatch()
	p.forget(h)
	return Hold{}, ctx.Err()
}

// Within is Take that also gives up after a time, and reports whether it has the amount.
func (p *Pool) Within(ctx context.Context, wait time.Duration, name string, amount int64) (Hold, bool) {
	if hold, ok := p.Try(name, amount); ok {
		return hold, true
	}
	ctx, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	hold, err := p.Take(ctx, name, amount)
	return hold, err == nil
}

func (p *Pool) try(name string, amount int64) (Hold, bool) {
	h := p.holders[name]
	if h == nil {
		h = &holder{name: name}
		p.holders[name] = h
	}
	hold := Hold{p, h, max(min(amount, p.size/2), 1)}
	if h.line.Len() > 0 || !p.fits(h, hold.amount) {
		return hold, false
	}
	p.used, h.held = p.used+hold.amount, h.held+hold.amount
	return hold, true
}

func (p *Pool) fits(h *holder, amount int64) bool {
	left := p.size - p.used - amount
	return left >= 0 && h.held <= int64(p.share)*left || p.used == 0 // The pool may have shrunk.
}

func (p *Pool) dispatch() {
	for {
		next := -1
		for i, h := range p.lines {
			if (next < 0 || h.held < p.lines[next].held) && p.fits(h, h.line.Front().Value.(*waiter).amount) {
				if next = i; h.held == 0 {
					break
				}
			}
		}
		if next < 0 {
			return
		}
		h := p.lines[next]
		w := h.line.Remove(h.line.Front()).(*waiter)
		p.used, h.held, p.waiting = p.used+w.amount, h.held+w.amount, p.waiting-1
		if p.lines = slices.Delete(p.lines, next, next+1); h.line.Len() > 0 {
			p.lines = append(p.lines, h)
		}
		close(w.granted)
	}
}

func (p *Pool) forget(h *holder) {
	if h.held == 0 && h.line.Len() == 0 {
		delete(p.holders, h.name)
	}
}

// Crowds reports whether more than limit are waiting, and the holder has at
// least its part of them.
func (p *Pool) Crowds(name string, limit int) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.waiting <= limit {
		return false
	}
	h := p.holders[name]
	return h != nil && h.line.Len() >= p.waiting/len(p.lines)
}

// State is a pool at one moment.
type State struct {
	Size    int64 `json:"size"`
	Used    int64 `json:"used"`
	Waiting int   `json:"waiting"`
	// Largest is the holder that has most, if any has.
	Largest string `json:"largest,omitempty"`
}

// State returns the pool as it is now.
func (p *Pool) State() State {
	p.mu.Lock()
	defer p.mu.Unlock()
	s, most := State{Size: p.size, Used: p.used, Waiting: p.waiting}, int64(0)
	for _, h := range p.holders {
		if h.held > most {
			s.Largest, most = h.name, h.held
		}
	}
	return s
}
