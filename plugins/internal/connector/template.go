package connector

import (
	"regexp"
	"slices"
)

var placeholder = regexp.MustCompile(`\{\{\s*([A-Za-z0-9_-]+)\s*\}\}`)

// Placeholders returns, sorted, each name that stands as {{name}} in texts.
func Placeholders(texts ...string) (names []string) {
	for _, text := range texts {
		for _, found := range placeholder.FindAllStringSubmatch(text, -1) {
			names = append(names, found[1])
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Fill replaces each {{name}} in text. What it puts there is not read again.
func Fill(text string, value func(name string) string) string {
	return placeholder.ReplaceAllStringFunc(text, func(found string) string { return value(placeholder.FindStringSubmatch(found)[1]) })
}
