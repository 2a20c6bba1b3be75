package semanticscholar

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	st "github.com/caphost/caphost/plugins/internal/sourcetest"
	"github.com/caphost/caphost/sdk"
	"github.com/caphost/caphost/sdk/scholarly"
)

type args = scholarly.Arguments

const paper = `{"paperId":"ab12","externalIds":{"CorpusId":5,"DOI":"10.5555/Tides","ArXiv":"2101.00001","PubMedCentral":"77"},
 "title":"On tides","authors":[{"name":"Ána Ruiz"}],"year":2021,"publicationDate":null,"venue":"","journal":{"name":"Sea"},
 "publicationTypes":["JournalArticle"],"abstract":"Flats move.","citationCount":3,"openAccessPdf":{"url":""}}`

func page(paging string, items ...string) string {
	return fmt.Sprintf(`{%s,"data":[%s]}`, paging, strings.Join(items, ","))
}

func serve(w http.ResponseWriter, r *http.Request) {
	switch {
	case r.URL.Path == "/graph/v1/paper/search":
		st.Body(page(`"total":1`, paper))(w, r)
	case strings.HasSuffix(r.URL.Path, "/citations"):
		st.Body(page(`"offset":0`, `{"citingPaper":`+paper+`}`))(w, r)
	default:
		st.Body(paper)(w, r)
	}
}

func TestConforms(t *testing.T) { st.Conform(t, Plugin(), serve) }

func TestOddRecordsDoNotCostThePage(t *testing.T) {
	p := st.Start(t, Plugin(), st.Body(page(`"total":900`, `{"paperId":"cd34","year":"n.d.","authors":"none","journal":[]}`, paper)))
	result := p.Call(t, args{Query: "tides", Sort: scholarly.SortNewest})
	from := []string{"semantic-scholar"}
	st.Equal(t, result.Works, []scholarly.Work{
		{IDs: scholarly.IDs{S2: "cd34"}, URL: "https://www.semanticscholar.org/paper/cd34", Sources: from},
		{
			Title: "On tides", Authors: []string{"Ána Ruiz"}, AuthorCount: 1, Year: 2021, Published: "2021", Venue: "Sea", Type: "article",
			DOI: "10.5555/tides", IDs: scholarly.IDs{S2: "ab12", ArXiv: "2101.00001", PMCID: "PMC77"}, URL: "https://doi.org/10.5555/tides",
			OpenAccessURL: "https://arxiv.org/abs/2101.00001", Abstract: "Flats move.", Citations: new(3), Sources: from,
		},
	})
	st.Equal(t, result.NextCursor, "") // whatever the total says
	st.Noted(t, result, "order of relevance")
}

func TestAskingWhatItCanAnswer(t *testing.T) {
	p := st.Start(t, Plugin(), serve)
	st.Equal(t, p.Sent(t, args{Query: "math/0601001"}).Path, "/graph/v1/paper/ARXIV:math/0601001")
	st.Equal(t, p.Sent(t, args{Query: "tides", YearFrom: 2020}).Query().Get("year"), "2020-")
	st.Equal(t, p.Sent(t, args{Query: "tides", YearTo: 2020}).Query().Get("year"), "-2020")
}

func TestItBacksOffExponentially(t *testing.T) {
	p := st.Start(t, Plugin(), st.Status(429, ""))
	for _, seconds := range []time.Duration{10, 20, 40, 80, 160, 320, 320} {
		st.Equal(t, p.Fails(t, args{Query: "tides"}, sdk.KindBusy).RetryAfter/time.Second, seconds)
	}
	p.Serve(serve)
	p.Call(t, args{Query: "tides"})
	p.Serve(st.Status(429, ""))
	st.Equal(t, p.Fails(t, args{Query: "tides"}, sdk.KindBusy).RetryAfter, 10*time.Second)
}

func TestTextStaysText(t *testing.T) {
	p := st.Start(t, Plugin(), serve)
	rapid.Check(t, func(t *rapid.T) {
		text := st.Text(t, "query")
		q := st.Only(t, p.Sent(t, args{Query: text}), "query", "fields", "offset", "limit")
		st.Equal(t, strings.Split(q.Get("query"), " "), strings.Fields(strings.ReplaceAll(text, "-", " ")))

		doi := st.DOI(t)
		sent := p.Sent(t, args{Query: doi})
		st.Only(t, sent, "fields")
		st.Equal(t, sent.Path, "/graph/v1/paper/DOI:"+doi)
	})
}

func BenchmarkPageOf50(b *testing.B) {
	item := strings.Replace(paper, "Flats move.", st.Prose(), 1)
	st.Benchmark(b, st.Body(page(`"total":50`, slices.Repeat([]string{item}, 50)...)), func(base string) scholarly.Source {
		s := &source{}
		_, _ = s.configure(b.Context(), sdk.Setup{}, settings{BaseURL: base})
		return s
	})
}
