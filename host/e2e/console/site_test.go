package console_test

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/security"
	"github.com/chromedp/chromedp"

	"github.com/caphost/caphost/host/internal/harness"
	"github.com/caphost/caphost/host/internal/harness/must"
	"github.com/caphost/caphost/host/internal/store/pgtest"
	"github.com/caphost/caphost/sdk/hosting/testenv"
)

// site is two hosts on one database, behind a proxy that ends TLS and gives them
// requests in turn. The second host has TLS of its own too.
type site struct {
	one, two *harness.Host
	url      string
	// transport trusts the proxy and the second host.
	transport *http.Transport
	// While slow is set, the next form is announced on sent, and is never answered.
	slow atomic.Bool
	sent chan struct{}
}

func newSite(t *testing.T, config string) *site {
	config += fmt.Sprintf("\nledger { url = %q }\n", pgtest.Start(t).Database(t))
	s := &site{one: harness.Start(t, config), sent: make(chan struct{}, 1)}
	s.two = harness.New(t, config+"server {\ntls_cert = \"cert.pem\"\ntls_key = \"key.pem\"\n}")
	trusted := s.two.Certify()
	s.two.Start()
	s.transport = &http.Transport{TLSClientConfig: &tls.Config{RootCAs: trusted}}
	t.Cleanup(s.transport.CloseIdleConnections)

	hosts := []*url.URL{must.Get(url.Parse(s.one.Status().AdminURL)), must.Get(url.Parse(s.two.Status().AdminURL))}
	var forms, pages atomic.Int64
	proxy := &httputil.ReverseProxy{Transport: s.transport, ErrorHandler: func(http.ResponseWriter, *http.Request, error) {}, Rewrite: func(r *httputil.ProxyRequest) {
		turns := &pages
		if r.In.Method == http.MethodPost {
			turns = &forms
		}
		r.SetURL(hosts[turns.Add(1)%2])
		r.SetXForwarded()
		r.Out.Host = r.In.Host
	}}
	proxy.ModifyResponse = func(r *http.Response) error {
		if strings.HasPrefix(r.Request.URL.Path, "/static/") { // Fetching them for each page is slow.
			r.Header.Set("Cache-Control", "max-age=600")
		}
		return nil
	}
	front := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodPost || !s.slow.Swap(false) {
			proxy.ServeHTTP(w, r)
			return
		}
		s.sent <- struct{}{}
		proxy.ServeHTTP(httptest.NewRecorder(), r.WithContext(context.WithoutCancel(r.Context())))
		<-r.Context().Done()
	}))
	front.Config.ErrorLog = log.New(io.Discard, "", 0) // Chromium ends its first handshake with a stranger.
	front.StartTLS()
	t.Cleanup(front.Close)
	trusted.AddCert(front.Certificate())
	s.url = front.URL
	return s
}

// at returns a stranger at one of the site's addresses.
func (s *site) at(t *testing.T, address string) *operator {
	o := stranger(t, s.one)
	o.url, o.client.Transport = address, s.transport
	return o
}

// browser returns one that is signed in at the proxy.
func (s *site) browser(t *testing.T) *browser {
	b := newBrowser(t, s.url)
	must.Get(chromedp.Call(b.ctx, security.SetIgnoreCertificateErrors, security.SetIgnoreCertificateErrorsParams{Ignore: true}))
	b.open("/")
	b.signIn(adminKey(s.one))
	return b
}

// onBothScreens runs a test on a desktop, and on a phone without JavaScript.
func (b *browser) onBothScreens(t *testing.T, name string, test func(t *testing.T, b *browser, screen string)) {
	for _, screen := range []struct {
		name  string
		width int64
	}{{"desktop", 1280}, {"phone", 375}} {
		t.Run(name+"/"+screen.name, func(t *testing.T) {
			b := &browser{t, b.ctx, b.url}
			run(b, chromedp.EmulateViewport(screen.width, 800))
			must.Get(chromedp.Call(b.ctx, emulation.SetScriptExecutionDisabled, emulation.SetScriptExecutionDisabledParams{Value: screen.name == "phone"}))
			test(t, b, screen.name)
		})
	}
}

// doubleClick clicks a button again while its form is on its way, so each host gets the form.
func (s *site) doubleClick(b *browser, selector string) {
	b.t.Helper()
	click := b.aim(selector)
	s.slow.Store(true)
	b.leaves(func() {
		run(b, click)
		select {
		case <-s.sent:
		case <-b.ctx.Done():
		}
		run(b, click)
	})
}

// leaves waits until steps have led to another page, which may be one that the browser has kept.
func (b *browser) leaves(steps func()) {
	b.t.Helper()
	mark := value[string](b, "document.mark = %q", rand.Text())
	steps()
	testenv.Eventually(b.t, func() error {
		left, err := chromedp.Run(b.ctx, chromedp.Evaluate[bool](fmt.Sprintf(`document.readyState == "complete" && document.mark != %q`, mark)))
		if err == nil && !left {
			err = errors.New("the page is still there")
		}
		return err
	})
}

func (b *browser) goBack() {
	b.t.Helper()
	b.leaves(func() { value[bool](b, "history.back(), true") })
}

func (b *browser) press(selector string) { b.t.Helper(); run(b, b.aim(selector)) }

// aim returns a click on the place where an element now is, whatever is there by then.
func (b *browser) aim(selector string) chromedp.Action[chromedp.Void] {
	b.t.Helper()
	at := value[[2]float64](b, `(e => (e.scrollIntoView({block: "nearest"}), (r => [r.x + r.width / 2, r.y + r.height / 2])(e.getBoundingClientRect())))(document.querySelector(%q))`, selector)
	return chromedp.MouseClickXY(at[0], at[1])
}

// value evaluates an expression, which works even where the page may run no script.
func value[T any](b *browser, format string, args ...any) T {
	b.t.Helper()
	return run(b, chromedp.Evaluate[T](fmt.Sprintf(format, args...)))
}

func (b *browser) choose(selector, option string) {
	b.t.Helper()
	if got := value[string](b, `(e => (e.value = %q, e.value))(document.querySelector(%q))`, option, selector); got != option {
		b.t.Fatalf("%s does not offer %q", selector, option)
	}
}

func (b *browser) address() string { return value[string](b, "location.pathname + location.search") }

// says checks at once what reads would wait for.
func (b *browser) says(selector string, want ...string) {
	b.t.Helper()
	if err := has(b.reads(selector), want...); err != nil {
		b.t.Fatal(err)
	}
}
