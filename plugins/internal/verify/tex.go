package verify

import (
	"html"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

var greek = strings.Fields("alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi omicron pi rho sigma sigma tau upsilon phi chi psi omega")

// greekName makes "α" the same as "alpha", and as TeX's \alpha.
func greekName(r rune) string {
	if r == 'µ' { // the sign for micro
		return "mu"
	}
	if r = unicode.ToLower(r); r >= 'α' && r <= 'ω' {
		return greek[r-'α']
	}
	return ""
}

var (
	accents = map[string]string{
		"`": "\u0300", "'": "\u0301", "^": "\u0302", "~": "\u0303", "=": "\u0304", "u": "\u0306", ".": "\u0307", `"`: "\u0308",
		"r": "\u030a", "H": "\u030b", "v": "\u030c", "d": "\u0323", "c": "\u0327", "k": "\u0328",
	}
	printed = map[string]string{
		"ss": "ß", "o": "ø", "O": "Ø", "l": "ł", "L": "Ł", "aa": "å", "AA": "Å", "ae": "æ", "AE": "Æ", "oe": "œ", "OE": "Œ", "i": "i", "j": "j", "dj": "đ", "DJ": "Đ",
		"TeX": "TeX", "LaTeX": "LaTeX", "BibTeX": "BibTeX", "log": "log ", "ln": "ln ", "exp": "exp ", "sin": "sin ", "cos": "cos ", "ell": "l",
		"textendash": "–", "textemdash": "—", "textquoteright": "'", "textquotesingle": "'", "textasciicircum": "^",
	}

	accented = lazy("\\\\([`'^~=.\"]|[urHvdck]\\b) *(?:\\{ *(\\\\?[A-Za-z]) *\\}|(\\\\[ij]\\b ?|[A-Za-z]))")
	command  = lazy(`(?s)\\(?:([A-Za-z]+) *|(.))|[{}$~]`)
	htmlTag  = lazy(`</?(?:i|b|em|sub|sup|scp)>`)
)

// untex returns the text that TeX would print, near enough to search for and to compare.
// It also resolves the HTML that exported references come with.
func untex(text string) string {
	text = accented().ReplaceAllStringFunc(html.UnescapeString(htmlTag().ReplaceAllString(text, "")), func(written string) string {
		m := accented().FindStringSubmatch(written)
		return strings.Trim(m[2]+m[3], `\ `) + accents[m[1]]
	})
	text = command().ReplaceAllStringFunc(text, func(written string) string {
		m := command().FindStringSubmatch(written)
		name := strings.TrimPrefix(strings.TrimPrefix(m[1], "text"), "var")
		switch i := slices.Index(greek, strings.ToLower(name)); {
		case written == "~", m[2] != "" && strings.Contains(" \n,;\\", m[2]):
			return " "
		case m[2] != "" && strings.Contains("&%$#_", m[2]):
			return m[2]
		case i >= 0:
			return string('α' + rune(i))
		}
		return printed[m[1]]
	})
	return norm.NFC.String(strings.Join(strings.Fields(text), " "))
}
