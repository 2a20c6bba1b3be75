//go:build live

package sourcetest

import (
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/caphost/caphost/sdk"
	"github.com/caphost/caphost/sdk/scholarly"
	"github.com/caphost/caphost/sdk/sdktest"
)

// Known is what a real service is known to have.
type Known struct {
	// ID and Title are of one work, and OtherIDs are of the other kinds that the source looks up.
	ID, Title string
	OtherIDs  []string
	// Authors is empty for a source that cannot search by author.
	Authors    []string
	Directions []scholarly.Direction
}

var (
	// Authors has a name in full, then initials in both places, a particle, and a family name of two words.
	Authors = []string{"Yoshua Bengio", "Hinton GE", "G. Hinton", "Van Dijk", "García López"}
	// BothWays is for a source that lists citing works as well as references.
	BothWays = []scholarly.Direction{scholarly.DirectionCitedBy, scholarly.DirectionReferences}
)

// Live begins with what no recording can tell: how the service reads "and" and
// initials, and whether each route for ids and citations answers. It then
// asks a plugin's real service for two pages, a filtered search and a look-up.
func Live(t *testing.T, plugin sdk.Plugin, known Known) {
	process := sdktest.Start(t, plugin)
	ask := func(t *testing.T, capability string, a any) (result scholarly.Result) {
		t.Helper()
		time.Sleep(4 * time.Second) // No host is here to keep the pace.
		if err := process.Call(capability, a, &result); err != nil || len(result.Works) == 0 {
			t.Fatalf("%+v: %+v, %v", a, result, err)
		}
		return result
	}
	t.Run("and is a word", func(t *testing.T) {
		with := ask(t, scholarly.Capability, scholarly.Arguments{Query: "anxiety and depression"})
		without := ask(t, scholarly.Capability, scholarly.Arguments{Query: "anxiety depression"})
		if with.Total == nil || without.Total == nil || *with.Total < *without.Total/2 {
			t.Errorf("with it: %+v\nwithout it: %+v", with, without)
		}
	})
	for _, author := range known.Authors {
		t.Run("author "+author, func(t *testing.T) {
			ask(t, scholarly.Capability, scholarly.Arguments{Author: author, Limit: 50}) // Works by others are left out.
		})
	}
	for _, id := range known.OtherIDs {
		t.Run("look-up of "+id, func(t *testing.T) {
			if w := ask(t, scholarly.Capability, scholarly.Arguments{Query: id, BibTeX: true}).Works[0]; !scholarly.ParseID(id).Names(w) {
				t.Errorf("got %+v", w)
			}
		})
	}
	for _, direction := range known.Directions {
		for _, id := range append([]string{known.ID}, known.OtherIDs...) {
			t.Run(string(direction)+" of "+id, func(t *testing.T) {
				a := scholarly.CitationArguments{ID: id, Direction: direction, Limit: 3}
				first := ask(t, scholarly.CitationsCapability, a)
				if a.Cursor = first.NextCursor; a.Cursor == "" || reflect.DeepEqual(ask(t, scholarly.CitationsCapability, a).Works, first.Works) {
					t.Errorf("there is no second page after %+v", first)
				}
			})
		}
	}

	call := func(a scholarly.Arguments) scholarly.Result {
		t.Helper()
		return ask(t, scholarly.Capability, a)
	}
	id, title, author := known.ID, known.Title, append(known.Authors, "")[0]
	search := scholarly.Arguments{Query: "neural networks (deep) AND learning?", YearFrom: 2015, YearTo: 2020, Limit: 5}
	first := call(search)
	if search.Cursor = first.NextCursor; search.Cursor == "" {
		t.Fatal("there is no second page")
	}
	if second := call(search); second.Works[0].URL == first.Works[0].URL {
		t.Error("the second page repeats the first")
	}
	call(scholarly.Arguments{Query: "learning", Author: author, Sort: scholarly.SortNewest, Limit: 50})
	call(scholarly.Arguments{Query: "learning", Sort: scholarly.SortCitations})
	if w := call(scholarly.Arguments{Query: id}).Works[0]; !strings.Contains(strings.ToLower(w.Title), title) || len(w.Authors) == 0 || w.Year == 0 {
		t.Errorf("%s is %+v", id, w)
	}
}
