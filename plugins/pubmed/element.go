package pubmed

import (
	"html"
	"iter"
	"strings"
)

// element is a piece of efetch's XML, searched rather than parsed. Nine tenths
// of a record are references, affiliations and index terms, and encoding/xml
// takes up to 50 ms a page to pass over them. The zero element is empty.
type element struct {
	attributes string
	// inner keeps its markup and entities, which the binding resolves.
	inner string
}

// all yields the elements of a name at any depth inside e. It is not for a
// name that occurs inside itself.
func (e element) all(name string) iter.Seq[element] {
	return func(yield func(element) bool) {
		for rest := e.inner; ; {
			var next element
			var found bool
			if _, rest, found = cutTag(rest, "<", name); !found {
				return
			}
			if next.attributes, rest, found = strings.Cut(rest, ">"); found && !strings.HasSuffix(next.attributes, "/") {
				next.inner, rest, found = cutTag(rest, "</", name)
			}
			if !found || !yield(next) {
				return
			}
		}
	}
}

// cutTag cuts text around the first bracket and name that begin a tag. It looks
// for the name, since brackets are too common to search for quickly.
func cutTag(text, bracket, name string) (before, after string, found bool) {
	for from := 0; ; {
		i := strings.Index(text[from:], name)
		if i < 0 {
			return text, "", false
		}
		before, found = strings.CutSuffix(text[:from+i], bracket)
		if from += i + len(name); found && from < len(text) && strings.IndexByte("> /\t\r\n", text[from]) >= 0 {
			return before, text[from:], true
		}
	}
}

// first returns the first element of a name inside e.
func (e element) first(name string) element {
	for found := range e.all(name) {
		return found
	}
	return element{}
}

// text is the inner text of the first element of a name.
func (e element) text(name string) string { return strings.TrimSpace(e.first(name).inner) }

// before returns the part of e that precedes the first element of a name.
func (e element) before(name string) element {
	e.inner, _, _ = cutTag(e.inner, "<", name)
	return e
}

func (e element) attribute(name string) string {
	_, value, _ := strings.Cut(e.attributes, " "+name+`="`)
	value, _, _ = strings.Cut(value, `"`)
	return html.UnescapeString(value)
}
