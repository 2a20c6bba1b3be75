package verify

import (
	"errors"
	"strings"
	"testing"

	"pgregory.net/rapid"

	st "github.com/caphost/caphost/plugins/internal/sourcetest"
	"github.com/caphost/caphost/sdk"
)

const file = `% Kept by ana@example.org
% @article{old, title = {Commented out}}
Write to ana@example.org about this file.
@String{ flats = "the flats" }
@preamble{"\newcommand{\x}{(y)}"}
@Comment{jabref-meta: databaseType:bibtex;}

@ARTICLE{pena:2020/a,
  Author = {de la Pe{\~n}a, {\'A}na AND King, Jr., Martin and
            {Sea and Shore, Inc.} and others},
  TITLE = "Tides \& {"}waves{"} on " # flats,  % a remark
  month = jan, year = 2020,
  doi = {10.5555/a\_b},
}
@online(berg, author = "M\"uller, J.", title = {\emph{Mud} at 100\%}, subtitle = {noon}, date = {2019-03-04}, url = {https://arxiv.org/abs/1901.00001v2})
@article{scholar, title={Waves}, journal={arXiv preprint arXiv:1901.00002}, year={in press}}
@misc{, url = {https://example.org/a%20b}}
`

func TestAFileIsReadHoweverItWasSaved(t *testing.T) {
	for _, text := range []string{file, "\uFEFF" + strings.ReplaceAll(file, "\n", "\r\n"), "```bibtex\n" + strings.ReplaceAll(file, "\n", "\r") + "```"} {
		got, err := readBibTeX(text)
		st.Equal(t, err, nil)
		st.Equal(t, got, []Reference{
			{`Tides & "waves" on the flats`, []string{"de la Peña, Ána", "King, Martin", "Sea and Shore, Inc.", "others"}, 2020, "10.5555/a_b", "pena:2020/a"},
			{"Mud at 100%: noon", []string{"Müller, J."}, 2019, "arXiv:1901.00001", "berg"},
			{Title: "Waves", ID: "arXiv:1901.00002", key: "scholar"},
			{},
		})
	}
}

func TestBadInputNamesItsCause(t *testing.T) {
	doubling := `@string{a = "0123456789"}` + strings.Repeat(`@string{a = a # a}`, 40)
	for want, a := range map[string]Arguments{
		"references must have a reference":            {BibTeX: " \n"},
		"references[1] must have a title or an id":    {References: []Reference{{ID: "1"}, {Title: "?", Year: 2020}}},
		"bibtex cannot be sent together":              {BibTeX: file, References: []Reference{{ID: "1"}}},
		"bibtex has no entry":                         {BibTeX: "Ruiz, A. (2020). Tides."},
		"bibtex has more than 10 entries":             {BibTeX: strings.Repeat("@misc{a, title={x}}", 11)},
		"line 2 has a brace or a quotation mark that": {BibTeX: "\n@misc{a, title={x {y}"},
		"line 1 is not closed":                        {BibTeX: "@misc{a, title={x},\n@misc{b, title={y}}"},
		`has no = after "title"`:                      {BibTeX: "@misc{a, title {x}}"},
		"expand to too much":                          {BibTeX: doubling},
	} {
		_, err := a.references()
		if e, ok := errors.AsType[*sdk.Error](err); !ok || e.Kind != sdk.KindInvalidArgument || !strings.Contains(e.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestAnyShuffleOfAFileIsReadOrRefused(t *testing.T) {
	pieces := []string{"@misc", "@string", "@", "{", "}", "(", ")", `"`, "#", "%", ",", "=", "\n", " ", "title", "author", " and ", `\`, `\'`, "é"}
	rapid.Check(t, func(t *rapid.T) {
		references, err := readBibTeX("@misc{" + strings.Join(rapid.SliceOf(rapid.SampledFrom(pieces)).Draw(t, "pieces"), ""))
		st.Equal(t, references == nil, err != nil)
		for _, ref := range references {
			st.Equal(t, check(t.Context(), ref, []*source{newSource("a", shelf(tides))}).Verdict != Verified, true)
		}
	})
}
