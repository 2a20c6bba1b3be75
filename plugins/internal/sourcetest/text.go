package sourcetest

import (
	"flag"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"pgregory.net/rapid"
)

// Property tests repeat from run to run, unless -rapid.seed says otherwise.
func init() { _ = flag.Set("rapid.seed", "1") }

// Word matches one word that is safe in any source's query language.
const Word = `[\p{Ll}\p{Lo}\p{N}](?:[\p{Ll}\p{Lo}\p{N}.'-]*[\p{Ll}\p{Lo}\p{N}])?`

var hazards = []string{
	"AND", "OR", "NOT", "ANDNOT", "and", "(", ")", "[", "]", "{", "}", `"`, `\`, ",", "|", "!", "&", "&rows=1", "+", "-", "*", "?", "~2", "^",
	"#1", "%", "%20", "%2B", ":", "ti:", "[Author]", "/", "/../", ";", "=", "<", ">", "'", "’", ".", "é", "Ñ", "深度学习", "x",
}

// Text draws what a client might type: syntax of every kind, in between the
// words "café" and "量子".
func Text(t *rapid.T, label string) string {
	pieces := rapid.SliceOfN(rapid.SampledFrom(append(hazards, " ", " ", " ", " ", " ", " ")), 0, 12)
	return strings.Join(strings.Fields(strings.Join(pieces.Draw(t, label), "")+" café "+strings.Join(pieces.Draw(t, label), "")+" 量子"), " ")
}

// DOI draws a DOI that is full of punctuation.
func DOI(t *rapid.T) string {
	return "10.5555/" + strings.ToLower(strings.Join(rapid.SliceOfN(rapid.SampledFrom(hazards), 0, 8).Draw(t, "doi"), "")) + "z"
}

// Grammar fails the test unless the whole of text matches pattern.
func Grammar(t T, text, pattern string) {
	t.Helper()
	if !regexp.MustCompile(`^(?:` + pattern + `)$`).MatchString(text) {
		t.Fatalf("%q does not match %s", text, pattern)
	}
}

// Only fails the test unless the URL has just these parameters, once each.
func Only(t T, sent *url.URL, names ...string) url.Values {
	t.Helper()
	query, err := url.ParseQuery(sent.RawQuery)
	Equal(t, err, nil)
	Equal(t, slices.Sorted(maps.Keys(query)), slices.Sorted(slices.Values(names)))
	for _, values := range query {
		Equal(t, len(values), 1)
	}
	return query
}
