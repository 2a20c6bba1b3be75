package console

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/caphost/caphost/host/internal/audit"
	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/ledger"
	"github.com/caphost/caphost/host/internal/tracing"
)

const (
	pageSize = 50
	// countedEntries bounds what a page reads of the log to count its calls.
	countedEntries = 10_000
	// localTime is what a datetime-local field sends.
	localTime = "2006-01-02T15:04"
	// settling is how long after it began a call may still be on its way to the log.
	settling = 2 * time.Minute
)

// outcomes are what the list can be filtered by, beside error codes.
var outcomes = []string{string(call.Succeeded), string(call.Failed), string(call.Unknown), audit.Declined, audit.Refused, audit.Errors, audit.Admitted, audit.Charged}

type callList struct {
	call.Filter
	From, To                                   string // the bounds, for their fields
	Tenants, Capabilities, Providers, Statuses []string
	// Many means that a capability's name is typed, since a list would be too long.
	Many, Filtered bool
	Problem        string
	Entries        []audit.Entry
	Pages          pager
}

func (c *console) calls(v *visit) (view, error) {
	if id := v.word("id"); id != "" {
		return v.redirect("/calls/" + url.PathEscape(id))
	}
	l := &callList{Tenants: c.tenantNames(), Statuses: slices.Clone(outcomes), Filter: call.Filter{
		Tenant: v.word("tenant"), Capability: v.word("capability"), Provider: v.word("provider"), Status: v.word("status"),
	}}
	snapshot := c.Invoker.Snapshot()
	for _, p := range snapshot.Catalog.Providers {
		l.Providers = append(l.Providers, p.Name)
	}
	slices.Sort(l.Providers)
	if l.Many = len(snapshot.Catalog.Capabilities) > pageSize; !l.Many {
		for _, capability := range snapshot.Catalog.Capabilities {
			l.Capabilities = append(l.Capabilities, capability.Name)
		}
	}
	for _, code := range slices.Sorted(maps.Keys(call.HTTPStatus)) {
		if code != call.Unauthenticated { // Such a request is no tenant's, so is not logged.
			l.Statuses = append(l.Statuses, string(code))
		}
	}
	l.Since, l.From = c.bound(v.word("since"), false, &l.Problem)
	l.Until, l.To = c.bound(v.word("until"), true, &l.Problem)
	if l.Status != "" && !audit.ValidStatus(l.Status) && !slices.Contains(outcomes, l.Status) {
		l.Problem = "The outcome must be " + strings.Join(outcomes, ", ") + " or an error code."
	}
	filters := []string{"tenant", l.Tenant, "capability", l.Capability, "provider", l.Provider, "status", l.Status, "since", v.word("since"), "until", v.word("until")}
	l.Filtered = link("", filters...) != ""

	shown := view{Template: "calls", Title: "Calls", Section: "calls", Data: l}
	if l.Problem != "" {
		shown.Status = http.StatusBadRequest
		return shown, nil
	}
	selected := l.Filter
	if selected.Status == string(call.Failed) { // In the console, the word always means the class.
		selected.Status = audit.FailedClass
	}
	var count string
	var counting errgroup.Group // beside the list, since both may read many entries to find few
	counting.Go(func() (err error) {
		count, err = c.countCalls(v.Context(), selected)
		return err
	})
	var err error
	l.Entries, l.Pages, err = listing[audit.Entry]{
		size: pageSize, words: byTime, id: func(e audit.Entry) string { return e.RequestID },
		read: func(at place, limit int) ([]audit.Entry, error) {
			f := selected
			f.Before, f.After, f.Limit = at.past, at.shortOf, limit
			return c.Store.Calls(v.Context(), f)
		},
	}.page(v, "/calls", filters...)
	err = cmp.Or(err, counting.Wait())
	l.Pages.Count = count
	return shown, err
}

// countCalls says in words how many calls match.
func (c *console) countCalls(ctx context.Context, f call.Filter) (string, error) {
	f.Limit = countedEntries
	calls, units, all, err := c.Store.CountCalls(ctx, f)
	switch {
	case !all:
		return "More than " + several(countedEntries, "call"), err
	case f.Status == audit.Charged:
		return several(calls, "call") + ", " + several(units, "unit"), err
	}
	return several(calls, "call"), err
}

// bound reads a time from its field or as typed in the address, and returns it
// with what the field should show.
func (c *console) bound(text string, upper bool, problem *string) (time.Time, string) {
	t, err := time.ParseInLocation(localTime, text, c.Zone)
	if err != nil {
		// An offset's plus sign arrives as a space when it was not escaped.
		t, err = call.ParseBound(strings.ReplaceAll(text, " ", "+"), c.Zone, upper)
	}
	if err != nil {
		*problem = "A time " + err.Error() + "."
	}
	if t.IsZero() {
		return t, ""
	}
	return t, t.In(c.Zone).Format(localTime)
}

type callDetail struct {
	*audit.Entry
	// Own is whether the call made its execution, rather than met an earlier one's.
	Own bool
	// Execution is nil if there is none, or the ledger has forgotten it.
	Execution *call.Execution
	Failure   ledger.Failure
	// Shown is an action's arguments, or those that were recorded.
	Shown    *shownArguments
	Attempts []call.Attempt
	TraceID  string
	Children []child
	Log      []logLine
}

// child is a child call, with its place in the time of its parent.
type child struct {
	audit.Entry
	X, Width percent
}

func (c *console) call(v *visit) (view, error) {
	id := v.pathID()
	entry, err := c.Store.FindCall(v.Context(), id)
	if err != nil {
		return view{}, err
	}
	if entry == nil {
		return unlogged(id)
	}
	d := callDetail{Entry: entry, Own: entry.ExecutionID != "" && entry.Status != audit.Refused}
	if entry.ExecutionID != "" {
		record, err := c.Store.Record(v.Context(), entry.Tenant, entry.ExecutionID)
		if err == nil {
			d.Execution, d.Own = &record.Execution, record.RequestID == entry.RequestID
			d.TraceID, d.Attempts = tracing.TraceID(record.Traceparent), record.Execution.Attempts
			d.Failure = record.Failure
			if d.Attempts == nil {
				d.Attempts = []call.Attempt{{Provider: d.Execution.Provider, Outcome: d.Execution.ErrorCode.Outcome()}}
			}
		} else if !errors.Is(err, ledger.ErrNotFound) {
			return view{}, err
		}
	}
	if d.Execution != nil && d.Execution.Effect == call.Action {
		arguments, err := c.Store.Arguments(v.Context(), d.Execution.ID)
		if err != nil {
			return view{}, err
		}
		if arguments != nil { // Retention may have just taken them.
			d.Shown = new(allArguments(arguments))
		}
	}
	if d.Shown == nil && entry.Arguments != nil {
		recorded := []byte(entry.Arguments)
		if recorded[0] == '"' {
			recorded = fmt.Appendf(nil, `{"(cut short)":%s}`, recorded)
		}
		d.Shown = new(allArguments(recorded))
	}
	if d.Own {
		children, err := c.Store.Children(v.Context(), entry)
		if err != nil {
			return view{}, err
		}
		d.Children = placed(entry, children)
		for _, attempt := range slices.Backward(d.Attempts) {
			d.Log = append(d.Log, c.recentLog(attempt.Provider, entry.RequestID)...)
		}
	}
	return view{Template: "call", Title: entry.RequestID, Section: "calls", Data: d}, nil
}

func placed(parent *audit.Entry, entries []audit.Entry) []child {
	children := make([]child, len(entries))
	whole := percent(max(parent.DurationMS, 1))
	for i, e := range entries {
		x := min(100*percent(time.Time(e.Time).Sub(time.Time(parent.Time)).Milliseconds())/whole, 98)
		children[i] = child{e, x, min(max(100*percent(e.DurationMS)/whole, 2), 100-x)}
	}
	return children
}

// unlogged answers for an id that the log does not have.
func unlogged(id string) (view, error) {
	at, isID := call.RequestID.Time(id)
	if !isID {
		at, isID = call.ExecutionID.Time(id)
	}
	switch {
	case !isID:
		return view{}, refusal{http.StatusNotFound, "That is not an id", "A request's id begins with req_, and an execution's with exe_. Every answer carries the first, in X-Request-Id."}
	case time.Since(at).Abs() < settling:
		return view{Template: "refusal", Title: "Not in the log yet", Section: "calls", Status: http.StatusNotFound, Live: true, Data: refusal{
			Title: "Not in the log yet", Advice: "A call shows here a moment after it ends, and this page will follow. Requests that were no call, or had no good key, are never logged.",
		}}, nil
	}
	return view{}, refusal{http.StatusNotFound, "The log has no such call", "It is past audit.retention, had no good key, was no call, or was summed with others that were over a rate limit."}
}
