package crossref

import (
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

const paper = `{"DOI":"10.5555/Tides","type":"journal-article","title":["CO\n   <sub>2</sub>\n   &amp; tides"],"subtitle":["A survey"],
 "author":[{"given":"Ána","family":"Ruiz"},{"name":"Tide Study Group"},{"family":"조혜린"}],"issued":{"date-parts":[[2021,3]]},
 "container-title":["Sea &amp; Shore"],"abstract":"<jats:title>Abstract</jats:title><jats:p>Flats move.</jats:p>",
 "reference":[{"key":"1","DOI":"10.5555/cited"}],"is-referenced-by-count":0,"updated-by":[{"type":"correction"},{"type":"retraction"}]}`

func page(total int, items ...string) string {
	return fmt.Sprintf(`{"status":"ok","message":{"items":[%s],"total-results":%d}}`, strings.Join(items, ","), total)
}

func serve(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path == "/works" {
		st.Body(page(1, paper))(w, r)
	} else {
		st.Body(`{"message":`+paper+`}`)(w, r)
	}
}

func TestConforms(t *testing.T) { st.Conform(t, Plugin(), serve) }

func TestOddRecordsDoNotCostThePage(t *testing.T) {
	p := st.Start(t, Plugin(), st.Body(page(5,
		`{"DOI":"10.5555/odd","title":"not a list","author":{},"issued":{"date-parts":[[null]]},"is-referenced-by-count":"many"}`,
		`7`, `null`, paper, `{"DOI":"10.5555/notice","update-to":[{"type":"retraction"}]}`)))
	result := p.Call(t, args{Query: "tides"})
	from := []string{"crossref"}
	st.Equal(t, result.Works, []scholarly.Work{
		{DOI: "10.5555/odd", URL: "https://doi.org/10.5555/odd", Sources: from},
		{
			Title: "CO2 & tides: A survey", Authors: []string{"Ána Ruiz", "Tide Study Group", "조혜린"}, AuthorCount: 3, Year: 2021, Published: "2021-03",
			Venue: "Sea & Shore", Type: "article", DOI: "10.5555/tides", URL: "https://doi.org/10.5555/tides", Abstract: "Flats move.",
			Citations: new(0), Retracted: new(true), Sources: from,
		},
		{DOI: "10.5555/notice", URL: "https://doi.org/10.5555/notice", Sources: from},
	})
	st.Noted(t, result, "neither title nor id: 2")
}

func TestLooseAuthorMatchesAreLeftOutAndPagingGoesOn(t *testing.T) {
	p := st.Start(t, Plugin(), st.Body(page(90, `{"DOI":"10.5555/b","author":[{"given":"Ana","family":"Berg"},{"given":"Luis","family":"Ruiz"}]}`, paper)))
	search := args{Author: "Ana Ruiz", Limit: 2}
	result := p.Call(t, search)
	if len(result.Works) != 1 || result.Works[0].DOI != "10.5555/tides" || result.Total != nil {
		t.Fatalf("got %+v", result)
	}
	search.Cursor = result.NextCursor
	st.Equal(t, p.Sent(t, search).Query().Get("offset"), "2")
}

func TestWhatItCannotDoCostsNoRequest(t *testing.T) {
	p := st.Start(t, Plugin(), serve)
	for _, a := range []args{{Query: "tides", OpenAccess: true}, {Query: "10.5555/x", OpenAccess: true}, {Query: "PMID:1"}, {Query: "2101.00001"}} {
		_ = p.Fails(t, a, sdk.KindNotCovered)
		st.Equal(t, len(p.Requests()), 0)
	}
}

func TestTextStaysText(t *testing.T) {
	p := st.Start(t, Plugin(), serve)
	rapid.Check(t, func(t *rapid.T) {
		a := args{Query: st.Text(t, "query"), Author: st.Text(t, "author"), YearTo: 2022}
		q := st.Only(t, p.Sent(t, a), "query", "query.author", "filter", "select", "sort", "order", "rows", "offset")
		st.Equal(t, []string{q.Get("query"), q.Get("query.author"), q.Get("filter")}, []string{a.Query, a.Author, "until-pub-date:2022"})

		doi := st.DOI(t)
		sent := p.Sent(t, args{Query: doi})
		st.Only(t, sent)
		st.Equal(t, sent.Path, "/works/"+doi)
		st.Equal(t, strings.Count(sent.EscapedPath(), "/"), 3)
	})
}

func BenchmarkPageOf50(b *testing.B) {
	item := strings.Replace(paper, "Flats move.", st.Prose(), 1)
	st.Benchmark(b, st.Body(page(50, slices.Repeat([]string{item}, 50)...)), func(base string) scholarly.Source {
		s := &source{}
		_, _ = s.configure(b.Context(), sdk.Setup{}, settings{BaseURL: base})
		return s
	})
}
