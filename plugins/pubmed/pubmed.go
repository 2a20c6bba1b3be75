// Package pubmed provides scholarly_search from NCBI's E-utilities. A search
// is two requests: esearch finds the ids, and efetch the records.
package pubmed

import (
	"cmp"
	"context"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/caphost/caphost/sdk"
	"github.com/caphost/caphost/sdk/scholarly"
	"github.com/caphost/caphost/sdk/upstream"
)

const depth = 9999

// Plugin returns the provider.
func Plugin() sdk.Plugin {
	s := &source{}
	return sdk.New("pubmed", sdk.Settings(s.configure), scholarly.Provide(s,
		scholarly.Arguments{Query: "malaria vaccine efficacy", Limit: 3},
		scholarly.Arguments{Query: "PMID:26017442", BibTeX: true},
	))
}

type settings struct {
	BaseURL      string     `json:"base_url" default:"https://eutils.ncbi.nlm.nih.gov" pattern:"^https?://[^\\s?#@]+$" doc:"The scheme and host to ask."`
	ContactEmail string     `json:"contact_email,omitempty" format:"email" doc:"An address that NCBI can write to before it blocks anyone."`
	APIKey       sdk.Secret `json:"api_key,omitzero" doc:"An NCBI key. It triples the pace."`
}

type source struct {
	name, eutils string
	client       upstream.Client
}

func (s *source) configure(_ context.Context, setup sdk.Setup, c settings) (sdk.Limits, error) {
	s.name, s.eutils = setup.Name, strings.TrimRight(c.BaseURL, "/")+"/entrez/eutils/"
	// Fifty records with their references and affiliations can be very large.
	s.client = upstream.Client{Name: "PubMed", MaxBytes: 32 << 20, Query: url.Values{"tool": {"caphost"}}}
	if c.ContactEmail != "" {
		s.client.Query.Set("email", c.ContactEmail)
	}
	// In any second NCBI sees two requests from each call that starts in it,
	// and one from each that was already running. So 2*Calls + Concurrency must
	// stay within its pace: 3 a second, or 10 with a key.
	limits := sdk.Limits{Timeout: 12 * time.Second, CacheTTL: time.Hour, Rate: sdk.Rate{Calls: 1, Per: 1100 * time.Millisecond}, Concurrency: 1}
	if key := c.APIKey.Reveal(); key != "" {
		s.client.Query.Set("api_key", key)
		limits.Rate.Calls, limits.Concurrency = 3, 4
	}
	return limits, nil
}

func (s *source) Name() string { return s.name }

func (s *source) Search(ctx context.Context, r scholarly.Request) (scholarly.Result, error) {
	window := r.Window(depth)
	query, notes := parameters(r, window)
	found, err := s.search(ctx, query)
	if err != nil {
		return scholarly.Result{}, err
	}
	works, err := s.fetch(ctx, found.IDs[:min(len(found.IDs), window.Size)])
	if err != nil {
		return scholarly.Result{}, err
	}
	if len(works) > 0 && !slices.ContainsFunc(works, func(w scholarly.Work) bool { return w.IDs.PMID != "" }) {
		return scholarly.Result{}, s.client.Unexpected("it has none of the records that the search found")
	}
	for i, w := range works {
		if r.OpenAccess && w.OpenAccessURL == "" && w.IDs.PMID != "" {
			// The filter found a free copy outside PMC, and this page links to it.
			works[i].OpenAccessURL = "https://pubmed.ncbi.nlm.nih.gov/" + w.IDs.PMID + "/"
		}
	}
	result, err := window.Result(works, *found.Count.N)
	result.Notes = slices.Concat(result.Notes, notes, found.dropped(r))
	return result, err
}

func parameters(r scholarly.Request, window scholarly.Window) (url.Values, []string) {
	var clauses []string
	words, notes := scholarly.Words(r.Query)
	if words != nil {
		for i, word := range words {
			if isOperator(word) {
				words[i] = `"` + word + `"`
			}
		}
		// Left side by side, words still map to MeSH phrases.
		clauses = append(clauses, "("+strings.Join(words, " ")+")")
	}
	if r.Author != "" {
		names := r.IndexedAuthors()
		for i, name := range names {
			// Quotes would keep "smith j" from finding Smith JA.
			if slices.ContainsFunc(strings.Fields(name), isOperator) {
				names[i] = `"` + name + `"`
			}
		}
		clause := strings.Join(names, "[Author] OR ") + "[Author]"
		if len(names) > 1 {
			clause = "(" + clause + ")"
		}
		clauses = append(clauses, clause)
	}
	if r.OpenAccess {
		clauses = append(clauses, "free full text[filter]")
	}
	q := url.Values{
		"term": {strings.Join(clauses, " AND ")}, "sort": {"relevance"},
		"retstart": {strconv.Itoa(window.Offset)}, "retmax": {strconv.Itoa(window.Size)},
	}
	if r.YearFrom != 0 || r.YearTo != 0 { // One bound alone is ignored.
		q.Set("datetype", "pdat")
		q.Set("mindate", strconv.Itoa(cmp.Or(r.YearFrom, 1000)))
		q.Set("maxdate", strconv.Itoa(cmp.Or(r.YearTo, 2999)))
	}
	switch r.Sort {
	case scholarly.SortNewest:
		q.Set("sort", "pub_date")
	case scholarly.SortCitations:
		notes = append(notes, "PubMed has no citation counts, so its works are in order of relevance.")
	case scholarly.SortRelevance:
	}
	return q, notes
}

func isOperator(word string) bool { return word == "and" || word == "or" || word == "not" }

func (s *source) Lookup(ctx context.Context, r scholarly.Request) (scholarly.Result, error) {
	ids := []string{r.ID.PMID}
	if r.ID.PMID == "" {
		var term string
		switch {
		case r.ID.PMCID != "":
			term = r.ID.PMCID + "[pmcid]"
		case r.ID.DOI != "" && r.ID.ArXiv == "":
			term = `"` + strings.NewReplacer(`"`, " ", "[", " ", "]", " ", "*", " ").Replace(r.ID.DOI) + `"[doi]`
		default:
			return scholarly.Result{}, sdk.Declined("PubMed looks up PMIDs, PMC ids and DOIs only; try another provider")
		}
		found, err := s.search(ctx, url.Values{"term": {term}, "sort": {"relevance"}, "retmax": {"5"}})
		if err != nil {
			return scholarly.Result{}, err
		}
		ids = found.IDs[:min(len(found.IDs), 5)]
	}
	works, err := s.fetch(ctx, ids)
	// For a DOI that it lacks, PubMed searches for the pieces.
	if i := slices.IndexFunc(works, r.ID.Names); i >= 0 {
		return scholarly.Result{Works: works[i : i+1]}, nil
	}
	return scholarly.Result{}, err
}

type hits struct {
	Error  string          `json:"ERROR"`
	Count  scholarly.Count `json:"count"`
	IDs    []string        `json:"idlist"`
	Errors struct {
		Phrases []string `json:"phrasesnotfound"`
	} `json:"errorlist"`
	Warnings struct {
		Quoted  []string `json:"quotedphrasesnotfound"`
		Ignored []string `json:"phrasesignored"`
	} `json:"warninglist"`
}

// dropped tells of the words that PubMed searched without. It names only
// those that the caller wrote, so that no words of PubMed's own are passed on.
func (h hits) dropped(r scholarly.Request) []string {
	reported := slices.Concat(h.Errors.Phrases, h.Warnings.Quoted, h.Warnings.Ignored)
	// One reading of the author's name is enough.
	if names := r.IndexedAuthors(); r.Author != "" {
		spelled := func(phrase string) string { return strings.TrimSuffix(scholarly.Fold(phrase), "author") }
		others := slices.DeleteFunc(slices.Clone(reported), func(phrase string) bool {
			return slices.ContainsFunc(names, func(name string) bool { return scholarly.Fold(name) == spelled(phrase) })
		})
		if len(reported)-len(others) < len(names) {
			reported = others
		}
	}
	if len(reported) == 0 {
		return nil
	}
	lost, _ := scholarly.Words(strings.Join(reported, " "))
	asked, _ := scholarly.Words(r.Query + " " + r.Author)
	asked = slices.DeleteFunc(asked, func(word string) bool { return !slices.Contains(lost, word) })
	return []string{"PubMed searched without words that it does not index: " + cmp.Or(strings.Join(asked, ", "), "it is unclear which") + "."}
}

func (s *source) search(ctx context.Context, query url.Values) (hits, error) {
	query.Set("db", "pubmed")
	query.Set("retmode", "json")
	response, err := s.client.Do(ctx, upstream.Request{URL: s.eutils + "esearch.fcgi", Query: query})
	if err != nil {
		return hits{}, err
	}
	var reply struct {
		Hits hits `json:"esearchresult"`
	}
	if err := scholarly.DecodeJSON(response.Body, &reply); err != nil {
		return hits{}, err
	}
	if reply.Hits.Error != "" || reply.Hits.Count.N == nil {
		return hits{}, s.client.Unexpected("it is not a list of works")
	}
	return reply.Hits, nil
}

// fetch returns a work for each id, in order; the zero Work where there is none.
func (s *source) fetch(ctx context.Context, ids []string) ([]scholarly.Work, error) {
	if len(ids) == 0 {
		return nil, nil
	}
	response, err := s.client.Do(ctx, upstream.Request{
		URL: s.eutils + "efetch.fcgi", Query: url.Values{"db": {"pubmed"}, "retmode": {"xml"}, "id": {strings.Join(ids, ",")}},
	})
	if err != nil {
		return nil, err
	}
	byID, err := decode(response.Body, time.Now())
	if err != nil {
		return nil, err
	}
	works := make([]scholarly.Work, len(ids))
	for i, id := range ids {
		works[i] = byID[id]
	}
	return works, nil
}
