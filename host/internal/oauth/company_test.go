package oauth_test

import (
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/http/cookiejar"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"

	"github.com/caphost/caphost/host/internal/access"
	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/harness/must"
	"github.com/caphost/caphost/host/internal/oauth"
	"github.com/caphost/caphost/host/internal/store"
)

func TestOnlyTheBrowserThatLeftComesBack(t *testing.T) {
	r := newRig(t)
	back, jar := r.returning(r.submit(r.authorize().form("decision", "company"))), r.jar
	r.jar = must.Get(cookiejar.New(nil))
	r.send(back, "").is(400, "did not begin here")
	r.jar = jar
	r.send(back+"x", "").is(400, "did not begin here")
	r.send(back+"&iss=https://other.example", "").is(400, "did not begin here")
	r.restart()
	caller := r.calls(r.redeem(r.send(back, "").sent().Get("code")), true)
	equal(t, "who", fmt.Sprint(caller.Tenant.Name, caller.Subject), fmt.Sprint("lab", call.Subject{Sub: "ada", Issuer: r.provider.URL}))
	r.send(back, "").is(400, "did not begin here")

	back = r.returning(r.submit(r.authorize().form("decision", "company")))
	equal(t, "declined", r.send(back+"&error=access_denied", "").sent().Get("error"), "access_denied")
}

func TestAnIDTokenMustBeForThisSignIn(t *testing.T) {
	for claim, value := range map[string]any{"nonce": "another", "iss": "https://other.example", "exp": 1, "sub": "a\x00b"} {
		t.Run(claim, func(t *testing.T) {
			r := newRig(t)
			r.provider.claims[claim] = value
			r.throughProvider().is(502, "did not confirm")
			equal(t, "sign-ins", r.rows("oauth_sign_ins"), 0)
		})
	}
}

func TestGroupsAreFoundWhereProvidersPutThem(t *testing.T) {
	type object = map[string]any
	for name, c := range map[string]struct {
		claim            string
		claims, userinfo object
		status           int
	}{
		"a path":                  {"realm_access.roles", object{"realm_access": object{"roles": []string{"scientists"}}}, nil, 303},
		"a URL":                   {"https://example.com/groups", object{"https://example.com/groups": []string{"scientists"}}, nil, 303},
		"one":                     {"groups", object{"groups": "scientists"}, nil, 303},
		"userinfo":                {"groups", nil, object{"sub": "ada", "groups": []string{"scientists"}}, 303},
		"someone else's userinfo": {"groups", nil, object{"sub": "bob", "groups": []string{"scientists"}}, 502},
		"nowhere":                 {"groups", nil, object{"sub": "ada"}, 403},
		"none":                    {"groups", object{"groups": []string{}}, object{"sub": "ada", "groups": []string{"scientists"}}, 403},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.provider.claims, r.provider.userinfo, r.settings.Provider.GroupsClaim = c.claims, c.userinfo, c.claim
			r.Configure(r.settings)
			equal(t, "a missing claim is named", strings.Contains(r.throughProvider().is(c.status).Body.String(), "sent no claim"), name == "nowhere")
		})
	}
}

func TestAPersonChoosesOnceAmongTheirOwnTenants(t *testing.T) {
	r := newRig(t)
	r.tenants["bank"] = &access.Tenant{Name: "bank", Groups: []string{"tellers"}}
	r.provider.claims["groups"] = []string{"scientists", "sales"}
	page := r.throughProvider().is(200, "<option>lab</option><option>shop</option></select>")
	ticket := hidden.FindAllStringSubmatch(page.Body.String(), -1)[2][2]
	r.redeem(ticket).is(400, "invalid_grant")
	r.submit(page.form("decision", "tenant", "tenant", "bank")).is(403)
	r.submit(r.authorize("code_challenge", strings.Repeat("x", 43)).form("decision", "tenant", "tenant", "shop", "ticket", ticket)).is(400)
	code := r.submit(page.form("decision", "tenant", "tenant", "shop")).sent().Get("code")
	r.submit(page.form("decision", "tenant", "tenant", "lab")).is(400)
	r.submit(page.form("decision", "tenant", "tenant", "lab", "ticket", code)).is(400)
	equal(t, "tenant", r.calls(r.redeem(code), true).Tenant.Name, "shop")
}

func TestSomeoneRemovedIsOutWithinTheHour(t *testing.T) {
	for name, remove := range map[string]func(*provider){
		"from the company": func(p *provider) { p.refuses = "invalid_grant" },
		"from the group":   func(p *provider) { p.claims["groups"] = []string{"staff"} },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			tokens := r.withCompany()
			r.pass(time.Hour)
			tokens = r.refresh(tokens).is(200)
			r.provider.set(func() { remove(r.provider) })
			r.pass(30 * time.Second) // too soon to ask again
			tokens = r.refresh(tokens).is(200)
			r.pass(time.Hour - 30*time.Second)
			r.calls(tokens, false)
			r.refresh(tokens).is(400, "invalid_grant")
			equal(t, "in force", len(must.Get(r.store.SignIns().List(t.Context(), store.SignInFilter{}))), 0)
		})
	}
}

func TestAChangeOfConfigurationShutsAPersonOutAtOnce(t *testing.T) {
	r := newRig(t)
	tokens := r.withCompany()
	r.tenants["lab"].Groups = []string{"others"}
	r.calls(tokens, false)
	r.tenants["lab"].Groups = []string{"staff"}
	r.calls(tokens, true)
	r.settings.Provider.Issuer += "/another"
	r.Configure(r.settings)
	r.calls(tokens, false)
	r.refresh(tokens).is(400, "invalid_grant")
}

func TestWhileTheProviderIsAwayTokensWorkForTwelveHours(t *testing.T) {
	for name, fault := range map[string]func(*provider, bool){
		"down":         func(p *provider, on bool) { p.away = on },
		"wrong secret": func(p *provider, on bool) { p.refuses = map[bool]string{true: "invalid_client"}[on] },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			tokens := r.withCompany()
			r.provider.set(func() { fault(r.provider, true) })
			r.restart()
			r.pass(11*time.Hour + 30*time.Minute)
			tokens = r.refresh(tokens).is(200)
			r.calls(tokens, true)
			r.pass(30 * time.Minute)
			r.calls(tokens, false)
			r.refresh(tokens).is(503, "temporarily_unavailable")
			r.calls(r.withKey(), true)

			r.provider.set(func() { fault(r.provider, false) })
			r.pass(time.Minute)
			r.calls(r.refresh(tokens).is(200), true)
		})
	}
}

func TestWithNoWayToAskASignInLastsTwelveHours(t *testing.T) {
	for _, rotated := range []bool{false, true} {
		t.Run(fmt.Sprint("secret rotated ", rotated), func(t *testing.T) {
			r := newRig(t)
			if !rotated {
				r.provider.refreshToken = 0
			}
			tokens := r.withCompany()
			r.settings.Provider.ClientSecret = "the next"
			r.Configure(r.settings)
			r.pass(11*time.Hour + 30*time.Minute)
			tokens = r.refresh(tokens).is(200)
			r.pass(30 * time.Minute)
			r.calls(tokens, false)
			r.refresh(tokens).is(400, "invalid_grant")
		})
	}
}

func TestTenSessionsAfterANightAskTheProviderOnce(t *testing.T) {
	r := newRig(t)
	first := r.withCompany()
	sessions := [10]reply{first, first, first, first, first, first, first, first, first, first}
	for range 2 {
		r.pass(14 * time.Hour)
		before := r.provider.hits.Load()
		var all sync.WaitGroup
		for i := range sessions {
			all.Go(func() { sessions[i] = r.refresh(sessions[i]) })
		}
		all.Wait()
		for _, tokens := range sessions {
			r.calls(tokens.is(200), true)
		}
		equal(t, "requests to the provider", r.provider.hits.Load()-before, 1)
	}
	in := must.Get(r.store.SignIns().List(t.Context(), store.SignInFilter{Who: "Ada@example.com"}))[0]
	if len(in.Sealed) == 0 || strings.Contains(string(in.Sealed), "theirs") {
		t.Errorf("the provider's token is stored as %q", in.Sealed)
	}
}

func TestOutsideTokens(t *testing.T) {
	r := newRig(t)
	p := r.provider
	good := p.sign(p.key)
	refused := func(why, token, want string) {
		t.Helper()
		_, err := r.Authenticate(t.Context(), token)
		if e, ok := errors.AsType[*call.Error](err); !ok || e.Code != call.Unauthenticated || !strings.Contains(e.Message, want) {
			t.Errorf("%s: %v", why, err)
		}
	}
	caller := must.Get(r.Authenticate(t.Context(), good))
	equal(t, "who", fmt.Sprint(caller.Tenant.Name, caller.Subject, caller.TokenID), fmt.Sprint("lab", call.Subject{Sub: "ada", Issuer: p.URL}, "jwt"))

	parts, stranger := strings.Split(good, "."), newKey()
	stranger.KeyID = p.key.KeyID
	for why, token := range map[string]string{
		"another audience": p.sign(p.key, "aud", "https://other.example/v1/mcp"),
		"an ID token":      p.sign(p.key, "aud", "caphost"),
		"no audience":      p.sign(p.key, "aud", []string{}),
		"another issuer":   p.sign(p.key, "iss", "https://other.example"),
		"expired":          p.sign(p.key, "exp", r.now().Unix()-1),
		"no expiry":        p.sign(p.key, "exp", nil),
		"not yet":          p.sign(p.key, "nbf", r.now().Add(time.Hour).Unix()),
		"no subject":       p.sign(p.key, "sub", ""),
		"another key":      p.sign(stranger),
		"alg none":         base64.RawURLEncoding.EncodeToString([]byte(`{"alg":"none"}`)) + "." + parts[1] + ".",
		"a shared key":     p.sign(jose.JSONWebKey{Key: must.Get(p.key.Public().MarshalJSON()), KeyID: p.key.KeyID}),
		"edited":           parts[0] + "." + strings.Split(p.sign(p.key, "sub", "bob"), ".")[1] + "." + parts[2],
	} {
		refused(why, token, "not accepted")
	}
	refused("no tenant", p.sign(p.key, "groups", []string{"staff"}), "ask the help desk")
	refused("two tenants", p.sign(p.key, "groups", []string{"sales", "scientists"}), "several tenants")

	p.set(func() { p.away = true })
	r.pass(30 * time.Minute)
	if _, err := r.Discover(t.Context()); err == nil {
		t.Error("an absent provider goes unreported")
	}
	must.Get(r.Authenticate(t.Context(), good))

	p.set(func() { p.away, p.key = false, newKey() })
	r.pass(time.Minute)
	must.Get(r.Discover(t.Context()))
	refused("a withdrawn key", good, "not accepted")

	p.set(func() { p.key = newKey() })
	r.pass(10 * time.Second)
	good = p.sign(p.key)
	must.Get(r.Authenticate(t.Context(), good))

	r.settings.Provider.Audience = ""
	r.Configure(r.settings)
	if _, err := r.Authenticate(t.Context(), good); !errors.Is(err, access.ErrNoKey) {
		t.Errorf("without an audience: %v", err)
	}
}

func TestFloodsDoNotReachTheProvider(t *testing.T) {
	r := newRig(t)
	for range 300 {
		if _, err := r.Authenticate(t.Context(), r.provider.sign(newKey())); err == nil {
			t.Fatal("a stranger's token is let in")
		}
	}
	if hits := r.provider.hits.Load(); hits > 4 { // Metadata and keys, and once more on a very slow machine.
		t.Errorf("bad tokens made %d requests", hits)
	}
	r.provider.set(func() { r.provider.refuses = "invalid_grant" })
	before := r.provider.hits.Load()
	for range 200 {
		r.throughProvider()
	}
	equal(t, "made-up codes passed on", r.provider.hits.Load()-before, 60)
	equal(t, "rows", r.rows("oauth_sign_ins")+r.rows("outbox"), 0)
}

func TestAnOperatorsRoleFollowsTheirGroups(t *testing.T) {
	r := newRig(t)
	var token, next string
	var err error
	r.mux.HandleFunc(oauth.LeavePath, func(w http.ResponseWriter, request *http.Request) {
		must.Succeed(t, r.LeaveConsole(w, request, `/calls?q=a; "b"`))
	})
	r.mux.HandleFunc(oauth.ArrivePath, func(w http.ResponseWriter, request *http.Request) {
		token, next, err = r.ArriveAtConsole(w, request, 12*time.Hour)
	})
	is := func(want access.Role) {
		t.Helper()
		_, role, _ := r.Operator(t.Context(), token)
		equal(t, "role", role, want)
	}
	r.send(r.returning(r.send(site+oauth.LeavePath, "")), "")
	if refusal, _ := errors.AsType[oauth.Refusal](err); !strings.Contains(refusal.Advice, "Ask the help desk") {
		t.Errorf("without a role: %v", err)
	}
	r.provider.set(func() { r.provider.claims["groups"] = []string{"support", "platform", "scientists"} })
	r.send(r.returning(r.send(site+oauth.LeavePath, "")), "")
	equal(t, "next", next, `/calls?q=a; "b"`)
	is(access.Admin)
	if _, err := r.Authenticate(t.Context(), token); err == nil {
		t.Error("the console's token makes calls")
	}
	r.provider.set(func() { r.provider.claims["groups"] = []string{"support"} })
	r.pass(time.Hour)
	is(access.Viewer)
	r.provider.set(func() { r.provider.away = true })
	r.pass(time.Hour)
	is(access.Viewer)
	r.provider.set(func() { r.provider.away, r.provider.refuses = false, "invalid_grant" })
	r.pass(time.Minute)
	is("")
}
