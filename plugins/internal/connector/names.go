// Package connector is what the openapi and mcp plugins share: how tools are
// chosen and named, and how credentials enter settings.
package connector

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/caphost/caphost/sdk"
)

// maxName leaves room, within the 64 characters that model APIs allow, for what
// clients put in front.
const maxName = 52

// Choice is the settings that choose and name tools. Embed it.
type Choice struct {
	Prefix  *string  `json:"prefix" pattern:"^[a-z0-9_-]{0,32}$" doc:"What each tool's name begins with. By default the block's label and _."`
	Include []string `json:"include,omitempty" doc:"Globs on the original names. If there are any, only what matches one is offered."`
	Exclude []string `json:"exclude,omitempty" doc:"Globs on the original names. What matches one is not offered."`
}

// Chooses reports whether something that goes by these names is to be offered.
func (c Choice) Chooses(names ...string) bool {
	return (len(c.Include) == 0 || Matches(c.Include, names...)) && !Matches(c.Exclude, names...)
}

// Unmatched returns an entry for each glob of include that matches none of names.
func (c Choice) Unmatched(names []string) (skipped []sdk.Skipped) {
	for _, glob := range c.Include {
		if !Matches([]string{glob}, names...) {
			skipped = append(skipped, sdk.Skipped{Origin: glob, Reason: "this is in include, and matches nothing"})
		}
	}
	return skipped
}

// Matches reports whether a glob matches a name. A star is any text, slashes
// included, and letter case does not count.
func Matches(globs []string, names ...string) bool {
	return slices.ContainsFunc(globs, func(glob string) bool {
		return slices.ContainsFunc(names, func(name string) bool { return match(strings.ToLower(glob), strings.ToLower(name)) })
	})
}

func match(glob, name string) bool {
	pieces := strings.Split(glob, "*")
	rest, ok := strings.CutPrefix(name, pieces[0])
	if len(pieces) == 1 {
		return ok && rest == ""
	}
	for _, piece := range pieces[1 : len(pieces)-1] {
		if ok {
			_, rest, ok = strings.Cut(rest, piece)
		}
	}
	return ok && strings.HasSuffix(rest, pieces[len(pieces)-1])
}

var (
	wordStart = regexp.MustCompile(`([a-z0-9])([A-Z])|([A-Z])([A-Z][a-z]{2})`)
	notAWord  = regexp.MustCompile(`[^a-z0-9]+`)
)

func snake(name string) string {
	return strings.Trim(notAWord.ReplaceAllString(strings.ToLower(wordStart.ReplaceAllString(name, "${1}${3}_${2}${4}")), "_"), "_")
}

// Name turns each tool's original Name into the one that clients call. A name
// that is too long, or that several would have, ends in a hash of its Origin.
// Pass the tools that are not chosen too, so that no name depends on the choice.
func (c Choice) Name(provider string, tools []sdk.RawCapability) {
	prefix := provider + "_"
	if c.Prefix != nil {
		prefix = *c.Prefix
	}
	uses := map[string]int{}
	for i := range tools {
		tools[i].Name = prefix + snake(tools[i].Name)
		uses[tools[i].Name]++
	}
	for i, tool := range tools {
		if len(tool.Name) > maxName || uses[tool.Name] > 1 || tool.Name == prefix {
			hash := fmt.Sprintf("%.3x", sha256.Sum256([]byte(tool.Origin)))
			tools[i].Name = strings.TrimRight(tool.Name[:min(len(tool.Name), maxName-len(hash)-1)], "_") + "_" + hash
		}
	}
}
