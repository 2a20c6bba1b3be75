package content

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/caphost/caphost/sdk/openapi"
)

// description is an API description, read without regard to its name.
type description struct {
	doc      *openapi.Document
	err      error
	sources  []string // every file that it asked for
	bytes    int
	visible  visibility
	problems []Problem
}

// splitLocale takes "billing.en-US" apart.
func splitLocale(name string) (string, Locale) {
	if locale := localeNamed(strings.TrimPrefix(path.Ext(name), ".")); locale != bothLocales {
		return stem(name), locale
	}
	return name, bothLocales
}

func isDescription(e *entry) bool {
	return !e.isDir && openapi.IsSource(e.name) && !isCategoryFile(e.name)
}

// entryPoints returns the files at which the platform e may start.
func (l *loader) entryPoints(e *entry) []*Platform {
	if !e.isDir {
		if !isDescription(e) {
			return nil
		}
		name, locale := splitLocale(stem(e.name))
		return []*Platform{{Name: norm.NFC.String(name), file: e.file, locale: locale}}
	}
	name, dirLocale := splitLocale(e.name)
	var found []*Platform
	files, several := l.rootFiles(e)
	for _, file := range files {
		base, locale := splitLocale(stem(file.name))
		p := &Platform{Name: norm.NFC.String(name), file: file.file, locale: cmp.Or(locale, dirLocale), guessed: !hasRootName(file)}
		if several {
			p.Name += "-" + norm.NFC.String(base)
		}
		found = append(found, p)
	}
	return found
}

func baseName(e *entry) string {
	base, _ := splitLocale(stem(e.name))
	return base
}

func hasRootName(e *entry) bool {
	return strings.EqualFold(baseName(e), "openapi") || strings.EqualFold(baseName(e), "swagger")
}

// rootFiles returns the files of dir that are named openapi or swagger. Without
// one, it returns the API descriptions nearest to the top that no other there
// refers to, with their translations, and whether they describe several APIs.
func (l *loader) rootFiles(dir *entry) (files []*entry, several bool) {
	for level := l.list(dir); len(level) > 0; {
		files = slices.DeleteFunc(slices.Clone(level), func(e *entry) bool { return !isDescription(e) })
		if slices.ContainsFunc(files, hasRootName) {
			return slices.DeleteFunc(files, func(e *entry) bool { return !hasRootName(e) }), false
		}
		roots, parts := map[string]bool{}, map[string]bool{}
		for _, e := range files {
			for _, source := range l.readDescription(e.file).sources[1:] {
				parts[source] = true
			}
		}
		for _, e := range files {
			if l.readDescription(e.file).err == nil && !parts[e.file] {
				roots[baseName(e)] = true
			}
		}
		if len(roots) > 0 {
			return slices.DeleteFunc(files, func(e *entry) bool { return !roots[baseName(e)] }), len(roots) > 1
		}
		var below []*entry
		for _, e := range level {
			if e.isDir {
				below = append(below, l.list(e)...)
			}
		}
		level = below
	}
	return nil, false
}

// holdsPlatforms tells the folder of API descriptions from a group of
// tutorials that happens to be called "platforms".
func (l *loader) holdsPlatforms(dir *entry) bool {
	return slices.ContainsFunc(l.list(dir), func(e *entry) bool { return l.entryPoints(e) != nil })
}

func (l *loader) readPlatforms(entries []*entry) {
	var all []*Platform
	cover := l.covers["."]
	for _, e := range entries {
		if all = append(all, l.entryPoints(e)...); isGroupFile(e.name) {
			cover = cover.and(l.readPage(e.file).visible)
		}
	}
	included := map[string]bool{}
	for _, p := range all {
		for _, source := range l.readDescription(p.file).sources[1:] {
			included[source] = true
		}
	}

	covers := map[string]visibility{}
	hiddenOperations := map[string][]openapi.Hidden{}
	first := map[groupKey]string{}
	for _, p := range all {
		d := l.files.platforms[p.file]
		if errors.Is(d.err, openapi.ErrNotOpenAPI) && included[p.file] || p.guessed && included[p.file] {
			continue // Schemas that platforms share.
		}
		l.Problems = append(l.Problems, d.problems...)
		covers[coverKey(p.Name)] = covers[coverKey(p.Name)].and(d.visible)
		if d.doc != nil {
			hiddenOperations[coverKey(p.Name)] = append(hiddenOperations[coverKey(p.Name)], d.doc.Hidden...)
		}
		if other := first[groupKey{p.locale, p.Name}]; other != "" {
			l.report(Unreachable, p.file, "%s and %s are both the platform %q; the first is served, so rename one", other, p.file, p.Name)
			continue
		}
		first[groupKey{p.locale, p.Name}] = p.file
		p.Document, p.SourceBytes = d.doc, d.bytes
		l.platforms = append(l.platforms, p)
	}
	for _, p := range l.platforms {
		p.visible = cover.and(covers[coverKey(p.Name)])
		if p.visible.nowhere() && !l.files.platforms[p.file].visible.nowhere() {
			l.report(Hidden, p.file, "another file of the platform %q, or a group above it, is hidden", p.Name)
		}
		if hidden := hiddenOperations[coverKey(p.Name)]; hidden != nil && p.Document != nil {
			all := len(p.Operations)
			if p.Document = p.Without(hidden); len(p.Operations) < all {
				l.report(Hidden, p.file, "another file of the platform %q hides %d of its operations", p.Name, all-len(p.Operations))
			}
		}
		l.noteHosts(p.visible)
	}
	for _, e := range entries {
		l.reportStray(e, "platforms/ holds API descriptions, not tutorials")
		isPart := func(file string) bool { return strings.HasPrefix(file, e.file+"/") }
		if e.isDir && l.entryPoints(e) == nil && !anyKey(included, isPart) {
			l.report(Unreachable, e.file, "not served: no file in it can be read as an API description, and no platform refers to it")
			l.reportBroken(e)
		}
	}
}

// hideNamedPlatforms hides, in both locales, each platform whose file a generator's settings exclude.
func (l *loader) hideNamedPlatforms() {
	for _, p := range l.platforms {
		i := slices.IndexFunc(l.rules, func(r rule) bool { return r.byPattern && r.matches(p.file) })
		if i < 0 {
			continue
		}
		for _, same := range l.platforms {
			if coverKey(same.Name) == coverKey(p.Name) && !same.visible.nowhere() {
				same.visible = hidden
				l.report(Hidden, same.file, "%s", l.rules[i].why)
			}
		}
	}
}

// reportBroken names the files under e that might have been a platform's root.
func (l *loader) reportBroken(e *entry) {
	for _, child := range l.list(e) {
		if child.isDir {
			l.reportBroken(child)
		} else if d := l.files.platforms[child.file]; d != nil && !errors.Is(d.err, openapi.ErrNotOpenAPI) {
			l.Problems = append(l.Problems, d.problems...)
		}
	}
}

func anyKey(set map[string]bool, match func(string) bool) bool {
	for key := range set {
		if match(key) {
			return true
		}
	}
	return false
}

func (l *loader) readDescription(file string) *description {
	if d := l.files.platforms[file]; d != nil {
		return d
	}
	d := l.old.platforms[file]
	if d == nil || !l.unchanged(d.sources...) {
		d = l.parseDescription(file)
	}
	l.files.platforms[file] = d
	return d
}

func (l *loader) parseDescription(file string) *description {
	d := &description{visible: hidden}
	d.doc, d.err = openapi.Load(file, func(name string) (string, error) {
		text, size, err := l.readText(name)
		d.sources, d.bytes = append(d.sources, name), d.bytes+size
		return text, err
	})
	if d.err != nil {
		d.problems = []Problem{unreadable(file, d.err)}
		return d
	}
	d.visible, d.problems = readVisibility(file, d.doc.Extensions, "x-")
	for _, h := range d.doc.Hidden {
		d.problems = append(d.problems, Problem{Hidden, h.File, h.Line, fmt.Sprintf("%s hides %s %s", h.Key, h.Method, h.Path)})
	}
	for _, e := range d.doc.Dangling {
		d.problems = append(d.problems, Problem{Dangling, e.File, e.Line, e.Message})
	}
	for _, e := range d.doc.Invalid {
		d.problems = append(d.problems, Problem{Invalid, e.File, e.Line, e.Message})
	}
	return d
}
