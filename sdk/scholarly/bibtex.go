package scholarly

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"unicode"
)

// BibTeX counts braces even after a backslash, so they are spelled out.
var texEscaper = sync.OnceValue(func() *strings.Replacer {
	return strings.NewReplacer(
		`\`, `\textbackslash{}`, `{`, `\textbraceleft{}`, `}`, `\textbraceright{}`, `~`, `\textasciitilde{}`, `^`, `\textasciicircum{}`,
		`&`, `\&`, `%`, `\%`, `$`, `\$`, `#`, `\#`, `_`, `\_`,
	)
})

// bibliography returns an entry for each work, each under its own key.
func bibliography(works []Work) []string {
	entries := make([]string, len(works))
	taken := map[string]int{}
	for i, w := range works {
		key := citationKey(w)
		if taken[key]++; taken[key] > 1 {
			key += "-" + strconv.Itoa(taken[key])
		}
		entries[i] = entry(key, w)
	}
	return entries
}

// citationKey is like smith2020attention. A key must be ASCII, so a digest
// stands in for what another script or a gap leaves out.
func citationKey(w Work) string {
	ascii := func(text string) string {
		return strings.Map(func(r rune) rune {
			if r > unicode.MaxASCII {
				return -1
			}
			return r
		}, Fold(text))
	}
	var family, year, word string
	if len(w.Authors) > 0 {
		family = ascii(ParseName(w.Authors[0]).Family)
	}
	if w.Year != 0 {
		year = strconv.Itoa(w.Year)
	}
	for candidate := range strings.FieldsSeq(w.Title) {
		if word = ascii(candidate); len(word) > 3 {
			break
		}
	}
	if family == "" || word == "" {
		word += fmt.Sprintf("%x", digest(w.Title, w.URL))
	}
	return fmt.Sprintf("%.24s%s%.24s", cmp.Or(family, "work"), year, word)
}

func entry(key string, w Work) string {
	kind, venueField := "misc", "howpublished"
	switch {
	case w.Type == TypeBook:
		kind, venueField = "book", "series"
	case w.Venue == "":
	case w.Type == TypeArticle:
		kind, venueField = "article", "journal"
	case w.Type == TypeConference:
		kind, venueField = "inproceedings", "booktitle"
	case w.Type == TypeChapter:
		kind, venueField = "incollection", "booktitle"
	}
	var out strings.Builder
	field := func(name, value string) {
		if value != "" {
			fmt.Fprintf(&out, ",\n  %s = {%s}", name, value)
		}
	}
	escape := texEscaper().Replace
	fmt.Fprintf(&out, "@%s{%s", kind, key)
	field("author", authorList(w))
	if w.Title != "" {
		field("title", "{"+escape(w.Title)+"}") // The inner braces keep "DNA" from becoming "dna".
	}
	field(venueField, escape(w.Venue))
	if w.Year != 0 {
		field("year", strconv.Itoa(w.Year))
	}
	field("volume", escape(w.Volume))
	field("number", escape(w.Issue))
	field("pages", escape(strings.Join(strings.FieldsFunc(w.Pages, func(r rune) bool { return r == '-' || r == '–' }), "--")))
	// These are read verbatim, so nothing in them can be escaped for TeX.
	if !strings.ContainsAny(w.DOI, `{}\`) {
		field("doi", w.DOI)
	}
	if w.IDs.ArXiv != "" {
		field("eprint", w.IDs.ArXiv)
		field("archiveprefix", "arXiv")
	}
	field("url", strings.NewReplacer("{", "%7B", "}", "%7D", `\`, "%5C").Replace(w.URL))
	if w.Retracted != nil && *w.Retracted {
		field("note", "Retracted")
	}
	return out.String() + "\n}"
}

func authorList(w Work) string {
	var names []string
	for _, author := range w.Authors {
		name := texEscaper().Replace(author)
		// Braces keep BibTeX from splitting a name at "and" or a comma, or
		// from taking an organisation's last word for a family name.
		if ParseName(author).Given == "" || strings.Count(name, ",") > 1 || strings.Trim(name, ",") != name {
			name = "{" + name + "}"
		} else if words := strings.Fields(name); isSuffix(words[len(words)-1]) && !strings.Contains(name, ",") {
			n := ParseName(name)
			name = n.Family + ", " + words[len(words)-1] + ", " + n.Given
		}
		names = append(names, name)
	}
	if len(names) > 0 && w.AuthorCount > len(names) {
		names = append(names, "others")
	}
	return strings.Join(names, " and ")
}
