// Package semanticscholar provides scholarly_search and scholarly_citations from
// the Semantic Scholar Academic Graph API.
package semanticscholar

import (
	"bytes"
	"context"
	"errors"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync/atomic"
	"time"
	"unicode"

	"github.com/caphost/caphost/sdk"
	"github.com/caphost/caphost/sdk/scholarly"
	"github.com/caphost/caphost/sdk/upstream"
)

const (
	depth        = 999 // The offset and limit together must stay below 1,000.
	maxDoublings = 5   // of the wait after a 429
)

// Plugin returns the provider.
func Plugin() sdk.Plugin {
	s := &source{}
	return sdk.New("semantic-scholar", sdk.Settings(s.configure), scholarly.Provide(s,
		scholarly.Arguments{Query: "graph neural networks", Limit: 3},
		scholarly.Arguments{Query: "arXiv:1706.03762", BibTeX: true},
	), scholarly.ProvideCitations(s, scholarly.CitationArguments{ID: "arXiv:1706.03762", Limit: 3}))
}

type settings struct {
	BaseURL string     `json:"base_url" default:"https://api.semanticscholar.org" pattern:"^https?://[^\\s?#@]+$" doc:"The scheme and host to ask."`
	APIKey  sdk.Secret `json:"api_key,omitzero" doc:"A Semantic Scholar key. Without one, calls share a pool that is often busy."`
}

type source struct {
	name, papers string
	client       upstream.Client
	refusals     atomic.Int64 // 429s in a row
}

func (s *source) configure(_ context.Context, setup sdk.Setup, c settings) (sdk.Limits, error) {
	s.name, s.papers = setup.Name, strings.TrimRight(c.BaseURL, "/")+"/graph/v1/paper/"
	s.client = upstream.Client{Name: "Semantic Scholar"}
	// A key grants one request a second. The shared pool promises nothing, so
	// it is asked more gently.
	limits := sdk.Limits{Timeout: 12 * time.Second, CacheTTL: time.Hour, Rate: sdk.Rate{Calls: 1, Per: 2 * time.Second}, Concurrency: 2}
	if key := c.APIKey.Reveal(); key != "" {
		s.client.Header = http.Header{"X-Api-Key": {key}}
		limits.Rate.Per = 1100 * time.Millisecond
	}
	return limits, nil
}

func (s *source) Name() string { return s.name }

func (s *source) Search(ctx context.Context, r scholarly.Request) (scholarly.Result, error) {
	if r.Author != "" {
		return scholarly.Result{}, sdk.Declined("Semantic Scholar cannot filter by author; leave it out or try another provider")
	}
	window := r.Window(depth)
	var reply struct {
		Total scholarly.Count `json:"total"`
		Next  scholarly.Count `json:"next"`
		Data  []record        `json:"data"` // absent when there are no hits
	}
	response, err := s.get(ctx, "search", parameters(r, window), &reply)
	switch {
	case pastTheEnd(response, window):
		return scholarly.Result{}, nil
	case err != nil:
		return scholarly.Result{}, err
	case reply.Total.N == nil:
		return scholarly.Result{}, s.client.Unexpected("it is not a list of works")
	case window.Offset > 0 && len(reply.Data) == 0 && reply.Next.N == nil:
		return scholarly.Result{}, nil
	}
	var works []scholarly.Work
	for _, item := range reply.Data {
		works = append(works, item.work())
	}
	result, err := window.Result(works, *reply.Total.N)
	// The total overstates what can be reached; only next tells of more.
	if reply.Next.N == nil && len(works) <= window.Size {
		result.NextCursor = ""
	}
	if r.Sort != scholarly.SortRelevance {
		result.Notes = append(result.Notes, "Semantic Scholar cannot sort a search, so its works are in order of relevance.")
	}
	return result, err
}

// pastTheEnd reports whether a page that was promised turned out not to exist.
func pastTheEnd(response upstream.Response, window scholarly.Window) bool {
	return window.Offset > 0 && response.Status == http.StatusBadRequest && bytes.Contains(response.Body, []byte("offset"))
}

func parameters(r scholarly.Request, window scholarly.Window) url.Values {
	// A word with a hyphen matches nothing.
	words := strings.FieldsFunc(r.Query, func(c rune) bool { return c == ' ' || unicode.Is(unicode.Pd, c) })
	q := url.Values{"query": {strings.Join(words, " ")}, "offset": {strconv.Itoa(window.Offset)}, "limit": {strconv.Itoa(window.Size)}}
	years := "-"
	if r.YearFrom != 0 {
		years = strconv.Itoa(r.YearFrom) + years
	}
	if r.YearTo != 0 {
		years += strconv.Itoa(r.YearTo)
	}
	if years != "-" {
		q.Set("year", years)
	}
	if r.OpenAccess {
		q.Set("openAccessPdf", "")
	}
	return q
}

func (s *source) Lookup(ctx context.Context, r scholarly.Request) (scholarly.Result, error) {
	path, err := pathOf(r.ID)
	if err != nil {
		return scholarly.Result{}, err
	}
	var item record
	response, err := s.get(ctx, path, url.Values{}, &item)
	switch {
	case response.Status == http.StatusNotFound:
		return scholarly.Result{}, nil
	case err != nil:
		return scholarly.Result{}, err
	case item.ID == "":
		return scholarly.Result{}, s.client.Unexpected("it is not a work")
	}
	return scholarly.Result{Works: []scholarly.Work{item.work()}}, nil
}

func pathOf(id scholarly.ID) (string, error) {
	switch {
	case id.ArXiv != "":
		return "ARXIV:" + id.ArXiv, nil
	case id.DOI != "":
		return "DOI:" + id.DOIPath(), nil
	case id.PMID != "":
		return "PMID:" + id.PMID, nil
	case id.PMCID != "":
		return "PMCID:" + strings.TrimPrefix(id.PMCID, "PMC"), nil
	case id.S2 != "":
		return id.S2, nil
	}
	return "", sdk.Declined("Semantic Scholar cannot look up this kind of id; try another provider")
}

func (s *source) get(ctx context.Context, path string, query url.Values, out any) (upstream.Response, error) {
	query.Set("fields", fields)
	response, err := s.client.Do(ctx, upstream.Request{URL: s.papers + path, Query: query})
	if err == nil {
		s.refusals.Store(0)
		return response, scholarly.DecodeJSON(response.Body, out)
	}
	// Its 429 names no wait, and its terms ask for exponential backoff.
	if busy, ok := errors.AsType[*sdk.Error](err); ok && busy.Kind == sdk.KindBusy && response.Header.Get("Retry-After") == "" {
		busy.RetryAfter <<= min(s.refusals.Add(1)-1, maxDoublings)
	}
	return response, err
}
