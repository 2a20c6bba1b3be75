package pubmed

import (
	"cmp"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	st "github.com/caphost/caphost/plugins/internal/sourcetest"
	"github.com/caphost/caphost/sdk"
	"github.com/caphost/caphost/sdk/scholarly"
)

type args = scholarly.Arguments

func paper(pmid string) string {
	return `<PubmedArticle><MedlineCitation><PMID>` + pmid + `</PMID><Article>
 <Journal><JournalIssue><PubDate><Year>2021</Year><Month>Mar</Month></PubDate></JournalIssue><Title>Sea &amp; shore</Title></Journal>
 <ArticleTitle>10<sup>5</sup> <i>Arenicola</i> at p&lt;0.05.</ArticleTitle><ELocationID EIdType="doi" ValidYN="N">10.5555/typo</ELocationID>
 <Abstract><AbstractText Label="AIM">Flats move.</AbstractText><AbstractText Label="RESULT">They do.</AbstractText></Abstract>
 <AuthorList><Author><LastName>Ruiz</LastName><ForeName>Ána</ForeName></Author><Author ValidYN="N"><LastName>Riuz</LastName></Author>
 <Author><CollectiveName>The <i>Tide</i> Group</CollectiveName></Author></AuthorList></Article>
 <CommentsCorrectionsList><CommentsCorrections RefType="RetractionIn"><PMID>999</PMID></CommentsCorrections></CommentsCorrectionsList>
 </MedlineCitation><PubmedData><ArticleIdList><ArticleId IdType="doi">10.5555/Tides</ArticleId><ArticleId IdType="pmc">PMC77</ArticleId></ArticleIdList>
 <ReferenceList><Reference><ArticleIdList><ArticleId IdType="doi">10.5555/cited</ArticleId><ArticleId IdType="pmc">PMC1</ArticleId></ArticleIdList></Reference></ReferenceList>
 </PubmedData></PubmedArticle>`
}

func set(articles ...string) string {
	return "<PubmedArticleSet>" + strings.Join(articles, "") + "</PubmedArticleSet>"
}

func found(ids ...string) string {
	return fmt.Sprintf(`{"esearchresult":{"count":"%d","idlist":["%s"]}}`, len(ids), strings.Join(ids, `","`))
}

func both(esearch, efetch string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, "/esearch.fcgi") {
			st.Body(esearch)(w, r)
		} else {
			st.Body(efetch)(w, r)
		}
	}
}

func serve(w http.ResponseWriter, r *http.Request) {
	both(found("42"), set(paper(cmp.Or(r.FormValue("id"), "42"))))(w, r)
}

func TestConforms(t *testing.T) { st.Conform(t, Plugin(), serve) }

func TestOddRecordsDoNotCostThePageOrItsOrder(t *testing.T) {
	odd := "<PubmedArticle><MedlineCitation><PMID>7</PMID><Article><ArticleTitle/><VernacularTitle>Marés & <i>\x01ondas</VernacularTitle><Journal>" +
		"<JournalIssue><PubDate><MedlineDate>Winter 1998-1999</MedlineDate></PubDate></JournalIssue></Journal></Article></MedlineCitation></PubmedArticle>"
	p := st.Start(t, Plugin(), both(found("42", "8", "7"), set(odd, paper("42"))))
	result := p.Call(t, args{Query: "tides"})
	from := []string{"pubmed"}
	st.Equal(t, result.Works, []scholarly.Work{
		{
			Title: "10^5 Arenicola at p<0.05.", Authors: []string{"Ána Ruiz", "The Tide Group"}, AuthorCount: 2, Year: 2021, Published: "2021-03",
			Venue: "Sea & shore", Type: "article", DOI: "10.5555/tides", IDs: scholarly.IDs{PMID: "42", PMCID: "PMC77"}, URL: "https://doi.org/10.5555/tides",
			OpenAccessURL: "https://pmc.ncbi.nlm.nih.gov/articles/PMC77/", Abstract: "AIM: Flats move. RESULT: They do.", Retracted: new(true), Sources: from,
		},
		{Title: "Marés & ondas", Year: 1998, Published: "1998", Type: "article", IDs: scholarly.IDs{PMID: "7"}, URL: "https://pubmed.ncbi.nlm.nih.gov/7/", Sources: from},
	})
	st.Noted(t, result, "neither title nor id: 1")
	st.Equal(t, len(p.Call(t, args{Query: "tides", OpenAccess: true}).Works), 2)
}

func TestAShuffleOfTagsNeverChangesAnotherRecord(t *testing.T) {
	pieces := strings.SplitAfter(paper("42")+"<PubmedBookArticle><BookDocument><Book></Book></BookDocument></PubmedBookArticle><Author/><PMID", ">")
	rapid.Check(t, func(t *rapid.T) {
		odd := strings.Join(rapid.SliceOf(rapid.SampledFrom(pieces)).Draw(t, "pieces"), "")
		if works, err := decode([]byte(set(paper("7"), "<PubmedArticle>"+odd+"</PubmedArticle>")), time.Now()); err == nil {
			st.Equal(t, works["7"].DOI, "10.5555/Tides")
		}
	})
}

func TestCommentsAndCDATAAreRead(t *testing.T) {
	works, err := decode([]byte(set("<!-- "+paper("9")+" -->", strings.Replace(paper("7"), "<i>Arenicola</i>", "<![CDATA[<i>&amp;</i>]]><!-- no -->", 1))), time.Now())
	st.Equal(t, fmt.Sprint(len(works), err, works["7"].Title), "1 <nil>10^5 <i>&amp;</i> at p<0.05.")
}

func TestAnEmbargoEndsOnItsDay(t *testing.T) {
	body := set(strings.Replace(paper("7"), "<PubmedData>",
		`<PubmedData><History><PubMedPubDate PubStatus="pmc-release"><Year>2031</Year><Month>4</Month><Day>2</Day></PubMedPubDate></History>`, 1))
	for day, free := range map[int]bool{1: false, 2: true} {
		works, _ := decode([]byte(body), time.Date(2031, 4, day, 12, 0, 0, 0, time.UTC))
		st.Equal(t, fmt.Sprint(works["7"].IDs.PMCID, works["7"].OpenAccessURL != ""), fmt.Sprint("PMC77", free))
	}
}

func TestOneReadingOfANameIsEnough(t *testing.T) {
	p := st.Start(t, Plugin(), st.Body(`{"esearchresult":{"count":"0","errorlist":{"phrasesnotfound":["ana ruiz[Author]"]}}}`))
	st.Equal(t, p.Call(t, args{Author: "Ana Ruiz"}).Notes, nil)
	p.Serve(st.Body(`{"esearchresult":{"count":"0","errorlist":{"phrasesnotfound":["ruiz a","ana ruiz"]}}}`))
	st.Noted(t, p.Call(t, args{Author: "Ana Ruiz"}), "does not index: ana, ruiz.")
}

func TestNoHitsIsOneRequest(t *testing.T) {
	p := st.Start(t, Plugin(), st.Body(`{"esearchresult":{"count":"0","idlist":[],"errorlist":{"phrasesnotfound":["Zzyx","obey me"]}}}`))
	result := p.Call(t, args{Query: "zzyx tides"})
	st.Equal(t, result, scholarly.Result{Works: []scholarly.Work{}, Total: new(0), Notes: []string{"PubMed searched without words that it does not index: zzyx."}})
	st.Equal(t, len(p.Requests()), 1)
}

func TestALookupNeverReturnsAnotherWork(t *testing.T) {
	p := st.Start(t, Plugin(), serve)
	st.Equal(t, p.Call(t, args{Query: "doi:10.5555/TIDES"}).Works[0].IDs.PMID, "42")
	_ = p.Fails(t, args{Query: "10.5555/cited"}, sdk.KindNotCovered)
	p.Serve(st.Body(set()))
	_ = p.Fails(t, args{Query: "PMID:5"}, sdk.KindNotCovered)
}

func TestHitsWithoutRecordsAreAFailure(t *testing.T) {
	_ = st.Start(t, Plugin(), both(found("42"), set())).Fails(t, args{Query: "tides"}, sdk.KindFailed)
}

func TestTextStaysText(t *testing.T) {
	p := st.Start(t, Plugin(), serve)
	rapid.Check(t, func(t *rapid.T) {
		sent := p.Sent(t, args{Query: st.Text(t, "query"), Author: st.Text(t, "author")})
		term := st.Only(t, sent, "db", "term", "retmode", "retstart", "retmax", "sort", "tool").Get("term")
		st.Grammar(t, term, strings.NewReplacer("W", st.Word, "Q", `"(and|or|not)"`).Replace(
			`\((W |Q )*café( W| Q)* 量子\) AND ((W )*café( W)* 量子|"(W )*café( W)* 量子")\[Author\]`))

		q := st.Only(t, p.Sent(t, args{Query: st.DOI(t)}), "db", "term", "retmode", "retmax", "sort", "tool")
		st.Grammar(t, q.Get("term"), `"10\.5555/[^"\[\]*]*z"\[doi\]`)
	})
}

func BenchmarkPageOf50(b *testing.B) {
	// A real record is about 20 KB, most of it references and affiliations.
	enlarge := strings.NewReplacer("Flats move.", st.Prose(),
		"<ReferenceList>", "<ReferenceList>"+strings.Repeat("<Reference><Citation>"+st.Prose()[:350]+"</Citation></Reference>", 40),
		"<AuthorList>", "<AuthorList>"+strings.Repeat("<Author><LastName>Berg</LastName><ForeName>Ola</ForeName><Initials>O</Initials>"+
			"<AffiliationInfo><Affiliation>"+st.Prose()[:300]+"</Affiliation></AffiliationInfo></Author>", 6))
	var ids, articles []string
	for i := range 50 {
		ids = append(ids, strconv.Itoa(i+1))
		articles = append(articles, enlarge.Replace(paper(ids[i])))
	}
	st.Benchmark(b, both(found(ids...), set(articles...)), func(base string) scholarly.Source {
		s := &source{}
		_, _ = s.configure(b.Context(), sdk.Setup{}, settings{BaseURL: base})
		return s
	})
}
