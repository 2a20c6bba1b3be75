package content

import (
	"errors"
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

// entryPoints returns the files at which the platform e may start.
func (l *loader) entryPoints(e *entry) []*Platform {
	if !e.isDir {
		if !openapi.IsSource(e.name) {
			return nil
		}
		name, locale := splitLocale(stem(e.name))
		return []*Platform{{Name: norm.NFC.String(name), file: e.file, locale: locale}}
	}
	var found []*Platform
	name, dirLocale := splitLocale(e.name)
	for _, child := range l.list(e) {
		base, locale := splitLocale(stem(child.name))
		if locale == bothLocales {
			locale = dirLocale
		}
		if !child.isDir && openapi.IsSource(child.name) && (strings.EqualFold(base, "openapi") || strings.EqualFold(base, "swagger")) {
			found = append(found, &Platform{Name: norm.NFC.String(name), file: child.file, locale: locale})
		}
	}
	return found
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
	first := map[groupKey]string{}
	for _, p := range all {
		d := l.files.platforms[p.file]
		if errors.Is(d.err, openapi.ErrNotOpenAPI) && included[p.file] {
			continue // Schemas that platforms share.
		}
		l.Problems = append(l.Problems, d.problems...)
		covers[coverKey(p.Name)] = covers[coverKey(p.Name)].and(d.visible)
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
		l.noteHosts(p.visible)
	}
	for _, e := range entries {
		l.reportStray(e, "platforms/ holds API descriptions, not tutorials")
		isPart := func(file string) bool { return strings.HasPrefix(file, e.file+"/") }
		if e.isDir && l.entryPoints(e) == nil && !anyKey(included, isPart) {
			l.report(Unreachable, e.file, "not served: it has no openapi.yaml or openapi.json, and no platform refers to it")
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
	for _, e := range d.doc.Dangling {
		d.problems = append(d.problems, Problem{Dangling, e.File, e.Line, e.Message})
	}
	for _, e := range d.doc.Invalid {
		d.problems = append(d.problems, Problem{Invalid, e.File, e.Line, e.Message})
	}
	return d
}
