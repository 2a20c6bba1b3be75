package signin_test

import (
	"context"
	"flag"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/modelcontextprotocol/go-sdk/oauthex"
	"golang.org/x/oauth2"

	"github.com/caphost/caphost/host/internal/audit"
	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/harness"
	"github.com/caphost/caphost/host/internal/harness/chromium"
	"github.com/caphost/caphost/host/internal/harness/must"
	"github.com/caphost/caphost/sdk/hosting/testenv"
)

var screenshots = flag.String("screenshots", "", "a folder to save pictures of the pages in")

// browser can reach only loopback, which keeps the provider's pages from loading their web fonts.
type browser struct {
	t   *testing.T
	ctx context.Context
}

func run[T any](b browser, action chromedp.Action[T]) T {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, time.Minute)
	defer cancel()
	value, err := chromedp.Run(ctx, action)
	must.Succeed(b.t, err)
	return value
}

func (b browser) goes(step chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, time.Minute)
	defer cancel()
	_, err := chromedp.RunResponse(ctx, step)
	must.Succeed(b.t, err)
}

func (b browser) open(address string) { b.t.Helper(); run(b, chromedp.Navigate(address)) }
func (b browser) follow(selector string) {
	b.t.Helper()
	b.goes(chromedp.Click(chromedp.CSS(selector)))
}
func (b browser) fill(selector, text string) {
	b.t.Helper()
	run(b, chromedp.SendKeys(chromedp.CSS(selector), text))
}

func (b browser) reads(selector string, want ...string) {
	b.t.Helper()
	testenv.Eventually(b.t, func() error {
		text, err := chromedp.Run(b.ctx, chromedp.Evaluate[string](fmt.Sprintf("document.querySelector(%q).innerText", selector)))
		for _, part := range want {
			if err == nil && !strings.Contains(strings.Join(strings.Fields(text), " "), part) {
				err = fmt.Errorf("no %q in: %s", part, text)
			}
		}
		return err
	})
}

func (b browser) count(selector string) int {
	return run(b, chromedp.Evaluate[int](fmt.Sprintf("document.querySelectorAll(%q).length", selector)))
}

// look checks that the page fits a phone and a desktop, and takes a picture if one is wanted.
func (b browser) look(name string) {
	b.t.Helper()
	for _, width := range []int64{375, 1280} {
		run(b, chromedp.EmulateViewport(width, 800))
		equal(b.t, name+"'s width", max(run(b, chromedp.Evaluate[int64]("document.documentElement.scrollWidth")), width), width)
		equal(b.t, name+"'s cut numbers", len(run(b, chromedp.Evaluate[[]string](chromium.CutNumbers))), 0)
	}
	if *screenshots != "" {
		must.Succeed(b.t, os.WriteFile(filepath.Join(*screenshots, name+".png"), run(b, chromedp.CaptureScreenshot()), 0o644))
	}
}

// as begins at one of the host's pages, as someone whom the provider has not yet seen.
func (b browser) as(who, address string) {
	b.t.Helper()
	must.Get(chromedp.Call(b.ctx, network.ClearBrowserCookies, cdp.Empty{}))
	b.open(address)
	b.follow("#company")
	b.fill("[name=login]", who)
	b.fill("[name=password]", "any")
	b.follow("[type=submit]")
	b.follow("[type=submit]")
}

// callback is a client's redirect, on loopback.
func callback(t *testing.T) (address string, answers chan url.Values) {
	answers = make(chan url.Values, 1)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, _ = fmt.Fprint(w, "Signed in"); r.URL.Path == "/callback" {
			answers <- r.URL.Query()
		}
	}))
	t.Cleanup(server.Close)
	return server.URL + "/callback", answers
}

// goClient returns a session of the official client, and its first refresh token.
func goClient(t *testing.T, endpoint string, person func(address string)) (*mcp.ClientSession, *auth.AuthorizationCodeHandler, string) {
	redirect, answers := callback(t)
	visits, first := make(chan string), ""
	handler := must.Get(auth.NewAuthorizationCodeHandler(&auth.AuthorizationCodeHandlerConfig{
		DynamicClientRegistrationConfig: &auth.DynamicClientRegistrationConfig{Metadata: &oauthex.ClientRegistrationMetadata{ClientName: "Go", RedirectURIs: []string{redirect}}},
		AuthorizationCodeFetcher: func(_ context.Context, args *auth.AuthorizationArgs) (*auth.AuthorizationResult, error) {
			visits <- args.URL
			answer := <-answers
			return &auth.AuthorizationResult{Code: answer.Get("code"), State: answer.Get("state"), Iss: answer.Get("iss")}, nil
		},
		// This is the client's own source, as it is an hour later.
		NewTokenSource: func(ctx context.Context, config *oauth2.Config, token *oauth2.Token) (oauth2.TokenSource, error) {
			first, token.Expiry = token.RefreshToken, time.Now()
			return config.TokenSource(ctx, token), nil
		},
	}))
	var session *mcp.ClientSession
	connected := make(chan error, 1)
	go func() {
		var err error
		session, err = mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(t.Context(), &mcp.StreamableClientTransport{Endpoint: endpoint, OAuthHandler: handler}, nil)
		connected <- err
	}()
	select {
	case address := <-visits:
		person(address)
	case err := <-connected:
		t.Fatalf("nobody was asked to sign in (error: %v)", err)
	}
	must.Succeed(t, <-connected)
	t.Cleanup(func() { _ = session.Close() })
	return session, handler, first
}

func TestInABrowser(t *testing.T) {
	t.Parallel()
	tab, c := chromium.Start(t), newCompany(t)
	h := harness.Start(t, c.config+harness.Shop(t, "shop", "", `capability "shop_refund" { approval = true }`))
	c.to(h)
	endpoint := c.tools.URL + "/v1/mcp"
	step := func(name string, do func(*testing.T, browser)) {
		t.Run(name, func(t *testing.T) { do(t, browser{t, tab}) })
	}
	withKey := func(b browser, address string) {
		b.open(address)
		b.reads("#destination", "127.0.0.1:", "A program on this computer")
		b.fill("#key", h.Client().Key)
		b.goes(chromedp.KeyEvent(kb.Enter))
	}
	for way, person := range map[string]func(browser, string){"a key": withKey, "the provider": func(b browser, address string) { b.as("ada", address) }} {
		step("Go with "+way, func(t *testing.T, b browser) {
			session, handler, first := goClient(t, endpoint+"?tools=search", func(address string) { person(b, address) })
			result := must.Get(session.CallTool(t.Context(), &mcp.CallToolParams{Name: "echo", Arguments: map[string]string{"text": "hello"}}))
			if text := result.Content[0].(*mcp.TextContent).Text; result.IsError || !strings.Contains(text, `"hello"`) {
				t.Error(text)
			}
			if must.Get(must.Get(handler.TokenSource(t.Context())).Token()).RefreshToken == first {
				t.Error("it has not refreshed")
			}
		})
		step("TypeScript with "+way, func(t *testing.T, b browser) {
			clients := startScript(t, "signin.js", endpoint)
			for range 2 {
				person(b, clients.says(`^visit (.*)`))
				equal(t, "calls", clients.says(`^called (.*)`), "before after refreshed")
			}
		})
	}
	h.Settle()
	callers := map[string]int{}
	for _, tenant := range []string{"default", "research"} {
		for _, e := range harness.List[audit.Entry](h.NewClient(tenant), "/v1/calls") {
			callers[fmt.Sprintf("%s %.4s%s %t", e.Tenant, e.KeyID, e.Sub, e.Issuer == c.issuer)]++
		}
	}
	equal(t, "the call log", fmt.Sprint(callers), "map[default key_ false:5 research sin_ada true:5]")

	step("conformance", func(t *testing.T, b browser) {
		id := newApp(t, c.tools.URL, "Conformance", "http://127.0.0.1/callback").id
		suite := startScript(t, "node_modules/.bin/conformance", "authorization", "--url", c.tools.URL, "--client-id", id, "--port", fmt.Sprint(harness.FreeAddress(t).Port))
		withKey(b, suite.says(`(http://\S+/oauth/authorize\?\S+)`))
		equal(t, "metadata", suite.says(`authorization-server-metadata-endpoint: (\d.*)`), "2 passed, 0 failed")
		equal(t, "code", suite.says(`authorization-code-grant: (\d.*)`), "1 passed, 0 failed")
	})

	const markup = `<img src=x onerror="document.title=1"></bdi><script>document.title=1</script>`
	step("a name that is HTML, and several tenants", func(t *testing.T, b browser) {
		redirect, answers := callback(t)
		a := newApp(t, c.tools.URL, markup, redirect)
		b.open(a.link())
		equal(t, "name", run(b, chromedp.Evaluate[string]("client.textContent")), markup)
		equal(t, "elements", b.count("script, h1 img"), 0)
		b.follow("#deny")
		equal(t, "denied", (<-answers).Get("error"), "access_denied")

		b.as("bob", a.link())
		b.reads("form", "You are bob@example.com", "research shop")
		b.look("choice")
		b.fill("#tenant", "shop")
		b.follow("#allow")
		tokens := a.send(a.site+"/oauth/token", url.Values{"grant_type": {"authorization_code"}, "client_id": {a.id}, "code": {(<-answers).Get("code")}, "code_verifier": {verifier}}.Encode())
		equal(t, "who", harness.Get[struct{ Tenant, Subject string }](bearer(h, tokens), "/v1/me"), struct{ Tenant, Subject string }{"shop", "bob"})
	})

	step("no tenant", func(t *testing.T, b browser) {
		link := newApp(t, c.tools.URL, "Claude", "https://app.example/callback").link()
		b.open(link)
		b.look("consent")
		b.as("cy", link)
		b.reads("main", "signed in as cy@example.com", "Ask it@example.com", "Return to app.example")
	})

	step("a form on another site", func(t *testing.T, b browser) {
		link := newApp(t, c.tools.URL, "Forger", "https://app.example/callback").link()
		b.open(link)
		// It has even the right proof, and being on 127.0.0.1 it is sent the cookie.
		form := strings.Replace(run(b, chromedp.Evaluate[string]("document.forms[0].outerHTML")), `action="`, `action="`+c.tools.URL, 1)
		other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprint(w, "<!doctype html>", form) }))
		defer other.Close()
		b.open(other.URL)
		b.follow("#company")
		b.reads("h1", "That form is not from this page")
	})

	step("the console", func(t *testing.T, b browser) {
		a := newApp(t, c.tools.URL, "Refunds", redirect)
		fay := bearer(h, a.redeem(a.consent().submit("decision", "company").logIn("fay")))
		own := fay.Expect(call.ApprovalRequired, harness.HTTP, "shop_refund", `{"invocation_id":"1","order":"A"}`).Approval.ID
		others := h.NewClient("research").Expect(call.ApprovalRequired, harness.HTTP, "shop_refund", `{"invocation_id":"2","order":"B"}`).Approval.ID

		b.as("ada", c.console.URL)
		b.reads("main", "none of your groups has a role in the console")
		b.as("sue", c.console.URL+"/pending")
		b.reads("body", "sue@example.com viewer", "An approver or an admin decides this")
		equal(t, "a viewer's buttons", b.count("main button"), 0)

		b.as("fay", c.console.URL+"/pending")
		b.reads("#"+own, "You made this call")
		b.follow("#" + others + " [value=approved]")
		b.reads("main", "Approved")
		h.Settle()
		b.open(c.console.URL + "/pending/approvals/" + others)
		b.reads("main", "Already approved", "by you")
		b.follow("#sign-out")
		b.reads("main", "Sign in at 127.0.0.1:")

		b.as("pat", c.console.URL+"/sign-ins")
		b.reads("#sign-ins", "pat@example.com yours", markup)
		equal(t, "elements", b.count("main script, main img"), 0)
		b.look("sign-ins")
		b.open(c.console.URL + "/try?tenant=research&capability=echo")
		b.follow(".send button")
		b.reads(".answer", "first answered in")
		b.open(c.console.URL + "/sign-ins?q=FAY")
		equal(t, "fay's sign-ins, after she signed out of the console", b.count("#sign-ins tbody tr"), 1)
		run(b, chromedp.Click(chromedp.CSS("#sign-ins .quiet")))
		b.follow("#sign-ins .primary")
		b.reads("main", "No sign-in in force matches")
		fay.Expect(call.Unauthenticated, harness.HTTP, "echo", `{}`)
		h.Settle()
		b.open(c.console.URL + "/keys?q=" + list(h, "--who", "pat")[0].ID)
		b.reads("#sign-ins", "pat@example.com")
		b.reads("#changes tbody tr", "signed_out", "research console, as pat")
	})
}
