package readable

import (
	"fmt"
	"strings"
	"testing"
)

func TestScanFindsListsAndCursors(t *testing.T) {
	for result, want := range map[string]string{
		`{"works":[{"year":2020,"ids":{"a":1},"title":"A\u202e","authors":["x","y"]},{"n":1.50}],"next_cursor":"c\"1"}`: `{[{works [title authors year n] [[A\u202e x, y 2020 ] [   1.50]] 2}] c"1}`,
		`[{"a":null,"b":false},{}]`:                                `{[{ [b] [[false] []] 2}] }`,
		`{"body":{"items":[{"a":1}],"meta":{"nextPageToken":25}}}`: `{[{body.items [a] [[1]] 1}] 25}`,
		`{"a":[1,2],"b":[{"a":1},2],"c":[],"next_cursor":null}`:    `{[] }`,
		`{"rows":[{"next_cursor":"a row's own"}]}`:                 `{[{rows [next_cursor] [[a row's own]] 1}] }`,
		`"text"`: `{[] }`,
	} {
		if got := fmt.Sprint(Scan([]byte(result))); got != want {
			t.Errorf("%s gives %s", result, got)
		}
	}
	row := `{"a":"` + strings.Repeat("é", 200) + `","b":1,"c":1,"d":1,"e":1,"f":1,"g":1}`
	long := Scan([]byte("[" + strings.Repeat(row+",", 299) + row + "]")).Tables[0]
	if len(long.Rows) != maxRows || len(long.Columns) != maxColumns || long.Items != 300 || long.Rows[0][0] != strings.Repeat("é", maxCell/2)+"…" {
		t.Errorf("%d of %d rows have %v, and begin with %s", len(long.Rows), long.Items, long.Columns, long.Rows[0][0])
	}
}
