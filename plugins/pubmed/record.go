package pubmed

import (
	"cmp"
	"encoding/xml"
	"slices"
	"strings"
	"time"

	"github.com/caphost/caphost/sdk/scholarly"
)

type text = scholarly.XMLText

// decode reads efetch's reply into works by PMID. It fails for an error, which
// has another root and status 200. now decides whether an embargo has ended.
func decode(body []byte, now time.Time) (map[string]scholarly.Work, error) {
	var set struct {
		XMLName  xml.Name  `xml:"PubmedArticleSet"`
		Articles []article `xml:"PubmedArticle"`
		Books    []book    `xml:"PubmedBookArticle"`
	}
	if err := scholarly.DecodeXML(body, &set); err != nil {
		return nil, err
	}
	works := map[string]scholarly.Work{}
	for _, a := range set.Articles {
		works[string(a.PMID)] = a.work(now)
	}
	for _, b := range set.Books {
		works[string(b.Document.PMID)] = b.work()
	}
	return works, nil
}

type article struct {
	PMID    text `xml:"MedlineCitation>PMID"`
	Article struct {
		contents
		Journal struct {
			Title  text `xml:"Title"`
			Volume text `xml:"JournalIssue>Volume"`
			Issue  text `xml:"JournalIssue>Issue"`
			Date   date `xml:"JournalIssue>PubDate"`
		} `xml:"Journal"`
		Locations []id     `xml:"ELocationID"`
		Types     []string `xml:"PublicationTypeList>PublicationType"`
	} `xml:"MedlineCitation>Article"`
	Comments []struct {
		Type string `xml:"RefType,attr"`
	} `xml:"MedlineCitation>CommentsCorrectionsList>CommentsCorrections"`
	History []date `xml:"PubmedData>History>PubMedPubDate"`
	IDs     []id   `xml:"PubmedData>ArticleIdList>ArticleId"`
}

// contents is what an article and a chapter have alike.
type contents struct {
	Title      text     `xml:"ArticleTitle"`
	Vernacular text     `xml:"VernacularTitle"`
	Pages      text     `xml:"Pagination>MedlinePgn"`
	People     []people `xml:"AuthorList"`
	Abstract   []part   `xml:"Abstract>AbstractText"`
}

func (c contents) work(pmid text) scholarly.Work {
	var abstract []string
	for _, p := range c.Abstract {
		if p.label != "" && p.label != "UNLABELLED" {
			abstract = append(abstract, p.label+":")
		}
		abstract = append(abstract, string(p.text))
	}
	return scholarly.Work{
		Plain: true, IDs: scholarly.IDs{PMID: string(pmid)}, Title: string(cmp.Or(c.Title, c.Vernacular)),
		AuthorNames: names(c.People, false), Pages: string(c.Pages), Abstract: strings.Join(abstract, " "),
	}
}

func (a article) work(now time.Time) scholarly.Work {
	w, journal := a.Article.work(a.PMID), a.Article.Journal
	w.Type, w.Published = scholarly.TypeArticle, journal.Date.String()
	w.Venue, w.Volume, w.Issue = string(journal.Title), string(journal.Volume), string(journal.Issue)
	identify(&w, slices.Concat(a.IDs, a.Article.Locations))
	if slices.ContainsFunc(a.History, func(d date) bool { return d.Status == "pmc-release" && d.after(now) }) {
		w.OpenAccessURL = ""
	}
	if slices.Contains(a.Article.Types, "Preprint") {
		w.Type = scholarly.TypePreprint
	}
	retracted := slices.Contains(a.Article.Types, "Retracted Publication")
	for _, comment := range a.Comments {
		retracted = retracted || comment.Type == "RetractionIn"
	}
	if retracted {
		w.Retracted = new(true)
	}
	return w
}

type book struct {
	Document struct {
		contents
		PMID text `xml:"PMID"`
		IDs  []id `xml:"ArticleIdList>ArticleId"`
		Date date `xml:"ContributionDate"`
		Book struct {
			Title     text     `xml:"BookTitle"`
			Series    text     `xml:"CollectionTitle"`
			Publisher text     `xml:"Publisher>PublisherName"`
			Date      date     `xml:"PubDate"`
			People    []people `xml:"AuthorList"`
		} `xml:"Book"`
	} `xml:"BookDocument"`
	IDs []id `xml:"PubmedBookData>ArticleIdList>ArticleId"`
}

func (b book) work() scholarly.Work {
	whole := b.Document.Book
	w := b.Document.work(b.Document.PMID)
	w.Type, w.Published = scholarly.TypeChapter, cmp.Or(b.Document.Date.String(), whole.Date.String())
	w.Venue, w.Series, w.Publisher, w.Editors = string(whole.Title), string(whole.Series), string(whole.Publisher), names(whole.People, true)
	if w.Title == "" {
		w.Type, w.Title, w.Venue = scholarly.TypeBook, w.Venue, ""
	}
	if w.AuthorNames == nil {
		w.AuthorNames = names(whole.People, false)
	}
	identify(&w, slices.Concat(b.Document.IDs, b.IDs))
	return w
}

// id is an ArticleId or an ELocationID.
type id struct {
	Type     string `xml:"IdType,attr"`
	Location string `xml:"EIdType,attr"`
	Valid    string `xml:"ValidYN,attr"`
	Value    string `xml:",chardata"`
}

func identify(w *scholarly.Work, ids []id) {
	for _, id := range ids {
		switch kind, value := cmp.Or(id.Type, id.Location), strings.TrimSpace(id.Value); {
		case id.Valid == "N" || value == "":
		case kind == "doi":
			w.DOI = cmp.Or(w.DOI, value)
		case kind == "pmc":
			w.IDs.PMCID, w.OpenAccessURL = value, "https://pmc.ncbi.nlm.nih.gov/articles/"+value+"/"
		case kind == "bookaccession":
			w.OpenAccessURL = "https://www.ncbi.nlm.nih.gov/books/" + value + "/"
		}
	}
}

type people struct {
	Type string `xml:"Type,attr"`
	List []struct {
		Valid      string `xml:"ValidYN,attr"`
		Family     text   `xml:"LastName"`
		Given      text   `xml:"ForeName"`
		Initials   text   `xml:"Initials"`
		Suffix     text   `xml:"Suffix"`
		Collective text   `xml:"CollectiveName"`
	} `xml:"Author"`
}

// names returns either the editors or the authors.
func names(lists []people, editors bool) (found []scholarly.Person) {
	for _, list := range lists {
		for _, a := range list.List {
			// An invalid name is a misspelling, listed beside its correction.
			if a.Valid != "N" && editors == (list.Type == "editors") {
				found = append(found, scholarly.Person{Given: string(cmp.Or(a.Given, a.Initials)), Family: string(cmp.Or(a.Family, a.Collective)), Suffix: string(a.Suffix)})
			}
		}
	}
	return found
}

// part is one of an abstract's.
type part struct {
	label string
	text  text
}

func (p *part) UnmarshalXML(d *xml.Decoder, start xml.StartElement) error {
	for _, a := range start.Attr {
		if a.Name.Local == "Label" {
			p.label = a.Value
		}
	}
	return p.text.UnmarshalXML(d, start)
}

type date struct {
	Status string `xml:"PubStatus,attr"`
	Year   text   `xml:"Year"`
	Month  text   `xml:"Month"`
	Day    text   `xml:"Day"`
	// Free is text such as "1998 Dec-1999 Jan" or "Winter 2020".
	Free string `xml:"MedlineDate"`
}

func (d date) String() string {
	if d.Year == "" {
		for number := range strings.FieldsFuncSeq(d.Free, func(r rune) bool { return r < '0' || r > '9' }) {
			if len(number) == len("2006") {
				return number
			}
		}
		return ""
	}
	month := string(d.Month)
	if named, err := time.Parse("Jan", month); err == nil {
		month = named.Format("01")
	}
	return string(d.Year) + "-" + month + "-" + string(d.Day) // The binding keeps as much as is a date.
}

func (d date) after(now time.Time) bool {
	d.Month, d.Day = cmp.Or(d.Month, "1"), cmp.Or(d.Day, "1")
	day, _ := time.Parse("2006-1-2", d.String())
	return day.After(now)
}
