package scholarly_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/caphost/caphost/sdk"
	"github.com/caphost/caphost/sdk/scholarly"
)

type (
	args = scholarly.Arguments
	work = scholarly.Work
)

// shelf pages through its works, and applies no filter.
type shelf struct {
	name  string
	works []work
}

func (s shelf) Name() string { return s.name }

func (s shelf) Search(_ context.Context, r scholarly.Request) (scholarly.Result, error) {
	window := r.Window(25)
	return window.Result(s.works[window.Offset:], len(s.works))
}

func (s shelf) Lookup(_ context.Context, r scholarly.Request) (scholarly.Result, error) {
	return scholarly.Result{Works: slices.DeleteFunc(slices.Clone(s.works), func(w work) bool { return !r.ID.Names(w) })}, nil
}

func ExampleCall() {
	library := shelf{"library", []work{{
		Title: "Tides &amp; <i>Arenicola</i>", Authors: []string{"Ána Ruiz", "Sea and Shore Group"}, Published: "2021-3",
		Type: scholarly.TypeArticle, Venue: "Flats", Pages: "3-9", DOI: "https://doi.org/10.5555/T_1",
	}}}
	result, _ := scholarly.Call(context.Background(), library, scholarly.Arguments{Query: "doi:10.5555/t_1", BibTeX: true})
	fmt.Println(result.Works[0].BibTeX)
	// Output:
	// @article{ruiz2021tides,
	//   author = {{\'{A}}na Ruiz and {Sea and Shore Group}},
	//   title = {{Tides \& Arenicola}},
	//   journal = {Flats},
	//   year = {2021},
	//   pages = {3--9},
	//   doi = {10.5555/t_1},
	//   url = {https://doi.org/10.5555/t_1}
	// }
}

func call(t rapid.TB, s shelf, a args) scholarly.Result {
	t.Helper()
	result, err := scholarly.Call(context.Background(), s, a)
	if err != nil {
		t.Fatalf("%+v: %v", a, err)
	}
	return result
}

func refused(t *testing.T, s shelf, a args, kind sdk.Kind, field string) {
	t.Helper()
	_, err := scholarly.Call(t.Context(), s, a)
	if e, ok := errors.AsType[*sdk.Error](err); !ok || e.Kind != kind || e.Field != field {
		t.Errorf("%+v: got %#v, want %s for %q", a, err, kind, field)
	}
}

func TestBadArgumentsNameTheirField(t *testing.T) {
	refused(t, shelf{}, args{Query: " \n"}, sdk.KindInvalidArgument, "query")
	refused(t, shelf{}, args{Query: "*?"}, sdk.KindInvalidArgument, "query")
	refused(t, shelf{}, args{Author: "--"}, sdk.KindInvalidArgument, "author")
	refused(t, shelf{}, args{Query: "x", YearFrom: 2021, YearTo: 2020}, sdk.KindInvalidArgument, "year_to")
	refused(t, shelf{}, args{Query: "10.5555/absent"}, sdk.KindNotCovered, "")
}

func TestACursorBelongsToItsQueryAndProvider(t *testing.T) {
	s := shelf{"a", slices.Repeat([]work{{Title: "x"}}, 40)}
	cursor := call(t, s, args{Query: "café tides"}).NextCursor
	last := call(t, s, args{Query: " cafe\u0301  tides", Cursor: cursor + "\n", Limit: 50, BibTeX: true})
	if len(last.Works) != 15 || last.NextCursor != "" || !strings.Contains(fmt.Sprint(last.Notes), "first 25") {
		t.Errorf("at the source's depth: %d works, %q, %q", len(last.Works), last.NextCursor, last.Notes)
	}
	for _, a := range []args{
		{Query: "waves", Cursor: cursor}, {Query: "café tides", YearTo: 2020, Cursor: cursor}, {Query: "café tides", Sort: scholarly.SortNewest, Cursor: cursor},
		{Query: "café tides", Cursor: cursor[:len(cursor)-1]}, {Query: "café tides", Cursor: cursor[:8]},
	} {
		refused(t, s, a, sdk.KindInvalidArgument, "cursor")
	}
	refused(t, shelf{name: "b"}, args{Query: "café tides", Cursor: cursor}, sdk.KindNotCovered, "")
	refused(t, s, args{Query: "café tides", Cursor: "page=2"}, sdk.KindNotCovered, "")
}

func TestNoWorkOutsideTheFiltersIsReturned(t *testing.T) {
	crowd := append(slices.Repeat([]string{"Ola Berg"}, 30), "Ana Ruiz")
	s := shelf{"a", []work{
		{Title: "old", Year: 1990, Authors: []string{"Luis Ruiz"}, DOI: "10.5555/old"},
		{Title: "undated", Authors: crowd},
		{Title: "free", Published: "2020-12-31", OpenAccessURL: "https://example.org/a"},
	}}
	for a, want := range map[args]string{
		{Query: "x"}: "old undated free", {Query: "x", YearFrom: 2020}: "free", {Query: "x", YearTo: 2019}: "old", {Query: "x", OpenAccess: true}: "free",
		{Author: "Ana Ruiz"}: "undated", {Query: "10.5555/old", YearFrom: 2000}: "",
	} {
		var titles []string
		result := call(t, s, a)
		for _, w := range result.Works {
			titles = append(titles, w.Title)
		}
		if got := strings.Join(titles, " "); got != want || (len(titles) < 3) != (result.Notes != nil) {
			t.Errorf("%+v: got %q with the notes %q, want %q", a, got, result.Notes, want)
		}
	}
}

func TestAbstractsAndAuthorsAreCutToFit(t *testing.T) {
	for _, sentence := range []string{"Tides move the flats. ", "潮汐推动滩涂。"} {
		abstract := strings.TrimSpace(strings.Repeat(sentence, 80))
		s := shelf{"a", slices.Repeat([]work{{
			Title: strings.Repeat(sentence, 6), Authors: slices.Repeat([]string{"Marianne Ruiz-Bergström"}, 300), Abstract: abstract, DOI: "10.5555/a",
		}}, 20)}
		page := call(t, s, args{Query: "x"})
		if encoded, _ := json.Marshal(page); len(page.Works) != 10 || len(encoded) > 7600 || !strings.HasSuffix(page.Works[0].Abstract, "…") || page.Notes == nil {
			t.Errorf("ten works take %d bytes: %+v", len(encoded), page.Works[0])
		}
		for mode, want := range map[scholarly.Abstracts]string{scholarly.AbstractsFull: abstract, scholarly.AbstractsNone: ""} {
			if w := call(t, s, args{Query: "x", Abstracts: mode}).Works[0]; w.Abstract != want || len(w.Authors) != 20 || w.AuthorCount != 300 {
				t.Errorf("%s: got %+v", mode, w)
			}
		}
	}
}

// outsideBraces removes every group from text, as BibTeX counts them.
func outsideBraces(t *rapid.T, text string) string {
	var out strings.Builder
	depth := 0
	for _, r := range text {
		switch {
		case r == '{':
			depth++
		case r == '}' && depth > 0:
			if depth--; depth == 0 {
				out.WriteByte('G')
			}
		case depth == 0:
			out.WriteRune(r)
		}
	}
	if depth != 0 || strings.Contains(out.String(), "}") {
		t.Fatalf("unbalanced braces in %q", text)
	}
	return out.String()
}

func TestBibTeXStaysValid(t *testing.T) {
	pieces := []string{"&", "%", "{", "}", `\`, "$", "#", "_", "~", "^", `"`, "@", ",", " and ", " AND ", " Jr.", " ", "\n", "Ruiz", "Ána", "宮本", "Д"}
	text := rapid.Map(rapid.SliceOfN(rapid.SampledFrom(pieces), 1, 8), func(p []string) string { return strings.Join(p, "") })
	shape := regexp.MustCompile(`^@[a-z]+\{([a-z0-9-]+)((?s).*)\n\}$`)
	fields := regexp.MustCompile(`^(,\n  [a-z]+ = G)+$`)
	escapes := regexp.MustCompile(`\\[&%$#_]|\\text[a-z]+\{\}|\$[^$]+\$|\\["^~][A-Za-z]`)
	rapid.Check(t, func(t *rapid.T) {
		w := work{
			Title: text.Draw(t, "title"), Venue: text.Draw(t, "venue"), Pages: text.Draw(t, "pages"), Type: scholarly.TypeArticle,
			Authors: rapid.SliceOfN(text, 0, 3).Draw(t, "authors"), DOI: "10.5555/a" + text.Draw(t, "doi"), IDs: scholarly.IDs{PMID: "1"},
		}
		works := call(t, shelf{"a", []work{w, w}}, args{Query: "x", BibTeX: true}).Works
		entry := works[0].BibTeX
		m := shape.FindStringSubmatch(entry)
		if m == nil || !fields.MatchString(outsideBraces(t, m[2])) || strings.Contains(works[1].BibTeX, "{"+m[1]+",") {
			t.Fatalf("malformed, or its key is used twice:\n%s", entry)
		}
		for line := range strings.SplitSeq(m[2][2:], ",\n") {
			name, value, _ := strings.Cut(strings.TrimSpace(line), " = ")
			if name != "doi" && name != "url" && strings.ContainsAny(escapes.ReplaceAllString(value, ""), `&%$#_~^\`) {
				t.Fatalf("TeX would trip over %s", line)
			}
			if name != "author" {
				continue
			}
			names := strings.Split(strings.ToLower(outsideBraces(t, value[1:len(value)-1])), " and ")
			if len(names) != len(works[0].Authors) || slices.ContainsFunc(names, func(n string) bool { return strings.Count(n, ",") > 2 || strings.HasSuffix(n, ",") }) {
				t.Fatalf("%q became %s", works[0].Authors, line)
			}
		}
	})
}
