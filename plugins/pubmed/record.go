package pubmed

import (
	"bytes"
	"cmp"
	"encoding/xml"
	"slices"
	"strings"
	"time"

	"github.com/caphost/caphost/sdk/scholarly"
)

// decode reads efetch's reply into works by PMID. It overwrites body.
func decode(body []byte) (map[string]scholarly.Work, error) {
	var set struct {
		XMLName  xml.Name  `xml:"PubmedArticleSet"` // An error has another root, and status 200.
		Articles []article `xml:"PubmedArticle"`
		Books    []book    `xml:"PubmedBookArticle"`
	}
	// These are most of a reply's bytes, and the XML decoder is slow to skip them.
	for _, unused := range []string{"Reference", "AffiliationInfo", "MeshHeadingList", "ChemicalList", "GrantList", "History"} {
		body = cut(body, unused)
	}
	if err := scholarly.DecodeXML(body, &set); err != nil {
		return nil, err
	}
	works := map[string]scholarly.Work{}
	for _, a := range set.Articles {
		works[a.Citation.PMID] = a.work()
	}
	for _, b := range set.Books {
		works[b.Document.PMID] = b.work()
	}
	return works, nil
}

// cut removes, in place, each element of a name that has no attributes and is
// never inside itself.
func cut(body []byte, name string) []byte {
	start, end := []byte("<"+name+">"), []byte("</"+name+">")
	kept := body[:0]
	for {
		before, inside, _ := bytes.Cut(body, start)
		_, after, found := bytes.Cut(inside, end)
		if !found {
			return append(kept, body...)
		}
		kept, body = append(kept, before...), after
	}
}

// markup is text with elements such as <i> in it, which a string would lose.
type markup struct {
	Label string `xml:"Label,attr"`
	Text  string `xml:",innerxml"`
}

type article struct {
	Citation struct {
		PMID    string `xml:"PMID"`
		Article struct {
			Title      markup `xml:"ArticleTitle"`
			Vernacular markup `xml:"VernacularTitle"`
			Journal    struct {
				Title  string `xml:"Title"`
				Volume string `xml:"JournalIssue>Volume"`
				Issue  string `xml:"JournalIssue>Issue"`
				Date   date   `xml:"JournalIssue>PubDate"`
			} `xml:"Journal"`
			Pages     string       `xml:"Pagination>MedlinePgn"`
			Locations []identifier `xml:"ELocationID"`
			Abstract  []markup     `xml:"Abstract>AbstractText"`
			Authors   []authorList `xml:"AuthorList"`
			Types     []string     `xml:"PublicationTypeList>PublicationType"`
		} `xml:"Article"`
		Comments []comment `xml:"CommentsCorrectionsList>CommentsCorrections"`
	} `xml:"MedlineCitation"`
	IDs []identifier `xml:"PubmedData>ArticleIdList>ArticleId"`
}

type comment struct {
	Type string `xml:"RefType,attr"`
}

func (r article) work() scholarly.Work {
	a := r.Citation.Article
	w := scholarly.Work{
		Type: scholarly.TypeArticle, Title: cmp.Or(a.Title.Text, a.Vernacular.Text), Authors: authors(a.Authors),
		Published: a.Journal.Date.String(), Venue: a.Journal.Title, Volume: a.Journal.Volume, Issue: a.Journal.Issue, Pages: a.Pages,
		Abstract: abstract(a.Abstract),
	}
	identify(&w, r.Citation.PMID, slices.Concat(r.IDs, a.Locations))
	if slices.Contains(a.Types, "Preprint") {
		w.Type = scholarly.TypePreprint
	}
	if slices.Contains(a.Types, "Retracted Publication") || slices.Contains(r.Citation.Comments, comment{"RetractionIn"}) {
		w.Retracted = new(true)
	}
	return w
}

type book struct {
	Document struct {
		PMID string       `xml:"PMID"`
		IDs  []identifier `xml:"ArticleIdList>ArticleId"`
		Book struct {
			Title   markup       `xml:"BookTitle"`
			Date    date         `xml:"PubDate"`
			Authors []authorList `xml:"AuthorList"`
		} `xml:"Book"`
		Title    markup       `xml:"ArticleTitle"`
		Authors  []authorList `xml:"AuthorList"`
		Abstract []markup     `xml:"Abstract>AbstractText"`
		Date     date         `xml:"ContributionDate"`
	} `xml:"BookDocument"`
	IDs []identifier `xml:"PubmedBookData>ArticleIdList>ArticleId"`
}

func (r book) work() scholarly.Work {
	d := r.Document
	w := scholarly.Work{
		Type: scholarly.TypeChapter, Title: d.Title.Text, Venue: d.Book.Title.Text, Authors: authors(d.Authors),
		Published: cmp.Or(d.Date.String(), d.Book.Date.String()), Abstract: abstract(d.Abstract),
	}
	if w.Title == "" {
		w.Type, w.Title, w.Venue = scholarly.TypeBook, w.Venue, ""
	}
	if w.Authors == nil {
		w.Authors = authors(d.Book.Authors)
	}
	identify(&w, d.PMID, slices.Concat(d.IDs, r.IDs))
	return w
}

type identifier struct {
	Type         string `xml:"IdType,attr"`
	LocationType string `xml:"EIdType,attr"`
	Valid        string `xml:"ValidYN,attr"`
	Value        string `xml:",chardata"`
}

func identify(w *scholarly.Work, pmid string, ids []identifier) {
	w.IDs.PMID = pmid
	for _, id := range ids {
		switch kind := cmp.Or(id.Type, id.LocationType); {
		case id.Valid == "N" || id.Value == "":
		case kind == "doi":
			w.DOI = cmp.Or(w.DOI, id.Value)
		case kind == "pmc":
			w.IDs.PMCID, w.OpenAccessURL = id.Value, "https://pmc.ncbi.nlm.nih.gov/articles/"+id.Value+"/"
		case kind == "bookaccession":
			w.OpenAccessURL = "https://www.ncbi.nlm.nih.gov/books/" + id.Value + "/"
		}
	}
}

type authorList struct {
	Type    string `xml:"Type,attr"`
	Authors []struct {
		Valid      string `xml:"ValidYN,attr"`
		Given      string `xml:"ForeName"`
		Initials   string `xml:"Initials"`
		Family     string `xml:"LastName"`
		Collective markup `xml:"CollectiveName"`
	} `xml:"Author"`
}

func authors(lists []authorList) (names []string) {
	for _, list := range lists {
		for _, a := range list.Authors {
			if list.Type != "editors" && a.Valid != "N" { // N marks a misspelling, listed beside its correction.
				names = append(names, cmp.Or(a.Collective.Text, cmp.Or(a.Given, a.Initials)+" "+a.Family))
			}
		}
	}
	return names
}

func abstract(parts []markup) string {
	var text strings.Builder
	for _, part := range parts {
		if part.Label != "" && part.Label != "UNLABELLED" {
			text.WriteString(part.Label + ": ")
		}
		text.WriteString(part.Text + " ")
	}
	return text.String()
}

type date struct {
	Year    string `xml:"Year"`
	Month   string `xml:"Month"` // a name or a number
	Day     string `xml:"Day"`
	Medline string `xml:"MedlineDate"` // free text, such as "1998 Dec-1999 Jan" or "Winter 2020"
}

func (d date) String() string {
	if d.Year == "" {
		for number := range strings.FieldsFuncSeq(d.Medline, func(r rune) bool { return r < '0' || r > '9' }) {
			if len(number) == len("2006") {
				return number
			}
		}
		return ""
	}
	if month, err := time.Parse("Jan", d.Month); err == nil {
		d.Month = month.Format("01")
	}
	return d.Year + "-" + d.Month + "-" + d.Day // The binding keeps as much as is a date.
}
