// Package regions finds the ISO 3166 code of a region that was given by its name.
package regions

import (
	_ "embed"
	"slices"
	"strings"
	"sync"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

// Pattern is the form of a region's code, as package holiday declares it.
const Pattern = `^[A-Za-z]{2}(-[A-Za-z0-9]{1,3})?$`

const (
	maxName        = 200 // bytes
	maxSuggestions = 4
)

// names has a line for each region: its code, its name in English, and its other names.
//
//go:embed names.txt
var names string

// everyday has common names that the sources of names lack.
var everyday = map[string][]string{
	"AE": {"UAE"}, "CD": {"DRC", "DR Congo"}, "CG": {"Congo"}, "CN": {"PRC", "Mainland China", "People's Republic of China", "中国大陆"},
	"GB": {"Britain", "Great Britain"}, "KR": {"Korea", "Republic of Korea", "한국"}, "MM": {"Myanmar", "Burma"}, "MO": {"Macau"},
	"NL": {"Holland"}, "RU": {"Russian Federation"}, "SA": {"KSA"}, "TR": {"Turkey", "Türkiye"}, "US": {"America", "United States of America"},
}

// byName gives "CODE (Name)" for a folded name, with countries before subdivisions.
var byName = sync.OnceValue(func() map[string][]string {
	found := map[string][]string{}
	for _, countries := range []bool{true, false} {
		for line := range strings.Lines(names) {
			fields := strings.Split(strings.TrimSpace(line), "\t")
			if line[0] == '#' || (len(fields[0]) == 2) != countries {
				continue
			}
			shown := fields[0] + " (" + fields[1] + ")"
			known := append(fields, everyday[fields[0]]...)
			if country, part, ok := strings.Cut(fields[0], "-"); ok {
				known = append(known, country+fields[1]) // As in "US-Texas".
				if len(part) == 3 {                      // As in "NSW". Two letters match Pattern, and get no advice.
					known = append(known, part)
				}
			}
			for _, name := range known {
				if key := fold(name); !slices.Contains(found[key], shown) {
					found[key] = append(found[key], shown)
				}
			}
		}
	}
	return found
})

// fold drops case, accents, punctuation, and the words that a name may come with or without.
func fold(name string) string {
	name = strings.TrimPrefix(strings.ToLower(strings.TrimSpace(name)), "the ")
	name = strings.NewReplacer("&", "and", "saint ", "st").Replace(name)
	if short := strings.TrimRight(name, "省州市县縣県邦"); len(short) >= len("两字") {
		name = short
	}
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return r
		}
		return -1
	}, norm.NFKD.String(name))
}

// Advice tells what to write in place of text, which does not match [Pattern].
// It continues the field's name, and repeats nothing of text.
func Advice(text []byte) string {
	if len(text) <= maxName {
		if found := byName()[fold(string(text))]; found != nil {
			return "must be an ISO 3166 code: use " + strings.Join(found[:min(len(found), maxSuggestions)], " or ")
		}
	}
	return "must be an ISO 3166 code, such as US or DE-BY"
}
