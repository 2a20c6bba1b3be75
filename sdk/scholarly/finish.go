package scholarly

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/caphost/caphost/sdk"
)

const (
	maxAuthors = 20
	// Ten works at this size stay under 8 KB with the host's envelope.
	bytesPerWork = 750
)

// finish turns what a source returned into what a client gets.
func finish(provider string, a Arguments, result Result) (Result, error) {
	author := readings(a.Author)
	works := make([]Work, 0, len(result.Works))
	var unusable, outside int
	for _, w := range result.Works[:min(len(result.Works), a.Limit)] {
		if a.Abstracts == AbstractsNone {
			w.Abstract = ""
		}
		switch w = w.clean(provider); {
		case w.Title == "" && w.DOI == "" && w.IDs == IDs{} && w.ReferenceText == "":
			unusable++
		case !w.within(a, author):
			outside++
		default:
			w.Authors, w.AuthorNames, w.Editors = first(w.Authors), first(w.AuthorNames), first(w.Editors)
			works = append(works, w)
		}
	}
	if unusable > 0 {
		if len(works)+outside == 0 && result.NextCursor == "" {
			return Result{}, &sdk.Error{Message: "the source sent no record that can be read; try again later"}
		}
		result.Notes = append(result.Notes, fmt.Sprintf("Records left out for having neither title nor id: %d.", unusable))
	}
	if outside > 0 {
		result.Total = nil // It counts works that the filters refuse.
		result.Notes = append(result.Notes, fmt.Sprintf("Works left out as not known to match the filters: %d.", outside))
	}

	// What comes only with BibTeX takes no room from the snippets.
	result.Works = make([]Work, len(works))
	for i, w := range works {
		w.Volume, w.Issue, w.Pages, w.ArticleNumber, w.VolumeYear = "", "", "", "", 0
		w.AuthorNames, w.Editors, w.Publisher, w.Institution, w.Degree = nil, nil, "", "", ""
		result.Works[i] = w
	}
	if a.Abstracts == AbstractsSnippet {
		result = fit(result)
	}
	if a.BibTeX {
		for i, entry := range bibliography(works) {
			w, cut := works[i], result.Works[i]
			w.BibTeX, w.Abstract, w.Authors = entry, cut.Abstract, cut.Authors
			w.AuthorNames = w.AuthorNames[:min(len(w.AuthorNames), len(w.Authors))]
			result.Works[i] = w
		}
	}
	return result, nil
}

func first[T any](names []T) []T { return names[:min(len(names), maxAuthors)] }

var (
	// Publishers put these before the title of the work itself. A notice says "Retraction".
	retractedTitle = lazy(`^(?i:\[(retracted|withdrawn)\]|(retracted|withdrawn)(?: article| chapter| paper)?:)|^(REMOVED):`)
	seriesName     = lazy(`^(?i)lecture notes (?:in|on|of) `)
)

func (w Work) clean(provider string) Work {
	resolve := plain
	if w.Plain {
		resolve = collapse
	}
	for _, text := range []*string{
		&w.Title, &w.Venue, &w.Series, &w.Volume, &w.Issue, &w.Pages, &w.ArticleNumber, &w.Publisher, &w.Institution, &w.Degree, &w.Abstract, &w.ReferenceText,
	} {
		*text = resolve(*text)
	}
	w.cleanNames(resolve)
	if w.Type == TypeChapter && w.Series == "" && seriesName().MatchString(w.Venue) {
		w.Series, w.Venue = w.Venue, ""
	}
	w.Pages = cmp.Or(w.Pages, w.ArticleNumber)

	published, year := cleanDate(w.Published)
	if year == 0 || w.Year != 0 && w.Year != year {
		published, year = cleanDate(strconv.Itoa(w.Year))
	}
	if w.Published, w.Year = published, year; w.VolumeYear == year {
		w.VolumeYear = 0
	}

	if m := retractedTitle().FindStringSubmatch(w.Title); m != nil {
		w.Retracted, w.Withdrawn = new(true), w.Withdrawn || !strings.EqualFold(m[1]+m[2], "retracted")
	} else if w.Withdrawn {
		w.Retracted = new(true)
	}

	w.DOI = cleanDOI(w.DOI)
	w.IDs = w.IDs.clean(w.DOI)
	w.URL, w.OpenAccessURL = cmp.Or(webLink(w.URL), w.page()), webLink(w.OpenAccessURL)
	if w.OpenAccessURL == "" && w.IDs.ArXiv != "" {
		w.OpenAccessURL = "https://arxiv.org/abs/" + w.IDs.ArXiv
	}
	if len(w.Sources) == 0 {
		w.Sources = []string{provider}
	}
	w.BibTeX, w.Plain = "", false
	return w
}

// cleanNames leaves AuthorNames either empty or with an item for each of Authors.
func (w *Work) cleanNames(resolve func(string) string) {
	people := func(raw []Person) (kept []Person) {
		for _, p := range raw {
			if p = (Person{resolve(p.Given), resolve(p.Family), resolve(p.Suffix)}); p.Family == "" {
				p = Person{Family: p.Given}
			}
			if p.Family != "" {
				kept = append(kept, p)
			}
		}
		return kept
	}
	w.AuthorNames, w.Editors = people(w.AuthorNames), people(w.Editors)
	authors := make([]string, 0, max(len(w.Authors), len(w.AuthorNames)))
	for _, name := range w.Authors {
		if name = resolve(name); name != "" {
			authors = append(authors, name)
		}
	}
	if len(authors) == 0 {
		for _, p := range w.AuthorNames {
			authors = append(authors, strings.TrimSpace(p.Given+" "+p.Family))
		}
	}
	if len(authors) != len(w.AuthorNames) {
		w.AuthorNames = nil
	}
	w.Authors, w.AuthorCount = authors, max(w.AuthorCount, len(authors))
}

// page is the most lasting address that the work's ids give.
func (w Work) page() string {
	switch {
	case w.DOI != "":
		return "https://doi.org" + (&url.URL{Path: "/" + w.DOI}).EscapedPath()
	case w.IDs.ArXiv != "":
		return "https://arxiv.org/abs/" + w.IDs.ArXiv
	case w.IDs.PMID != "":
		return "https://pubmed.ncbi.nlm.nih.gov/" + url.PathEscape(w.IDs.PMID) + "/"
	case w.IDs.PMCID != "":
		return "https://pmc.ncbi.nlm.nih.gov/articles/" + url.PathEscape(w.IDs.PMCID) + "/"
	case w.IDs.OpenAlex != "":
		return "https://openalex.org/" + url.PathEscape(w.IDs.OpenAlex)
	case w.IDs.S2 != "":
		return "https://www.semanticscholar.org/paper/" + url.PathEscape(w.IDs.S2)
	}
	return ""
}

// webLink keeps only a link that is safe to show: never javascript: or file:.
func webLink(link string) string {
	link = strings.ReplaceAll(collapse(link), " ", "%20")
	if scheme, rest, _ := strings.Cut(link, "://"); rest == "" || !strings.EqualFold(scheme, "http") && !strings.EqualFold(scheme, "https") {
		return ""
	}
	return link
}

// within reports whether the work is known to be inside the filters. A source
// that says it cut the list of authors short is believed about the rest.
func (w Work) within(a Arguments, author names) bool {
	return w.Year >= a.YearFrom && (a.YearTo == 0 || w.Year != 0 && w.Year <= a.YearTo) &&
		(!a.OpenAccess || w.OpenAccessURL != "") &&
		(a.Author == "" || w.AuthorCount > len(w.Authors) || slices.ContainsFunc(w.Authors, author.matches))
}

// fit makes snippets of the abstracts, as long as the page has room for. On a
// crowded page the lists of authors give way too, and at last the snippets.
func fit(full Result) Result {
	var page Result
	for _, room := range []struct{ abstract, authors int }{
		{300, maxAuthors}, {220, maxAuthors}, {160, maxAuthors}, {110, maxAuthors}, {110, 10}, {110, 5}, {70, 3}, {0, 3},
	} {
		page = full
		page.Works = slices.Clone(full.Works)
		for i := range page.Works {
			w := &page.Works[i]
			w.Abstract, w.Authors = snippet(w.Abstract, room.abstract), w.Authors[:min(len(w.Authors), room.authors)]
		}
		if room.authors < maxAuthors {
			page.Notes = append(slices.Clip(full.Notes), `Authors and abstracts were cut to save room; abstracts "full" gives them.`)
		}
		// The cursor has a fixed share: deep in a search it outgrows any page.
		encoded, _ := json.Marshal(page)
		if len(encoded)-max(len(page.NextCursor)-bytesPerWork, 0) <= bytesPerWork*max(len(page.Works), 10) {
			break
		}
	}
	return page
}
