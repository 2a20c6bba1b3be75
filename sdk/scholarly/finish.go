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
	author := ParseName(a.Author)
	works := make([]Work, 0, len(result.Works))
	var unusable, outside int
	for _, w := range result.Works[:min(len(result.Works), a.Limit)] {
		if a.Abstracts == AbstractsNone {
			w.Abstract = ""
		}
		switch w = w.clean(provider); {
		case w.Title == "" && w.DOI == "" && w.IDs == IDs{}:
			unusable++
		case !w.within(a, author):
			outside++
		default:
			w.Authors = w.Authors[:min(len(w.Authors), maxAuthors)]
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

	var entries []string
	if a.BibTeX {
		entries = bibliography(works)
	} else {
		for i := range works {
			works[i].Volume, works[i].Issue, works[i].Pages = "", "", ""
		}
	}
	result.Works = works
	if a.Abstracts == AbstractsSnippet {
		result = fit(result)
	}
	for i, entry := range entries {
		result.Works[i].BibTeX = entry
	}
	return result, nil
}

func (w Work) clean(provider string) Work {
	for _, text := range []*string{&w.Title, &w.Venue, &w.Volume, &w.Issue, &w.Pages, &w.Abstract} {
		*text = plain(*text)
	}
	authors := make([]string, 0, len(w.Authors))
	for _, name := range w.Authors {
		if name = plain(name); name != "" {
			authors = append(authors, name)
		}
	}
	w.Authors, w.AuthorCount = authors, max(w.AuthorCount, len(authors))

	published, year := cleanDate(w.Published)
	if year == 0 || w.Year != 0 && w.Year != year {
		published, year = cleanDate(strconv.Itoa(w.Year))
	}
	w.Published, w.Year = published, year

	w.DOI = cleanDOI(w.DOI)
	w.IDs = w.IDs.clean(w.DOI)
	w.URL, w.OpenAccessURL = cmp.Or(webLink(w.URL), w.page()), webLink(w.OpenAccessURL)
	if len(w.Sources) == 0 {
		w.Sources = []string{provider}
	}
	w.BibTeX = ""
	return w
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
func (w Work) within(a Arguments, author Name) bool {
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
