package scholarly_test

import (
	"cmp"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/caphost/caphost/host/internal/call"
)

// excuses are each source's own errors that come with status 200.
var excuses = map[string][]string{
	"crossref":         {`{"status":"failed","message":[{"message":"` + private + `"}]}`},
	"openalex":         {`{"error":"Invalid","message":"` + private + `"}`},
	"arxiv":            {"<feed/>", `<feed><totalResults>1</totalResults><entry><id>https://arxiv.org/api/errors#x</id><summary>` + private + `</summary></entry></feed>`},
	"semantic-scholar": {`{"message":"` + private + `"}`},
	"pubmed": {
		`{"esearchresult":{"count":"0","ERROR":"` + private + `"}}`, "{\"esearchresult\":{\"ERROR\":\"two\nlines\"}}",
		"<eFetchResult><ERROR>" + private + "</ERROR></eFetchResult>",
	},
	"europe-pmc": {`{"version":"6.9"}`, `{"errCode":404,"errMsg":"` + private + `"}`},
}

func TestEveryBadDayIsANamedErrorThatLeaksNothing(t *testing.T) {
	t.Parallel()
	l := openLibrary(t, "")
	tides := paper{1, "Tides", "10.5555/a"}
	search := arguments{Query: "tides"}
	for _, source := range sources {
		t.Run(source, func(t *testing.T) {
			s := l.standIns[source]
			fails := func(name string, handler http.HandlerFunc, a arguments, code call.Code, words string) reply {
				t.Helper()
				s.serve(page(source, tides))
				l.search(t, source, search).result(t) // A success keeps the circuit closed.
				s.serve(handler)
				r := l.search(t, source, a)
				if r.Code != code || !strings.Contains(r.Message, words) || r.says(private) || r.says(s.url) {
					t.Errorf("%s, for %s: want %s saying %q, got %s", name, a.Query, code, words, r)
				}
				return r
			}
			sound := body(1, source, tides)
			faults := map[string]http.HandlerFunc{
				"nothing": answer(200, ""), "an empty object": answer(200, "{}"), "null": answer(200, "null"), "204": answer(204, ""),
				"a web page":  answer(200, "<!DOCTYPE html><html><body>"+private+"</body></html>"),
				"half a body": answer(200, sound[:len(sound)/2]),
				"a dropped connection": func(w http.ResponseWriter, _ *http.Request) {
					w.Header().Set("Content-Length", "1000000")
					_, _ = io.WriteString(w, sound)
				},
				"400": answer(400, private), "401": answer(401, private), "500": answer(500, private),
			}
			for _, excuse := range excuses[source] {
				faults[excuse] = answer(200, excuse)
			}
			// PubMed's look-up is the second half of its search, so this tries both routes.
			lookup := arguments{Query: cmp.Or(map[string]string{"arxiv": "2101.00001", "pubmed": "PMID:1"}[source], tides.doi)}
			for name, handler := range faults {
				fails(name, handler, search, "provider_failed", "")
				fails(name, handler, lookup, "provider_failed", "")
			}
			fails("404", answer(404, private), search, "provider_failed", "404")
			fails("no works, though the total is 40", pageOf(40, source), search, "provider_failed", "")

			var written atomic.Int64
			fails("100 MB", func(w http.ResponseWriter, _ *http.Request) {
				chunk := []byte(strings.Repeat(" ", 100_000))
				for err := error(nil); err == nil && written.Add(100_000) <= 100e6; {
					_, err = w.Write(chunk)
				}
			}, search, "provider_failed", "over the limit")
			if written.Load() >= 100e6 {
				t.Error("it read all of the 100 MB")
			}

			if r := fails("429", answer(429, private), search, "provider_busy", ""); r.RetryAfterSeconds != 10 {
				t.Errorf("a 429 that names no wait gives %s", r)
			}
		})
	}
	if log := l.Host.Log(); strings.Contains(log, private) || strings.Contains(log, contact) {
		t.Errorf("the log holds a credential or a reply:\n%s", log)
	}
}

func TestAHangIsATimeout(t *testing.T) {
	t.Parallel()
	l := openLibrary(t, `timeout = "3s"`)
	atOnce(t, sources, func(t *testing.T, source string) {
		l.standIns[source].serve(hang)
		l.search(t, source, arguments{Query: "tides"}).failed(t, "provider_timeout")
	})
}
