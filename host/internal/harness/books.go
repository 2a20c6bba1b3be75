package harness

import (
	"maps"

	"github.com/caphost/caphost/host/internal/audit"
	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/usage"
)

// Books is all that a host has recorded of one tenant, newest first.
type Books struct {
	Executions []call.Execution
	Calls      []audit.Entry
	Usage      []usage.Row
}

// Books waits for the host to settle and reads the tenant's records. It fails
// the test unless every execution is final, and usage and the call log count
// each exactly once. A replay would count as a second.
func (c Client) Books() Books {
	t := c.Host.T
	t.Helper()
	c.Host.Settle()
	b := Books{
		everyPage[call.Execution](c, "/v1/executions"), everyPage[audit.Entry](c, "/v1/calls"), List[usage.Row](c, "/v1/usage"),
	}
	logged := map[string][]audit.Entry{}
	for _, entry := range b.Calls {
		if entry.Status != audit.Refused {
			logged[entry.ExecutionID] = append(logged[entry.ExecutionID], entry)
		}
	}
	inLedger, inUsage := map[string]usage.Totals{}, map[string]usage.Totals{}
	add := func(to map[string]usage.Totals, capability, provider string, more usage.Totals) {
		sum := to[capability+"/"+provider]
		sum.Add(more)
		to[capability+"/"+provider] = sum
	}
	for _, e := range b.Executions {
		one := usage.Totals{Calls: 1, Units: e.Usage.Units}
		switch e.Status {
		case call.Succeeded:
			one.Succeeded = 1
		case call.Failed:
			one.Failed = 1
		case call.Unknown:
			one.Unknown = 1
		default:
			t.Errorf("%s is still %s", e.ID, e.Status)
		}
		add(inLedger, e.Capability, e.Provider, one)
		if l := logged[e.ID]; len(l) != 1 || l[0].Status != string(e.Status) || l[0].Units != e.Usage.Units || l[0].Provider != e.Provider ||
			l[0].InvocationID != e.InvocationID || l[0].Cached != e.Cached || l[0].ParentID != e.ParentID {
			t.Errorf("the call log has %+v for %+v", l, e)
		}
	}
	if len(logged) != len(b.Executions) {
		t.Errorf("the call log has %d executions, and the ledger %d", len(logged), len(b.Executions))
	}
	for _, row := range b.Usage {
		add(inUsage, row.Capability, row.Provider, row.Totals)
	}
	if !maps.Equal(inLedger, inUsage) {
		t.Errorf("usage is %+v, and the ledger adds up to %+v", inUsage, inLedger)
	}
	return b
}

func everyPage[T any](c Client, path string) (all []T) {
	c.Host.T.Helper()
	for cursor := ""; ; {
		page := Get[struct {
			Items      []T
			NextCursor string `json:"next_cursor"`
		}](c, path+"?limit=1000&cursor="+cursor)
		if all, cursor = append(all, page.Items...), page.NextCursor; cursor == "" {
			return all
		}
	}
}
