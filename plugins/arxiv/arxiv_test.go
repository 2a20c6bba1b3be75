package arxiv

import (
	"cmp"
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

const paper = `<entry><id>http://arxiv.org/abs/math/0601001v3</id><title>When $a&lt;b$
  and $c&gt;d$</title><summary> Flats move. </summary><published>2006-01-02T23:59:00Z</published><updated>2009-01-01T00:00:00Z</updated>
 <link href="https://arxiv.org/pdf/math/0601001v3" title="pdf"/><arxiv:doi>10.5555/Tides 10.5555/erratum</arxiv:doi>
 <arxiv:journal_ref>Sea 4 (2007)</arxiv:journal_ref><author><name>Ána Ruiz</name><arxiv:affiliation>Porto</arxiv:affiliation></author></entry>`

func page(total int, entries ...string) string {
	return fmt.Sprintf(`<feed xmlns="http://www.w3.org/2005/Atom" xmlns:arxiv="http://arxiv.org/schemas/atom" xmlns:os="http://a9.com/-/spec/opensearch/1.1/">
		<os:totalResults>%d</os:totalResults>%s</feed>`, total, strings.Join(entries, ""))
}

func serve(w http.ResponseWriter, r *http.Request) {
	st.Body(page(1, strings.ReplaceAll(paper, "math/0601001", cmp.Or(r.FormValue("id_list"), "math/0601001"))))(w, r)
}

func TestConforms(t *testing.T) { st.Conform(t, Plugin(), serve) }

func TestOddRecordsDoNotCostThePage(t *testing.T) {
	odd := "<entry><id>http://arxiv.org/abs/2101.00001v1</id><title>R&D\x0bnow</title><published>soon</published></entry>"
	p := st.Start(t, Plugin(), st.Body(page(2, odd, paper)))
	result := p.Call(t, args{Query: "tides", Sort: scholarly.SortCitations})
	from := []string{"arxiv"}
	st.Equal(t, result.Works, []scholarly.Work{
		{
			Title: "R&D now", Type: "preprint", IDs: scholarly.IDs{ArXiv: "2101.00001"},
			URL: "https://arxiv.org/abs/2101.00001", OpenAccessURL: "http://arxiv.org/abs/2101.00001v1", Sources: from,
		},
		{
			Title: "When $a<b$ and $c>d$", Authors: []string{"Ána Ruiz"}, AuthorCount: 1, Year: 2006, Published: "2006-01-02", Venue: "Sea 4 (2007)",
			Type: "preprint", DOI: "10.5555/tides", IDs: scholarly.IDs{ArXiv: "math/0601001"}, URL: "https://doi.org/10.5555/tides",
			OpenAccessURL: "https://arxiv.org/pdf/math/0601001v3", Abstract: "Flats move.", Sources: from,
		},
	})
	st.Noted(t, result, "order of relevance")
}

func TestOnlyArXivIDsAreLookedUp(t *testing.T) {
	p := st.Start(t, Plugin(), serve)
	st.Equal(t, p.Call(t, args{Query: "https://doi.org/10.48550/arXiv.2101.00001"}).Works[0].IDs.ArXiv, "2101.00001")
	_ = p.Fails(t, args{Query: "10.5555/tides"}, sdk.KindNotCovered)
}

func TestEachWayOfThrottlingIsBusy(t *testing.T) {
	p := st.Start(t, Plugin(), serve)
	for _, status := range []int{406, 429, 503} {
		p.Serve(st.Status(status, ""))
		st.Equal(t, p.Fails(t, args{Query: "tides"}, sdk.KindBusy).RetryAfter >= 10*time.Second, true)
	}
}

func TestAWithdrawalIsToldFromItsMention(t *testing.T) {
	for text, want := range map[string]bool{
		"This paper has been withdrawn by the author due to an error": true, "Withdrawn.": true, "9 pages. This submission has been withdrawn": true,
		"Replaces a note that was withdrawn": false, "Withdrawn plates leave a film": false, "The paper is withdrawn from the bath at speed": false,
	} {
		st.Equal(t, [2]bool{entry{Comment: text}.work().Withdrawn, entry{Summary: text}.work().Withdrawn}, [2]bool{want, want})
	}
}

func TestWordsThatWouldEmptyASearchAreLeftOut(t *testing.T) {
	p := st.Start(t, Plugin(), serve)
	for query, want := range map[string]string{
		"Mixture of Experts": "all:mixture AND all:experts", "non-invasive": "all:non AND all:invasive", "to be or not": `all:"to be or not"`,
	} {
		st.Equal(t, p.Sent(t, args{Query: query}).Query().Get("search_query"), want)
	}
	st.Noted(t, p.Call(t, args{Query: "the theory of the mind"}), "does not index: the, of.")
}

func TestTextStaysText(t *testing.T) {
	p := st.Start(t, Plugin(), serve)
	rapid.Check(t, func(t *rapid.T) {
		sent := p.Sent(t, args{Query: st.Text(t, "query"), Author: st.Text(t, "author"), YearFrom: 2020})
		q := st.Only(t, sent, "search_query", "sortBy", "sortOrder", "start", "max_results")
		st.Grammar(t, q.Get("search_query"), strings.ReplaceAll(
			`(all:W AND )*all:café( AND all:W)* AND all:量子 AND au:"(W )*café( W)* 量子" AND submittedDate:\[202001010000 TO 299912312359\]`, "W", st.Word))
		st.Equal(t, strings.Contains(sent.RawQuery, "%2B"), false)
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
