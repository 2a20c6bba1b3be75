package content

import (
	"cmp"
	"fmt"
	"net/url"
	"path"
	"strings"

	"github.com/caphost/caphost/sdk/openapi/tree"
)

func (l *loader) readMkDocs(file string) {
	dir := path.Dir(file)
	text, settings, err := l.inheritedSettings(file, 0)
	if err != nil {
		if first, _, _ := strings.Cut(l.wayDown(dir), "/"); !isOutside(file) || first == "docs" || strings.Contains(text, first) {
			l.hideAll(file, dir, err)
		}
		return
	}
	base := l.join(dir, cmp.Or(mkdocsText(settings.Get("docs_dir")), "docs"))
	locale, top := l.inTree(base)
	switch {
	case isOutside(file) && l.wayDown(base) != "": // The folder is a part of docs_dir.
	case isOutside(file) && !l.isDir(base):
		return // It is another folder's.
	case !l.isDir(base) || l.hasTrees && locale == bothLocales && base != ".":
		base = dir // It was put among its pages.
	default:
		_, project := l.inTree(dir)
		l.rules = append(l.rules, rule{why: "it is outside the docs_dir of " + file, partial: true, matches: func(page string) bool {
			_, inProject := under(project, l.pagePath(page))
			_, inDocs := under(top, l.pagePath(page))
			return inProject && !inDocs
		}})
	}
	l.hideMatching(base, patternLines(settings.Get("draft_docs")), rule{why: "draft_docs in " + file + " names it", byPattern: true})
	l.hideMatching(base, "/templates/\n"+patternLines(settings.Get("exclude_docs")),
		rule{why: "exclude_docs in " + file + " names it, or MkDocs's default does", partial: true, byPattern: true})
	l.addLayout(dir, l.mkdocsNav(base, "", cmp.Or(settings.Get("nav"), settings.Get("pages"))))

	l.includeDirs = append(l.includeDirs, dir)
	for _, extension := range settings.Get("markdown_extensions").List() {
		for _, name := range extension.Get("pymdownx.snippets").Get("base_path").List() {
			l.includeDirs = append(l.includeDirs, l.join(dir, name.Text()))
		}
	}
}

// inheritedSettings follows INHERIT.
func (l *loader) inheritedSettings(file string, depth int) (text string, settings *tree.Node, err error) {
	text, settings, err = l.readSettings(file)
	parent := settings.Get("INHERIT").Text()
	switch {
	case err != nil || parent == "":
		return text, settings, err
	case depth == maxSettings:
		return text, nil, errTooManySettings
	}
	_, merged, err := l.inheritedSettings(l.join(path.Dir(file), parent), depth+1)
	if err != nil {
		if depth == 0 {
			err = fmt.Errorf("INHERIT %q: %w", parent, err)
		}
		return text, nil, err
	}
	merged = merged.Without()
	for key, value := range settings.Members() {
		merged.Set(key, value)
	}
	return text, merged, nil
}

// mkdocsText reads a string, or the default of one that is written !ENV [NAME, default].
func mkdocsText(n *tree.Node) string {
	if list := n.List(); len(list) > 0 {
		return list[len(list)-1].Text()
	}
	return ""
}

func patternLines(n *tree.Node) string {
	var lines []string
	for _, item := range n.List() {
		lines = append(lines, item.Text())
	}
	return strings.Join(lines, "\n")
}

func (l *loader) mkdocsNav(base, title string, n *tree.Node) (items []navItem) {
	if n.Kind() == tree.String {
		name := n.Text()
		if plain, err := url.PathUnescape(name); err == nil {
			name = plain
		}
		if strings.HasSuffix(name, "/") && l.isDir(l.join(base, name)) {
			return []navItem{{title: title, items: []navItem{l.navFolder(l.join(base, name))}}}
		}
		return []navItem{l.navPage(title, l.join(base, name))}
	}
	for key, value := range n.Members() {
		items = append(items, l.mkdocsNav(base, key, value)...)
	}
	if n.Kind() == tree.Array {
		for _, item := range n.List() {
			items = append(items, l.mkdocsNav(base, "", item)...)
		}
	}
	if title == "" {
		return items
	}
	return []navItem{{title: title, items: items}}
}
