//go:build unix

package faults

import (
	"fmt"
	"slices"

	"github.com/caphost/caphost/host/internal/audit"
	"github.com/caphost/caphost/host/internal/call"
)

const (
	sentTwice      breach = "the upstream got two requests from one execution"
	doneTwice      breach = "an action that had an effect was sent again, with no repeat_of that named it"
	wrongEffect    breach = "an action's status differs from what the upstream did"
	unapproved     breach = "an action ran without an approval of its own arguments"
	approvalReused breach = "an approval ran twice"
	undocumented   breach = "a resolution or an approval is not in the call log once"
)

// intentOf returns what the client of an execution meant by it.
func (e *evidence) intentOf(executionID string) intent { return e.intents[e.invocations[executionID]] }

// checkUpstream goes by what clients meant and what the upstream did, and takes
// from the ledger only which invocation an execution belongs to.
func (e *evidence) checkUpstream() {
	acted := map[string]bool{}
	for o, requests := range e.requests {
		var latest string // the execution that last had an effect
		for i, r := range requests {
			meant := e.intentOf(r.executionID)
			switch {
			case slices.ContainsFunc(requests[:i], func(before request) bool { return before.executionID == r.executionID }):
				e.report(sentTwice, "%v: %v", o, requests)
			case meant.order != o:
				e.report(ranUnrecorded, "%v: %v, whose client meant %+v", o, r, meant)
			case meant.capability == guarded && r.fate != void && latest != "" && meant.repeatOf != latest:
				e.report(doneTwice, "%v: %s, with repeat_of %q, in %v", o, r.executionID, meant.repeatOf, requests)
			}
			if r.fate.acts() {
				latest, acted[r.executionID] = r.executionID, true
			}
		}
	}
	for inv, meant := range e.intents {
		if r := e.ledger[inv]; r != nil {
			x := r.Execution
			did, didNot := x.Status == call.Succeeded || x.Resolution.Outcome == call.Ran, x.Status == call.Failed || x.Resolution.Outcome == call.NotRun
			if did && !acted[x.ID] || didNot && acted[x.ID] {
				e.report(wrongEffect, "%+v, and the upstream got %v", x, e.requests[meant.order])
			}
		}
	}
}

// checkDecisions holds executions to what the approver and the operator decided.
func (e *evidence) checkDecisions() {
	type decision struct{ outcome, about string }
	logged := map[decision]int{}
	for _, entry := range e.log {
		switch entry.Status {
		case audit.Approval:
			logged[decision{entry.Outcome, entry.ApprovalID}]++
		case audit.Resolution:
			logged[decision{entry.Outcome, entry.ExecutionID}]++
		}
	}
	usedBy := map[string]string{}
	for inv, meant := range e.intents {
		r := e.ledger[inv]
		if r == nil {
			continue
		}
		x := r.Execution
		if found := x.Resolution.Outcome; found != "" && logged[decision{"resolved_" + string(found), x.ID}] != 1 {
			e.report(undocumented, "the resolution of %+v", x)
		}
		switch {
		case !meant.needsApproval():
		case e.approved[x.ApprovalID] != meant.order:
			e.report(unapproved, "%+v is %v, and its approval was for %v", x, meant.order, e.approved[x.ApprovalID])
		case usedBy[x.ApprovalID] != "":
			e.report(approvalReused, "%s ran as %s and %s", x.ApprovalID, usedBy[x.ApprovalID], x.ID)
		case logged[decision{"approval_approved", x.ApprovalID}] != 1:
			e.report(undocumented, "the approval of %+v", x)
		}
		usedBy[x.ApprovalID] = x.ID
	}
}

// justifies reports whether the execution that possible_duplicate named is in
// the ledger as it was told, and was a reason to refuse that invocation.
func (e *evidence) justifies(told call.Execution, refused invocation) bool {
	earlier, meant := e.invocations[told.ID], e.intents[refused]
	r := e.ledger[earlier]
	switch {
	case r == nil || earlier == refused || e.intents[earlier].order != meant.order:
		return false
	case told.Status == call.Running:
		return true
	}
	return describes(told, r) && told.Status != call.Failed && told.Resolution.Outcome != call.NotRun
}

func (e *evidence) actionSummary() string {
	statuses, requests, effects, byFaults := map[call.Status]int{}, 0, 0, 0
	fateOf := map[string]fate{}
	for _, all := range e.requests {
		for _, r := range all {
			if requests, fateOf[r.executionID] = requests+1, r.fate; r.fate.acts() {
				effects++
			}
		}
	}
	for inv := range e.intents {
		if r := e.ledger[inv]; r != nil {
			x := r.Execution
			if statuses[x.Status]++; x.Status == call.Unknown && !slices.Contains([]fate{failIdle, failActed, cutActed, silentActed}, fateOf[x.ID]) {
				byFaults++
			}
		}
	}
	return fmt.Sprintf("actions: %v, of which faults left %d unknown; the upstream got %d requests for %d orders, and acted on %d", statuses, byFaults, requests, len(e.requests), effects)
}
