package scholarly

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// maxFormulaDepth is far beyond any real formula. Deeper tags are passed over.
const maxFormulaDepth = 64

// markup is text, and the tags in it that are still to be read.
type markup struct {
	text string
	tags []tag
	done int
}

// next returns the next tag and the text before it.
func (m *markup) next() (before string, t tag) {
	t, m.tags = m.tags[0], m.tags[1:]
	before, m.done = m.text[m.done:t.start], t.end
	return before, t
}

// term is a piece of a formula, written on one line.
type term struct {
	text string
	kind termKind
}

type termKind int

const (
	atom     termKind = iota // it needs no brackets anywhere
	scripted                 // as x^2, which what follows must not run into
	fraction
	compound
)

func (t term) enclosed() string {
	if t.kind == atom || t.text == "" {
		return t.text
	}
	return "(" + t.text + ")"
}

// operand is t as one side of a fraction.
func (t term) operand() string {
	if t.kind == scripted {
		return t.text
	}
	return t.enclosed()
}

// script is t after the mark of a power or an index, if there is any of it.
func (t term) script(mark string) string {
	if t.text == "" {
		return ""
	}
	return mark + t.enclosed()
}

// formula reads the MathML element that open begins.
func (m *markup) formula(open tag, depth int) term {
	var parts []term
	for open.opening && len(m.tags) > 0 {
		before, t := m.next()
		if open.name != "mtext" {
			before = strings.TrimSpace(before)
		}
		if before != "" {
			parts = append(parts, term{text: strings.Map(visible, unescape(before))})
		}
		if t.closing {
			break
		}
		if depth < maxFormulaDepth {
			parts = append(parts, m.formula(t, depth+1))
		}
	}
	return layout(open, m.text[open.start:open.end], parts)
}

// visible drops MathML's invisible operators.
func visible(r rune) rune {
	if r >= '\u2061' && r <= '\u2064' {
		return -1
	}
	return r
}

var fencePattern = lazy(`\s(open|close)\s*=\s*["']([^"']*)`)

func layout(t tag, source string, parts []term) term {
	part := func(i int) term {
		if i < len(parts) {
			return parts[i]
		}
		return term{}
	}
	switch t.name {
	case "annotation", "annotation-xml", "mphantom":
		return term{}
	case "mspace":
		return term{text: " "}
	case "mprescripts":
		return term{kind: compound}
	case "msup":
		return term{part(0).enclosed() + part(1).script("^"), scripted}
	case "msub", "munder":
		return term{part(0).enclosed() + part(1).script("_"), scripted}
	case "msubsup", "munderover":
		return term{part(0).enclosed() + part(1).script("_") + part(2).script("^"), scripted}
	case "mmultiscripts":
		var before string
		if i := slices.Index(parts, term{kind: compound}); i >= 0 {
			before, parts = part(i+1).script("_")+part(i+2).script("^"), parts[:i]
		}
		text := part(0).enclosed()
		for i := 1; i < len(parts); i += 2 {
			text += part(i).script("_") + part(i+1).script("^")
		}
		return term{before + text, scripted}
	case "mfrac":
		return term{part(0).operand() + "/" + part(1).operand(), fraction}
	case "msqrt":
		return term{"√" + row(parts).enclosed(), scripted}
	case "mroot":
		return term{part(0).enclosed() + "^(1/" + part(1).enclosed() + ")", scripted}
	case "mfenced":
		fence := map[string]string{"open": "(", "close": ")"}
		for _, m := range fencePattern().FindAllStringSubmatch(source, -1) {
			fence[m[1]] = m[2]
		}
		return term{text: fence["open"] + listed(parts, ",") + fence["close"]}
	case "mtable":
		return term{listed(parts, "; "), compound}
	case "mtr":
		return term{listed(parts, ", "), compound}
	}
	return row(parts)
}

func listed(parts []term, separator string) string {
	texts := make([]string, len(parts))
	for i, p := range parts {
		texts[i] = p.text
	}
	return strings.Join(texts, separator)
}

// row sets terms side by side, so that none runs into the next.
func row(parts []term) term {
	parts = slices.DeleteFunc(parts, func(t term) bool { return t.text == "" })
	if len(parts) == 1 {
		return parts[0]
	}
	var out []byte
	for i, p := range parts {
		last, _ := utf8.DecodeLastRune(out)
		var next rune
		if i+1 < len(parts) {
			next, _ = utf8.DecodeRuneInString(parts[i+1].text)
		}
		switch {
		case p.kind == fraction && (unicode.IsLetter(last) || isAlphanumeric(next) || next == '(' || next == '√'):
			out = appendApart(out, p.enclosed())
		case p.kind == scripted && isAlphanumeric(next):
			out = append(appendApart(out, p.text), ' ')
		case p.kind == atom:
			out = append(out, p.text...) // Some publishers give each digit an element.
		default:
			out = appendApart(out, p.text)
		}
	}
	if simplePattern().Match(out) {
		return term{text: string(out)}
	}
	return term{string(out), compound}
}

// simplePattern matches a signed number or letter, a charge, and what one pair of brackets holds.
var simplePattern = lazy(`^(?:[-+−]?(?:[\d.]*|\pL)|\d[-+−]|\([^()]*\))$`)

// appendApart keeps one and a half from becoming 11/2.
func appendApart(out []byte, text string) []byte {
	last, _ := utf8.DecodeLastRune(out)
	if next, _ := utf8.DecodeRuneInString(text); unicode.IsDigit(last) && unicode.IsDigit(next) {
		out = append(out, ' ')
	}
	return append(out, text...)
}
