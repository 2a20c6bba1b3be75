package verify

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	st "github.com/caphost/caphost/plugins/internal/sourcetest"
	"github.com/caphost/caphost/sdk"
	"github.com/caphost/caphost/sdk/scholarly"
)

type work = scholarly.Work

var (
	tides = work{
		Title: "Spring tides move α-sediment across the flats: a survey of Ría Baja", Year: 2020, VolumeYear: 2021, DOI: "10.5555/tides",
		Authors: []string{"Ána de la Peña", "Jörg Müller", "Wei Zhang", "Tide Study Group"},
	}
	preprint  = work{Title: "Waves in C++", Authors: []string{"Ola Berg"}, Year: 2019, Type: "preprint", IDs: scholarly.IDs{ArXiv: "1901.00001"}}
	notice    = work{Title: "Retraction: Salt cures colds", Authors: []string{"Ola Berg"}, Year: 2011, DOI: "10.5555/notice"}
	retracted = work{Title: "RETRACTED: Salt cures colds", Authors: []string{"Ola Berg"}, Year: 2010, DOI: "10.5555/salt", Retracted: new(true)}
	editorial = work{Title: "Guest editorial", Authors: []string{"Ola Berg"}, Year: 2010}
)

// shelf answers any search with all its works.
func shelf(works ...work) searcher {
	return func(_ context.Context, _ string, a scholarly.Arguments) (scholarly.Result, error) {
		id := scholarly.ParseID(a.Query)
		if id == (scholarly.ID{}) {
			return scholarly.Result{Works: works}, nil
		}
		if i := slices.IndexFunc(works, id.Names); i >= 0 {
			return scholarly.Result{Works: works[i : i+1]}, nil
		}
		return scholarly.Result{}, sdk.NotCovered("no")
	}
}

// verify asks sources that are named a, b and so on.
func verify(ctx context.Context, t st.T, references []Reference, sources ...searcher) []Result {
	t.Helper()
	report, err := run(ctx, Arguments{References: references}, strings.Split("abcdef"[:len(sources)], ""),
		func(ctx context.Context, name string, a scholarly.Arguments) (scholarly.Result, error) {
			return sources[name[0]-'a'](ctx, name, a)
		})
	if err != nil {
		t.Fatalf("%v", err)
	}
	return report.Results
}

func summary(r Result) string {
	text := string(r.Verdict)
	for _, d := range r.Differences {
		text += " " + d.Field
	}
	return text
}

func TestVerdicts(t *testing.T) {
	const main = "Spring tides move α-sediment across the flats"
	by := func(names string) []string { return strings.Split(names, "; ") }
	for want, references := range map[string][]Reference{
		"verified": {
			{ID: "https://doi.org/10.5555/TIDES"}, {Title: main}, {Title: strings.ToUpper(tides.Title) + ".", Year: 2021},
			{Title: `Spring {T}ides move $\alpha$-sediment across the flats: a survey of R{\'\i}a Baja`, Authors: by(`de la Pe{\~n}a, {\'A}.; M\"uller, J.; others`)},
			{Title: main, Authors: by("Pena A; Mueller J; Zhang Wei; The Tide Study Group"), Year: 2020}, {Title: main, Authors: by("A. de la Peña et al.")},
			{Title: "Waves in C++", Year: 2020}, {Title: main, ID: "ISBN 978-0-00-000000-2"}, {Title: main, ID: "https://example.org/tides.pdf"},
			{Title: main, ID: "9780000000002"}, {Title: main, ID: "0-00-000006-X"}, {Title: main, ID: "0000000027"},
		},
		"verified title": {
			{Title: "Spring tides move alpha sedimant across flats: survey of Ria Baja"},
			{Title: "Waves in C++: the long version", Authors: by("O. Berg"), ID: "arXiv:1901.00001v2"},
		},
		"verified authors": {{Title: main, Authors: by("Jorg Miller")}},
		"mismatch year":    {{Title: main, Year: 2019}, {Title: "Waves in C++", Year: 2021}, {ID: "10.5555/tides", Year: 2010}},
		"mismatch authors": {
			{Title: main, Authors: by("Tom Jones")}, {Title: main, Authors: by("A. Peña; Tom Jones")}, {Title: main, Authors: by("K. Müller")},
			{Title: main, Authors: by("Wave Study Group")}, {Title: "Salt cures colds", Authors: by("Tom Jones")},
		},
		"mismatch title": {
			{Title: "Mud at noon", ID: "10.5555/tides"}, {Title: "Mud at noon", ID: "10.5555/salt"},
			{Title: "Neap tides move α-sediment across the flats: a survey of Ría Baja", Authors: by("A. Peña")},
		},
		"mismatch id": {{Title: main, ID: "10.5555/invented"}, {Title: main, ID: "no id at all"}, {Title: main, ID: "https://doi.org/10.x/tides"}},
		"retracted":   {{Title: "Salt cures colds", Authors: by("Berg O")}, {ID: "10.5555/salt"}},
		"not_found": {
			{Title: "Mud at noon"}, {ID: "PMID:5"}, {Title: "Waves in C", Authors: by("Tom Jones")}, {Title: "Spring tides"},
			{Title: "Guest editorial", Authors: by("Tom Jones")},
		},
		"unchecked": {{ID: "no id at all"}},
	} {
		for i, r := range verify(t.Context(), t, references, shelf(notice), shelf(tides, preprint, retracted, editorial)) {
			if summary(r) != want {
				t.Errorf("%+v: got %s, want %s", references[i], summary(r), want)
			}
		}
	}
}

func TestEveryNameInABylineIsChecked(t *testing.T) {
	w := work{Title: "Mud at noon", Authors: []string{"Ola Berg", "Ana Ruiz Vega", "Wei Li", "Teun van Dijk", "Martin King Jr.", "Sea and Shore Committee", "伟 张", "娜 李"}}
	for want, bylines := range map[string][]string{
		"verified": {
			"Berg O, Ruiz Vega A, Li W", "Berg, O., Ruiz Vega, A., & van Dijk, T.", "Ola Berg, Wei Li, et al.", "Berg, Ola; Li, Wei", "Berg, Li", "Berg & Li",
			"Ruiz Vega, Ana María", "Van Dijk, Teun Adrianus", "King, Jr., Martin", "Martin King, Jr.", "Li, Wei", "Berg, Ola K.", "The Sea and Shore Committee (SSC)",
			"Ola Berg / Wei Li", "Ola Berg，Wei Li", "Dr Ola Berg, PhD", "张伟", "张伟、李娜", "张伟，李娜",
		},
		"verified authors": {"Ola Berg Tom Jones", "Tom Jones Ola Berg", "Ola Berg\nTom Jones", "Ola Berg, 王芳"},
		"mismatch authors": {
			"Berg O, Jones T", "Berg O, Jones T, Li W", "Ola Berg, Tom Jones", "Tom Jones, Ola Berg", "Berg, O., Jones, T., & Li, W.",
			"Ola Berg and Tom Jones", "Berg, Ola; Jones, Tom", "O. Berg, T. Jones, W. Li", "Berg & Jones",
			"Ola Berg，Tom Jones", "Ola Berg / Tom Jones", "Ola Berg | Tom Jones", "王芳", "张伟，王芳", "张伟、王芳",
		},
	} {
		for _, byline := range bylines {
			fromFile, err := readBibTeX("@misc{k, title={Mud at noon}, author={" + byline + "}}")
			if err != nil {
				t.Fatal(err)
			}
			references := []Reference{{Title: w.Title, Authors: []string{byline}}}
			if !strings.Contains(byline, "Committee") { // To BibTeX, that is two names.
				references = append(references, fromFile...)
			}
			for i, r := range verify(t.Context(), t, references, shelf(w)) {
				if summary(r) != want {
					t.Errorf("%q: got %s, want %s", references[i].Authors, summary(r), want)
				}
			}
		}
	}
}

func TestANamesakeDoesNotHideTheWorkAtALaterSource(t *testing.T) {
	namesake := work{Title: preprint.Title, Authors: []string{"Tom Jones"}}
	never := func(context.Context, string, scholarly.Arguments) (scholarly.Result, error) {
		t.Error("a source was asked after the reference was settled")
		return scholarly.Result{}, nil
	}
	r := verify(t.Context(), t, []Reference{{Title: preprint.Title, Authors: preprint.Authors}}, shelf(namesake), shelf(preprint), never)[0]
	st.Equal(t, fmt.Sprintf("%s %d", r.Verdict, len(r.SourceStatus)), "verified 2")
}

func TestACrowdedTitleIsAskedForAgainWithItsAuthor(t *testing.T) {
	crowded := func(_ context.Context, _ string, a scholarly.Arguments) (scholarly.Result, error) {
		if a.Author == "Ola Berg" {
			return scholarly.Result{Works: []work{preprint}}, nil
		}
		return scholarly.Result{Works: []work{tides}, NextCursor: "more"}, nil
	}
	st.Equal(t, verify(t.Context(), t, []Reference{{Title: preprint.Title, Authors: preprint.Authors}}, crowded)[0].Verdict, Verified)
}

func TestWithASourceDownNothingIsNotFound(t *testing.T) {
	failures := []error{
		errors.New("broken"), &sdk.Error{Kind: sdk.KindFailed}, &sdk.Error{Kind: sdk.KindTimeout}, &sdk.Error{Kind: sdk.KindBusy, RetryAfter: time.Hour},
		&sdk.Error{Kind: "provider_unavailable"}, &sdk.Error{Kind: "quota_exceeded"}, &sdk.Error{Kind: sdk.KindInvalidArgument}, // as when a call has had all its children
	}
	references := []Reference{
		{Title: "Mud at noon"}, {ID: "10.5555/invented"}, {Title: "Mud at noon", ID: "PMID:5"},
		{Title: tides.Title, ID: "10.5555/invented"}, {Title: tides.Title, Authors: []string{"Tom Jones"}},
	}
	rapid.Check(t, func(t *rapid.T) {
		sources := slices.Repeat([]searcher{shelf(tides)}, rapid.IntRange(1, 6).Draw(t, "sources"))
		down, err := rapid.IntRange(0, len(sources)-1).Draw(t, "down"), rapid.SampledFrom(failures).Draw(t, "failure")
		sources[down] = func(context.Context, string, scholarly.Arguments) (scholarly.Result, error) {
			return scholarly.Result{}, err
		}
		for _, r := range verify(context.Background(), t, references, sources...) {
			st.Equal(t, r.Verdict, Unchecked)
			st.Equal(t, strings.HasPrefix(r.Note, "No answer from "+"abcdef"[down:down+1]+";"), true)
		}
	})
}

func TestTenReferencesKeepToThePaceAndTheLimitOnChildren(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var mu sync.Mutex
		children := 0
		// paced stands for the host, which lets a call queue for two seconds.
		paced := func(gap time.Duration, works ...work) searcher {
			var next time.Time
			return func(ctx context.Context, name string, a scholarly.Arguments) (scholarly.Result, error) {
				mu.Lock()
				children++
				mu.Unlock()
				wait := time.Until(next)
				if wait > 2*time.Second {
					return scholarly.Result{}, &sdk.Error{Kind: sdk.KindBusy, RetryAfter: (wait + time.Second - 1).Truncate(time.Second)}
				}
				if !waitUntil(ctx, next) {
					return scholarly.Result{}, outOfTime()
				}
				next = time.Now().Add(gap)
				return shelf(works...)(ctx, name, a)
			}
		}
		ctx, cancel := context.WithTimeout(t.Context(), timeout)
		defer cancel()
		const ms = time.Millisecond
		references := append(slices.Repeat([]Reference{{Title: "Mud at noon"}}, 9), Reference{Title: tides.Title})
		counts := map[Verdict]int{}
		for _, r := range verify(ctx, t, references, paced(1155*ms), paced(231*ms), paced(3255*ms), paced(2100*ms), paced(1155*ms), paced(262*ms, tides)) {
			counts[r.Verdict]++
		}
		if counts[Verified] != 1 || counts[NotFound] < 7 || children > 64 || ctx.Err() != nil {
			t.Errorf("%v from %d children, %v", counts, children, ctx.Err())
		}
	})
}
