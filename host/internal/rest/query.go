package rest

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/usage"
)

// The sizes of a page.
const (
	DefaultLimit = 50
	MaxLimit     = 1000
)

// The parameters of a list of records, and of usage. They must not be changed.
var (
	ListParameters  = []string{"capability", "provider", "status", "since", "until", "limit", "cursor"}
	UsageParameters = []string{"since", "until", "group_by", "format"}
)

var statuses = []string{string(call.Running), string(call.Succeeded), string(call.Failed), string(call.Unknown)}

// Query reads a URL's parameters, and gathers all their faults.
type Query struct {
	url.Values
	zone   *time.Location
	faults []string
}

// NewQuery reads a request that may have the known parameters. Dates are in zone.
func NewQuery(r *http.Request, zone *time.Location, known []string) *Query {
	values, err := url.ParseQuery(r.URL.RawQuery)
	q := &Query{Values: values, zone: zone}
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

// Check notes a fault unless the parameter is absent or valid.
func (q *Query) Check(name string, valid bool, problem string) {
	if !valid && q.Get(name) != "" {
		q.faults = append(q.faults, fmt.Sprintf("%q %s", name, problem))
	}
}

func (q *Query) bound(name string, upper bool) time.Time {
	// An offset's plus sign arrives as a space when it was not escaped.
	t, err := call.ParseBound(strings.ReplaceAll(q.Get(name), " ", "+"), q.zone, upper)
	q.Check(name, err == nil, fmt.Sprint(err))
	return t
}

// Filter asks for one item more than the page holds, to learn if there are more.
func (q *Query) Filter(ids call.Prefix) call.Filter {
	f := call.Filter{
		Capability: call.Clean(q.Get("capability")), Provider: call.Clean(q.Get("provider")), Status: q.Get("status"),
		Since: q.bound("since", false), Until: q.bound("until", true), Before: q.Get("cursor"), Limit: q.PageSize() + 1,
	}
	_, isID := ids.Time(f.Before)
	q.Check("cursor", isID, "must be the next_cursor of an earlier page of this list")
	return f
}

// ExecutionFilter is Filter for a list of executions.
func (q *Query) ExecutionFilter() call.Filter {
	f := q.Filter(call.ExecutionID)
	q.Check("status", slices.Contains(statuses, f.Status), "must be one of "+strings.Join(statuses, ", "))
	return f
}

// UsageFilter reads UsageParameters.
func (q *Query) UsageFilter() usage.Filter {
	f := usage.Filter{GroupBy: usage.Grouping(strings.ToLower(q.Get("group_by")))}
	q.Check("group_by", f.GroupBy == usage.ByKey || f.GroupBy == usage.BySubject, "must be key or subject")
	if since := q.bound("since", false); !since.IsZero() {
		f.FirstDay = since.In(q.zone).Format(time.DateOnly)
	}
	if until := q.bound("until", true); !until.IsZero() {
		f.LastDay = until.Add(-1).In(q.zone).Format(time.DateOnly)
	}
	q.Check("format", q.csv() || strings.EqualFold(q.Get("format"), "json"), "must be json or csv")
	return f
}

func (q *Query) csv() bool { return strings.EqualFold(q.Get("format"), "csv") }

// SendUsage answers with the rows of a filter, in the format that was asked for.
func (q *Query) SendUsage(w http.ResponseWriter, f usage.Filter, rows []usage.Row) error {
	if !q.csv() {
		return SendData(w, http.StatusOK, Whole(rows))
	}
	w.Header().Set("Content-Type", "text/csv; charset=utf-8")
	_ = usage.WriteCSV(w, rows, f.GroupBy) // A client that has gone cannot be told.
	return nil
}

// PageSize is the limit, within its bounds.
func (q *Query) PageSize() int { return min(cmp.Or(max(q.Limit(), 0), DefaultLimit), MaxLimit) }

// Limit is zero if there is none.
func (q *Query) Limit() int {
	limit, err := strconv.Atoi(q.Get("limit"))
	q.Check("limit", err == nil && limit > 0, "must be a whole number above zero")
	return limit
}

// Err returns all the faults as one error, or nil.
func (q *Query) Err() error {
	if q.faults == nil {
		return nil
	}
	return call.Errorf(call.InvalidArgument, "%s", strings.Join(q.faults, "; "))
}
