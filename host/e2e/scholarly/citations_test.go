package scholarly_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/caphost/caphost/host/internal/harness"
	"github.com/caphost/caphost/sdk/hosting/testenv"
	"github.com/caphost/caphost/sdk/scholarly"
)

type citing = scholarly.CitationArguments

const references = scholarly.DirectionReferences

func (h host) cite(t *testing.T, provider string, a citing) reply {
	t.Helper()
	return h.call(t, scholarly.CitationsCapability, provider, a)
}

// listing answers the request that resolves an id with a work of its own, and any other with list.
func listing(source, list string) http.HandlerFunc {
	self := paper{9, "Tides", "10.5555/a"}
	return func(w http.ResponseWriter, r *http.Request) {
		switch {
		case source == "openalex" && r.URL.Path != "/works":
			answer(200, fmt.Sprintf(forms[source].record, self.n, self.title, self.doi))(w, r)
		case source == "europe-pmc" && strings.HasSuffix(r.URL.Path, "/search"):
			page(source, self)(w, r)
		default:
			answer(200, list)(w, r)
		}
	}
}

// lists have the same work, Waves, as the first of two.
var lists = map[string]string{
	"crossref": `{"message":{"DOI":"10.5555/a","reference":[{"DOI":"10.5555/W","author":"Ruiz","year":"2021b","journal-title":"Sea J"},{"unstructured":"Berg O, a letter"}]}}`,
	"openalex": body(2, "openalex", paper{1, "Waves", "10.5555/w"}),
	"semantic-scholar": fmt.Sprintf(`{"offset":0,"next":1,"data":[{"citingPaper":%[1]s,"citedPaper":%[1]s}]}`,
		fmt.Sprintf(forms["semantic-scholar"].record, 1, "Waves", "10.5555/w")),
	"europe-pmc": `{"hitCount":2,"referenceList":{"reference":[{"source":"MED","id":"1","title":"Waves.","authorString":"Ruiz A.","pubYear":2021}]}}`,
}

func citationsAreAskedForAsDocumented(t *testing.T, l library) {
	const rest, openAlex = "/europepmc/webservices/rest/MED/9/", "/works?per_page=1&cursor=a%2Bb/c==&sort=cited_by_count:desc&filter="
	for source, wants := range map[string][2]string{
		"crossref":         {"", "/works/10.5555/a"},
		"openalex":         {openAlex + "cites:W9", openAlex + "cited_by:W9"},
		"semantic-scholar": {"/graph/v1/paper/DOI:10.5555/a/citations?offset=1&limit=1", "/graph/v1/paper/DOI:10.5555/a/references?offset=1&limit=1"},
		"europe-pmc":       {rest + "citations?page=2&pageSize=1", rest + "references?page=2&pageSize=1"},
	} {
		s, r := l.standIns[source], routes[source]
		r.always = strings.TrimSuffix(r.always, "&resultType=core")
		for i, direction := range []scholarly.Direction{"", references} {
			s.serve(listing(source, lists[source]))
			a := citing{ID: "https://doi.org/10.5555/A", Direction: direction, Limit: 1}
			if wants[i] == "" {
				l.cite(t, source, a).failed(t, "not_covered")
				equal(t, len(s.seen()), 0)
				continue
			}
			a.ID, a.Cursor = "10.5555/a", l.cite(t, source, a).result(t).NextCursor
			equal(t, len(l.cite(t, source, a).result(t).Works), 1)
			r.sent(t, s, len(s.seen())-1, wants[i], "")
			a.ID = "10.5555/other"
			l.cite(t, source, a).failed(t, "invalid_argument")
		}

		s.serve(nothing(source))
		l.cite(t, source, citing{ID: "10.5555/absent", Direction: references}).failed(t, "not_covered")
		s.serve(listing(source, "{}"))
		l.cite(t, source, citing{ID: "10.5555/a", Direction: references}).failed(t, "provider_failed")
	}
	l.standIns["europe-pmc"].serve(nothing("europe-pmc"))
	l.cite(t, "europe-pmc", citing{ID: "404"}).failed(t, "not_covered")
	l.cite(t, "", citing{ID: "Tides"}).failed(t, "invalid_argument")

	// References that are withheld are never an empty list.
	for source, list := range map[string]string{
		"crossref": `{"message":{"DOI":"10.5555/a","references-count":30}}`, "openalex": body(0, "openalex"),
		"semantic-scholar": `{"data":null,"citingPaperInfo":{"openAccessPdf":{"disclaimer":"` + private + `"}}}`, "europe-pmc": `{"hitCount":0}`,
	} {
		l.standIns[source].serve(listing(source, list))
		l.cite(t, source, citing{ID: "10.5555/a", Direction: references}).failed(t, "not_covered")
	}
	l.cite(t, "", citing{ID: "10.5555/a", Direction: references}).failed(t, "not_covered")
	equal(t, l.cite(t, "openalex", citing{ID: "10.5555/a"}).result(t).Total, new(0))
}

func citationsAreMerged(t *testing.T, l library) {
	for source, list := range lists {
		l.standIns[source].serve(listing(source, list))
	}
	a := citing{ID: "W9", Direction: references, Limit: 1}
	result := l.cite(t, "", a).result(t)
	w := result.Works[0]
	equal(t, fmt.Sprintln(w.Title, w.Authors, w.DOI, w.IDs.PMID, w.ReferenceText == ""), "Waves [Ana Ruiz] 10.5555/w 1 true\n")
	equal(t, w.Sources, []string{"openalex", "semantic-scholar", "europe-pmc", "crossref"})
	a.Cursor = result.NextCursor
	equal(t, l.cite(t, "", a).result(t).Works[0].ReferenceText, "Berg O, a letter")
}

func TestUnderAnOlderFileCheckPrintsTheLineToAdd(t *testing.T) {
	t.Parallel()
	s := newStandIn(t, "openalex")
	s.serve(listing("openalex", lists["openalex"]))
	config := func(calls string) string {
		return "plugin \"merged\" {\nuse = \"all-sources\"\n" + calls + "\n}\n" + s.block("openalex", unpaced, "") + harness.Everyone
	}
	h := harness.Start(t, config(`calls = ["scholarly_search/*"]`))
	client, a := host{h.Client()}, citing{ID: "10.5555/a"}
	client.cite(t, "merged", a).failed(t, "not_covered")
	equal(t, client.cite(t, "", a).Execution.Provider, "openalex")

	_, line, _ := strings.Cut(strings.TrimSpace(h.Try("check").Stderr), "write: ")
	equal(t, line, `calls = ["scholarly_search/*", "scholarly_citations/*"]`)
	h.Reconfigure(config(line))
	equal(t, titles(client.cite(t, "merged", a).result(t)), []string{"Waves"})
	equal(t, h.Try("check").Stderr, "")
}

// recordedLists says how each recording of a list is asked for, and where its rows are.
var recordedLists = map[string]struct {
	source     string
	direction  scholarly.Direction
	rows, work string
	total      string
	more       bool
}{
	"crossref/work-references-unstructured.json": {"crossref", references, "message.reference", "", "20", false},
	"openalex/references-page.json":              {"openalex", references, "results", "", "27", false}, // It was paged by number.
	"europepmc/citations-page.json":              {"europe-pmc", "", "citationList.citation", "", "1257", true},
	"europepmc/references-page.json":             {"europe-pmc", references, "referenceList.reference", "", "40", true},
	"semanticscholar/citations-page.json":        {"semantic-scholar", "", "data", "citingPaper", "", true},
	"semanticscholar/citations-last-page.json":   {"semantic-scholar", "", "data", "citingPaper", "81", false},
	"semanticscholar/references-unmatched.json":  {"semantic-scholar", references, "data", "citedPaper", "59", false},
}

const recordedID = "openalex/work-id-by-doi.json"

// replayList returns every work of a recording, with its rows and the last page.
func replayList(t *testing.T, l library, name string) (works []scholarly.Work, rows []value, last scholarly.Result) {
	use, path := recordedLists[name], testenv.Corpus(t, "citations", name)
	root := value{readJSON[map[string]any](t, path)}
	rows = root.list(use.rows)
	a := citing{ID: "10.5555/a", Direction: use.direction, Limit: min(len(rows), 50), Abstracts: scholarly.AbstractsFull, BibTeX: true}
	for len(works) < len(rows) {
		if len(works) > 0 { // It has more than a client can ask for at once, so the rest is served as the next page.
			object := root.v.(map[string]any)
			object["data"] = object["data"].([]any)[a.Limit:]
		}
		text, _ := json.Marshal(root.v)
		l.standIns[use.source].serve(func(w http.ResponseWriter, r *http.Request) {
			if strings.HasPrefix(r.URL.Path, "/works/doi:") {
				http.ServeFile(w, r, testenv.Corpus(t, "citations", recordedID))
			} else if filter := r.FormValue("filter"); filter == "" || filter == "cited_by:W2949676527" {
				listing(use.source, string(text))(w, r)
			}
		})
		last = l.cite(t, use.source, a).result(t)
		if works, a.Cursor = append(works, last.Works...), last.NextCursor; a.Cursor == "" {
			break
		}
	}
	return works, rows, last
}

func everyRecordingOfCitationsGivesItsWorks(t *testing.T, l library) {
	paths, _ := filepath.Glob(testenv.Corpus(t, "citations", "*", "*"))
	for _, path := range paths {
		name := filepath.Base(filepath.Dir(path)) + "/" + filepath.Base(path)
		if _, known := recordedLists[name]; !known && name != recordedID && filepath.Base(path) != "index.json" {
			t.Errorf("no case uses %s", name)
		}
	}
	for name, use := range recordedLists {
		t.Run(name, func(t *testing.T) {
			works, rows, last := replayList(t, l, name)
			equal(t, fmt.Sprintln(len(works), shown(last.Total), last.NextCursor != ""), fmt.Sprintln(len(rows), use.total, use.more))
			for i, row := range rows {
				switch w := works[i]; {
				case use.source == "crossref":
					equal(t, fmt.Sprintln(w.DOI, says(w.ReferenceText, row.text("unstructured"))), fmt.Sprintln(strings.ToLower(row.text("DOI")), true))
				case use.source == "openalex":
					openAlexFacts(row).check(t, use.source, w)
				case use.source == "europe-pmc":
					f := europePMCFacts(row)
					f.id, f.venue = row.text("id"), row.text("journalAbbreviation")
					f.check(t, use.source, w)
				case row.at(use.work).text("paperId") == "":
					equal(t, w.Title == "" && strings.HasPrefix(w.ReferenceText, row.at(use.work).text("title")), true)
				default:
					semanticScholarFacts(row.at(use.work)).check(t, use.source, w)
				}
			}
		})
	}
}

func write(t *testing.T, path, text string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}
