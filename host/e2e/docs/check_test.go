package docs_test

import (
	"path/filepath"
	"testing"

	"github.com/caphost/caphost/host/internal/harness"
	"github.com/caphost/caphost/host/internal/harness/must"
)

func TestCheckFindsNothingInTheManual(t *testing.T) {
	t.Parallel()
	must.Succeed(t, holds(harness.New(t, "").Run("docs", "check"), "Served from the built-in manual"))
}

func TestCheckNamesEachProblemAndWhatIsHidden(t *testing.T) {
	t.Parallel()
	h := harness.New(t, `docs { dir = "site" }`)
	folder{
		"site/a.md": "# A\n\n[Gone](gone.md)", "site/b.md": page("slug: a", ""), "site/c.md": "+++", "site/d.md": page("draft: true", ""),
		"site/platforms/p.yaml": "openapi: 3.1.0\npaths: {/a: {$ref: '#/gone'}, /b: {get: {}}}",
		"clean/a.md":            "# A", "clean/d.md": page("draft: true", ""),
	}.writeTo(t, h.Dir)

	for _, c := range []struct {
		args []string
		code int
		want []string
	}{
		{nil, 1, []string{
			`a.md:3: dangling: the link to "gone.md"`, `b.md: unreachable: a.md and b.md both have the slug "a"`, "c.md: unreadable: front matter",
			"d.md:2: hidden: draft is true", `platforms/p.yaml:2: dangling: $ref "#/gone"`, "platforms: 1, operations: 1",
			"problems in " + filepath.Join(h.Dir, "site") + ": 4",
		}},
		{[]string{"clean"}, 0, []string{"d.md:2: hidden", "Served from clean: tutorials: 1,"}},
		{[]string{"clean", "--json"}, 0, []string{`"tutorials": 1`, `"problems": []`, `"kind": "hidden"`}},
		{[]string{"absent"}, 1, []string{"no such file or directory", "problems in absent"}},
		{[]string{""}, 2, []string{"DIR is empty"}},
	} {
		out := h.Try(append([]string{"docs", "check"}, c.args...)...)
		if err := holds(out.Stdout+out.Stderr, c.want...); err != nil || out.Code != c.code {
			t.Errorf("docs check %q exits with %d: %v", c.args, out.Code, err)
		}
	}
}
