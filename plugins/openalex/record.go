package openalex

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/caphost/caphost/sdk/scholarly"
)

// fields are those of record.
const fields = "id,doi,ids,type,title,authorships,publication_year,publication_date,primary_location,biblio," +
	"abstract_inverted_index,cited_by_count,open_access,best_oa_location,is_retracted"

type record struct {
	ID  string `json:"id"`
	DOI string `json:"doi"`
	IDs struct {
		PMID  string `json:"pmid"`
		PMCID string `json:"pmcid"`
	} `json:"ids"`
	Type        string `json:"type"`
	Title       string `json:"title"`
	Authorships []struct {
		Author  named  `json:"author"`
		RawName string `json:"raw_author_name"`
	} `json:"authorships"`
	Year     int      `json:"publication_year"`
	Date     string   `json:"publication_date"`
	Location location `json:"primary_location"`
	Biblio   struct {
		Volume    string `json:"volume"`
		Issue     string `json:"issue"`
		FirstPage string `json:"first_page"`
		LastPage  string `json:"last_page"`
	} `json:"biblio"`
	Abstract   map[string][]int `json:"abstract_inverted_index"`
	Citations  scholarly.Count  `json:"cited_by_count"`
	OpenAccess struct {
		URL string `json:"oa_url"`
	} `json:"open_access"`
	BestOpen  location        `json:"best_oa_location"`
	Retracted json.RawMessage `json:"is_retracted"` // A *bool would make false of an odd value.
}

type named struct {
	Name      string `json:"display_name"`
	Type      string `json:"type"`
	Publisher string `json:"host_organization_name"`
}

type location struct {
	RawName string `json:"raw_source_name"`
	Source  named  `json:"source"`
	PDF     string `json:"pdf_url"`
}

func (r record) work(asked scholarly.Request) scholarly.Work {
	w := scholarly.Work{
		DOI: r.DOI, IDs: scholarly.IDs{OpenAlex: r.ID, PMID: r.IDs.PMID, PMCID: r.IDs.PMCID},
		Type: r.workType(), Title: r.Title, Year: r.Year, Published: r.Date, Venue: cmp.Or(r.Location.Source.Name, r.Location.RawName),
		Volume: r.Biblio.Volume, Issue: r.Biblio.Issue, Pages: r.Biblio.FirstPage,
		Abstract: rebuild(r.Abstract), Citations: r.Citations.N, OpenAccessURL: cmp.Or(r.BestOpen.PDF, r.OpenAccess.URL),
	}
	if last := r.Biblio.LastPage; w.Pages != "" && last != "" && last != w.Pages {
		w.Pages += "-" + last
	}
	for _, a := range r.Authorships {
		name := cmp.Or(a.Author.Name, a.RawName)
		// OpenAlex searches bylines, and an author's profile may have another name.
		if asked.Author != "" && !asked.ByAuthor(name) && asked.ByAuthor(a.RawName) {
			name = a.RawName
		}
		w.Authors = append(w.Authors, name)
	}
	r.Location.place(&w)
	if flag := string(r.Retracted); flag == "true" || flag == "false" {
		w.Retracted = new(flag == "true")
	}
	return w
}

// place mends the venue where the source is no journal or conference, but what holds the book or the copy.
func (l location) place(w *scholarly.Work) {
	own := l.RawName
	if scholarly.Fold(own) == scholarly.Fold(l.Source.Name) {
		own = ""
	}
	switch l.Source.Type {
	case "book series":
		if w.Publisher = l.Source.Publisher; w.Type != scholarly.TypeArticle {
			w.Series, w.Venue = l.Source.Name, own
		}
	case "ebook platform":
		w.Publisher, w.Venue = l.Source.Publisher, own
	case "repository":
		if w.Type == scholarly.TypeThesis {
			w.Institution = l.Source.Publisher
		}
	default:
		w.Publisher = l.Source.Publisher
	}
}

// rebuild turns an index from word to positions back into text. It sorts, as
// a position may be any number at all.
func rebuild(index map[string][]int) string {
	type placed struct {
		at   int
		word string
	}
	words := make([]placed, 0, 2*len(index))
	for word, positions := range index {
		for _, at := range positions {
			words = append(words, placed{at, word})
		}
	}
	slices.SortFunc(words, func(a, b placed) int {
		if a.at != b.at {
			return cmp.Compare(a.at, b.at)
		}
		return strings.Compare(a.word, b.word)
	})
	var text strings.Builder
	for _, w := range words {
		text.WriteString(w.word)
		text.WriteByte(' ')
	}
	return text.String()
}

func (r record) workType() scholarly.Type {
	switch r.Type {
	case "":
		return ""
	case "article", "review", "letter", "editorial", "erratum", "retraction":
		if r.Location.Source.Type == "conference" {
			return scholarly.TypeConference
		}
		return scholarly.TypeArticle
	case "book-chapter", "reference-entry":
		return scholarly.TypeChapter
	case "dissertation":
		return scholarly.TypeThesis
	case "conference-paper", "preprint", "book", "report", "dataset":
		return scholarly.Type(r.Type)
	}
	return scholarly.TypeOther
}
