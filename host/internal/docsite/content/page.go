package content

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/caphost/caphost/sdk/openapi/tree"
)

// frontMatter is what a page or a group says of itself.
type frontMatter struct {
	title, slug string
	order       *float64
	publishedAt time.Time
	visible     visibility
}

// page is a Markdown file, read without regard to where it is.
type page struct {
	frontMatter
	id       string // by which a Docusaurus sidebar names it
	named    bool   // its title is from its front matter
	markdown string
	bodyLine int // where markdown starts
	problems []Problem
}

func (l *loader) readPage(file string) *page {
	p := l.old.pages[file]
	if p == nil || !l.unchanged(file) {
		text, _, err := l.readText(file)
		if err == nil {
			p, err = parsePage(file, text)
		}
		if err != nil {
			p = &page{frontMatter: frontMatter{visible: hidden}, problems: []Problem{unreadable(file, err)}}
		}
	}
	l.files.pages[file] = p
	l.Problems = append(l.Problems, p.problems...)
	return p
}

func parsePage(file, text string) (*page, error) {
	// An empty page may be a draft that is being saved. Hugo's groups are often empty.
	if strings.TrimSpace(text) == "" && !isGroupFile(path.Base(file)) {
		return nil, errors.New("the file is empty")
	}
	header, body, err := splitFrontMatter(text)
	if err != nil {
		return nil, err
	}
	if at := misplaced.FindStringSubmatchIndex(body); at != nil && unfenced.MatchString(body[at[2]:min(len(body), at[2]+4<<10)]) {
		return nil, errors.New("a key that hides is in front matter that is not the first thing in the file; hidden until it is")
	}
	keys, err := parseKeys(file, header)
	if err != nil {
		return nil, err
	}
	p := &page{markdown: body, bodyLine: 1 + strings.Count(text[:len(text)-len(body)], "\n")}
	p.visible, p.problems = pageVisibility(file, keys)
	if problem := hugoHides(file, keys); problem != nil {
		p.visible, p.problems = hidden, append(p.problems, *problem)
	}
	p.title = strings.TrimSpace(headingID.ReplaceAllString(keys.Get("title").Text(), ""))
	if p.named = p.title != ""; !p.named {
		p.title = firstHeading(body)
	}
	p.slug, p.id = strings.TrimSpace(keys.Get("slug").Text()), strings.TrimSpace(keys.Get("id").Text())
	order, problems := readOrder(file, cmp.Or(keys.Get("order"), keys.Get("weight"), keys.Get("sidebar_position")))
	p.order, p.problems = order, append(p.problems, problems...)
	if date := cmp.Or(keys.Get("published_at"), keys.Get("date")); date.Text() != "" {
		if p.publishedAt, err = parseDate(date.Text()); err != nil {
			p.problems = append(p.problems, Problem{Invalid, file, date.Line, err.Error()})
		}
	}
	return p, nil
}

func readOrder(file string, order *tree.Node) (*float64, []Problem) {
	if order.Kind() == tree.Null {
		return nil, nil
	}
	if n, err := strconv.ParseFloat(strings.TrimSpace(order.Text()), 64); err == nil && -1e15 < n && n < 1e15 {
		return &n, nil
	}
	return nil, []Problem{{Invalid, file, order.Line, fmt.Sprintf("the order %q is not a number", order.Text())}}
}

var (
	// Blank lines or a licence comment above front matter must not turn a
	// draft into a published page that begins "draft: true".
	preamble    = regexp.MustCompile(`^(?:[\s\p{Zs}\x{FEFF}\x{200B}]|<!--(?s:.*?)-->|\{/\*(?s:.*?)\*/\})*`)
	otherFormat = regexp.MustCompile(`^(?:\+\+\+|;;;|\{\s*"|---[ \t]*(?:toml|json|js)\b)`)
	opening     = regexp.MustCompile(`^---+[ \t]*(?:ya?ml)?[ \t]*(?:#.*)?(?:\n|$)`)
	otherDashes = regexp.MustCompile(`^(?:[- ]*[‐-―−─﹘﹣－][\p{Pd}−─ ]*|--)[ \t]*\n\s*[\w-]+ *[:：]`)
	// An editor may also drop the first line, or rewrite it as another kind of rule.
	unfenced = regexp.MustCompile(`(?i)^(?:[*_\\ -]+\n\s*)?(?:(?:#+ )?[\w-]+ *:.*\n|[ \t-].*\n)*(?:#+ )?(?:(?:draft|unlisted|hidden|private) *: *true|published *: *false)\b`)
	// A second block, or one below an MDX import, is front matter to its author.
	misplaced = regexp.MustCompile(`^(?:import .*\n|[ \t]*\n)*(---)`)
	closing   = regexp.MustCompile(`(?m)^(?:---+|\.\.\.)[ \t]*(?:\n|\z)`)
)

// splitFrontMatter returns the front matter, on the lines that it has in the
// file, and the text after it.
func splitFrontMatter(text string) (header, body string, err error) {
	skipped := preamble.FindString(text)
	rest := text[len(skipped):]
	if otherFormat.MatchString(rest) {
		return "", "", errors.New("front matter must be YAML between two --- lines, not TOML or JSON; hidden until it is")
	}
	if otherDashes.MatchString(rest) {
		return "", "", errors.New("front matter must begin with three plain hyphens, which an editor may have turned into a dash; hidden until it does")
	}
	if !strings.HasPrefix(rest, "---") {
		if unfenced.MatchString(rest[:min(len(rest), 4<<10)]) {
			return "", "", errors.New("it begins with a key that hides, but not between two --- lines; hidden until it is")
		}
		return "", text, nil
	}
	open := opening.FindString(rest)
	rest = rest[len(open):]
	end := closing.FindStringIndex(rest)
	if open == "" || end == nil {
		return "", "", errors.New("front matter must be between two lines that hold only ---; hidden until it is")
	}
	return strings.Repeat("\n", strings.Count(skipped, "\n")+1) + rest[:end[0]], strings.TrimLeft(rest[end[1]:], "\n"), nil
}

// parseKeys returns front matter with its keys in lower case, as Hugo reads them.
func parseKeys(file, header string) (*tree.Node, error) {
	root, repeats, err := tree.Parse(file, header)
	switch {
	case err != nil:
		return nil, fmt.Errorf("front matter is %w", err)
	case len(repeats) > 0:
		return nil, &repeats[0]
	case root.Kind() != tree.Object && root.Kind() != tree.Null:
		return nil, &tree.Error{Line: root.Line, Message: `front matter must be "key: value" lines, with a space after the colon; hidden until it is`}
	}
	keys := tree.NewObject()
	for key, value := range root.Members() {
		if key = plainKey(key); keys.Get(key) != nil {
			return nil, &tree.Error{Line: value.Line, Message: fmt.Sprintf("the key %q is written twice", key)}
		}
		keys.Set(key, value)
	}
	return keys, nil
}

// plainKey drops case, and what an editor may put around a key: spaces, curly quotes and invisible characters.
func plainKey(key string) string {
	return strings.ToLower(strings.TrimFunc(key, func(r rune) bool { return unicode.In(r, unicode.White_Space, unicode.Cf, unicode.Pi, unicode.Pf) }))
}
