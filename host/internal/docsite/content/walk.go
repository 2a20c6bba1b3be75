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
		if (e.name[0] == '.' || e.name[0] == '_' || e.name == "node_modules") && !isGroupFile(e.name) {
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
	hasTrees := slices.ContainsFunc(entries, func(e *entry) bool { return e.isDir && localeNamed(e.name) != bothLocales })
	var rest []*entry
	var platforms []*entry
	for _, e := range entries {
		switch locale := localeNamed(e.name); {
		case e.isDir && locale != bothLocales:
			l.readGroup(groupKey{locale, "."}, l.list(e))
		case e.isDir && strings.EqualFold(e.name, "platforms") && l.holdsPlatforms(e):
			platforms = append(platforms, l.list(e)...)
		case !hasTrees || isGroupFile(e.name):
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
		case isMarkdown(e.name):
			p := l.readPage(e.file)
			l.tutorials = append(l.tutorials, &Tutorial{
				Title: cmp.Or(p.title, stem(e.name)), Slug: cleanSlug(cmp.Or(p.slug, defaultSlug(name))),
				Markdown: p.markdown, PublishedAt: p.publishedAt, Locale: group.locale,
				file: e.file, path: name, order: p.order, visible: p.visible,
			})
		}
	}
}

func defaultSlug(name string) string {
	if base := stem(path.Base(name)); strings.EqualFold(base, "index") || strings.EqualFold(base, "README") {
		return path.Dir(name)
	}
	return stem(name)
}

// cleanSlug drops outer slashes, and composes the accents that macOS keeps
// apart in file names. The root is "index".
func cleanSlug(slug string) string {
	return cmp.Or(norm.NFC.String(path.Clean("/" + slug)[1:]), "index")
}

// settleTutorials applies each group's rules to all beneath it, now that both
// locales are read, and drops the pages that then show nowhere.
func (l *loader) settleTutorials() {
	bySlug := map[groupKey][]*Tutorial{}
	l.tutorials = slices.DeleteFunc(l.tutorials, func(t *Tutorial) bool {
		if t.visible.nowhere() {
			return true
		}
		for dir := t.path; dir != "."; {
			dir = path.Dir(dir)
			if t.visible = t.visible.and(l.covers[coverKey(dir)]); l.covers[coverKey(dir)].nowhere() {
				l.report(Hidden, t.file, "the group %q is hidden", dir)
				return true
			}
		}
		if t.visible.nowhere() {
			l.report(Unreachable, t.file, "no host is allowed both by it and by every group above it")
			return true
		}
		key := groupKey{t.Locale, t.Slug}
		if i := slices.IndexFunc(bySlug[key], func(o *Tutorial) bool { return !o.visible.and(t.visible).nowhere() }); i >= 0 {
			l.report(Unreachable, t.file, "%s and %s both have the slug %q; the first is served, so give one another", bySlug[key][i].file, t.file, t.Slug)
		}
		bySlug[key] = append(bySlug[key], t)
		l.noteHosts(t.visible)
		return false
	})
}

func (l *loader) noteHosts(v visibility) {
	for _, host := range v.hosts {
		l.hosts[host] = true
	}
}
