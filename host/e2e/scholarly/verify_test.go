package scholarly_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/caphost/caphost/host/internal/app"
	"github.com/caphost/caphost/host/internal/harness"
	"github.com/caphost/caphost/sdk/scholarly"
)

type finding struct {
	Key, Verdict, Note string
	Work               *scholarly.Work
	Differences        []struct{ Field, Given, Found string }
}

func (h host) verify(t *testing.T, arguments string) []finding {
	t.Helper()
	r := h.call(t, "scholarly_verify", "", json.RawMessage(arguments))
	var report struct{ Results []finding }
	if err := json.Unmarshal(r.Result, &report); err != nil {
		t.Fatalf("want results, got %s", r)
	}
	return report.Results
}

func referencesAreVerified(t *testing.T, l library) {
	for source, s := range l.standIns {
		s.serve(nothing(source))
	}
	l.standIns["crossref"].serve(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/works/10.5555/t" {
			answer(200, `{"message":`+fmt.Sprintf(forms["crossref"].record, 1, "Tides: a survey", "10.5555/t")+`}`)(w, r)
		} else {
			nothing("crossref")(w, r)
		}
	})
	l.standIns["pubmed"].serve(page("pubmed", paper{1, "RETRACTED: Salt cures colds", ""}, paper{2, "Waves on the shore", ""}))

	// The first source settles this one, and what the source writes as BibTeX is verified in its turn.
	first := l.verify(t, `{"bibtex":"@article{k, title={{T}ides}, author={Ruiz, {\\'A}. and others}, year=2021, doi={10.5555/T}}"}`)[0]
	equal(t, fmt.Sprintln(first.Key, first.Verdict, first.Differences, len(l.standIns["openalex"].seen())), "k verified [] 0\n")
	entry, _ := json.Marshal(first.Work.BibTeX)
	equal(t, l.verify(t, `{"bibtex":`+string(entry)+`}`)[0].Verdict, "verified")

	var got []string
	results := l.verify(t, `{"references":[{"title":"Mud at noon"},{"title":"Mud at noon","id":"10.5555/t"},{"title":"Salt cures colds"},
		{"title":"Waves on the shore","authors":["Ruiz A"],"year":2011},{"title":"waves on the shore","authors":["A. Ruiz","et al."]}]}`)
	for _, r := range results {
		got = append(got, fmt.Sprint(r.Verdict, r.Differences))
	}
	equal(t, got, []string{"not_found[]", "mismatch[{title Mud at noon Tides: a survey}]", "retracted[]", "mismatch[{year 2011 2021}]", "verified[]"})
	if !strings.Contains(results[0].Note, strings.Join(sources, ", ")) {
		t.Errorf("the sources are not named in %q", results[0].Note)
	}
	l.call(t, "scholarly_verify", "", json.RawMessage(`{"references":[`+strings.Repeat(`{"id":"1"},`, 10)+`{"id":"1"}]}`)).failed(t, "invalid_argument")
}

func withASourceDownNothingIsNotFound(t *testing.T, l library) {
	const invented = `{"references":[{"title":"Mud at noon"},{"title":"Mud at noon","id":"10.5555/invented"}]}`
	for _, down := range append([]string{""}, sources...) {
		for source, s := range l.standIns {
			if s.serve(nothing(source)); source == down {
				s.serve(answer(500, private))
			}
		}
		for _, r := range l.verify(t, invented) {
			if down == "" {
				equal(t, r.Verdict, "not_found")
			} else if r.Verdict != "unchecked" || !strings.Contains(r.Note, down) {
				t.Errorf("with %s down: %+v", down, r)
			}
		}
	}
}

func TestVerifyWaitsForASourcesTurn(t *testing.T) {
	t.Parallel()
	s := newStandIn(t, "arxiv") // Its turn comes later than the host lets a call queue.
	h := start(t, `plugin "all-sources" { calls = ["scholarly_search/*"] }`+"\n"+s.block("arxiv", "", ""))
	for _, r := range h.verify(t, `{"references":[{"title":"Mud at noon"},{"title":"Mud at night"},{"id":"10.5555/a"}]}`) {
		equal(t, r.Verdict, "not_found")
	}
	equal(t, len(s.seen()), 2)
}

func TestAReleasedSourceServesBesideTodays(t *testing.T) {
	t.Parallel()
	old, today := newStandIn(t, "europe-pmc"), newStandIn(t, "crossref")
	released := fmt.Sprintf("command = [%q, %q, \"europe-pmc\"]", harness.Released(t, "host/cmd/caphost"), app.BundledWord)
	h := start(t, strings.Replace(old.block("old", unpaced, ""), `use = "europe-pmc"`, released, 1)+
		`plugin "all-sources" { calls = ["scholarly_search/*"] }`+"\n"+today.block("crossref", unpaced, ""))
	old.serve(page("europe-pmc", paper{1, "Tides", "10.5555/t"}))
	today.serve(page("crossref", paper{1, "Tides", "10.5555/t"}))
	w := h.search(t, "all-sources", arguments{Query: "tides", BibTeX: true}).result(t).Works[0]
	equal(t, w.Sources, []string{"old", "crossref"})
	// It searches for a PMC id as a word, and what it finds is not that id's work.
	results := h.verify(t, `{"references":[{"id":"PMID:1","title":"Tides"},{"id":"PMC77"}]}`)
	equal(t, results[0].Verdict+" "+results[1].Verdict, "verified not_found")
	h.search(t, "all-sources", arguments{Query: "PMC77"}).failed(t, "not_covered")
}
