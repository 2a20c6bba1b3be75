// Package scholarly_test runs the bundled providers in the built host, against
// stand-ins for their sources on loopback.
package scholarly_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
)

// sources are in the order of the default configuration.
var sources = []string{"crossref", "openalex", "arxiv", "semantic-scholar", "pubmed", "europe-pmc"}

const (
	// private is every API key, and a word in error bodies. It must not come out.
	private = "hush-4711"
	contact = "library@example.org"
	// unpaced lifts a provider's limits and cache, so that each call is a request.
	unpaced = "rate_limit = \"none\"\nconcurrency = 0\ncache_ttl = \"0s\"\n"
)

// credentials are all the settings of that kind that each provider takes.
var credentials = map[string]string{
	"crossref":         fmt.Sprintf("api_key = %q\ncontact_email = %q", private, contact),
	"pubmed":           fmt.Sprintf("api_key = %q\ncontact_email = %q", private, contact),
	"openalex":         fmt.Sprintf("api_key = %q", private),
	"semantic-scholar": fmt.Sprintf("api_key = %q", private),
}

// standIn takes the place of one source.
type standIn struct {
	source, url string

	mu       sync.Mutex
	handler  http.HandlerFunc
	requests []*http.Request
}

func newStandIn(t *testing.T, source string) *standIn {
	s := &standIn{source: source, handler: page(source)}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		s.requests = append(s.requests, r.Clone(t.Context()))
		handler := s.handler
		s.mu.Unlock()
		handler(w, r)
	}))
	t.Cleanup(server.Close)
	s.url = server.URL
	return s
}

// block returns the plugin block of a provider that asks this stand-in.
func (s *standIn) block(label, limits, settings string) string {
	return fmt.Sprintf("plugin %q {\nuse = %q\n%s\nsettings {\nbase_url = %q\n%s\n}\n}\n", label, s.source, limits, s.url, settings)
}

// serve changes the answer, and forgets the requests so far.
func (s *standIn) serve(handler http.HandlerFunc) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.handler, s.requests = handler, nil
}

func (s *standIn) seen() []*http.Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

func answer(status int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

func hang(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }

// eutils answers PubMed's two routes.
func eutils(esearch, efetch http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, "/esearch.fcgi") {
			esearch(w, r)
		} else {
			efetch(w, r)
		}
	}
}

func esearch(total int, ids ...string) http.HandlerFunc {
	return answer(200, fmt.Sprintf(`{"esearchresult":{"count":"%d","idlist":[%s]}}`, total, strings.ReplaceAll(strings.Trim(fmt.Sprintf("%q", ids), "[]"), " ", ",")))
}

// paper is a work of 2021 by Ana Ruiz. Each source's own id for it derives from n.
type paper struct {
	n          int
	title, doi string
}

// forms are each source's page and record. A page takes the total and the
// records; a record takes the n, title and doi of a paper.
var forms = map[string]struct{ page, record, comma string }{
	"crossref": {`{"status":"ok","message":{"total-results":%d,"items":[%s]}}`,
		`{"member":"%d","title":[%q],"DOI":%q,"author":[{"given":"Ana","family":"Ruiz"}],"issued":{"date-parts":[[2021]]},"is-referenced-by-count":4}`, ","},
	"openalex": {`{"meta":{"count":%d,"next_cursor":"a+b/c=="},"results":[%s]}`,
		`{"id":"https://openalex.org/W%d","title":%q,"doi":%q,"authorships":[{"raw_author_name":"Ana Ruiz"}],"publication_year":2021,"cited_by_count":9}`, ","},
	"arxiv": {`<feed><totalResults>%d</totalResults>%s</feed>`,
		`<entry><id>http://arxiv.org/abs/2101.%05dv1</id><title>%s</title><doi>%s</doi><author><name>Ana Ruiz</name></author><published>2021</published></entry>`, ""},
	"semantic-scholar": {`{"total":%d,"next":1,"data":[%s]}`,
		`{"paperId":"s%d","title":%q,"externalIds":{"DOI":%q},"authors":[{"name":"A. Ruiz"}],"year":2021}`, ","},
	"pubmed": {`<!-- %d --><PubmedArticleSet>%s</PubmedArticleSet>`,
		`<PubmedArticle><MedlineCitation><PMID>%d</PMID><Article><Journal><JournalIssue><PubDate><Year>2021</Year></PubDate></JournalIssue></Journal>` +
			`<ArticleTitle>%s</ArticleTitle>` +
			`<ELocationID EIdType="doi">%s</ELocationID><AuthorList><Author><LastName>Ruiz</LastName><ForeName>Ána</ForeName></Author></AuthorList>` +
			`</Article></MedlineCitation></PubmedArticle>`, ""},
	"europe-pmc": {`{"hitCount":%d,"nextCursorMark":"a+b/c==","resultList":{"result":[%s]}}`,
		`{"source":"MED","id":"%[1]d","pmid":"%[1]d","title":%q,"doi":%q,"authorString":"Ruiz A.","pubYear":"2021"}`, ","},
}

// page answers a search with all the papers that there are.
func page(source string, papers ...paper) http.HandlerFunc {
	return pageOf(len(papers), source, papers...)
}

func pageOf(total int, source string, papers ...paper) http.HandlerFunc {
	if source != "pubmed" {
		return answer(200, body(total, source, papers...))
	}
	var ids []string
	for _, p := range papers {
		ids = append(ids, fmt.Sprint(p.n))
	}
	return eutils(esearch(total, ids...), answer(200, body(total, source, papers...)))
}

func body(total int, source string, papers ...paper) string {
	var records []string
	for _, p := range papers {
		records = append(records, fmt.Sprintf(forms[source].record, p.n, p.title, p.doi))
	}
	return fmt.Sprintf(forms[source].page, total, strings.Join(records, forms[source].comma))
}

// atOnce runs a subtest for each name together. They mostly wait, so they
// should not queue for the few places that t.Parallel has.
func atOnce(t *testing.T, names []string, test func(t *testing.T, name string)) {
	var wg sync.WaitGroup
	for _, name := range names {
		wg.Go(func() { t.Run(name, func(t *testing.T) { test(t, name) }) })
	}
	wg.Wait()
}
