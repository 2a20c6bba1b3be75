//go:build unix

package faults

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/harness"
)

// maxClients is enough that those stuck on a paused host do not silence the rest.
const maxClients = 400

// invocation names a call, however often it is sent.
type invocation struct{ tenant, id string }

// arguments returns a call's object, with the id before the given fields.
func (inv invocation) arguments(fields string) string {
	return fmt.Sprintf(`{"invocation_id":%q,%s}`, inv.id, fields)
}

// answer is what a client was told.
type answer struct {
	invocation
	requestID string
	code      call.Code
	execution *call.Execution
	result    string
}

// traffic is clients that send, repeat and retry calls to random hosts.
type traffic struct {
	*site
	ctx        context.Context
	stop       func()
	executions atomic.Int64
	unanswered atomic.Int64

	mu      sync.Mutex
	answers []answer
	intents map[invocation]intent
	// approved holds what the approver was shown, by approval id.
	approved map[string]order
}

func (s *site) newTraffic(ctx context.Context) *traffic {
	return &traffic{site: s, ctx: ctx, intents: map[invocation]intent{}, approved: map[string]order{}}
}

func (s *site) startTraffic(seed uint64, perSecond int) *traffic {
	ctx, cancel := context.WithCancel(context.Background())
	tr := s.newTraffic(ctx)
	var clients sync.WaitGroup
	tr.stop = func() {
		cancel()
		clients.Wait()
	}
	s.t.Cleanup(tr.stop)
	clients.Go(tr.approve)
	const burst = 8 // so that writes are committed in groups
	pace, free := rate.NewLimiter(rate.Limit(perSecond), burst), make(chan struct{}, maxClients)
	clients.Go(func() {
		for n := uint64(0); ctx.Err() == nil; n++ {
			if n%burst == 0 {
				_ = pace.WaitN(ctx, burst)
			}
			free <- struct{}{}
			clients.Go(func() {
				defer func() { <-free }()
				if random := rand.New(rand.NewPCG(seed, n+1)); n/3%4 == 0 {
					tr.act(seed, n, random)
				} else {
					tr.query(n, random)
				}
			})
		}
	})
	return tr
}

func (tr *traffic) executed() int { return int(tr.executions.Load()) }

// await returns once so many calls have become executions.
func (tr *traffic) await(calls int) {
	tr.t.Helper()
	for last, changed := 0, time.Now(); tr.executed() < calls; time.Sleep(10 * time.Millisecond) {
		if now := tr.executed(); now != last {
			last, changed = now, time.Now()
		} else if time.Since(changed) > time.Minute {
			tr.t.Fatal("service did not resume")
		}
	}
}

// query makes one call, in one of the ways in which clients repeat themselves.
func (tr *traffic) query(n uint64, random *rand.Rand) {
	inv := invocation{tenants[n%3], fmt.Sprint("call-", n/3)} // Tenants use the same ids.
	fields := fmt.Sprintf(`"text":"%s of %s"`, inv.id, inv.tenant)
	switch kind := random.IntN(100); {
	case kind < 30: // These are what a fault finds in flight.
		fields += fmt.Sprintf(`,"do":"sleep","millis":%d`, random.IntN(200))
	case kind < 40:
		fields += fmt.Sprintf(`,"do":"first:not_covered sleep","millis":%d`, random.IntN(50))
	case kind < 43:
		fields += `,"do":"first:fail"`
	case kind < 45:
		fields += `,"do":"fail","provider":"second"`
	case kind < 50:
		fields += `,"do":"parent:children sleep","millis":20,"provider":"parent"`
	case kind < 55:
		fields = fmt.Sprintf(`"text":"%d","provider":"cached"`, random.IntN(3))
	}
	var copies sync.WaitGroup
	var executed atomic.Bool
	send := func(after time.Duration, fields string) {
		random := rand.New(rand.NewPCG(random.Uint64(), 0))
		copies.Go(func() {
			if time.Sleep(after); tr.insist(inv, fields, random) && !executed.Swap(true) {
				tr.executions.Add(1)
			}
		})
	}
	send(0, fields)
	switch kind := random.IntN(100); {
	case kind < 12:
		send(0, fields)
	case kind < 24:
		send(time.Duration(random.IntN(1000))*time.Millisecond, fields)
	case kind < 27:
		send(0, `"text":"something else"`)
	}
	copies.Wait()
}

// insist sends a call until it is told of a final execution, and reports whether it was.
func (tr *traffic) insist(inv invocation, fields string, random *rand.Rand) bool {
	for try := range 8 {
		if time.Sleep(time.Duration(try*random.IntN(150)) * time.Millisecond); try > 0 && tr.ctx.Err() != nil {
			break
		}
		client := harness.Client{Host: tr.hosts[random.IntN(len(tr.hosts))], Key: tr.keys[inv.tenant]}
		a, ok := tr.send(client, anyTransport(random), "echo", inv, fields)
		if ok && a.execution != nil && a.execution.Status != call.Running {
			return true
		}
		if a.code == call.QuotaExceeded {
			break
		}
	}
	return false
}

// anyTransport returns HTTP as often as all versions of MCP together.
func anyTransport(random *rand.Rand) harness.Transport {
	if random.IntN(2) == 0 {
		return harness.HTTP
	}
	return harness.Transports[1+random.IntN(len(harness.Transports)-1)]
}

func (tr *traffic) send(client harness.Client, via harness.Transport, capability string, inv invocation, fields string) (a answer, answered bool) {
	got, err := client.Try(via, capability, inv.arguments(fields))
	if err != nil && len(got.Body) > 0 && got.Body[len(got.Body)-1] == '}' {
		tr.t.Errorf("%v got a malformed answer: %v", inv, err)
	}
	if err != nil {
		tr.unanswered.Add(1)
		return a, false
	}
	a = answer{inv, got.RequestID, got.Code, got.Execution, string(got.Result)}
	tr.mu.Lock()
	defer tr.mu.Unlock()
	tr.answers = append(tr.answers, a)
	return a, true
}
