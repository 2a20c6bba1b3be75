package content

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"
)

type loader struct {
	*Site
	fsys fs.FS
	old  *files
	// covers holds what the front matter of each group hides, in either
	// locale, by coverKey.
	covers map[string]visibility

	place                  string // the folder's absolute path, if it is on disk
	hasTrees, hasPlatforms bool
	settings               []string // files of site generators
	rules                  []rule

	includeDirs []string // from which generators look for includes
	includes    map[string]included
	included    int // bytes
}

type groupKey struct {
	locale Locale
	path   string
}

func coverKey(group string) string { return strings.ToLower(group) }

func (l *loader) report(kind ProblemKind, file, format string, args ...any) {
	l.Problems = append(l.Problems, Problem{Kind: kind, File: file, Message: fmt.Sprintf(format, args...)})
}

// entry is a file or folder.
type entry struct {
	name, file string // its last element; its path in the folder
	isDir      bool
	parent     *entry
	failed     bool // it is a folder that could not be listed
	linked     bool // it is, or is under, a symbolic link to a folder
}

func stem(name string) string { return strings.TrimSuffix(name, path.Ext(name)) }

// isGroupFile reports whether name is _index.md, or one of Hugo's _index.en.md.
func isGroupFile(name string) bool {
	return isMarkdown(name) && strings.HasPrefix(strings.ToLower(name), "_index.")
}

// list returns what is in dir, in the order of names, but for the names that are skipped.
func (l *loader) list(dir *entry) []*entry {
	if _, err := l.stat(dir.file); err != nil {
		l.Problems, dir.failed = append(l.Problems, unreadable(dir.file, err)), true
		return nil
	}
	found, err := fs.ReadDir(l.fsys, dir.file)
	if err != nil {
		l.Problems, dir.failed = append(l.Problems, unreadable(dir.file, l.failed(dir.file, err))), true
		return nil
	}
	var entries []*entry
	for _, d := range found {
		e := &entry{name: d.Name(), file: path.Join(dir.file, d.Name()), isDir: d.IsDir(), parent: dir, linked: dir.linked}
		if (e.name[0] == '.' || e.name[0] == '_' || e.name == "node_modules") && !isGroupFile(e.name) && !isCategoryFile(e.name) {
			continue
		}
		if d.Type()&fs.ModeSymlink == 0 || isMarkdown(e.name) || l.followLink(e) {
			entries = append(entries, e)
		}
	}
	return entries
}

// followLink reports whether the symbolic link e is to be kept. One link to a
// folder on any path is enough for real layouts, and rules out endless ones.
func (l *loader) followLink(e *entry) bool {
	info, err := l.stat(e.file)
	if err != nil {
		l.report(Unreadable, e.file, "the symbolic link is not followed: %v", err)
		return true // As an unreadable file, it may still have to hide its translation.
	}
	if !info.IsDir() {
		return true
	}
	loops := e.linked
	for above := e.parent; above != nil; above = above.parent {
		loops = loops || os.SameFile(info, l.files.stamps[above.file].info)
	}
	if loops {
		l.report(Unreadable, e.file, "the symbolic link is not followed: it leads to a folder above it, or is inside another link")
	}
	e.isDir, e.linked = true, true
	return !loops
}

func (l *loader) readRoot() {
	entries := l.list(&entry{file: "."})
	l.hasTrees = slices.ContainsFunc(entries, func(e *entry) bool { return e.isDir && localeNamed(e.name) != bothLocales })
	var rest []*entry
	var platforms []*entry
	for _, e := range entries {
		switch locale := localeNamed(e.name); {
		case e.isDir && locale != bothLocales:
			l.readGroup(groupKey{locale, "."}, l.list(e))
		case e.isDir && strings.EqualFold(e.name, "platforms") && l.holdsPlatforms(e):
			platforms, l.hasPlatforms = append(platforms, l.list(e)...), true
		case !l.hasTrees || isGroupFile(e.name) || !e.isDir && isSettings(e.name):
			rest = append(rest, e)
		default:
			l.reportStray(e, "it is outside zh-CN/ and en-US/")
		}
	}
	l.readGroup(groupKey{bothLocales, "."}, rest)
	l.readPlatforms(platforms)
}

// reportStray reports the pages at or under e, where none is read.
func (l *loader) reportStray(e *entry, why string) {
	if e.isDir {
		for _, child := range l.list(e) {
			l.reportStray(child, why)
		}
	} else if isMarkdown(e.name) && !strings.EqualFold(stem(e.name), "README") && !isGroupFile(e.name) {
		l.report(Unreachable, e.file, "not served: %s", why)
	}
}

func (l *loader) readGroup(group groupKey, entries []*entry) {
	for _, e := range entries {
		name := path.Join(group.path, norm.NFC.String(e.name))
		switch {
		case e.isDir:
			if l.readGroup(groupKey{group.locale, name}, l.list(e)); e.failed {
				l.covers[coverKey(name)] = hidden // Its _index.md might say so.
			}
		case isGroupFile(e.name):
			p := l.readPage(e.file)
			l.groups[group] = p.frontMatter
			l.covers[coverKey(group.path)] = l.covers[coverKey(group.path)].and(p.visible)
		case isCategoryFile(e.name):
			l.readCategory(group, e.file)
		case isSettings(e.name):
			l.settings = append(l.settings, e.file)
		case isMarkdown(e.name):
			p := l.readPage(e.file)
			l.tutorials = append(l.tutorials, &Tutorial{
				Title: cmp.Or(p.title, stem(e.name)), Markdown: p.markdown, PublishedAt: p.publishedAt, Locale: group.locale,
				file: e.file, path: name, order: p.order, visible: p.visible,
			})
		case slices.Contains(otherMarkup, strings.ToLower(path.Ext(e.name))):
			l.report(Unreachable, e.file, "not served: only Markdown is; convert it, or begin its name with _")
		}
	}
}

var otherMarkup = []string{".rst", ".adoc", ".asciidoc", ".org", ".textile", ".qmd", ".rmd", ".mdoc"}

// cover returns where a file shows once the groups above it and the generators'
// rules are applied, and why if one of them hides it. asPart is for an include.
func (l *loader) cover(file string, own visibility, asPart bool) (v visibility, why string) {
	for _, r := range l.rules {
		if (!asPart || !r.partial) && r.matches(file) {
			return hidden, r.why
		}
	}
	for dir := l.pagePath(file); dir != "."; {
		dir = path.Dir(dir)
		if own = own.and(l.covers[coverKey(dir)]); l.covers[coverKey(dir)].nowhere() {
			return hidden, fmt.Sprintf("the group %q is hidden", dir)
		}
	}
	return own, ""
}

// settleTutorials applies all that hides, now that both locales are read. It
// drops the pages that then show nowhere, and completes the others.
func (l *loader) settleTutorials() {
	l.tutorials = slices.DeleteFunc(l.tutorials, func(t *Tutorial) bool {
		if t.visible.nowhere() {
			return true
		}
		var why string
		if t.visible, why = l.cover(t.file, t.visible, false); why != "" {
			l.report(Hidden, t.file, "%s", why)
			return true
		}
		if t.visible.nowhere() {
			l.report(Unreachable, t.file, "no host is allowed both by it and by every group above it")
			return true
		}
		if !l.expandIncludes(t) {
			return true
		}
		var inFolder string
		t.Slug, inFolder = slugs(t.path, l.files.pages[t.file].slug)
		if t.inFolder = t; inFolder != t.Slug {
			t.inFolder = new(*t)
			t.inFolder.Slug = inFolder
		}
		l.noteHosts(t.visible)
		return false
	})
}

func (l *loader) noteHosts(v visibility) {
	for _, host := range v.hosts {
		l.hosts[host] = true
	}
}
