//go:build live

package sourcetest

import (
	"strings"
	"testing"
	"time"

	"github.com/caphost/caphost/sdk"
	"github.com/caphost/caphost/sdk/scholarly"
	"github.com/caphost/caphost/sdk/sdktest"
)

// Live asks a plugin's real service for two pages, a filtered search and the
// work with an id, whose title and author are given. The author may be empty.
func Live(t *testing.T, plugin sdk.Plugin, id, title, author string) {
	process := sdktest.Start(t, plugin)
	call := func(a scholarly.Arguments) (result scholarly.Result) {
		t.Helper()
		time.Sleep(4 * time.Second) // No host is here to keep the pace.
		if err := process.Call(scholarly.Capability, a, &result); err != nil || len(result.Works) == 0 {
			t.Fatalf("%+v: %+v, %v", a, result, err)
		}
		return result
	}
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
