package docs_test

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/caphost/caphost/host/internal/docsite"
	"github.com/caphost/caphost/host/internal/harness"
	"github.com/caphost/caphost/host/internal/harness/must"
	"github.com/caphost/caphost/sdk/hosting/testenv"
)

func api(info string) string {
	return "openapi: 3.1.0\ninfo: {" + info + "}\npaths: {/a: {get: {summary: Secret keys}}}\n"
}

func TestHiddenCannotBeToldFromMissing(t *testing.T) {
	t.Parallel()
	public := folder{
		"zh-CN/open.md": "# Open\nKeys are no secret.", "en-US/g/open.md": "# Keys", "platforms/open.yaml": api(""),
		"zh-CN/here.md": page("hosts: Here.example", "Secret"),
	}
	whole := folder{
		"zh-CN/draft.md":             page("draft: true\norder: 9", "Secret"),
		"zh-CN/bom.md":               "\ufeff" + page("draft: true", "Secret"),
		"zh-CN/blank.md":             "\r\n" + page("draft: true", "Secret"),
		"en-US/g/unlisted.md":        page("unlisted: true", "Secret"),
		"en-US/toml.md":              "+++\ndraft = true\n+++\nSecret",
		"zh-CN/closed/_index.md":     page("draft: true", ""),
		"en-US/closed/deep/a.md":     "Secret",
		"zh-CN/there.md":             page("hosts: [there.example]", "Secret"),
		"platforms/draft.yaml":       api(""),
		"platforms/draft.en-US.yaml": api("x-draft: true"),
		"platforms/there.yaml":       api("x-hosts: [there.example]"),
	}
	maps.Copy(whole, public)
	calls := [][2]string{{"docs_list_catalog", ""}, {"docs_list_platforms", ""}, {"docs_search", `,"query":"secret keys"`}}
	for _, slug := range []string{"draft", "bom", "blank", "g/unlisted", "toml", "closed", "closed/deep/a", "there"} {
		calls = append(calls, [2]string{"docs_get_tutorial", fmt.Sprintf(`,"slug":%q`, slug)})
	}
	for _, tool := range []string{"docs_list_operations", "docs_get_operation", "docs_search"} {
		for _, platform := range []string{"draft", "there"} {
			calls = append(calls, [2]string{tool, fmt.Sprintf(`,"platform":%q,"opId":"get_a","query":"secret"`, platform)})
		}
	}
	// The host's own API names its address, which would differ.
	public["platforms/v1.yaml"], whole["platforms/v1.yaml"] = api(""), api("")

	with, without := serve(t, whole.write(t)), serve(t, public.write(t))
	with.host, without.host = "HERE.example:8443", "here.example"
	for _, locale := range []string{`"locale":"zh-CN"`, `"locale":"en-US"`} {
		for _, c := range calls {
			if got, want := with.call(t, c[0], locale+c[1]), without.call(t, c[0], locale+c[1]); got != want {
				t.Errorf("%s {%s} gives\n%s\nand without the hidden files\n%s", c[0], locale+c[1], got, want)
			}
		}
	}
	with.expect(t, "docs_get_tutorial", `"slug":"here"`, "Secret")
	with.host = "there.example"
	with.expect(t, "docs_get_tutorial", `"slug":"there"`, "Secret")
	with.expect(t, "docs_list_operations", `"platform":"there"`, "Secret")
}

func TestAFolderAsDocusaurusHugoAndWindowsWriteIt(t *testing.T) {
	t.Parallel()
	windows := func(text string) string { return "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n") }
	r := serve(t, folder{
		"intro.md":                   page("sidebar_position: 1\nslug: /\ntitle: Intro\ntags: [a]", ""),
		"basics/_category_.json":     `{"label":"Basics"}`,
		"basics/_partial.mdx":        "# Partial",
		"basics/deploy.MDX":          page("sidebar_position: 2.5", "import X from './x';\n\n```sh\n# not this\n```\n# Deploy `it` {#deploy}\n"),
		"basics/快速 开始.MD":            windows(page("date: 2024年3月5日", "快速开始\n====\n")),
		"basics/README.md":           "No heading.",
		"posts/_index.md":            page("Title: Posts\nweight: 2", ""),
		"posts/cafe\u0301/index.md":  page("title: 2024\ndate: March 5, 2024", ""),
		"posts/cafe\u0301/photo.png": "\x89PNG",
		".git/a.md":                  "# Git",
		"node_modules/a/README.md":   "# Module",
		"platforms/宠物 店.YML":         windows(pets),
		"platforms/v1.yaml":          pets,
	}.write(t))

	var outline []string
	for _, i := range r.all(t, "docs_list_catalog", `,"locale":"en-US"`) {
		outline = append(outline, strings.TrimSuffix(i.ID+"="+i.Title+"<"+i.ParentID, "<"))
	}
	if got := strings.Join(outline, "\n"); got != `tutorial:index=Intro
group:posts=Posts
group:posts/café=café<group:posts
tutorial:posts/café=2024<group:posts/café
group:basics=Basics
tutorial:basics=README<group:basics
tutorial:basics/deploy=Deploy it<group:basics
tutorial:basics/快速 开始=快速开始<group:basics
platform:v1=Pets
platform:宠物 店=Pets` {
		t.Errorf("the catalog is\n%s", got)
	}
	r.expect(t, "docs_get_tutorial", `"slug":"basics/快速 开始"`, `"publishedAt":"2024-03-05T00:00:00Z"`, `"markdown":"快速开始\n====\n"`)
	r.expect(t, "docs_get_tutorial", `"slug":"posts/café"`, `"publishedAt":"2024-03-05T00:00:00Z"`)
	r.expect(t, "docs_get_operation", `"platform":"宠物 店","opId":"getPet"`, r.call(t, "docs_get_operation", `"platform":"v1","opId":"getPet"`), "Rex")
}

func TestAnEditIsServedAndABrokenFileLeavesTheRest(t *testing.T) {
	t.Parallel()
	dir := folder{"a.md": "First", "platforms/pets.yaml": pets}.write(t)
	h := harness.Start(t, docsBlock(dir))
	r := reader{url: h.URL()}
	r.expect(t, "docs_list_operations", `"platform":"pets"`, "getPet")

	folder{"a.md": "Second", "platforms/pets.yaml": "{"}.writeTo(t, dir)
	r.await(t, "docs_list_operations", `"platform":"pets"`, "platform not found")
	r.await(t, "docs_get_tutorial", `"slug":"a"`, "Second")
	testenv.Eventually(t, func() error { return holds(h.Log(), "platforms/pets.yaml", "not valid YAML") })
}

func TestLinksAndReferencesAreFollowedOnlyInsideTheFolder(t *testing.T) {
	t.Parallel()
	top := folder{
		"outside/page.md": "# Outside", "outside/item.yaml": "get: {summary: Outside}",
		"site/_shared/page.md": "# Inside", "site/_shared/item.yaml": "get: {summary: Inside}", "site/covered/page.md": "# Covered",
		"site/platforms/p.yaml": "openapi: 3.1.0\npaths:\n /a: {$ref: _item.yaml}\n /b: {$ref: ../out/item.yaml}\n" +
			" /c: {$ref: ../../outside/item.yaml}\n /d: {$ref: ../_shared/item.yaml}",
	}.write(t)
	dir := filepath.Join(top, "site")
	for link, to := range map[string]string{
		"in.md": "_shared/page.md", "in-dir": "_shared", "loop": ".",
		"out.md": "../outside/page.md", "out": "../outside", "absolute.md": filepath.Join(top, "outside/page.md"),
		"covered/_index.md": "../../outside/page.md", "platforms/_item.yaml": "../../outside/item.yaml",
	} {
		must.Succeed(t, os.Symlink(to, filepath.Join(dir, link)))
	}
	h := harness.Start(t, docsBlock(dir))
	r := reader{url: h.URL()}
	r.expect(t, "docs_list_catalog", "", `"title":"Inside","slug":"in"`, `"title":"Inside","slug":"in-dir/page"`, `"total":5`)
	r.expect(t, "docs_list_operations", `"platform":"p"`, "Inside", `"total":1`)
	const want = "absolute.md covered/_index.md loop out out.md platforms/p.yaml:3 platforms/p.yaml:4 platforms/p.yaml:5"
	var places []string
	for _, p := range must.Decode[docsite.Report](t, h.Try("docs", "check", "--json").Stdout).Problems {
		places = append(places, p.Place())
	}
	if got := strings.Join(places, " "); got != want {
		t.Errorf("docs check names %s", got)
	}
}

func TestDocumentsThatDoubleAreAnsweredOrRefused(t *testing.T) {
	t.Parallel()
	const head = "openapi: 3.1.0\npaths: {/a: {get: {responses: {200: {$ref: '#/S0'}, 400: {$ref: '#/Late'}}}}}\nLate: {title: late}\n"
	references, aliases := head+"S64: {title: end}\n", head+"S64: &S64 {title: end}\n"
	for i := 63; i >= 0; i-- {
		references += fmt.Sprintf("S%d: {allOf: [{$ref: '#/S%d'}, {$ref: '#/S%[2]d'}]}\n", i, i+1)
		aliases += fmt.Sprintf("S%d: &S%[1]d {allOf: [*S%d, *S%[2]d]}\n", i, i+1)
	}
	h := harness.Start(t, docsBlock(folder{"platforms/references.yaml": references, "platforms/aliases.yaml": aliases}.write(t)))
	r := reader{url: h.URL()}

	views := r.explore(t, "references", "get_a", map[string]bool{})
	if len(views[0]) < maxView-100 || !strings.Contains(views[0], `"late"`) {
		t.Errorf("the view has %d bytes; filled breadth first, it is full and has both responses", len(views[0]))
	}
	must.Succeed(t, holds(views[len(views)-1], `"end"`))

	r.expect(t, "docs_list_operations", `"platform":"aliases"`, "platform not found")
	testenv.Eventually(t, func() error { return holds(h.Log(), "aliases make the file") })
}
