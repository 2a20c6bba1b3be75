package verify

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"unicode"

	"github.com/caphost/caphost/sdk"
	"github.com/caphost/caphost/sdk/scholarly"
)

const (
	maxTitle   = 1000
	maxAuthors = 100
	// maxValue bounds what abbreviations can expand to.
	maxValue = 200_000
	// maxExpanded bounds that for a whole file.
	maxExpanded = 10 * maxValue
)

// readBibTeX returns a reference for each entry of a file. As in BibTeX, text
// outside entries is passed over; so is a line that starts with %.
func readBibTeX(text string) (references []Reference, err error) {
	in := &bibReader{text: text, abbreviations: map[string]string{}}
	for in.toEntry() {
		start := in.at
		key, fields := in.entry()
		switch {
		case in.fault != "":
			return nil, sdk.InvalidArgument("bibtex", "cannot be read: the entry on line %d %s", 1+strings.Count(text[:start], "\n"), in.fault)
		case fields == nil:
		case len(references) == maxReferences:
			return nil, sdk.InvalidArgument("bibtex", "has more than %d entries; send them in several calls", maxReferences)
		default:
			references = append(references, reference(key, fields))
		}
	}
	if references == nil {
		return nil, sdk.InvalidArgument("bibtex", "has no entry, such as @article{key, title = {…}}")
	}
	return references, nil
}

var (
	yearPattern = lazy(`\b[12]\d{3}\b`)
	arXivInText = lazy(`(?i)(?:arxiv ?: ?|abs/)((?:\d{4}\.\d{4,5}|[a-z.-]+/\d{7}))`)
	suffix      = lazy(`^(?i)\W*(?:jr|sr|junior|senior|filho|neto|[ivx]+|\d\w\w)?\W*$`)
	and         = lazy(`(?i)\s+and\s+`)
)

func reference(key string, fields map[string]string) Reference {
	ref := Reference{key: clip(key, maxName), Title: untex(fields["title"]), ID: entryID(fields)}
	if subtitle := untex(fields["subtitle"]); subtitle != "" {
		ref.Title += ": " + subtitle
	}
	ref.Title = clip(ref.Title, maxTitle)
	ref.Year, _ = strconv.Atoi(yearPattern().FindString(cmp.Or(fields["year"], fields["date"])))
	// An "and" inside braces is part of a name.
	var name string
	depth := 0
	for _, piece := range and().Split(fields["author"], maxAuthors+1) {
		if depth += strings.Count(piece, "{") - strings.Count(piece, "}"); depth > 0 {
			name += piece + " and "
			continue
		}
		if parts := strings.Split(name+piece, ","); len(parts) == 3 && suffix().MatchString(parts[1]) { // King, Jr., Martin
			name, piece = parts[0]+",", parts[2]
		}
		if name = untex(name + piece); name != "" && len(ref.Authors) < maxAuthors {
			ref.Authors = append(ref.Authors, clip(name, maxName))
		}
		name = ""
	}
	return ref
}

// entryID finds the id where reference managers put it. A DOI counts even if it is malformed.
func entryID(fields map[string]string) string {
	verbatim := strings.NewReplacer(`\_`, "_", `\%`, "%", `\#`, "#", `\&`, "&", `\url`, "", "{", "", "}", "")
	get := func(name string) string { return clip(strings.TrimSpace(verbatim.Replace(fields[name])), maxTitle/2) }
	if doi := get("doi"); doi != "" {
		return doi
	}
	candidates := []string{"pmid:" + get("pmid"), "pmcid:" + get("pmcid"), "arxiv:" + get("eprint")}
	if strings.EqualFold(get("eprinttype"), "pubmed") {
		candidates = append(candidates, "pmid:"+get("eprint"))
	}
	for _, link := range []string{get("url"), get("howpublished")} {
		if strings.Contains(link, "/") {
			candidates = append(candidates, link)
		}
	}
	if m := arXivInText().FindStringSubmatch(get("journal") + " " + get("volume") + " " + get("note")); m != nil {
		candidates = append(candidates, "arxiv:"+m[1])
	}
	for _, candidate := range candidates {
		if id := scholarly.ParseID(candidate); id != (scholarly.ID{}) {
			return id.String()
		}
	}
	return ""
}

// bibReader reads nothing more once it has a fault.
type bibReader struct {
	text          string
	at            int
	abbreviations map[string]string
	expanded      int
	fault         string
}

func (r *bibReader) fail(format string, args ...any) {
	r.fault, r.at = cmp.Or(r.fault, fmt.Sprintf(format, args...)), len(r.text)
}

// peek passes over space and comments, and returns 0 at the end.
func (r *bibReader) peek() byte {
	for {
		rest := strings.TrimLeftFunc(r.text[r.at:], func(c rune) bool { return unicode.IsSpace(c) || c == '\uFEFF' })
		if r.at = len(r.text) - len(rest); rest == "" {
			return 0
		}
		if rest[0] != '%' {
			return rest[0]
		}
		r.until("\r\n")
	}
}

func (r *bibReader) take(c byte) bool {
	if r.peek() != c {
		return false
	}
	r.at++
	return true
}

func (r *bibReader) until(stops string) string {
	rest := r.text[r.at:]
	if n := strings.IndexAny(rest, stops); n >= 0 {
		rest = rest[:n]
	}
	r.at += len(rest)
	return rest
}

func (r *bibReader) name() string {
	r.peek()
	return strings.ToLower(r.until(" \t\r\n\u00a0\"#%(),={}@"))
}

// toEntry moves to the next @ that a type and a bracket follow.
func (r *bibReader) toEntry() bool {
	for r.until("@%"); r.at < len(r.text); r.until("@%") {
		if start := r.at; r.text[start] == '%' {
			r.until("\r\n")
		} else if r.at++; r.name() != "" && (r.peek() == '{' || r.peek() == '(') {
			r.at = start
			return true
		}
	}
	return false
}

// entry returns no fields for @string, @comment and @preamble.
func (r *bibReader) entry() (key string, fields map[string]string) {
	r.take('@')
	kind, end := r.name(), byte('}')
	if !r.take('{') {
		r.take('(')
		end = ')'
	}
	switch fields = map[string]string{}; kind {
	case "comment", "preamble":
		r.balanced(end)
		return "", nil
	case "string":
		r.fields(r.abbreviations, end)
		return "", nil
	}
	start := r.at
	if key = strings.TrimSpace(r.until(",=" + string(end))); r.peek() == '=' { // It has no key.
		key, r.at = "", start
	}
	r.fields(fields, end)
	return key, fields
}

func (r *bibReader) fields(into map[string]string, end byte) {
	for r.fault == "" && !r.take(end) {
		if r.take(',') {
			continue
		}
		if next := r.peek(); next == 0 || next == '@' {
			r.fail("is not closed")
		}
		name := r.name()
		if name == "" || !r.take('=') {
			r.fail("has no = after %.40q; check the braces and commas before it", name)
		}
		into[name] = r.value()
	}
}

func (r *bibReader) value() string {
	var value strings.Builder
	for more := true; more && r.fault == ""; more = r.take('#') {
		switch {
		case r.take('{'):
			value.WriteString(r.balanced('}'))
		case r.take('"'):
			value.WriteString(r.balanced('"'))
		default: // a number, a month, or an abbreviation that may be defined in another file
			name := r.name()
			value.WriteString(cmp.Or(r.abbreviations[name], name))
			r.expanded += len(r.abbreviations[name])
		}
		if value.Len() > maxValue || r.expanded > maxExpanded {
			r.fail("has abbreviations that expand to too much text")
		}
	}
	return value.String()
}

// balanced returns the text up to end, where that is outside any braces.
func (r *bibReader) balanced(end byte) string {
	depth := 0
	for i := r.at; i < len(r.text); i++ {
		switch c := r.text[i]; {
		case c == '"' && i > r.at && r.text[i-1] == '\\': // an umlaut
		case c == end && depth == 0:
			text := r.text[r.at:i]
			r.at = i + 1
			return text
		case c == '{':
			depth++
		case c == '}':
			depth--
		}
	}
	r.fail("has a brace or a quotation mark that is not closed")
	return ""
}
