package allsources

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"pgregory.net/rapid"

	st "github.com/caphost/caphost/plugins/internal/sourcetest"
	"github.com/caphost/caphost/sdk"
	"github.com/caphost/caphost/sdk/scholarly"
	"github.com/caphost/caphost/sdk/sdktest"
)

type (
	args = scholarly.Arguments
	work = scholarly.Work
	ids  = scholarly.IDs
)

// shelf is a source that pages through a fixed list.
type shelf struct {
	name  string
	works []work
	err   error
	calls atomic.Int64
}

func (s *shelf) Name() string { return s.name }

func (s *shelf) Search(ctx context.Context, r scholarly.Request) (scholarly.Result, error) {
	s.calls.Add(1)
	if r.Query == "neverending" {
		<-ctx.Done()
		return scholarly.Result{}, &sdk.Error{Kind: sdk.KindTimeout}
	}
	if s.err != nil {
		return scholarly.Result{}, s.err
	}
	window := r.Window(1000)
	return window.Result(s.works[window.Offset:], len(s.works))
}

func (s *shelf) Lookup(ctx context.Context, r scholarly.Request) (scholarly.Result, error) {
	return s.Search(ctx, r)
}

func over(shelves ...*shelf) *source {
	var names []string
	for _, s := range shelves {
		names = append(names, s.name)
	}
	return &source{
		name:     "all",
		siblings: func(context.Context, string) []string { return names },
		call: func(ctx context.Context, _, provider string, a args) (scholarly.Result, error) {
			return scholarly.Call(ctx, shelves[slices.Index(names, provider)], a)
		},
	}
}

func call(t st.T, s *source, a args) scholarly.Result {
	t.Helper()
	result, err := scholarly.Call(context.Background(), s, a)
	if err != nil {
		t.Fatalf("%v", err)
	}
	return result
}

func titled(titles ...string) (works []work) {
	for _, title := range titles {
		works = append(works, work{Title: title, DOI: "10.5555/" + title})
	}
	return works
}

func titles(result scholarly.Result) (out []string) {
	for _, w := range result.Works {
		out = append(out, w.Title)
	}
	return out
}

func TestConforms(t *testing.T) {
	sibling := func(s *shelf) sdktest.Option {
		return sdktest.Sibling(scholarly.Capability, s.name, func(ctx context.Context, a args) (scholarly.Result, error) {
			return scholarly.Call(ctx, s, a)
		})
	}
	citing := sdktest.Sibling(scholarly.CitationsCapability, "a", func(context.Context, scholarly.CitationArguments) (scholarly.Result, error) {
		return scholarly.Result{Works: titled("x")}, nil
	})
	sdktest.Check(t, Plugin(), citing, sibling(&shelf{name: "a", works: titled("x")}), sibling(&shelf{name: "b", err: sdk.NotCovered("no")}),
		sdktest.Slow(scholarly.Capability, args{Query: "neverending"}))
}

func TestEachFieldComesFromTheBestRecordThatHasIt(t *testing.T) {
	result := call(t, over(
		&shelf{name: "a", works: []work{{
			Title: "Tides (draft)", Type: "preprint", Year: 2020, DOI: "10.48550/arxiv.2001.00001", OpenAccessURL: "https://example.org/a.pdf", Retracted: new(false),
		}}},
		&shelf{name: "b", works: []work{{Title: "Tides.", Authors: []string{"Ána de Ruiz"}, Published: "2021-03", Citations: new(4), IDs: ids{PMID: "42"}}}},
		&shelf{name: "c", works: []work{{
			Title: "TIDES", Authors: []string{"Ruiz A"}, Published: "2021-03-04", DOI: "10.5555/t", IDs: ids{ArXiv: "2001.00001"},
			Abstract: "Flats move.", Citations: new(9), Retracted: new(true),
		}}},
	), args{Query: "tides"})
	st.Equal(t, result.Works, []work{{
		Title: "Tides.", Authors: []string{"Ána de Ruiz"}, AuthorCount: 1, Year: 2021, Published: "2021-03-04", DOI: "10.5555/t",
		IDs: ids{ArXiv: "2001.00001", PMID: "42"}, URL: "https://doi.org/10.5555/t", OpenAccessURL: "https://example.org/a.pdf",
		Abstract: "Flats move.", Citations: new(9), Retracted: new(true), Sources: []string{"b", "c", "a"},
	}})
}

func TestAMergeTakesNoPlaceholderDateInEitherOrder(t *testing.T) {
	for _, c := range [][3]string{
		{"2023-01-01", "2023-12-08", "2023-12-08"}, {"2023-01-01", "2023", "2023"}, {"2023-05-01", "2023-05", "2023-05"},
		{"2023-05-01", "2023-05-17", "2023-05-17"}, {"2023", "2023-05-17", "2023-05-17"}, {"2023-01-01", "2023-01-01", "2023-01-01"},
	} {
		a, b := &shelf{name: "a", works: []work{{Title: "x", DOI: "10.5555/x", Published: c[0]}}}, &shelf{name: "b", works: []work{{Title: "x", DOI: "10.5555/x", Published: c[1]}}}
		st.Equal(t, call(t, over(a, b), args{Query: "x"}).Works[0].Published, c[2])
		st.Equal(t, call(t, over(b, a), args{Query: "x"}).Works[0].Published, c[2])
	}
}

func TestAPublishedWorkTakesNothingOfItsPreprintsPlace(t *testing.T) {
	published := work{Title: "x", Type: "conference-paper", Year: 2023, DOI: "10.5555/x", IDs: ids{ArXiv: "2301.00001"}}
	for _, preprint := range []work{
		{Title: "x", Type: "preprint", Venue: "Open Drafts", Volume: "9", Published: "2023-02-03", IDs: published.IDs, Withdrawn: true},
		{Title: "x", Type: "article", Venue: "arXiv (Cornell University)", Published: "2023-02-03", IDs: published.IDs},
	} {
		w := call(t, over(&shelf{name: "a", works: []work{preprint}}, &shelf{name: "b", works: []work{published}}), args{Query: "x", BibTeX: true}).Works[0]
		st.Equal(t, fmt.Sprint(w.Type, w.Venue, w.Volume, w.Published, w.Retracted), "conference-paper2023<nil>")
	}
}

func TestLikeTitlesStayApart(t *testing.T) {
	base := work{Title: "Tides in C, part I", Year: 2021, Authors: []string{"Ana Ruiz"}, DOI: "10.5555/a"}
	for name, other := range map[string]work{
		"another DOI":    {Title: base.Title, Year: 2021, Authors: base.Authors, DOI: "10.5555/b"},
		"another year":   {Title: base.Title, Year: 2022, Authors: base.Authors},
		"another author": {Title: base.Title, Year: 2021, Authors: []string{"Ana Berg"}},
		"no author":      {Title: base.Title, Year: 2021},
		"a sequel":       {Title: base.Title + "I", Year: 2021, Authors: base.Authors},
		"a symbol":       {Title: "Tides in C++, part I", Year: 2021, Authors: base.Authors},
	} {
		if result := call(t, over(&shelf{name: "a", works: []work{base}}, &shelf{name: "b", works: []work{other}}), args{Query: "tides"}); len(result.Works) != 2 {
			t.Errorf("%s: got %+v", name, result.Works)
		}
	}
}

func TestAWorkThatTheFiltersRefuseIsNotCalledUnknown(t *testing.T) {
	result := call(t, over(&shelf{name: "a", works: titled("x")}), args{Query: "10.5555/x", YearFrom: 2020})
	st.Equal(t, result.Works, []work{})
	st.Noted(t, result, "filters")
}

func TestAgreementOutranksOneFirstPlace(t *testing.T) {
	s := over(&shelf{name: "a", works: titled("p", "q", "both")}, &shelf{name: "b", works: titled("r", "both")})
	st.Equal(t, titles(call(t, s, args{Query: "tides"})), []string{"both", "p", "r", "q"})
}

func TestAPageIsInTheOrderAskedFor(t *testing.T) {
	s := over(
		&shelf{name: "a", works: []work{{Title: "unknown"}, {Title: "old", Year: 1990, Citations: new(50)}}},
		&shelf{name: "b", works: []work{{Title: "new", Year: 2024, Citations: new(0)}}})
	st.Equal(t, titles(call(t, s, args{Query: "tides", Sort: scholarly.SortNewest})), []string{"new", "old", "unknown"})
	st.Equal(t, titles(call(t, s, args{Query: "tides", Sort: scholarly.SortCitations})), []string{"old", "new", "unknown"})
}

func TestItFailsOnlyWhenAllDo(t *testing.T) {
	busy := func(wait time.Duration) error { return &sdk.Error{Kind: sdk.KindBusy, RetryAfter: wait} }
	declined := sdk.NotCovered("no")
	for _, c := range []struct {
		errs []error
		kind sdk.Kind
		wait time.Duration
	}{
		{nil, sdk.KindNotCovered, 0},
		{[]error{declined, declined}, sdk.KindNotCovered, 0},
		{[]error{busy(time.Hour), declined, busy(time.Minute)}, sdk.KindBusy, time.Minute},
		{[]error{busy(time.Hour), errors.New("down"), busy(time.Hour)}, sdk.KindFailed, 0},
	} {
		var shelves []*shelf
		for i, err := range c.errs {
			shelves = append(shelves, &shelf{name: strconv.Itoa(i), err: err})
		}
		_, err := scholarly.Call(t.Context(), over(shelves...), args{Query: "tides"})
		if e, ok := errors.AsType[*sdk.Error](err); !ok || e.Kind != c.kind || e.RetryAfter != c.wait {
			t.Errorf("%v: got %#v", c.errs, err)
		}
	}
}

func TestPagingNeitherRepeatsNorLoses(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var shelves []*shelf
		var want []string
		for i := range rapid.IntRange(1, 5).Draw(t, "sources") {
			s := &shelf{name: strconv.Itoa(i)}
			for _, n := range rapid.SliceOfNDistinct(rapid.IntRange(1, 60), 0, 40, rapid.ID).Draw(t, "works") {
				w := work{Title: fmt.Sprint("Tides ", n), Year: 2020, Authors: []string{"Ana Ruiz"}}
				switch rapid.IntRange(0, 2).Draw(t, "id") { // Sources know a work by different ids, or by none.
				case 1:
					w.DOI = fmt.Sprint("10.5555/", n)
				case 2:
					w.IDs.PMID = strconv.Itoa(n)
				}
				s.works, want = append(s.works, w), append(want, w.Title)
			}
			shelves = append(shelves, s)
		}
		var got []string
		a := args{Query: "tides"}
		for pages := int64(1); ; pages++ {
			a.Limit = rapid.IntRange(1, 12).Draw(t, "limit")
			for _, s := range shelves {
				if s.err = nil; pages > 1 && pages < 20 && rapid.IntRange(0, 5).Draw(t, "down") == 5 {
					s.err = errors.New("down")
				}
			}
			result, err := scholarly.Call(context.Background(), over(shelves...), a)
			if pages > 200 || shelves[0].calls.Load() > pages {
				t.Fatalf("%d calls in %d pages: %v", shelves[0].calls.Load(), pages, err)
			}
			if err != nil {
				continue
			}
			got = append(got, titles(result)...)
			if a.Cursor = result.NextCursor; a.Cursor == "" {
				break
			}
		}
		slices.Sort(got)
		slices.Sort(want)
		st.Equal(t, got, slices.Compact(want))
	})
}

func TestTheCursorStaysBounded(t *testing.T) {
	s := &shelf{name: "a"}
	for i := range 900 {
		s.works = append(s.works, work{Title: fmt.Sprint(i), Year: 2020, Authors: []string{"Ruiz"}, DOI: fmt.Sprint("10.5555/", i), IDs: ids{PMID: fmt.Sprint(i)}})
	}
	a := args{Query: "tides", Limit: 50}
	for range maxWorks/a.Limit - 1 {
		a.Cursor = call(t, over(s), a).NextCursor
	}
	last := call(t, over(s), a)
	st.Noted(t, last, "ends after 500")
	if last.NextCursor != "" || len(a.Cursor) > 12<<10 {
		t.Errorf("cursors of %d and %d bytes", len(a.Cursor), len(last.NextCursor))
	}
}

func TestAMadeUpPositionAsksEachSiblingAtMostOnce(t *testing.T) {
	twice := position{places: []place{{source: "a"}, {source: "a"}, {source: "stranger"}}, returned: [][]key{{{1}, {2}}}}.encode()
	rapid.Check(t, func(t *rapid.T) {
		cursor := twice[:rapid.IntRange(1, len(twice)).Draw(t, "kept")] + string(rapid.SliceOfN(rapid.Byte(), 0, 4).Draw(t, "added"))
		if p, _ := resume(cursor, []string{"a"}); len(p.places) > 1 {
			t.Fatalf("it would ask %+v", p.places)
		}
	})
}
