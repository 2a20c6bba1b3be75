package openapi

import (
	"encoding/json"
	"fmt"
	"hash/crc32"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/harness"
	"github.com/caphost/caphost/host/internal/harness/must"
	"github.com/caphost/caphost/sdk/hosting/testenv"
)

func connect(t *testing.T, c harness.Client) *mcp.ClientSession {
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test", Version: "1"}, nil).Connect(t.Context(),
		&mcp.StreamableClientTransport{Endpoint: c.Host.URL() + "/v1/mcp", HTTPClient: &http.Client{Transport: harness.Bearer(c.Key)}}, nil)
	must.Succeed(t, err)
	t.Cleanup(func() { _ = session.Close() })
	return session
}

func label(file string) string { return file[:strings.IndexAny(file, "./")] }

func TestRealDocuments(t *testing.T) {
	t.Parallel()
	counts := must.Decode[map[string]struct{ Operations int }](t, must.Read(t, testenv.Corpus(t, "openapi", "counts.json")))
	api, config, operations := newStandIn(t), harness.Trusted, 0
	for file, count := range counts {
		config += block(label(file), testenv.Corpus(t, "openapi", file), api.URL, `headers = { Authorization = "Bearer corpus" }`, `capability "*" { repeat_window = "0s" }`)
		operations += count.Operations
	}
	h := harness.Start(t, config)
	c, listed := h.Client(), list(h)
	t.Logf("%d of %d operations are tools; skipped: %v", len(listed.Tools), operations, listed.Skipped)
	named := slices.DeleteFunc(listed.Skipped, func(s struct{ Provider, Origin, Reason string }) bool { return !strings.Contains(s.Origin, " /") })
	if len(listed.Tools)+len(named) != operations || len(listed.Tools)*100 < operations*99 {
		t.Error("too few")
	}

	t.Run("clients", func(t *testing.T) {
		tools := must.Get(connect(t, c).ListTools(t.Context(), nil)).Tools
		for _, tool := range tools {
			if size := len(must.Get(json.Marshal(tool))); size > 16<<10 || len(tool.Name) > 52 {
				t.Errorf("%s has %d bytes", tool.Name, size)
			}
		}
		equal(t, len(tools), len(listed.Tools)+1) // and get_execution
		equal(t, len(harness.Inspect(t, h.URL()+"/v1/mcp", c.Key)), len(tools))
		equal(t, harness.Node(t, "list.js", h.URL()+"/v1/mcp", c.Key), strings.Repeat(fmt.Sprintln(len(tools)), 3))
	})

	for _, file := range slices.Sorted(maps.Keys(counts)) {
		t.Run(label(file), func(t *testing.T) {
			doc, err := loadIndependently(t, testenv.Corpus(t, "openapi", file))
			if err != nil {
				t.Logf("the validator cannot load it: %.200v", err)
			}
			tally := map[string]int{}
			for _, tool := range listed.Tools {
				if tool.Provider != label(file) {
					continue
				}
				input, accepted, last := must.Decode[*shown](t, tool.Input), 0, ""
				for _, own := range []string{"provider", "invocation_id", "repeat_of"} {
					delete(input.Properties, own)
				}
				// The shown schema is simpler than the original, so the host may refuse what fits it.
				for try := 0; try < 3 || accepted == 0 && try < 100; try++ {
					g := generator{Rand: rand.New(rand.NewPCG(uint64(crc32.ChecksumIEEE([]byte(tool.Name))), uint64(try))), optional: []float64{0, 0.3, 0.8}[try%3]}
					arguments := string(must.Get(json.Marshal(g.object(input))))
					a := must.Get(c.Try(harness.HTTP, tool.Name, fresh(arguments)))
					if a.Code == call.InvalidArgument {
						tally["refused by the host"]++
						last = a.Message
						continue
					}
					if a.Code != "" {
						t.Fatalf("%s %s: %s", tool.Name, arguments, a)
					}
					r := api.one(t)
					if doc == nil {
						accepted++
						tally["sent"]++
					} else if err := validate(t, doc, tool.Origin, r); err == nil {
						accepted++
						tally["valid"]++
					} else if beyondTheValidator[tool.Provider+" "+tool.Origin] != "" {
						accepted++
						tally["beyond the validator"]++
					} else if last = excuse(tool.Provider, arguments, err); last != "" {
						tally[last]++
					} else {
						t.Errorf("%s: %.300q for %.600q", tool.Origin, err, r)
					}
				}
				if accepted == 0 {
					t.Errorf("%s gave no valid request: %s", tool.Name, last)
				}
			}
			t.Log(tally)
		})
	}
}
