package scholarly

import (
	"cmp"
	"context"
	"strings"

	"github.com/caphost/caphost/sdk"
)

// CitationsCapability is the name that clients call for a work's citations.
const CitationsCapability = "scholarly_citations"

const citationsDescription = "Lists the works that cite a scholarly work, or the works in its list of references. " +
	"It takes a DOI or any other id from scholarly_search, and returns the same records."

// Direction is which side of a work's citations to list.
type Direction string

// The directions that a client can ask for.
const (
	DirectionCitedBy    Direction = "cited_by"
	DirectionReferences Direction = "references"
)

// CitationArguments are what a client sends to scholarly_citations.
type CitationArguments struct {
	ID        string    `json:"id" max:"500" doc:"The work: its DOI, or its arXiv, PubMed, PMC, OpenAlex or Semantic Scholar id, bare or as a URL."`
	Direction Direction `json:"direction,omitempty" enum:"cited_by,references" default:"cited_by" doc:"cited_by lists the works that cite it; references lists the works that it cites."`
	Limit     int       `json:"limit,omitempty" min:"1" max:"50" default:"10" doc:"The most works to return."`
	Cursor    string    `json:"cursor,omitempty" max:"32768" doc:"For the next page: the previous result's next_cursor, unchanged, with the same id and direction."`
	Abstracts Abstracts `json:"abstracts,omitempty" enum:"none,snippet,full" default:"snippet" doc:"How much of each abstract to return. Full abstracts are long: ask for them with a small limit."`
	BibTeX    bool      `json:"bibtex,omitempty" doc:"If true, each work also has a BibTeX entry, and the details that it cites, such as volume and pages."`
}

// CitationSource is a provider's own part of scholarly_citations. Its works
// and cursors are treated as those of a [Source] are.
type CitationSource interface {
	// Name is the provider's name, from [sdk.Setup]. Cursors are bound to it.
	Name() string
	// Citations returns one page of the works on one side of r.ID. r has no
	// filters. It returns [sdk.NotCovered] for a work that it lacks, and
	// [sdk.Declined] for a kind of id or a direction that it cannot ask for.
	Citations(ctx context.Context, r Request, direction Direction) (Result, error)
}

// ProvideCitations offers a source as scholarly_citations. Examples are
// arguments that should succeed.
func ProvideCitations(source CitationSource, examples ...CitationArguments) sdk.Part {
	return sdk.Capability(CitationsCapability, citationsDescription, func(ctx context.Context, a CitationArguments) (Result, error) {
		return cite(ctx, source, a)
	}, examples...)
}

func cite(ctx context.Context, source CitationSource, a CitationArguments) (Result, error) {
	id := ParseID(a.ID)
	if id == (ID{}) {
		return Result{}, sdk.InvalidArgument("id", "must be a DOI, or an arXiv, PubMed, PMC, OpenAlex or Semantic Scholar id; scholarly_search finds one from a title")
	}
	r := Request{Arguments{Query: id.String(), Sort: SortRelevance, Limit: cmp.Or(a.Limit, 10), Abstracts: cmp.Or(a.Abstracts, AbstractsSnippet), BibTeX: a.BibTeX}, id}
	name, direction := source.Name(), cmp.Or(a.Direction, DirectionCitedBy)
	// No search has this order, so the two capabilities' cursors stay apart.
	bound := Arguments{Query: r.Query, Sort: Sort(direction), Cursor: strings.TrimSpace(a.Cursor)}
	var err error
	if r.Cursor, err = openCursor(name, bound); err != nil {
		return Result{}, err
	}
	result, err := source.Citations(ctx, r, direction)
	switch {
	case err != nil:
		return Result{}, err
	case result.NextCursor != "":
		result.NextCursor = sealCursor(name, bound, result.NextCursor)
	case direction == DirectionReferences && len(result.Works) == 0 && r.Cursor == "":
		// No source tells a work that cites nothing from one whose list it was never given.
		return Result{}, sdk.NotCovered("%s has no list of this work's references, which its publisher may withhold; try another provider", name)
	}
	return finish(name, r.Arguments, result)
}
