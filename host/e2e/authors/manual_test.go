package authors_test

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/caphost/caphost/host/internal/harness"
	"github.com/caphost/caphost/host/internal/harness/must"
)

const root = "../../.."

func TestTheManualsCodeComesFromTheExamples(t *testing.T) {
	unindent := func(text string) string { return regexp.MustCompile(`(?m)^[ \t]+`).ReplaceAllString(text, "") }
	for page, language := range map[string]string{"writing-a-plugin.md": "go", "writing-an-action.md": "go", "sdk.md": "go", "plugin-protocol.md": "js"} {
		files, _ := filepath.Glob(filepath.Join(root, "examples/plugins/*/*."+language))
		blocks := harness.Snippets(t, page, language)
		if len(blocks) == 0 {
			t.Errorf("%s has no code in %s", page, language)
		}
		for _, block := range blocks {
			if !slices.ContainsFunc(files, func(file string) bool { return strings.Contains(unindent(must.Read(t, file)), unindent(block)) }) {
				t.Errorf("%s has code that no example has:\n%s", page, block)
			}
		}
	}
}

func TestTheJavaScriptPluginHasTheCurrentProto(t *testing.T) {
	if must.Read(t, root, "examples/plugins/javascript/provider.proto") != must.Read(t, root, "sdk/protocol/provider.proto") {
		t.Error("copy sdk/protocol/provider.proto to examples/plugins/javascript")
	}
}
