package scholarly

import (
	"bytes"
	"encoding/xml"
	"errors"
	"html"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"

	"github.com/caphost/caphost/sdk"
)

func unreadable(format string) error {
	return &sdk.Error{Message: "the source's reply is cut off, or is not the " + format + " that was asked for; try again later"}
}

// DecodeJSON reads a source's reply so that one odd record does not cost the
// page: a value of the wrong type is passed over. The caller must therefore
// check that what it needs is there. Names match in their exact case. The
// error never quotes the reply.
func DecodeJSON(body []byte, out any) error {
	options := json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
	err := json.Unmarshal(body, out, options)
	if _, odd := errors.AsType[*json.SemanticError](err); odd {
		// Carrying on past a fault takes a further pass, which a sound page is spared.
		err = json.Unmarshal(body, out, options, jsonv1.ReportErrorsWithLegacySemantics(true))
		if _, odd := errors.AsType[*jsonv1.UnmarshalTypeError](err); odd {
			return nil
		}
	}
	if err != nil {
		return unreadable("JSON")
	}
	return nil
}

// DecodeXML is [DecodeJSON] for XML: a stray ampersand or control character in
// one record does not cost the page. Give out an XMLName, so that an error
// document or a web page is refused.
func DecodeXML(body []byte, out any) error {
	decoder := xml.NewDecoder(bytes.NewReader(bytes.Map(func(r rune) rune {
		if r < ' ' && r != '\n' || r == 0xFFFE || r == 0xFFFF {
			return ' '
		}
		return r
	}, body)))
	decoder.Strict = false
	if decoder.Decode(out) != nil {
		return unreadable("XML")
	}
	return nil
}

// XMLText is an element of an XML reply whose text is mixed with markup, such
// as <i> and MathML, made plain. What the XML escapes stays text, so a work
// made of these is [Work.Plain].
type XMLText string

// UnmarshalXML fails only if the reply is broken.
func (x *XMLText) UnmarshalXML(d *xml.Decoder, _ xml.StartElement) error {
	var marked strings.Builder
	for depth := 0; ; {
		token, err := d.Token()
		if err != nil {
			return err
		}
		switch token := token.(type) {
		case xml.CharData:
			marked.WriteString(html.EscapeString(string(token)))
		case xml.StartElement:
			depth++
			marked.WriteString("<x:" + tagName(token.Name)) // With a prefix, any name is a tag.
			for _, a := range token.Attr {
				marked.WriteString(" " + tagName(a.Name) + `="` + html.EscapeString(a.Value) + `"`)
			}
			marked.WriteByte('>')
		case xml.EndElement:
			if depth--; depth < 0 {
				*x = XMLText(collapse(unescape(stripTags(marked.String()))))
				return nil
			}
			marked.WriteString("</x:" + tagName(token.Name) + ">")
		}
	}
}

var tagNamePattern = lazy(`^[A-Za-z][\w-]*$`)

func tagName(name xml.Name) string {
	if !tagNamePattern().MatchString(name.Local) {
		return "span"
	}
	return name.Local
}

// Count is a number in a source's reply, in JSON or XML, quoted or not. Unlike
// a plain int or a pointer, it does not turn what is absent or odd into 0.
type Count struct {
	// N is nil unless the reply had a whole number that is not negative.
	N *int
}

// UnmarshalText never fails.
func (c *Count) UnmarshalText(text []byte) error {
	if n, err := strconv.Atoi(strings.Trim(string(text), "\" \n")); err == nil && n >= 0 {
		c.N = &n
	}
	return nil
}

// UnmarshalJSON never fails.
func (c *Count) UnmarshalJSON(text []byte) error { return c.UnmarshalText(text) }

// cleanDate returns as much of year-month-day as is a real date, padded.
func cleanDate(text string) (published string, year int) {
	text, _, _ = strings.Cut(strings.TrimSpace(text), "T")
	parts := strings.SplitN(text, "-", 3)
	for n := len(parts); n > 0; n-- {
		date, err := time.Parse("2006-1-2"[:2+2*n], strings.Join(parts[:n], "-"))
		if err == nil && date.Year() > 0 {
			return date.Format(time.DateOnly[:1+3*n]), date.Year()
		}
	}
	return "", 0
}
