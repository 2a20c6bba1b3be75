package harness

import (
	"regexp"
	"testing"

	"github.com/caphost/caphost/host/internal/harness/must"
)

// Snippets returns a page's code blocks in one language. page is relative to docs/en-US.
func Snippets(t testing.TB, page, language string) (blocks []string) {
	t.Helper()
	fence := regexp.MustCompile("(?ms)^```" + language + "\n(.*?)^```")
	for _, match := range fence.FindAllStringSubmatch(must.Read(t, Root(), "docs/en-US", page), -1) {
		blocks = append(blocks, match[1])
	}
	return blocks
}
