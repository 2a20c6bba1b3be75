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

// Choose returns the places of the tools to offer, which Name has named, and an
// entry for each glob that matches none. original reports whether a glob matches
// the original name of the tool at a place. A glob that begins with the prefix is
// also compared with the name that clients see.
func (c Choice) Choose(provider string, tools []sdk.RawCapability, original func(glob string, place int) bool) (chosen []int, skipped []sdk.Skipped) {
	prefix := c.prefix(provider)
	matched := func(list string, globs []string) map[int]bool {
		places := map[int]bool{}
		for _, glob := range globs {
			found := false
			for i, tool := range tools {
				if original(glob, i) || strings.HasPrefix(glob, prefix) && Matches([]string{glob}, tool.Name) {
					places[i], found = true, true
				}
			}
			if !found {
				skipped = append(skipped, sdk.Skipped{Origin: list + " " + glob, Reason: "this matches nothing, so it has no effect"})
			}
		}
		return places
	}
	included, excluded := matched("include", c.Include), matched("exclude", c.Exclude)
	for i := range tools {
		if (len(c.Include) == 0 || included[i]) && !excluded[i] {
			chosen = append(chosen, i)
		}
	}
	return chosen, skipped
}

func (c Choice) prefix(provider string) string {
	if c.Prefix != nil {
		return *c.Prefix
	}
	return provider + "_"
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
	prefix := c.prefix(provider)
	origins, shared := map[string]string{}, map[string]bool{} // by name
	for i, tool := range tools {
		name := prefix + snake(tool.Name)
		other, taken := origins[name]
		tools[i].Name, origins[name], shared[name] = name, tool.Origin, shared[name] || taken && other != tool.Origin
	}
	for i, tool := range tools {
		if len(tool.Name) > maxName || shared[tool.Name] || tool.Name == prefix {
			hash := fmt.Sprintf("%.3x", sha256.Sum256([]byte(tool.Origin)))
			tools[i].Name = strings.TrimRight(tool.Name[:min(len(tool.Name), maxName-len(hash)-1)], "_") + "_" + hash
		}
	}
}
