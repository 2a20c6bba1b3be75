package scholarly_test

import (
	"maps"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/caphost/caphost/host/internal/harness"
	"github.com/caphost/caphost/sdk/scholarly"
)

// route is what a source's documents say that a request should be.
type route struct {
	// always are the parameters of every request, and header its credential.
	always, header string
	// search is for the second page of a search that uses every filter it can.
	search []string
	// sorts are its parameters for relevance, newest and citations.
	sorts   [3]string
	lookups map[string]string
}

const (
	openAlexFields = "select=id,doi,ids,type,title,authorships,publication_year,publication_date,primary_location,biblio," +
		"abstract_inverted_index,cited_by_count,open_access,best_oa_location,is_retracted"
	s2ID   = "0123456789abcdef0123456789abcdef01234567"
	efetch = "/entrez/eutils/efetch.fcgi?retmode=xml&id="
	europe = "/europepmc/webservices/rest/search?"
)

var routes = map[string]route{
	"crossref": {
		always: "mailto=" + contact, header: "Crossref-Plus-Api-Token: Bearer " + private,
		search: []string{"/works?query=sea-level rise&query.author=Ana Ruiz&filter=from-pub-date:2020,until-pub-date:2022&rows=7&offset=1&order=desc" +
			"&select=DOI,type,title,subtitle,author,editor,issued,published-print,container-title,publisher,degree," +
			"volume,issue,page,article-number,abstract,is-referenced-by-count,updated-by"},
		sorts:   [3]string{"sort=relevance", "sort=published", "sort=is-referenced-by-count"},
		lookups: map[string]string{"https://doi.org/10.5555/A(1)": "/works/10.5555/a(1)"},
	},
	"openalex": {
		always: openAlexFields, header: "Authorization: Bearer " + private,
		search: []string{`/works?search=sea-level rise&per_page=7&cursor=a%2Bb/c==` +
			`&filter=from_publication_date:2020-01-01,to_publication_date:2022-12-31,is_oa:true,raw_author_name.search:"ana ruiz"~1`},
		sorts: [3]string{"sort=relevance_score:desc", "sort=publication_date:desc", "sort=cited_by_count:desc"},
		lookups: map[string]string{
			"doi:10.5555/A": "/works/doi:10.5555/a", "PMID:42": "/works/pmid:42", "arXiv:2101.00001v2": "/works/doi:10.48550/arxiv.2101.00001",
			"W12345": "/works/W12345",
		},
	},
	"arxiv": {
		search: []string{`/api/query?start=1&max_results=7&sortOrder=descending` +
			`&search_query=all:sea AND all:level AND all:rise AND au:"ana ruiz" AND submittedDate:[202001010000 TO 202212312359]`},
		sorts:   [3]string{"sortBy=relevance", "sortBy=submittedDate", "sortBy=relevance"},
		lookups: map[string]string{"https://arxiv.org/abs/math/0601001v2": "/api/query?id_list=math/0601001"},
	},
	"semantic-scholar": {
		always: "fields=externalIds,title,authors,year,publicationDate,venue,journal,publicationTypes,abstract,citationCount,openAccessPdf",
		header: "X-Api-Key: " + private,
		search: []string{"/graph/v1/paper/search?query=sea level rise&year=2020-2022&openAccessPdf&offset=1&limit=7"},
		lookups: map[string]string{
			"10.5555/A": "/graph/v1/paper/DOI:10.5555/a", "PMID:42": "/graph/v1/paper/PMID:42", "2101.00001": "/graph/v1/paper/ARXIV:2101.00001",
			"PMC77": "/graph/v1/paper/PMCID:77", s2ID: "/graph/v1/paper/" + s2ID,
		},
	},
	"pubmed": {
		always: "db=pubmed&tool=caphost&email=" + contact + "&api_key=" + private,
		search: []string{"/entrez/eutils/esearch.fcgi?term=(sea-level rise) AND (ruiz a[Author] OR ana ruiz[Author]) AND free full text[filter]" +
			"&datetype=pdat&mindate=2020&maxdate=2022&retstart=1&retmax=7&retmode=json", efetch + "1"},
		sorts: [3]string{"sort=relevance", "sort=pub_date", "sort=relevance"},
		lookups: map[string]string{
			"PMID:42": efetch + "42", "10.5555/A": `/entrez/eutils/esearch.fcgi?term="10.5555/a"[doi]&retmode=json&retmax=5&sort=relevance`,
			"PMC77": "/entrez/eutils/esearch.fcgi?term=PMC77[pmcid]&retmode=json&retmax=5&sort=relevance",
		},
	},
	"europe-pmc": {
		always: "format=json&resultType=core",
		search: []string{europe + `query=(sea-level rise) AND (AUTH:"ruiz a" OR AUTH:"ana ruiz") AND PUB_YEAR:[2020 TO 2022] AND OPEN_ACCESS:y` +
			`&pageSize=7&cursorMark=a%2Bb/c==`},
		sorts: [3]string{"", "sort=P_PDATE_D desc", "sort=CITED desc"},
		lookups: map[string]string{
			"PMID:42": europe + "query=EXT_ID:42 AND SRC:MED&pageSize=5&cursorMark=*", "10.5555/A": europe + `query=DOI:"10.5555/a"&pageSize=5&cursorMark=*`,
			"PMC77": europe + "query=PMCID:PMC77&pageSize=5&cursorMark=*",
		},
	},
}

// sent checks the nth request that s has seen.
func (r route) sent(t *testing.T, s *standIn, n int, want, more string) {
	t.Helper()
	if len(s.seen()) <= n {
		t.Fatalf("there was no request for %s", want)
	}
	request := s.seen()[n]
	path, query, _ := strings.Cut(want, "?")
	parameters, err := url.ParseQuery(query + "&" + r.always + "&" + more)
	if err != nil || request.Method != "GET" || request.URL.Path != path || !maps.EqualFunc(request.URL.Query(), parameters, slices.Equal) {
		t.Errorf("\n got %s %s %q\nwant GET %s %q %v", request.Method, request.URL.Path, request.URL.Query(), path, parameters, err)
	}
	name, value, _ := strings.Cut(r.header, ": ")
	if request.Header.Get(name) != value || !strings.HasPrefix(request.UserAgent(), "caphost/") || request.Header.Get("Traceparent") != "" {
		t.Errorf("the headers are %q", request.Header)
	}
}

func requestsAreAsEachSourceDocuments(t *testing.T, l library) {
	atOnce(t, sources, func(t *testing.T, source string) {
		s, r := l.standIns[source], routes[source]
		for i, sort := range []scholarly.Sort{scholarly.SortRelevance, scholarly.SortNewest, scholarly.SortCitations} {
			a := arguments{Query: "sea-level rise", Author: "Ana Ruiz", YearFrom: 2020, YearTo: 2022, OpenAccess: true, Sort: sort, Limit: 7}
			s.serve(pageOf(90, source, paper{1, "Tides", "10.5555/a"}))
			if source == "crossref" || source == "semantic-scholar" {
				l.search(t, source, a).failed(t, "not_covered")
				equal(t, len(s.seen()), 0)
				if a.OpenAccess = source != "crossref"; a.OpenAccess {
					a.Author = ""
				}
			}
			a.Cursor = l.search(t, source, a).result(t).NextCursor
			l.search(t, source, a).result(t)
			equal(t, len(s.seen()), 2*len(r.search))
			r.sent(t, s, len(r.search), r.search[0], r.sorts[i])
			if len(r.search) > 1 {
				r.sent(t, s, len(r.search)+1, r.search[1], "")
			}
		}
		for query, want := range r.lookups {
			s.serve(nothing(source))
			l.search(t, source, arguments{Query: query})
			r.sent(t, s, 0, want, "")
		}
	})
}

func TestRequestsGoThroughTheHostsProxy(t *testing.T) {
	t.Parallel()
	proxy, behind := newStandIn(t, "crossref"), standIn{source: "crossref", url: "http://crossref.invalid"}
	h := harness.Start(t, behind.block("crossref", "", "")+harness.Everyone, "HTTP_PROXY="+proxy.url)
	host{h.Client()}.search(t, "", arguments{Query: "tides"}).result(t)
	equal(t, proxy.seen()[0].URL.Host, "crossref.invalid")
}
