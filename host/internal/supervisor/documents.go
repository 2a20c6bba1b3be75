package supervisor

import (
	"bytes"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// This file finds the files that a setting leads to, and notices their changes.

const (
	maxReferred   = 10_000
	maxReferrer   = 64 << 20
	referenceWord = "$ref"
)

var reference = regexp.MustCompile(`^["']?\s*:\s*(?:[>|]-?\s+)?(?:"([^"#]+)|'([^'#]+)|((?:\{[^\s{}]*\}|[^\s"'#,}])+))`)

// referred returns a path that exists and, for JSON or YAML, each such file
// to which a $ref leads: beneath home if the path is local to that, and else
// beneath its own folder. It reads them as text: a file too many is one that
// the operator's own document names.
func referred(path string, local bool, home string) (found []string) {
	root := filepath.Dir(path)
	if local {
		root = home
	}
	seen := map[string]bool{path: true}
	for next := []string{path}; len(next) > 0 && len(found) < maxReferred; next = next[1:] {
		info, err := os.Stat(next[0])
		if err != nil {
			continue
		}
		if found = append(found, next[0]); !info.Mode().IsRegular() || info.Size() > maxReferrer {
			continue
		}
		text, _ := os.ReadFile(next[0]) // The plugin will say why it cannot be read.
		for _, rest := range bytes.Split(text, []byte(referenceWord))[1:] {
			match := reference.FindSubmatch(rest[:min(len(rest), 1024)])
			if match == nil {
				continue
			}
			name, _ := url.PathUnescape(strings.ReplaceAll(string(slices.Concat(match[1:]...)), `\/`, "/"))
			target := filepath.Join(filepath.Dir(next[0]), name)
			beneath, _ := filepath.Rel(root, target)
			if !seen[target] && filepath.IsLocal(beneath) && slices.Contains([]string{".json", ".yaml", ".yml"}, strings.ToLower(filepath.Ext(target))) {
				next, seen[target] = append(next, target), true
			}
		}
	}
	return found
}

// stamp changes when one of the files is edited or replaced.
func stamp(files []string) string {
	var all strings.Builder
	for _, file := range files {
		if info, err := os.Stat(file); err == nil && info.Mode().IsRegular() {
			target, _ := filepath.EvalSymlinks(file)
			fmt.Fprintln(&all, target, info.Size(), info.ModTime().UnixNano(), inode(info))
		}
	}
	return all.String()
}
