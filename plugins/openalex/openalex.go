// Package openalex provides scholarly_search from the OpenAlex API.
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
	maxQueryString = 3900 // OpenAlex takes about 4 KB of URL.
	searchCredits  = 10   // what a search takes from X-RateLimit-Remaining
)

// Plugin returns the provider.
func Plugin() sdk.Plugin {
	s := &source{}
	return sdk.New("openalex", sdk.Settings(s.configure), scholarly.Provide(s,
		scholarly.Arguments{Query: "coral reef bleaching", Sort: scholarly.SortCitations, Limit: 3},
		scholarly.Arguments{Query: "10.1038/nature14539", BibTeX: true},
	))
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
	limits := sdk.Limits{Timeout: 12 * time.Second, CacheTTL: 6 * time.Hour, Rate: sdk.Rate{Calls: 5, Per: 1100 * time.Millisecond}, Concurrency: 5}
	if key := c.APIKey.Reveal(); key != "" {
		s.client.Header = http.Header{"Authorization": {"Bearer " + key}}
		limits.Rate.Calls, limits.Concurrency = 100, 50
	}
	return limits, nil
}

func (s *source) Name() string { return s.name }

func (s *source) Search(ctx context.Context, r scholarly.Request) (scholarly.Result, error) {
	query, notes := parameters(r)
	if len(query.Encode()) > maxQueryString {
		return scholarly.Result{}, sdk.NotCovered("the search is too long for OpenAlex; use fewer words")
	}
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
	result := scholarly.Result{Total: total, Notes: notes}
	for _, item := range reply.Results {
		result.Works = append(result.Works, item.work())
	}
	// The last page has a cursor too, and following it would spend a search.
	if n := len(reply.Results); n > 0 && n < *total {
		result.NextCursor = reply.Meta.NextCursor
	}
	return result, nil
}

func parameters(r scholarly.Request) (url.Values, []string) {
	q := url.Values{"select": {fields}, "per_page": {strconv.Itoa(r.Limit)}, "cursor": {cmp.Or(r.Cursor, "*")}}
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
		name := scholarly.ParseName(r.Author)
		parts, _ := scholarly.Words(name.Given + " " + name.Family)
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
	id := "doi:" + r.ID.DOIPath() // This form is free; the doi.org one is charged.
	if r.ID.PMID != "" {
		id = "pmid:" + r.ID.PMID
	}
	var item record
	status, err := s.get(ctx, s.works+"/"+id, url.Values{"select": {fields}}, &item)
	switch {
	case status == http.StatusNotFound:
		return scholarly.Result{}, nil
	case err != nil:
		return scholarly.Result{}, err
	case item.ID == "":
		return scholarly.Result{}, s.client.Unexpected("it is not a work")
	}
	return scholarly.Result{Works: []scholarly.Work{item.work()}}, nil
}

func (s *source) get(ctx context.Context, address string, query url.Values, out any) (status int, err error) {
	response, err := s.client.Do(ctx, upstream.Request{URL: address, Query: query})
	if err == nil {
		return response.Status, scholarly.DecodeJSON(response.Body, out)
	}
	if busy, ok := errors.AsType[*sdk.Error](err); ok && response.Status == http.StatusTooManyRequests {
		remaining, unknown := strconv.Atoi(response.Header.Get("X-RateLimit-Remaining"))
		reset, _ := strconv.Atoi(response.Header.Get("X-RateLimit-Reset"))
		if unknown == nil && remaining < searchCredits && reset > 0 {
			busy.Message = "OpenAlex's daily budget is spent; try another provider, or ask the operator for a larger budget"
			if response.Header.Get("Retry-After") == "" {
				busy.RetryAfter = time.Duration(min(reset, 24*60*60)) * time.Second
			}
		}
	}
	return response.Status, err
}
