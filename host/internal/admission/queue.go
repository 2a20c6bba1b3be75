package admission

import (
	"maps"
	"slices"

	"github.com/caphost/caphost/host/internal/call"
)

// maxQueued bounds each tenant's line at a gate. A shared bound would let one
// tenant fill it.
const maxQueued = 256

// queue is a line for each tenant, served in turn.
type queue struct {
	lines  map[string][]*waiter
	turns  []string // the tenants that have a line, next first
	length int
}

type waiter struct {
	tenant   string
	circuit  *circuit
	answered chan struct{}
	pass     *Pass
	refusal  *call.Error
}

func (w *waiter) answer(pass *Pass, refusal *call.Error) {
	w.pass, w.refusal = pass, refusal
	close(w.answered)
}

func (q *queue) lengthFor(tenant string) int { return len(q.lines[tenant]) }

func (q *queue) push(tenant string, c *circuit) *waiter {
	if q.lines == nil {
		q.lines = map[string][]*waiter{}
	}
	if len(q.lines[tenant]) == 0 {
		q.turns = append(q.turns, tenant)
	}
	w := &waiter{tenant: tenant, circuit: c, answered: make(chan struct{})}
	q.lines[tenant] = append(q.lines[tenant], w)
	q.length++
	return w
}

func (q *queue) pop() *waiter {
	tenant := q.turns[0]
	line := q.lines[tenant]
	q.turns = q.turns[1:]
	if q.lines[tenant] = line[1:]; len(line) > 1 {
		q.turns = append(q.turns, tenant)
	} else {
		delete(q.lines, tenant)
	}
	q.length--
	return line[0]
}

// all returns every waiter.
func (q *queue) all() []*waiter { return slices.Concat(slices.Collect(maps.Values(q.lines))...) }

// remove reports whether w was still waiting.
func (q *queue) remove(w *waiter) bool {
	line := q.lines[w.tenant]
	i := slices.Index(line, w)
	if i < 0 {
		return false
	}
	if q.lines[w.tenant] = slices.Delete(line, i, i+1); len(line) == 1 {
		delete(q.lines, w.tenant)
		q.turns = slices.DeleteFunc(q.turns, func(tenant string) bool { return tenant == w.tenant })
	}
	q.length--
	return true
}
