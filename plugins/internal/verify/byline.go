package verify

import (
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/caphost/caphost/sdk/scholarly"
)

var (
	betweenNames = lazy(`(?i)[;&/|、]|\sand\s`)
	// endOfName is what follows a comma inside one name: initials, or a suffix.
	endOfName = lazy(`^(?:(?:\p{Lu}[. -]*){1,3}|(?:Jr|Sr|2nd|3rd)\.?)$`)
)

// splitByline returns the names in text, which should be one name and may be a
// whole byline, as "LeCun Y, Bengio Y" is. Commas and "and" also occur inside
// one name, so it is a byline only if one of its parts is then an author of the work.
func splitByline(text string, authors []person) []string {
	text = norm.NFKC.String(text) // for full-width commas
	words := fold(text)
	if slices.ContainsFunc(authors, func(a person) bool {
		return within(words, a.words()) || a.given == nil && len(a.family) > 1 && within(a.family, words)
	}) {
		return []string{text}
	}
	var names []string
	for _, group := range betweenNames().Split(text, -1) {
		names = append(names, splitAtCommas(group, authors)...)
	}
	isAuthor := func(name string) bool {
		p := newPerson(name)
		return slices.ContainsFunc(authors, func(a person) bool { return p.spells(a) || a.endsWith(p.family) && p.compare(a) != otherName })
	}
	if len(names) > 1 && slices.ContainsFunc(names, isAuthor) {
		return names
	}
	return []string{text}
}

// splitAtCommas keeps "Bengio, Y." and "García Márquez, Gabriel José" together.
func splitAtCommas(text string, authors []person) (names []string) {
	isFamily := func(piece string) bool {
		words := fold(piece)
		return slices.ContainsFunc(authors, func(a person) bool { return len(words) < len(a.words()) && a.endsWith(words) })
	}
	isWhole := func(piece string) bool { // as a Chinese name is in one word
		p := newPerson(piece)
		return p.given == nil && slices.ContainsFunc(authors, p.spells)
	}
	for piece := range strings.SplitSeq(text, ",") {
		if piece = strings.TrimSpace(piece); scholarly.Fold(piece) == "" {
			continue
		}
		last := len(names) - 1
		lacksGiven := last >= 0 && (newPerson(names[last]).given == nil || isFamily(names[last]))
		mayBeGiven := last >= 0 && !strings.Contains(names[last], ",") && !isWhole(names[last]) && (lacksGiven || !strings.Contains(piece, " "))
		if last >= 0 && endOfName().MatchString(piece) || mayBeGiven && !isFamily(piece) {
			names[last] += ", " + piece
		} else {
			names = append(names, piece)
		}
	}
	return names
}
