package scholarly_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/harness"
	"github.com/caphost/caphost/sdk/scholarly"
)

func titles(r scholarly.Result) (out []string) {
	for _, w := range r.Works {
		out = append(out, w.Title)
	}
	return out
}

func aPaperInThreeSourcesAppearsOnce(t *testing.T, l library) {
	for source, papers := range map[string][]paper{
		"crossref":         {{1, "Editorial", "10.5555/e1"}, {2, "Tides &amp; <i>flats</i>", "10.5555/T"}},
		"openalex":         {{3, "Editorial", "10.5555/e2"}, {4, "Tides and flats (print edition)", "https://doi.org/10.5555/t"}},
		"arxiv":            {{5, "Tides &amp; flats II", ""}},
		"semantic-scholar": nil,
		"pubmed":           {{6, "TIDES &amp; FLATS.", ""}},
		"europe-pmc":       nil,
	} {
		l.standIns[source].serve(page(source, papers...))
	}
	r := l.search(t, "", arguments{Query: "tides"})
	result := r.result(t)
	equal(t, titles(result), []string{"Tides & flats", "Editorial", "Editorial", "Tides & flats II"})
	w := result.Works[0]
	equal(t, w.Sources, []string{"crossref", "openalex", "pubmed"})
	equal(t, fmt.Sprint(w.DOI, w.IDs, *w.Citations), fmt.Sprint("10.5555/t", scholarly.IDs{OpenAlex: "W4", PMID: "6"}, 9))

	// The caller pays for the six children, and nothing for the merge.
	equal(t, fmt.Sprint(r.Execution.Provider, " ", r.Execution.Usage), "all-sources {0 6}")
	var children []string
	for _, e := range harness.List[call.Execution](l.Client, "/v1/executions") {
		if e.ParentID == r.Execution.ID && e.Usage.Units == 1 {
			children = append(children, e.Provider)
		}
	}
	equal(t, slices.Sorted(slices.Values(children)), slices.Sorted(slices.Values(sources)))
}

func aCursorFindsItsWayBack(t *testing.T, l library) {
	for source, s := range l.standIns {
		s.serve(pageOf(2, source, paper{1, "First", "10.5555/1"}))
	}
	merged, single := arguments{Query: "tides"}, arguments{Query: "tides"}
	merged.Cursor, single.Cursor = l.search(t, "", merged).result(t).NextCursor, l.search(t, "pubmed", single).result(t).NextCursor
	for source, s := range l.standIns {
		s.serve(pageOf(2, source, paper{1, "First", "10.5555/1"}))
	}
	l.standIns["pubmed"].serve(pageOf(2, "pubmed", paper{2, "Second", "10.5555/2"}))

	r := l.search(t, "", single)
	equal(t, titles(r.result(t)), []string{"Second"})
	equal(t, r.Execution.Provider, "pubmed")
	equal(t, len(l.standIns["crossref"].seen()), 0)
	// The other sources send the first work again, and it is not repeated.
	equal(t, titles(l.search(t, "", merged).result(t)), []string{"Second"})
}

func whenAllFailNoneIsAskedTwice(t *testing.T, l library) {
	for _, s := range l.standIns {
		s.serve(answer(500, private))
	}
	r := l.search(t, "", arguments{Query: "tides"})
	r.failed(t, "provider_failed")
	for source, s := range l.standIns {
		if len(s.seen()) != 1 || !strings.Contains(r.Message, source) {
			t.Errorf("%s was asked %d times, and the error is %q", source, len(s.seen()), r.Message)
		}
	}
}

func TestAllSourcesAnswersByItsDeadlineAndSaysWhoDidNot(t *testing.T) {
	t.Parallel()
	// The sources keep their own timeouts, which are longer than this one.
	config, standIns := "plugin \"all-sources\" {\ncalls = [\"scholarly_search/*\"]\ntimeout = \"5s\"\n}\n", map[string]*standIn{}
	for i, source := range sources {
		standIns[source] = newStandIn(t, source)
		standIns[source].serve(page(source, paper{i + 1, "From " + source, ""}))
		config += standIns[source].block(source, "", "")
	}
	standIns["crossref"].serve(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	standIns["semantic-scholar"].serve(answer(429, ""))
	standIns["arxiv"].serve(hang)

	// Past its deadline the host would answer outcome_unknown instead.
	result := start(t, config).search(t, "", arguments{Query: "tides"}).result(t)
	equal(t, titles(result), []string{"From openalex", "From pubmed", "From europe-pmc"})
	equal(t, result.SourceStatus, []scholarly.SourceStatus{
		{Source: "crossref", Status: "provider_failed"},
		{Source: "openalex", Status: "succeeded", Total: new(1)},
		{Source: "arxiv", Status: "provider_timeout"},
		{Source: "semantic-scholar", Status: "provider_busy", RetryAfterSeconds: 10},
		{Source: "pubmed", Status: "succeeded", Total: new(1)},
		{Source: "europe-pmc", Status: "succeeded", Total: new(1)},
	})
	equal(t, result.Notes, []string{"Works may be missing: no answer from crossref, arxiv, semantic-scholar."})
	equal(t, result.NextCursor, "")
}
