package verify

import (
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"

	"github.com/agext/levenshtein"

	"github.com/caphost/caphost/sdk/scholarly"
)

// likeness is how two titles compare, the closest first.
type likeness int

const (
	sameTitle     likeness = iota
	mainTitle              // one lacks the other's subtitle
	misspeltTitle          // they differ by slips
	partOfTitle            // one is cut short, or has more set off from it by punctuation
	similarTitle           // they are mostly the same, and may not mean the same
	otherTitle
)

const (
	// minPart is the fewest words that can stand for a longer title that has
	// punctuation around them, and minCut for one that simply goes on.
	minPart = 3
	minCut  = 7
	// minShared is how much of the shorter title a similar one has.
	minShared = 0.75
)

func lazy(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}

var (
	retractedLabel = lazy(`^(?i)\W*(?:retracted|withdrawn|removed)(?: article| chapter| paper)? ?[:\]]`)
	// A work with one of these before a title, or after it, is about the work of that title.
	aboutAnother = lazy(`(?i)^\W*(?:(?:author|publisher)s?'?s? )?(?:corrections?|erratum|corrigendum|addendum|retraction|expression of concern|` +
		`comments?|commentary|reply|response|re|(?:book |peer )?review|(?:faculty opinions|f1000prime) recommendation)(?: note| notice)?(?: ?[:-]| (?:to|on|for|of) ?[:"“'‘]| to\b)|` +
		`(?i)[:(\[.-] ?(?:an? )?(?:correction|erratum|corrigendum|retraction|reply|comment)\W*$`)
	subtitleMark = lazy(`[:?!：(\[]|\. | [-–]+ |—|--`)
	punctuation  = lazy(`[:?!：(\[)\],;"“”]|\.(?: |$)| [-–]+ |—|--`)
	romanNumeral = lazy(`^[ivx]{1,4}$`)

	smallWords   = strings.Fields("a an the of for in on to and with by from at")
	headingWords = strings.Fields("editor editors editorial guest chair chairs s note notes message letter introduction foreword preface " +
		"book review reviews column keynote address news comment commentary discussion reply erratum correction")
)

// isHeading reports whether a title is one that any issue of a journal might have, such as "Guest editorial".
func isHeading(title string) bool {
	return !slices.ContainsFunc(significant(titleWords(title)), func(word string) bool { return !slices.Contains(headingWords, word) })
}

// titleWords folds a title, keeping the symbols that tell C from C++.
func titleWords(title string) (words []string) {
	var spelled strings.Builder
	for _, r := range retractedLabel().ReplaceAllString(title, "") {
		switch name := greekName(r); {
		case name != "":
			spelled.WriteString(name)
		case r == '+':
			spelled.WriteString("plus")
		case r == '#':
			spelled.WriteString("sharp")
		case r == '&':
			spelled.WriteString(" and ")
		default:
			spelled.WriteRune(r)
		}
	}
	return fold(spelled.String())
}

// fold splits text into words without case or accents.
func fold(text string) (words []string) {
	for word := range strings.FieldsFuncSeq(text, func(r rune) bool { return !unicode.In(r, unicode.L, unicode.N, unicode.M) && r != '\'' && r != '’' }) {
		if word = scholarly.Fold(word); word != "" {
			words = append(words, word)
		}
	}
	return words
}

func compareTitles(claimed, real string) likeness {
	a, b := titleWords(claimed), titleWords(real)
	switch {
	case a == nil || b == nil:
		return otherTitle
	case letters(a) == letters(b):
		return sameTitle
	case aboutAnother().MatchString(claimed) != aboutAnother().MatchString(real):
		return otherTitle
	case isMainTitle(a, real) || isMainTitle(b, claimed):
		return mainTitle
	}
	a, b = significant(a), significant(b)
	switch rest, found := cutWords(b, a); {
	case found && len(rest) == 0:
		return misspeltTitle
	case found && len(a) >= minCut && !isSequel(rest), isSetOff(a, real), isSetOff(b, claimed):
		return partOfTitle
	case min(len(a), len(b)) >= minPart && shared(letters(a), letters(b)) >= minShared:
		return similarTitle
	}
	return otherTitle
}

// isSetOff reports whether title has these words between marks of punctuation, as "Proc. X, Words, 2001" does.
func isSetOff(words []string, title string) bool {
	var all []string
	breaks := []int{0}
	for _, piece := range punctuation().Split(title, -1) {
		all = append(all, significant(titleWords(piece))...)
		breaks = append(breaks, len(all))
	}
	return len(words) >= minPart && slices.ContainsFunc(slices.Compact(slices.Clone(breaks)), func(start int) bool {
		rest, found := cutWords(all[start:], words)
		return found && slices.Contains(breaks, len(all)-len(rest)) && !isSequel(rest)
	})
}

// shared returns the part of the shorter text's runs of three letters that the longer has too.
func shared(a, b string) float64 {
	short, long := []rune(a), b
	if len(b) < len(a) {
		short, long = []rune(b), a
	}
	found := 0
	for i := range len(short) - 2 {
		if strings.Contains(long, string(short[i:i+3])) {
			found++
		}
	}
	return float64(found) / float64(max(len(short)-2, 1))
}

// isMainTitle reports whether words are all that precedes a subtitle of title.
func isMainTitle(words []string, title string) bool {
	title, main := retractedLabel().ReplaceAllString(title, ""), strings.Join(words, "")
	for _, mark := range subtitleMark().FindAllStringIndex(title, 4) {
		if strings.Join(titleWords(title[:mark[0]]), "") == main {
			return true
		}
	}
	return false
}

func significant(words []string) []string {
	return slices.DeleteFunc(slices.Clone(words), func(word string) bool { return slices.Contains(smallWords, word) })
}

// isSequel reports whether the words that follow a title only number it.
func isSequel(rest []string) bool {
	return len(rest) > 0 && (rest[0] == "part" || rest[0] == "revisited" || len(rest) == 1 && len(rest[0]) < 4 && isNumber(rest[0]))
}

func isNumber(word string) bool {
	return strings.ContainsFunc(word, unicode.IsDigit) || romanNumeral().MatchString(word)
}

// cutWords takes prefix off words, allowing for slips and for words that are run together.
func cutWords(words, prefix []string) (rest []string, found bool) {
	for len(prefix) > 0 {
		switch {
		case len(words) == 0:
			return nil, false
		case len(words) > 1 && words[0]+words[1] == prefix[0]:
			words, prefix = words[2:], prefix[1:]
		case len(prefix) > 1 && prefix[0]+prefix[1] == words[0]:
			words, prefix = words[1:], prefix[2:]
		case words[0] == prefix[0] || isSlip(words[0], prefix[0]):
			words, prefix = words[1:], prefix[1:]
		default:
			return nil, false
		}
	}
	return words, true
}

// isSlip allows one wrong letter in a word of five or more. A first letter or a
// number may be all the meaning, as in "atypical" and "BRCA2".
func isSlip(a, b string) bool {
	return max(len(a), len(b)) >= 5 && max(len(a), len(b)) <= 40 && a[0] == b[0] && !isNumber(a) && !isNumber(b) && levenshtein.Distance(a, b, nil) <= 1
}
