package europepmc

import (
	"cmp"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/caphost/caphost/sdk/scholarly"
)

type record struct {
	Source  string `json:"source"`
	ID      string `json:"id"`
	PMID    string `json:"pmid"`
	PMCID   string `json:"pmcid"`
	DOI     string `json:"doi"`
	Title   string `json:"title"`
	Authors struct {
		List []struct {
			Given      string `json:"firstName"`
			Initials   string `json:"initials"`
			Family     string `json:"lastName"`
			Full       string `json:"fullName"`
			Collective string `json:"collectiveName"`
		} `json:"author"`
	} `json:"authorList"`
	AuthorString string `json:"authorString"`
	Year         string `json:"pubYear"`
	Date         string `json:"firstPublicationDate"`
	JournalInfo  struct {
		Volume  string `json:"volume"`
		Issue   string `json:"issue"`
		Journal struct {
			Title string `json:"title"`
		} `json:"journal"`
	} `json:"journalInfo"`
	Book struct {
		Title     string `json:"comprisingTitle"` // of the book that a chapter is in
		Publisher string `json:"publisher"`
	} `json:"bookOrReportDetails"`
	JournalTitle string          `json:"journalTitle"`
	Pages        string          `json:"pageInfo"`
	Abstract     string          `json:"abstractText"`
	Citations    scholarly.Count `json:"citedByCount"`
	OpenAccess   string          `json:"isOpenAccess"`
	FullText     struct {
		Links []struct {
			Availability string `json:"availabilityCode"`
			URL          string `json:"url"`
		} `json:"fullTextUrl"`
	} `json:"fullTextUrlList"`
	Types struct {
		List []string `json:"pubType"`
	} `json:"pubTypeList"`
}

func (r record) work() scholarly.Work {
	w := scholarly.Work{
		DOI: r.DOI, IDs: scholarly.IDs{PMID: r.PMID, PMCID: r.PMCID}, Type: r.workType(), Title: r.Title, AuthorNames: r.authors(),
		Published: r.Date, Venue: cmp.Or(r.JournalInfo.Journal.Title, r.JournalTitle, r.Book.Title),
		Volume: r.JournalInfo.Volume, Issue: r.JournalInfo.Issue, Pages: r.Pages, Abstract: r.Abstract, Citations: r.Citations.N,
	}
	w.Year, _ = strconv.Atoi(r.Year) // The year filter goes by this one.
	if w.Type == scholarly.TypePreprint {
		w.Venue = cmp.Or(w.Venue, r.Book.Publisher) // the server, such as bioRxiv
	} else {
		w.Publisher = r.Book.Publisher
	}
	var page string
	if r.Source != "" && r.ID != "" {
		page = "https://europepmc.org/article/" + url.PathEscape(r.Source) + "/" + url.PathEscape(r.ID)
	}
	if r.DOI == "" {
		w.URL = page
	}
	for _, link := range r.FullText.Links {
		if link.Availability == "OA" || link.Availability == "F" {
			w.OpenAccessURL = cmp.Or(w.OpenAccessURL, link.URL)
		}
	}
	if r.OpenAccess == "Y" {
		w.OpenAccessURL = cmp.Or(w.OpenAccessURL, page)
	}
	// The notice is a "Retraction of Publication", and is not itself retracted.
	if r.is("Retracted Publication") {
		w.Retracted = new(true)
	}
	w.Withdrawn = r.is("preprint-withdrawal") || r.is("preprint-removal")
	return w
}

func (r record) is(kind string) bool {
	return slices.ContainsFunc(r.Types.List, func(t string) bool { return strings.EqualFold(t, kind) })
}

func (r record) authors() (names []scholarly.Person) {
	for _, a := range r.Authors.List {
		if a.Family != "" {
			names = append(names, scholarly.Person{Given: cmp.Or(a.Given, a.Initials), Family: a.Family})
		} else {
			names = append(names, scholarly.Person{Family: cmp.Or(a.Collective, a.Full)})
		}
	}
	if names == nil {
		return splitAuthors(r.AuthorString)
	}
	return names
}

// splitAuthors reads "Lee MS, Green R."
func splitAuthors(list string) (names []scholarly.Person) {
	for listed := range strings.SplitSeq(strings.TrimSuffix(list, "."), ", ") {
		if name := scholarly.ParseName(listed); listed != "et al" {
			names = append(names, scholarly.Person{Given: name.Given, Family: name.Family})
		}
	}
	return names
}

func (r record) workType() scholarly.Type {
	switch {
	case r.Source == "PPR", r.is("Preprint"):
		return scholarly.TypePreprint
	case r.Source == "ETH", r.is("Dissertation"):
		return scholarly.TypeThesis
	case r.JournalInfo.Journal.Title != "", r.JournalTitle != "":
		return scholarly.TypeArticle
	case r.is("Book Chapter"), r.is("chapter-article"), r.Book.Title != "" && r.Book.Title != r.Title:
		return scholarly.TypeChapter
	case r.is("Book"), r.Source == "NBK":
		return scholarly.TypeBook
	}
	return ""
}
