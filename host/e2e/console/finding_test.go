package console_test

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/harness"
)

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
