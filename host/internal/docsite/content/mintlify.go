package content

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/caphost/caphost/sdk/openapi/tree"
)

var (
	mintlifyTitles = []string{"group", "tab", "anchor", "dropdown", "version", "product", "item", "language"}
	mintlifyLists  = []string{"pages", "groups", "tabs", "anchors", "dropdowns", "versions", "products", "menu", "languages"}
)

// mintlify reads one site's navigation.
type mintlify struct {
	*loader
	dir           string
	shown, hidden map[string]bool // pages, by where they are listed
	read          int             // files
	err           error
}

func (l *loader) readMintlify(file string) {
	m := &mintlify{loader: l, dir: path.Dir(file), shown: map[string]bool{}, hidden: map[string]bool{}}
	text, settings, err := l.readSettings(file)
	mayBeSaving := strings.TrimSpace(text) == "" && !isOutside(file)
	if !mayBeSaving && !strings.Contains(text, `"navigation"`) && !strings.Contains(text, "mintlify") {
		return // Other programs write a docs.json too.
	}
	nav := m.items(settings.Get("navigation"), m.shown)
	ignored, _, ignoreErr := l.readText(path.Join(m.dir, ".mintignore"))
	if ignoreErr != nil && !errors.Is(ignoreErr, fs.ErrNotExist) {
		m.err = fmt.Errorf(".mintignore: %w", ignoreErr)
	}
	if err := cmp.Or(err, m.err); err != nil {
		l.hideAll(file, m.dir, err)
		return
	}
	l.rules = append(l.rules, rule{why: "it is in a hidden part of the navigation in " + file, matches: func(file string) bool {
		page := l.pagePath(file)
		return (m.hidden[stem(page)] || m.hidden[defaultSlug(page)]) && !m.shown[stem(page)] && !m.shown[defaultSlug(page)]
	}})
	l.hideMatching(m.dir, ignored, rule{why: ".mintignore names it", byPattern: true})
	l.hideMatching(m.dir, "README.md\nLICENSE.md\nCHANGELOG.md\nCONTRIBUTING.md", rule{why: "Mintlify publishes no file of that name", partial: true})
	l.hideMatching(m.dir, "/snippets/", rule{why: "Mintlify's snippets are parts of pages", partial: true})
	l.addLayout(m.dir, nav)
	l.includeDirs = append(l.includeDirs, path.Join(m.dir, "snippets"))
}

// items reads part of the navigation, and notes its pages in listed.
func (m *mintlify) items(n *tree.Node, listed map[string]bool) (items []navItem) {
	switch n.Kind() {
	case tree.String:
		item := m.navPage("", m.join(m.dir, n.Text()))
		listed[item.page] = true
		return []navItem{item}
	case tree.Array:
		for _, item := range n.List() {
			items = append(items, m.items(item, listed)...)
		}
		return items
	}
	if isSet(n.Get("hidden")) {
		listed = m.hidden
	}
	if ref := n.Get("$ref"); ref != nil {
		items = m.items(m.follow(ref), listed)
	}
	if root := n.Get("root"); root != nil {
		items = append(items, m.items(root, listed)...)
	}
	var title string
	for key, value := range n.Members() {
		if slices.Contains(mintlifyLists, key) {
			items = append(items, m.items(value, listed)...)
		} else if slices.Contains(mintlifyTitles, key) && (key != "language" || !m.hasTrees) {
			title = value.Text()
		}
	}
	return []navItem{{title: title, items: items}}
}

func (m *mintlify) follow(ref *tree.Node) *tree.Node {
	if m.read++; m.read > maxSettings {
		m.err = errTooManySettings
		return nil
	}
	file := path.Join(path.Dir(ref.File), ref.Text())
	if rest, _ := under(m.dir, file); isOutside(rest) {
		m.err = fmt.Errorf("$ref %q: no file outside the site is followed", ref.Text())
		return nil
	}
	_, to, err := m.readSettings(file)
	if err != nil {
		m.err = fmt.Errorf("$ref %q: %w", ref.Text(), err)
	}
	return to
}

// isSet reads a flag that hides: whatever is not plainly false sets it.
func isSet(flag *tree.Node) bool { return flag != nil && (flag.Kind() != tree.Bool || flag.True()) }
