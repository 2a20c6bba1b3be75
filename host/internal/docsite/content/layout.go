package content

import (
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/caphost/caphost/sdk/openapi/tree"
)

// layout is what a site generator's own settings say of the pages. Its paths
// are those in a locale's tree, so it holds for translations too.
type layout struct {
	group string // in which nav is laid out
	nav   []navItem
}

// navItem is a page, all pages of a folder, or a section that holds more items.
type navItem struct {
	title        string
	locale       Locale // of the tree in which it is named
	page, folder string // page has no extension
	items        []navItem
}

// rule hides files by their paths in the folder.
type rule struct {
	why     string
	matches func(file string) bool
	// partial marks files that are no pages, but may be included in one.
	partial bool
	// byPattern marks a rule that names its files, and so hides platforms too.
	byPattern bool
}

// generators has the reader of each file of settings.
var generators = map[string]func(*loader, string){
	"mkdocs.yml": (*loader).readMkDocs, "mkdocs.yaml": (*loader).readMkDocs,
	"docs.json": (*loader).readMintlify, "mint.json": (*loader).readMintlify,
	"sidebars.json":        (*loader).readSidebars,
	"docusaurus.config.js": (*loader).readDocusaurus, "docusaurus.config.ts": (*loader).readDocusaurus,
	"docusaurus.config.mjs": (*loader).readDocusaurus, "docusaurus.config.cjs": (*loader).readDocusaurus,
}

func isSettings(name string) bool { return generators[strings.ToLower(name)] != nil }

// maxAbove is how many folders up settings are looked for.
const maxAbove = 3

// readLayouts reads the settings that the walk has met, and those above the folder.
func (l *loader) readLayouts() {
	if f, ok := l.fsys.(*folder); ok {
		l.place = f.place()
		files := []string{"../sidebars.json", "../website/sidebars.json"}
		for up := range maxAbove {
			for _, name := range []string{"mkdocs.yml", "mkdocs.yaml", "docs.json", "mint.json"} {
				files = append(files, l.join(strings.Repeat("../", up+1), name))
			}
		}
		for _, file := range files {
			if _, err := l.stat(file); err == nil && !slices.Contains(l.settings, file) {
				l.settings = append(l.settings, file)
			}
		}
	}
	for _, file := range l.settings {
		generators[strings.ToLower(path.Base(file))](l, file)
	}
}

// readSettings returns a file's text, and the object in it.
func (l *loader) readSettings(file string) (text string, root *tree.Node, err error) {
	if text, _, err = l.readText(file); err != nil {
		return "", nil, err
	}
	if root, _, err = tree.Parse(file, text); err == nil && root.Kind() != tree.Object && root.Kind() != tree.Array {
		err = errors.New("it holds no settings")
	}
	return text, root, err
}

// hideAll is for settings that cannot be read, and might have hidden any page under dir.
func (l *loader) hideAll(file, dir string, err error) {
	problem := unreadable(file, err)
	problem.Message += "; its pages are hidden until it can be read"
	l.Problems = append(l.Problems, problem)
	l.hideMatching(dir, "*", rule{why: file + " cannot be read"})
}

// hideMatching hides the pages under dir that patterns name, which are as in a .gitignore.
// They may name a page with its locale's tree, or without it for every locale.
func (l *loader) hideMatching(dir, patterns string, r rule) {
	locale, top := l.inTree(dir)
	down, ignored := l.wayDown(dir), parseIgnore(norm.NFC.String(patterns))
	named := func(name string) bool {
		rest, ok := under(top, name)
		return ok && ignored.matches(norm.NFC.String(path.Join(down, rest)))
	}
	r.matches = func(file string) bool {
		return named(l.pagePath(file)) || locale == bothLocales && named(file)
	}
	l.rules = append(l.rules, r)
}

// join is path.Join, for a path that may leave the folder and come back into it.
func (l *loader) join(dir, name string) string {
	joined := path.Join(dir, strings.ReplaceAll(name, `\`, "/"))
	if !isOutside(joined) || l.place == "" {
		return joined
	}
	rest, _ := filepath.Rel(l.place, filepath.Join(l.place, joined)) // Both are absolute.
	return filepath.ToSlash(rest)
}

// wayDown returns the folder's path from dir if dir is above it, and otherwise "".
func (l *loader) wayDown(dir string) string {
	if path.Base(dir) != ".." || l.place == "" {
		return ""
	}
	down, _ := filepath.Rel(filepath.Join(l.place, dir), l.place) // Both are absolute.
	return filepath.ToSlash(down)
}

func isOutside(file string) bool { return file == ".." || strings.HasPrefix(file, "../") }

// under returns name as it is called from dir, if it is dir or is in it.
func under(dir, name string) (rest string, ok bool) {
	switch dir {
	case ".":
		return name, true
	case name:
		return ".", true
	}
	return strings.CutPrefix(name, dir+"/")
}

func (l *loader) isDir(name string) bool {
	if isOutside(name) {
		return false
	}
	info, err := l.stat(name)
	return err == nil && info.IsDir()
}

// inTree takes a path in the folder apart. What is beside the folder is at the top of each tree.
func (l *loader) inTree(file string) (Locale, string) {
	if isOutside(file) {
		return bothLocales, "."
	}
	file = norm.NFC.String(file)
	if top, _, _ := strings.Cut(file, "/"); localeNamed(top) != bothLocales {
		rest, _ := under(top, file)
		return localeNamed(top), rest
	}
	return bothLocales, file
}

func (l *loader) pagePath(file string) string {
	_, name := l.inTree(file)
	return name
}

func (l *loader) navPage(title, file string) navItem {
	if isOutside(file) {
		return navItem{}
	}
	locale, page := l.inTree(file)
	if isMarkdown(page) {
		page = stem(page)
	}
	return navItem{title: title, locale: locale, page: page}
}

func (l *loader) navFolder(dir string) navItem {
	locale, dir := l.inTree(dir)
	return navItem{locale: locale, folder: dir}
}

func (l *loader) addLayout(dir string, nav []navItem) {
	_, group := l.inTree(dir)
	l.layouts = append(l.layouts, layout{group, nav})
}

// maxSettings bounds the files that one file of settings may draw in.
const maxSettings = 100

var errTooManySettings = fmt.Errorf("it draws in itself, or over %d files", maxSettings)
