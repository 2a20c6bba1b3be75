package pubmed

import (
	"cmp"
	"html"
	"strings"
	"time"

	"github.com/caphost/caphost/sdk/scholarly"
)

// decode reads efetch's reply into works by PMID. It reports false for a reply
// that is cut off, and for an error, which has another root and status 200.
func decode(body string) (map[string]scholarly.Work, bool) {
	if end := strings.TrimSpace(body); !strings.HasSuffix(end, "</PubmedArticleSet>") && !strings.HasSuffix(end, "<PubmedArticleSet/>") {
		return nil, false
	}
	works := map[string]scholarly.Work{}
	for name, read := range map[string]func(element) scholarly.Work{"PubmedArticle": article, "PubmedBookArticle": book} {
		for record := range (element{inner: body}).all(name) {
			w := read(record)
			works[w.IDs.PMID] = w
		}
	}
	return works, true
}

func article(record element) scholarly.Work {
	a := record.first("Article")
	journal := a.first("Journal")
	w := scholarly.Work{
		Type: scholarly.TypeArticle, Title: a.text("ArticleTitle"), Authors: authors(a), Abstract: abstract(a),
		Published: date(journal.first("PubDate")), Venue: journal.text("Title"), Volume: journal.text("Volume"), Issue: journal.text("Issue"),
		Pages: a.text("MedlinePgn"), IDs: scholarly.IDs{PMID: record.text("PMID")},
	}
	if w.Title == "" {
		w.Title = a.text("VernacularTitle")
	}
	// Each reference has a list of ids too.
	for id := range record.first("PubmedData").before("ReferenceList").all("ArticleId") {
		identify(&w, id.attribute("IdType"), id)
	}
	for id := range a.before("AuthorList").all("ELocationID") {
		identify(&w, id.attribute("EIdType"), id)
	}
	for kind := range a.all("PublicationType") {
		switch kind.inner {
		case "Preprint":
			w.Type = scholarly.TypePreprint
		case "Retracted Publication":
			w.Retracted = new(true)
		}
	}
	if strings.Contains(record.inner, `RefType="RetractionIn"`) {
		w.Retracted = new(true)
	}
	return w
}

func book(record element) scholarly.Work {
	document := record.first("BookDocument").before("ReferenceList")
	whole := document.first("Book")
	_, afterBook, _ := cutTag(document.inner, "</", "Book")
	part := element{inner: afterBook}
	w := scholarly.Work{
		Type: scholarly.TypeChapter, Title: part.text("ArticleTitle"), Venue: whole.text("BookTitle"), Authors: authors(part),
		Published: cmp.Or(date(part.first("ContributionDate")), date(whole.first("PubDate"))), Abstract: abstract(part),
		IDs: scholarly.IDs{PMID: document.text("PMID")},
	}
	if w.Title == "" {
		w.Type, w.Title, w.Venue = scholarly.TypeBook, w.Venue, ""
	}
	if w.Authors == nil {
		w.Authors = authors(whole)
	}
	for _, place := range []element{document, record.first("PubmedBookData")} {
		for id := range place.all("ArticleId") {
			identify(&w, id.attribute("IdType"), id)
		}
	}
	return w
}

func identify(w *scholarly.Work, kind string, id element) {
	switch value := html.UnescapeString(strings.TrimSpace(id.inner)); {
	case id.attribute("ValidYN") == "N" || value == "":
	case kind == "doi":
		w.DOI = cmp.Or(w.DOI, value)
	case kind == "pmc":
		w.IDs.PMCID, w.OpenAccessURL = value, "https://pmc.ncbi.nlm.nih.gov/articles/"+value+"/"
	case kind == "bookaccession":
		w.OpenAccessURL = "https://www.ncbi.nlm.nih.gov/books/" + value + "/"
	}
}

func authors(e element) (names []string) {
	for list := range e.all("AuthorList") {
		if list.attribute("Type") == "editors" {
			continue
		}
		for a := range list.all("Author") {
			if a.attribute("ValidYN") == "N" { // A misspelling, listed beside its correction.
				continue
			}
			if family := a.text("LastName"); family != "" {
				names = append(names, cmp.Or(a.text("ForeName"), a.text("Initials"))+" "+family)
			} else {
				names = append(names, a.text("CollectiveName"))
			}
		}
	}
	return names
}

func abstract(e element) string {
	var text strings.Builder
	for part := range e.first("Abstract").all("AbstractText") {
		if label := part.attribute("Label"); label != "" && label != "UNLABELLED" {
			text.WriteString(label + ": ")
		}
		text.WriteString(part.inner)
		text.WriteByte(' ')
	}
	return text.String()
}

func date(e element) string {
	year, month := e.text("Year"), e.text("Month")
	if year == "" {
		// This is free text, such as "1998 Dec-1999 Jan" or "Winter 2020".
		for number := range strings.FieldsFuncSeq(e.text("MedlineDate"), func(r rune) bool { return r < '0' || r > '9' }) {
			if len(number) == len("2006") {
				return number
			}
		}
		return ""
	}
	if named, err := time.Parse("Jan", month); err == nil {
		month = named.Format("01")
	}
	return year + "-" + month + "-" + e.text("Day") // The binding keeps as much as is a date.
}
