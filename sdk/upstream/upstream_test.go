package upstream_test

import (
	"compress/gzip"
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/caphost/caphost/sdk"
	"github.com/caphost/caphost/sdk/upstream"
)

const key = "hush-4711"

func serve(t *testing.T, handler http.HandlerFunc) *httptest.Server {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server
}

func client() *upstream.Client {
	return &upstream.Client{Name: "Tides", Header: http.Header{"X-Api-Key": {key}}, Query: url.Values{"key": {key}}, MaxBytes: 1 << 20}
}

// failure makes a request that must fail, and give nothing away.
func failure(ctx context.Context, t *testing.T, address string) *sdk.Error {
	t.Helper()
	var out struct{}
	_, err := client().JSON(ctx, upstream.Request{URL: address}, &out)
	e, ok := errors.AsType[*sdk.Error](err)
	if !ok || !strings.HasPrefix(e.Message, "Tides ") || strings.Contains(e.Error(), key) || strings.Contains(e.Error(), "127.0.0.1") {
		t.Fatalf("the error is %#v", err)
	}
	return e
}

func TestStatusesBecomeKinds(t *testing.T) {
	for _, c := range []struct {
		status     int
		retryAfter string
		kind       sdk.Kind
		wait       time.Duration
	}{
		{429, "", sdk.KindBusy, 10 * time.Second},
		{429, "soon", sdk.KindBusy, 10 * time.Second},
		{429, "-5", sdk.KindBusy, 10 * time.Second},
		{429, "0", sdk.KindBusy, time.Second},
		{429, "7200", sdk.KindBusy, 2 * time.Hour},
		{429, "99999999999999999999", sdk.KindBusy, 24 * time.Hour},
		{429, "Mon, 01 Jan 2001 03:00:00 GMT", sdk.KindBusy, 3 * time.Hour},
		{503, "30", sdk.KindBusy, 30 * time.Second},
		{503, "", sdk.KindFailed, 0},
		{504, "", sdk.KindTimeout, 0},
		{401, "", sdk.KindFailed, 0},
		{404, "", sdk.KindFailed, 0},
		{200, "", sdk.KindFailed, 0},
	} {
		server := serve(t, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Date", "Mon, 01 Jan 2001 00:00:00 GMT")
			w.Header().Set("Retry-After", c.retryAfter)
			http.Error(w, key, c.status)
		})
		if e := failure(t.Context(), t, server.URL); e.Kind != c.kind || e.RetryAfter != c.wait {
			t.Errorf("%+v: got %s, %v", c, e.Kind, e.RetryAfter)
		}
	}
}

func TestBrokenRepliesAreNamed(t *testing.T) {
	raw := func(reply string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			conn, _, _ := http.NewResponseController(w).Hijack()
			defer conn.Close()
			_, _ = io.WriteString(conn, reply)
		}
	}
	endless := func(w io.Writer) {
		for err := error(nil); err == nil; {
			_, err = io.WriteString(w, strings.Repeat(" ", 1<<16))
		}
	}
	for _, c := range []struct {
		want    string
		handler http.HandlerFunc
	}{
		{"cut off", raw("HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\n{}")},
		{"no usable reply", raw(key + "\r\n\r\n")},
		{"no usable reply", raw("HTTP/1.1 302 Found\r\nLocation: /%zz" + key + "\r\n\r\n")},
		{"over the limit", raw("HTTP/1.1 200 OK\r\nContent-Length: 100000000\r\n\r\n")},
		{"over the limit", func(w http.ResponseWriter, _ *http.Request) { endless(w) }},
		{"over the limit", func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Encoding", "gzip")
			packed := gzip.NewWriter(w)
			defer packed.Close()
			_, _ = packed.Write(make([]byte, 2<<20))
		}},
		{"redirect", func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, "/again", http.StatusFound) }},
	} {
		if e := failure(t.Context(), t, serve(t, c.handler).URL); e.Kind != sdk.KindFailed || !strings.Contains(e.Message, c.want) {
			t.Errorf("got %v, want %q", e, c.want)
		}
	}
	if e := failure(t.Context(), t, "::"+key); !strings.Contains(e.Message, "not valid") {
		t.Errorf("a bad address gives %v", e)
	}
}

func TestOnlyARequestThatWasNeverSentIsUnreachable(t *testing.T) {
	const unreached, received = "could not be reached", "may have received the request"
	hangUp := func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }
	closed, rude := serve(t, hangUp), serve(t, hangUp)
	moved := serve(t, http.RedirectHandler(closed.URL, http.StatusSeeOther).ServeHTTP)
	untrusted := httptest.NewTLSServer(http.HandlerFunc(hangUp))
	defer untrusted.Close()

	// This one goes down on a kept connection, so net/http dials again and is refused.
	var dying *httptest.Server
	dying = serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/die" {
			_ = dying.Listener.Close()
			hangUp(w, r)
		}
	})
	if _, err := client().Do(t.Context(), upstream.Request{URL: dying.URL}); err != nil {
		t.Fatal(err)
	}
	closed.Close() // Last, so that none of the others is given its port.

	for _, c := range []struct{ name, address, want string }{
		{"nothing listens", closed.URL, unreached},
		{"the certificate is refused", untrusted.URL, unreached},
		{"it reads and hangs up", rude.URL, received},
		{"it redirects to nothing", moved.URL, received},
		{"it reads and goes down", dying.URL + "/die", received},
	} {
		if e := failure(t.Context(), t, c.address); e.Kind != sdk.KindFailed || !strings.Contains(e.Message, c.want) {
			t.Errorf("%s: got %v, want %q", c.name, e, c.want)
		}
	}
}

func TestAHangEndsAtTheDeadline(t *testing.T) {
	server := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/body" {
			_ = http.NewResponseController(w).Flush()
		}
		<-r.Context().Done()
	})
	for _, path := range []string{"/headers", "/body"} {
		ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
		if e := failure(ctx, t, server.URL+path); e.Kind != sdk.KindTimeout {
			t.Errorf("%s: got %v", path, e)
		}
		cancel()
	}
}

func TestCredentialsDoNotFollowARedirectElsewhere(t *testing.T) {
	echo := func(w http.ResponseWriter, r *http.Request) { _ = r.Write(w) }
	elsewhere := serve(t, echo)
	home := serve(t, func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/away":
			http.Redirect(w, r, elsewhere.URL+"/?"+r.URL.RawQuery, http.StatusTemporaryRedirect)
		case "/moved":
			http.Redirect(w, r, "/here", http.StatusMovedPermanently)
		default:
			echo(w, r)
		}
	})
	request := upstream.Request{URL: home.URL + "/away", Query: url.Values{"q": {"a b+c"}}, Header: http.Header{"authorization": {key}}}
	seen, err := client().Do(t.Context(), request)
	if text := string(seen.Body); err != nil || strings.Contains(text, key) || !strings.Contains(text, "b%2Bc") || !strings.Contains(text, "User-Agent: caphost/") {
		t.Errorf("the other host saw %q, %v", text, err)
	}
	request.Method, request.Body = http.MethodPost, []byte(key)
	if seen, err = client().Do(t.Context(), request); err == nil {
		t.Errorf("a body went to the other host: %q", seen.Body)
	}
	seen, err = client().Do(t.Context(), upstream.Request{URL: home.URL + "/moved"})
	if text := string(seen.Body); err != nil || !strings.Contains(text, "X-Api-Key: "+key) || !strings.Contains(text, "key="+key) {
		t.Errorf("after a move at home it saw %q, %v", text, err)
	}
}

func TestConnectionsAreKeptForManyCallers(t *testing.T) {
	const callers = 200
	var peers sync.Map
	var arrived sync.WaitGroup
	server := serve(t, func(w http.ResponseWriter, r *http.Request) {
		peers.Store(r.RemoteAddr, true)
		arrived.Done()
		arrived.Wait()
	})
	for range 2 {
		var done sync.WaitGroup
		arrived.Add(callers)
		for range callers {
			done.Go(func() {
				if _, err := client().Do(t.Context(), upstream.Request{URL: server.URL}); err != nil {
					t.Error(err)
				}
			})
		}
		done.Wait()
	}
	n := 0
	for range peers.Range {
		n++
	}
	if n > callers*3/2 {
		t.Errorf("two rounds of %d callers opened %d connections", callers, n)
	}
}
