// Package europepmc provides scholarly_search and scholarly_citations from the
// Europe PMC REST API.
package europepmc

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/caphost/caphost/sdk"
	"github.com/caphost/caphost/sdk/scholarly"
	"github.com/caphost/caphost/sdk/upstream"
)

// Plugin returns the provider.
func Plugin() sdk.Plugin {
	s := &source{}
	return sdk.New("europe-pmc", sdk.Settings(s.configure), scholarly.Provide(s,
		scholarly.Arguments{Query: "malaria vaccine efficacy", Sort: scholarly.SortCitations, Limit: 3},
		scholarly.Arguments{Query: "PMID:26017442", BibTeX: true},
	), scholarly.ProvideCitations(s, scholarly.CitationArguments{ID: "PMID:26017442", Limit: 3}))
}

type settings struct {
	BaseURL string `json:"base_url" default:"https://www.ebi.ac.uk" pattern:"^https?://[^\\s?#@]+$" doc:"The scheme and host to ask."`
}

type source struct {
	name, rest string
	client     upstream.Client
}

func (s *source) configure(_ context.Context, setup sdk.Setup, c settings) (sdk.Limits, error) {
	s.name, s.rest = setup.Name, strings.TrimRight(c.BaseURL, "/")+"/europepmc/webservices/rest/"
	s.client = upstream.Client{Name: "Europe PMC"}
	// It allows 10 a second but only 500 a minute, and a call for citations may make two requests.
	return sdk.Limits{Timeout: 12 * time.Second, CacheTTL: time.Hour, Rate: sdk.Rate{Calls: 4, Per: time.Second}, Concurrency: 8}, nil
}

func (s *source) Name() string { return s.name }

func (s *source) Search(ctx context.Context, r scholarly.Request) (scholarly.Result, error) {
	var clauses []string
	words, notes := scholarly.Words(r.Query)
	if words != nil {
		for i, word := range words {
			if word == "and" || word == "or" || word == "not" { // Lower case alone is not known to disarm them.
				words[i] = `"` + word + `"`
			}
		}
		clauses = append(clauses, "("+strings.Join(words, " ")+")")
	}
	if r.Author != "" {
		names := r.IndexedAuthors()
		clause := `AUTH:"` + strings.Join(names, `" OR AUTH:"`) + `"`
		if len(names) > 1 {
			clause = "(" + clause + ")"
		}
		clauses = append(clauses, clause)
	}
	if r.YearFrom != 0 || r.YearTo != 0 {
		clauses = append(clauses, fmt.Sprintf("PUB_YEAR:[%d TO %d]", cmp.Or(r.YearFrom, 1000), cmp.Or(r.YearTo, 2999)))
	}
	if r.OpenAccess {
		clauses = append(clauses, "OPEN_ACCESS:y")
	}
	query := url.Values{"query": {strings.Join(clauses, " AND ")}, "pageSize": {strconv.Itoa(r.Limit)}, "cursorMark": {cmp.Or(r.Cursor, "*")}}
	switch r.Sort {
	case scholarly.SortNewest:
		query.Set("sort", "P_PDATE_D desc")
	case scholarly.SortCitations:
		query.Set("sort", "CITED desc")
	case scholarly.SortRelevance:
	}
	records, result, err := s.ask(ctx, query)
	for _, item := range records {
		result.Works = append(result.Works, item.work())
	}
	if r.Sort == scholarly.SortNewest && slices.ContainsFunc(result.Works, func(w scholarly.Work) bool { return w.Type == scholarly.TypePreprint }) {
		notes = append(notes, "Europe PMC does not sort preprints by date.")
	}
	result.Notes = notes
	return result, err
}

func (s *source) Lookup(ctx context.Context, r scholarly.Request) (scholarly.Result, error) {
	item, found, err := s.fetch(ctx, r.ID)
	if !found {
		return scholarly.Result{}, err
	}
	return scholarly.Result{Works: []scholarly.Work{item.work()}}, nil
}

func (s *source) fetch(ctx context.Context, id scholarly.ID) (item record, found bool, err error) {
	var query string
	switch {
	case id.DOI != "": // No escape is documented, so the work found is checked instead.
		query = `DOI:"` + strings.NewReplacer(`"`, " ", `\`, " ").Replace(id.DOI) + `"`
	case id.PMID != "":
		query = "EXT_ID:" + id.PMID + " AND SRC:MED"
	case id.PMCID != "":
		query = "PMCID:" + id.PMCID
	default:
		return record{}, false, sdk.Declined("Europe PMC looks up DOIs, PMIDs and PMC ids only; try another provider")
	}
	records, _, err := s.ask(ctx, url.Values{"query": {query}, "pageSize": {"5"}, "cursorMark": {"*"}})
	if i := slices.IndexFunc(records, func(r record) bool { return id.Names(r.work()) }); i >= 0 {
		return records[i], true, nil
	}
	return record{}, false, err
}

// ask returns a search's records, and a result that has all but the works.
func (s *source) ask(ctx context.Context, query url.Values) ([]record, scholarly.Result, error) {
	query.Set("format", "json")
	query.Set("resultType", "core")
	response, err := s.client.Do(ctx, upstream.Request{URL: s.rest + "search", Query: query})
	if err != nil {
		return nil, scholarly.Result{}, err
	}
	var reply struct {
		Hits scholarly.Count `json:"hitCount"`
		Next string          `json:"nextCursorMark"`
		List struct {
			Records []record `json:"result"`
		} `json:"resultList"`
	}
	if err := scholarly.DecodeJSON(response.Body, &reply); err != nil {
		return nil, scholarly.Result{}, err
	}
	// Its errors come with status 200, and some hold nothing but a version.
	mark, n := query.Get("cursorMark"), len(reply.List.Records)
	if reply.Hits.N == nil || *reply.Hits.N > 0 && n == 0 && mark == "*" {
		return nil, scholarly.Result{}, s.client.Unexpected("it is not a list of works")
	}
	result := scholarly.Result{Total: reply.Hits.N}
	if reply.Next != mark && n > 0 && n < *reply.Hits.N {
		result.NextCursor = reply.Next
	}
	return reply.List.Records, result, nil
}
