package scholarly

import (
	"bytes"
	"encoding/xml"
	"errors"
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
