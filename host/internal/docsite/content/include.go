package content

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// What includes may add to one page and to a site, in bytes. Each costs at
// least minInclude, which bounds their number too.
const (
	maxPageIncludes = 4 << 20
	maxSiteIncludes = 256 << 20
	minInclude      = 1 << 10
)

// directives are the ways to write an include, each on a line of its own.
var directives = []struct {
	*regexp.Regexp
	fromPage bool // its path is tried from the page first, and not from the top
	inCode   bool // it works in a code block too
}{
	{regexp.MustCompile(`^-+8<-+\s+["'](.+)["']$`), false, true},                                // PyMdown's snippets
	{regexp.MustCompile(`^\{!>?\s*(\S.*?)\s*!\}$`), false, true},                                // markdown-include
	{regexp.MustCompile(`^\{\{\s*#include\s+(\S+)\s*\}\}$`), true, true},                        // mdBook
	{regexp.MustCompile(`^\{%-?\s*include[\w-]*\s+["']?([^"'\s]+)["']?\s*-?%\}$`), true, false}, // Jekyll, and MkDocs's plugins
	{regexp.MustCompile(`^<!--\s*@include:\s*(\S+?)\s*-->$`), true, false},                      // VitePress
	{regexp.MustCompile(`^<Snippet\s+file=["'](.+?)["']\s*/>$`), false, false},                  // Mintlify
}

var (
	mayInclude    = regexp.MustCompile(`8<-|\{!|include|<Snippet|\.mdx?["']`)
	sectionMarker = regexp.MustCompile(`(?:-+8<-+\s+\[(start|end):|ANCHOR(_END)?:\s*)([\w-]+)`)
	mdxImport     = regexp.MustCompile(`^import\s+(\w+)\s*(?:,\s*\{[^}]*\}\s*)?from\s+["'](.+\.mdx?)["'];?$`)
	mdxUse        = regexp.MustCompile(`^<(\w+)(?:\s[^<>]*)?/>$`)
	codeFence     = regexp.MustCompile("^(?:```+|~~~+)")
)

// expansion is one page while its includes are filled in.
type expansion struct {
	*loader
	page    *Tutorial
	open    []string // the files that are being included, the page's first
	spent   int
	missing []Problem
	hasText bool // it has more than includes that failed
}

// expandIncludes reports whether anything is left of the page.
func (l *loader) expandIncludes(t *Tutorial) bool {
	if !mayInclude.MatchString(t.Markdown) {
		return true
	}
	x := &expansion{loader: l, page: t}
	var out strings.Builder
	p := l.files.pages[t.file]
	x.write(&out, t.file, t.Markdown, p.bodyLine, "")
	if t.Markdown = out.String(); !p.named {
		t.Title = cmp.Or(firstHeading(t.Markdown), t.Title)
	}
	empty := !x.hasText && x.missing != nil
	for _, problem := range x.missing {
		if empty {
			problem.Kind, problem.Message = Unreadable, problem.Message+"; "+t.file+" has nothing else, and is left out"
		}
		l.Problems = append(l.Problems, problem)
	}
	return !empty
}

// write adds text, which begins at a line of file, to out.
func (x *expansion) write(out *strings.Builder, file, text string, number int, indent string) {
	x.open = append(x.open, file)
	defer func() { x.open = x.open[:len(x.open)-1] }()
	imported := map[string]string{}
	fence, inBlock := "", false
	for line := range strings.Lines(text) {
		words := strings.TrimSpace(line)
		name, fromPage := directive(words, fence != "")
		switch use, imports := mdxUse.FindStringSubmatch(words), mdxImport.FindStringSubmatch(words); {
		case words == "--8<--" && fence == "":
			inBlock, line = !inBlock, ""
		case inBlock && strings.HasPrefix(words, ";"), len(x.open) > 1 && sectionMarker.MatchString(words):
			line = ""
		case inBlock:
			name = words
		case fence != "":
			if strings.HasPrefix(words, fence) && strings.Trim(words, fence[:1]) == "" {
				fence = ""
			}
		case imports != nil:
			imported[imports[1]], line = imports[2], ""
		case use != nil && imported[use[1]] != "":
			name, fromPage = imported[use[1]], true
		default:
			fence = codeFence.FindString(words)
		}
		if name == "" {
			x.hasText = x.hasText || line != "" && words != ""
		} else if err := x.include(out, file, name, fromPage, indent+line[:strings.Index(line, words)]); err == nil {
			line = ""
		} else if fence == "" { // In a code block, it may only show the syntax.
			x.missing = append(x.missing, Problem{Dangling, file, number, fmt.Sprintf("the include of %q is not followed: %v", name, err)})
		}
		if number++; line != "" {
			out.WriteString(indent)
			out.WriteString(line)
			x.spent += len(indent)
		}
	}
}

func directive(line string, inCode bool) (name string, fromPage bool) {
	if line == "" || !strings.Contains("-{<", line[:1]) {
		return "", false
	}
	for _, d := range directives {
		if m := d.FindStringSubmatch(line); m != nil && (d.inCode || !inCode) {
			return m[1], d.fromPage
		}
	}
	return "", false
}

func (x *expansion) include(out *strings.Builder, from, name string, fromPage bool, indent string) error {
	if strings.Contains(name, "://") {
		return errors.New("nothing is fetched")
	}
	name, part, _ := strings.Cut(name, ":")
	file := x.findInclude(from, name, fromPage)
	if file == "" {
		return errors.New("the folder has no such file, or it includes itself; if it is above the folder, make that the folder")
	}
	source := x.readInclude(file)
	if source.err != nil {
		return source.err
	}
	if !x.page.visible.within(source.visible) {
		return errors.New("it is hidden where the page is not")
	}
	cost := max(minInclude, len(source.markdown)+len(indent)*strings.Count(source.markdown, "\n"))
	if x.spent+cost > maxPageIncludes || x.included+cost > maxSiteIncludes {
		return fmt.Errorf("includes may add %d MiB to a page, and %d MiB to a site", maxPageIncludes>>20, maxSiteIncludes>>20)
	}
	x.spent, x.included = x.spent+cost, x.included+cost
	text, err := excerpt(source.markdown, part)
	if err == nil {
		x.write(out, file, strings.TrimSuffix(text, "\n")+"\n", source.bodyLine, indent)
	}
	return err
}

// findInclude returns "" if there is no such file that may be included.
func (x *expansion) findInclude(from, name string, fromPage bool) string {
	var dirs []string
	for dir := from; dir != "."; {
		dir = path.Dir(dir)
		dirs = append(dirs, dir)
	}
	name, fromSite := strings.CutPrefix(name, "@site/")
	if fromPage && !fromSite && !path.IsAbs(name) {
		dirs = append(dirs, "_includes")
	} else {
		slices.Reverse(dirs)
		dirs = slices.Concat(x.includeDirs, dirs, []string{".."})
	}
	for _, dir := range dirs {
		// A dot begins the names of what is outside the folder, and of where secrets are kept.
		if file := x.join(dir, name); !strings.Contains("/"+file, "/.") && !slices.Contains(x.open, file) {
			if info, err := x.stat(file); err == nil && !info.IsDir() {
				return file
			}
		}
	}
	return ""
}

// included is a file as pages may include it.
type included struct {
	*page
	visible visibility
	err     error
}

func (l *loader) readInclude(file string) included {
	source, ok := l.includes[file]
	if ok {
		return source
	}
	text, _, err := l.readText(file)
	if source.page = (&page{markdown: text, bodyLine: 1}); err == nil && isMarkdown(file) && strings.TrimSpace(text) != "" {
		source.page, err = parsePage(file, text)
	}
	if top, _, _ := strings.Cut(file, "/"); err == nil && l.hasPlatforms && strings.EqualFold(top, "platforms") && !isMarkdown(file) {
		err = errors.New("it is part of a platform, which may hide operations")
	}
	if source.err = err; err == nil {
		source.visible, _ = l.cover(file, source.page.visible, true)
	}
	l.includes[file] = source
	return source
}

// excerpt returns the part of text that follows the colon in "file:3:9" or "file:name".
func excerpt(text, part string) (string, error) {
	if part == "" {
		return text, nil
	}
	lines := strings.SplitAfter(text, "\n")
	if strings.Trim(part, "0123456789:") == "" {
		from, to, _ := strings.Cut(part, ":")
		first, _ := strconv.Atoi(from)
		last, _ := strconv.Atoi(to)
		last = min(cmp.Or(last, len(lines)), len(lines))
		return strings.Join(lines[min(max(first-1, 0), last):last], ""), nil
	}
	marks := func(end bool) int {
		return slices.IndexFunc(lines, func(line string) bool {
			m := sectionMarker.FindStringSubmatch(line)
			return m != nil && m[3] == part && (m[1] == "end" || m[2] != "") == end
		})
	}
	if start, end := marks(false), marks(true); 0 <= start && start < end {
		return strings.Join(lines[start+1:end], ""), nil
	}
	return "", fmt.Errorf("it has no section %q", part)
}
