package manytools_test

import (
	"encoding/csv"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/caphost/caphost/host/internal/harness"
	"github.com/caphost/caphost/host/internal/harness/must"
	"github.com/caphost/caphost/sdk/hosting/testenv"
)

// The requests and their labels are those of ToolE (Huang et al., MetaTool, ICLR
// 2024). They are for measuring only: choose no weight or word by this figure.
func TestTheRightToolIsAmongTheFirstFive(t *testing.T) {
	t.Parallel()
	folder := testenv.Corpus(t, "tool-search")
	hump, gap := regexp.MustCompile(`([a-z0-9])([A-Z])`), regexp.MustCompile(`[^a-z0-9]+`)
	named := func(origin string) string { // as a connector would
		return "toole_" + gap.ReplaceAllString(strings.ToLower(hump.ReplaceAllString(origin, "${1}_$2")), "_")
	}
	l := new(harness.Listing)
	for origin, description := range must.Decode[map[string]string](t, must.Read(t, folder, "tools.json")) {
		l.Add(named(origin), description, false, "")
		l.Capabilities[len(l.Capabilities)-1].Origin = origin
	}
	h := harness.Start(t, l.Block(t, "toole")+harness.Everyone)
	if served := len(h.AwaitProvider("toole", nil).Offers); served != 199 {
		t.Fatalf("%d tools are served", served)
	}
	s := connect(t, h.Client(), harness.MCP202511)
	requests := must.Get(csv.NewReader(strings.NewReader(must.Read(t, folder, "queries.csv"))).ReadAll())[1:]
	var first, five float64
	for _, request := range requests {
		place := slices.Index(names(s.find(request[0])), named(request[1]))
		if place >= 0 {
			five += 100 / float64(len(requests))
		}
		if place == 0 {
			first += 100 / float64(len(requests))
		}
	}
	if t.Logf("of %d requests, %.1f%% have their tool first, and %.1f%% in the first five", len(requests), first, five); five < 62 {
		t.Error("that is below 62%")
	}
}
