package scholarly

import (
	"cmp"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// lastCommonLetter ends Latin Extended-A. pdfLaTeX reads few of the accented letters after it.
const lastCommonLetter = '\u017f'

var (
	marksAbove = pairs("\u0300 ` \u0301 ' \u0302 ^ \u0303 ~ \u0304 = \u0306 u \u0307 . \u0308 \" \u030a r \u030b H \u030c v")
	marksBelow = pairs("\u0323 d \u0327 c \u0331 b")
	ownLetters = pairs(`Ł {\L} Ø {\O} Æ {\AE} Œ {\OE}`)

	firstLetter = lazy(`(?:^|[ .-])[^\x00-\x7f]`)
)

// spellAccents writes "ễ" as {\~{\^{e}}}, which BibTeX counts as one letter.
// It returns "" unless r is a Latin letter with accents that TeX has commands for.
func spellAccents(r rune) string {
	parts := []rune(norm.NFD.String(string(r)))
	if len(parts) < 2 || parts[0] >= utf8.RuneSelf || !unicode.IsLetter(parts[0]) {
		return ""
	}
	tex, below := string(parts[0]), ""
	for _, mark := range parts[1:] {
		switch above := marksAbove()[string(mark)]; {
		case above != "" && tex == "i":
			tex = `\` + above + `{\i}`
		case above != "":
			tex = `\` + above + "{" + tex + "}"
		case marksBelow()[string(mark)] != "":
			below = marksBelow()[string(mark)]
		default:
			return ""
		}
	}
	if below != "" { // It goes outside, since TeX can set an accent above a letter and not above a box.
		tex = `\` + below + "{" + tex + "}"
	}
	return "{" + tex + "}"
}

// escapeName is escapeTeX for a person's name. BibTeX reads bytes, so it would
// shorten "Émile" to half a letter, and take "Álvarez" for a particle. The
// first letter of each word therefore becomes a command, if it is not ASCII.
func escapeName(name string) string {
	return firstLetter().ReplaceAllStringFunc(escapeTeX(name), func(start string) string {
		r, size := utf8.DecodeLastRuneInString(start)
		if !unicode.Is(unicode.Latin, r) {
			return start
		}
		return start[:len(start)-size] + cmp.Or(spellAccents(r), ownLetters()[string(r)], `{\relax `+string(r)+"}")
	})
}
