package console_test

import (
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/harness"
	"github.com/caphost/caphost/host/internal/harness/must"
	"github.com/caphost/caphost/sdk/hosting/testenv"
)

const longTenant = "a-tenant-with-the-longest-name-that-anyone-would-ever-give-to-it"

// TestDoingThings shares two hosts and a browser, since starting them takes longest.
func TestDoingThings(t *testing.T) {
	t.Parallel()
	desk := &harness.Listing{}
	for i := range listed {
		desk.Add(fmt.Sprint("desk_listed_", i), "Counts one queue.", false, "")
	}
	desk.Add("desk_list", "Lists tickets.", false, `{"type":"object","additionalProperties":true,"properties":{"cursor":{"type":"string"}}}`)
	s := newSite(t, adminBlock+"oauth {}\n"+harness.Trusted+harness.Fixture("first", `calls = ["echo/second"]`, "units = 0")+harness.Fixture("second", "units = 6")+
		harness.Shop(t, "shop", "", needsApproval)+desk.Block(t, "desk")+`
		tenant "globex" { allow = ["*"] }
		tenant "`+longTenant+`" { allow = ["*"] }`)
	b := s.browser(t)
	b.onBothScreens(t, "EveryFormActsOnce", s.everyFormActsOnce)
	b.onBothScreens(t, "DialogsAreModal", s.dialogsAreModal)
	b.onBothScreens(t, "KeysAreFound", s.keysAreFound)
	b.onBothScreens(t, "TryKeepsItsAnswers", s.tryKeepsItsAnswers)
	s.fillLists()
	t.Run("EveryListGoesBothWays", s.everyListGoesBothWays)
	b.onBothScreens(t, "ListsKeepTheirPlace", s.listsKeepTheirPlace)
	t.Run("IDsMayComeWithQuotes", s.idsMayComeWithQuotes)
	t.Run("AFormSentToBothHostsAtOnce", s.aFormSentToBothHostsAtOnce)
	t.Run("NoSecretGoesIntoAnAddress", s.noSecretGoesIntoAnAddress)
	t.Run("ASignInEndsOnEveryHost", s.aSignInEndsOnEveryHost)
	b.onBothScreens(t, "ADownloadSaysThatTheSignInHasEnded", s.aDownloadSaysThatTheSignInHasEnded)
}

func (s *site) newKey(fields string) (made struct{ ID, Secret string }) {
	body := s.one.Admin().Expect(http.StatusCreated, http.MethodPost, "/keys", fields).Body
	return must.Decode[struct{ Data struct{ ID, Secret string } }](s.one.T, string(body)).Data
}

func (s *site) signedIn(t *testing.T) *operator {
	o := s.at(t, s.url)
	o.expect(http.StatusOK, "/sign-in", url.Values{"key": {adminKey(s.one)}})
	return o
}

func (s *site) runs(provider string) int {
	return len(s.one.Journal(provider)) + len(s.two.Journal(provider))
}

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

func (s *site) keysAreFound(t *testing.T, b *browser, screen string) {
	name := strings.Repeat("The nightly export of the ledger ", 2) + screen
	first := s.newKey(fmt.Sprintf(`{"tenant":%q,"name":%q}`, longTenant, name+" A"))
	s.newKey(fmt.Sprintf(`{"tenant":%q,"name":%q}`, longTenant, name+" B"))
	production := s.newKey(fmt.Sprintf(`{"tenant":"globex","name":"Production %s"}`, screen))
	wide := s.newKey(fmt.Sprintf(`{"tenant":"default","name":"本番\u3000%s"}`, screen))
	b.open("/keys")
	const hidden = `[...document.querySelectorAll("#keys tbody th, #keys .quiet")].filter(e => e.scrollWidth > e.clientWidth || e.getBoundingClientRect().right > innerWidth).length`
	if n := value[int](b, hidden); n > 0 {
		t.Errorf("%d names or buttons are cut or off the screen", n)
	}
	b.look("keys-long-names")
	for _, c := range [][2]string{
		{"globex PRODUCTION " + screen, production.ID}, {"本番\u3000" + screen, wide.ID},
		{` "` + first.ID + `", `, first.ID}, {"Bearer " + production.Secret, production.ID},
	} {
		b.fill("[name=q]", "x")
		b.choose("[name=q]", c[0]) // As if pasted: the keyboard has no full-width space.
		b.goes(chromedp.KeyEvent(kb.Enter))
		if b.says("#keys", c[1]); b.reads(".total") != "1 key" || strings.Contains(b.address(), "zsk_") {
			t.Errorf("%s has %s", b.address(), b.reads(".total"))
		}
	}
	s.one.Admin().Expect(http.StatusOK, http.MethodDelete, "/keys/"+first.ID, "")
	b.fill("[name=q]", screen)
	b.choose("#of", longTenant)
	b.choose("#state", "revoked")
	b.follow("#filter")
	if b.says("#keys", name+" A"); b.reads(".total") != "1 key" {
		t.Errorf("the filters leave %s", b.reads("#keys"))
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

const listed = 110 // more than two pages

func (s *site) fillLists() {
	admin, client := s.one.Admin(), s.one.NewClient("globex")
	for i := range listed {
		admin.Expect(http.StatusCreated, http.MethodPut, fmt.Sprint("/tenants/listed-", i), `{}`)
		s.newKey(`{"tenant":"globex","name":"listed"}`)
		client.Expect(call.NotFound, harness.HTTP, "listed", `{}`)
		if i < 45 {
			s.one.Client().Expect(call.ApprovalRequired, harness.HTTP, "shop_refund", fmt.Sprintf(`{"invocation_id":"1","order":"%d"}`, i))
			s.one.Client().Expect(call.OutcomeUnknown, harness.HTTP, "shop_label", fmt.Sprintf(`{"invocation_id":"listed%d","order":"%[1]d","do":"fail"}`, i))
			s.one.Client().Expect("", harness.HTTP, "shop_label", fmt.Sprintf(`{"invocation_id":"good%d","order":"good"}`, i)) // The circuit stays closed.
		}
	}
	s.one.Settle()
}

// turn returns the address of the link with a rel, in the first pager whose links have a part.
func (p page) turn(rel, part string) string {
	for _, a := range p.all("a") {
		if href := attribute(a, "href"); attribute(a, "rel") == rel && strings.Contains(href, part) {
			return href
		}
	}
	return ""
}

func (s *site) everyListGoesBothWays(t *testing.T) {
	o := s.signedIn(t)
	for _, l := range []struct{ path, anchor, row, count string }{
		{"/pending", "#approvals", `id="apr_\w+"`, "45 approvals"},
		{"/pending", "#actions", `id="exe_\w+"`, "45 actions"},
		{"/tenants?q=listed", "", `href="/tenants/[\w-]+"`, "110 tenants"},
		{"/calls?capability=listed&tenant=globex", "", `href="/calls/\w+"`, "110 calls"},
		{"/keys?q=listed&state=active&tenant=globex", "", `<dialog id="\w+"`, "110 keys"},
		{"/providers/desk?q=listed", "", `capability=desk_\w+`, "110 capabilities"},
	} {
		walk := func(from, rel string) (pages [][]string, last string) {
			for next := from; next != ""; {
				p := o.expect(http.StatusOK, next, nil).has(t, l.count)
				pages, last, next = append(pages, regexp.MustCompile(l.row).FindAllString(p.body, -1)), next, p.turn(rel, l.anchor)
			}
			return pages, last
		}
		forth, last := walk(l.path, "next")
		back, _ := walk(last, "prev")
		slices.Reverse(back)
		rows := slices.Compact(slices.Sorted(slices.Values(slices.Concat(forth...))))
		if len(forth) != 3 || !slices.EqualFunc(forth, back, slices.Equal) || !strings.HasPrefix(l.count, fmt.Sprint(len(rows), " ")) {
			t.Errorf("%s has %d rows: forth %v, and back %v", l.path, len(rows), forth, back)
		}
	}
}

func (s *site) listsKeepTheirPlace(t *testing.T, b *browser, _ string) {
	turn := func(rel string) { b.goes(b.aim("[rel=" + rel + "]")) }
	b.open("/calls?capability=listed&tenant=globex")
	first := b.address()
	turn("next")
	second := b.address()
	b.look("calls-paged")
	b.follow("#calls a")
	if b.follow(".back"); b.address() != second {
		t.Errorf("the way back to %s leads to %s", second, b.address())
	}
	turn("prev")
	if b.says(".pages", "110 calls Older"); !strings.HasSuffix(b.address(), strings.TrimPrefix(first, "/calls?")) {
		t.Errorf("Newer leads to %s", b.address())
	}

	// Revoking keeps the page and its filters.
	b.open("/keys?q=listed&state=active&tenant=globex")
	turn("next")
	page, doomed := b.address(), b.reads("#keys tbody code")
	b.press("#keys .quiet")
	b.goes(b.aim("dialog[open] .primary"))
	if b.says("main", "Revoked listed", doomed, "109 keys"); strings.Replace(b.address(), "ended="+doomed+"&", "", 1) != page {
		t.Errorf("revoking on %s led to %s", page, b.address())
	}
	b.look("keys-revoked")
	s.newKey(`{"tenant":"globex","name":"listed"}`)

	id := s.one.Client().Expect("", harness.HTTP, "desk_list", `{}`).RequestID
	s.one.Settle()
	b.open("/calls")
	b.fill("#id", ` "`+id+`",`)
	b.goes(chromedp.KeyEvent(kb.Enter))
	b.says("main", id, "desk_list")
}

func (s *site) idsMayComeWithQuotes(t *testing.T) {
	o, client := s.signedIn(t), s.one.Client()
	done := client.Expect("", harness.HTTP, "shop_label", `{"invocation_id":"quoted","order":"Q"}`)
	approval := client.Expect(call.ApprovalRequired, harness.HTTP, "shop_refund", `{"invocation_id":"1","order":"Q"}`).Approval.ID
	key := s.newKey(`{"tenant":"globex","name":"Quoted"}`)
	client.WithToken()
	signIn := attribute(o.send("/sign-ins", nil).all("dialog")[0], "id")
	s.one.Settle()
	for _, line := range []string{`"request_id":"%s",`, `{"message":"` + strings.Repeat("long ", 40) + `","request_id":"%s"}`, "WARN a provider failed id=%s cause=none"} {
		o.expect(http.StatusOK, "/find?in=/calls", url.Values{"id": {fmt.Sprintf(line, done.RequestID)}}).has(t, done.Execution.ID)
	}
	for _, around := range []string{`"%s",`, " '%s' ", "\u3000“%s”\u200b", "`%s`", `\"%s\"`} {
		pasted := func(id string) string { return url.PathEscape(fmt.Sprintf(around, id)) }
		for path, want := range map[string]string{
			"/calls?id=" + pasted(done.RequestID): done.Execution.ID, "/calls/" + pasted(done.Execution.ID): done.RequestID,
			"/pending/approvals/" + pasted(approval): `order "Q"`, "/keys?q=" + pasted(key.ID): "Revoke Quoted",
			"/sign-ins?q=" + pasted(signIn): "1 sign-in", "/keys?q=" + pasted(signIn): "1 sign-in", "/tenants?q=" + pasted("globex"): "1 tenant",
		} {
			o.expect(http.StatusOK, path, nil).has(t, want)
		}
		o.send("/try?tenant=default&capability=shop_refund", url.Values{"arg-order": {"Q"}, "arg-invocation_id": {fmt.Sprintf(around, "mine")}, "arg-repeat_of": {fmt.Sprintf(around, done.Execution.ID)}}).
			has(t, `invocation_id "mine"`, `repeat_of "`+done.Execution.ID+`"`)
	}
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

func (s *site) noSecretGoesIntoAnAddress(t *testing.T) {
	o, key := s.signedIn(t), s.newKey(`{"tenant":"globex"}`)
	o.client.CheckRedirect = func(r *http.Request, _ []*http.Request) error {
		if strings.Contains(r.URL.String(), "zsk_") || strings.Contains(r.URL.String(), "zsa_") {
			t.Errorf("it led to %s", r.URL)
		}
		return nil
	}
	token := s.one.Client().WithToken().Key
	for _, list := range []string{"/calls", "/keys", "/tenants", "/sign-ins", "/try"} {
		o.send("/find?in="+list, url.Values{"q": {`"` + key.Secret + `"`}}).has(t, key.ID)
		for _, secret := range []string{token, key.Secret[:40]} {
			for _, p := range []page{o.send("/find?in="+list, url.Values{"id": {secret}}).has(t, "That is a secret"), o.send(list+"?q="+secret, nil)} {
				if strings.Contains(p.body+p.path, secret[4:]) {
					t.Errorf("%s repeats the secret", p.path)
				}
			}
		}
	}
	o.expect(http.StatusBadRequest, "/tenants", url.Values{"name": {key.Secret}}).has(t, "That is a secret")
	o.expect(http.StatusBadRequest, "/keys", url.Values{"tenant": {"globex"}, "name": {key.Secret}}).has(t, "That is a secret")
}

func (s *site) aSignInEndsOnEveryHost(t *testing.T) {
	addresses := []string{s.one.Status().AdminURL, s.two.Status().AdminURL, s.url}
	signIn := func(address, key string) (cookie string) {
		o := s.at(t, address)
		o.client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
		set := must.Get(http.ParseSetCookie(o.expect(http.StatusSeeOther, "/sign-in", url.Values{"key": {key}}).header.Get("Set-Cookie")))
		if set.Secure != strings.HasPrefix(address, "https:") || !set.HttpOnly {
			t.Errorf("%s sets %v", address, set)
		}
		for _, address := range addresses {
			s.at(t, address).expect(http.StatusOK, "/keys", nil, "Cookie", set.Name+"="+set.Value)
		}
		return set.Name + "=" + set.Value
	}
	isOut := func(cookie string) {
		for _, address := range addresses {
			o := s.at(t, address)
			testenv.Eventually(t, func() error { return has(o.send("/keys", nil, "Cookie", cookie).text(), "Your sign-in has ended") })
			o.expect(http.StatusUnauthorized, "/keys", url.Values{"tenant": {"globex"}}, "Cookie", cookie)
		}
	}
	key := s.newKey(`{"role":"admin"}`)
	var cookies []string
	for i, address := range addresses {
		leaving := signIn(address, key.Secret)
		cookies = append(cookies, signIn(address, key.Secret))
		s.at(t, addresses[(i+1)%3]).send("/sign-out", url.Values{}, "Cookie", leaving)
		isOut(leaving)
	}
	o, form := s.at(t, addresses[1]), url.Values{"once": {fmt.Sprint(time.Now().Unix(), ".MARK")}}
	o.send("/keys/"+key.ID+"/revoke", form, "Cookie", cookies[0])
	for _, cookie := range cookies {
		isOut(cookie)
	}
	o.send("/keys/"+key.ID+"/revoke", form, "Cookie", cookies[0]).has(t, "already been sent")
}

func (s *site) aDownloadSaysThatTheSignInHasEnded(t *testing.T, b *browser, _ string) {
	b.open("/usage?tenant=globex")
	// As another tab would.
	if run(b, chromedp.Evaluate[int](`(r => (r.open("POST", "/sign-out", false), r.send(), r.status))(new XMLHttpRequest)`)) != http.StatusUnauthorized ||
		value[bool](b, `document.querySelector("#csv").hasAttribute("download")`) {
		t.Fatal("the sign-in goes on, or the link would hide a refusal")
	}
	b.follow("#csv")
	b.says("main", "nothing was downloaded")
	b.signIn(adminKey(s.one))
	b.says("main", "Usage of globex")
}
