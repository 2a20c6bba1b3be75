package scholarly

import (
	"cmp"
	"context"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"github.com/caphost/caphost/sdk"
)

const description = "Searches scholarly literature (papers, preprints, books) by topic or author, or looks up one work " +
	"by DOI, arXiv id, PMID or another id. Returns citable records with authors, venue, DOI, links, abstract, citation count " +
	"and retraction status, and BibTeX on request. It does not return full texts."

// Source is a provider's own part of the capability. Its methods are called
// concurrently.
//
// The works that it returns may be raw: text with markup, every author, a DOI
// as a URL. Year, AuthorCount, URL and Sources are derived where they are zero.
// NextCursor is any string of the source's own, and comes back as
// Request.Cursor. A work that cannot be shown to be inside the filters is
// dropped: with OpenAccess, that is one without an OpenAccessURL.
type Source interface {
	// Name is the provider's name, from [sdk.Setup]. Cursors are bound to it.
	Name() string
	// Search returns one page. It returns [sdk.Declined] for a filter that
	// it cannot apply, and a note for an order that it lacks.
	Search(ctx context.Context, r Request) (Result, error)
	// Lookup returns the work that r.ID names, or no works if it lacks that.
	// It returns [sdk.Declined] for a kind of id that it cannot look up.
	Lookup(ctx context.Context, r Request) (Result, error)
}

// Request is a call's arguments once checked, with their defaults filled in.
// There is a word in Query or in Author, and Cursor is the source's own.
type Request struct {
	Arguments
	// ID is what Query names, in a look-up.
	ID ID
}

// Provide offers a source as scholarly_search. Examples are arguments that
// should succeed.
func Provide(source Source, examples ...Arguments) sdk.Part {
	return sdk.Capability(Capability, description, func(ctx context.Context, a Arguments) (Result, error) {
		return Call(ctx, source, a)
	}, examples...)
}

// Call does what a call of the capability does once its arguments have passed
// the schema. It lets a test run a source without a host.
func Call(ctx context.Context, source Source, a Arguments) (Result, error) {
	r, err := prepare(a)
	if err != nil {
		return Result{}, err
	}
	name := source.Name()
	if r.Cursor, err = openCursor(name, r.Arguments); err != nil {
		return Result{}, err
	}
	ask := source.Search
	if r.ID != (ID{}) {
		ask = source.Lookup
	}
	result, err := ask(ctx, r)
	if err != nil {
		return Result{}, err
	}
	if r.ID != (ID{}) {
		// With several sources, a success that is empty means the filters refused the work.
		if len(result.Works) == 0 && result.SourceStatus == nil {
			return Result{}, sdk.NotCovered("%s has no work with this id; try another provider, or search for the title", name)
		}
		result.Total, result.NextCursor = new(len(result.Works)), ""
	}
	if result.NextCursor != "" {
		result.NextCursor = sealCursor(name, r.Arguments, result.NextCursor)
	}
	return finish(name, r.Arguments, result)
}

func prepare(a Arguments) (Request, error) {
	a.Query, a.Author = collapse(norm.NFC.String(a.Query)), collapse(norm.NFC.String(a.Author))
	a.Author, a.Cursor = etAl().ReplaceAllString(a.Author, ""), strings.TrimSpace(a.Cursor)
	a.Sort, a.Limit, a.Abstracts = cmp.Or(a.Sort, SortRelevance), cmp.Or(a.Limit, 10), cmp.Or(a.Abstracts, AbstractsSnippet)
	switch {
	case a.Query == "" && a.Author == "":
		return Request{}, sdk.InvalidArgument("query", "is required unless there is an author")
	case a.Query != "" && !strings.ContainsFunc(a.Query, isAlphanumeric):
		return Request{}, sdk.InvalidArgument("query", "must have a word in it")
	case a.Author != "" && !strings.ContainsFunc(a.Author, unicode.IsLetter):
		return Request{}, sdk.InvalidArgument("author", "must be a name")
	case isByline(a.Author):
		return Request{}, sdk.InvalidArgument("author", "must be one name, and not a list")
	case a.YearTo != 0 && a.YearTo < a.YearFrom:
		return Request{}, sdk.InvalidArgument("year_to", "must not be before year_from")
	}
	return Request{a, parseID(a.Query)}, nil
}
