//go:build unix

package faults

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"sync"
	"time"

	"github.com/caphost/caphost/host/internal/audit"
	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/harness/must"
	"github.com/caphost/caphost/host/internal/ledger"
	"github.com/caphost/caphost/host/internal/usage"
)

// breach is a way for a guarantee to fail.
type breach string

const (
	ranTwice      breach = "an invocation ran twice"
	ranUnrecorded breach = "a provider ran without a record"
	neverRan      breach = "the ledger has a success that no provider ran"
	wrongAnswer   breach = "an answer differs from the ledger"
	leftRunning   breach = "an execution was left running"
	wrongUsage    breach = "usage differs from the ledger"
	wrongQuota    breach = "a quota's counter differs from the ledger, or is over its limit"
	wrongLog      breach = "the call log differs from the ledger"
	unlogged      breach = "a refusal is in neither the call log nor a host's log"
	brokenChain   breach = "the chain does not verify"
)

// run is a line of a provider's own journal, or a request that the upstream got.
type run struct{ provider, executionID string }

// evidence is all that is known once the site is calm.
type evidence struct {
	answers []answer
	runs    map[invocation][]run
	ledger  map[invocation]*ledger.Record
	usage   []usage.Row
	quotas  map[string]int64 // the metered tenant's counters, by period
	log     []audit.Entry
	hostLog map[string]bool // the requests that hosts logged as refused
	chain   error

	invocations map[string]invocation // by execution id
	intents     map[invocation]intent
	requests    map[order][]request
	approved    map[string]order

	breaches map[breach][]string
}

var refusedInHostLog = regexp.MustCompile(`refused a call.*request_id=(\w+)`)

func (tr *traffic) gather() *evidence {
	s, ctx := tr.site, tr.t.Context()
	e := &evidence{
		answers: tr.answers, runs: map[invocation][]run{}, ledger: map[invocation]*ledger.Record{}, quotas: map[string]int64{}, hostLog: map[string]bool{},
		usage:       must.Get(s.store.Usage(ctx, usage.Filter{})),
		invocations: map[string]invocation{}, intents: tr.intents, requests: s.upstream.seen(), approved: tr.approved,
	}
	for _, h := range s.hosts {
		for _, provider := range providers {
			for _, r := range h.Journal(provider) {
				inv := invocation{r.Tenant, r.InvocationID}
				e.runs[inv] = append(e.runs[inv], run{provider, r.ExecutionID})
			}
		}
		for _, match := range refusedInHostLog.FindAllStringSubmatch(h.Log(), -1) {
			e.hostLog[match[1]] = true
		}
	}
	var readers sync.WaitGroup
	records := make([][]*ledger.Record, len(tenants))
	for i, tenant := range tenants {
		readers.Go(func() {
			for _, x := range must.Get(s.store.Executions(ctx, call.Filter{Tenant: tenant, Limit: 1 << 30})) {
				records[i] = append(records[i], must.Get(s.store.Record(ctx, tenant, x.ID)))
			}
		})
	}
	readers.Wait()
	for _, r := range slices.Concat(records...) {
		inv := invocation{r.Tenant, r.Execution.InvocationID}
		e.ledger[inv], e.invocations[r.Execution.ID] = r, inv
		if _, known := e.quotas[r.Period]; !known && r.Period != "" {
			e.quotas[r.Period] = must.Get(s.store.QuotaUsed(ctx, r.Tenant, r.Period))
		}
	}
	for o, requests := range e.requests {
		for _, r := range requests {
			inv := cmp.Or(e.invocations[r.executionID], invocation{o.tenant, r.executionID})
			e.runs[inv] = append(e.runs[inv], r.run)
		}
	}
	must.Get(s.store.Chain(ctx, func(l audit.Link) error {
		e.log = append(e.log, l.Entry)
		return nil
	}))
	_, e.chain = audit.Verify(ctx, s.store)
	return e
}

func (e *evidence) report(b breach, format string, args ...any) {
	e.breaches[b] = append(e.breaches[b], fmt.Sprintf(format, args...))
}

// check returns each kind of breach that the evidence shows, with its cases.
func (e *evidence) check() map[breach][]string {
	e.breaches = map[breach][]string{}
	e.checkRuns()
	e.checkAnswers()
	e.checkTotals()
	e.checkLog()
	e.checkUpstream()
	e.checkDecisions()
	return e.breaches
}

// turns returns how each provider's turn in an execution ended.
func turns(x *call.Execution) map[string]string {
	outcomes := map[string]string{x.Provider: cmp.Or(string(x.ErrorCode), string(x.Status))}
	for _, a := range x.Attempts {
		outcomes[a.Provider] = a.Outcome
	}
	return outcomes
}

func (e *evidence) checkRuns() {
	for inv, runs := range e.runs {
		var recorded map[string]string
		r := e.ledger[inv]
		if r != nil {
			recorded = turns(&r.Execution)
		}
		decisive := 0 // Failover may run others, but only after they have said no.
		for i, this := range runs {
			if r == nil || r.Execution.ID != this.executionID || recorded[this.provider] == "" || r.Execution.Cached && this.provider == r.Execution.Provider {
				e.report(ranUnrecorded, "%v ran as %v, and the ledger has %+v", inv, this, r)
			}
			if outcome := recorded[this.provider]; outcome == string(call.Succeeded) || outcome == string(call.OutcomeUnknown) {
				decisive++
			}
			if decisive > 1 || slices.Contains(runs[:i], this) || this.executionID != runs[0].executionID {
				e.report(ranTwice, "%v ran as %v", inv, runs)
			}
		}
	}
	for inv, r := range e.ledger {
		switch x := r.Execution; {
		case x.Status == call.Running:
			e.report(leftRunning, "%+v", r)
		case x.Status == call.Succeeded && !x.Cached && !slices.Contains(e.runs[inv], run{x.Provider, x.ID}):
			e.report(neverRan, "%+v", r)
		}
	}
}

var (
	refusals = []call.Code{call.LedgerUnavailable, call.ProviderUnavailable, call.ProviderBusy, call.ProviderTimeout, call.QuotaExceeded, call.Overloaded}
	// The last is for a tenant with too many approvals waiting.
	approvalRefusals = []call.Code{call.ApprovalRequired, call.ApprovalDenied, call.RateLimited}
)

func (e *evidence) checkAnswers() {
	for _, a := range e.answers {
		if r := e.ledger[a.invocation]; !e.matches(a, r) {
			e.report(wrongAnswer, "%v was told %q with %+v and %s in %s, and the ledger has %+v", a.invocation, a.code, a.execution, a.result, a.requestID, r)
		}
	}
}

func (e *evidence) matches(a answer, r *ledger.Record) bool {
	own := r != nil && r.RequestID == a.requestID
	switch {
	case slices.Contains(approvalRefusals, a.code):
		return !own && a.execution == nil && e.intents[a.invocation].needsApproval()
	case a.code == call.PossibleDuplicate:
		return !own && a.execution != nil && e.justifies(*a.execution, a.invocation)
	case a.execution == nil:
		// A claim whose commit was in doubt may be there, but must have run nothing.
		return slices.Contains(refusals, a.code) && (!own || a.code == call.LedgerUnavailable && r.Execution.Status == call.Unknown && e.runs[a.invocation] == nil)
	case a.execution.Status == call.Running && a.code != call.OutcomeUnknown:
		// An id counts as running while it is being admitted, which may yet fail.
		return !own && (a.code == call.InvocationInProgress || a.code == call.InvocationConflict)
	case r == nil:
		return false
	case a.execution.Status == call.Running:
		return own && a.execution.ID == r.Execution.ID
	}
	x := r.Execution
	if !describes(*a.execution, r) || a.code == "" && (x.Status != call.Succeeded || a.result != string(r.Result)) {
		return false
	}
	switch {
	case own:
		return a.code == x.ErrorCode && !a.execution.Replayed
	case a.code == "":
		return a.execution.Replayed
	case x.Status == call.Unknown:
		return a.code == call.OutcomeUnknown || a.code == call.InvocationConflict
	case x.Status == call.Succeeded && x.Effect == call.Action:
		return false // It must be replayed, whatever the tenant's replay_window.
	}
	return a.code == call.DuplicateInvocation || a.code == call.InvocationConflict
}

// describes reports whether a final execution is a record's, which may have been resolved since.
func describes(told call.Execution, r *ledger.Record) bool {
	if told.Replayed = false; told.Resolution.Outcome == "" {
		told.Resolution = r.Execution.Resolution
	}
	return fmt.Sprint(told) == fmt.Sprint(r.Execution)
}

func (e *evidence) checkTotals() {
	want, spent := map[usage.Key]usage.Totals{}, map[string]int64{}
	for _, r := range e.ledger {
		x, one := r.Execution, map[call.Status]int64{r.Execution.Status: 1}
		key := usage.Key{Tenant: r.Tenant, Day: time.Time(x.StartedAt).UTC().Format(time.DateOnly), Capability: x.Capability, Provider: x.Provider}
		totals := want[key]
		totals.Add(usage.Totals{Calls: 1, Succeeded: one[call.Succeeded], Failed: one[call.Failed], Unknown: one[call.Unknown], Units: x.Usage.Units})
		want[key] = totals
		spent[r.Period] += x.Usage.Units
	}
	for _, row := range e.usage {
		if row.Totals != want[row.Key] {
			e.report(wrongUsage, "%+v, and the ledger has %+v", row, want[row.Key])
		}
		delete(want, row.Key)
	}
	for key, totals := range want {
		e.report(wrongUsage, "%+v has no row, and the ledger has %+v", key, totals)
	}
	for period, used := range e.quotas {
		if used != spent[period] || used > quota() {
			e.report(wrongQuota, "%d of %d in %s, and the ledger has %d", used, quota(), period, spent[period])
		}
	}
}

func (e *evidence) checkLog() {
	if e.chain != nil {
		e.report(brokenChain, "%v", e.chain)
	}
	entries := map[string]audit.Entry{}
	for _, entry := range e.log {
		if _, twice := entries[entry.RequestID]; twice {
			e.report(wrongLog, "%+v is there twice", entry)
		}
		entries[entry.RequestID] = entry
		if r := e.ledger[invocation{entry.Tenant, entry.InvocationID}]; entry.Status != audit.Refused && entry.IsCall() &&
			(r == nil || r.Execution.ID != entry.ExecutionID || r.RequestID != entry.RequestID && entry.Units != 0) {
			e.report(wrongLog, "%+v, and the ledger has %+v", entry, r)
		}
	}
	for _, r := range e.ledger {
		x, entry := r.Execution, entries[r.RequestID]
		if entry.ExecutionID != x.ID || entry.Status != string(x.Status) || entry.Outcome != cmp.Or(string(x.ErrorCode), string(call.Succeeded)) ||
			entry.Provider != x.Provider || entry.Units != x.Usage.Units || entry.Cached != x.Cached || entry.ParentID != x.ParentID || entry.ApprovalID != x.ApprovalID {
			e.report(wrongLog, "%+v, and the ledger has %+v", entry, r)
		}
	}
	for _, a := range e.answers {
		// One is summed, and the other may come before the key is known.
		if r := e.ledger[a.invocation]; a.code == call.Overloaded || a.code == call.LedgerUnavailable || r != nil && r.RequestID == a.requestID {
			continue
		}
		if entries[a.requestID].Outcome != cmp.Or(string(a.code), string(call.Succeeded)) && !e.hostLog[a.requestID] {
			e.report(unlogged, "%+v", a)
		}
	}
}

func (e *evidence) summary() string {
	statuses, codes, runs := map[call.Status]int{}, map[call.Code]int{}, 0
	for inv, r := range e.ledger {
		statuses[r.Execution.Status]++
		runs += len(e.runs[inv])
	}
	for _, a := range e.answers {
		codes[cmp.Or(a.code, "succeeded")]++
	}
	return fmt.Sprintf("%d executions %v; %d runs of providers; %d entries in the call log; %d answers %v", len(e.ledger), statuses, runs, len(e.log), len(e.answers), codes)
}
