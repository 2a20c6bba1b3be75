package manytools_test

import (
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/caphost/caphost/host/internal/harness"
	"github.com/caphost/caphost/host/internal/harness/must"
	"github.com/caphost/caphost/host/internal/status"
)

const withMetrics = "CAPHOST_ADMIN__LISTEN=127.0.0.1:0"

// series returns the samples that have a part.
func series(h *harness.Host, part string) string {
	return strings.Join(slices.DeleteFunc(h.Series(), func(s string) bool { return !strings.Contains(s, part) }), "")
}

func TestOnlyCalledToolsHaveMetrics(t *testing.T) {
	t.Parallel()
	h := harness.Start(t, store().Block(t, "store")+harness.Trusted, withMetrics)
	if all := h.Series(); len(all) == 0 || len(all) >= 2000 {
		t.Errorf("there are %d series before any call", len(all))
	}
	h.Client().Expect("", harness.HTTP, "store_track", "{}")
	has(t, series(h, "store_track"), `caphost_calls_total{capability="store_track",outcome="succeeded"} 1`)
}

// To render a tool takes dozens of allocations, and to list one that is rendered a few.
func TestAProvidersCrashRendersNoToolAgain(t *testing.T) {
	t.Parallel()
	h := harness.Start(t, store().Block(t, "store")+harness.Fixture("shaky")+harness.Trusted, withMetrics)
	c := h.Client()
	allocated := func() float64 {
		return must.Get(strconv.ParseFloat(strings.Fields(series(h, "go_memstats_mallocs_total"))[1], 64))
	}
	list := func() float64 {
		before := allocated()
		has(t, string(must.Get(c.RPC(harness.MCP202511, "tools/list", "", "")).Body), "store_shelf_1999", `"echo"`)
		harness.Get[struct{}](c, "/v1/capabilities?q=shelf")
		return allocated() - before
	}
	first := list()
	for _, name := range []string{"shaky", "store"} { // Nor does its own, if it lists the same afterwards.
		pid := h.AwaitProvider(name, nil).PID
		must.Succeed(t, must.Get(os.FindProcess(pid)).Kill())
		h.AwaitProvider(name, func(p status.Provider) bool { return p.Available && p.PID != pid })
		if again := list(); again > first/2 {
			t.Errorf("the first list took %.0f allocations, and the one after a crash of %s %.0f", first, name, again)
		}
	}
	c.Expect("", harness.HTTP, "store_get_order", `{"id":1}`)
}
