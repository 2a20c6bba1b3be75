package console_test

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/caphost/caphost/host/internal/harness/must"
	"github.com/caphost/caphost/sdk/hosting/testenv"
)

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
