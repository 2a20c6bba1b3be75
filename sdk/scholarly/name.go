package scholarly

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// Name is an author's name in two parts. An organisation has only Family.
type Name struct {
	// Given may be initials, or empty.
	Given string
	// Family includes particles such as "van der".
	Family string
}

// ParseName reads "Jane Smith", "Smith, Jane", "J. Smith" and "Smith JA". It
// is a guess: nothing in "Wang Wei" tells which part is which.
func ParseName(text string) Name {
	words := strings.Fields(text)
	if n := len(words); n > 2 && isSuffix(words[n-1]) {
		words = words[:n-1]
	}
	whole := strings.Trim(strings.Join(words, " "), ", ")
	if len(words) < 2 || isOrganisation(text) || strings.ContainsFunc(text, isUnspaced) {
		return Name{Family: whole}
	}
	if family, given, ok := strings.Cut(whole, ","); ok && strings.ContainsFunc(family, unicode.IsLetter) {
		return Name{strings.TrimSpace(given), strings.TrimSpace(family)}
	}
	words = slices.DeleteFunc(strings.Fields(whole), func(word string) bool { return !strings.ContainsFunc(word, unicode.IsLetter) })
	if len(words) < 2 {
		return Name{Family: whole}
	}
	split := len(words)
	for split > 0 && isInitials(words[split-1]) {
		split--
	}
	if split > 0 && split < len(words) && !isInitials(words[0]) {
		return Name{strings.Join(words[split:], " "), strings.Join(words[:split], " ")}
	}
	split = len(words) - 1
	for split > 0 && isParticle(words[split-1], split == 1) {
		split--
	}
	return Name{strings.Join(words[:split], " "), strings.Join(words[split:], " ")}
}

// Indexed returns the name as MEDLINE lists it, "smith j", in the safe
// characters of [Words].
func (n Name) Indexed() string {
	words, _ := Words(n.Family)
	if given, _ := Words(n.Given); len(given) > 0 {
		initial, _ := utf8.DecodeRuneInString(given[0])
		words = append(words, string(initial))
	}
	return strings.Join(words, " ")
}

func isSuffix(word string) bool {
	return slices.Contains([]string{"Jr", "Sr", "II", "III", "2nd", "3rd"}, strings.TrimSuffix(word, "."))
}

// isParticle knows that a leading "Van" or "Di" is more often a given name.
func isParticle(word string, first bool) bool {
	if !first {
		word = strings.ToLower(word)
	}
	return slices.Contains([]string{"van", "von", "der", "den", "de", "del", "della", "di", "da", "dos", "du", "la", "le", "ter"}, word)
}

func isInitials(word string) bool {
	letters := strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) {
			return r
		}
		return -1
	}, word)
	n := utf8.RuneCountInString(letters)
	return n == 1 || n > 1 && n <= 3 && !strings.ContainsFunc(letters, func(r rune) bool { return !unicode.IsUpper(r) })
}

func isOrganisation(name string) bool {
	return slices.ContainsFunc(strings.Fields(strings.ToLower(name)), func(word string) bool {
		switch strings.Trim(word, ".,()") {
		case "and", "&", "of", "for", "association", "center", "centre", "collaboration", "collaborators", "committee", "consortium",
			"council", "foundation", "group", "inc", "initiative", "institute", "investigators", "network", "office",
			"organisation", "organization", "project", "society", "team", "university":
			return true
		}
		return false
	})
}

// isUnspaced reports whether names in r's script are often written as one word.
func isUnspaced(r rune) bool {
	return r > unicode.MaxLatin1 && unicode.In(r, unicode.Han, unicode.Hangul, unicode.Hiragana, unicode.Katakana)
}

// Fold reduces text to what two sources are likely to agree on: its letters
// and digits, in lower case and without accents.
func Fold(text string) string {
	var out strings.Builder
	for _, r := range norm.NFKD.String(text) {
		r = unicode.ToLower(r)
		// These have no accent to take off, but are often typed without.
		if i := slices.Index([]rune("łøđıðßæœ"), r); i >= 0 {
			out.WriteString([]string{"l", "o", "d", "i", "d", "ss", "ae", "oe"}[i])
		} else if isAlphanumeric(r) {
			out.WriteRune(r)
		}
	}
	return out.String()
}

func nameParts(name string) []string {
	return strings.FieldsFunc(name, func(r rune) bool { return !isWordPart(r) && r != '\'' && r != '’' })
}

// matches reports whether author could be the person that n asks for: the
// family name is there in full, and the first given name agrees as far as
// both spell it out.
func (n Name) matches(author string) bool {
	family, whole := Fold(n.Family), Fold(author)
	if strings.ContainsFunc(n.Family, isUnspaced) {
		return !slices.ContainsFunc(strings.Split(n.Family, ""), func(letter string) bool { return !strings.Contains(whole, Fold(letter)) })
	}
	if !strings.Contains(whole, family) {
		return false
	}
	rest, found := without(nameParts(author), family)
	given := nameParts(n.Given)
	if !found || len(given) == 0 {
		return found
	}
	if len(rest) == 0 {
		return false
	}
	if isInitials(given[0]) || isInitials(rest[0]) {
		a, _ := utf8.DecodeRuneInString(Fold(given[0]))
		if b, _ := utf8.DecodeRuneInString(Fold(rest[0])); a == b {
			return true
		}
	}
	_, found = without(rest, Fold(strings.Fields(n.Given)[0]))
	return found && !isInitials(given[0])
}

// without removes the last run of parts that together spell folded.
func without(parts []string, folded string) (rest []string, found bool) {
	for start := len(parts) - 1; start >= 0; start-- {
		spelled := ""
		for end := start; end < len(parts) && strings.HasPrefix(folded, spelled); end++ {
			if spelled += Fold(parts[end]); spelled == folded {
				return slices.Concat(parts[:start], parts[end+1:]), true
			}
		}
	}
	return nil, false
}
