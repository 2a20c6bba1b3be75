package sourcetest

import (
	"flag"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/caphost/caphost/sdk"
	"github.com/caphost/caphost/sdk/scholarly"
)

// Property tests repeat from run to run, unless -rapid.seed says otherwise.
func init() { _ = flag.Set("rapid.seed", "1") }

// Private is a key, and a word in error bodies. No error may hold it.
const Private = "hush-4711"

// BadDays checks that each way in which a source goes wrong is a named error.
// page is a sound reply, and faults are the source's own errors with status 200.
func (p *Provider) BadDays(t *testing.T, page string, faults ...string) {
	t.Helper()
	cutOff := func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", "1000000")
		_, _ = io.WriteString(w, page)
	}
	handlers := []http.HandlerFunc{
		Body(""), Body("{}"), Body("null"), Body("[]"), Body(page[:len(page)/2]), cutOff,
		Body("<!DOCTYPE html><html><body>" + Private + "</body></html>"),
		Status(400, Private), Status(401, Private), Status(500, Private), Status(204, ""),
	}
	for _, fault := range faults {
		handlers = append(handlers, Body(fault))
	}
	search := scholarly.Arguments{Query: "tides"}
	for i, handler := range handlers {
		p.Serve(handler)
		for _, a := range []scholarly.Arguments{search, p.lookup(t)} {
			if err := p.Fails(t, a, sdk.KindFailed); err.Message == "" || strings.Contains(err.Error(), Private) {
				t.Errorf("fault %d: the error is %q", i, err)
			}
		}
	}
	p.Serve(Status(404, Private))
	_ = p.Fails(t, search, sdk.KindFailed)
	p.Serve(Status(429, Private))
	if err := p.Fails(t, search, sdk.KindBusy); err.RetryAfter < time.Second || strings.Contains(err.Error(), Private) {
		t.Errorf("a bare 429 gives %q and a wait of %v", err, err.RetryAfter)
	}
	p.Serve(Status(429, "", "Retry-After", "7200"))
	Equal(t, p.Fails(t, search, sdk.KindBusy).RetryAfter, 2*time.Hour)
}

// lookup returns a look-up that this provider sends to its source.
func (p *Provider) lookup(t T) scholarly.Arguments {
	a := scholarly.Arguments{Query: "10.5555/tides"}
	if _, _ = p.Try(a); len(p.Requests()) == 0 {
		a.Query = "arXiv:2101.00001"
		p.Sent(t, a)
	}
	return a
}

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

// Benchmark times a page of 50 works, from the request to the finished result,
// so it includes loopback HTTP. configure points a source at a base URL.
func Benchmark(b *testing.B, handler http.HandlerFunc, configure func(baseURL string) scholarly.Source) {
	server := httptest.NewServer(handler)
	defer server.Close()
	source := configure(server.URL)
	b.ReportAllocs()
	for b.Loop() {
		result, err := scholarly.Call(b.Context(), source, scholarly.Arguments{Query: "tides", Limit: 50})
		if err != nil || len(result.Works) != 50 {
			b.Fatalf("%d works, %v", len(result.Works), err)
		}
	}
}

// Prose is the text of an abstract of ordinary length, 1.5 KB.
func Prose() string {
	return strings.Repeat("Spring tides move sediment across the flats more quickly than models predict. ", 20)
}
