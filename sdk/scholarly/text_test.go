package scholarly

import (
	"cmp"
	"regexp"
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
		"the mean <p> and <b>, a <title> element, <i>this</i>":        "the mean <p> and <b>, a <title> element, this",
		"<p>One.<p>Two": "One. Two",
		"2<sup>n</sup> (a+b)<sup>2</sup> 21<sup>st</sup> 10<sub>2</sub>": "2^n (a+b)^2 21st 10_2",
		"1\u20641/2":                 "1 1/2",
		"<![CDATA[kept]]>":           "kept",
		"a <tex-math>x^2</tex-math>": "a x^2",
		"a <tex-math>\\pi r</tex-math><mml:math>\n <mml:mi>π</mml:mi>\n <mml:mi>r</mml:mi></mml:math> b": "a πr b",
	} {
		if got := plain(raw); got != want {
			t.Errorf("%q: got %q, want %q", raw, got, want)
		}
	}
}

func TestMathMLKeepsItsMeaning(t *testing.T) {
	expand := regexp.MustCompile(`([ino]):(\S+)`)
	for short, want := range map[string]string{
		"<msup> n:10 n:5 </msup>":                                           "10^5",
		"n:3 o:× <msup> n:10 <mrow> o:− n:4 </mrow></msup>":                 "3×10^−4",
		"<msup> i:e <mrow> i:x o:+ n:1 </mrow></msup> i:y":                  "e^(x+1) y",
		"n:1 <mfrac> n:1 n:2 </mfrac>":                                      "1 1/2",
		"<mfrac> n:1 n:2 </mfrac><msqrt> n:3 </msqrt>":                      "(1/2)√3",
		"<mfrac> n:1 n:2 </mfrac> o:&#x2062; <msqrt> n:3 </msqrt>":          "(1/2)√3",
		"<mfrac> n:1 n:2 </mfrac> o:&InvisibleTimes; i:&#x3B1;":             "(1/2)α",
		"<msup> i:&alpha; n:2 </msup> i:&beta;":                             "α^2 β",
		"<mfrac> n:1 n:2 </mfrac> i:x":                                      "(1/2)x",
		"<mfrac><mrow> i:a o:+ i:b </mrow><mrow> n:2 i:c </mrow></mfrac>":   "(a+b)/(2c)",
		"<msqrt> i:x o:+ n:1 </msqrt> o:= <mroot> n:8 n:3 </mroot>":         "√(x+1)=8^(1/3)",
		"<msubsup> i:x n:1 n:2 </msubsup>":                                  "x_1^2",
		"<mmultiscripts> i:C <mprescripts/><none/> n:14 </mmultiscripts>":   "^14C",
		`i:f <mfenced open="[" close="]"> n:1 n:2 </mfenced>`:               "f[1,2]",
		"<semantics> i:x <annotation>x</annotation></semantics> o:&lt; n:2": "x<2",
	} {
		if got := plain("<math>" + expand.ReplaceAllString(short, "<m$1>$2</m$1>") + "</math>"); got != want {
			t.Errorf("%s: got %q, want %q", short, got, want)
		}
	}
	if got := plain("<math>" + strings.Repeat("<mrow>", 20_000) + "x" + strings.Repeat("</mrow>", 20_000) + "</math>"); got != "x" {
		t.Errorf("deep nesting gives %.40q", got)
	}
}

func TestAnyMarkupGivesCollapsedText(t *testing.T) {
	pieces := []string{"<h4>", "</h4>", "<sup>", "</sup>", "<mml:math>", "</mml:math>", "<annotation>", "<p/>", "&lt;", "&", "<", ">", " ", "\n", "1", "é", "\xff", "Abstract"}
	rapid.Check(t, func(t *rapid.T) {
		got := plain(strings.Join(rapid.SliceOf(rapid.SampledFrom(pieces)).Draw(t, "pieces"), ""))
		if !utf8.ValidString(got) || got != strings.Join(strings.Fields(got), " ") || strings.Contains(got, "</h4>") {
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
	s2 := strings.Repeat("0a", 20)
	arXiv := func(id string) ID { return ID{DOI: "10.48550/arxiv." + id, ArXiv: id} }
	for want, queries := range map[ID][]string{
		{DOI: "10.1000/ab(1)<2>"}: {"10.1000/AB(1)<2>", "DOI: 10.1000/ab(1)<2>.", "https://doi.org/10.1000/ab%281%29%3C2%3E", "dx.doi.org/10.1000%2Fab(1)<2>"},
		{DOI: "10.1000/50%25"}:    {"10.1000/50%25"},
		arXiv("1706.03762"):       {"1706.03762", "arXiv:1706.03762v5", "https://arxiv.org/pdf/1706.03762v1.pdf", "arxiv.org/abs/1706.03762?context=cs", "10.48550/arXiv.1706.03762"},
		arXiv("math/0309136"):     {"math/0309136", "arXiv:math.GT/0309136v2"},
		{PMID: "123"}:             {"PMID:123", "pmid 123", "PMID: 0123", "https://pubmed.ncbi.nlm.nih.gov/123/", "www.ncbi.nlm.nih.gov/pubmed/123"},
		{PMCID: "PMC77"}:          {"PMC77", "pmcid: 77", "PMCID:PMC77", "https://pmc.ncbi.nlm.nih.gov/articles/PMC77/", "www.ncbi.nlm.nih.gov/pmc/articles/PMC77/pdf/a.pdf"},
		{OpenAlex: "W12345"}:      {"W12345", "openalex:w12345", "https://openalex.org/W12345", "https://api.openalex.org/works/W12345"},
		{S2: s2}:                  {s2, "https://www.semanticscholar.org/paper/" + s2, "semanticscholar.org/paper/On-Tides-Ruiz/" + s2},
		{}:                        {"123", "W51", "PMC", "2024.99999", "10.5/3", "10.1000/..", "about 10.1000/ab", "10.1000/ab and tides", "pmid", "https://example.org/10.1000/ab"},
	} {
		for _, query := range queries {
			if got := parseID(query); got != want || parseID(got.String()) != want {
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
		{"Van Dijk", "Jan van Dijk|van Dijk JA", "Vera Dijk"},
		{"García Márquez", "Gabriel García Márquez|G. Márquez", "Ana Márquez"},
		{"smith ja", "Jane Smith", "Ann Smith"},
		{"O'Neill", "Ann O’Neill", "Ann Neill"},
		{"Martin King Jr.", "Martin L. King", "Martin Jr"},
		{"宮本武", "宮本 武|武 宮本", "宮本 健"},
		{"Tide Study Group", "The Tide Study Group", "Wave Study Group"},
	} {
		for want, authors := range map[bool]string{true: c.yes, false: c.no} {
			for author := range strings.SplitSeq(authors, "|") {
				if readings(c.asked).matches(author) != want {
					t.Errorf("%q matching %q is not %v", c.asked, author, want)
				}
			}
		}
	}
}

func TestEachReadingOfAnAuthorIsAskedFor(t *testing.T) {
	for asked, want := range map[string]string{
		"Example JA": "Example; example j", "FOX JA": "FOX; fox j", "J. Smith": "Smith; smith j", "J.A.Smith": "Smith; smith j",
		"Smith, Jane A.": "Jane Smith; smith j", "Jane A. Smith": "Jane Smith; smith j", "smith ja": "smith; ja s|smith ja|smith j",
		"Van Dijk": "Van Dijk; van dijk", "Van Dijk JA": "Van Dijk; van dijk j", "De La Cruz": "De La Cruz; de la cruz",
		"Jan van der Berg": "Jan van der Berg; van der berg j|jan van der berg", "Di Maio": "Di Maio; maio d|di maio",
		"García Márquez": "García Márquez; márquez g|garcía márquez", "G. García Márquez": "García Márquez; márquez g|garcía márquez g",
		"Gabriel García Márquez": "Gabriel García Márquez; márquez g|garcía márquez g",
		"Wei LI":                 "Wei; wei l|li w", "Wang Wei": "Wang Wei; wei w|wang wei|wang w", "Tide Study Group": "Tide Study Group; tide study group",
	} {
		r := Request{Arguments: Arguments{Author: asked}}
		spelled, notes := r.SpelledAuthor()
		if got := spelled + "; " + strings.Join(r.IndexedAuthors(), "|"); got != want || (notes == nil) != (spelled == asked) {
			t.Errorf("%q: got %q and the notes %q, want %q", asked, got, notes, want)
		}
	}
}

func TestATitleKeepsOnlyTheTeXThatIsSafe(t *testing.T) {
	for title, want := range map[string]string{
		`An $O(n^2)$ bound for $\alpha$-trees`: "", `Schr\"odinger, {\it in situ} \& $\mathbb{Z}_2\left(\frac12\right)$`: "",
		`$$x_1$$ and \(y\) in $\{0\}$`: `$x_1$ and $y$ in $\lbrace 0\rbrace $`,
		"From $5 to $10, or $5-$6":     `From \$5 to \$10, or \$5-\$6`,
		`$\input{x}$`:                  `\$\textbackslash{}input\textbraceleft{}x\textbraceright{}\$`,
		`$a^b^c$`:                      `\$a\textasciicircum{}b\textasciicircum{}c\$`,
		"TNF-α ≥ 5%":                   `TNF-$\alpha$ $\geq$ 5\%`, "Θάλασσα": "",
	} {
		if got := keepTeX(title); got != cmp.Or(want, title) {
			t.Errorf("%s: got %s", title, got)
		}
	}
}

func TestNamesAreWrittenSoThatBibTeXAndLaTeXCanReadThem(t *testing.T) {
	for name, want := range map[string]string{
		"Ana Ruiz García":   "Ana Ruiz García",
		"Émile Álvarez Jr.": `{\'{A}}lvarez, Jr., {\'{E}}mile`,
		"Jan-Øve Đurić":     `Jan-{\O}ve {\relax Đ}urić`,
		"Việt Nguyễn":       `Vi{\d{\^{e}}}t Nguy{\~{\^{e}}}n`,
		"Ḥasan Saʿd":        `{\d{H}}asan Sa‘d`,
		"Иван Петров":       "Иван Петров",
	} {
		if got := wholeName(name); got != want {
			t.Errorf("%s: got %s, want %s", name, got, want)
		}
	}
}

func TestOnlyARangeOfPagesGetsADash(t *testing.T) {
	for pages, want := range map[string]string{
		"3-9": "3--9", "1143-9": "1143--9", "S12–S14,20-21": "S12--S14, 20--21", "xi-xiv": "xi--xiv", "e5-e7": "e5--e7", "12-19.e3": "12--19.e3",
		"026002-1": "026002-1", "JCO-20-01234": "JCO-20-01234", "2020-0123": "2020-0123", "14-1-14-9": "14-1-14-9",
	} {
		if got := pageRanges(Work{Pages: pages}); got != want {
			t.Errorf("%s: got %s, want %s", pages, got, want)
		}
	}
}
