//go:build unix

package faults

import (
	"context"
	"encoding/json"
	"sync"
	"time"

	"github.com/caphost/caphost/host/internal/access"
	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/ledger"
)

// The approver and the operator use the store as the commands do. When a fault
// gets in their way they are asked again, so their errors are dropped.

var person = access.Actor{Transport: "cli"}

// unreasonable is the amount that the approver denies.
const unreasonable = 1000

// approve decides whatever waits, until the traffic stops.
func (tr *traffic) approve() {
	for ; tr.ctx.Err() == nil; time.Sleep(50 * time.Millisecond) {
		waiting, _ := tr.store.WaitingApprovals(context.Background(), "", 32)
		var deciding sync.WaitGroup
		for _, a := range waiting {
			deciding.Go(func() { tr.decide(a) })
		}
		deciding.Wait()
	}
}

func (tr *traffic) decide(a ledger.Approval) {
	var shown struct {
		Order  string
		Amount int
	}
	if err := json.Unmarshal(a.Arguments, &shown); err != nil {
		tr.t.Errorf("%v in the arguments of %+v", err, a)
	}
	decision := call.Denied
	if shown.Amount != unreasonable {
		decision = call.Approved
		tr.mu.Lock()
		tr.approved[a.ID] = order{a.Tenant, shown.Order} // first, since a commit that seems to fail may land
		tr.mu.Unlock()
	}
	_, _ = tr.store.Decide(context.Background(), a.ID, decision, "", person)
}

// resolve asks the upstream about an unknown action, and records what it says.
func (tr *traffic) resolve(o order, executionID string) {
	finding, done := call.NotRun, resolvedNotRun
	if tr.upstream.acted(o, executionID) {
		finding, done = call.Ran, resolvedRan
	}
	if _, err := tr.store.Resolve(context.Background(), executionID, finding, person); err == nil {
		tr.tally.add(done)
	}
}
