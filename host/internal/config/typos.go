package config

import (
	"bytes"
	"fmt"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"golang.org/x/text/width"
)

// This file names what word processors, chat programs and Windows put into a
// file, where HCL would say only that the syntax is broken. It only explains
// what has already failed, and shows no text but a quote mark, a punctuation
// mark or an invisible character's number.

const (
	curlyQuotes     = "“”„‟‘’‚‛«»＂＇「」"
	backslashAdvice = `inside quotes a backslash begins an escape, such as \n or \t; write a Windows path with forward slashes, as in "C:/caphost/data", or double each backslash`
)

// reportTypos adds the first typo of each line, and reports whether it found
// any. It stops at a string that is not closed, since the tokens after it have
// text and syntax the wrong way round.
func (p *parser) reportTypos(source []byte) bool {
	tokens, _ := hclsyntax.LexConfig(source, "", hcl.InitialPos)
	var last Position
	add := func(token hclsyntax.Token, summary, detail string) {
		if at := p.at(token.Range); detail != "" && at != last {
			p.problems.add(at, "%s: %s", summary, detail)
			last = at
		}
	}
	for i, token := range tokens {
		switch token.Type {
		case hclsyntax.TokenInvalid:
			r, _ := utf8.DecodeRune(token.Bytes)
			add(token, fmt.Sprintf("Invalid character in column %d", token.Range.Start.Column), explainCharacter(r))
		case hclsyntax.TokenQuotedLit:
			if _, wrong := hclsyntax.ParseStringLiteralToken(token); wrong.HasErrors() {
				add(token, "Invalid escape sequence", backslashAdvice)
			}
		case hclsyntax.TokenQuotedNewline:
			switch text := tokens[i-1].Bytes; {
			case bytes.ContainsAny(text, curlyQuotes):
				add(token, "Unclosed string", `a curly quote does not close it; type a straight double quote (")`)
			case bytes.Contains(text, []byte(`\"`)):
				add(token, "Unclosed string", backslashAdvice)
			}
			return last.Line > 0
		}
	}
	return last.Line > 0
}

func explainCharacter(r rune) string {
	switch narrow := width.LookupRune(r).Narrow(); {
	case strings.ContainsRune(curlyQuotes, r):
		return fmt.Sprintf(`%c is a curly quote; type a straight double quote (")`, r)
	case invisible(r):
		return "it is " + nameInvisible(r)
	case narrow != 0 && narrow < utf8.RuneSelf && unicode.In(narrow, unicode.P, unicode.S):
		return fmt.Sprintf("%c is a full-width character; type %c", r, narrow)
	}
	return ""
}

func invisible(r rune) bool {
	return r >= utf8.RuneSelf && unicode.In(r, unicode.White_Space, unicode.Cf)
}

func nameInvisible(r rune) string {
	switch {
	case r == '\u00a0', r == '\u2007', r == '\u202f':
		return fmt.Sprintf("a no-break space (%U); replace it with a plain space", r)
	case unicode.IsSpace(r):
		return fmt.Sprintf("a special space (%U); replace it with a plain space", r)
	}
	return fmt.Sprintf("an invisible character (%U); delete it", r)
}

// invisibleHint ends a message about a value that looks right and is not.
func invisibleHint(value any) string {
	for _, r := range fmt.Sprint(value) {
		if invisible(r) {
			return "; it holds " + nameInvisible(r)
		}
	}
	return ""
}

// escapedPath matches what HCL makes of "C:\temp\new" or ".\new", but not a
// line end that a variable brought with it.
var escapedPath = regexp.MustCompile(`[\t\n\r]\S`)

// backslashHint ends a message about a path whose backslashes were read as escapes.
func backslashHint(path string) string {
	if escapedPath.MatchString(path) {
		return "; " + backslashAdvice
	}
	return ""
}
