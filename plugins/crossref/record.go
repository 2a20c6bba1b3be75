package crossref

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/caphost/caphost/sdk/scholarly"
)

// fields are those of record that a list needs and may select. Asking for institution is an error.
const fields = "DOI,type,title,subtitle,author,editor,issued,published-print,container-title,publisher,degree," +
	"volume,issue,page,article-number,abstract,is-referenced-by-count,updated-by"

type record struct {
	DOI          string          `json:"DOI"`
	Type         string          `json:"type"`
	Title        []string        `json:"title"`
	Subtitle     []string        `json:"subtitle"`
	Authors      []person        `json:"author"`
	Editors      []person        `json:"editor"`
	Issued       date            `json:"issued"`
	Printed      date            `json:"published-print"`
	Approved     date            `json:"approved"` // A thesis may have no other date.
	Container    []string        `json:"container-title"`
	Publisher    string          `json:"publisher"`
	Institutions []person        `json:"institution"`
	Degree       []string        `json:"degree"`
	Volume       string          `json:"volume"`
	Issue        string          `json:"issue"`
	Page         string          `json:"page"`
	Number       string          `json:"article-number"`
	Abstract     string          `json:"abstract"`
	Citations    scholarly.Count `json:"is-referenced-by-count"`
	UpdatedBy    []struct {
		Type string `json:"type"`
	} `json:"updated-by"`
	References []reference `json:"reference"`
}

type person struct {
	Given  string `json:"given"`
	Family string `json:"family"`
	Suffix string `json:"suffix"`
	Name   string `json:"name"` // of an organisation
}

func people(listed []person) (names []scholarly.Person) {
	for _, p := range listed {
		names = append(names, scholarly.Person{Given: p.Given, Family: cmp.Or(p.Family, p.Name), Suffix: p.Suffix})
	}
	return names
}

type date struct {
	Parts [][]int `json:"date-parts"`
}

func (d date) year() int {
	if len(d.Parts) == 0 || len(d.Parts[0]) == 0 {
		return 0
	}
	return d.Parts[0][0]
}

func (d date) String() string {
	if d.year() == 0 {
		return ""
	}
	var parts []string
	for _, part := range d.Parts[0] {
		parts = append(parts, strconv.Itoa(part))
	}
	return strings.Join(parts, "-")
}

func (r record) work() scholarly.Work {
	w := scholarly.Work{
		DOI: r.DOI, Type: workType(r.Type), Title: cmp.Or(r.Title...), AuthorNames: people(r.Authors), Editors: people(r.Editors),
		Published: cmp.Or(r.Issued.String(), r.Approved.String()), VolumeYear: r.Printed.year(),
		Venue: cmp.Or(r.Container...), Publisher: r.Publisher, Degree: cmp.Or(r.Degree...),
		Volume: r.Volume, Issue: r.Issue, Pages: r.Page, ArticleNumber: r.Number, Abstract: r.Abstract, Citations: r.Citations.N,
	}
	// Some publishers file all that follows a title's colon as its subtitle.
	if subtitle := cmp.Or(r.Subtitle...); w.Title != "" && !strings.Contains(w.Title, subtitle) {
		w.Title = strings.TrimSpace(w.Title)
		if strings.TrimRight(w.Title, ":?!.") == w.Title {
			w.Title += ":"
		}
		w.Title += " " + subtitle
	}
	if (w.Type == scholarly.TypeChapter || w.Type == scholarly.TypeConference) && len(r.Container) > 1 {
		// The series comes first, as a rule.
		if w.Series, w.Venue = r.Container[0], r.Container[1]; namesSeries(w.Venue) && !namesSeries(w.Series) {
			w.Series, w.Venue = w.Venue, w.Series
		}
	}
	if len(r.Institutions) > 0 && w.Type == scholarly.TypePreprint {
		w.Venue = cmp.Or(w.Venue, r.Institutions[0].Name) // the server, such as bioRxiv
	} else if len(r.Institutions) > 0 {
		w.Institution = r.Institutions[0].Name
	}
	// Not every publisher reports retractions, so silence proves nothing.
	for _, update := range r.UpdatedBy {
		switch update.Type {
		case "retraction":
			w.Retracted = new(true)
		case "withdrawal", "removal":
			w.Withdrawn = true
		}
	}
	w.Withdrawn = w.Withdrawn && w.Retracted == nil
	return w
}

func namesSeries(title string) bool {
	return strings.HasPrefix(title, "Lecture Notes") || strings.HasSuffix(title, " Series")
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
