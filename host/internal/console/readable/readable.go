// Package readable writes a caller's JSON for the person who must judge it, on
// a page or in a terminal. Nothing in it is hidden, rounded or interpreted: a
// value is written as its JSON literal, with an escape for each character that
// cannot be seen.
//
// Start at Fields.
package readable

import (
	"bytes"
	"fmt"
	"math"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// Field is a member of an object, or an item of a list.
type Field struct {
	// Name is quoted unless it is a plain word. An item's is its index, as in [0].
	Name string
	// Value is a literal, such as "text", 1.50, null or {}. It is empty if there are Fields.
	Value  string
	Fields []Field
}

// Limit bounds what Fields returns.
type Limit struct {
	// Fields counts those at every depth.
	Fields int
	// Text is for each name and value, in bytes.
	Text int
}

// NoLimit leaves nothing out.
var NoLimit = Limit{math.MaxInt, math.MaxInt}

// Fields takes a JSON object apart. whole is false if the limit left anything
// out, or if object is not valid. A name or value that was cut ends in "…".
func Fields(object []byte, limit Limit) (fields []Field, whole bool) {
	r := reader{Decoder: jsontext.NewDecoder(bytes.NewBuffer(object), jsontext.AllowDuplicateNames(true)), left: limit}
	fields = r.field("").Fields
	return fields, !r.cut && !r.stopped
}

type reader struct {
	*jsontext.Decoder
	left         Limit
	cut, stopped bool
}

var plainName = regexp.MustCompile(`^"[A-Za-z0-9_.-]+"$`)

func (r *reader) field(name string) Field {
	f, kind := Field{Name: name}, r.PeekKind()
	if kind != '{' && kind != '[' {
		f.Value = r.literal()
		return f
	}
	r.skipBracket()
	for i := 0; !r.stopped && r.PeekKind() != '}' && r.PeekKind() != ']'; i++ {
		if r.stopped = r.left.Fields == 0; r.stopped {
			break
		}
		r.left.Fields--
		if kind == '[' {
			name = fmt.Sprintf("[%d]", i)
		} else if name = r.literal(); plainName.MatchString(name) {
			name = name[1 : len(name)-1]
		}
		f.Fields = append(f.Fields, r.field(name))
	}
	switch r.skipBracket(); {
	case f.Fields != nil:
	case r.stopped:
		f.Value = "…"
	case kind == '{':
		f.Value = "{}"
	default:
		f.Value = "[]"
	}
	return f
}

func (r *reader) skipBracket() {
	if _, err := r.ReadToken(); err != nil {
		r.stopped = true
	}
}

func (r *reader) literal() string {
	value, err := r.ReadValue()
	if err != nil {
		r.stopped = true
	}
	text := Text(string(value))
	if len(text) > r.left.Text {
		r.cut = true
		return strings.ToValidUTF8(text[:r.left.Text], "") + "…"
	}
	return text
}

// Text replaces each character that cannot be seen, or that would move others,
// by its JSON escape. Compact JSON comes out as the same value.
func Text(text string) string {
	var out strings.Builder
	for _, r := range text {
		if !hidden(r) {
			out.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&out, `\u%04x`, unit)
		}
	}
	return out.String()
}

// blanks are symbols that fonts draw as nothing.
const blanks = "\u2800\ufffc\U0001d159"

func hidden(r rune) bool {
	return !unicode.IsPrint(r) || r >= utf8.RuneSelf &&
		(unicode.In(r, unicode.Other_Default_Ignorable_Code_Point, unicode.Variation_Selector) || strings.ContainsRune(blanks, r))
}
