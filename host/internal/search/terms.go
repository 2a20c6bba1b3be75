package search

import (
	"slices"
	"unicode"
	"unicode/utf8"

	"github.com/kljensen/snowball/english"
	"golang.org/x/text/width"
)

func isIdeograph(r rune) bool {
	return r > unicode.MaxLatin1 && unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana)
}

// eachWord visits the words of text in lower case, those in camelCase whole, in
// parts, and in pairs of parts, as "github" is in listGitHubRepos; and of scripts
// written without spaces, each character and each pair.
// The word's bytes are reused.
func eachWord(text string, visit func(word []byte, offset int)) {
	var word []byte
	var start, part, partStart int // part is where the last part begins in word
	var pair, pairStart int        // the same of the part before it
	var last rune
	flush := func() {
		if part > 0 {
			visit(word[part:], partStart)
		}
		if pair > 0 {
			visit(word[pair:], pairStart)
		}
		if len(word) > 0 {
			visit(word, start)
		}
		word, part, pair = word[:0], 0, 0
	}
	for i, r := range text {
		if r >= 0xff00 { // Full-width letters and digits, as Chinese keyboards type them.
			if folded := width.LookupRune(r).Folded(); folded != 0 {
				r = folded
			}
		}
		switch {
		case isIdeograph(r):
			flush()
			if isIdeograph(last) {
				visit(utf8.AppendRune(utf8.AppendRune(word, last), r), start)
			}
			visit(utf8.AppendRune(word, r), i)
			start = i
		case unicode.IsLetter(r) || unicode.IsDigit(r):
			if len(word) == 0 {
				start, partStart = i, i
			} else if unicode.IsUpper(r) && unicode.IsLower(last) {
				if visit(word[part:], partStart); part > 0 {
					visit(word[pair:], pairStart)
				}
				pair, pairStart, part, partStart = part, partStart, len(word), i
			}
			word = utf8.AppendRune(word, unicode.ToLower(r))
		default:
			flush()
		}
		last = r
	}
	flush()
}

// stem brings the forms of an English word together: retry, retries and retried.
func stem(word string) string {
	const longest = 40 // Anything longer is an id or a digest.
	if word[0] > unicode.MaxASCII || len(word) > longest {
		return word
	}
	return english.Stem(word, true)
}

// asking has the words of a request that Snowball's stop words lack.
var asking = func() map[string]bool {
	words := map[string]bool{}
	eachWord("could would please 如何 怎么 怎样 什么 哪些 哪个 哪里 我 的 吗 呢 请问", func(word []byte, _ int) { words[string(word)] = true })
	return words
}()

// queryTerms tells a query's subject from its stop words. Those are rare in
// documentation, and so would outweigh the subject.
func queryTerms(query string) (subject, stop []string) {
	words := map[string]bool{}
	eachWord(query, func(word []byte, _ int) { words[string(word)] = true })
	for word := range words {
		if asking[word] || english.IsStopWord(word) {
			stop = append(stop, stem(word))
		} else {
			subject = append(subject, stem(word))
		}
	}
	if subject == nil {
		subject, stop = stop, nil
	}
	slices.Sort(subject)
	slices.Sort(stop)
	return slices.Compact(subject), slices.Compact(stop)
}
