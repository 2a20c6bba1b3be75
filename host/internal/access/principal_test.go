package access_test

import (
	"strings"
	"testing"

	"github.com/caphost/caphost/host/internal/access"
)

func TestASpoiledKeyIsExplainedWithoutBeingQuoted(t *testing.T) {
	key, secret, err := access.NewKey("a", "", 0)
	if err != nil {
		t.Fatal(err)
	}
	for header, want := range map[string]string{
		"Bearer " + secret: "", "bearer  " + secret + "\r": "", "": "", "Bearer other": "",
		"Bearer \ufeff" + secret: "BOM", "Bearer \xff\xfe" + secret: "BOM", `Bearer "` + secret + `"`: "quotes", "Bearer “" + secret + "”": "quotes",
		"Bearer Bearer " + secret: `"Bearer " in it`, secret: "does not begin", "Bearer " + secret[:30]: "cut short",
		"Bearer " + key.ID: "key's id", "Bearer CAPHOST_KEY=" + secret: "other characters", "Bearer $CAPHOST_KEY": "variable",
	} {
		if _, got := access.Bearer(header); !strings.Contains(got, want) || (got == "") != (want == "") || strings.Contains(got, secret[4:20]) {
			t.Errorf("%q: %q, want %q", header, got, want)
		}
	}
}
