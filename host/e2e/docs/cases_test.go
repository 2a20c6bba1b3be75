package docs_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/caphost/caphost/host/internal/harness"
	"github.com/caphost/caphost/host/internal/harness/must"
	"github.com/caphost/caphost/sdk/hosting/testenv"
)

// tutorials writes the catalog's pages as "slug=title".
func (r reader) tutorials(t *testing.T) string {
	t.Helper()
	var found []string
	for _, i := range r.all(t, "docs_list_catalog", "") {
		if i.Type == "tutorial" {
			found = append(found, i.Slug+"="+i.Title)
		}
	}
	return strings.Join(found, ", ")
}

func TestTheCorpusOfFaults(t *testing.T) {
	t.Parallel()
	cases := map[string]struct {
		tutorials string
		findings  []string
		more      func(r reader)
	}{
		"order":         {tutorials: "1-one=1-one, 2-two=2-two, 10-ten=10-ten"},
		"relative-slug": {tutorials: "a/start=a, b/start=b"},
		"titles": {
			tutorials: "html=Real title, mdx=Setup, mkdocs=Setup, page=Long extension",
			findings:  []string{`include.md:1: unreadable: the include of "OTHER.md"`},
		},
		"search-case": {tutorials: "login=Sign in with GitHub", more: func(r reader) {
			for query := range strings.FieldsSeq("github GitHub GITHUB wechat paypal createslice createSlice slice") {
				r.expect(t, "docs_search", fmt.Sprintf(`"query":%q`, query), `"items":[{"type":"tutorial","title":"Sign in with GitHub"`)
			}
		}},
		"hidden-pages": {
			findings: []string{
				"beta.mdx:3: hidden", "old.md:3: hidden", "staff.mdx:3: hidden", "smart-dashes.md: unreadable", "platforms/shop.yaml:4: hidden: x-internal hides POST /reset",
			},
			more: func(r reader) {
				for slug := range strings.FieldsSeq("beta old staff smart-dashes") {
					r.expect(t, "docs_get_tutorial", fmt.Sprintf(`"slug":%q`, slug), "tutorial not found")
				}
				r.expect(t, "docs_search", `"query":"unannounced"`, `"total":0`)
				r.expect(t, "docs_search", `"query":"reset","platform":"shop"`, `"total":0`)
				r.expect(t, "docs_list_operations", `"platform":"shop"`, `"total":0`)
				r.expect(t, "docs_get_operation", `"platform":"shop","opId":"post_reset"`, "operation not found")
			},
		},
	}
	dirs := must.Get(os.ReadDir(testenv.Corpus(t, "cases", "docs")))
	if len(dirs) != len(cases) {
		t.Fatalf("the corpus has the cases %v", dirs)
	}
	h := harness.Start(t, "")
	r := reader{url: h.URL()}
	for name, c := range cases {
		if problem := h.Reconfigure(docsBlock(testenv.Corpus(t, "cases", "docs", name))).Problem; problem != "" {
			t.Fatal(problem)
		}
		if got := r.tutorials(t); got != c.tutorials {
			t.Errorf("%s has %s", name, got)
		}
		if out := h.Try("docs", "check"); holds(out.Stdout+out.Stderr, c.findings...) != nil || c.findings == nil && out.Code != 0 {
			t.Errorf("the check of %s says %s%s", name, out.Stdout, out.Stderr)
		}
		if c.more != nil {
			c.more(r)
		}
	}
}

func TestSettingsBesideTheFolderAreReadAndWatched(t *testing.T) {
	t.Parallel()
	project := folder{
		"mkdocs.yml": "nav: [z.md, a.md]\nexclude_docs: plan.md", "private.md": "Secret",
		"docs/a.md": "# A\n--8<-- \"docs/_part.md\"\n--8<-- \"private.md\"\n--8<-- \"../private.md\"", "docs/_part.md": "First",
		"docs/z.md": "# Z", "docs/plan.md": "# Plan", "other/plan.md": "# Another plan",
	}.write(t)
	r := serve(t, filepath.Join(project, "docs"))
	if got := r.tutorials(t); got != "z=Z, a=A" {
		t.Errorf("the catalog has %s", got)
	}
	if got := r.call(t, "docs_get_tutorial", `"slug":"a"`); !strings.Contains(got, "First") || strings.Contains(got, "Secret") {
		t.Errorf("the page is %s", got)
	}
	folder{"docs/_part.md": "Second"}.writeTo(t, project)
	r.await(t, "docs_get_tutorial", `"slug":"a"`, "Second")
	folder{"mkdocs.yml": "draft_docs: z.md"}.writeTo(t, project)
	r.await(t, "docs_get_tutorial", `"slug":"plan"`, "# Plan")
	r.expect(t, "docs_get_tutorial", `"slug":"z"`, "tutorial not found")

	must.Succeed(t, holds(harness.New(t, "").Run("docs", "check", filepath.Join(project, "other")), "tutorials: 1"))
}
