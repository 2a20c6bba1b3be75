// Package crossref provides scholarly_search, and the references of
// scholarly_citations, from the Crossref REST API.
package crossref

import (
	"context"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/caphost/caphost/sdk"
	"github.com/caphost/caphost/sdk/scholarly"
	"github.com/caphost/caphost/sdk/upstream"
)

// Paging is by offset, which reaches this far. Crossref's cursors expire, and
// name a place that moves with each request, which a cache would get wrong.
const depth = 10_000

// Plugin returns the provider.
func Plugin() sdk.Plugin {
	s := &source{}
	return sdk.New("crossref", sdk.Settings(s.configure), scholarly.Provide(s,
		scholarly.Arguments{Query: "coral reef bleaching", Limit: 3},
		scholarly.Arguments{Query: "10.1038/nature14539", BibTeX: true},
	), scholarly.ProvideCitations(s,
		scholarly.CitationArguments{ID: "10.1038/nature14539", Direction: scholarly.DirectionReferences, Limit: 3},
	))
}

type settings struct {
	BaseURL      string     `json:"base_url" default:"https://api.crossref.org" pattern:"^https?://[^\\s?#@]+$" doc:"The scheme and host to ask."`
	ContactEmail string     `json:"contact_email,omitempty" format:"email" doc:"An address that Crossref can write to. It triples the pace."`
	APIKey       sdk.Secret `json:"api_key,omitzero" doc:"A Metadata Plus token."`
}

type source struct {
	name, works string
	client      upstream.Client
}

func (s *source) configure(_ context.Context, setup sdk.Setup, c settings) (sdk.Limits, error) {
	s.name, s.works = setup.Name, strings.TrimRight(c.BaseURL, "/")+"/works"
	s.client = upstream.Client{Name: "Crossref"}
	// Crossref's pace is by the second; the tenth more allows for uneven delivery.
	limits := sdk.Limits{Timeout: 12 * time.Second, CacheTTL: time.Hour, Rate: sdk.Rate{Calls: 1, Per: 1100 * time.Millisecond}, Concurrency: 1}
	if c.ContactEmail != "" {
		s.client.Query = url.Values{"mailto": {c.ContactEmail}}
		limits.Rate.Calls, limits.Concurrency = 3, 3
	}
	if key := c.APIKey.Reveal(); key != "" {
		s.client.Header = http.Header{"Crossref-Plus-API-Token": {"Bearer " + key}}
		limits.Rate.Calls, limits.Concurrency = 50, 20
	}
	return limits, nil
}

func (s *source) Name() string { return s.name }

func noOpenAccess() error {
	return sdk.Declined("Crossref does not know what is free to read; leave out open_access or try another provider")
}

func (s *source) Search(ctx context.Context, r scholarly.Request) (scholarly.Result, error) {
	if r.OpenAccess {
		return scholarly.Result{}, noOpenAccess()
	}
	window := r.Window(depth)
	response, err := s.client.Do(ctx, upstream.Request{URL: s.works, Query: parameters(r, window)})
	if err != nil {
		return scholarly.Result{}, err
	}
	var reply struct {
		Message struct {
			Total scholarly.Count `json:"total-results"`
			Items []record        `json:"items"`
		} `json:"message"`
	}
	if err := scholarly.DecodeJSON(response.Body, &reply); err != nil {
		return scholarly.Result{}, err
	}
	if reply.Message.Total.N == nil {
		return scholarly.Result{}, s.client.Unexpected("it is not a list of works")
	}
	var works []scholarly.Work
	for _, item := range reply.Message.Items {
		works = append(works, item.work())
	}
	result, err := window.Result(works, *reply.Message.Total.N)
	if r.Author != "" {
		result.Total = nil // It counts everyone who shares any part of the name.
	}
	if r.Sort != scholarly.SortRelevance && strings.Contains(r.Query, " ") {
		result.Notes = append(result.Notes, "Crossref matches any of the words, so in this order some works may be off the topic.")
	}
	return result, err
}

func parameters(r scholarly.Request, window scholarly.Window) url.Values {
	q := url.Values{
		"select": {fields}, "rows": {strconv.Itoa(window.Size)}, "offset": {strconv.Itoa(window.Offset)},
		"sort": {"relevance"}, "order": {"desc"},
	}
	if r.Query != "" {
		q.Set("query", r.Query)
	}
	if r.Author != "" {
		name, _ := r.SpelledAuthor() // Initials would match anyone who has them.
		q.Set("query.author", name)
	}
	var filters []string
	if r.YearFrom != 0 {
		filters = append(filters, "from-pub-date:"+strconv.Itoa(r.YearFrom))
	}
	if r.YearTo != 0 {
		filters = append(filters, "until-pub-date:"+strconv.Itoa(r.YearTo))
	}
	if filters != nil {
		q.Set("filter", strings.Join(filters, ","))
	}
	switch r.Sort {
	case scholarly.SortNewest:
		q.Set("sort", "published")
	case scholarly.SortCitations:
		q.Set("sort", "is-referenced-by-count")
	case scholarly.SortRelevance:
	}
	return q
}

func (s *source) Lookup(ctx context.Context, r scholarly.Request) (scholarly.Result, error) {
	if r.OpenAccess {
		return scholarly.Result{}, noOpenAccess()
	}
	item, found, err := s.fetch(ctx, r.ID)
	if !found {
		return scholarly.Result{}, err
	}
	return scholarly.Result{Works: []scholarly.Work{item.work()}}, nil
}

func (s *source) fetch(ctx context.Context, id scholarly.ID) (item record, found bool, err error) {
	if id.DOI == "" || id.ArXiv != "" { // arXiv registers its DOIs elsewhere.
		return record{}, false, sdk.Declined("Crossref looks up publishers' DOIs only; try another provider")
	}
	response, err := s.client.Do(ctx, upstream.Request{URL: s.works + "/" + id.DOIPath()})
	if response.Status == http.StatusNotFound {
		return record{}, false, nil
	}
	if err != nil {
		return record{}, false, err
	}
	var reply struct {
		Message record `json:"message"`
	}
	if err := scholarly.DecodeJSON(response.Body, &reply); err != nil {
		return record{}, false, err
	}
	if reply.Message.DOI == "" {
		return record{}, false, s.client.Unexpected("it is not a work")
	}
	return reply.Message, true, nil
}
