package scholarly

import (
	"bytes"
	"html"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// plain resolves the HTML, JATS and MathML that sources put in text, and
// collapses white space. An HTML parser will not do: "p<0.05", "$a<b$" and
// "R&D" are text here, and some sources escape their tags once or twice.
func plain(text string) string {
	for range 3 {
		resolved := unescape(stripTags(text))
		if resolved == text {
			break
		}
		text = resolved
	}
	return collapse(text)
}

// collapse makes one space of each run of white space, control characters and invisible operators.
func collapse(text string) string {
	if text = strings.TrimSpace(text); isTidyASCII(text) {
		return text
	}
	var out strings.Builder
	out.Grow(len(text))
	gap := false
	for _, r := range text {
		switch {
		case unicode.IsSpace(r), unicode.IsControl(r), visible(r) < 0:
			gap = out.Len() > 0
		case r == '\uFEFF', r == '\u200B', r == '\u00AD':
		default:
			if gap {
				out.WriteByte(' ')
			}
			out.WriteRune(r)
			gap = false
		}
	}
	return out.String()
}

func isTidyASCII(text string) bool {
	for i := range len(text) {
		if text[i] < ' ' || text[i] > '~' {
			return false
		}
	}
	return !strings.Contains(text, "  ")
}

var (
	entityPattern = lazy(`&#?[0-9A-Za-z]{1,31};`)
	tagPattern    = lazy(`<(/?)([A-Za-z]\w*:)?([A-Za-z][\w-]*)(?:\s+[\w:-]+\s*=\s*(?:"[^"<]*"|'[^'<]*'|[\w.#%-]+))*\s*(/?)>`)
)

func unescape(text string) string {
	if !strings.Contains(text, "&") {
		return text
	}
	return entityPattern().ReplaceAllStringFunc(text, func(entity string) string {
		// HTML would read the start of "&notation;" as "&not".
		if resolved := html.UnescapeString(entity); utf8.RuneCountInString(resolved) <= 2 {
			return resolved
		}
		return entity
	})
}

type role int

const (
	notATag role = iota
	inline
	block
	heading
	script
	formula
	alternative // a second spelling of a formula
)

func roleOf(name string, prefixed bool) role {
	switch name {
	case "p", "br", "div", "sec", "section", "li", "ul", "ol", "list", "list-item", "break", "tr", "td", "th", "table", "abstract", "blockquote", "hr":
		return block
	case "title", "h1", "h2", "h3", "h4", "h5", "h6":
		return heading
	case "sub", "sup", "inf":
		return script
	case "math", "msub", "msup", "msubsup", "mfrac", "msqrt", "mroot":
		return formula
	case "annotation", "annotation-xml", "tex-math":
		return alternative
	case "i", "b", "u", "a", "em", "strong", "span", "small", "font", "tt", "code", "scp", "sc", "ovl", "img", "italic", "bold", "underline",
		"monospace", "ext-link", "uri", "xref", "named-content", "styled-content", "inline-formula", "disp-formula", "dispformula",
		"formula", "tex", "alternatives", "inline-graphic", "mi", "mn", "mo", "mrow", "ms", "mtext", "mover", "munder", "munderover",
		"mspace", "mstyle", "mpadded", "mphantom", "menclose", "mfenced", "mtable", "mtr", "mtd", "mmultiscripts", "mprescripts", "none", "semantics":
		return inline
	}
	if prefixed {
		return inline
	}
	return notATag
}

// tag is a piece of markup at text[start:end].
type tag struct {
	start, end       int
	name             string // in lower case, without its prefix
	role             role
	opening, closing bool
}

// findTags leaves out what only looks like a tag: a name that no source uses,
// and one that is never closed, as in "the mean momentum <p>".
func findTags(text string) (tags []tag) {
	matches := tagPattern().FindAllStringSubmatchIndex(text, -1)
	closed := map[string]bool{}
	for _, m := range slices.Backward(matches) {
		t := tag{start: m[0], end: m[1], name: strings.ToLower(text[m[6]:m[7]]), closing: m[3] > m[2]}
		t.role, t.opening = roleOf(t.name, m[4] >= 0), !t.closing && m[8] == m[9]
		closed[t.name] = closed[t.name] || t.closing
		unpaired := t.opening && !closed[t.name] && !strings.Contains(text[t.start:t.end], "=")
		switch t.name {
		case "br", "hr":
			unpaired = false
		case "p", "li": // HTML lets these stay open, between sentences.
			before := strings.TrimSpace(text[:t.start])
			unpaired = unpaired && before != "" && !strings.ContainsAny(before[len(before)-1:], ".:;?!>")
		}
		if t.role != notATag && !unpaired {
			tags = append(tags, t)
		}
	}
	slices.Reverse(tags)
	return tags
}

func stripTags(text string) string {
	if !strings.Contains(text, "<") {
		return text
	}
	text = strings.NewReplacer("<![CDATA[", "", "]]>", "").Replace(text)
	in := markup{text: text, tags: findTags(text)}
	hasMathML := slices.ContainsFunc(in.tags, func(t tag) bool { return t.role == formula })
	var out []byte
	var hidden bool
	headingStart := 0
	for len(in.tags) > 0 {
		before, t := in.next()
		switch {
		case hidden:
		case t.role == script && t.opening && strings.HasSuffix(strings.TrimRight(before, " \t"), "\n"):
			// The indentation of pretty-printed XML would make "CO 2".
			out = append(out, strings.TrimRightFunc(before, unicode.IsSpace)...)
		default:
			out = append(out, before...)
		}
		switch t.role {
		case block:
			out = append(out, ' ')
		case heading:
			if t.closing {
				out = endHeading(out, min(headingStart, len(out)))
			}
			out = append(out, ' ')
			headingStart = len(out)
		case script:
			if t.opening {
				out = append(out, scriptMark(out, t.name, text[t.end:])...)
			}
		case formula:
			if t.opening {
				out = appendApart(out, in.formula(t, 0).text)
			}
		case alternative:
			hidden = t.opening && hasMathML
		case inline, notATag:
		}
	}
	return string(append(out, text[in.done:]...))
}

var exponentPattern = lazy(`^(?:<[^<>]*>|\s)*(?:[-+−–&\d]|\pL[^\pL])`)

// scriptMark keeps ten to the fifth from becoming 105. "CO2", "Ca2+" and "21st" need none.
func scriptMark(before []byte, name, after string) string {
	switch last, _ := utf8.DecodeLastRune(before); {
	case name == "sup" && (unicode.IsDigit(last) || last == ')') && exponentPattern().MatchString(after[:min(len(after), 64)]):
		return "^"
	case name != "sup" && unicode.IsDigit(last) && after != "" && unicode.IsDigit(rune(after[0])):
		return "_"
	}
	return ""
}

// endHeading joins the heading at out[start:] to what follows it with a
// colon, or removes it if it only says that an abstract follows.
func endHeading(out []byte, start int) []byte {
	words := bytes.TrimSpace(out[start:])
	if len(words) == 0 || bytes.EqualFold(words, []byte("abstract")) {
		return out[:start]
	}
	out = bytes.TrimRightFunc(out, unicode.IsSpace)
	if last, _ := utf8.DecodeLastRune(out); !strings.ContainsRune(":.?!：", last) {
		out = append(out, ':')
	}
	return out
}

// snippet shortens text to at most size bytes and an ellipsis, between words
// where the script has them.
func snippet(text string, size int) string {
	if len(text) <= size {
		return text
	}
	if size == 0 {
		return ""
	}
	cut := strings.ToValidUTF8(text[:size], "")
	if space := strings.LastIndexByte(text[:size+1], ' '); space > size/2 {
		cut = text[:space]
	}
	return strings.TrimRight(cut, " ,;:.") + "…"
}

func isAlphanumeric(r rune) bool { return unicode.IsLetter(r) || unicode.IsNumber(r) }

func isWordPart(r rune) bool { return isAlphanumeric(r) || unicode.IsMark(r) }

// Words splits a client's text for a source that has a query language but no
// way to escape it. The words are in lower case, which AND, OR and NOT are
// not, and have no punctuation but a hyphen, full stop or apostrophe inside.
// If a symbol that may have mattered was lost, as in "C++", a note says so.
func Words(text string) (words, notes []string) {
	text = strings.ReplaceAll(strings.ToLower(text), "’", "'")
	for field := range strings.FieldsFuncSeq(text, func(r rune) bool { return !isWordPart(r) && !strings.ContainsRune("-.'", r) }) {
		if strings.ContainsFunc(field, isAlphanumeric) {
			words = append(words, strings.Trim(field, "-.'"))
		}
	}
	if strings.ContainsFunc(text, func(r rune) bool { return unicode.IsSymbol(r) || strings.ContainsRune(`#*"`, r) }) {
		notes = []string{"Symbols and quotation marks were left out of the search."}
	}
	return words, notes
}
