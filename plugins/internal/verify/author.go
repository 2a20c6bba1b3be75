package verify

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/agext/levenshtein"

	"github.com/caphost/caphost/sdk/scholarly"
)

const maxName = 300

var etAl = lazy(`(?i)[\s,]*(?:\bet\.? ?al\b\.?|\band others|^others)\s*$`)

// namedAuthors leaves out "et al."
func namedAuthors(authors []string) (names []string) {
	for _, name := range authors {
		if name = etAl().ReplaceAllString(name, ""); strings.ContainsFunc(name, unicode.IsLetter) {
			names = append(names, name)
		}
	}
	return names
}

// tally counts a reference's authors by whether the work has them. The misspelt are among the found.
type tally struct {
	found, misspelt, missing int
	sameFirst                bool
}

func compareAuthors(claimed []string, w scholarly.Work) (t tally) {
	if len(w.Authors) == 0 {
		return t
	}
	listed := make([]person, len(w.Authors))
	for i, name := range w.Authors {
		listed[i] = newPerson(untex(name))
	}
	var names []string
	for _, item := range namedAuthors(claimed) {
		names = append(names, splitByline(item, listed)...)
	}
	for i, name := range names {
		p, best := newPerson(name), otherName
		for j, author := range listed {
			if best = min(best, p.compare(author), author.compare(p)); i == 0 && j == 0 {
				t.sameFirst = best != otherName
			}
		}
		words := fold(name)
		if best == sameName && !slices.ContainsFunc(listed, p.spells) && slices.ContainsFunc(listed, func(a person) bool { return a.isInside(words) }) {
			best = misspeltName
		}
		switch {
		case best == sameName:
			t.found++
		case best == misspeltName:
			t.found++
			t.misspelt++
		case p.given == nil && len(letters(p.family)) <= 2: // What is left of a list that was cut short.
		case i == 0 || w.AuthorCount <= len(w.Authors): // Otherwise it may be among those not shown.
			t.missing++
		}
	}
	return t
}

const (
	sameName = iota
	misspeltName
	otherName
)

// person is a name as folded words, of which the last of the family name is the one to look for.
type person struct {
	given, family []string
}

func newPerson(name string) person {
	n := scholarly.ParseName(name)
	return person{fold(n.Given), fold(n.Family)}
}

func (p person) words() []string { return slices.Concat(p.given, p.family) }

func (p person) endsWith(words []string) bool {
	all := p.words()
	return len(words) > 0 && len(words) <= len(all) && slices.Equal(all[len(all)-len(words):], words)
}

// spells reports whether p is all of the other's name, with the family name first or last.
func (p person) spells(other person) bool {
	whole, words := letters(p.words()), other.words()
	return whole == letters(words) || letters(slices.Concat(p.family, p.given)) == letters(words) || len(words) == 2 && whole == words[1]+words[0]
}

// isInside reports whether words have all of p's name, and what may be another's beside it.
func (p person) isInside(words []string) bool {
	name := p.words()
	for i := 0; p.given != nil && i+len(name) <= len(words); i++ {
		if slices.Equal(words[i:i+len(name)], name) {
			return i > 1 || slices.ContainsFunc(words[i+len(name):], func(word string) bool { return len(word) > len("PhD") })
		}
	}
	return false
}

// compare looks for p's family name anywhere in the other's name, since sources disagree on order and on where it starts.
func (p person) compare(other person) int {
	if len(p.family) == 0 {
		return otherName
	}
	words := other.words()
	if p.spells(other) {
		return sameName
	}
	family, best := p.family[len(p.family)-1], otherName
	if len(p.family) > 1 && p.given == nil && len(other.family) > 1 && other.given == nil && !within(p.family, other.family) && !within(other.family, p.family) {
		return otherName // Two organisations may both end in "Group".
	}
	for i, word := range words {
		likeness, rest := sameName, slices.Concat(words[:i], words[i+1:])
		switch {
		case len(word) < 2:
			continue
		case word == family, word == letters(p.family), withoutUmlaut(word) == withoutUmlaut(family) && len(word) > 3:
		case i >= len(other.given) && isMisspelt(word, family):
			likeness = misspeltName
		default:
			continue
		}
		if i < len(other.given) && len(other.given) > 1 && i == 0 {
			continue // A first name is no family name.
		}
		best = min(best, max(likeness, compareGiven(p.given, rest)))
	}
	return best
}

func letters(words []string) string { return strings.Join(words, "") }

// within reports whether all the words of name a are in b.
func within(a, b []string) bool {
	return !slices.ContainsFunc(significant(a), func(word string) bool { return !slices.Contains(b, word) })
}

// withoutUmlaut makes Mueller the same as Müller.
func withoutUmlaut(word string) string {
	return strings.NewReplacer("ae", "a", "oe", "o", "ue", "u").Replace(word)
}

func isMisspelt(a, b string) bool {
	longer := max(utf8.RuneCountInString(a), utf8.RuneCountInString(b))
	return longer >= 5 && levenshtein.Distance(a, b, nil) <= (longer+2)/4
}

// compareGiven wants an initial in common. Names that share it and are spelt
// differently, as Mike and Michael are, count as a slip.
func compareGiven(a, b []string) int {
	if len(a) == 0 || len(b) == 0 {
		return sameName
	}
	initials := func(words []string) (all string) {
		for _, word := range words {
			if first, _ := utf8.DecodeRuneInString(word); utf8.RuneCountInString(word) > 3 || strings.ContainsAny(word[1:], "aeiou") && len(word) > 2 {
				word = string(first)
			}
			all += word
		}
		return all
	}
	switch {
	case !strings.ContainsAny(initials(a), initials(b)):
		return otherName
	case len(a[0]) > 3 && len(b[0]) > 3 && !slices.Contains(a, b[0]) && !slices.Contains(b, a[0]) && !strings.HasPrefix(a[0], b[0]) && !strings.HasPrefix(b[0], a[0]):
		return misspeltName
	}
	return sameName
}
