package console_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/harness"
)

func (s *site) everyFormActsOnce(t *testing.T, b *browser, screen string) {
	// Each answer must be that of the first sending, and stay so.
	once := func(button string, want ...string) {
		t.Helper()
		s.doubleClick(b, button)
		b.says("main", want...)
		b.goes(chromedp.Reload())
		b.says("main", want...)
	}
	before := len(keys(s.one))
	b.open("/keys?tenant=globex")
	b.fill("#name", "Made on a "+screen)
	s.doubleClick(b, "#create")
	harness.Client{Host: s.one, Key: b.reads("#secret pre", "zsk_")}.Expect("", harness.HTTP, "desk_list", `{}`)
	id := b.reads("#key-id")
	b.goes(chromedp.Reload())
	if made := len(keys(s.one)) - before; made != 1 {
		t.Fatalf("%d keys were made", made)
	}
	if b.says("main", id); screen == "desktop" && strings.Contains(b.reads("main"), "zsk_") {
		t.Error("an address shows the secret")
	}
	b.look("key-reloaded-on-" + screen)
	b.open("/keys?q=" + id)
	b.press("#keys .quiet")
	once("dialog[open] .primary", "Revoked Made on a "+screen, id)

	before = s.runs("second")
	b.open("/try?tenant=globex&capability=echo&provider=second")
	once("#call", "second answered")
	b.goBack()
	b.leaves(func() { value[bool](b, "history.forward(), true") })
	b.says("main", "second answered")
	if ran := s.runs("second") - before; ran != 1 {
		t.Errorf("the query ran %d times", ran)
	}
	if screen == "desktop" {
		return // The other forms are tried where no script helps.
	}
	b.open("/try?tenant=default&capability=shop_label")
	b.fill("#arg-order", screen)
	b.follow("#call")
	once("#confirm", "shop answered")

	ask := func(order string) string {
		return "/pending/approvals/" + s.one.Client().Expect(call.ApprovalRequired, harness.HTTP, "shop_refund", fmt.Sprintf(`{"invocation_id":%q,"order":%[1]q}`, order+screen)).Approval.ID
	}
	b.open(ask("yes"))
	once("[value=approved]", "Approved The call")
	b.open(ask("no"))
	b.fill("[name=reason]", "Too much")
	once("[value=denied]", "Denied The call")
	b.open("/pending/actions/" + s.one.Client().Expect(call.OutcomeUnknown, harness.HTTP, "shop_label", fmt.Sprintf(`{"invocation_id":%q,"order":%[1]q,"do":"fail"}`, "lost"+screen)).Execution.ID)
	once("[value=ran]", "Resolved: it ran")

	b.open("/tenants")
	b.fill("#name", screen)
	once("#create", "It is kept in the ledger")
	b.fill("#quota", "9/day")
	once("#save", "Saved")
	b.press("#delete")
	once("#confirm", "Deleted the tenant "+screen)

	s.one.Client().WithToken()
	b.open("/sign-ins")
	b.press("#sign-ins .quiet")
	once("dialog[open] .primary", "Revoked the sign-in sin_")
}

func (s *site) dialogsAreModal(t *testing.T, b *browser, screen string) {
	isModal := func(name, path, opener, behind string, want ...string) {
		t.Helper()
		b.open(path)
		b.press(opener)
		b.says("dialog[open]", want...)
		b.look(name)
		if value[bool](b, `(e => (e.focus(), document.activeElement == e))(document.querySelector(%q))`, behind) {
			t.Fatalf("on %s, what is behind the dialog can be used", path)
		}
		b.press(behind)
		if run(b, chromedp.KeyEvent(kb.Escape)); b.address() != path || value[bool](b, `!!document.querySelector("dialog[open]")`) {
			t.Errorf("%s has become %s, or its dialog has stayed", path, b.address())
		}
	}
	key, before := s.newKey(`{"tenant":"globex","name":"Export"}`), len(keys(s.one))
	isModal("revoke-key", "/keys?tenant=globex&q="+key.ID, "#keys .quiet", "#create", "Revoke Export?", "Tenant globex", key.ID)
	if len(keys(s.one)) != before {
		t.Error("a click behind the dialog made a key")
	}
	s.one.Admin().Expect(http.StatusCreated, http.MethodPut, "/tenants/modal-"+screen, `{}`)
	isModal("delete-tenant", "/tenants/modal-"+screen, "#delete", "#save", "Delete modal-"+screen)
	s.one.Client().WithToken()
	isModal("revoke-sign-in", "/sign-ins", "#sign-ins .quiet", "#sign-out", "Tenant default", "sin_")

	lastWarned := func() bool {
		b.open("/keys?q=admin.key")
		b.press("#keys .quiet")
		return strings.Contains(b.reads("dialog[open]", "You are signed in with it"), "the last active admin key")
	}
	s.newKey(`{"role":"viewer"}`)
	alone := lastWarned()
	b.look("revoke-last-admin")
	other := s.newKey(`{"role":"admin"}`)
	if !alone || lastWarned() {
		t.Errorf("alone, the admin key is warned of: %v; and beside another: %v", alone, lastWarned())
	}
	s.one.Admin().Expect(http.StatusOK, http.MethodDelete, "/keys/"+other.ID, "")

	b.open("/keys")
	if value[bool](b, `document.querySelector("#create").form.checkValidity()`) {
		t.Error("a key can be made without choosing whom it is for")
	}
}

func (s *site) tryKeepsItsAnswers(t *testing.T, b *browser, _ string) {
	b.open("/try?tenant=default&capability=echo&provider=first")
	b.fill("#arg-do", "first:children")
	b.follow("#call")
	b.says("#answer", "Units: 6")
	b.follow("#logged")
	b.goBack()
	if b.says("#answer", "first answered"); value[string](b, `document.querySelector("#arg-do").value`) != "first:children" {
		t.Error("the form was lost")
	}

	b.open("/try?tenant=default&capability=desk_list")
	b.press("details.whole summary")
	b.fill("#more", `{"next_cursor":"p2","rows":[{"title":"<i>A</i>","by":["x","y"]},{"n":9007199254740993,"title":"B"}]}`)
	b.follow("#call")
	b.says("#answer table", "<i>A</i>", "x, y", "9007199254740993")
	b.look("try-table")
	b.follow("#next-page")
	b.says("#answer", `"cursor": "p2"`)
}

func (s *site) aFormSentToBothHostsAtOnce(t *testing.T) {
	o, before := s.signedIn(t), len(keys(s.one))
	form := o.send("/keys", nil).pressing(t, "create")
	form.Set("tenant", "globex")
	secrets := make([]string, 8)
	var clicks sync.WaitGroup
	for i := range secrets {
		clicks.Go(func() { secrets[i] = o.expect(http.StatusCreated, "/keys", form).snippets()[0] })
	}
	clicks.Wait()
	other := s.signedIn(t).send("/keys", form).has(t, "already been sent")
	if made := len(keys(s.one)) - before; made != 1 || len(slices.Compact(secrets)) != 1 || strings.Contains(other.body, "zsk_") {
		t.Errorf("%d keys were made, and another sign-in is told: %s", made, other.text())
	}
	form.Set("name", "Changed after Back")
	o.expect(http.StatusCreated, "/keys", form).has(t, "Changed after Back")
	form.Set("once", "1.OLD")
	o.expect(http.StatusConflict, "/keys", form).has(t, "too old")

	// No form that changes something lacks its mark, and no field is sent in an address.
	for _, path := range []string{"/keys", "/tenants", "/tenants/listed-1", "/sign-ins", "/pending", "/try", "/calls", "/usage", "/providers/desk?q=desk"} {
		for _, form := range o.expect(http.StatusOK, path, nil).all("form") {
			marked, action := false, attribute(form, "action")
			for n := range form.Descendants() {
				marked = marked || attribute(n, "name") == "once"
			}
			if attribute(form, "method") != "post" || !marked && action != "/sign-out" && !strings.HasPrefix(action, "/find?") {
				t.Errorf("on %s, the form for %q is not protected", path, action)
			}
		}
	}
}
