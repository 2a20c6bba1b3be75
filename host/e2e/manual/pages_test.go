package manual_test

import (
	"cmp"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/caphost/caphost/host/internal/harness"
	"github.com/caphost/caphost/host/internal/harness/must"
)

// pages returns the text of each page, by its path in the checkout.
func pages(t *testing.T) map[string]string {
	texts := map[string]string{}
	for _, name := range append(must.Get(fs.Glob(os.DirFS(harness.Root()), "docs/*/*.md")), "README.md", "examples/README.md") {
		texts[name] = must.Read(t, harness.Root(), name)
	}
	return texts
}

var heading = regexp.MustCompile(`(?m)^#+ (.*)`)

func TestTheReadmeListsEveryPage(t *testing.T) {
	all := pages(t)
	for name := range all {
		if name != "README.md" && !strings.Contains(all["README.md"], "]("+name+")") {
			t.Errorf("the README has no link to %s", name)
		}
	}
}

func TestLinksToSectionsLeadSomewhere(t *testing.T) {
	all, punctuation := pages(t), regexp.MustCompile(`[^\pL\pN _-]`)
	for name, text := range all {
		for _, link := range regexp.MustCompile(`\]\(([^):#]*)#([^)]+)\)`).FindAllStringSubmatch(text, -1) {
			target := all[path.Join(path.Dir(name), cmp.Or(link[1], path.Base(name)))]
			if !slices.ContainsFunc(heading.FindAllStringSubmatch(target, -1), func(h []string) bool {
				return strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(h[1]), ""), " ", "-") == link[2]
			}) {
				t.Errorf("%s links to %s#%s, which is no section", name, link[1], link[2])
			}
		}
	}
}

func TestTheChinesePagesAreLevelWithTheEnglish(t *testing.T) {
	comment, structure := regexp.MustCompile(` +# .*`), regexp.MustCompile(`(?m)^(#+ |\||- |order: \d+)`)
	outline := func(page string) string {
		parts := structure.FindAllString(must.Read(t, harness.Root(), "docs/en-US", page), -1)
		return comment.ReplaceAllString(strings.Join(append(parts, harness.Snippets(t, page, `\w+`)...), "\n"), "")
	}
	for name := range pages(t) {
		if page, chinese := strings.CutPrefix(name, "docs/zh-CN/"); chinese && outline("../zh-CN/"+page) != outline(page) {
			t.Errorf("%s differs from the English in its headings, lists, rows or code", name)
		}
	}
}

func TestTheManualHasOneWordForEachThing(t *testing.T) {
	preferred := map[string]string{
		`audit\s+log`: "call log", `rest(ing|ed)`: "open", `(is|are|was)\s+away`: "unavailable", `pass(es|ed)?\s+over`: "skips",
		`embedded\s+store`: "embedded ledger", `company's\s+provider`: "identity provider",
	}
	for name, text := range pages(t) {
		for pattern, word := range preferred {
			if found := regexp.MustCompile(`(?i)\b` + pattern + `\b`).FindString(text); found != "" {
				t.Errorf("%s has %q; write %q", name, found, word)
			}
		}
	}
}
