// Package sourcetest is what the tests of the scholarly providers share: a
// stand-in for the source on loopback, and generators of awkward text.
// Only tests import it.
package sourcetest

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"reflect"
	"strings"
	"sync"
	"testing"

	"github.com/caphost/caphost/sdk"
	"github.com/caphost/caphost/sdk/hosting/testenv"
	"github.com/caphost/caphost/sdk/scholarly"
	"github.com/caphost/caphost/sdk/sdktest"
)

// T is a *testing.T or a *rapid.T.
type T interface {
	Helper()
	Fatalf(format string, args ...any)
}

// Provider is a plugin's process with a stand-in for its source.
type Provider struct {
	process *sdktest.Process

	mu       sync.Mutex
	handler  http.HandlerFunc
	requests []*http.Request
}

// Start runs a plugin until the test ends.
func Start(t *testing.T, plugin sdk.Plugin, handler http.HandlerFunc) *Provider {
	t.Helper()
	p := &Provider{handler: handler}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		p.mu.Lock()
		p.requests = append(p.requests, r.Clone(t.Context()))
		handler := p.handler
		p.mu.Unlock()
		handler(w, r)
	}))
	t.Cleanup(server.Close)
	p.process = sdktest.Start(t, plugin, sdktest.Settings(map[string]any{"base_url": server.URL + "/"}))
	if n := len(p.Requests()); n != 0 {
		t.Fatalf("it made %d requests at start", n)
	}
	return p
}

// Body answers every request with status 200 and body.
func Body(body string) http.HandlerFunc { return Status(http.StatusOK, body) }

// Status answers every request alike. Headers are names and values in turn.
func Status(status int, body string, headers ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		for i := 0; i < len(headers); i += 2 {
			w.Header().Set(headers[i], headers[i+1])
		}
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

// Serve changes how the stand-in answers.
func (p *Provider) Serve(handler http.HandlerFunc) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.handler = handler
}

// Requests returns those that the last call made.
func (p *Provider) Requests() []*http.Request {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.requests
}

// Try makes one call.
func (p *Provider) Try(a scholarly.Arguments) (result scholarly.Result, err error) {
	p.mu.Lock()
	p.requests = nil
	p.mu.Unlock()
	err = p.process.Call(scholarly.Capability, a, &result)
	return result, err
}

// Call makes one call that must succeed.
func (p *Provider) Call(t T, a scholarly.Arguments) scholarly.Result {
	t.Helper()
	result, err := p.Try(a)
	if err != nil {
		t.Fatalf("%+v: %v", a, err)
	}
	return result
}

// Fails makes one call that must fail with an error of this kind.
func (p *Provider) Fails(t T, a scholarly.Arguments, kind sdk.Kind) *sdk.Error {
	t.Helper()
	result, err := p.Try(a)
	failure, _ := err.(*sdk.Error) //nolint:errorlint // sdktest does not wrap it
	if failure == nil || failure.Kind != kind {
		t.Fatalf("%+v: got %+v and %#v, want %s", a, result, err, kind)
	}
	return failure
}

// Sent returns the first request that a call makes, however the call ends.
func (p *Provider) Sent(t T, a scholarly.Arguments) *url.URL {
	t.Helper()
	if _, err := p.Try(a); len(p.Requests()) == 0 {
		t.Fatalf("%+v made no request: %v", a, err)
	}
	return p.Requests()[0].URL
}

// Equal fails the test unless got and want are deeply equal.
func Equal[V any](t T, got, want V) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		a, _ := json.Marshal(got)
		b, _ := json.Marshal(want)
		t.Fatalf("\n got %s\nwant %s", a, b)
	}
}

// Noted fails the test unless one of the result's notes has these words.
func Noted(t T, result scholarly.Result, words string) {
	t.Helper()
	if !strings.Contains(strings.Join(result.Notes, "\n"), words) {
		t.Fatalf("no note says %q: %q", words, result.Notes)
	}
}

// Conform runs the conformance kit against a stand-in that answers by handler.
func Conform(t *testing.T, plugin sdk.Plugin, handler http.HandlerFunc) {
	t.Helper()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.Contains(r.URL.RawQuery, "neverending") {
			<-r.Context().Done()
			return
		}
		handler(w, r)
	}))
	defer server.Close()
	sdktest.Check(t, plugin, sdktest.Unpaced(), sdktest.Settings(map[string]any{"base_url": server.URL}),
		sdktest.Slow(scholarly.Capability, scholarly.Arguments{Query: "neverending"}))
}

// Corpus returns a path inside the folder of recordings, or skips the test.
func Corpus(t *testing.T, elem ...string) string {
	t.Helper()
	return testenv.Corpus(t, elem...)
}
