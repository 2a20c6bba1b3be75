package search

import (
	"bytes"
	"slices"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/width"
)

func isIdeograph(r rune) bool {
	return r > unicode.MaxLatin1 && unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana)
}

// eachTerm visits the terms of text: words in lower case and without their
// endings, split at camelCase; and of scripts written without spaces, each
// character and each pair. The term's bytes are reused.
func eachTerm(text string, visit func(term []byte, offset int)) {
	var word []byte
	var start int
	var last rune
	flush := func() {
		if len(word) > 0 {
			visit(stem(word), start)
			word = word[:0]
		}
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
			if unicode.IsUpper(r) && unicode.IsLower(last) {
				flush()
			}
			if len(word) == 0 {
				start = i
			}
			word = utf8.AppendRune(word, unicode.ToLower(r))
		default:
			flush()
		}
		last = r
	}
	flush()
}

var endings = [][]string{{"ies", "ied", "s"}, {"ing", "ion", "ed"}, {"e", "y"}}

// stem brings the regular forms of an English word together: retry, retries
// and retried; create, creating and creation.
func stem(word []byte) []byte {
	const shortest = 3
	for _, group := range endings {
		for _, ending := range group {
			if n := len(word) - len(ending); n >= shortest && string(word[n:]) == ending && !bytes.HasSuffix(word, []byte("ss")) {
				word = word[:n]
				break
			}
		}
	}
	if n := len(word); n > shortest && word[n-1] == word[n-2] && 'a' <= word[n-1] && word[n-1] <= 'z' {
		word = word[:n-1] // running, cancelled
	}
	return word
}

// questionWords are rare in documentation, and so would outweigh the subject.
var questionWords = terms("how do does i my me can could should what which where when why is are a an the to of for in on with and " +
	"如何 怎么 怎样 什么 哪些 哪个 哪里 我 的 吗 呢 请问")

func terms(text string) []string {
	var all []string
	eachTerm(text, func(term []byte, _ int) { all = append(all, string(term)) })
	slices.Sort(all)
	return slices.Compact(all)
}

func queryTerms(query string) []string {
	all := terms(query)
	subject := slices.DeleteFunc(slices.Clone(all), func(term string) bool { return slices.Contains(questionWords, term) })
	if len(subject) == 0 {
		return all
	}
	return subject
}
