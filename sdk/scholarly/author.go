package scholarly

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// names are the ways to read the author that a client asks for, the likeliest first.
type names []Name

var (
	// These are often written first, or in capitals like initials: "Wang Wei", "Wei LI".
	eastAsianFamilies = strings.Fields("an cai cao chan chen cheng cho choi deng ding dong du fan feng fu gao gu guo han he ho hu huang " +
		"jiang jin jung kang kim ko lam lau lee li liang lim lin liu lo lu luo ma ng nguyen oh pan park peng ren shen shi song su sun " +
		"tan tang tran wang wei wong wu xia xiao xie xu yan yang yao ye yoo yu yuan zeng zhang zhao zheng zhou zhu")
	// At the start of a name these are taken for particles, where "Di" or "Le" may be a given name.
	leadingParticles = strings.Fields("van von der den de del della dos ter")

	crowdedInitial = lazy(`\.(\pL)`)
	etAl           = lazy(`(?i)[ ,]+et\.? ?al\.?$`)
)

// isByline reports whether text is plainly several people: "Smith J, Jones K".
// "Ola Berg, Ana Ruiz" is not, since "Ruiz Vega, Ana María" is one.
func isByline(text string) bool {
	text = norm.NFKC.String(text) // for full-width commas
	people, fullNames := 0, 0
	for part := range strings.FieldsFuncSeq(strings.ReplaceAll(text, " and ", ";"), func(r rune) bool { return r == ',' || r == ';' || r == '&' }) {
		if n := ParseName(part); isInitials(n.Given) && n.Family != strings.ToUpper(n.Family) {
			people++
		} else if n.Given != "" {
			fullNames++
		}
	}
	return people > 1 || people+fullNames > 2 || people+fullNames > 1 && strings.Contains(text, ";")
}

func among(list []string, word string) bool { return slices.Contains(list, strings.ToLower(word)) }

// readings returns each way in which text may divide into given and family names.
func readings(text string) names {
	if isOrganisation(text) || strings.ContainsFunc(text, isUnspaced) {
		return names{ParseName(text)}
	}
	text = crowdedInitial().ReplaceAllString(text, ". $1")
	likeliest := ParseName(text)
	words := slices.DeleteFunc(strings.Fields(text), func(word string) bool { return !strings.ContainsFunc(word, unicode.IsLetter) })
	if n := len(words); n > 2 && isSuffix(words[n-1]) {
		words = words[:n-1]
		words[n-2] = strings.TrimSuffix(words[n-2], ",")
	}
	if likeliest.Given == "" || len(words) < 2 || strings.Contains(strings.Join(words, ""), ",") {
		return names{likeliest}
	}
	end := len(words) - 1
	givenFirst := func(split int) Name { return Name{strings.Join(words[:split], " "), strings.Join(words[split:], " ")} }
	familyFirst := func(split int) Name { return Name{strings.Join(words[split:], " "), strings.Join(words[:split], " ")} }
	mayBeFamily := among(eastAsianFamilies, words[end])

	switch {
	case isInitials(words[end]) && !isInitials(words[0]) && mayBeFamily:
		return names{likeliest, givenFirst(end)}
	case isInitials(words[end]) && !isInitials(words[0]):
		return names{likeliest}
	case isInitials(words[end]) && !mayBeFamily && len(words[0]) > len(words[end]) && !strings.Contains(words[0], "."):
		return names{familyFirst(1)} // "FOX JA"
	case among(leadingParticles, likeliest.Given):
		return names{givenFirst(0)}
	}
	all := names{likeliest}
	// Each word before the family name may be part of it, as in "Gabriel García Márquez".
	for split := len(strings.Fields(likeliest.Given)) - 1; split >= 0 && len(all) < 3 && !isInitials(words[split]); split-- {
		if split > 0 && !isParticle(words[split-1], false) || split == 0 && (len(all) == 1 || isParticle(words[0], false)) {
			all = append(all, givenFirst(split))
		}
	}
	if among(eastAsianFamilies, words[0]) {
		all = append(all, familyFirst(1))
	}
	if text == strings.ToLower(text) && utf8.RuneCountInString(words[end]) == 2 { // "smith ja"
		all = append(all, Name{strings.ToUpper(words[end]), familyFirst(end).Family})
	}
	return all
}

func (all names) matches(author string) bool {
	return slices.ContainsFunc(all, func(n Name) bool { return n.matches(author) })
}

// ByAuthor reports whether name passes the request's author filter. It is for
// a source that has two spellings of a name, and must choose one to show.
func (r Request) ByAuthor(name string) bool { return readings(r.Author).matches(plain(name)) }

// IndexedAuthors returns each reading of the author as [Name.Indexed] spells
// it. A source should ask for any of them: "García Márquez" may be a family
// name, or a given name and a family name.
func (r Request) IndexedAuthors() (indexed []string) {
	for _, n := range readings(r.Author) {
		if name := n.Indexed(); !slices.Contains(indexed, name) {
			indexed = append(indexed, name)
		}
	}
	return indexed
}

// SpelledAuthor returns the author, given names first, without what may be
// initials. It is for a source that matches whole words, and so would not find
// Jane by "J". The initials are checked afterwards, and a note says so.
func (r Request) SpelledAuthor() (name string, notes []string) {
	all := readings(r.Author)
	words := strings.Fields(all[0].Given + " " + all[0].Family)
	spelled := slices.DeleteFunc(slices.Clone(words), func(word string) bool {
		return slices.ContainsFunc(all, func(n Name) bool {
			return slices.ContainsFunc(strings.Fields(n.Given), func(given string) bool { return isInitials(given) && strings.EqualFold(given, word) })
		})
	})
	if len(spelled) == 0 {
		spelled = strings.Fields(all[0].Family)
	}
	if len(spelled) < len(words) {
		notes = []string{"The source cannot search by initials, so it was asked without them; works were then checked by the first initial."}
	}
	return strings.Join(spelled, " "), notes
}
