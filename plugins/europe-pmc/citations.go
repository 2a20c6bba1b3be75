package europepmc

import (
	"cmp"
	"context"
	"math"
	"net/url"
	"strconv"
	"strings"

	"github.com/caphost/caphost/sdk"
	"github.com/caphost/caphost/sdk/scholarly"
	"github.com/caphost/caphost/sdk/upstream"
)

func (s *source) Citations(ctx context.Context, r scholarly.Request, direction scholarly.Direction) (scholarly.Result, error) {
	path := "MED/" + r.ID.PMID
	if r.ID.PMID == "" {
		item, err := s.resolve(ctx, r.ID)
		if err != nil {
			return scholarly.Result{}, err
		}
		path = url.PathEscape(item.Source) + "/" + url.PathEscape(item.ID)
	}
	route := "/citations"
	if direction == scholarly.DirectionReferences {
		route = "/references"
	}
	// Pages go by number. After a change of limit, the start of one has been returned already.
	window := r.Window(math.MaxInt32)
	page, seen := window.Offset/r.Limit+1, window.Offset%r.Limit
	response, err := s.client.Do(ctx, upstream.Request{
		URL: s.rest + path + route, Query: url.Values{"format": {"json"}, "page": {strconv.Itoa(page)}, "pageSize": {strconv.Itoa(r.Limit)}},
	})
	if err != nil {
		return scholarly.Result{}, err
	}
	var reply struct {
		Hits   scholarly.Count `json:"hitCount"`
		Citing struct {
			Rows []row `json:"citation"`
		} `json:"citationList"`
		Cited struct {
			Rows []row `json:"reference"`
		} `json:"referenceList"`
	}
	if err := scholarly.DecodeJSON(response.Body, &reply); err != nil {
		return scholarly.Result{}, err
	}
	if reply.Hits.N == nil {
		return scholarly.Result{}, s.client.Unexpected("it is not a list of works")
	}
	if *reply.Hits.N == 0 && r.ID.PMID != "" { // An unknown PMID has no citations either.
		if _, err := s.resolve(ctx, r.ID); err != nil {
			return scholarly.Result{}, err
		}
	}
	rows := append(reply.Citing.Rows, reply.Cited.Rows...) //nolint:gocritic // A reply has one list or the other.
	var works []scholarly.Work
	for _, item := range rows[min(seen, len(rows)):] {
		works = append(works, item.work())
	}
	result, err := window.Result(works, *reply.Hits.N)
	if next := page * r.Limit; result.NextCursor != "" && len(rows) < r.Limit { // A short page must not be asked for again.
		if result.NextCursor = ""; next < *reply.Hits.N {
			result.NextCursor = strconv.Itoa(next)
		}
	}
	if len(works) > 0 {
		result.Notes = append(result.Notes, "Europe PMC lists these without DOIs, abstracts or retractions; look one up by its pmid for a full record.")
	}
	return result, err
}

func (s *source) resolve(ctx context.Context, id scholarly.ID) (record, error) {
	item, found, err := s.fetch(ctx, id)
	if !found {
		return record{}, cmp.Or(err, sdk.NotCovered("Europe PMC has no work with this id; try another provider"))
	}
	return item, nil
}

// row is a work in a list of citations or references.
type row struct {
	Source    string          `json:"source"`
	ID        string          `json:"id"`
	DOI       string          `json:"doi"`
	Types     string          `json:"citationType"`
	Title     string          `json:"title"`
	Authors   string          `json:"authorString"`
	Journal   string          `json:"journalAbbreviation"`
	Year      scholarly.Count `json:"pubYear"`
	Volume    string          `json:"volume"`
	Issue     string          `json:"issue"`
	Pages     string          `json:"pageInfo"`
	Citations scholarly.Count `json:"citedByCount"`
	Text      string          `json:"unstructuredInformation"`
}

func (r row) work() scholarly.Work {
	full := record{
		Source: r.Source, ID: r.ID, DOI: r.DOI, Title: r.Title, AuthorString: r.Authors, JournalTitle: r.Journal, Pages: r.Pages, Citations: r.Citations,
	}
	full.JournalInfo.Volume, full.JournalInfo.Issue, full.Types.List = r.Volume, r.Issue, strings.Split(r.Types, "; ")
	if r.Year.N != nil {
		full.Year = strconv.Itoa(*r.Year.N)
	}
	switch r.Source {
	case "MED":
		full.PMID = r.ID
	case "PMC":
		full.PMCID = r.ID
	}
	w := full.work()
	if r.ID == "" { // It matched no record.
		w.ReferenceText = cmp.Or(r.Text, strings.Join(strings.Fields(strings.Join([]string{r.Authors, r.Title, r.Journal, full.Year, r.Volume, r.Pages}, " ")), " "))
	}
	return w
}
