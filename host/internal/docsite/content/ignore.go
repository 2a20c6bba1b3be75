package content

import (
	"regexp"
	"strings"
)

// ignoreList is patterns in the form of a .gitignore.
type ignoreList []ignorePattern

type ignorePattern struct {
	*regexp.Regexp
	negated, onlyFolders bool
}

var (
	// Git has no comments after a pattern, but MkDocs's users write them.
	patternComment = regexp.MustCompile(`(?:^|\s)#.*`)
	globPart       = regexp.MustCompile(`/\*\*(?:/\*\*)*/|/\*\*$|\\.|\[[^\]/]+\]|.`)
)

func parseIgnore(text string) (list ignoreList) {
	for line := range strings.Lines(text) {
		glob, negated := strings.CutPrefix(strings.TrimSpace(patternComment.ReplaceAllString(line, "")), "!")
		glob, onlyFolders := strings.CutSuffix(glob, "/")
		if glob == "" {
			continue
		}
		if !strings.Contains(glob, "/") {
			glob = "**/" + glob
		}
		glob = "/" + strings.TrimPrefix(strings.TrimPrefix(glob, "./"), "/")
		if dir := strings.TrimSuffix(glob, "/**"); onlyFolders && !negated && dir != "" {
			glob = dir // To MkDocs, "a/**/" names a itself too.
		}
		list = append(list, ignorePattern{regexp.MustCompile("^" + globPart.ReplaceAllStringFunc(glob, globToRegexp) + "$"), negated, onlyFolders})
	}
	return list
}

func globToRegexp(part string) string {
	switch {
	case part == "*":
		return "[^/]*"
	case part == "?":
		return "[^/]"
	case part == "/**":
		return "/.+"
	case strings.HasPrefix(part, "/**"):
		return "/(?:.+/)?"
	case len(part) > 1 && part[0] == '\\':
		return regexp.QuoteMeta(part[1:])
	case len(part) > 1 && part[0] == '[':
		class := strings.Replace(part, "[!", "[^", 1)
		if _, err := regexp.Compile(class); err == nil {
			return class
		}
	}
	return regexp.QuoteMeta(part)
}

// matches reports whether the file, or a folder above it, is named. As in
// MkDocs, a later "!" can bring back a file from such a folder.
func (list ignoreList) matches(file string) bool {
	file = "/" + file
	by := -1
	for end := 1; end <= len(file); end++ {
		isFolder := end < len(file)
		if isFolder && file[end] != '/' {
			continue
		}
		for i := len(list) - 1; i > by; i-- {
			if p := list[i]; (isFolder || !p.onlyFolders) && p.MatchString(file[:end]) {
				if by = i; p.negated {
					by = -1
				}
				break
			}
		}
	}
	return by >= 0
}
