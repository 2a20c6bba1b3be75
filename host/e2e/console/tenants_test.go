package console_test

import (
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/harness"
	"github.com/caphost/caphost/host/internal/harness/must"
)

func TestATenantIsMadeAndChangedInABrowser(t *testing.T) {
	t.Parallel()
	h := harness.Start(t, adminBlock+harness.Fixture("a")+harness.Fixture("b")+harness.Everyone)
	admin := h.Admin()
	b := newBrowser(t, admin.URL)
	b.open("/tenants")
	b.signIn(admin.Key)
	b.fill("#name", "acme")
	b.fill("#allow", "echo/a, ecko/b")
	b.follow("#create")
	b.reads(".useless", `did you mean "echo"`)
	b.fill("#allow", "echo/a, echo/b")

	b.fill("#quota", "lots")
	b.fill("#groups", "<b>R&D</b>")
	b.follow("#save")
	b.reads(".notice.bad", "quota: expected")
	b.fill("#quota", "9/day")
	run(b, chromedp.Click(chromedp.CSS("#record_arguments")))
	run(b, chromedp.SendKeys(chromedp.CSS("#provider"), "a"))
	b.fill("#credentials", "token = hush==")
	b.follow("#save")
	b.reads("#saved", "Saved")
	b.reads("#stored-credentials", "for a: token")
	h.Settle()
	b.open("/tenants/acme")
	b.look("full-tenant")
	stored := string(admin.Expect(http.StatusOK, http.MethodGet, "/tenants/acme", "").Body)
	must.Succeed(t, has(stored, `"allow":["echo/a","echo/b"],"quota":"9/day","groups":["\u003cb\u003eR\u0026D\u003c/b\u003e"],"record_arguments":true`))

	b.open("/keys?tenant=acme")
	b.fill("#allow", "echo/a")
	b.follow("#create")
	c := harness.Client{Host: h, Key: strings.TrimSpace(b.reads("#secret pre", "zsk_"))}
	a := c.Expect("", harness.HTTP, "echo", `{"do":"who"}`, "Caphost-Subject", "<i>ann</i>")
	must.Succeed(t, has(string(a.Result), "|******"))
	c.Expect(call.InvalidArgument, harness.HTTP, "echo", `{"provider":"b"}`)
	h.Settle()
	b.open("/calls/" + a.RequestID)
	b.reads(".subject", "<i>ann</i>", "asserted")
	b.reads("#arguments", "who")

	// A form that was shown before someone else's change undoes nothing.
	b.open("/tenants/acme")
	admin.Expect(http.StatusOK, http.MethodPut, "/tenants/acme", `{"quota":"1/day"}`)
	b.follow("#save")
	b.reads(".notice.bad", "has changed")
	o := signedIn(t, h, admin.Key)
	if page := o.expect(http.StatusOK, "/tenants/acme", nil); strings.Contains(page.body, "hush") || !strings.Contains(page.body, `value="1/day"`) {
		t.Errorf("the page is %s", page.body)
	}
	o.expect(http.StatusConflict, "/tenants/default", url.Values{"allow": {"*"}})

	run(b, chromedp.Click(chromedp.CSS("#delete")))
	b.follow("#confirm")
	c.Expect(call.Unauthenticated, harness.HTTP, "echo", `{}`)
}
