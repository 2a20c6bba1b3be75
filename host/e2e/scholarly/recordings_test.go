package scholarly_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/sdk/hosting/testenv"
	"github.com/caphost/caphost/sdk/scholarly"
)

// use is how a recording is brought about, and what should come of it.
type use struct {
	// query is a search if empty.
	query string
	// code is the error, if there should be one.
	code   call.Code
	more   bool
	bibtex bool
	// quote is in the result, as copied from the recording with its markup resolved.
	quote string
}

// unused marks a recording of a route that no provider asks.
var unused = use{code: "unused"}

var uses = map[string]use{
	"crossref/search-cursor-page1.json":         {more: true},
	"crossref/search-cursor-page2.json":         {more: true, quote: "well indeed! using results from"},
	"crossref/search-empty.json":                {},
	"crossref/list-odd-records.json":            {quote: "Prince van Orange &c aen haer"},
	"crossref/search-filtered-org-authors.json": {more: true, quote: "[Climate Editorial Office]"},
	"crossref/work-markup.json":                 {query: "10.1136/jclinpath-2020-206745", quote: "in China. Objective: This study"},
	"crossref/work-corrected.json":              {query: "10.1371/journal.pone.0033693"},
	"crossref/error-400-validation.json":        {code: "provider_failed"},
	"crossref/error-404-doi.txt":                {query: "10.1371/notarealdoi", code: "not_covered"},

	"openalex/search-page.json":               {}, // It was paged by number, and so has no cursor.
	"openalex/search-title-two-versions.json": {quote: "ArXiv:2304.05376"},
	"openalex/list-odd-records.json":          {quote: "A função retórica da lei"},
	"openalex/search-empty-cursor.json":       {},
	"openalex/work.json":                      {query: "10.7554/eLife.01567", quote: "PMID:24520159"},
	"openalex/work-empty-title-japanese.json": {query: "10.7600/jspfsm.56.60"},
	"openalex/error-404.html":                 {query: "10.1046/j.1365-2699.2003.00795", code: "not_covered"},

	"arxiv/search-page1.xml":              {more: true},
	"arxiv/search-page2.xml":              {more: true},
	"arxiv/lookup.xml":                    {query: "1605.08386"},
	"arxiv/lookup-old-style-id.xml":       {query: "astro-ph/0601001", quote: "[Andrew Gould Susan Dorsher B. Scott Gaudi Andrzej Udalski]"},
	"arxiv/lookup-one-of-two-missing.xml": {query: "0808.05394", code: "not_covered"},
	"arxiv/lookup-empty.xml":              {query: "0001.0000", code: "not_covered"},
	"arxiv/error-400-bad-id.xml":          {query: "0001.0000", code: "provider_failed"},

	"semanticscholar/search-page.json":           {more: true, quote: "ArXiv:1706.03762"},
	"semanticscholar/search-100-all-fields.json": {more: true, quote: "PMCID:PMC10907317"},
	"semanticscholar/search-last-page.json":      {},
	"semanticscholar/search-empty.json":          {},
	"semanticscholar/paper-by-doi.json":          {query: "10.1038/s42256-024-00832-8", quote: "ArXiv:2304.05376 PMID:38799228"},
	"semanticscholar/error-400-field.json":       {query: "10.1093/mind/lix.236.433", code: "provider_failed"},
	"semanticscholar/error-404.json":             {query: "10.1101/2024.04.01.587366", code: "not_covered"},
	"semanticscholar/error-429.json":             {code: "provider_busy"},

	"pubmed/esearch.json":                            {},
	"pubmed/esearch-term-dropped.json":               {query: "APC p.E1317Q", more: true, quote: "does not index: p.e1317q."},
	"pubmed/esearch-empty.xml":                       unused, // esearch is asked for JSON.
	"pubmed/efetch-two-articles.xml":                 {quote: "Published:1990 "},
	"pubmed/efetch-markup-structured-abstract.xml":   {query: "PMID:27797938", quote: "variants at the TERT gene region"},
	"pubmed/efetch-mathml-collective-references.xml": {query: "10.1117/1.JMI.5.2.026002", quote: "inhaled ^3He/^129Xe MRI ventilation"},
	"pubmed/efetch-book.xml":                         {query: "PMID:20301577", quote: "CACNA1C-Related Disorders"},
	"pubmed/efetch-error-with-200.xml":               {code: "provider_failed"},
	"pubmed/error-429.json":                          {code: "provider_busy"},

	"europepmc/search-core.json":             {more: true},
	"europepmc/search-lite.json":             {more: true},
	"europepmc/search-empty.json":            {},
	"europepmc/search-last-page-markup.json": {quote: "variants in ATM, CHEK2 and PALB2, but not XRCC2, are"},
	"europepmc/lookup-pmid.json":             {query: "PMID:20516115"},
	"europepmc/search-core-retracted.json":   {more: true},
}

func recorded(t *testing.T, source, file string) string {
	t.Helper()
	text, err := os.ReadFile(testenv.Corpus(t, "upstream", strings.ReplaceAll(source, "-", ""), file))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// replay returns a handler for a recording, with the facts that it holds. No
// search of PubMed was recorded with its records, so the other half is made up.
func replay(t *testing.T, source, file string) (handler http.HandlerFunc, works []facts, total string) {
	text := recorded(t, source, file)
	var ids []string
	if strings.HasPrefix(file, "esearch") {
		var root value
		if err := json.Unmarshal([]byte(text), &root.v); err != nil {
			t.Fatal(err)
		}
		var papers []paper
		for _, id := range root.list("esearchresult.idlist") {
			p := paper{title: "Tides"}
			_, _ = fmt.Sscan(id.v.(string), &p.n)
			papers = append(papers, p)
		}
		works, _ = read(t, source, body(0, source, papers...))
		slices.Reverse(papers) // efetch promises no order.
		return eutils(answer(200, text), answer(200, body(0, source, papers...))), works, root.text("esearchresult.count")
	}
	if works, total = read(t, source, text); source != "pubmed" {
		return answer(200, text), works, total
	}
	for _, w := range works {
		ids = append(ids, w.id)
	}
	return eutils(esearch(len(ids), ids...), answer(200, text)), works, fmt.Sprint(len(ids))
}

func TestEveryRecordingGivesItsWorksOrItsError(t *testing.T) {
	t.Parallel()
	testenv.Corpus(t, "upstream")
	l := openLibrary(t, "")
	t.Run("ten default results take under 8 KB", func(t *testing.T) { tenResultsTakeUnder8KB(t, l) })
	t.Run("citations", func(t *testing.T) { everyRecordingOfCitationsGivesItsWorks(t, l) })
	t.Run("every entry compiles", func(t *testing.T) { everyEntryCompiles(t, l) })
	for _, source := range sources {
		var index struct {
			Files []struct {
				File   string
				Status int
			}
		}
		if err := json.Unmarshal([]byte(recorded(t, source, "index.json")), &index); err != nil {
			t.Fatal(err)
		}
		// A 429 pauses its provider; each index has that one last.
		for _, f := range index.Files {
			name := strings.ReplaceAll(source, "-", "") + "/" + f.File
			t.Run(name, func(t *testing.T) {
				switch u, known := uses[name]; {
				case !known:
					t.Error("no case uses this recording")
				case u == unused:
				case u.code != "":
					handler := answer(max(f.Status, 200), recorded(t, source, f.File))
					if strings.HasPrefix(f.File, "efetch") {
						handler = eutils(esearch(1, "1"), handler)
					}
					l.standIns[source].serve(handler)
					l.search(t, source, u.arguments()).failed(t, u.code)
				default:
					givesItsWorks(t, l, source, f.File, u)
				}
			})
		}
	}
}

func (u use) arguments() arguments {
	a := arguments{Query: u.query, Limit: 50, Abstracts: scholarly.AbstractsFull, BibTeX: u.bibtex}
	if a.Query == "" {
		a.Query = "tides"
	}
	return a
}

// replayWorks returns the works that the host makes of a recording and its last page, and then what the recording says.
func replayWorks(t *testing.T, l library, source, file string, u use) (works []scholarly.Work, result scholarly.Result, want []facts, total string) {
	handler, want, total := replay(t, source, file)
	l.standIns[source].serve(handler)
	a := u.arguments()
	result = l.search(t, source, a).result(t)
	works = result.Works
	if source == "semantic-scholar" && len(want) > a.Limit {
		// It was recorded with a larger page than a client can ask for, so the rest is served as the next.
		var rest map[string]any
		if err := json.Unmarshal([]byte(recorded(t, source, file)), &rest); err != nil {
			t.Fatal(err)
		}
		rest["data"] = rest["data"].([]any)[a.Limit:]
		text, _ := json.Marshal(rest)
		l.standIns[source].serve(answer(200, string(text)))
		a.Cursor = result.NextCursor
		result = l.search(t, source, a).result(t)
		works = append(works, result.Works...)
	} else {
		want = want[:min(len(want), a.Limit)]
	}
	return works, result, want, total
}

func givesItsWorks(t *testing.T, l library, source, file string, u use) {
	works, result, want, total := replayWorks(t, l, source, file, u)
	equal(t, len(works), len(want))
	for i, w := range works {
		want[i].check(t, source, w)
	}
	if total == "" {
		total = "1"
	}
	equal(t, shown(result.Total), total)
	equal(t, result.NextCursor != "", u.more)
	if text := fmt.Sprintf("%+v %s", works, result.Notes); !strings.Contains(text, u.quote) {
		t.Errorf("%q is not in %s", u.quote, text)
	}
}

func tenResultsTakeUnder8KB(t *testing.T, l library) {
	for source, file := range map[string]string{
		"crossref": "search-filtered-org-authors.json", "arxiv": "search-page1.xml",
		"semantic-scholar": "search-100-all-fields.json", "europe-pmc": "search-core.json",
	} {
		handler, _, _ := replay(t, source, file)
		l.standIns[source].serve(handler)
	}
	// The corpus has no ten records from these two, so the largest are repeated.
	l.standIns["pubmed"].serve(eutils(esearch(90, slices.Repeat([]string{"27797938"}, 10)...), answer(200, recorded(t, "pubmed", "efetch-markup-structured-abstract.xml"))))
	l.standIns["openalex"].serve(answer(200, fmt.Sprintf(forms["openalex"].page, 90, strings.Repeat(","+recorded(t, "openalex", "work.json"), 10)[1:])))
	for _, provider := range append([]string{"all-sources"}, sources...) {
		r := l.search(t, provider, arguments{Query: "tides"})
		works := r.result(t).Works
		if len(works) != 10 || len(r.Body) >= 8000 || !slices.ContainsFunc(works, func(w scholarly.Work) bool { return w.Abstract != "" }) {
			t.Errorf("%s: %d works take %d bytes, with the envelope: %s", provider, len(works), len(r.Body), r)
		}
		t.Logf("%s: %d bytes", provider, len(r.Body))
	}
}
