package europepmc

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	st "github.com/caphost/caphost/plugins/internal/sourcetest"
	"github.com/caphost/caphost/sdk"
	"github.com/caphost/caphost/sdk/scholarly"
)

type args = scholarly.Arguments

const paper = `{"source":"MED","id":"26017442","pmid":"26017442","doi":"10.5555/Tides","title":"&lt;i&gt;Arenicola&lt;/i&gt; and <i>tides</i>",
 "authorList":{"author":[{"firstName":"Ána","lastName":"Ruiz"},{"collectiveName":"Tide Group"}]},"pubYear":"2021","firstPublicationDate":"2020-12-30",
 "journalInfo":{"journal":{"title":"Sea"}},"abstractText":"<h4>Aim</h4>Flats move.","citedByCount":3,"pubTypeList":{"pubType":["Retracted Publication"]},
 "fullTextUrlList":{"fullTextUrl":[{"availabilityCode":"S","url":"https://example.org/pay"},{"availabilityCode":"F","url":"https://example.org/free"}]}}`

func page(total int, next string, items ...string) string {
	cursor, _ := json.Marshal(next)
	return fmt.Sprintf(`{"hitCount":%d,"nextCursorMark":%s,"resultList":{"result":[%s]}}`, total, cursor, strings.Join(items, ","))
}

func serve(w http.ResponseWriter, r *http.Request) {
	if strings.HasSuffix(r.URL.Path, "/citations") {
		st.Body(`{"hitCount":1,"citationList":{"citation":[{"source":"MED","id":"7","title":"Waves"}]}}`)(w, r)
	} else {
		st.Body(page(9, "next", paper))(w, r)
	}
}

func TestConforms(t *testing.T) { st.Conform(t, Plugin(), serve) }

func TestOddRecordsDoNotCostThePage(t *testing.T) {
	p := st.Start(t, Plugin(), st.Body(page(2, "", `{"source":"PPR","id":"PPR1","title":"Notice","pubYear":[],"authorString":"van Berg OA, Li X.",
		"pubTypeList":{"pubType":["Retraction of Publication"]}}`, paper)))
	result := p.Call(t, args{Query: "tides", Sort: scholarly.SortNewest})
	from := []string{"europe-pmc"}
	st.Equal(t, result.Works, []scholarly.Work{
		{Title: "Notice", Authors: []string{"OA van Berg", "X Li"}, AuthorCount: 2, Type: "preprint", URL: "https://europepmc.org/article/PPR/PPR1", Sources: from},
		{
			Title: "Arenicola and tides", Authors: []string{"Ána Ruiz", "Tide Group"}, AuthorCount: 2, Year: 2021, Published: "2021", Venue: "Sea",
			Type: "article", DOI: "10.5555/tides", IDs: scholarly.IDs{PMID: "26017442"}, URL: "https://doi.org/10.5555/tides",
			OpenAccessURL: "https://example.org/free", Abstract: "Aim: Flats move.", Citations: new(3), Retracted: new(true), Sources: from,
		},
	})
	st.Noted(t, result, "preprints")
}

func TestPagingStopsAtAnUnchangedMark(t *testing.T) {
	p := st.Start(t, Plugin(), serve)
	a := args{Query: "tides"}
	if a.Cursor = p.Call(t, a).NextCursor; a.Cursor == "" {
		t.Fatal("there is no second page")
	}
	st.Equal(t, p.Call(t, a).NextCursor, "")
}

func TestALookupNeverReturnsAnotherWork(t *testing.T) {
	p := st.Start(t, Plugin(), serve)
	st.Equal(t, len(p.Call(t, args{Query: "10.5555/tides"}).Works), 1)
	_ = p.Fails(t, args{Query: "10.5555/other"}, sdk.KindNotCovered)
}

func TestTextStaysText(t *testing.T) {
	p := st.Start(t, Plugin(), serve)
	rapid.Check(t, func(t *rapid.T) {
		cursor := st.Text(t, "cursor")
		p.Serve(st.Body(page(9, cursor, paper)))
		a := args{Query: st.Text(t, "query"), Author: st.Text(t, "author"), OpenAccess: true}
		a.Cursor = p.Call(t, a).NextCursor
		q := st.Only(t, p.Sent(t, a), "query", "format", "resultType", "pageSize", "cursorMark")
		st.Grammar(t, q.Get("query"), fmt.Sprintf(
			`\((%[1]s |%[2]s )*café( %[1]s| %[2]s)* 量子\) AND AUTH:"(%[1]s )*café( %[1]s)* 量子" AND OPEN_ACCESS:y`, st.Word, `"(and|or|not)"`))
		st.Equal(t, q.Get("cursorMark"), cursor)

		q = st.Only(t, p.Sent(t, args{Query: st.DOI(t)}), "query", "format", "resultType", "pageSize", "cursorMark")
		st.Grammar(t, q.Get("query"), `DOI:"10\.5555/[^"\\]*z"`)
	})
}

func BenchmarkPageOf50(b *testing.B) {
	// A real record is about 8 KB, with its MeSH headings and affiliations.
	item := strings.Replace(paper, `Flats move."`, st.Prose()+`","mesh":[`+strings.Repeat(`{"majorTopic_YN":"N","descriptorName":"Tidal Waves"},`, 110)+"{}]", 1)
	st.Benchmark(b, st.Body(page(50, "", slices.Repeat([]string{item}, 50)...)), func(base string) scholarly.Source {
		s := &source{}
		_, _ = s.configure(b.Context(), sdk.Setup{}, settings{BaseURL: base})
		return s
	})
}
