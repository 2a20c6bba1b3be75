package upstream_test

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httptrace"
	"net/textproto"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/caphost/caphost/sdk"
	"github.com/caphost/caphost/sdk/hosting/testenv"
	"github.com/caphost/caphost/sdk/sdktest"
	"github.com/caphost/caphost/sdk/upstream"
)

// step is one request of a call.
type step struct {
	Method, URL, Body string
	Keyed, ReadOnly   bool
	// Late gives it a context that has ended.
	Late bool
}

type steps struct{ Steps []step }

// follow makes each request, and returns the error of the last.
func follow(ctx context.Context, in steps) (out struct{}, err error) {
	for _, s := range in.Steps {
		request := upstream.Request{Method: s.Method, URL: s.URL, Body: []byte(s.Body), ReadOnly: s.ReadOnly}
		if s.Keyed {
			request.Header = http.Header{"Idempotency-Key": {`"1"`}}
		}
		ctx, cancel := context.WithCancel(ctx)
		if s.Late {
			cancel()
		}
		// An upstream that is about to hang says so, and the time is then up.
		ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{Got1xxResponse: func(int, textproto.MIMEHeader) error {
			cancel()
			return nil
		}})
		_, err = client().JSON(ctx, request, &out)
		cancel()
	}
	return out, err
}

// caller starts a plugin that takes steps as the action "act" or the query "ask".
func caller(t *testing.T, server *httptest.Server) func(capability string, all ...step) sdk.Error {
	p := sdktest.Start(t, sdk.New("stepper",
		sdk.Settings(func(context.Context, sdk.Setup, struct{}) (sdk.Limits, error) {
			if server.TLS != nil {
				upstream.Trust(server.Client().Transport.(*http.Transport).TLSClientConfig)
			}
			return sdk.Limits{}, nil
		}),
		sdk.Action("act", "Acts.", follow), sdk.Capability("ask", "Asks.", follow)))
	return func(capability string, all ...step) sdk.Error {
		t.Helper()
		err := p.Call(capability, steps{all}, new(struct{}))
		if err == nil {
			return sdk.Error{}
		}
		e, ok := errors.AsType[*sdk.Error](err)
		if !ok || strings.Contains(e.Error(), key) || strings.Contains(e.Error(), "127.0.0.1") || e.Detail != nil {
			t.Fatalf("the error is %#v", err)
		}
		if capability == "act" && (!e.NotRun || e.Partial) && (strings.Contains(e.Error(), "again") || strings.Contains(e.Error(), "for less")) {
			t.Errorf("%+v may have had an effect, yet its error advises another call: %v", all, e)
		}
		return *e
	}
}

// counter is an upstream that counts the requests that it has read, by path.
type counter struct {
	mu   sync.Mutex
	seen map[string][]*http.Request
}

type connKey struct{}

func (c *counter) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	_, _ = io.Copy(io.Discard, r.Body)
	c.mu.Lock()
	c.seen[r.URL.Path] = append(c.seen[r.URL.Path], r)
	c.mu.Unlock()
	switch status, err := strconv.Atoi(r.URL.Path[1:]); {
	case err == nil:
		w.Header().Set("Retry-After", "30")
		w.Header().Set("Location", "/moved")
		http.Error(w, key, status)
	case r.URL.Path == "/drop":
		_ = r.Context().Value(connKey{}).(net.Conn).Close()
	case r.URL.Path == "/hang":
		w.WriteHeader(http.StatusProcessing)
		<-r.Context().Done()
	case r.URL.Path == "/cut":
		w.Header().Set("Content-Length", "99")
	case r.URL.Path == "/huge":
		_, _ = w.Write(make([]byte, 2<<20))
	default:
		_, _ = io.WriteString(w, "{}")
	}
}

// take returns the requests for a path since the last time.
func (c *counter) take(path string) []*http.Request {
	c.mu.Lock()
	defer c.mu.Unlock()
	defer delete(c.seen, path)
	return c.seen[path]
}

// counting returns a server that is yet to be started.
func counting(t *testing.T) (*httptest.Server, *counter) {
	c := &counter{seen: map[string][]*http.Request{}}
	server := httptest.NewUnstartedServer(c)
	server.Config.ConnContext = func(ctx context.Context, conn net.Conn) context.Context {
		return context.WithValue(ctx, connKey{}, conn)
	}
	server.TLS = &tls.Config{NextProtos: []string{"h2", "http/1.1"}}
	t.Cleanup(server.Close)
	return server, c
}

func plain(t *testing.T) (*httptest.Server, *counter) {
	server, c := counting(t)
	server.TLS = nil
	server.Start()
	return server, c
}

// shapes are the requests that net/http tells apart when it decides to repeat one.
func shapes(address string) (all []step) {
	for _, method := range []string{"GET", "POST", "PUT", "DELETE"} {
		for _, body := range []string{"", "{}"} {
			all = append(all, step{Method: method, URL: address, Body: body}, step{Method: method, URL: address, Body: body, Keyed: true})
		}
	}
	return append(all, step{Method: "POST", URL: address, Body: "{}", Keyed: true, ReadOnly: true})
}

func TestAnActionSendsNothingTwiceWhenAKeptConnectionDrops(t *testing.T) {
	for major := 1; major <= 2; major++ {
		t.Run(fmt.Sprint("HTTP", major), func(t *testing.T) {
			server, c := counting(t)
			if server.EnableHTTP2 = major == 2; !server.EnableHTTP2 {
				server.TLS.NextProtos = []string{"http/1.1"}
			}
			server.StartTLS()
			call := caller(t, server)
			warm := step{Method: "POST", URL: server.URL + "/warm", Body: "{}"}
			for _, s := range shapes(server.URL + "/drop") {
				// On a busy machine, net/http now and then keeps no connection.
				testenv.Eventually(t, func() error {
					e := call("act", warm, s)
					first, seen := c.take("/warm")[0], c.take("/drop")
					if len(seen) != 1 || e.Kind != sdk.KindFailed || e.NotRun || first.ProtoMajor != major {
						t.Fatalf("after %s, %+v arrived %d times, and gave %#v", first.Proto, s, len(seen), e)
					}
					if reused := seen[0].RemoteAddr == first.RemoteAddr; reused != (s.Body != "") {
						return fmt.Errorf("%+v: the connection was reused: %t", s, reused)
					}
					return nil
				})
			}
			// A query is still sent again, which also shows that this upstream provokes it.
			testenv.Eventually(t, func() error {
				if call("ask", warm, step{URL: server.URL + "/drop"}); major == 1 && len(c.take("/drop")) < 2 {
					return errors.New("a query's GET was not repeated")
				}
				return nil
			})
		})
	}
}

func TestAnActionSendsNothingTwiceWhenAnHTTP2StreamIsReset(t *testing.T) {
	const preface, headers, reset, settings, protocolError = 24, 1, 3, 4, 1
	var resets atomic.Int32
	server, c := counting(t)
	// net/http's server has no way to send this code. A second request gets another, which ends the repeats.
	server.Config.TLSNextProto = map[string]func(*http.Server, *tls.Conn, http.Handler){"h2": func(_ *http.Server, conn *tls.Conn, _ http.Handler) {
		_, _ = conn.Write([]byte{0, 0, 0, settings, 0, 0, 0, 0, 0})
		for skip, frame := int64(preface), make([]byte, 9); ; skip = int64(frame[0])<<16 | int64(frame[1])<<8 | int64(frame[2]) {
			_, _ = io.CopyN(io.Discard, conn, skip)
			if _, err := io.ReadFull(conn, frame); err != nil {
				return
			}
			if frame[3] == headers {
				code := byte(min(resets.Add(1), protocolError+1))
				_, _ = conn.Write([]byte{0, 0, 4, reset, 0, frame[5], frame[6], frame[7], frame[8], 0, 0, 0, code})
			}
		}
	}}
	server.StartTLS()
	call := caller(t, server)
	for _, s := range shapes(server.URL + "/drop") {
		e := call("act", s)
		if n := int(resets.Swap(0)) + len(c.take("/drop")); n != 1 || e.Kind != sdk.KindFailed || e.NotRun {
			t.Errorf("%+v arrived %d times, and gave %#v", s, n, e)
		}
	}
	if call("ask", step{Method: "POST", URL: server.URL}); resets.Load() != 2 {
		t.Errorf("a query's POST arrived %d times, so this upstream provokes no repeat", resets.Load())
	}
}

func TestAnActionsErrorSaysWhetherItMayHaveRun(t *testing.T) {
	server, c := plain(t)
	call := caller(t, server)
	for path, want := range map[string]sdk.Error{
		"/400":  {Kind: sdk.KindRejected, NotRun: true},
		"/404":  {Kind: sdk.KindRejected, NotRun: true},
		"/409":  {Kind: sdk.KindRejected, NotRun: true},
		"/401":  {Kind: sdk.KindFailed, NotRun: true},
		"/403":  {Kind: sdk.KindFailed, NotRun: true},
		"/429":  {Kind: sdk.KindBusy, NotRun: true, RetryAfter: 30 * time.Second},
		"/408":  {Kind: sdk.KindTimeout},
		"/500":  {Kind: sdk.KindFailed},
		"/503":  {Kind: sdk.KindFailed},
		"/504":  {Kind: sdk.KindTimeout},
		"/303":  {Kind: sdk.KindFailed},
		"/307":  {Kind: sdk.KindFailed},
		"/200":  {Kind: sdk.KindFailed}, // not JSON
		"/cut":  {Kind: sdk.KindFailed},
		"/huge": {Kind: sdk.KindFailed, NoFault: true},
		"/hang": {Kind: sdk.KindTimeout},
	} {
		got := call("act", step{Method: "POST", URL: server.URL + path, Body: "{}"})
		want.Partial = !want.NotRun
		if got.Message, got.Cause = "", nil; got != want || len(c.take(path)) != 1 {
			t.Errorf("%s gave %#v, want %#v from one request", path, got, want)
		}
	}

	untrusted := httptest.NewTLSServer(c)
	defer untrusted.Close()
	closed := serve(t, c.ServeHTTP)
	closed.Close()
	for s, want := range map[step]sdk.Kind{
		{URL: closed.URL}:             sdk.KindFailed,
		{URL: untrusted.URL}:          sdk.KindFailed,
		{URL: "::" + key}:             sdk.KindFailed,
		{URL: "refunds"}:              sdk.KindFailed,
		{URL: server.URL, Late: true}: sdk.KindTimeout,
	} {
		s.Method = "POST"
		if got := call("act", s); got.Kind != want || !got.NotRun || got.Partial || len(c.take("/")) != 0 {
			t.Errorf("%+v gave %#v", s, got)
		}
	}
}

func TestOnlyWhatReadsFollowsARedirectInAnAction(t *testing.T) {
	server, c := plain(t)
	call := caller(t, server)
	for _, status := range []string{"/302", "/303", "/307", "/308"} {
		for s, want := range map[step]int{
			{Method: "POST", Body: "{}"}: 0,
			{Method: "DELETE"}:           0,
			{}:                           1,
			{Method: "POST", Body: "{}", ReadOnly: true}: 1,
		} {
			s.URL = server.URL + status
			if e := call("act", s); len(c.take("/moved")) != want || (e.Kind == "") != (want == 1) {
				t.Errorf("%+v gave %#v, and should be followed %d times", s, e, want)
			}
		}
	}
}

func TestALaterRefusalIsPartialAfterAStepThatMayHaveChangedSomething(t *testing.T) {
	server, _ := plain(t)
	call := caller(t, server)
	for s, want := range map[step]bool{
		{Method: "POST", URL: "/ok"}:                 true,
		{Method: "DELETE", URL: "/500"}:              true,
		{Method: "POST", URL: "/drop"}:               true,
		{Method: "POST", URL: "/404"}:                false,
		{Method: "POST", URL: "/ok", ReadOnly: true}: false,
		{Method: "GET", URL: "/ok"}:                  false,
	} {
		s.URL = server.URL + s.URL
		if e := call("act", s, step{Method: "POST", URL: server.URL + "/429"}); e.Kind != sdk.KindBusy || e.Partial != want {
			t.Errorf("after %+v it gave %#v", s, e)
		}
	}
}
