package content_test

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/caphost/caphost/host/internal/docsite/content"
)

// pages adds a page with no title for each name.
func (f folder) pages(names string) folder {
	for name := range strings.FieldsSeq(names) {
		f[name] = "Text."
	}
	return f
}

// expectTree takes the catalog as slugs, with each group as "Title(...)".
func expectTree(t *testing.T, v *content.View, want string) {
	t.Helper()
	var spell func(parent string) string
	spell = func(parent string) string {
		var words []string
		before := -1e18
		for _, item := range v.Catalog {
			if item.ParentID == nil && parent != "" || item.ParentID != nil && *item.ParentID != parent {
				continue
			}
			if item.SortOrder < before {
				t.Errorf("the sortOrder of %s is less than the one before it", item.ID)
			}
			if before = item.SortOrder; item.Type == "group" {
				item.Slug = item.Title + "(" + spell(item.ID) + ")"
			}
			words = append(words, item.Slug)
		}
		return strings.Join(words, " ")
	}
	if got := spell(""); got != want {
		t.Errorf("the catalog is\n%s, want\n%s", got, want)
	}
}

func english(site *content.Site) *content.View { return site.View(content.English, "") }

func TestNumbersInNamesAreNumbers(t *testing.T) {
	site := folder{"z.md": matter("order: 5"), "b/index.md": matter("weight: 1")}.pages("10-a.md 9-a.md 009-b.md v1.10/a.md v1.9/a.md Beta.md alpha.md a-b.md a.md").load()
	expectTree(t, english(site), "b(b) z 9-a 009-b 10-a a a-b alpha Beta v1.9(v1.9/a) v1.10(v1.10/a)")
}

func TestMkDocs(t *testing.T) {
	site := folder{
		"base.yml": "draft_docs: |\n  *_wip.md  # soon\n  !/ok_wip.md\nnav: [never.md]",
		"mkdocs.yml": `INHERIT: base.yml
docs_dir: !ENV [DIR, src]
markdown_extensions:
  - pymdownx.emoji: {emoji_index: !!python/name:material.emoji.twemoji }
exclude_docs: |
  private/
nav:
  - Start: zoo.md
  - Empty: []
  - Out: ../../gone.md
  - Source: https://example.com/
  - User guide:
      - b/two%20words.md
      - More: [a.md, zoo.md]
      - b/one.md
  - Secret: [private/plan.md]
  - All: c/
`,
	}.pages("README.md src/index.md src/zoo.md src/a.md src/b/one.md src/b/x_wip.md src/ok_wip.md src/private/plan.md src/templates/t.md src/c/10.md src/c/2.md")
	site["src/b/two words.md"] = "# Two"
	loaded := site.load()
	expectTree(t, english(loaded), "src/zoo User guide(src/b/two words More(src/a) src/b/one) All(src/c/2 src/c/10) src(src src/ok_wip)")
	expectProblems(t, loaded.Problems, "hidden README.md it is outside the docs_dir", "hidden src/b/x_wip.md draft_docs", "hidden src/private/plan.md exclude_docs", "hidden src/templates/t.md")
	if got := english(loaded).Catalog[0].Title; got != "Start" {
		t.Errorf("a page with no title is called %q", got)
	}
}

func TestSettingsBesideLocaleTreesHoldForBoth(t *testing.T) {
	site := folder{"mkdocs.yml": "nav: [b.md, a.md]\nexclude_docs: c.md"}.pages("en-US/a.md en-US/b.md zh-CN/a.md zh-CN/c.md").load()
	expectTree(t, site.View(content.Chinese, ""), "b a")
	site = folder{"docs.json": `{"navigation":{"languages":[
		{"language":"en","groups":[{"group":"Start","pages":["en-US/b","en-US/a","en-US/c"]}]},
		{"language":"zh","groups":[{"group":"开始","pages":["zh-CN/a","zh-CN/b"]}]}]}}`}.pages("en-US/a.md en-US/b.md en-US/c.md zh-CN/a.md zh-CN/b.md").load()
	expectTree(t, site.View(content.Chinese, ""), "开始(a b) Start(c)")
	expectTree(t, english(site), "Start(b a c)")
}

func TestPatternsMayNameALocaleOrAPlatform(t *testing.T) {
	site := folder{
		"mkdocs.yml":       "docs_dir: .\nexclude_docs: |\n  en-US/a.md\n  /zh-CN/g/\n  platforms/p.yaml",
		"platforms/p.yaml": api(""), "platforms/p.en-US.yaml": api(""), "platforms/q.yaml": api(""),
	}.pages("en-US/a.md en-US/b.md zh-CN/g/c.md").load()
	expectTree(t, english(site), "b q")
}

func TestSettingsAboveTheFolder(t *testing.T) {
	const nav = `{"navigation":{"groups":[{"group":"G","pages":["site/src/z","site/src/a"]},{"$ref":"nav.json"}]}}`
	for _, c := range []struct {
		settings folder
		want     string
	}{
		{folder{"mkdocs.yml": "docs_dir: site/src\nnav: [z.md]\nexclude_docs: /plan.md"}, "z a"},
		{folder{"mkdocs.yml": "docs_dir: site\nnav: [src/z.md, other.md]\ndraft_docs: |\n  src/plan.md\n  /a.md"}, "z a"},
		{folder{"site/mkdocs.yml": "INHERIT: ../base.yml", "base.yml": "docs_dir: src\nexclude_docs: plan.md"}, "a z"},
		{folder{"mkdocs.yml": "docs_dir: site\nnav: ["}, ""},
		{folder{"docs.json": nav, "nav.json": `{"hidden":true,"pages":["site/src/plan"]}`}, "G(z a)"},
		{folder{"docs.json": nav, "nav.json": "[]", ".mintignore": "/site/src/plan.md"}, "G(z a)"},
		{folder{"docs.json": `{"navigation":{"$ref":"../nav.json"}}`}, ""},
		// These are about other folders.
		{folder{"mkdocs.yml": "exclude_docs: plan.md"}, "a plan z"},
		{folder{"mkdocs.yml": "nav: [", "docs.json": ""}, "a plan z"},
	} {
		project := t.TempDir()
		for name, text := range c.settings.pages("site/src/a.md site/src/plan.md site/src/z.md") {
			file := filepath.Join(project, name)
			if err := errors.Join(os.MkdirAll(filepath.Dir(file), 0o750), os.WriteFile(file, []byte(text), 0o600)); err != nil {
				t.Fatal(err)
			}
		}
		fsys, done := content.Open(filepath.Join(project, "site", "src"))
		expectTree(t, english(content.Load(fsys, nil)), c.want)
		done()
	}
}

func TestAProjectsOwnNotesAreNoPages(t *testing.T) {
	site := folder{"docusaurus.config.ts": "", "docs/intro.md": matter("slug: /", "title: Intro")}.pages("README.md NOTES.md build/a.md blog/b.md").load()
	if expectTree(t, english(site), "blog(blog/b) docs(index)"); english(site).Tutorial("index").Title != "Intro" {
		t.Error("the README took the slug of the introduction")
	}
	expectTree(t, english(folder{"docusaurus.config.js": ""}.pages("a.md").load()), "a")
	expectTree(t, english(folder{"docs.json": `{"navigation":{}}`}.pages("README.md g/CONTRIBUTING.md changelog.mdx").load()), "changelog")
}

func TestHugo(t *testing.T) {
	site := folder{
		"a.md": matter("headless: true"), "b.md": matter("_build: {render: never}"), "c.md": matter("build: {render: always, list: local}"),
		"d/_index.md": matter("cascade: {draft: true}"), "e/_index.md": matter("cascade: [{type: docs}, {build: {render: never}}]"),
		"f/_index.md": matter("build: {render: never}", "cascade: {draft: false}"),
	}.pages("d/a.md e/a.md f/a.md").load()
	expectTree(t, english(site), "c f(f/a)")
}

func TestIgnorePatterns(t *testing.T) {
	const all = "a.md b.md d/a.md d/e/a.md d/e/c.md x/d/b.md"
	for patterns, want := range map[string]string{
		"a.md": "a.md d/a.md d/e/a.md", "/a.md": "a.md", "d/": "d/a.md d/e/a.md d/e/c.md x/d/b.md", "d/*.md": "d/a.md", "/d/e": "d/e/a.md d/e/c.md",
		"d/**/a.md": "d/a.md d/e/a.md", "**/d/b.md": "x/d/b.md", "/x/d/**/": "x/d/b.md", "x/**": "x/d/b.md", "[!ab].md": "d/e/c.md", "/?.md": "a.md b.md", "a.md/": "",
		"/d/;!c.md": "d/a.md d/e/a.md", "!c.md;/d/": "d/a.md d/e/a.md d/e/c.md", "a.md;!d/": "a.md d/a.md d/e/a.md", "# a.md;[z-a];(;\\": "",
	} {
		var got []string
		for _, p := range (folder{"docs.json": `{"navigation":{}}`, ".mintignore": strings.ReplaceAll(patterns, ";", "\r\n")}).pages(all).load().Problems {
			got = append(got, p.File)
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s hides %v", patterns, got)
		}
	}
}

func TestMintlify(t *testing.T) {
	site := folder{
		"docs.json": `{"navigation":{"global":{"anchors":[{"anchor":"Blog","href":"https://example.com"}]},"tabs":[
			{"tab":"Guides","groups":[{"group":"Start","root":"z","pages":["/guide","GET /pets",{"group":"Deep","pages":["a"]}]},{"group":"Start","pages":["b"]}]},
			{"tab":"Elsewhere","href":"https://example.com"},
			{"tab":"Staff","hidden":true,"pages":["a","staff",{"$ref":"nav/more.json"}]}]}}`,
		"nav/more.json":  `{"group":"More","pages":["more"]}`,
		"data/docs.json": `{"id": 0, "children": [`,
	}.pages("index.mdx z.mdx a.mdx b.mdx guide/index.mdx staff.mdx more/index.mdx snippets/s.mdx data/d.md").load()
	expectTree(t, english(site), "Guides(Start(z guide Deep(a)) Start(b)) index data(data/d)")
	expectProblems(t, site.Problems, "hidden more/index.mdx", "hidden snippets/s.mdx", "hidden staff.mdx it is in a hidden part")
}

func TestDocusaurus(t *testing.T) {
	docs := folder{
		"docs/Zoo.md": matter("id: intro"), "docs/02-how/_category_.yml": "label: How\nposition: 1", "docs/01-why/_category_.json": `{"label":"Why","position":2}`,
		"docs/02-how/b.md": matter("sidebar_position: 1"), "docs/03-bad/_category_.json": "{",
	}.pages("docs/02-how/a.md docs/02-how/index.md docs/01-why/a.md docs/03-bad/1-a.md")
	site := docs.load()
	expectTree(t, english(site), "docs(How(docs/02-how docs/02-how/b docs/02-how/a) Why(docs/01-why/a) 03-bad(docs/03-bad/1-a) docs/Zoo)")
	expectProblems(t, site.Problems, "invalid docs/03-bad/_category_.json")

	for _, file := range []string{"sidebars.json", "website/sidebars.json"} {
		with := maps.Clone(docs)
		with[file] = `{"one":{"Short":["intro","gone"]},"two":[{"type":"link","label":"L","href":"/"},
			{"type":"category","label":"Long","link":{"type":"doc","id":"bad/a"},"items":[{"type":"doc","id":"how/a"}]},{"type":"autogenerated","dirName":"."}]}`
		expectTree(t, english(with.load()), "Short(docs/Zoo) Long(docs/03-bad/1-a docs/02-how/a) How(docs/02-how docs/02-how/b) Why(docs/01-why/a)")
	}
}

func TestSettingsThatMightHideAndCannotBeReadHideAll(t *testing.T) {
	for _, settings := range []folder{
		{"g/mkdocs.yml": "exclude_docs: [a"}, {"g/mkdocs.yml": ""}, {"g/mkdocs.yml": "INHERIT: mkdocs.yml"}, {"g/mkdocs.yml": "INHERIT: gone.yml"},
		{"g/docs.json": `{"navigation":`}, {"g/docs.json": `{"navigation":[{"$ref":"n.json"}]}`, "g/n.json": `[{"$ref":"n.json"},{"$ref":"n.json"}]`},
		{"g/docs.json": `{"navigation":{}}`, "g/.mintignore": "\xff"},
	} {
		site := settings.pages("a.md g/a.md").load()
		expectTree(t, english(site), "a")
		expectProblems(t, site.Problems, "hidden g/a.md", "unreadable g/")
	}
}

func TestOtherGeneratorsKeysHide(t *testing.T) {
	for _, keys := range []string{"hidden: true", "Private: true", "published: false", "groups: [staff]", "groups: staff", "“draft”: true", "\u200bdraft: true"} {
		site := folder{"a.md": matter(keys), "g/_index.md": matter(keys), "g/b.md": "# B"}.load()
		expectProblems(t, site.Problems, "hidden a.md:2", "hidden g/_index.md:2", "hidden g/b.md")
		expectTree(t, english(site), "")
	}
	for _, text := range []string{
		matter("hidden: yes"), matter(`published: "false"`), matter("published:"),
		"—\ntitle: Plan\n—\n", "–-\n\ntitle: Plan\n–-\n", "－－－\ntitle：计划\n－－－\n", "--\ntitle: Plan\n--\n", "---\ndraft: true\n—\nText\n\n---\n",
		"title: Plan\ntags:\n  - a\nDraft: true\n---\n", "***\n\n## hidden: true\n", "\\---\npublished: false\n\\---\n",
		"import A from 'a'\n\n" + matter("draft: true"), "---\ntitle: a\n---\n\n" + matter("title: b", "hidden: true"),
	} {
		if site := (folder{"a.md": text}).load(); len(english(site).Catalog) != 0 || site.Problems[0].Kind != content.Unreadable {
			t.Errorf("%q gives %v", text, site.Problems)
		}
	}
	for _, text := range []string{
		matter("hidden: false", "private: false", "published: true", "groups: []"), matter("published: 2024-03-25"),
		"— Anonymous\n\nNote: text", "# Drafts\n\n```\ndraft: true\n```", "Published: 2024\n", "- a\n- b: c\n",
	} {
		if site := (folder{"a.md": text}).load(); len(english(site).Catalog) != 1 || site.Problems != nil {
			t.Errorf("%q gives %v", text, site.Problems)
		}
	}
}

func TestHiddenOperations(t *testing.T) {
	const paths = `
  /a/b: {get: {}, put: {x-internal: true}, post: {x-hidden: "yes"}, delete: {x-internal: false}}
  /a/{b}: {x-internal: true, get: {}}
  /tagged: {get: {tags: [open, staff]}, put: {tags: [Staff]}}
  /slips: {get: {X-Internal: true}, put: {x-internal:true}, post: {x-draft: true}, patch: {x-private: true}}
  /english: {get: {%s}}`
	description := "openapi: 3.1.0\ntags: [{name: staff, x-internal: true}]\npaths:" + paths
	site := folder{
		"platforms/p.yaml": fmt.Sprintf(description, ""), "platforms/p.en-US.yaml": fmt.Sprintf(description, "x-excluded: true"),
		"platforms/q.yaml": api("x-internal: true"),
	}.load()
	for _, locale := range []content.Locale{content.Chinese, content.English} {
		view := site.View(locale, "")
		expectTree(t, view, "p")
		if p := view.Platform("p"); len(p.Operations) != 2 || p.Operation("get_a_b") == nil || p.Operation("delete_a_b") == nil || p.Operation("get_english") != nil {
			t.Errorf("%s has %d operations", locale, len(p.Operations))
		}
	}
	if got := fmt.Sprint(site.Problems); !strings.Contains(got, "{hidden platforms/p.yaml 4 x-internal hides PUT /a/b}") || !strings.Contains(got, "hides 1 of its operations") {
		t.Errorf("the problems are %s", got)
	}
}

func TestAPlatformsRootFileMayHaveAnyName(t *testing.T) {
	site := folder{
		"platforms/shop/shop.yaml": "openapi: 3.1.0\npaths: {/a: {$ref: 'a.yaml'}, /b: {$ref: 'lib.yaml#/paths/~1a'}, /c: {$ref: '../common/all.yaml#/paths/~1a'}}",
		"platforms/shop/a.yaml":    "get: {}", "platforms/shop/lib.yaml": api(""), "platforms/common/all.yaml": api(""),
		"platforms/deep/package.json": "{}", "platforms/deep/spec/index.json": `{"swagger":"2.0"}`,
		"platforms/two/v1.yaml": api(""), "platforms/two/v2.yaml": api(""),
		"platforms/named/openapi.yaml": api(""), "platforms/named/old.yaml": api(""),
		"platforms/half/api.yaml": api(""), "platforms/half/api.en-US.yaml": "{", "platforms/broken/api.yaml": "{",
	}.load()
	expectTree(t, english(site), "deep named shop two-v1 two-v2")
	expectProblems(t, site.Problems, "unreachable platforms/broken ", "unreadable platforms/broken/api.yaml", "unreadable platforms/half/api.en-US.yaml", "hidden platforms/half/api.yaml")
}

func TestTitles(t *testing.T) {
	for text, want := range map[string]string{
		"# Setup { #setup }": "Setup", "# Setup {: #setup .wide } #": "Setup", "# Setup \\{#setup}": "Setup", "# Setup {/*setup*/}": "Setup",
		"# Setup [#setup]": "Setup", "Setup { data-label='x' }\n===": "Setup", "# <a id=\"x\"></a>Setup": "Setup", matter("title: 'Setup {#setup}'"): "Setup",
		"# GET /pets/{id}": "GET /pets/{id}", "# C#": "C#", "<!-- <h1>Old</h1> -->\n\n# New": "New", "```\n<h1>Code</h1>\n```\n# Real": "Real",
		"<div align=center>\n  <H1 id=a>\n<img src=x> Q&amp;A\n</H1>\n</div>\n\n## Install": "Q&A",
	} {
		if got := english(folder{"a.markdown": text}.load()).Tutorial("a").Title; got != want {
			t.Errorf("%q has the title %q", text, got)
		}
	}
	expectProblems(t, folder{"a.rst": "Title\n====="}.load().Problems, "unreachable a.rst not served: only Markdown")
}

func TestIncludes(t *testing.T) {
	parts := folder{
		"_one.md": matter("title: Not this") + "--8<-- \"g/_two.md\"", "g/_two.md": "Two.", "_includes/three.md": "Three.", "_loop.md": "--8<-- \"_loop.md\"",
		"code.py": "a\n# --8<-- [start:main]\nb\n# --8<-- [end:main]\nc\n", ".env": "SECRET", "draft.md": matter("draft: true"), "here.md": matter("hosts: here"),
		"closed/_index.md": matter("draft: true"), "closed/_part.md": "SECRET", "platforms/p.yaml": api(""),
	}
	for text, want := range map[string]string{
		`--8<-- "_one.md"`: "Text.\nTwo.\n", "--8<--\ng/_two.md\n; _one.md\ncode.py::1\n--8<--\n": "Two.\na\n", "{! g/_two.md !}": "Two.\n",
		"- item\n  ```\n  --8<-- \"code.py:main\"\n  ```": "- item\n  ```\n  b\n  ```", "{{#include ../code.py:5:9}}": "c\n",
		`{% include-markdown "./_two.md" %}`: "Two.\n", "{% include three.md %}": "Three.\n", "<!--@include: ./_two.md-->": "Two.\n",
		"import Two from './_two.md';\n<Two a=\"b\" />\n<Other />":        "Two.\n<Other />",
		"```\n{% include three.md %}\n--8<-- \"example.md\"\n--8<--\n```": "",
	} {
		files := maps.Clone(parts)
		files["g/page.md"] = text
		site := files.load()
		if want == "" {
			want = text
		}
		if got := english(site).Tutorial("g/page"); got == nil || got.Markdown != want {
			t.Errorf("%q gives %+v", text, got)
		}
		expectProblems(t, site.Problems, "hidden closed/_index.md", "hidden draft.md")
	}
	for _, name := range strings.Fields("gone.md ../above.md .env draft.md here.md closed/_part.md platforms/p.yaml code.py:other https://example.com/a.md only.md") {
		files := maps.Clone(parts)
		line := fmt.Sprintf("--8<-- %q\n", name)
		files["only.md"], files["with.md"] = line, "# With\n"+line
		site := files.load()
		if got := english(site).Tutorial("with").Markdown; got != files["with.md"] || english(site).Tutorial("only") != nil {
			t.Errorf("%s gives %q", name, got)
		}
		if name != "only.md" {
			expectProblems(t, site.Problems[2:], "unreadable only.md:1 the include", "dangling with.md:2 the include")
		}
	}
}

func TestAnIncludeGivesTheTitleAndIsBounded(t *testing.T) {
	files := folder{"mkdocs.yml": "site_name: x", "README.md": "# Project", "docs/index.md": `--8<-- "README.md"`, "docs/bomb.md": "# Bomb\n{! _0.md !}", "_40.md": "x"}
	for i := range 40 {
		files[fmt.Sprintf("_%d.md", i)] = strings.Repeat(fmt.Sprintf("{! _%d.md !}\n", i+1), 2)
	}
	site := files.load()
	if view := english(site); view.Tutorial("docs").Title != "Project" || len(view.Tutorial("docs/bomb").Markdown) > 1<<20 || !strings.Contains(fmt.Sprint(site.Problems), "4 MiB") {
		t.Errorf("got %v and %.300v", view.Catalog, site.Problems)
	}
}

func TestARelativeSlugGoesToItsFolderWhenItIsContested(t *testing.T) {
	site := folder{
		"en-US/a/x.md": matter("slug: start"), "en-US/b/x.md": matter("slug: start"), "zh-CN/a/x.md": matter("slug: start"),
		"en-US/c/x.md": matter("slug: alone"), "en-US/c/y.md": matter("slug: ./here"), "en-US/c/z.md": matter("slug: /top"), "en-US/d/x.md": matter("slug: top"),
	}.load()
	expectProblems(t, site.Problems)
	for _, locale := range []content.Locale{content.Chinese, content.English} {
		view := site.View(locale, "")
		expectTree(t, view, "a(a/start) b(b/start) c(alone c/here top) d(d/top)")
		for asked, want := range map[string]string{"start": "a/start", "c/alone": "alone", "top": "top"} {
			if got := view.Tutorial(asked); got == nil || got.Slug != want {
				t.Errorf("%s gives %+v", asked, got)
			}
		}
	}
}

// Whatever the navigation, each visible page is listed once, and hidden ones leave no trace.
func TestNavigationListsEachVisiblePageOnce(t *testing.T) {
	names := strings.Fields("index.md a.md g/a.md g/b.md g/h/index.md i/a.md")
	var nav func(t *rapid.T, depth int) string
	nav = func(t *rapid.T, depth int) string {
		var items []string
		for range rapid.IntRange(0, 4).Draw(t, "items") {
			if depth < 3 && rapid.Bool().Draw(t, "section") {
				items = append(items, fmt.Sprintf("{%s: %s}", rapid.SampledFrom([]string{"G", "H", "'?'"}).Draw(t, "title"), nav(t, depth+1)))
			} else {
				items = append(items, rapid.SampledFrom(append(names, "g/", "./")).Draw(t, "page"))
			}
		}
		return "[" + strings.Join(items, ", ") + "]"
	}
	rapid.Check(t, func(t *rapid.T) {
		public := folder{"mkdocs.yml": "docs_dir: .\nnav: " + nav(t, 0), "g/keep.txt": ""}
		whole, visible := maps.Clone(public), 0
		for _, name := range names {
			if whole[name] = matter("draft: true"); rapid.Bool().Draw(t, "visible") {
				whole[name], public[name], visible = "Text.", "Text.", visible+1
			}
		}
		got, want := english(whole.load()), english(public.load())
		seen := []string{}
		for _, item := range got.Catalog {
			if slices.Contains(seen, item.ID) || item.ParentID != nil && !slices.Contains(seen, *item.ParentID) {
				t.Fatalf("%s is out of place in\n%s", item.ID, outline(got))
			}
			seen = append(seen, item.ID)
		}
		if len(got.Tutorials) != visible || !reflect.DeepEqual(got.Catalog, want.Catalog) {
			t.Fatalf("got\n%s\nwant %d pages in\n%s", outline(got), visible, outline(want))
		}
	})
}
