package console_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/harness"
	"github.com/caphost/caphost/host/internal/harness/must"
	"github.com/caphost/caphost/host/internal/status"
)

const markup = `<b id="made">bold</b> & "so" on`

func TestAnOperatorsDayInABrowser(t *testing.T) {
	t.Parallel()
	h := harness.Start(t, adminBlock+harness.Fixture("first", "units = 3")+"tenant \"acme\" {\nallow = [\"*\"]\nquota = \"10/month\"\n}")
	address := h.Status().AdminURL
	if err := has(h.Greeting(), address, filepath.Join(h.DataDir, "admin.key")); err != nil || strings.Contains(h.Greeting()+h.Log(), adminKey(h)) {
		t.Fatalf("the greeting must name the console and its key's file, and never the key: %v", err)
	}
	b := newBrowser(t, address)
	staysText := func(selector string) {
		t.Helper()
		if b.reads(selector, markup); run(b, chromedp.Evaluate[bool](`!!document.querySelector("#made")`)) {
			t.Errorf("markup in %s became an element", selector)
		}
	}

	// Sign in and make a key, by keyboard alone.
	b.open("/keys")
	b.signIn(h.NewClient("acme").Key)
	b.reads("[role=alert]", "not an active admin key")
	b.signIn(adminKey(h))
	b.tabTo("#name")
	run(b, chromedp.KeyEvent(markup))
	b.tabTo("#tenant")
	run(b, chromedp.KeyEvent("acme"))
	b.tabTo("#create")
	b.goes(chromedp.KeyEvent(kb.Enter))
	staysText("h1")
	client, keyID := harness.Client{Host: h, Key: b.reads("#secret pre", "zsk_")}, b.reads("#key-id", "key_")
	client.Expect("", harness.HTTP, "echo", `{}`)
	b.follow(".heading .button")
	if staysText("#keys"); strings.Contains(run(b, chromedp.OuterHTML(chromedp.CSS("html"))), client.Key) {
		t.Error("the key was shown a second time")
	}

	// Make a call. A reload must not make it again.
	b.follow(`nav a[href="/try"]`)
	b.fill("#arg-text", markup)
	b.fill("#arg-do", "log")
	b.follow("#call")
	b.reads("#answer", "first answered", `"provider": "first"`, "/v1/capabilities/echo", "tools/call")
	request := run(b, chromedp.Evaluate[string](`document.querySelector("#logged").pathname`))
	b.goes(chromedp.Reload())
	if runs := h.Journal("first"); len(runs) != 2 || runs[1].Tenant != "acme" {
		t.Errorf("the provider ran %v", runs)
	}

	// Find it in the log, and in the usage.
	h.Settle()
	b.follow(`nav a[href="/calls"]`)
	b.reads("#calls tbody tr", "succeeded acme echo first console")
	b.fill("#id", strings.TrimPrefix(request, "/calls/"))
	b.goes(chromedp.KeyEvent(kb.Enter))
	b.reads("#execution", h.Journal("first")[1].ExecutionID, "first succeeded")
	b.follow(`nav a[href="/usage"]`)
	b.reads("#tenants", "acme 2 2 0 6 6 of 10 this month")

	// Kill its plugin, and watch the page say why without being reloaded.
	b.open("/providers/first")
	staysText(".log")
	if err := must.Get(os.FindProcess(h.AwaitProvider("first", nil).PID)).Kill(); err != nil {
		t.Fatal(err)
	}
	b.reads("#last-exit", "killed")
	b.reads(".log", "the plugin is down")
	h.AwaitProvider("first", func(p status.Provider) bool { return p.Available && p.Restarts == 1 })

	// Revoke the key, and find both changes in the call log.
	b.open("/keys?q=" + keyID)
	b.tabTo("#keys button")
	run(b, chromedp.KeyEvent(kb.Enter))
	b.tabTo(".primary.danger")
	b.goes(chromedp.KeyEvent(kb.Enter))
	b.reads("#keys", "revoked")
	client.Expect(call.Unauthenticated, harness.HTTP, "echo", `{}`)
	h.Settle()
	b.open("/keys")
	b.reads("#changes", "key_created "+keyID+" acme console, as key_", "key_revoked "+keyID+" acme console, as key_")

	// A form on another port of this machine gets the cookie, and still fails.
	before := h.Run("key", "list")
	b.url = otherSite(t, `<form method="post" action="`+address+`/keys"><input name="tenant" value="acme"><button id="send">Send</button></form>`)
	b.open("/")
	if status := b.follow("#send"); status != 403 || h.Run("key", "list") != before {
		t.Errorf("another site's form got %d, and the keys are now\n%s", status, h.Run("key", "list"))
	}

	b.url = address
	b.open("/")
	b.follow("#sign-out")
	b.reads("h1", "Sign in")
}

// otherSite serves one page on loopback.
func otherSite(t *testing.T, body string) string {
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "<!doctype html>"+body) }))
	t.Cleanup(site.Close)
	return site.URL
}
