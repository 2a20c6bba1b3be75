//go:build unix

package faults

import (
	"io"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

// order is what a user wants done, under however many ids it is sent.
type order struct {
	tenant string
	// name is a number, and then the fate of each request for it in turn.
	name string
}

// fate is what the upstream does with a request.
type fate string

const (
	accept      fate = "accept"
	delay       fate = "delay"
	reject      fate = "reject"
	forbid      fate = "forbid" // A query would fail over after this.
	failIdle    fate = "500-before-acting"
	failActed   fate = "500-after-acting"
	cutActed    fate = "cut-after-acting"
	silentActed fate = "silent-after-acting"
	// void is for a request that comes after the operator has looked for it.
	void fate = "void"
)

// fates gives each its share of 100. The failures are few enough that circuits mostly stay closed.
var fates = slices.Concat(
	slices.Repeat([]fate{accept}, 25), slices.Repeat([]fate{delay}, 50), slices.Repeat([]fate{reject}, 6), slices.Repeat([]fate{silentActed}, 3),
	slices.Repeat([]fate{forbid, failIdle, failActed, cutActed}, 4))

func (f fate) acts() bool { return f != reject && f != forbid && f != failIdle && f != void }

// request is one that the upstream got.
type request struct {
	run
	fate fate
}

// upstream is the service that actions change. It knows nothing of ids, so
// whatever it is sent twice it does twice.
type upstream struct {
	url   string
	tally *tally

	mu       sync.Mutex
	requests map[order][]request
	voided   map[string]bool // by execution id
}

func startUpstream(t *testing.T, tally *tally) *upstream {
	u := &upstream{tally: tally, requests: map[order][]request{}, voided: map[string]bool{}}
	server := httptest.NewServer(u)
	t.Cleanup(server.Close)
	u.url = server.URL
	return u
}

func (u *upstream) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	fate := u.receive(order{query.Get("tenant"), query.Get("order")}, run{query.Get("provider"), query.Get("execution")})
	_, _ = io.Copy(io.Discard, r.Body) // Only then does the server notice a hang-up.
	switch fate {
	case delay:
		time.Sleep(rand.N(300 * time.Millisecond))
	case reject, void:
		w.WriteHeader(http.StatusUnprocessableEntity)
	case forbid:
		w.WriteHeader(http.StatusForbidden)
	case failIdle, failActed:
		w.WriteHeader(http.StatusInternalServerError)
	case cutActed:
		panic(http.ErrAbortHandler)
	case silentActed:
		<-r.Context().Done()
	}
}

func (u *upstream) receive(o order, by run) fate {
	u.mu.Lock()
	defer u.mu.Unlock()
	next := accept
	if script, n := strings.Fields(o.name)[1:], len(u.requests[o]); u.voided[by.executionID] {
		next = void
	} else if n < len(script) {
		next = fate(script[n])
	}
	u.requests[o] = append(u.requests[o], request{by, next})
	u.tally.add(next.exercise())
	u.tally.add(sentBy(by.provider))
	return next
}

// count returns how many requests for an order have arrived.
func (u *upstream) count(o order) int {
	u.mu.Lock()
	defer u.mu.Unlock()
	return len(u.requests[o])
}

// acted reports whether an execution had an effect, and sees that the answer
// stays true: a paused host or plugin may still hold a request that is unknown.
func (u *upstream) acted(o order, executionID string) bool {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.voided[executionID] = true
	return slices.ContainsFunc(u.requests[o], func(r request) bool { return r.executionID == executionID && r.fate.acts() })
}

// seen returns every request, in the order of arrival.
func (u *upstream) seen() map[order][]request {
	u.mu.Lock()
	defer u.mu.Unlock()
	return maps.Clone(u.requests)
}
