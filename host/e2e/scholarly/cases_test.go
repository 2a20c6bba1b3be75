package scholarly_test

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/caphost/caphost/sdk/hosting/testenv"
)

// fault is a small input on which an earlier release was wrong.
type fault struct {
	Provider string
	Args     arguments
	// Replies go to the requests whose path and query have PathHas. The rest find nothing.
	Replies []struct {
		PathHas string `json:"path_has"`
		Status  int
		Headers map[string]string
		Body    json.RawMessage
	}
	FollowCursor bool `json:"follow_cursor"`
	outcome
}

// outcome is text that the answer, or else the requests, must have or lack. BibTeX is searched as it is.
type outcome struct {
	Has, Lacks      []string
	Asks, NeverAsks []string
}

func (f fault) run(t *testing.T, l library) {
	for source, s := range l.standIns {
		s.serve(func(w http.ResponseWriter, r *http.Request) {
			for _, reply := range f.Replies {
				if strings.Contains(r.URL.RequestURI(), reply.PathHas) && (source != "crossref" || !strings.Contains(reply.PathHas, "doi")) {
					text := string(reply.Body)
					_ = json.Unmarshal(reply.Body, &text) // A string is the body itself.
					for name, value := range reply.Headers {
						w.Header().Set(name, value)
					}
					answer(cmp.Or(reply.Status, 200), text)(w, r)
					return
				}
			}
			nothing(source)(w, r)
		})
	}
	r := l.search(t, f.Provider, f.Args)
	if f.FollowCursor {
		f.Args.Cursor = r.result(t).NextCursor
		r = l.search(t, f.Provider, f.Args)
	}
	var said strings.Builder
	encoder := json.NewEncoder(&said)
	encoder.SetEscapeHTML(false)
	if r.Code != "" {
		said.Write(r.Body)
	} else {
		result := r.result(t)
		_ = encoder.Encode(result)
		for _, w := range result.Works {
			said.WriteString(w.BibTeX)
		}
	}
	var asked string
	for _, s := range l.standIns {
		for _, request := range s.seen() {
			text, _ := url.QueryUnescape(request.URL.RequestURI())
			asked += text + "\n"
		}
	}
	for _, c := range []struct {
		text   string
		pieces []string
		want   bool
	}{{said.String(), f.Has, true}, {said.String(), f.Lacks, false}, {asked, f.Asks, true}, {asked, f.NeverAsks, false}} {
		for _, piece := range c.pieces {
			if strings.Contains(c.text, piece) != c.want {
				t.Errorf("having %q is not %v of\n%s", piece, c.want, c.text)
			}
		}
	}
}

// nothing answers as a source that has no works at all.
func nothing(source string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if path := r.URL.Path; strings.HasPrefix(path, "/works/") || strings.Contains(path, "/paper/") && !strings.HasSuffix(path, "/search") {
			answer(404, "")(w, r)
		} else {
			page(source)(w, r)
		}
	}
}

func readJSON[T any](t *testing.T, path string) (value T) {
	t.Helper()
	text, err := os.ReadFile(path)
	if err == nil {
		decoder := json.NewDecoder(bytes.NewReader(text))
		decoder.UseNumber()
		err = decoder.Decode(&value)
	}
	if err != nil {
		t.Fatal(err)
	}
	return value
}

func eachKindStaysMended(t *testing.T, l library) {
	faults := readJSON[map[string]fault](t, "testdata/faults.json")
	for _, name := range slices.Sorted(maps.Keys(faults)) {
		t.Run(name, func(t *testing.T) { faults[name].run(t, l) })
	}
}

type pieces = []string

// outcomes are those of the corpus's cases.
var outcomes = map[string]outcome{
	"author-byline-dropped":  {Has: pieces{`"authors":["Robert Example"]`}},
	"author-initials":        {Has: pieces{"initials"}, Asks: pieces{`search:"example"`, `au:"example"`, "example j[Author]"}, NeverAsks: pieces{"ja", "JA"}},
	"author-particle":        {Asks: pieces{"van dijk[Author]", `AUTH:"van dijk"`}, NeverAsks: pieces{"dijk v"}},
	"bibtex-tex":             {Has: pieces{`title = {{An $O(n^2)$ bound for $\alpha$-trees}}`}},
	"crossref-withdrawal":    {Has: pieces{`"retracted":true,"withdrawn":true`, "note = {Withdrawn}"}},
	"edited-book":            {Has: pieces{"@book{example2020", "editor = {Example, Ann}", "publisher = {Widget Press}"}},
	"europepmc-book-type":    {Has: pieces{`"type":"book"`}},
	"mathml-numbers":         {Has: pieces{"We gave 10^5 cells to 1/2 of the mice."}},
	"merge-placeholder-date": {Has: pieces{`"published":"2023-12-08"`, `"sources":["openalex","arxiv"]`}},
	"openalex-raw-venue":     {Has: pieces{`"venue":"Proceedings of Widgets 2021"`, "@inproceedings"}},
	"pmc-embargo":            {Has: pieces{`"works":[]`}, Lacks: pieces{"open_access_url"}},
	"s2-end-of-results":      {Has: pieces{`{"works":[]}`}, Asks: pieces{"offset=1"}},
	"series-as-booktitle":    {Has: pieces{"booktitle = {Proceedings of Widgets 2020}", "series = {Lecture Notes in Widgets}"}},
	"thesis":                 {Has: pieces{"@phdthesis", "school = {Widget University}"}},
	"year-of-volume":         {Has: pieces{"year = {2018}", `"published":"2017-12-14"`}},

	"arxiv-406":               {Has: pieces{`"provider_busy"`, `"retry_after_seconds":30`}},
	"openalex-per-second-429": {Has: pieces{`"provider_busy"`, `"retry_after_seconds":1`}, Lacks: pieces{"budget"}},
}

func TestEveryCaseOfTheCorpusComesOutRight(t *testing.T) {
	t.Parallel()
	paths, _ := filepath.Glob(testenv.Corpus(t, "cases", "scholarly", "*.json"))
	equal(t, len(paths), len(outcomes))
	l := openLibrary(t, "")
	for _, pausing := range []bool{false, true} { // A refusal pauses its provider, so those go last.
		for _, path := range paths {
			name, f := strings.TrimSuffix(filepath.Base(path), ".json"), readJSON[fault](t, path)
			if f.outcome = outcomes[name]; slices.Contains(f.Has, `"provider_busy"`) != pausing {
				continue
			}
			if name == "pmc-embargo" && time.Now().After(time.Date(2027, 11, 1, 0, 0, 0, 0, time.UTC)) {
				f.outcome = outcome{Has: pieces{"open_access_url"}} // Its embargo has ended.
			}
			t.Run(name, func(t *testing.T) {
				if f.Has == nil && f.Asks == nil {
					t.Fatal("nothing is expected of this case")
				}
				f.run(t, l)
			})
		}
	}
}

func TestACallThatASourceDeclinesLeavesItsTurn(t *testing.T) {
	t.Parallel()
	s := newStandIn(t, "arxiv")
	h := start(t, s.block("arxiv", `rate_limit = "1/h"`, ""))
	for _, query := range []string{"10.5555/a", "10.5555/b", "PMID:3"} {
		h.search(t, "", arguments{Query: query}).failed(t, "not_covered")
	}
	// This one is not_covered too, but arXiv was asked.
	h.search(t, "", arguments{Query: "2101.00001"}).failed(t, "not_covered")
	h.search(t, "", arguments{Query: "tides"}).failed(t, "provider_busy")
	equal(t, len(s.seen()), 1)
}
