package scholarly

import (
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"
)

func TestMarkupBecomesPlainText(t *testing.T) {
	for raw, want := range map[string]string{
		" two\r\n\twords\u00a0here\x00 ":                              "two words here",
		"<i>E. coli</i> &amp;amp; &lt;b&gt;friends&lt;/b&gt; &#x3b1;": "E. coli & friends α",
		"p<0.05 and q>1, R&D, &notation; &para":                       "p<0.05 and q>1, R&D, &notation; &para",
		"if a<b and c>d, List<T>":                                     "if a<b and c>d, List<T>",
		"H\n  <sub>2</sub>O, Ca<sup>2+</sup>, 10<sup>-3</sup>":        "H2O, Ca2+, 10^-3",
		`<p class="x">One.</p><p>Two<br/>three.</p>`:                  "One. Two three.",
		"<h4>Aim</h4>See.<h4>Result:</h4>Saw.":                        "Aim: See. Result: Saw.",
		"<jats:title>ABSTRACT</jats:title><jats:title />Text":         "Text",
		"<![CDATA[kept]]>":                                            "kept",
		"a <tex-math>x^2</tex-math>":                                  "a x^2",
		"a <tex-math>\\pi r</tex-math><mml:math>\n <mml:mi>π</mml:mi>\n <mml:mi>r</mml:mi></mml:math> b": "a πr b",
	} {
		if got := plain(raw); got != want {
			t.Errorf("%q: got %q, want %q", raw, got, want)
		}
	}
}

func TestAnyMarkupGivesCollapsedText(t *testing.T) {
	pieces := []string{"<h4>", "</h4>", "<sup>", "</sup>", "<mml:math>", "</mml:math>", "<annotation>", "<p/>", "&lt;", "&", "<", ">", " ", "\n", "1", "é", "\xff", "Abstract"}
	rapid.Check(t, func(t *rapid.T) {
		got := plain(strings.Join(rapid.SliceOf(rapid.SampledFrom(pieces)).Draw(t, "pieces"), ""))
		if !utf8.ValidString(got) || got != strings.Join(strings.Fields(got), " ") || strings.Contains(got, "<h4>") {
			t.Fatalf("got %q", got)
		}
		size := rapid.IntRange(0, 20).Draw(t, "size")
		if short := snippet(got, size); !utf8.ValidString(short) || len(short) > size+len("…") || !strings.HasPrefix(got, strings.TrimSuffix(short, "…")) {
			t.Fatalf("the snippet of %q is %q", got, short)
		}
	})
}

func TestWordsKeepWhatIsInsideAWord(t *testing.T) {
	words, notes := Words("COVID-19 AND (Crohn’s) -p.E13Q, हिन्दी")
	if got := strings.Join(words, "|"); got != "covid-19|and|crohn's|p.e13q|हिन्दी" || notes != nil {
		t.Errorf("got %q, %q", got, notes)
	}
	if _, notes := Words("C++"); len(notes) != 1 {
		t.Errorf("losing the pluses gives the notes %q", notes)
	}
}

func TestIDsAreRecognisedAsPeoplePasteThem(t *testing.T) {
	arXiv := func(id string) ID { return ID{DOI: "10.48550/arxiv." + id, ArXiv: id} }
	for want, queries := range map[ID][]string{
		{DOI: "10.1000/ab(1)<2>"}: {"10.1000/AB(1)<2>", "DOI: 10.1000/ab(1)<2>.", "https://doi.org/10.1000/ab%281%29%3C2%3E", "dx.doi.org/10.1000%2Fab(1)<2>"},
		{DOI: "10.1000/50%25"}:    {"10.1000/50%25"},
		arXiv("1706.03762"):       {"1706.03762", "arXiv:1706.03762v5", "https://arxiv.org/pdf/1706.03762v1.pdf", "arxiv.org/abs/1706.03762?context=cs", "10.48550/arXiv.1706.03762"},
		arXiv("math/0309136"):     {"math/0309136", "arXiv:math.GT/0309136v2"},
		{PMID: "123"}:             {"PMID:123", "pmid 123", "PMID: 0123", "https://pubmed.ncbi.nlm.nih.gov/123/", "www.ncbi.nlm.nih.gov/pubmed/123"},
		{}:                        {"123", "2024.99999", "10.5/3", "10.1000/..", "about 10.1000/ab", "10.1000/ab and tides", "pmid", "https://example.org/10.1000/ab"},
	} {
		for _, query := range queries {
			if got := parseID(query); got != want {
				t.Errorf("%q: got %+v, want %+v", query, got, want)
			}
		}
	}
}

func TestDatesAreAsPreciseAsTheyAreReal(t *testing.T) {
	for raw, want := range map[string]string{
		"2020-3-4": "2020-03-04", "2020-03-04T23:00:00Z": "2020-03-04", "2021-2-30": "2021-02", "2020--": "2020", "2020-21": "2020", "0": "", "": "", "soon": "",
	} {
		if got, _ := cleanDate(raw); got != want {
			t.Errorf("%q: got %q, want %q", raw, got, want)
		}
	}
}

func TestAuthorsMatchAcrossSpellings(t *testing.T) {
	for _, c := range []struct{ asked, yes, no string }{
		{"Smith", "Jane Smith|SMITH JA|Ann Smith-Jones", "Jane Smithson|Goldsmith"},
		{"Jane Smith", "Jane A. Smith|J. Smith|Smith JA|Smith, Jane|M. Jane Smith", "John Smith|Jane S. Doe|Smith|A. Smith"},
		{"Smith J", "Jane Smith|J.-P. Smith", "Alan J. Smith"},
		{"smith, j.", "John Smith", "Ann Smith"},
		{"Lukasz Muller", "Łukasz Müller", "Lukas Müller"},
		{"Meng-Hao Guo", "Menghao Guo|Meng Hao Guo|Guo Meng-Hao|M. Guo", "Meng Guo"},
		{"Wei LI", "Wei Li", "Wei Zhang"},
		{"Jan van der Berg", "J. Van Der Berg|Jan Vanderberg", "Jan Berg"},
		{"O'Neill", "Ann O’Neill", "Ann Neill"},
		{"Martin King Jr.", "Martin L. King", "Martin Jr"},
		{"宮本武", "宮本 武|武 宮本", "宮本 健"},
		{"Tide Study Group", "The Tide Study Group", "Wave Study Group"},
	} {
		for want, authors := range map[bool]string{true: c.yes, false: c.no} {
			for author := range strings.SplitSeq(authors, "|") {
				if ParseName(c.asked).matches(author) != want {
					t.Errorf("%q matching %q is not %v", c.asked, author, want)
				}
			}
		}
	}
}
