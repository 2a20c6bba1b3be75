package oauth_test

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/caphost/caphost/host/internal/harness/must"
	"github.com/caphost/caphost/host/internal/oauth"
)

func TestMetadataNamesTheURLThatWasTyped(t *testing.T) {
	r := newRig(t)
	for typed, want := range map[string]string{
		"/v1/mcp": "/v1/mcp", "/v1/mcp/": "/v1/mcp/", "/v1/mcp?tools=search": "/v1/mcp?tools=search", "/v1/me": "",
		`/v1/mcp?a="b"`: "/v1/mcp", "/v1/mcp?access_token=secret": "/v1/mcp",
	} {
		metadata := site + "/.well-known/oauth-protected-resource" + want
		equal(t, typed, r.Challenge(httptest.NewRequest(http.MethodPost, typed, nil)), `Bearer resource_metadata="`+metadata+`", scope="mcp"`)
		equal(t, typed, r.send(metadata, "").is(200).field("resource"), site+want)
		r.authorize("resource", site+want).is(200)
	}
	r.Configure(oauth.Settings{URL: site})
	equal(t, "when off", r.Challenge(httptest.NewRequest(http.MethodPost, "/v1/mcp", nil)), "Bearer")
}

// The addresses are from each vendor's documents or its users' reports. No request is sent to them.
func TestTheKnownClientsRegisterAndGetTheirCodes(t *testing.T) {
	r := newRig(t)
	_, key := r.key("lab", 0)
	for name, c := range map[string]struct{ registers, more, uses string }{
		"claude.ai":   {`https://claude.ai/api/mcp/auth_callback`, `"token_endpoint_auth_method":"client_secret_post","scope":"claudeai",`, ""},
		"Claude Code": {`http://localhost/callback http://127.0.0.1/callback`, "", `http://localhost:51234/callback http://127.0.0.1:4/callback`},
		"ChatGPT":     {`https://chatgpt.com/connector_platform_oauth_redirect https://chatgpt.com/connector/oauth/aB3`, `"token_endpoint_auth_method":"private_key_jwt",`, ""},
		"Cursor":      {`cursor://anysphere.cursor-mcp/oauth/callback https://www.cursor.com/agents/mcp/oauth/callback http://localhost:8787/callback`, "", ""},
		"VS Code": {`http://127.0.0.1:33418 https://vscode.dev/redirect`, `"grant_types":["authorization_code","refresh_token","urn:ietf:params:oauth:grant-type:device_code"],`,
			`http://127.0.0.1:33418/ http://127.0.0.1:40000/`},
	} {
		list := `["` + strings.ReplaceAll(c.registers, " ", `","`) + `"]`
		r.clientID = r.register(fmt.Sprintf("\ufeff{%s\"client_name\":%q,\r\n\"redirect_uris\":%s}", c.more, name, list)).is(201, list, `"token_endpoint_auth_method":"none"`).field("client_id")
		for to := range strings.FieldsSeq(c.registers + " " + c.uses) {
			sent := r.submit(r.authorize("redirect_uri", to).is(200, name).form("decision", "key", "key", " "+key+"\r\n")).is(303, to+"?").sent()
			equal(t, "iss and state", sent.Get("iss")+" "+sent.Get("state"), site+" a state&more")
			r.calls(r.redeem(sent.Get("code"), "redirect_uri", to).is(200), true)
		}
	}
}

func TestRegistrationsThatAreRefused(t *testing.T) {
	r := newRig(t)
	for _, to := range []string{
		"", "/callback", "http://app.example/", "http://localhost.example/", "javascript:alert(1)", "javascript://app.example/%0aalert(1)", "data:text/html,x", "file:///etc/passwd",
		"https://app.example@other.example/", "https://app.example/#part", "https://аpp.example/", "https://%D0%B0pp.example/", `https://other.example\.app.example/`, "https:///x", "https://app.example/a\nb",
	} {
		r.register(fmt.Sprintf(`{"redirect_uris":[%q]}`, to)).is(400, "invalid_redirect_uri")
		// Nor is an id that was made without registering any use.
		forged := "client_" + base64.RawURLEncoding.EncodeToString([]byte("x\nApp\n"+to))
		r.authorize("client_id", forged, "redirect_uri", to+"#").is(400)
		if !strings.Contains(to, "\n") {
			r.authorize("client_id", forged, "redirect_uri", to).is(400)
		}
	}
	long := `"https://app.example/` + strings.Repeat("a", 400) + `"`
	for _, metadata := range []string{`[]`, `{`, `{"redirect_uris":"https://app.example/"}`, `{"redirect_uris":[` + long + `,` + long + `,` + long + `]}`, strings.Repeat(" ", 20_000) + "{}"} {
		r.register(metadata).is(400, "invalid_client_metadata")
	}
}

func TestARedirectThatDiffersIsSentNothing(t *testing.T) {
	r := newRig(t)
	r.clientID = r.register(`{"redirect_uris":["` + redirect + `","http://127.0.0.1/callback"]}`).field("client_id")
	for _, to := range []string{
		"", redirect + "/", redirect + "?x=1", redirect + "/../other", "https://app.example:8443/callback", "https://APP.example/callback", "https://app.example.other.example/callback",
		"http://app.example/callback", "http://127.0.0.1:9/other", "http://127.0.0.1:9/callback?x=1", "http://localhost:9/callback", "http://127.0.0.1:9@other.example/callback",
	} {
		page := r.authorize("redirect_uri", to).is(400, "redirect_uri is not one")
		if page.Header().Get("Location") != "" || strings.Contains(page.Body.String(), "<a ") {
			t.Errorf("%q is linked to", to)
		}
	}
	_, key := r.key("lab", 0)
	r.redeem(r.codeFor(key), "redirect_uri", "http://127.0.0.1/callback").is(400, "invalid_grant", "redirect_uri differs")
}

func TestABadRequestIsToldToItsClientButRedirectsToNoSiteByItself(t *testing.T) {
	r := newRig(t)
	r.clientID = r.register(`{"redirect_uris":["` + redirect + `","http://127.0.0.1/callback"]}`).field("client_id")
	for _, c := range [][3]string{
		{"code_challenge", "", "invalid_request"}, {"code_challenge", "short", "invalid_request"}, {"code_challenge_method", "plain", "invalid_request"},
		{"code_challenge_method", "", "invalid_request"}, {"response_type", "token", "unsupported_response_type"},
		{"resource", "https://other.example/v1/mcp", "invalid_target"}, {"resource", site + ".other.example/v1/mcp", "invalid_target"},
	} {
		r.authorize(c[0], c[1]).is(400, `href="`+redirect+"?error="+c[2])
		sent := r.authorize(c[0], c[1], "redirect_uri", "http://127.0.0.1:9/callback").sent()
		equal(t, c[0], sent.Get("error")+" "+sent.Get("iss")+" "+sent.Get("state"), c[2]+" "+site+" a state&more")
	}
	r.authorize("client_id", "unknown").is(400, "not from this host")
	r.authorize("state", strings.Repeat("s", 4000)).is(400, "state is too long")
	r.send(site+"/oauth/authorize?redirect_uri=a&redirect_uri=b", "").is(400, "comes twice")
	equal(t, "denied", r.submit(r.authorize().form("decision", "deny")).sent().Get("error"), "access_denied")
}

func TestAForgedConsentFormSignsNobodyIn(t *testing.T) {
	r := newRig(t)
	_, key := r.key("lab", 0)
	other := r.register(`{"redirect_uris":["https://other.example/"]}`).field("client_id")
	theirs := r.authorize("client_id", other, "redirect_uri", "")
	r.jar = must.Get(cookiejar.New(nil))
	for _, decision := range []string{"key", "company"} {
		fields := []string{"decision", decision, "key", key}
		r.submit(theirs.form(fields...)).is(403) // first without a cookie, then with another
		page := r.authorize().is(200)
		r.submit(page.form(append(fields, "proof", "")...)).is(403)
		r.submit(page.form(append(fields, "request", "client_id="+other)...)).is(403)
		r.submit(page.form(fields...), "Sec-Fetch-Site", "same-site").is(403)
		r.submit(page.form(fields...), "Origin", "https://other.example").is(403)
		if cookie := page.Header().Get("Set-Cookie"); !strings.HasPrefix(cookie, "__Host-") || !strings.Contains(page.Header().Get("Content-Security-Policy"), "frame-ancestors 'none'") {
			t.Errorf("the page has the headers %v", page.Header())
		}
	}
	equal(t, "sign-ins", r.rows("oauth_sign_ins"), 0)
	equal(t, "requests to the provider", r.provider.hits.Load(), 0)
}

func TestOnlyATenantsActiveKeySignsIn(t *testing.T) {
	r := newRig(t)
	_, admin := r.key("", 0)
	_, orphan := r.key("removed", 0)
	_, expired := r.key("lab", time.Nanosecond)
	_, good := r.key("lab", 0)
	for key, want := range map[string]string{admin: "not an active key", orphan: "not an active key", expired: "not an active key", `"` + good + `"`: "has quotes"} {
		if page := r.submit(r.authorize().form("decision", "key", "key", key)).is(401, want); strings.Contains(page.Body.String(), key[5:20]) {
			t.Error("the page repeats the key")
		}
	}
	r.settings.Keys = false
	r.Configure(r.settings)
	equal(t, "with keys off", r.submit(r.authorize().form("decision", "key", "key", good)).sent().Get("error"), "access_denied")
}

func TestANameIsOneLineOfText(t *testing.T) {
	r := newRig(t)
	r.clientID = r.register(`{"client_name":"<b>A</b>\n\u202e\u0000B` + strings.Repeat("é", 300) + `","redirect_uris":["` + redirect + `"]}`).field("client_id")
	r.authorize().is(200, "&lt;b&gt;A&lt;/b&gt; B"+strings.Repeat("é", 90)+"</bdi>")
}

func TestAFloodOfRegistrationsStoresNothingAndPushesNobodyOut(t *testing.T) {
	r := newRig(t)
	statuses := map[int]int{}
	for range 1000 {
		statuses[r.register(`{"redirect_uris":["https://other.example/"]}`).Code]++
		r.authorize().is(200)
	}
	equal(t, "statuses", fmt.Sprint(statuses), "map[201:59 429:941]")
	equal(t, "rows", r.rows("oauth_sign_ins")+r.rows("oauth_tokens")+r.rows("outbox"), 0)
	r.pass(time.Minute)
	r.register(`{"redirect_uris":["https://other.example/"]}`).is(201)
	r.calls(r.withKey(), true)
}
