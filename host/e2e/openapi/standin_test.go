// Package openapi tests the openapi connector through a host: against a stand-in
// for a small API, against real documents, and against a real Gitea.
package openapi

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/harness"
	"github.com/caphost/caphost/host/internal/harness/must"
)

// standIn is an API that keeps what it is sent, and answers {} until told otherwise.
type standIn struct {
	*httptest.Server
	mu      sync.Mutex
	seen    []received
	handler http.HandlerFunc
}

type received struct {
	*http.Request
	body string
}

func (r received) String() string {
	return strings.TrimSpace(r.Method + " " + r.RequestURI + " " + r.body)
}

func newStandIn(t testing.TB) *standIn {
	s := &standIn{handler: send(http.StatusOK, "{}")}
	s.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		s.mu.Lock()
		s.seen = append(s.seen, received{r.Clone(r.Context()), string(body)})
		handler := s.handler
		s.mu.Unlock()
		handler(w, r)
	}))
	t.Cleanup(s.Close)
	return s
}

func (s *standIn) answer(handler http.HandlerFunc) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.handler = handler
}

// take returns the requests since it was last called.
func (s *standIn) take() (seen []received) {
	s.mu.Lock()
	defer s.mu.Unlock()
	seen, s.seen = s.seen, nil
	return seen
}

func (s *standIn) one(t testing.TB) received {
	t.Helper()
	seen := s.take()
	if len(seen) != 1 {
		t.Fatalf("the API was sent %v, want one request", seen)
	}
	return seen[0]
}

// send answers in JSON, unless header's pairs of name and value say otherwise.
func send(status int, body string, header ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		for i := 0; i < len(header); i += 2 {
			w.Header().Set(header[i], header[i+1])
		}
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

// block is a provider with these settings, and further lines in its block.
func block(name, document, base, settings string, lines ...string) string {
	if base != "" {
		settings += fmt.Sprintf("\nbase_url = %q", base)
	}
	return fmt.Sprintf("\nplugin %q {\nuse = \"openapi\"\nsettings {\ndocument = %q\n%s\n}\n%s\n}\n", name, document, settings, strings.Join(lines, "\n"))
}

const keyed = `query = { api_key = "query-key-1" }` + "\n"

// newShop is a host, not yet started, with testdata's document beside its configuration.
func newShop(t *testing.T, hcl string) *harness.Host {
	t.Helper()
	h := harness.New(t, hcl)
	h.Write("shop.yaml", must.Read(t, "testdata", "shop.yaml"))
	return h
}

func startShop(t *testing.T, settings string, lines ...string) (harness.Client, *standIn) {
	t.Helper()
	api := newStandIn(t)
	h := newShop(t, block("shop", "shop.yaml", api.URL+"/api/", keyed+settings, lines...)+harness.Trusted)
	h.Start()
	return h.Client(), api
}

var ids atomic.Int64

// fresh adds a new invocation id to an object of arguments.
func fresh(arguments string) string {
	return strings.Replace(fmt.Sprintf(`{"invocation_id":"id-%d",%s`, ids.Add(1), arguments[1:]), `",}`, `"}`, strings.Count(arguments[:2], "{}"))
}

func expect(c harness.Client, code call.Code, tool, arguments string) harness.Answer {
	c.Host.T.Helper()
	return c.Expect(code, harness.HTTP, tool, fresh(arguments))
}

func contains[Text ~string | ~[]byte](t testing.TB, text Text, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(string(text), part) {
			t.Errorf("no %s in %.3000s", part, text)
		}
	}
}

func equal[T comparable](t testing.TB, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got  %v\nwant %v", got, want)
	}
}
