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
		DOI: r.DOI, IDs: scholarly.IDs{PMID: r.PMID, PMCID: r.PMCID}, Type: r.workType(), Title: r.Title, Authors: r.authors(),
		Published: r.Date, Venue: cmp.Or(r.JournalInfo.Journal.Title, r.JournalTitle),
		Volume: r.JournalInfo.Volume, Issue: r.JournalInfo.Issue, Pages: r.Pages, Abstract: r.Abstract, Citations: r.Citations.N,
	}
	w.Year, _ = strconv.Atoi(r.Year) // The year filter goes by this one.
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
	if slices.ContainsFunc(r.Types.List, func(t string) bool { return strings.EqualFold(t, "Retracted Publication") }) {
		w.Retracted = new(true)
	}
	return w
}

func (r record) authors() (names []string) {
	for _, a := range r.Authors.List {
		name := cmp.Or(a.Collective, a.Full)
		if a.Family != "" {
			name = cmp.Or(a.Given, a.Initials) + " " + a.Family
		}
		names = append(names, name)
	}
	if names != nil {
		return names
	}
	// "Lee MS, Green R." is turned round, or BibTeX would cite someone called MS.
	for listed := range strings.SplitSeq(strings.TrimSuffix(r.AuthorString, "."), ", ") {
		name := scholarly.ParseName(listed)
		names = append(names, name.Given+" "+name.Family)
	}
	return names
}

func (r record) workType() scholarly.Type {
	switch r.Source {
	case "MED", "PMC", "AGR", "CBA":
		if slices.Contains(r.Types.List, "Preprint") {
			return scholarly.TypePreprint
		}
		if r.JournalInfo.Journal.Title != "" || r.JournalTitle != "" {
			return scholarly.TypeArticle
		}
	case "PPR":
		return scholarly.TypePreprint
	case "ETH":
		return scholarly.TypeThesis
	}
	return ""
}
