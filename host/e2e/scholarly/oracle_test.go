package scholarly_test

import (
	"cmp"
	"encoding/json"
	"encoding/xml"
	"fmt"
	"html"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode"

	"github.com/caphost/caphost/sdk/scholarly"
)

// facts are what a recording says of one work, read without any of the
// providers' code. Text keeps its markup.
type facts struct {
	title, abstract, venue string
	authors                []string
	published, doi, id     string
	citations, retracted   string // "" if the recording is silent
	free                   bool
}

// value is any JSON. What is absent or null reads as empty.
type value struct{ v any }

func (v value) at(path string) value {
	for name := range strings.SplitSeq(path, ".") {
		object, _ := v.v.(map[string]any)
		v = value{object[name]}
	}
	return v
}

func (v value) list(path string) (items []value) {
	list, _ := v.at(path).v.([]any)
	for _, item := range list {
		items = append(items, value{item})
	}
	return items
}

// text gives a list's first item.
func (v value) text(path string) string {
	switch found := v.at(path).v.(type) {
	case nil:
		return ""
	case []any:
		return fmt.Sprint(append(found, "")[0])
	default:
		return fmt.Sprint(found)
	}
}

// node is any XML.
type node struct {
	XMLName    xml.Name
	Attributes []xml.Attr `xml:",any,attr"`
	Inner      string     `xml:",innerxml"`
	Children   []node     `xml:",any"`
}

// list follows a path of children's names.
func (n node) list(path string) (found []node) {
	name, rest, deeper := strings.Cut(path, ".")
	for _, child := range n.Children {
		if child.XMLName.Local == name && deeper {
			found = append(found, child.list(rest)...)
		} else if child.XMLName.Local == name {
			found = append(found, child)
		}
	}
	return found
}

func (n node) text(path string) string { return append(n.list(path), node{})[0].Inner }

func (n node) attribute(name string) string {
	for _, a := range n.Attributes {
		if a.Name.Local == name {
			return a.Value
		}
	}
	return ""
}

// read returns the facts of each work in a recording, and the total that it states.
func read(t *testing.T, source, text string) (works []facts, total string) {
	t.Helper()
	if strings.HasPrefix(text, "<") {
		var root node
		if err := xml.Unmarshal([]byte(text), &root); err != nil {
			t.Fatal(err)
		}
		for _, n := range root.Children {
			if read := map[string]func(node) facts{"entry": arXivFacts, "PubmedArticle": articleFacts, "PubmedBookArticle": chapterFacts}[n.XMLName.Local]; read != nil {
				works = append(works, read(n))
			}
		}
		return works, root.text("totalResults")
	}
	var root value
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	if err := decoder.Decode(&root.v); err != nil {
		t.Fatal(err)
	}
	form := map[string]struct {
		total, items string
		read         func(value) facts
	}{
		"crossref":         {"message.total-results", "message.items", crossrefFacts},
		"openalex":         {"meta.count", "results", openAlexFacts},
		"semantic-scholar": {"total", "data", semanticScholarFacts},
		"europe-pmc":       {"hitCount", "resultList.result", europePMCFacts},
	}[source]
	if total = root.text(form.total); total == "" { // a look-up
		if source == "crossref" {
			root = root.at("message")
		}
		return []facts{form.read(root)}, ""
	}
	for _, item := range root.list(form.items) {
		works = append(works, form.read(item))
	}
	return works, total
}

// date joins as many of year, month and day as there are.
func date(parts ...string) (text string) {
	for _, part := range parts {
		if i := strings.Index("JanFebMarAprMayJunJulAugSepOctNovDec", part); part != "" && i >= 0 {
			part = fmt.Sprint(i/3 + 1)
		}
		if part == "" || part == "<nil>" {
			break
		}
		text += fmt.Sprintf("-%02s", part)
	}
	return strings.TrimPrefix(text, "-")
}

func crossrefFacts(v value) facts {
	f := facts{
		title: v.text("title"), abstract: v.text("abstract"), venue: v.text("container-title"), doi: v.text("DOI"), citations: v.text("is-referenced-by-count"),
		published: date(strings.Fields(strings.Trim(v.text("issued.date-parts"), "[]"))...),
	}
	if containers := v.list("container-title"); len(containers) == 2 && v.text("type") == "book-chapter" {
		f.venue = containers[1].v.(string)
	}
	if servers := v.list("institution"); f.venue == "" && servers != nil && v.text("type") == "posted-content" {
		f.venue = servers[0].text("name")
	}
	if subtitle := v.text("subtitle"); subtitle != "" {
		f.title += "<br>" + subtitle
	}
	for _, a := range v.list("author") {
		f.authors = append(f.authors, a.text("name")+a.text("given")+" "+a.text("family"))
	}
	return f
}

func openAlexFacts(v value) facts {
	f := facts{
		title: v.text("title"), venue: cmp.Or(v.text("primary_location.source.display_name"), v.text("primary_location.raw_source_name")),
		published: cmp.Or(v.text("publication_date"), v.text("publication_year")),
		doi:       strings.TrimPrefix(v.text("doi"), "https://doi.org/"), id: strings.TrimPrefix(v.text("id"), "https://openalex.org/"),
		citations: v.text("cited_by_count"), retracted: v.text("is_retracted"), free: v.text("open_access.is_oa") == "true",
	}
	for _, a := range v.list("authorships") {
		f.authors = append(f.authors, cmp.Or(a.text("author.display_name"), a.text("raw_author_name")))
	}
	words := make([]string, 5000)
	index, _ := v.at("abstract_inverted_index").v.(map[string]any)
	for word, positions := range index {
		for _, position := range positions.([]any) {
			at, _ := position.(json.Number).Int64()
			words[at] = word
		}
	}
	f.abstract = strings.Join(words, " ")
	return f
}

func semanticScholarFacts(v value) facts {
	f := facts{
		title: v.text("title"), abstract: v.text("abstract"), venue: cmp.Or(v.text("venue"), v.text("journal.name")),
		published: cmp.Or(v.text("publicationDate"), v.text("year")), doi: v.text("externalIds.DOI"), id: v.text("paperId"),
		citations: v.text("citationCount"), free: v.text("openAccessPdf.url")+v.text("externalIds.ArXiv") != "",
	}
	if year := v.text("year"); !strings.HasPrefix(f.published, year) { // The year filter goes by this one.
		f.published = year
	}
	for _, a := range v.list("authors") {
		f.authors = append(f.authors, a.text("name"))
	}
	return f
}

func europePMCFacts(v value) facts {
	f := facts{
		title: v.text("title"), abstract: v.text("abstractText"), venue: v.text("journalInfo.journal.title") + v.text("journalTitle"),
		published: v.text("firstPublicationDate"), doi: v.text("doi"), id: v.text("pmid"), citations: v.text("citedByCount"), free: v.text("isOpenAccess") == "Y",
	}
	if year := v.text("pubYear"); !strings.HasPrefix(f.published, year) { // The year filter goes by this one.
		f.published = year
	}
	for _, a := range v.list("authorList.author") {
		f.authors = append(f.authors, a.text("collectiveName")+a.text("firstName")+" "+a.text("lastName"))
	}
	if listed := strings.TrimSuffix(v.text("authorString"), "."); f.authors == nil && listed != "" {
		for name := range strings.SplitSeq(listed, ", ") {
			f.authors = append(f.authors, regexp.MustCompile(`^(.*) ([A-Z]+)$`).ReplaceAllString(name, "$2 $1"))
		}
	}
	for _, link := range v.list("fullTextUrlList.fullTextUrl") {
		f.free = f.free || link.text("availabilityCode") != "S"
	}
	if slices.Contains(v.list("pubTypeList.pubType"), value{"Retracted Publication"}) {
		f.retracted = "true"
	}
	return f
}

func arXivFacts(n node) facts {
	f := facts{
		title: n.text("title"), abstract: n.text("summary"), venue: n.text("journal_ref"), published: n.text("published")[:10], doi: n.text("doi"),
		id: regexp.MustCompile(`^.*/abs/|v\d+$`).ReplaceAllString(n.text("id"), ""), free: true,
	}
	for _, name := range n.list("author.name") {
		f.authors = append(f.authors, name.Inner)
	}
	return f
}

func articleFacts(n node) facts {
	a := n.list("MedlineCitation.Article")[0]
	f := pubMedFacts(a, a.list("Journal.JournalIssue.PubDate")[0])
	f.id, f.venue = n.text("MedlineCitation.PMID"), a.text("Journal.Title")
	for _, id := range n.list("PubmedData.ArticleIdList.ArticleId") {
		if id.attribute("IdType") == "doi" {
			f.doi = id.Inner
		}
		f.free = f.free || id.attribute("IdType") == "pmc"
	}
	return f
}

func chapterFacts(n node) facts {
	d := n.list("BookDocument")[0]
	f := pubMedFacts(d, d.list("ContributionDate")[0])
	f.id, f.venue, f.free = d.text("PMID"), d.text("Book.BookTitle"), true
	return f
}

func pubMedFacts(n, day node) facts {
	f := facts{title: n.text("ArticleTitle"), published: date(day.text("Year"), day.text("Month"), day.text("Day"))}
	for _, a := range n.list("AuthorList.Author") {
		f.authors = append(f.authors, a.text("CollectiveName")+a.text("ForeName")+" "+a.text("LastName"))
	}
	for _, part := range n.list("Abstract.AbstractText") {
		if label := part.attribute("Label"); label != "" {
			f.abstract += label + ": "
		}
		f.abstract += part.Inner + " "
	}
	return f
}

var (
	tag = regexp.MustCompile(`</?[a-zA-Z][\w:-]*(\s+[\w:-]+="[^"]*")*\s*/?>`)
	// An isotope's number is read before its element, though MathML has it after.
	isotope = regexp.MustCompile(`(?s)<mml:mmultiscripts>(.*?)<mml:mprescripts/>(.*?)</mml:mmultiscripts>`)
	heading = regexp.MustCompile(`(?i)<jats:title>abstract</jats:title>`)
)

// says reports whether got is raw as plain text. Where there was markup, the
// spaces and punctuation that stand for it are the provider's choice.
func says(got, raw string) bool {
	raw = isotope.ReplaceAllString(html.UnescapeString(html.UnescapeString(raw)), "$2$1")
	raw = strings.NewReplacer("\u00ad", "", "\u200b", "").Replace(raw) // invisible
	if !tag.MatchString(raw) {
		return got == strings.Join(strings.Fields(raw), " ")
	}
	squeeze := func(text string) string {
		return strings.Map(func(r rune) rune {
			if unicode.IsSpace(r) || strings.ContainsRune(":^_", r) {
				return -1
			}
			return r
		}, text)
	}
	return got == strings.Join(strings.Fields(got), " ") && squeeze(got) == squeeze(tag.ReplaceAllString(heading.ReplaceAllString(raw, ""), ""))
}

func shown[T any](claim *T) string {
	if claim == nil {
		return ""
	}
	return fmt.Sprint(*claim)
}

func (f facts) check(t *testing.T, source string, w scholarly.Work) {
	t.Helper()
	for _, field := range [][3]string{{"title", w.Title, f.title}, {"venue", w.Venue, f.venue}, {"abstract", w.Abstract, f.abstract}} {
		if !says(field[1], field[2]) {
			t.Errorf("%s has the %s\n%q, but the recording says\n%q", w.URL, field[0], field[1], strings.TrimSpace(field[2]))
		}
	}
	if w.AuthorCount != len(f.authors) || !slices.EqualFunc(w.Authors, f.authors[:min(len(f.authors), 20)], says) {
		t.Errorf("%s has %d authors, %q, but the recording says %q", w.URL, w.AuthorCount, w.Authors, f.authors)
	}
	id := map[string]string{"openalex": w.IDs.OpenAlex, "arxiv": w.IDs.ArXiv, "semantic-scholar": w.IDs.S2, "pubmed": w.IDs.PMID, "europe-pmc": w.IDs.PMID}[source]
	got := []any{w.Published, fmt.Sprint(w.Year), w.DOI, id, shown(w.Citations), shown(w.Retracted), w.OpenAccessURL != "", w.Sources, w.URL != ""}
	want := []any{f.published, cmp.Or(fmt.Sprintf("%.4s", f.published), "0"), strings.ToLower(f.doi), f.id, f.citations, f.retracted, f.free, []string{source}, true}
	if fmt.Sprintf("%#v", got) != fmt.Sprintf("%#v", want) {
		t.Errorf("%s has\n%#v, but the recording says\n%#v", w.URL, got, want)
	}
}
