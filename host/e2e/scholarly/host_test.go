package scholarly_test

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/harness"
	"github.com/caphost/caphost/sdk/scholarly"
)

type arguments = scholarly.Arguments

type host struct{ harness.Client }

func start(t *testing.T, plugins string) host {
	return host{harness.Start(t, plugins+harness.Everyone).Client()}
}

// library is a host with all-sources and the six sources, each with its
// credentials and a stand-in, and without pace or cache.
type library struct {
	host
	standIns map[string]*standIn
}

// openLibrary adds limits to each source's block.
func openLibrary(t *testing.T, limits string) library {
	config, standIns := `plugin "all-sources" { calls = ["scholarly_search/*", "scholarly_citations/*"] }`+"\n", map[string]*standIn{}
	for _, source := range sources {
		standIns[source] = newStandIn(t, source)
		config += standIns[source].block(source, unpaced+limits, credentials[source])
	}
	return library{start(t, config), standIns}
}

func TestSearching(t *testing.T) {
	t.Parallel()
	l := openLibrary(t, "")
	t.Run("requests are as each source documents", func(t *testing.T) { requestsAreAsEachSourceDocuments(t, l) })
	t.Run("a paper in three sources appears once", func(t *testing.T) { aPaperInThreeSourcesAppearsOnce(t, l) })
	t.Run("a cursor finds its way back", func(t *testing.T) { aCursorFindsItsWayBack(t, l) })
	t.Run("citations are asked for as each source documents", func(t *testing.T) { citationsAreAskedForAsDocumented(t, l) })
	t.Run("citations are merged, also from one source's own id", func(t *testing.T) { citationsAreMerged(t, l) })
	t.Run("references are verified", func(t *testing.T) { referencesAreVerified(t, l) })
	t.Run("with a source down nothing is not found", func(t *testing.T) { withASourceDownNothingIsNotFound(t, l) })
	t.Run("each kind of fault stays mended", func(t *testing.T) { eachKindStaysMended(t, l) })
	t.Run("when all fail none is asked twice", func(t *testing.T) { whenAllFailNoneIsAskedTwice(t, l) })
}

type reply struct{ harness.Answer }

// search names no provider if that is empty. It may run in any goroutine.
func (h host) search(t *testing.T, provider string, a arguments) reply {
	t.Helper()
	return h.call(t, scholarly.Capability, provider, a)
}

// call takes arguments of any type that encodes as an object with something in it.
func (h host) call(t *testing.T, capability, provider string, a any) reply {
	t.Helper()
	text, _ := json.Marshal(a)
	if provider != "" {
		text = fmt.Appendf(nil, `{"provider":%q,%s`, provider, text[1:])
	}
	answer, err := h.Try(harness.HTTP, capability, string(text))
	if err != nil {
		t.Errorf("%s: %v", text, err)
	}
	return reply{answer}
}

func (r reply) result(t *testing.T) (result scholarly.Result) {
	t.Helper()
	if err := json.Unmarshal(r.Result, &result); err != nil || result.Works == nil {
		t.Fatalf("want works, got %s", r)
	}
	return result
}

func (r reply) failed(t *testing.T, code call.Code) {
	t.Helper()
	if r.Code != code || r.says(private) {
		t.Errorf("want %s, got %s", code, r)
	}
}

func (r reply) says(text string) bool { return strings.Contains(string(r.Body), text) }

func equal[V any](t *testing.T, got, want V) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		a, _ := json.Marshal(got)
		b, _ := json.Marshal(want)
		t.Fatalf("\n got %s\nwant %s", a, b)
	}
}
