// Package content reads a documentation folder: tutorials in two locales,
// their groups, and API platforms. [Load] gives a [Site], and [Site.View] the
// part of it that one request may see. Nothing hidden leaves this package.
package content

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/caphost/caphost/sdk/openapi"
	"github.com/caphost/caphost/sdk/openapi/tree"
)

// Locale is a language of the site.
type Locale string

// The locales. Chinese is the default.
const (
	Chinese Locale = "zh-CN"
	English Locale = "en-US"

	bothLocales Locale = ""
)

// Other returns the locale that l falls back on.
func (l Locale) Other() Locale {
	if l == English {
		return Chinese
	}
	return English
}

// localeNamed returns the locale that part of a file's name spells, or bothLocales.
func localeNamed(name string) Locale {
	for _, l := range []Locale{Chinese, English} {
		if strings.EqualFold(strings.ReplaceAll(name, "_", "-"), string(l)) {
			return l
		}
	}
	return bothLocales
}

// Tutorial is a page.
type Tutorial struct {
	Title, Slug string
	Markdown    string    // without front matter, and with what it includes
	PublishedAt time.Time // zero if not given
	Locale      Locale    // empty in a folder without locale trees

	file    string // in the folder
	path    string // in its locale's tree
	order   *float64
	visible visibility
	// inFolder is the same page under the slug that it takes when its own is contested.
	inFolder *Tutorial
}

// Platform is an API.
type Platform struct {
	Name string
	*openapi.Document
	SourceBytes int

	file    string
	locale  Locale
	guessed bool // its file was chosen by what it holds, not by its name
	visible visibility
}

// Site is a folder as it was at one time. It is safe for concurrent use.
type Site struct {
	// Problems are in the order of their files.
	Problems []Problem

	tutorials  []*Tutorial // in the order of their files; none that is hidden everywhere
	platforms  []*Platform
	groups     map[groupKey]frontMatter
	categories map[groupKey]frontMatter // from Docusaurus's _category_ files
	layouts    []layout
	hosts      map[string]bool // that any rule names
	files      *files

	mu    sync.Mutex
	views map[viewKey]*View
}

// Load reads a folder, and reports in Site.Problems whatever it has to leave
// out. Files unchanged since previous, which may be nil, are not read again.
// It is up to fsys to refuse symbolic links that leave the folder, as [Open] does.
func Load(fsys fs.FS, previous *Site) *Site {
	site := &Site{
		groups: map[groupKey]frontMatter{}, categories: map[groupKey]frontMatter{},
		hosts: map[string]bool{}, files: newFiles(), views: map[viewKey]*View{},
	}
	l := &loader{Site: site, fsys: fsys, old: newFiles(), covers: map[string]visibility{}, includes: map[string]included{}}
	if previous != nil {
		l.old = previous.files
	}
	l.readRoot()
	l.readLayouts()
	l.hideNamedPlatforms()
	l.settleTutorials()
	l.reportSharedSlugs()
	sortProblems(site.Problems)
	site.Problems = slices.Compact(site.Problems)
	return site
}

// WithPlatform returns the site with one more platform, described by source in
// JSON, unless the folder has its own of that name, even a hidden one.
func (s *Site) WithPlatform(name string, source []byte) (*Site, error) {
	if slices.ContainsFunc(s.platforms, func(p *Platform) bool { return p.Name == name }) {
		return s, nil
	}
	doc, err := openapi.Load(name+".json", func(string) (string, error) { return string(source), nil })
	if err != nil {
		return s, fmt.Errorf("read platform %s: %w", name, err)
	}
	return &Site{
		Problems: s.Problems, tutorials: s.tutorials, groups: s.groups, categories: s.categories, layouts: s.layouts, hosts: s.hosts, files: s.files,
		platforms: append(slices.Clip(s.platforms), &Platform{Name: name, Document: doc, SourceBytes: len(source)}),
		views:     map[viewKey]*View{},
	}, nil
}

// Counts returns how many pages and API descriptions are served on some host,
// and how many operations those have. Translations count separately.
func (s *Site) Counts() (tutorials, platforms, operations int) {
	for _, p := range s.platforms {
		if !p.visible.nowhere() {
			platforms, operations = platforms+1, operations+len(p.Operations)
		}
	}
	return len(s.tutorials), platforms, operations
}

// ProblemKind says what a problem means for readers.
type ProblemKind string

// The kinds of problem.
const (
	Unreadable  ProblemKind = "unreadable"  // left out
	Unreachable ProblemKind = "unreachable" // readable, but nothing leads to it
	Dangling    ProblemKind = "dangling"    // a reference or link that leads nowhere
	Invalid     ProblemKind = "invalid"     // served, as far as it can be
	Hidden      ProblemKind = "hidden"      // left out because its author says so; no fault
)

// Problem is something that an operator should know about a file.
type Problem struct {
	Kind    ProblemKind `json:"kind"`
	File    string      `json:"file"`
	Line    int         `json:"line,omitempty"`
	Message string      `json:"message"`
}

// Place is the file, and the line if that is known.
func (p Problem) Place() string {
	if p.Line == 0 {
		return p.File
	}
	return fmt.Sprintf("%s:%d", p.File, p.Line)
}

func sortProblems(problems []Problem) {
	slices.SortFunc(problems, func(a, b Problem) int {
		return cmp.Or(cmp.Compare(a.File, b.File), a.Line-b.Line, cmp.Compare(a.Message, b.Message))
	})
}

func unreadable(file string, err error) Problem {
	if at, ok := errors.AsType[*tree.Error](err); ok {
		return Problem{Unreadable, file, at.Line, at.Message}
	}
	return Problem{Unreadable, file, 0, err.Error()}
}
