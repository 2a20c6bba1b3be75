package content

import (
	"fmt"
	"html"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"
	"golang.org/x/text/unicode/norm"
)

var (
	markdown = goldmark.DefaultParser()
	// Python-Markdown's and Docusaurus's attributes, an MDX comment, and Nextra's id.
	headingID   = regexp.MustCompile(`(?m)[ \t]*(?:\\?\{(?::|[ \t]*(?:[#.]|[\w-]+=))[^{}\n]*\}|\{/\*.*?\*/\}|\[#[\w-]+\])[ \t#]*$`)
	htmlHeading = regexp.MustCompile(`(?is)<!--.*?-->|<h[1-6](?:\s[^>]*)?>(.*?)</h[1-6]>`)
	htmlTag     = regexp.MustCompile(`<[^<>]*>`)
)

func isMarkdown(name string) bool {
	return slices.Contains([]string{".md", ".mdx", ".markdown", ".mdown", ".mkdn", ".mkd"}, strings.ToLower(path.Ext(name)))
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
	source := headingID.ReplaceAll([]byte(body[:min(len(body), 8<<10)]), nil)
	var title []byte
	visit(markdown.Parse(text.NewReader(source)), func(n ast.Node) bool {
		switch n := n.(type) {
		case *ast.Heading:
			visit(n, func(t *ast.Text) bool {
				if title = append(title, t.Value(source)...); t.SoftLineBreak() {
					title = append(title, ' ')
				}
				return true
			})
			title = util.UnescapePunctuations(title)
			return false
		case *ast.HTMLBlock:
			for _, m := range htmlHeading.FindAllSubmatch(n.Lines().Value(source), -1) {
				if m[1] != nil {
					title = htmlTag.ReplaceAll(m[1], nil)
					return false
				}
			}
		}
		return true
	})
	return strings.Join(strings.Fields(html.UnescapeString(string(title))), " ")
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
		p := s.files.pages[t.file] // As it was written, without what it includes.
		source := []byte(p.markdown)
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
				line := p.bodyLine + strings.Count(p.markdown[:max(0, link.Pos())], "\n")
				problems = append(problems, Problem{Dangling, t.file, line, fmt.Sprintf("the link to %q leads to no published page", u.Path)})
			}
			return true
		})
	}
	return problems
}
