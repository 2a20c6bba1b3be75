package crossref

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/caphost/caphost/sdk/scholarly"
)

// fields are those of record.
const fields = "DOI,type,title,subtitle,author,issued,container-title,volume,issue,page,article-number,abstract,is-referenced-by-count,updated-by"

type record struct {
	DOI      string   `json:"DOI"`
	Type     string   `json:"type"`
	Title    []string `json:"title"`
	Subtitle []string `json:"subtitle"`
	Authors  []struct {
		Given  string `json:"given"`
		Family string `json:"family"`
		Name   string `json:"name"` // of an organisation
	} `json:"author"`
	Issued struct {
		Parts [][]int `json:"date-parts"`
	} `json:"issued"`
	Container []string        `json:"container-title"`
	Volume    string          `json:"volume"`
	Issue     string          `json:"issue"`
	Page      string          `json:"page"`
	Number    string          `json:"article-number"`
	Abstract  string          `json:"abstract"`
	Citations scholarly.Count `json:"is-referenced-by-count"`
	UpdatedBy []struct {
		Type string `json:"type"`
	} `json:"updated-by"`
}

func (r record) work() scholarly.Work {
	w := scholarly.Work{
		DOI: r.DOI, Type: workType(r.Type), Title: cmp.Or(r.Title...), Venue: cmp.Or(r.Container...),
		Volume: r.Volume, Issue: r.Issue, Pages: cmp.Or(r.Page, r.Number), Abstract: r.Abstract, Citations: r.Citations.N,
	}
	// Some publishers file all that follows a title's colon as its subtitle.
	if subtitle := cmp.Or(r.Subtitle...); w.Title != "" && !strings.Contains(w.Title, subtitle) {
		w.Title = strings.TrimSpace(w.Title)
		if strings.TrimRight(w.Title, ":?!.") == w.Title {
			w.Title += ":"
		}
		w.Title += " " + subtitle
	}
	for _, a := range r.Authors {
		w.Authors = append(w.Authors, cmp.Or(strings.TrimSpace(a.Given+" "+a.Family), a.Name))
	}
	if len(r.Issued.Parts) > 0 {
		var parts []string
		for _, part := range r.Issued.Parts[0] {
			parts = append(parts, strconv.Itoa(part))
		}
		w.Published = strings.Join(parts, "-")
	}
	// Not every publisher reports retractions, so silence proves nothing.
	for _, update := range r.UpdatedBy {
		if update.Type == "retraction" {
			w.Retracted = new(true)
		}
	}
	return w
}

func workType(name string) scholarly.Type {
	switch name {
	case "":
		return ""
	case "journal-article":
		return scholarly.TypeArticle
	case "proceedings-article":
		return scholarly.TypeConference
	case "posted-content":
		return scholarly.TypePreprint
	case "book", "monograph", "edited-book", "reference-book":
		return scholarly.TypeBook
	case "book-chapter", "book-section", "book-part", "reference-entry":
		return scholarly.TypeChapter
	case "dissertation":
		return scholarly.TypeThesis
	case "report":
		return scholarly.TypeReport
	case "dataset":
		return scholarly.TypeDataset
	}
	return scholarly.TypeOther
}
