// Package scholarly is the contract of the scholarly_search and
// scholarly_citations capabilities.
//
// A provider implements [Source], which is little more than its query and its
// mapping, and hands it to [Provide]. All that providers must do alike happens
// around it: checking arguments, recognising ids, sealing cursors, making text
// plain, enforcing filters, shortening abstracts and writing BibTeX. A source
// that also knows what cites what hands itself to [ProvideCitations] too.
package scholarly

// Capability is the name that clients call.
const Capability = "scholarly_search"

// Sort is an order of results.
type Sort string

// The orders that a client can ask for.
const (
	SortRelevance Sort = "relevance"
	SortNewest    Sort = "newest"
	SortCitations Sort = "citations"
)

// Abstracts says how much of each abstract a result holds.
type Abstracts string

// The amounts that a client can ask for.
const (
	AbstractsNone    Abstracts = "none"
	AbstractsSnippet Abstracts = "snippet"
	AbstractsFull    Abstracts = "full"
)

// Type is a kind of work, in the same words for every source.
type Type string

// The kinds of work. More may be added.
const (
	TypeArticle    Type = "article"
	TypeConference Type = "conference-paper"
	TypePreprint   Type = "preprint"
	TypeBook       Type = "book"
	TypeChapter    Type = "chapter"
	TypeThesis     Type = "thesis"
	TypeReport     Type = "report"
	TypeDataset    Type = "dataset"
	TypeOther      Type = "other"
)

// Arguments are what a client sends. A zero field is absent.
type Arguments struct {
	Query      string    `json:"query,omitempty" max:"500" doc:"What to find, in plain words: AND, quotes and wildcards have no special meaning. A DOI, PMID:123 or another of a work's ids on its own, bare or as a URL, looks up that one work. Required unless author is given."`
	Author     string    `json:"author,omitempty" max:"200" doc:"Only works by this one author: a family name, or a full name such as Jane Smith."`
	YearFrom   int       `json:"year_from,omitempty" min:"1000" max:"2999" doc:"Only works published in this year or later."`
	YearTo     int       `json:"year_to,omitempty" min:"1000" max:"2999" doc:"Only works published in this year or earlier."`
	OpenAccess bool      `json:"open_access,omitempty" doc:"If true, only works that are free to read. False does not filter."`
	Sort       Sort      `json:"sort,omitempty" enum:"relevance,newest,citations" default:"relevance" doc:"The order: best match, most recent or most cited first. A source that lacks the order says so in notes."`
	Limit      int       `json:"limit,omitempty" min:"1" max:"50" default:"10" doc:"The most works to return."`
	Cursor     string    `json:"cursor,omitempty" max:"32768" doc:"For the next page: the previous result's next_cursor, unchanged, with the same query, filters and sort."`
	Abstracts  Abstracts `json:"abstracts,omitempty" enum:"none,snippet,full" default:"snippet" doc:"How much of each abstract to return. Full abstracts are long: ask for them with a small limit, or when looking up one work."`
	BibTeX     bool      `json:"bibtex,omitempty" doc:"If true, each work also has a BibTeX entry, and the details that it cites, such as volume and pages."`
}

// Result is one page of works.
type Result struct {
	Works        []Work         `json:"works" doc:"The works found, in order. A field that is not known is left out of a work."`
	Total        *int           `json:"total,omitempty" doc:"How many works match in all, where the source knows. It may be an estimate."`
	NextCursor   string         `json:"next_cursor,omitempty" doc:"Present while there is more, even after a short or empty page. Send it as cursor."`
	Notes        []string       `json:"notes,omitempty" doc:"Whatever was not done as asked. Read these before relying on the works."`
	SourceStatus []SourceStatus `json:"source_status,omitempty" doc:"When several sources were asked, how each one fared."`
}

// SourceStatus is the outcome of asking one source among several.
type SourceStatus struct {
	Source            string `json:"source" doc:"The provider that was asked."`
	Status            string `json:"status" doc:"succeeded, or an error code such as not_covered, provider_busy or provider_timeout."`
	Total             *int   `json:"total,omitempty" doc:"How many works match at this source, where it knows."`
	RetryAfterSeconds int    `json:"retry_after_seconds,omitempty" doc:"How long until this source can be asked again."`
}

// Work is a paper, book or the like. A zero field is unknown.
type Work struct {
	Title         string   `json:"title,omitempty" doc:"The title, as plain text."`
	Authors       []string `json:"authors,omitempty" doc:"The first authors in order, at most 20. Some are organisations."`
	AuthorCount   int      `json:"author_count,omitempty" doc:"How many authors the source lists, including any not shown."`
	Year          int      `json:"year,omitempty" doc:"The year of publication."`
	Published     string   `json:"published,omitempty" doc:"The date of publication, as precise as known: YYYY, YYYY-MM or YYYY-MM-DD."`
	Venue         string   `json:"venue,omitempty" doc:"The journal, conference or book that it appeared in."`
	Series        string   `json:"series,omitempty" doc:"The series that the book or proceedings belong to."`
	Volume        string   `json:"volume,omitempty" doc:"The venue's volume. Only with bibtex."`
	Issue         string   `json:"issue,omitempty" doc:"The venue's issue. Only with bibtex."`
	Pages         string   `json:"pages,omitempty" doc:"The pages, or the article number. Only with bibtex."`
	ArticleNumber string   `json:"article_number,omitempty" doc:"The article number, where the source tells it from pages. Only with bibtex."`
	VolumeYear    int      `json:"volume_year,omitempty" doc:"The year to cite, if the volume is of another year than the first publication. Only with bibtex."`
	AuthorNames   []Person `json:"author_names,omitempty" doc:"The authors as the source splits their names. Only with bibtex."`
	Editors       []Person `json:"editors,omitempty" doc:"The editors of the book or proceedings, at most 20. Only with bibtex."`
	Publisher     string   `json:"publisher,omitempty" doc:"The publisher. Only with bibtex."`
	Institution   string   `json:"institution,omitempty" doc:"The school of a thesis, or the issuer of a report. Only with bibtex."`
	Degree        string   `json:"degree,omitempty" doc:"The degree of a thesis. Only with bibtex."`
	Type          Type     `json:"type,omitempty" doc:"article, conference-paper, preprint, book, chapter, thesis, report, dataset or other."`
	DOI           string   `json:"doi,omitempty" doc:"The DOI, bare and in lower case. Send it as query to look the work up."`
	IDs           IDs      `json:"ids,omitzero" doc:"The work's other identifiers."`
	URL           string   `json:"url,omitempty" doc:"The work's page, for citing. It may be behind a paywall."`
	OpenAccessURL string   `json:"open_access_url,omitempty" doc:"A free copy, or a page that leads to one."`
	Abstract      string   `json:"abstract,omitempty" doc:"The abstract. One that was shortened ends in an ellipsis."`
	Citations     *int     `json:"citations,omitempty" doc:"How often it was cited. Sources count differently; absent is unknown, not zero."`
	Retracted     *bool    `json:"retracted,omitempty" doc:"True if it was retracted or withdrawn: warn the reader. Absent is unknown."`
	Withdrawn     bool     `json:"withdrawn,omitempty" doc:"With retracted: it was withdrawn or removed, which is not a formal retraction."`
	ReferenceText string   `json:"reference_text,omitempty" doc:"An entry of a list of references, as the source has it. Such a work is not a full record, and its text may be garbled."`
	Sources       []string `json:"sources" doc:"The providers that this record came from."`
	BibTeX        string   `json:"bibtex,omitempty" doc:"A BibTeX entry in UTF-8, built from these fields."`

	// Plain says that the source's text has no markup, so that what looks like
	// a tag or an entity is kept. Clients never see it.
	Plain bool `json:"-"`
}

// Person is a name as a source splits it. A source that sets a work's
// AuthorNames may leave Authors to be derived.
type Person struct {
	Given  string `json:"given,omitempty" doc:"The given names, or initials."`
	Family string `json:"family,omitempty" doc:"The family name, or all of an organisation's name."`
	Suffix string `json:"suffix,omitempty" doc:"Jr, III or the like."`
}

// IDs are a work's identifiers besides its DOI.
type IDs struct {
	ArXiv    string `json:"arxiv,omitempty" doc:"The arXiv id, without a version."`
	PMID     string `json:"pmid,omitempty" doc:"The PubMed id."`
	PMCID    string `json:"pmcid,omitempty" doc:"The PubMed Central id."`
	OpenAlex string `json:"openalex,omitempty" doc:"The OpenAlex id."`
	S2       string `json:"s2,omitempty" doc:"The Semantic Scholar id."`
}
