package crossref

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/caphost/caphost/sdk"
	"github.com/caphost/caphost/sdk/scholarly"
)

// Citations pages through a work's references, which all come with its record.
func (s *source) Citations(ctx context.Context, r scholarly.Request, direction scholarly.Direction) (scholarly.Result, error) {
	if direction != scholarly.DirectionReferences {
		return scholarly.Result{}, sdk.Declined("Crossref lists a work's references, but not the works that cite it; try another provider")
	}
	item, found, err := s.fetch(ctx, r.ID)
	if !found {
		return scholarly.Result{}, cmp.Or(err, sdk.NotCovered("Crossref has no work with this DOI; try another provider"))
	}
	window := r.Window(len(item.References) + 1)
	var works []scholarly.Work
	for _, entry := range item.References[window.Offset:min(window.Offset+window.Size, len(item.References))] {
		works = append(works, entry.work())
	}
	result, err := window.Result(works, len(item.References))
	result.Notes = []string{"References are as the publisher deposited them, often with only the first author; look one up by its doi for a full record."}
	return result, err
}

// reference is an entry of a list of references. Any field may be missing.
type reference struct {
	DOI     string `json:"DOI"`
	Text    string `json:"unstructured"`
	Article string `json:"article-title"`
	Book    string `json:"volume-title"`
	Journal string `json:"journal-title"`
	Series  string `json:"series-title"`
	Author  string `json:"author"`
	Year    string `json:"year"`
	Volume  string `json:"volume"`
	Issue   string `json:"issue"`
	Page    string `json:"first-page"`
}

func (r reference) work() scholarly.Work {
	w := scholarly.Work{
		DOI: r.DOI, Title: r.Article, Authors: []string{r.Author}, Published: r.Year[:min(len(r.Year), len("2006"))], // It may be "2006a".
		Venue: cmp.Or(r.Journal, r.Book), Series: r.Series, Volume: r.Volume, Issue: r.Issue, Pages: r.Page,
	}
	if r.Journal != "" && r.Article != "" {
		w.Type = scholarly.TypeArticle
	}
	pieces := []string{r.Author, r.Year, r.Article, w.Venue, r.Series, r.Volume, r.Page}
	w.ReferenceText = cmp.Or(r.Text, strings.Join(slices.DeleteFunc(pieces, func(piece string) bool { return piece == "" }), ", "))
	return w
}
