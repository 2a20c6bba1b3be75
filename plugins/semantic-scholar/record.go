package semanticscholar

import (
	"cmp"
	"html"
	"slices"
	"strings"

	"github.com/caphost/caphost/sdk/scholarly"
)

// fields are those of record, but for paperId, which always comes.
const fields = "externalIds,title,authors,year,publicationDate,venue,journal,publicationTypes,abstract,citationCount,openAccessPdf"

type record struct {
	ID  string `json:"paperId"`
	IDs struct {
		DOI   string `json:"DOI"`
		ArXiv string `json:"ArXiv"`
		PMID  string `json:"PubMed"`
		PMCID string `json:"PubMedCentral"`
	} `json:"externalIds"`
	Title   string `json:"title"`
	Authors []struct {
		Name string `json:"name"`
	} `json:"authors"`
	Year    int    `json:"year"`
	Date    string `json:"publicationDate"`
	Venue   string `json:"venue"`
	Journal struct {
		Name   string `json:"name"`
		Volume string `json:"volume"`
		Pages  string `json:"pages"`
	} `json:"journal"`
	Types     []string        `json:"publicationTypes"`
	Abstract  string          `json:"abstract"`
	Citations scholarly.Count `json:"citationCount"`
	PDF       struct {
		URL string `json:"url"`
	} `json:"openAccessPdf"`
}

func (r record) work() scholarly.Work {
	w := scholarly.Work{
		DOI: r.IDs.DOI, IDs: scholarly.IDs{S2: r.ID, ArXiv: r.IDs.ArXiv, PMID: r.IDs.PMID, PMCID: r.IDs.PMCID},
		Type: r.workType(), Title: r.Title, Year: r.Year, Published: r.Date,
		Plain: true, Venue: html.UnescapeString(cmp.Or(r.Venue, r.Journal.Name)), // Only a venue comes with entities.
		Abstract: r.Abstract, Citations: r.Citations.N, OpenAccessURL: r.PDF.URL,
	}
	// The journal "ArXiv" has volumes like "abs/1410.5401", even for a paper
	// that went on to a venue.
	if r.Journal.Name != "ArXiv" {
		w.Volume, w.Pages = r.Journal.Volume, strings.Join(strings.Fields(r.Journal.Pages), "")
	}
	for _, a := range r.Authors {
		w.Authors = append(w.Authors, a.Name)
	}
	return w
}

// workType picks one of several labels: a conference paper is also labelled a
// JournalArticle, and so is a preprint.
func (r record) workType() scholarly.Type {
	switch has := func(label string) bool { return slices.Contains(r.Types, label) }; {
	case slices.Contains([]string{"arXiv.org", "ArXiv", "bioRxiv", "medRxiv"}, cmp.Or(r.Venue, r.Journal.Name)):
		return scholarly.TypePreprint
	case has("Conference"), has("JournalArticle") && has("Book"):
		return scholarly.TypeConference
	case has("JournalArticle"):
		return scholarly.TypeArticle
	case has("BookSection"):
		return scholarly.TypeChapter
	case has("Book"):
		return scholarly.TypeBook
	case has("Dataset"):
		return scholarly.TypeDataset
	}
	return ""
}
