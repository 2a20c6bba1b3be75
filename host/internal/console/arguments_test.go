package console

import (
	"strings"
	"testing"

	"github.com/caphost/caphost/host/internal/access"
)

func TestArgumentsAreDrawnWholeHoweverManyTheyAre(t *testing.T) {
	shared := new(console).parse(access.Viewer)["pending"]
	for object, want := range map[string]string{
		`{"to":{"rows":[{"<i>":null}]}}`:                                   `<dt>[0]</dt><dd><dl><div><dt>&#34;&lt;i&gt;&#34;</dt><dd><code>null</code>`,
		`{"n":[` + strings.Repeat("0,", onOwnPage.Fields) + "\"\u202e\"]}": `0,0,&#34;<mark>\u202e</mark>&#34;]}`,
	} {
		var page strings.Builder
		if err := shared.ExecuteTemplate(&page, "arguments", allArguments([]byte(object))); err != nil || !strings.Contains(page.String(), want) {
			t.Errorf("%.60s is drawn as %.400s (error: %v)", object, &page, err)
		}
	}
}
