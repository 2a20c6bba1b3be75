package readable_test

import (
	"encoding/json"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/caphost/caphost/host/internal/console/readable"
	"github.com/caphost/caphost/host/internal/harness/must"
	"github.com/caphost/caphost/sdk/hosting"
)

func TestAFilesNameIsOnlyAName(t *testing.T) {
	for uri, want := range map[string]string{
		"attachment:///invoice%207.pdf": "invoice_7.pdf", "file:///home/ada/发票.txt": "发票.txt", "https://a.example/b.csv?key=1/2": "b.csv", "x:100%.txt": "x_100_.txt",
		"attachment:///..%2F..%2F.profile": "profile", `file:///..\..\a.bat`: "a.bat", "file:///..": "file", "": "file", "file:///-rf": "rf", "file:///a\u202egnp.exe\n": "a_gnp.exe",
		"file:///" + strings.Repeat("长", 200) + ".md": strings.Repeat("长", 32) + ".md",
	} {
		list := must.Get(json.Marshal([]hosting.Attachment{{Type: "resource", Resource: &hosting.Resource{URI: uri, MediaType: "text/plain", Text: new("hi")}}}))
		if a := readable.Attachments(list)[0]; a.Name != want || !filepath.IsLocal(a.Name) || !utf8.ValidString(a.Name) || string(a.Data) != "hi" {
			t.Errorf("%q gives %+v, want the name %s", uri, a, want)
		}
	}
}

func TestDeepJSONIsNotIndented(t *testing.T) {
	deep := strings.Repeat("[", 5000) + strings.Repeat("1,", 5000) + "1" + strings.Repeat("]", 5000)
	if got := readable.Indented([]byte(deep)); got != deep {
		t.Errorf("%d bytes became %d", len(deep), len(got))
	}
	if got := readable.Indented([]byte(`{"n":1.50}`)); got != "{\n  \"n\": 1.50\n}" {
		t.Error(got)
	}
}
