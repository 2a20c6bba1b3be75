package console_test

import (
	"net/http"
	"net/url"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/caphost/caphost/host/internal/harness"
	"github.com/caphost/caphost/host/internal/harness/must"
)

// pressing returns what a browser sends for a button whose form is left as it came, without its lists and text areas.
func (p page) pressing(t testing.TB, id string) url.Values {
	t.Helper()
	for _, button := range p.all("button") {
		if attribute(button, "id") != id {
			continue
		}
		form := url.Values{}
		parent := button.Parent
		for parent.Data != "form" {
			parent = parent.Parent
		}
		for n := range parent.Descendants() {
			if name := attribute(n, "name"); name != "" && (n == button || n.Data == "input") {
				form.Set(name, attribute(n, "value"))
			}
		}
		return form
	}
	t.Fatalf("there is no button %q in: %.2000s", id, p.text())
	return nil
}

func TestTryAsksInABrowserAndActsOnce(t *testing.T) {
	t.Parallel()
	upstream, requests := shopUpstream(t)
	h := harness.Start(t, adminBlock+harness.Trusted+harness.Shop(t, "shop", upstream))
	b := newBrowser(t, h.Status().AdminURL)
	acted := func(want int64) {
		t.Helper()
		if got := requests.Load(); got != want {
			t.Fatalf("the upstream had %d requests, and not %d", got, want)
		}
	}
	b.open("/try?capability=shop_refund")
	b.signIn(adminKey(h))
	b.fill("#arg-order", "A-1042")
	b.follow("#call")
	b.reads("#confirmation", "Tenant default", `order "A-1042"`, `invocation_id "inv_`)
	b.look("try-confirm")
	b.follow("#change")
	b.fill("#arg-amount", "25")
	b.follow("#call")
	b.reads("#confirmation", `order "A-1042" amount 25`)
	acted(0)
	b.follow("#confirm")
	b.reads("#answer", "shop answered")
	acted(1)

	b.follow("#call")
	b.follow("#confirm")
	b.reads("#answer", "already sent", "It was done")
	b.look("try-duplicate")
	b.follow("#repeat")
	b.reads("#confirmation", `repeat_of "exe_`)
	acted(1)
	b.follow("#confirm")
	b.reads("#answer", "shop answered")
	b.goes(chromedp.Reload())
	acted(2)
}

func TestTry(t *testing.T) {
	t.Parallel()
	upstream, requests := shopUpstream(t)
	h := harness.Start(t, adminBlock+harness.Trusted+`tenant "reader" { allow = ["*"] }`+harness.Shop(t, "shop", upstream, needsApproval))
	o, other := signedIn(t, h, adminKey(h)), signedIn(t, h, newKey(h, "Ada", "--admin"))
	const try = "/try?tenant=default&capability="

	t.Run("ActionsNeedTheirOwnGrant", func(t *testing.T) {
		if text := o.shows("/try?tenant=reader", "shop_lookup").text(); strings.Contains(text, "shop_label") {
			t.Errorf("a tenant without allow_actions is offered %s", text)
		}
		o.expect(http.StatusConflict, "/try?tenant=reader&capability=shop_label", url.Values{"arg-order": {"A"}, "confirmed": {"1"}})
	})

	// shop_label is idempotent, so only the confirmation's id keeps it from running again.
	t.Run("AConfirmationSentManyTimesActsOnce", func(t *testing.T) {
		form := o.expect(http.StatusOK, try+"shop_label", url.Values{"arg-order": {markup}}).pressing(t, "confirm")
		form.Del("once") // As if it were confirmed on several pages.
		var clicks sync.WaitGroup
		for range 8 {
			clicks.Go(func() { o.send(try+"shop_label", form) })
		}
		clicks.Wait()
		h.Settle()
		if o.send(try+"shop_label", form).has(t, "to an earlier call with this invocation id"); requests.Load() != 1 {
			t.Errorf("the upstream had %d requests", requests.Load())
		}
	})

	t.Run("NobodyApprovesTheirOwnCall", func(t *testing.T) {
		before := requests.Load()
		form := o.send(try+"shop_refund", url.Values{"arg-order": {"B"}}).pressing(t, "confirm")
		waiting := o.send(try+"shop_refund", form).has(t, "It needs approval")
		path := waiting.links("/pending/approvals/")[0]
		if o.shows("/pending", "You made this call", "Via console").offers("Approve") || !other.shows(path, `order "B"`).offers("Approve") {
			t.Error("the caller is offered the button, or the other admin is not")
		}
		o.expect(http.StatusForbidden, path, approve).has(t, "cannot approve your own call")
		waiting = o.send(try+"shop_refund", waiting.pressing(t, "again")).has(t, "It needs approval")
		other.expect(http.StatusOK, path, approve)
		if o.send(try+"shop_refund", waiting.pressing(t, "again")).has(t, "shop answered"); requests.Load() != before+1 {
			t.Errorf("the upstream had %d more requests", requests.Load()-before)
		}
	})

	t.Run("AnUnknownActionLeadsToItsResolution", func(t *testing.T) {
		form := o.send(try+"shop_label", url.Values{"arg-order": {"C"}, "arg-do": {"fail"}}).pressing(t, "confirm")
		o.shows(o.send(try+"shop_label", form).has(t, "may have happened").links("/pending/actions/")[0], "Did it run?", `order "C"`)
	})

	t.Run("ALongCallDoesNotHoldThePage", func(t *testing.T) {
		form := o.send(try+"shop_restock", url.Values{"arg-millis": {"500000"}, "arg-do": {"finish"}, "arg-name": {"shelves"}}).pressing(t, "confirm")
		path := o.expect(http.StatusOK, try+"shop_restock", form).has(t, "Still running").path
		if again := o.send(try+"shop_restock", form).path; again != path {
			t.Errorf("the first click led to %s, and the second to %s", path, again)
		}
		o.shows(path, "1 of 2: half way")
		other.expect(http.StatusNotFound, path, nil)
		must.Get(h.Client().Do(http.MethodPost, "/v1/executions/"+strings.TrimPrefix(path, "/try/default/")+"/cancel", ""))
		o.shows(path, "shop answered", `"name": "shelves"`)
	})
}

// A page has 10 s for the ledger, from which a large result is read back.
func TestTryShowsTheLargeResultOfASlowCall(t *testing.T) {
	t.Parallel()
	h := harness.Start(t, adminBlock+harness.Everyone+harness.Fixture("slow", `timeout = "20s"`))
	signedIn(t, h, adminKey(h)).send("/try?tenant=default&capability=echo",
		url.Values{"arg-do": {"sleep"}, "arg-millis": {"10100"}, "arg-text": {strings.Repeat("x", 70<<10)}}).has(t, "slow answered")
}
