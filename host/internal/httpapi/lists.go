package httpapi

import (
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/caphost/caphost/host/internal/access"
	"github.com/caphost/caphost/host/internal/audit"
	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/usage"
)

const (
	defaultLimit = 50
	maxLimit     = 1000
)

type page[T any] struct {
	Items      []T    `json:"items" doc:"Newest first."`
	NextCursor string `json:"next_cursor,omitempty" doc:"Send it as cursor for the next page. Absent on the last."`
}

// paged makes a page from up to one item more than its limit.
func paged[T any](items []T, f call.Filter, id func(T) string) page[T] {
	if limit := f.Limit - 1; len(items) > limit {
		return page[T]{items[:limit], id(items[limit-1])}
	}
	return page[T]{Items: items}
}

var (
	listParameters  = []string{"capability", "provider", "status", "since", "until", "limit", "cursor"}
	usageParameters = []string{"since", "until", "group_by", "format"}
	statuses        = []string{string(call.Running), string(call.Succeeded), string(call.Failed), string(call.Unknown)}
)

func (a *API) executions(w http.ResponseWriter, r *http.Request, caller access.Principal) error {
	q := a.query(r, listParameters)
	f := q.filter(caller, call.ExecutionID)
	q.check("status", slices.Contains(statuses, f.Status), "must be one of "+strings.Join(statuses, ", "))
	if err := q.err(); err != nil {
		return err
	}
	items, err := a.Store.Executions(r.Context(), f)
	if err != nil {
		return err
	}
	return sendPage(w, paged(items, f, func(e call.Execution) string { return e.ID }))
}

func (a *API) calls(w http.ResponseWriter, r *http.Request, caller access.Principal) error {
	q := a.query(r, listParameters)
	f := q.filter(caller, call.RequestID)
	q.check("status", audit.ValidStatus(f.Status), "must be "+audit.Statuses)
	if err := q.err(); err != nil {
		return err
	}
	items, err := a.Store.Calls(r.Context(), f)
	if err != nil {
		return err
	}
	return sendPage(w, paged(items, f, func(e audit.Entry) string { return e.RequestID }))
}

func (a *API) usage(w http.ResponseWriter, r *http.Request, caller access.Principal) error {
	q := a.query(r, usageParameters)
	f := usage.Filter{Tenant: caller.Tenant.Name, Subject: caller.Subject, GroupBy: usage.Grouping(strings.ToLower(q.Get("group_by")))}
	if caller.Narrowed() {
		f.KeyID = caller.KeyID
	}
	q.check("group_by", f.GroupBy == usage.ByKey || f.GroupBy == usage.BySubject, "must be key or subject")
	if since := q.bound("since", false); !since.IsZero() {
		f.FirstDay = since.In(a.Zone).Format(time.DateOnly)
	}
	if until := q.bound("until", true); !until.IsZero() {
		f.LastDay = until.Add(-1).In(a.Zone).Format(time.DateOnly)
	}
	format := strings.ToLower(q.Get("format"))
	q.check("format", format == "csv" || format == "json", "must be json or csv")
	if err := q.err(); err != nil {
		return err
	}
	rows, err := a.Store.Usage(r.Context(), f)
	if err != nil {
		return err
	}
	if format != "csv" {
		return sendPage(w, page[usage.Row]{Items: rows})
	}
	w.Header().Set("Content-Type", "text/csv; charset=utf-8")
	_ = usage.WriteCSV(w, rows, f.GroupBy) // A client that has gone cannot be told.
	return nil
}

// query reads a URL's parameters, and gathers all their faults.
type query struct {
	url.Values
	zone   *time.Location
	faults []string
}

func (a *API) query(r *http.Request, known []string) *query {
	values, err := url.ParseQuery(r.URL.RawQuery)
	q := &query{Values: values, zone: a.Zone}
	if err != nil {
		q.faults = append(q.faults, "the query string is malformed")
	}
	// A misspelt filter would otherwise give a wrong answer that looks right.
	for _, name := range slices.Sorted(maps.Keys(values)) {
		if !slices.Contains(known, name) && len(q.faults) < 10 {
			q.faults = append(q.faults, fmt.Sprintf("%q is not one of the parameters %s", call.Clean(name), strings.Join(known, ", ")))
		} else if slices.Contains(known, name) && len(values[name]) > 1 {
			q.faults = append(q.faults, fmt.Sprintf("%q must be given once", name))
		}
	}
	return q
}

// check notes a fault unless the parameter is absent or valid.
func (q *query) check(name string, valid bool, problem string) {
	if !valid && q.Get(name) != "" {
		q.faults = append(q.faults, fmt.Sprintf("%q %s", name, problem))
	}
}

func (q *query) bound(name string, upper bool) time.Time {
	// An offset's plus sign arrives as a space when it was not escaped.
	t, err := call.ParseBound(strings.ReplaceAll(q.Get(name), " ", "+"), q.zone, upper)
	q.check(name, err == nil, fmt.Sprint(err))
	return t
}

// filter asks for one item more than the page holds, to learn if there are more.
func (q *query) filter(caller access.Principal, ids call.Prefix) call.Filter {
	f := call.Filter{
		Tenant: caller.Tenant.Name, Owner: caller.Owner(), Capability: call.Clean(q.Get("capability")), Provider: call.Clean(q.Get("provider")), Status: q.Get("status"),
		Since: q.bound("since", false), Until: q.bound("until", true), Before: q.Get("cursor"), Limit: defaultLimit + 1,
	}
	_, isID := ids.Time(f.Before)
	q.check("cursor", isID, "must be the next_cursor of an earlier page of this list")
	if limit := q.limit(); limit > 0 {
		f.Limit = min(limit, maxLimit) + 1
	}
	return f
}

// limit is zero if there is none.
func (q *query) limit() int {
	limit, err := strconv.Atoi(q.Get("limit"))
	q.check("limit", err == nil && limit > 0, "must be a whole number above zero")
	return limit
}

func (q *query) err() error {
	if q.faults == nil {
		return nil
	}
	return call.Errorf(call.InvalidArgument, "%s", strings.Join(q.faults, "; "))
}
