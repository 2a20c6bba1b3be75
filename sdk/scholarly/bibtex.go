package scholarly

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"unicode"
)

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
	var family, word string
	switch {
	case len(w.AuthorNames) > 0:
		family = ascii(w.AuthorNames[0].Family)
	case len(w.Authors) > 0:
		family = ascii(ParseName(w.Authors[0]).Family)
	case len(w.Editors) > 0:
		family = ascii(w.Editors[0].Family)
	}
	for candidate := range strings.FieldsSeq(w.Title) {
		if word = ascii(candidate); len(word) > 3 {
			break
		}
	}
	if family == "" || word == "" {
		word += fmt.Sprintf("%x", digest(w.Title+w.ReferenceText, w.URL))
	}
	return fmt.Sprintf("%.24s%s%.24s", cmp.Or(family, "work"), w.citedYear(), word)
}

func (w Work) citedYear() string {
	if year := cmp.Or(w.VolumeYear, w.Year); year != 0 {
		return strconv.Itoa(year)
	}
	return ""
}

var mastersDegree = lazy(`^(?i)(?:master|mestr|maestr|m\.? ?(?:a|s|sc|eng|phil|res)\b)`)

// placement returns the type of w's entry, and the names and values of the fields that say where it appeared.
func placement(w Work) (kind string, fields [][2]string) {
	issuer := escapeTeX(cmp.Or(w.Institution, w.Publisher, w.Venue))
	venue, series, publisher := keepTeX(w.Venue), [2]string{"series", escapeTeX(w.Series)}, [2]string{"publisher", escapeTeX(w.Publisher)}
	editor := [2]string{"editor", strings.Join(splitNames(w.Editors), " and ")}
	switch {
	case w.Type == TypeBook:
		if series[1] = cmp.Or(series[1], venue); len(w.Authors) > 0 {
			editor[1] = "" // BibTeX's styles take one or the other.
		}
		return "book", [][2]string{editor, series, publisher}
	case w.Type == TypeThesis && mastersDegree().MatchString(w.Degree):
		return "mastersthesis", [][2]string{{"school", issuer}}
	case w.Type == TypeThesis:
		return "phdthesis", [][2]string{{"school", issuer}}
	case w.Type == TypeReport:
		return "techreport", [][2]string{{"institution", issuer}}
	case w.Venue == "":
	case w.Type == TypeArticle:
		return "article", [][2]string{{"journal", venue}}
	case w.Type == TypeConference:
		return "inproceedings", [][2]string{{"booktitle", venue}, editor, series, publisher}
	case w.Type == TypeChapter:
		return "incollection", [][2]string{{"booktitle", venue}, editor, series, publisher}
	}
	return "misc", [][2]string{{"howpublished", cmp.Or(venue, series[1])}, editor, publisher}
}

func entry(key string, w Work) string {
	var out strings.Builder
	field := func(name, value string) {
		if value != "" {
			fmt.Fprintf(&out, ",\n  %s = {%s}", name, value)
		}
	}
	kind, where := placement(w)
	fmt.Fprintf(&out, "@%s{%s", kind, key)
	field("author", authorList(w))
	if w.Title != "" {
		field("title", "{"+protect(keepTeX(w.Title))+"}") // The inner braces keep "DNA" from becoming "dna".
	}
	for _, f := range where {
		field(f[0], f[1])
	}
	field("year", w.citedYear())
	field("volume", escapeTeX(w.Volume))
	field("number", escapeTeX(w.Issue))
	field("pages", escapeTeX(pageRanges(w)))
	// These are read verbatim, so nothing in them can be escaped for TeX.
	if !strings.ContainsAny(w.DOI, `{}\`) {
		field("doi", w.DOI)
	}
	if w.IDs.ArXiv != "" {
		field("eprint", w.IDs.ArXiv)
		field("archiveprefix", "arXiv")
	}
	field("url", strings.NewReplacer("{", "%7B", "}", "%7D", `\`, "%5C").Replace(w.URL))
	switch {
	case w.Withdrawn:
		field("note", "Withdrawn")
	case w.Retracted != nil && *w.Retracted:
		field("note", "Retracted")
	case w.Title == "":
		field("note", escapeTeX(w.ReferenceText))
	}
	return out.String() + "\n}"
}

// protect keeps BibTeX from taking a group that starts with a command for one
// accented letter, whose case it would change.
func protect(tex string) string {
	if strings.HasPrefix(tex, `\`) {
		return "{}" + tex
	}
	return tex
}

// A page is a number or a Roman numeral, perhaps with letters around it: S12, e301, 45a, xiv.
var pageRange = lazy(`^([A-Za-z]{0,2})([1-9]\d*|[ivxlc]+)(\.?[a-z]\d*)? ?[-‐–—]+ ?([A-Za-z]{0,2})([1-9]\d*|0\d|[ivxlc]+)(\.?[a-z]\d*)?$`)

// pageRanges gives each range BibTeX's dash. Any other hyphen is part of a name, as in 026002-1.
func pageRanges(w Work) string {
	if w.Pages == w.ArticleNumber {
		return w.Pages
	}
	parts := strings.Split(w.Pages, ",")
	for i, part := range parts {
		part = strings.TrimSpace(part)
		if m := pageRange().FindStringSubmatch(part); m != nil && ascends(m[2], m[5]) {
			part = m[1] + m[2] + m[3] + "--" + m[4] + m[5] + m[6]
		}
		parts[i] = part
	}
	return strings.Join(parts, ", ")
}

// ascends allows for MEDLINE's 1143-9, which ends at 1149.
func ascends(from, to string) bool {
	if _, err := strconv.Atoi(from + to); err != nil {
		return !strings.ContainsAny(from, "0123456789")
	}
	return len(to) > len(from) || to >= from[len(from)-len(to):]
}

func authorList(w Work) string {
	names := splitNames(w.AuthorNames)
	for _, author := range w.Authors[len(names):] {
		names = append(names, wholeName(author))
	}
	if len(names) > 0 && w.AuthorCount > len(names) {
		names = append(names, "others")
	}
	return strings.Join(names, " and ")
}

var nameBreak = lazy(`(?i),|\band\b`)

// splitNames writes "Family, Given", which leaves BibTeX nothing to guess.
func splitNames(people []Person) (names []string) {
	for _, p := range people {
		if p.Given == "" {
			names = append(names, "{"+protect(escapeTeX(p.Family))+"}")
			continue
		}
		if isInitials(p.Given) && !strings.ContainsAny(p.Given, ".- ") && p.Family != strings.ToUpper(p.Family) {
			p.Given = strings.Join(strings.Split(p.Given, ""), ". ") + "." // A style would shorten "MS" to "M."
		}
		var parts []string
		for _, part := range []string{p.Family, p.Suffix, p.Given} {
			if nameBreak().MatchString(part) {
				parts = append(parts, "{"+protect(escapeTeX(part))+"}")
			} else if part != "" {
				parts = append(parts, escapeName(part))
			}
		}
		names = append(names, strings.Join(parts, ", "))
	}
	return names
}

// wholeName writes a name that its source did not split.
func wholeName(author string) string {
	name := escapeTeX(author)
	// Braces keep BibTeX from splitting a name at "and" or a comma, or
	// from taking an organisation's last word for a family name.
	if ParseName(author).Given == "" || strings.Count(name, ",") > 1 || strings.Trim(name, ",") != name {
		return "{" + protect(name) + "}"
	}
	if words := strings.Fields(author); isSuffix(words[len(words)-1]) && !strings.Contains(author, ",") {
		n := ParseName(author)
		author = n.Family + ", " + words[len(words)-1] + ", " + n.Given
	}
	return escapeName(author)
}
