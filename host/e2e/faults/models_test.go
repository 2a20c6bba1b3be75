//go:build unix

package faults

import (
	"cmp"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/harness"
	"github.com/caphost/caphost/host/internal/harness/must"
)

// intent is what a client meant by an action's invocation.
type intent struct {
	order
	capability string
	repeatOf   string
}

func (i intent) needsApproval() bool {
	return i.capability == unguarded || i.tenant == supervised
}

// errand is an order that clients pursue as models do: with no care for ids,
// and for as long as they are not told that it is done.
type errand struct {
	*traffic
	order
	capability string
	fields     string
	// checked means that the operator will resolve it if it becomes unknown.
	checked bool
	ids     atomic.Int64
	// cleared is set once a client has heard that an unknown try did not run.
	cleared atomic.Bool
}

// act pursues the nth order. Each tenant has one with the same arguments.
func (tr *traffic) act(seed, n uint64, random *rand.Rand) {
	shared := rand.New(rand.NewPCG(seed, ^(n / 3)))
	e := &errand{traffic: tr, order: order{tenants[n%3], fmt.Sprint(n / 3)}, capability: guarded, checked: random.IntN(4) > 0}
	for range 3 {
		e.name += " " + string(fates[shared.IntN(len(fates))])
	}
	amount := 1
	if shared.IntN(5) == 0 {
		e.capability = unguarded
	}
	if shared.IntN(8) == 0 {
		amount = unreasonable
	}
	// Whether net/http sends a request again depends on its body and its Idempotency-Key.
	e.fields = fmt.Sprintf(`"order":%q,"amount":%d,"bare":%t,"keyed":%t`, e.name, amount, shared.IntN(2) == 0, shared.IntN(2) == 0)

	done := e.race("", random)
	if done != "" {
		tr.executions.Add(1)
	}
	for done != "" && e.capability == guarded && tr.ctx.Err() == nil && random.IntN(3) == 0 {
		done = e.race(done, random)
	}
}

// attempt is an action under one id.
type attempt struct {
	invocation
	fields   string
	repeatOf string
}

func (e *errand) fresh(repeatOf string, random *rand.Rand) attempt {
	number, _, _ := strings.Cut(e.name, " ")
	a := attempt{invocation{e.tenant, fmt.Sprintf("action-%s-%d", number, e.ids.Add(1))}, e.fields, repeatOf}
	if random.IntN(5) == 0 {
		a.fields += `,"provider":"west"`
	}
	if repeatOf != "" {
		a.fields += fmt.Sprintf(`,"repeat_of":%q`, repeatOf)
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	e.intents[a.invocation] = intent{e.order, e.capability, repeatOf}
	return a
}

// race has one client pursue the order, or two at once on different hosts. It
// returns an execution that did it, if either heard of one.
func (e *errand) race(repeatOf string, random *rand.Rand) (done string) {
	first, host := e.fresh(repeatOf, random), random.IntN(len(e.hosts))
	second := first
	switch kind := random.IntN(100); {
	case kind < 30:
		second = e.fresh(repeatOf, random)
	case kind < 45:
	case kind < 65:
		defer e.hangUp(first, e.hosts[host], random)()
		if random.IntN(2) == 0 {
			first = e.fresh(repeatOf, random)
		}
		fallthrough
	default:
		done, _ = e.pursue(first, random.IntN(len(e.hosts)), random)
		return done
	}
	var twins sync.WaitGroup
	var ends [2]string
	var opening [2]call.Code
	for i, a := range []attempt{first, second} {
		random := rand.New(rand.NewPCG(random.Uint64(), 0))
		twins.Go(func() { ends[i], opening[i] = e.pursue(a, (host+i)%len(e.hosts), random) })
	}
	twins.Wait()
	switch won := func(other call.Code) bool {
		return opening == [2]call.Code{"", other} || opening == [2]call.Code{other, ""}
	}; {
	case won(call.InvocationInProgress):
		e.tally.add(twinIDRefused)
	case won(call.PossibleDuplicate) && repeatOf == "":
		e.tally.add(twinOrderRefused)
	case won(call.PossibleDuplicate):
		e.tally.add(twinRepeat)
	}
	return cmp.Or(ends[0], ends[1])
}

// noAnswer stands for the code of a request that got no answer.
const noAnswer call.Code = "no answer"

// pursue sends an action, first to the given host, until it hears that it is
// done. It returns the execution that did it, if any, and its first answer's code.
func (e *errand) pursue(a attempt, host int, random *rand.Rand) (done string, opening call.Code) {
	opening = noAnswer
	for try := range 8 {
		if time.Sleep(time.Duration(try*random.IntN(150)) * time.Millisecond); try > 0 && e.ctx.Err() != nil {
			break
		}
		via := anyTransport(random)
		got, answered := e.send(harness.Client{Host: e.hosts[host], Key: e.keys[e.tenant]}, via, e.capability, a.invocation, a.fields)
		if answered {
			if e.count(a, via, got, try); try == 0 {
				opening = got.code
			}
		}
		freshID := random.IntN(2) == 0
		switch x := got.execution; {
		case got.code == call.QuotaExceeded, got.code == call.ApprovalDenied:
			return "", opening
		case x == nil, x.Status == call.Running:
		case x.Status == call.Succeeded, x.Resolution.Outcome == call.Ran:
			if done = x.ID; random.IntN(3) > 0 { // Otherwise it acts as if that answer was lost.
				return done, opening
			}
		case x.Status == call.Failed:
			freshID = true
		case x.Resolution.Outcome == call.NotRun:
			freshID = true
			e.cleared.Store(true)
		case !e.checked && try > 2:
			return "", opening
		case e.checked && random.IntN(3) > 0:
			e.resolve(e.order, x.ID)
			freshID = false
		}
		if host = random.IntN(len(e.hosts)); freshID {
			a = e.fresh(a.repeatOf, random)
		}
	}
	return done, opening
}

// count tallies what an answer shows to have happened.
func (e *errand) count(a attempt, via harness.Transport, got answer, try int) {
	x := got.execution
	ran := got.code == "" && !x.Replayed
	for what, happened := range map[exercise]bool{
		overHTTP:        ran && via == harness.HTTP,
		overMCP:         ran && via != harness.HTTP,
		replayed:        got.code == "" && x.Replayed,
		repeatAccepted:  ran && a.repeatOf != "",
		resumed:         ran && a.repeatOf == "" && e.capability == guarded && e.cleared.Load(),
		approvedGuarded: ran && x.ApprovalID != "" && e.capability == guarded,
		approvedBare:    ran && x.ApprovalID != "" && e.capability == unguarded,
		freshIDRefused:  got.code == call.PossibleDuplicate && try > 0,
		unknownRefused:  got.code == call.PossibleDuplicate && x != nil && x.Status == call.Unknown,
		denied:          got.code == call.ApprovalDenied,
	} {
		if happened {
			e.tally.add(what)
		}
	}
}

// hangUp sends an action, and closes its side of the connection without reading:
// once the upstream has the action, or sooner. The function that it returns
// waits until the host has let go too, so that no request outlives the traffic.
func (e *errand) hangUp(a attempt, h *harness.Host, random *rand.Rand) (wait func()) {
	hungUp, path, body := hungUpHTTP, "/v1/capabilities/"+e.capability, a.arguments(a.fields)
	if random.IntN(2) == 0 {
		hungUp, path, body = hungUpMCP, "/v1/mcp", fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":%q,"arguments":%s}}`, e.capability, body)
	}
	r := must.Get(http.NewRequest(http.MethodPost, h.URL()+path, strings.NewReader(body)))
	r.Header = http.Header{
		"Authorization": {"Bearer " + e.keys[e.tenant]}, "Content-Type": {"application/json"},
		"Accept": {"application/json, text/event-stream"}, "Mcp-Protocol-Version": {string(harness.MCP202511)},
	}
	conn, err := net.Dial("tcp", r.Host)
	if err != nil {
		return func() {}
	}
	before := e.upstream.count(e.order)
	_ = r.Write(conn) // A fault may have cut it first.
	for range random.IntN(100) {
		if time.Sleep(time.Millisecond); e.upstream.count(e.order) > before {
			e.tally.add(hungUp)
			break
		}
	}
	_ = conn.(*net.TCPConn).CloseWrite()
	return func() {
		_ = conn.SetReadDeadline(time.Now().Add(2 * time.Minute))
		_, _ = io.Copy(io.Discard, conn)
		_ = conn.Close()
	}
}
