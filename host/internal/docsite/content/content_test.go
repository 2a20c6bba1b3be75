package content_test

import (
	"fmt"
	"io/fs"
	"path"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"github.com/caphost/caphost/host/internal/docsite/content"
)

type folder map[string]string

func (f folder) load() *content.Site {
	fsys := fstest.MapFS{}
	for name, text := range f {
		fsys[name] = &fstest.MapFile{Data: []byte(text)}
	}
	return content.Load(fsys, nil)
}

func matter(lines ...string) string { return "---\n" + strings.Join(lines, "\n") + "\n---\n\nText.\n" }

func api(info string) string { return "openapi: 3.1.0\ninfo: {" + info + "}\npaths: {/a: {get: {}}}\n" }

// outline writes a catalog as "id=title", with "<parent" where there is one.
func outline(v *content.View) string {
	var lines []string
	for _, item := range v.Catalog {
		line := item.ID + "=" + item.Title
		if item.ParentID != nil {
			line += "<" + *item.ParentID
		}
		lines = append(lines, line)
	}
	return strings.Join(lines, "\n")
}

func expectOutline(t *testing.T, v *content.View, want ...string) {
	t.Helper()
	if got := outline(v); got != strings.Join(want, "\n") {
		t.Errorf("the catalog is\n%s", got)
	}
}

// expectProblems takes the start of each problem, written "kind file:line message".
func expectProblems(t *testing.T, got []content.Problem, want ...string) {
	t.Helper()
	if !slices.EqualFunc(got, want, func(p content.Problem, start string) bool {
		return strings.HasPrefix(fmt.Sprint(p.Kind, " ", p.Place(), " ", p.Message), start)
	}) {
		t.Errorf("problems: %+v", got)
	}
}

func TestAFolderOfPagesMayBeCalledPlatforms(t *testing.T) {
	site := folder{"platforms/android.md": "# Android"}.load()
	expectProblems(t, site.Problems)
	expectOutline(t, site.View(content.English, ""), "group:platforms=platforms", "tutorial:platforms/android=Android<group:platforms")
}

func TestSavedFilesReadLikeCleanOnes(t *testing.T) {
	utf16 := func(s string) string {
		s, _ = unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(s)
		return s
	}
	for name, save := range map[string]func(string) string{
		"BOM":         func(s string) string { return "\ufeff" + s },
		"CRLF":        func(s string) string { return strings.ReplaceAll(s, "\n", "\r\n") },
		"blank line":  func(s string) string { return "\ufeff \n\n" + s },
		"comment":     func(s string) string { return "<!-- Licence\n-->\n" + s },
		"MDX comment": func(s string) string { return "{/* Licence */}\n" + s },
		"spaces":      func(s string) string { return strings.ReplaceAll(s, "---\n", "--- \n") },
		"key case":    strings.NewReplacer("draft: true", "Draft: True", "title", "TITLE").Replace,
		"no-break":    strings.NewReplacer("draft:", "draft\u00a0:").Replace,
		"UTF-16":      utf16,
	} {
		t.Run(name, func(t *testing.T) {
			site := folder{"a.md": save(matter("title: 标题")), "b.md": save(matter("draft: true"))}.load()
			view := site.View(content.Chinese, "")
			expectOutline(t, view, "tutorial:a=标题")
			expectProblems(t, site.Problems, "hidden b.md")
			if got := view.Tutorial("a").Markdown; got != "Text.\n" {
				t.Errorf("the text is %q", got)
			}
		})
	}
}

func TestDates(t *testing.T) {
	for _, text := range []string{
		"2024-03-25", `"2024-3-25"`, "2024/03/25", "2024.03.25", "20240325", "2024年3月25日", "March 25, 2024", "25 Mar 2024",
		"25/03/2024", "3/25/2024", "25.03.2024", "2024-03-25T00:00:00.000Z", "2024-03-25 08:00:00 +0800", "2024-03-25 00:00",
		"Mon, 25 Mar 2024 00:00:00 GMT",
	} {
		site := folder{"a.md": matter("published_at: " + text)}.load()
		if got := site.View(content.Chinese, "").Tutorial("a").PublishedAt; !got.Equal(time.Date(2024, 3, 25, 0, 0, 0, 0, time.UTC)) {
			t.Errorf("%s is %v", text, got)
		}
	}
	site := folder{"a.md": matter("date: 01/02/2024"), "b.md": matter("date: soon", "order: first")}.load()
	expectOutline(t, site.View(content.Chinese, ""), "tutorial:a=a", "tutorial:b=b")
	expectProblems(t, site.Problems, `invalid a.md:2 the date "01/02/2024" could be`, "invalid b.md:2", "invalid b.md:3")
}

func TestWhatCannotBeReadHides(t *testing.T) {
	for _, text := range []string{
		matter(`draft: "false"`), matter("draft: no"), matter("draft:"), matter("draft:true"), matter("unlisted: 1"),
		matter("draft: true", "draft: false"), matter("draft: true", "Draft: false"), matter("title: a: b"),
		matter("hosts: {a: b}"), matter("hosts: [https://a.example]"),
		"---\ntitle: a\n", "--- draft: true\n---\n", "+++\ndraft = false\n+++\n", "{\n \"draft\": false\n}\n", "\xb2\xdd\xb8\xe5", "-\x00-\x00-\x00",
	} {
		site := folder{"a.md": text, "g/_index.md": text, "g/h/b.md": "# B", "c.md": "# C"}.load()
		t.Run(text, func(t *testing.T) {
			expectOutline(t, site.View(content.Chinese, ""), "tutorial:c=C")
			expectProblems(t, site.Problems, "unreadable a.md", "unreadable g/_index.md", "hidden g/h/b.md")
		})
	}
}

func TestAnEmptyPageIsLeftOutButAnEmptyGroupFileHidesNothing(t *testing.T) {
	site := folder{"a.md": "", "g/_index.md": "", "g/b.md": "# B"}.load()
	expectOutline(t, site.View(content.Chinese, ""), "group:g=g", "tutorial:g/b=B<group:g")
	expectProblems(t, site.Problems, "unreadable a.md the file is empty")
}

// locked is a folder in which zh-CN/g cannot be listed.
type locked struct{ fstest.MapFS }

func (l locked) ReadDir(name string) ([]fs.DirEntry, error) {
	if name == "zh-CN/g" {
		return nil, fs.ErrPermission
	}
	return l.MapFS.ReadDir(name)
}

func TestAGroupThatCannotBeListedHidesItsTranslationUntilItCan(t *testing.T) {
	files := fstest.MapFS{"zh-CN/g/_index.md": {}, "en-US/g/a.md": {Data: []byte("# A")}}
	site := content.Load(locked{files}, nil)
	expectProblems(t, site.Problems, "hidden en-US/g/a.md", "unreadable zh-CN/g permission denied")
	if !site.Changed(files) || content.Load(files, site).Changed(files) {
		t.Error("a folder should be read again after a failure, and only then")
	}
}

func TestLocalesFallBackOnEachOtherAndHideTogether(t *testing.T) {
	site := folder{
		"zh-CN/both.md": "# 两种", "en-US/both.md": "# Both", "en-US/english.md": "# English",
		"zh-CN/half.md": matter("draft: true"), "en-US/half.md": "# Half",
		"zh-CN/g/_index.md": matter("unlisted: true"), "en-US/g/a.md": "# A",
		"stray.md": "# Stray", "README.md": "# About this folder",
		"platforms/bill.yaml": api("title: 账单"), "platforms/bill.en-US.YML": api("title: Billing"),
		"platforms/draft.yaml": api(""), "platforms/draft.en-US.yaml": api("x-draft: true"),
		"platforms/broken.yaml": api(""), "platforms/broken.en-US.yaml": "{",
		"platforms/shop/openapi.yaml": "openapi: 3.1.0\npaths: {/a: {$ref: ../common.yaml}}", "platforms/common.yaml": "get: {}",
		"platforms/lost/api.yaml": "get: {}",
	}.load()
	expectOutline(t, site.View(content.Chinese, ""), "tutorial:both=两种", "tutorial:english=English", "tutorial:half=Half", "platform:bill=账单", "platform:shop=shop")
	expectOutline(t, site.View(content.English, ""), "tutorial:both=Both", "tutorial:english=English", "tutorial:half=Half", "platform:bill=Billing", "platform:shop=shop")
	if got := site.View(content.Chinese, "").Tutorial("english").Locale; got != content.English {
		t.Errorf("the fallback's locale is %q", got)
	}
	expectProblems(t, site.Problems, "hidden en-US/g/a.md", "unreadable platforms/broken.en-US.yaml", "hidden platforms/broken.yaml",
		"hidden platforms/draft.en-US.yaml:2", "hidden platforms/draft.yaml", "unreachable platforms/lost", "unreachable stray.md",
		"hidden zh-CN/g/_index.md:2", "hidden zh-CN/half.md:2")
}

func TestOneSlugTwiceNamesBothUnlessHostsTellThemApart(t *testing.T) {
	site := folder{
		"a.md": "# A", "a/index.md": "# Index",
		"eu.md": matter("slug: start", "hosts: EU.example:443"), "us.md": matter("slug: start", "hosts: [us.example, '[::1]']"),
	}.load()
	expectProblems(t, site.Problems, "unreachable a.md a/index.md and a.md both")
	for host, want := range map[string]string{"eu.example.:8080": "eu", "US.example": "us", "[::1]:80": "us"} {
		if got := site.View(content.Chinese, host).Tutorial("start"); got == nil || got.Title != want {
			t.Errorf("%s gets %+v", host, got)
		}
	}
	if site.View(content.Chinese, "a.example") != site.View(content.Chinese, "b.example") {
		t.Error("each unknown host takes memory of its own")
	}
}

func TestDanglingLinks(t *testing.T) {
	site := folder{
		"zh-CN/g/a.md": matter("title: A") + "[有](../b.md#x) [站外](https://example.com/c.md)\n[无](c.md) `[码](d.md)`\n[稿](../draft.md)\n[英](../../en-US/b.md) [外](../../README.md)\n[缺](../../en-US/c.md)",
		"en-US/b.md":   "# B", "en-US/draft.md": matter("draft: true"),
	}.load()
	expectProblems(t, site.DanglingLinks(), `dangling zh-CN/g/a.md:7 the link to "c.md"`, "dangling zh-CN/g/a.md:8", "dangling zh-CN/g/a.md:10")
}

// A folder with hidden pages gives the view that it would without them.
func TestHiddenIsTheSameAsMissing(t *testing.T) {
	rules := rapid.SampledFrom([]string{"", "", "hosts: here", "hosts: there", "draft: true", "unlisted: true", "draft: maybe"})
	shows := func(rule string) bool { return rule == "" || rule == "hosts: here" }
	locales, dirs := []string{"zh-CN", "en-US"}, []string{".", "a", "a/b", "c"}
	rapid.Check(t, func(t *rapid.T) {
		whole, public, covered := folder{}, folder{}, map[string]bool{}
		for _, dir := range dirs[1:] {
			name, rule := path.Join(rapid.SampledFrom(locales).Draw(t, "locale"), dir, "_index.md"), rules.Draw(t, "rule")
			whole[name], covered[dir] = matter(rule, "title: "+name), !shows(rule) || covered[path.Dir(dir)]
			if !covered[dir] {
				public[name] = matter("title: " + name)
			}
		}
		for i := range rapid.IntRange(0, 8).Draw(t, "pages") {
			dir, rule := rapid.SampledFrom(dirs).Draw(t, "dir"), rules.Draw(t, "rule")
			name := path.Join(rapid.SampledFrom(locales).Draw(t, "locale"), dir, fmt.Sprint(i, ".md"))
			keys := rapid.StringMatching(`(slug: [xy]\n)?(order: [1-9]\n)?`).Draw(t, "keys")
			if whole[name] = matter(rule, keys); shows(rule) && !covered[dir] {
				public[name] = matter(keys)
			}
		}
		for _, locale := range []content.Locale{content.Chinese, content.English} {
			got, want := whole.load().View(locale, "here"), public.load().View(locale, "here")
			if !reflect.DeepEqual(got.Catalog, want.Catalog) || (got.Tutorial("x") == nil) != (want.Tutorial("x") == nil) {
				t.Fatalf("got\n%s\nwant\n%s", outline(got), outline(want))
			}
		}
	})
}
