package content

import (
	"fmt"
	"net/url"
	"path"
	"regexp"
	"strings"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"
	"golang.org/x/text/unicode/norm"
)

var (
	markdown  = goldmark.DefaultParser()
	headingID = regexp.MustCompile(`\s*\{#[^{}]*\}$`)
)

func isMarkdown(name string) bool {
	ext := path.Ext(name)
	return strings.EqualFold(ext, ".md") || strings.EqualFold(ext, ".mdx")
}

// visit calls f with each node of type T under root, until f returns false.
func visit[T ast.Node](root ast.Node, f func(T) bool) {
	_ = ast.Walk(root, func(n ast.Node, entering bool) (ast.WalkStatus, error) { // Only f could fail.
		if t, ok := n.(T); ok && entering && !f(t) {
			return ast.WalkStop, nil
		}
		return ast.WalkContinue, nil
	})
}

// firstHeading returns the words of the first heading near the top, or "".
func firstHeading(body string) string {
	source := []byte(body[:min(len(body), 8<<10)])
	var title []byte
	visit(markdown.Parse(text.NewReader(source)), func(h *ast.Heading) bool {
		visit(h, func(t *ast.Text) bool {
			if title = append(title, t.Value(source)...); t.SoftLineBreak() {
				title = append(title, ' ')
			}
			return true
		})
		return false
	})
	title = util.ResolveEntityNames(util.UnescapePunctuations(title))
	return strings.TrimSpace(headingID.ReplaceAllString(string(title), ""))
}

// DanglingLinks finds relative links to Markdown files that are served in
// neither locale. Links that lead out of the locale trees are not judged.
func (s *Site) DanglingLinks() []Problem {
	served := map[string]bool{}
	for _, t := range s.tutorials {
		served[t.path] = true
	}
	var problems []Problem
	for _, t := range s.tutorials {
		source := []byte(t.Markdown)
		visit(markdown.Parse(text.NewReader(source)), func(link *ast.Link) bool {
			u, err := url.Parse(string(link.Destination))
			if err != nil || u.IsAbs() || path.IsAbs(u.Path) || !isMarkdown(u.Path) {
				return true
			}
			to := path.Join(path.Dir(t.path), norm.NFC.String(u.Path))
			if steps := strings.SplitN(to, "/", 3); len(steps) == 3 && steps[0] == ".." && localeNamed(steps[1]) != bothLocales {
				to = steps[2]
			}
			if !served[to] && !strings.HasPrefix(to, "../") {
				line := s.files.pages[t.file].bodyLine + strings.Count(t.Markdown[:max(0, link.Pos())], "\n")
				problems = append(problems, Problem{Dangling, t.file, line, fmt.Sprintf("the link to %q leads to no published page", u.Path)})
			}
			return true
		})
	}
	return problems
}
