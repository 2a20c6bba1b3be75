// Package arxiv provides scholarly_search from the arXiv API.
package arxiv

import (
	"cmp"
	"context"
	"encoding/xml"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/caphost/caphost/sdk"
	"github.com/caphost/caphost/sdk/scholarly"
	"github.com/caphost/caphost/sdk/upstream"
)

const (
	depth = 10_000
	// throttleWait is the pause after a refusal that names none.
	throttleWait = 30 * time.Second
)

// Plugin returns the provider.
func Plugin() sdk.Plugin {
	s := &source{}
	return sdk.New("arxiv", sdk.Settings(s.configure), scholarly.Provide(s,
		scholarly.Arguments{Query: "quantum error correction", Sort: scholarly.SortNewest, Limit: 3},
		scholarly.Arguments{Query: "arXiv:1706.03762", BibTeX: true},
	))
}

type settings struct {
	BaseURL string `json:"base_url" default:"https://export.arxiv.org" pattern:"^https?://[^\\s?#@]+$" doc:"The scheme and host to ask."`
}

type source struct {
	name, endpoint string
	client         upstream.Client
}

func (s *source) configure(_ context.Context, setup sdk.Setup, c settings) (sdk.Limits, error) {
	s.name, s.endpoint = setup.Name, strings.TrimRight(c.BaseURL, "/")+"/api/query"
	s.client = upstream.Client{Name: "arXiv"}
	// arXiv's terms are one request in three seconds, on one connection. Its
	// results change once a day.
	return sdk.Limits{Timeout: 12 * time.Second, CacheTTL: 6 * time.Hour, Rate: sdk.Rate{Calls: 1, Per: 3100 * time.Millisecond}, Concurrency: 1}, nil
}

func (s *source) Name() string { return s.name }

func (s *source) Search(ctx context.Context, r scholarly.Request) (scholarly.Result, error) {
	clauses, notes := terms(r.Query)
	if r.Author != "" {
		name, unspelled := r.SpelledAuthor()
		parts, _ := scholarly.Words(name)
		clauses, notes = append(clauses, `au:"`+strings.Join(parts, " ")+`"`), append(notes, unspelled...)
	}
	if r.YearFrom != 0 || r.YearTo != 0 {
		from := cmp.Or(r.YearFrom, min(1900, r.YearTo))
		clauses = append(clauses, fmt.Sprintf("submittedDate:[%d01010000 TO %d12312359]", from, cmp.Or(r.YearTo, 2999)))
	}
	order := "relevance"
	switch r.Sort {
	case scholarly.SortNewest:
		order = "submittedDate"
	case scholarly.SortCitations:
		notes = append(notes, "arXiv has no citation counts, so its works are in order of relevance.")
	case scholarly.SortRelevance:
	}
	window := r.Window(depth)
	works, total, err := s.ask(ctx, url.Values{
		"search_query": {strings.Join(clauses, " AND ")}, "sortBy": {order}, "sortOrder": {"descending"},
		"start": {strconv.Itoa(window.Offset)}, "max_results": {strconv.Itoa(window.Size)},
	})
	if err != nil {
		return scholarly.Result{}, err
	}
	result, err := window.Result(works, total)
	result.Notes = append(result.Notes, notes...)
	return result, err
}

// stopWords are Lucene's. arXiv does not index them, so a search that requires
// one, as "mixture of experts" would, finds nothing.
var stopWords = strings.Fields("a an and are as at be but by for if in into is it no not of on or such " +
	"that the their then there these they this to was will with")

// terms makes a clause of each word, since a space between words would mean OR.
func terms(query string) (clauses, notes []string) {
	// A hyphen has been read as NOT: github.com/arXiv/arxiv-search/issues/322.
	words, notes := scholarly.Words(strings.ReplaceAll(query, "-", " "))
	var dropped []string
	for _, word := range words {
		if !slices.Contains(stopWords, word) {
			clauses = append(clauses, "all:"+word)
		} else if !slices.Contains(dropped, word) {
			dropped = append(dropped, word)
		}
	}
	switch {
	case dropped == nil:
	case clauses == nil:
		clauses = []string{`all:"` + strings.Join(words, " ") + `"`}
	default:
		notes = append(notes, "arXiv searched without words that it does not index: "+strings.Join(dropped, ", ")+".")
	}
	return clauses, notes
}

func (s *source) Lookup(ctx context.Context, r scholarly.Request) (scholarly.Result, error) {
	if r.ID.ArXiv == "" {
		return scholarly.Result{}, sdk.Declined("arXiv looks up arXiv ids only; try another provider")
	}
	works, _, err := s.ask(ctx, url.Values{"id_list": {r.ID.ArXiv}})
	for _, w := range works {
		if r.ID.Names(w) {
			return scholarly.Result{Works: []scholarly.Work{w}}, nil
		}
	}
	return scholarly.Result{}, err
}

func (s *source) ask(ctx context.Context, query url.Values) (works []scholarly.Work, total int, err error) {
	response, err := s.client.Do(ctx, upstream.Request{URL: s.endpoint, Query: query})
	if response.Status == http.StatusNotAcceptable || response.Status == http.StatusServiceUnavailable && response.Header.Get("Retry-After") == "" {
		// arXiv throttles with these as well as with 429.
		message := fmt.Sprintf("arXiv asked us to wait (HTTP %d); try again later", response.Status)
		return nil, 0, &sdk.Error{Kind: sdk.KindBusy, RetryAfter: throttleWait, Message: message}
	}
	if err != nil {
		return nil, 0, err
	}
	var feed struct {
		XMLName xml.Name        `xml:"feed"`
		Total   scholarly.Count `xml:"totalResults"`
		Entries []entry         `xml:"entry"`
	}
	if err := scholarly.DecodeXML(response.Body, &feed); err != nil {
		return nil, 0, err
	}
	if feed.Total.N == nil {
		return nil, 0, s.client.Unexpected("it is not a list of works")
	}
	for _, e := range feed.Entries {
		if strings.Contains(e.ID, "/api/errors") {
			return nil, 0, s.client.Unexpected("it reports an error")
		}
		works = append(works, e.work())
	}
	return works, *feed.Total.N, nil
}

type entry struct {
	ID        string   `xml:"id"`
	Title     string   `xml:"title"`
	Summary   string   `xml:"summary"`
	Published string   `xml:"published"`
	Authors   []string `xml:"author>name"`
	Journal   string   `xml:"journal_ref"`
	DOI       string   `xml:"doi"`
	Comment   string   `xml:"comment"`
	Links     []struct {
		Title string `xml:"title,attr"`
		Href  string `xml:"href,attr"`
	} `xml:"link"`
}

// withdrawal is how an author says so, in the comment or in place of the abstract. arXiv has no flag for it.
var withdrawal = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)(?:^\s*|[.;]\s+)(?:(?:this|the)\s+)?(?:paper|article|submission|manuscript|preprint|work)\s+(?:has\s+been|is|was)\s+withdrawn\b` +
		`(?:\s*(?:[.,;:]|$)|\s+(?:by|due|because|as|since|for|pending|owing)\b)|^\s*withdrawn(?:\s*(?:[.,;:]|$)|\s+(?:by|due|because)\b)`)
})

func (e entry) work() scholarly.Work {
	w := scholarly.Work{
		IDs: scholarly.IDs{ArXiv: e.ID}, Type: scholarly.TypePreprint, Title: e.Title, Authors: e.Authors,
		Published: e.Published, Venue: e.Journal, Abstract: e.Summary, OpenAccessURL: e.ID, Plain: true,
		Withdrawn: withdrawal().MatchString(e.Comment) || withdrawal().MatchString(e.Summary[:min(len(e.Summary), 120)]),
	}
	w.DOI, _, _ = strings.Cut(strings.TrimSpace(e.DOI), " ") // An erratum's may follow.
	for _, link := range e.Links {
		if link.Title == "pdf" {
			w.OpenAccessURL = link.Href
		}
	}
	return w
}
