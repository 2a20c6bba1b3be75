// Package openalex provides scholarly_search and scholarly_citations from the OpenAlex API.
package openalex

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/caphost/caphost/sdk"
	"github.com/caphost/caphost/sdk/scholarly"
	"github.com/caphost/caphost/sdk/upstream"
)

const (
	maxQueryString = 3600 // OpenAlex takes about 4 KB of URL, of which the list of fields has some.
	searchCredits  = 10   // what a search takes from X-RateLimit-Remaining
)

// Plugin returns the provider.
func Plugin() sdk.Plugin {
	s := &source{}
	return sdk.New("openalex", sdk.Settings(s.configure), scholarly.Provide(s,
		scholarly.Arguments{Query: "coral reef bleaching", Sort: scholarly.SortCitations, Limit: 3},
		scholarly.Arguments{Query: "10.1038/nature14539", BibTeX: true},
	), scholarly.ProvideCitations(s, scholarly.CitationArguments{ID: "10.1038/nature14539", Limit: 3}))
}

type settings struct {
	BaseURL string     `json:"base_url" default:"https://api.openalex.org" pattern:"^https?://[^\\s?#@]+$" doc:"The scheme and host to ask."`
	APIKey  sdk.Secret `json:"api_key,omitzero" doc:"An OpenAlex key. Without one, the daily budget is about 100 searches."`
}

type source struct {
	name, works string
	client      upstream.Client
}

func (s *source) configure(_ context.Context, setup sdk.Setup, c settings) (sdk.Limits, error) {
	s.name, s.works = setup.Name, strings.TrimRight(c.BaseURL, "/")+"/works"
	s.client = upstream.Client{Name: "OpenAlex"}
	// The daily budget binds long before the pace does, hence the long cache.
	// The gateway allows 10 requests a second, or 30 with a free key, and a
	// call for citations makes two.
	limits := sdk.Limits{Timeout: 12 * time.Second, CacheTTL: 6 * time.Hour, Rate: sdk.Rate{Calls: 5, Per: 1100 * time.Millisecond}, Concurrency: 5}
	if key := c.APIKey.Reveal(); key != "" {
		s.client.Header = http.Header{"Authorization": {"Bearer " + key}}
		limits.Rate.Calls, limits.Concurrency = 15, 15
	}
	return limits, nil
}

func (s *source) Name() string { return s.name }

func (s *source) Search(ctx context.Context, r scholarly.Request) (scholarly.Result, error) {
	query, notes := parameters(r)
	if len(query.Encode())+len(r.Cursor) > maxQueryString {
		return scholarly.Result{}, sdk.Declined("the search is too long for OpenAlex; use fewer words")
	}
	result, err := s.list(ctx, r, query)
	result.Notes = notes
	return result, err
}

// list asks for the page that r is on.
func (s *source) list(ctx context.Context, r scholarly.Request, query url.Values) (scholarly.Result, error) {
	query.Set("select", fields)
	query.Set("per_page", strconv.Itoa(r.Limit))
	query.Set("cursor", cmp.Or(r.Cursor, "*"))
	var reply struct {
		Meta struct {
			Count      scholarly.Count `json:"count"`
			NextCursor string          `json:"next_cursor"`
		} `json:"meta"`
		Results []record `json:"results"`
	}
	if _, err := s.get(ctx, s.works, query, &reply); err != nil {
		return scholarly.Result{}, err
	}
	total := reply.Meta.Count.N
	if total == nil || reply.Results == nil || len(reply.Results) == 0 && *total > 0 && r.Cursor == "" {
		return scholarly.Result{}, s.client.Unexpected("it is not a list of works")
	}
	result := scholarly.Result{Total: total}
	for _, item := range reply.Results {
		result.Works = append(result.Works, item.work(r))
	}
	// The last page has a cursor too, and following it would spend a search.
	if n := len(reply.Results); n > 0 && n < *total {
		result.NextCursor = reply.Meta.NextCursor
	}
	return result, nil
}

func parameters(r scholarly.Request) (url.Values, []string) {
	q := url.Values{}
	words, notes := scholarly.Words(r.Query)
	if words != nil {
		q.Set("search", strings.Join(words, " "))
	}
	var filters []string
	if r.YearFrom != 0 {
		filters = append(filters, fmt.Sprintf("from_publication_date:%d-01-01", r.YearFrom))
	}
	if r.YearTo != 0 {
		filters = append(filters, fmt.Sprintf("to_publication_date:%d-12-31", r.YearTo))
	}
	if r.OpenAccess {
		filters = append(filters, "is_oa:true")
	}
	if r.Author != "" {
		// Quotes keep the parts to one author, and ~1 allows a middle initial.
		name, unspelled := r.SpelledAuthor()
		parts, _ := scholarly.Words(name)
		notes = append(notes, unspelled...)
		filters = append(filters, `raw_author_name.search:"`+strings.Join(parts, " ")+`"~1`)
	}
	if filters != nil {
		q.Set("filter", strings.Join(filters, ","))
	}
	switch {
	case r.Sort == scholarly.SortNewest:
		q.Set("sort", "publication_date:desc")
	case r.Sort == scholarly.SortCitations, words == nil: // Relevance needs a search.
		q.Set("sort", "cited_by_count:desc")
	default:
		q.Set("sort", "relevance_score:desc")
	}
	return q, notes
}

func (s *source) Lookup(ctx context.Context, r scholarly.Request) (scholarly.Result, error) {
	item, found, err := s.fetch(ctx, r.ID, fields)
	if !found {
		return scholarly.Result{}, err
	}
	return scholarly.Result{Works: []scholarly.Work{item.work(r)}}, nil
}

func (s *source) fetch(ctx context.Context, id scholarly.ID, selected string) (item record, found bool, err error) {
	path := id.OpenAlex
	switch {
	case id.DOI != "":
		path = "doi:" + id.DOIPath() // This form is free; the doi.org one is charged.
	case id.PMID != "":
		path = "pmid:" + id.PMID
	case path == "": // It has a route for PMC ids, which finds nothing.
		return record{}, false, sdk.Declined("OpenAlex cannot look up this kind of id; try another provider")
	}
	status, err := s.get(ctx, s.works+"/"+path, url.Values{"select": {selected}}, &item)
	switch {
	case status == http.StatusNotFound:
		return record{}, false, nil
	case err != nil:
		return record{}, false, err
	case item.ID == "":
		return record{}, false, s.client.Unexpected("it is not a work")
	}
	return item, true, nil
}

func (s *source) get(ctx context.Context, address string, query url.Values, out any) (status int, err error) {
	response, err := s.client.Do(ctx, upstream.Request{URL: address, Query: query})
	if err == nil {
		return response.Status, scholarly.DecodeJSON(response.Body, out)
	}
	if busy, ok := errors.AsType[*sdk.Error](err); ok && response.Status == http.StatusTooManyRequests {
		remaining, unknown := strconv.Atoi(response.Header.Get("X-RateLimit-Remaining"))
		reset, _ := strconv.Atoi(response.Header.Get("X-RateLimit-Reset"))
		// A refusal for the pace also says that nothing remains, but asks for a second's wait.
		brief := response.Header.Get("Retry-After") != "" && busy.RetryAfter <= time.Minute
		if unknown == nil && remaining < searchCredits && reset > 0 && !brief {
			busy.Message = "OpenAlex's daily budget is used up; try another provider, or ask the operator for a larger budget"
			if response.Header.Get("Retry-After") == "" {
				busy.RetryAfter = time.Duration(min(reset, 24*60*60)) * time.Second
			}
		}
	}
	return response.Status, err
}
