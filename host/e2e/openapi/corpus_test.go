package openapi

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi2"
	"github.com/getkin/kin-openapi/openapi2conv"
	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"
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
		config += block(label(file), testenv.Corpus(t, "openapi", file), api.URL, "", `capability "*" { repeat_window = "0s" }`)
		operations += count.Operations
	}
	h := harness.Start(t, config)
	c, listed := h.Client(), list(h)
	t.Logf("%d of %d operations are tools; skipped: %v", len(listed.Tools), operations, listed.Skipped)
	if len(listed.Tools)+len(listed.Skipped) != operations || len(listed.Tools)*100 < operations*99 {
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
			for i, tool := range listed.Tools {
				if tool.Provider != label(file) {
					continue
				}
				input, accepted, last := must.Decode[*shown](t, tool.Input), 0, ""
				for _, own := range []string{"provider", "invocation_id", "repeat_of"} {
					delete(input.Properties, own)
				}
				// The shown schema is simpler than the original, so the host may refuse what fits it.
				for try := 0; try < 3 || accepted == 0 && try < 30; try++ {
					g := generator{rand.New(rand.NewPCG(uint64(i), uint64(try))), []float64{0, 0.3, 0.8}[try%3]}
					arguments := string(must.Get(json.Marshal(g.object(input))))
					a := must.Get(c.Try(harness.HTTP, tool.Name, fresh(arguments)))
					if a.Code == call.InvalidArgument {
						tally["refused by the host"]++
						last = a.Message
						t.Logf("REFUSED %s %.200s", tool.Name, a.Message)
						continue
					}
					if a.Code != "" {
						t.Fatalf("%s %s: %s", tool.Name, arguments, a)
					}
					accepted++
					r := api.one(t)
					if doc == nil {
						tally["sent"]++
					} else if err := validate(t, doc, tool.Origin, r); err != nil {
						tally["invalid"]++
						t.Errorf("%s: %.300s\n   %.400s", tool.Origin, strings.ReplaceAll(err.Error(), "\n", " "), r)
					} else {
						tally["valid"]++
					}
				}
				if accepted == 0 {
					t.Errorf("%s could not be called: %s", tool.Name, last)
				}
			}
			t.Log(tally)
		})
	}
}

func loadIndependently(t *testing.T, path string) (*openapi3.T, error) {
	if strings.HasSuffix(path, ".swagger.json") {
		var old openapi2.T
		if err := json.Unmarshal([]byte(must.Read(t, path)), &old); err != nil {
			return nil, err
		}
		return openapi2conv.ToV3(&old)
	}
	loader := openapi3.NewLoader()
	loader.IsExternalRefsAllowed, loader.ReadFromURIFunc = true, openapi3.ReadFromFile
	return loader.LoadFromFile(path)
}

var variable = regexp.MustCompile(`\\\{([^/]+?)\\\}`)

// validate has kin-openapi judge a request as one of the operation at origin.
func validate(t *testing.T, doc *openapi3.T, origin string, r received) error {
	method, template, _ := strings.Cut(origin, " ")
	plain, _, _ := strings.Cut(template, "?")
	quoted := regexp.QuoteMeta(plain)
	values := regexp.MustCompile("^" + variable.ReplaceAllString(quoted, "([^/]+)") + "$").FindStringSubmatch(r.URL.EscapedPath())
	if values == nil || r.Method != method {
		return fmt.Errorf("it is no request for %s", origin)
	}
	inPath := map[string]string{}
	for i, name := range variable.FindAllStringSubmatch(quoted, -1) {
		inPath[name[1]] = must.Get(url.PathUnescape(values[i+1]))
	}
	item := doc.Paths.Value(template)
	r.Body = io.NopCloser(strings.NewReader(r.body))
	return openapi3filter.ValidateRequest(t.Context(), &openapi3filter.RequestValidationInput{
		Request: r.Request, PathParams: inPath,
		Route:   &routers.Route{Spec: doc, Path: template, PathItem: item, Method: method, Operation: item.GetOperation(method)},
		Options: &openapi3filter.Options{AuthenticationFunc: openapi3filter.NoopAuthenticationFunc, SkipSettingDefaults: true},
	})
}
