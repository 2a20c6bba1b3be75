package console_test

import (
	"encoding/json"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/caphost/caphost/host/internal/access"
	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/harness"
	"github.com/caphost/caphost/host/internal/harness/must"
	"github.com/caphost/caphost/host/internal/status"
)

const secretSetting = "correct-horse-battery"

var (
	readRoutes  = []string{"/", "/providers", "/providers/first", "/calls", "/calls/req_0", "/usage", "/usage.csv", "/keys", "/try", "/try/default/exe_0", "/pending", "/pending/approvals/apr_0", "/pending/actions/exe_0", "/metrics", "/nowhere"}
	writeRoutes = []string{"/keys", "/keys/key_0/revoke", "/try", "/pending/approvals/apr_0", "/pending/actions/exe_0", "/sign-out"}
	tenantForm  = url.Values{"tenant": {"default"}, "capability": {"echo"}}
)

func keys(h *harness.Host) (all []access.Key) {
	if err := json.Unmarshal([]byte(h.Run("key", "list", "--json")), &all); err != nil {
		h.T.Fatal(err)
	}
	return all
}

func (o *operator) isOut(header ...string) {
	o.t.Helper()
	for _, path := range readRoutes {
		o.expect(http.StatusUnauthorized, path, nil, header...)
	}
	for _, path := range writeRoutes {
		o.expect(http.StatusUnauthorized, path, tenantForm, header...)
	}
}

func TestGuards(t *testing.T) {
	t.Parallel()
	config := adminBlock + harness.Everyone + `tenant "-a1" { allow = ["*"] }` +
		harness.Fixture("first", `env = { TOKEN = "`+secretSetting+`" }`, `settings { secret = "`+secretSetting+`" }`)
	h := harness.Start(t, config)
	admin := signedIn(t, h, " "+adminKey(h)+"\r\n")

	t.Run("OnlyAnAdminKeyOpensAnything", func(t *testing.T) {
		o, tenantKey := stranger(t, h), h.Client().Key
		o.isOut()
		o.expect(http.StatusUnauthorized, "/sign-in", url.Values{"key": {tenantKey}})
		o.expect(http.StatusUnauthorized, "/sign-in?key="+adminKey(h), url.Values{})
		o.isOut("Authorization", "Bearer "+tenantKey)
		harness.Client{Host: h, Key: adminKey(h)}.Expect(call.Unauthenticated, harness.HTTP, "echo", `{}`)
		if r := must.Get(harness.Client{Host: h, Key: adminKey(h)}.Do(http.MethodGet, "/metrics", "")); r.Status != http.StatusNotFound {
			t.Errorf("the clients' listener answers %d for /metrics", r.Status)
		}
		if mode := must.Get(os.Stat(filepath.Join(h.DataDir, "admin.key"))).Mode(); mode != 0o600 || len(keys(h)) != 2 || h.Journal("first") != nil {
			t.Errorf("admin.key has mode %v, the keys are %v, and the provider ran %v", mode, keys(h), h.Journal("first"))
		}
	})

	t.Run("CrossSiteFormsFail", func(t *testing.T) {
		before := len(keys(h))
		for _, path := range append([]string{"/sign-in"}, writeRoutes...) {
			admin.expect(http.StatusForbidden, path, tenantForm, "Sec-Fetch-Site", "cross-site")
			admin.expect(http.StatusForbidden, path, tenantForm, "Origin", "http://127.0.0.1:1")
		}
		if len(keys(h)) != before || h.Journal("first") != nil {
			t.Error("a refused form changed something")
		}
	})

	t.Run("SignInStaysOnThisSite", func(t *testing.T) {
		for next, want := range map[string]string{"/calls?tenant=default": "/calls?tenant=default", "//127.0.0.1:1": "/", `/\127.0.0.1:1`: "/", "http://127.0.0.1:1": "/", "/\t/127.0.0.1:1": "/", "/a/..//127.0.0.1:1": "/127.0.0.1:1"} {
			if p := stranger(t, h).send("/sign-in", url.Values{"key": {adminKey(h)}, "next": {next}}); p.path != want {
				t.Errorf("%q led to %q", next, p.path)
			}
		}
	})

	t.Run("RevokingOrSigningOutEndsASignIn", func(t *testing.T) {
		var made struct{ ID, Key string }
		if err := json.Unmarshal([]byte(h.Run("key", "create", "--admin", "--json")), &made); err != nil {
			t.Fatal(err)
		}
		leaving, staying := signedIn(t, h, made.Key), signedIn(t, h, made.Key)
		cookie := leaving.client.Jar.Cookies(must.Get(url.Parse(leaving.url)))[0].String()
		if strings.Contains(cookie, made.Key) {
			t.Error("the cookie holds the key")
		}
		stranger(t, h).expect(http.StatusOK, "/", nil, "Cookie", cookie)
		leaving.send("/sign-out", url.Values{})
		leaving.isOut("Cookie", cookie)
		staying.expect(http.StatusOK, "/", nil)
		h.Run("key", "revoke", made.ID)
		staying.shows("/", "Sign in to caphost")
		staying.isOut()
		staying.isOut("Authorization", "Bearer "+made.Key)
	})

	t.Run("BadInputSaysWhatIsWrong", func(t *testing.T) {
		before := len(keys(h))
		for _, c := range []struct {
			status     int
			path, form string
			want       string
		}{
			{400, "/keys", "tenant=nobody", "choose a tenant"},
			{400, "/keys", "name=x", "choose a tenant"},
			{400, "/keys", "tenant=default&days=-1", "from 1 to 3650 days"},
			{400, "/keys", "tenant=default&days=99999999999999", "from 1 to 3650 days"},
			{400, "/keys", "tenant=default&name=a%0Ab", "one line"},
			{400, "/keys", "name=" + strings.Repeat("x", 1<<20), "over 1 MiB"},
			{404, "/keys/%00/revoke", "q=", "no such key"},
			{409, "/try", "tenant=nobody&capability=echo", "No call was made"},
			{409, "/try", "tenant=default&capability=other", "No call was made"},
			{400, "/calls?since=yesterday", "", "must be a date"},
			{400, "/calls?status=fine", "", "must be succeeded"},
			{400, "/calls?a=%zz", "", "malformed"},
			{200, "/calls?tenant=%00%ff&before=x", "", "No calls match"},
			{404, "/calls?id=a/../b", "", "not an id"},
			{404, "/calls/req_000000000000000000000000", "", "no such call"},
			{200, "/calls?provider=first&capability=other", "", "No calls match"},
			{400, "/usage?month=13", "", "not a month"},
			{404, "/providers/nobody", "", "no such provider"},
			{200, "/?period=forever", "", "the last hour"},
		} {
			var form url.Values
			if c.form != "" {
				form = must.Get(url.ParseQuery(c.form))
			}
			if err := has(admin.expect(c.status, c.path, form).text(), c.want); err != nil {
				t.Errorf("%s: %v", c.path, err)
			}
		}
		if len(keys(h)) != before {
			t.Error("a refused form made a key")
		}
	})

	t.Run("AFormulaStaysText", func(t *testing.T) {
		h.NewClient("-a1").Expect("", harness.HTTP, "echo", `{}`)
		h.Settle()
		p := admin.expect(http.StatusOK, admin.send("/usage?tenant=-a1", nil).links("/usage.csv")[0], nil)
		if err := has(p.body+p.header.Get("Content-Disposition"), "\n'-a1,", ",echo,first,1,1,0,0,1\n", `--a1.csv"`); err != nil {
			t.Error(err)
		}
	})

	t.Run("NoPageShowsASecretOrRunsMarkup", func(t *testing.T) {
		const tag = "<blink>"
		client := h.Client()
		admin.expect(http.StatusCreated, "/keys", url.Values{"tenant": {"default"}, "name": {tag}})
		client.Expect(call.NotFound, harness.MCP202511, tag, `{}`)
		client.Expect(call.InvalidArgument, harness.HTTP, "echo", `{"provider":"`+tag+`"}`)
		client.Expect("", harness.HTTP, "echo", `{"do":"log","text":"`+tag+secretSetting+`"}`)
		client.Expect(call.ProviderFailed, harness.HTTP, "echo", `{"do":"fail"}`)
		if reload := h.Reconfigure(config + `tenant "` + tag + `" { quota = "` + secretSetting + `" }`); reload.Problem == "" {
			t.Fatal("the mistake was not noticed")
		}
		if err := os.WriteFile(h.StateFile("first", "unhealthy"), nil, 0o600); err != nil {
			t.Fatal(err)
		}
		h.Settle()
		pages := map[string]page{"a call": admin.expect(http.StatusOK, "/try?tenant=default&capability=echo", url.Values{"arg-millis": {tag}, "arg-provider": {tag}})}
		for queue := []string{"/"}; len(queue) > 0; queue = queue[1:] {
			if path := queue[0]; pages[path].status == 0 && !strings.Contains(path, "since=") && !strings.Contains(path, "month=") {
				pages[path] = admin.expect(http.StatusOK, path, nil)
				queue = append(queue, pages[path].links("/")...)
			}
		}
		for path, p := range pages {
			if strings.Contains(p.body, secretSetting) || strings.Contains(p.body, "zsk_") || strings.Contains(p.body, tag) {
				t.Errorf("%s shows a secret, or markup: %s", path, p.body)
			}
			if !strings.HasPrefix(p.header.Get("Content-Security-Policy"), "default-src 'none'") {
				t.Errorf("%s has no policy", path)
			}
		}
		for _, path := range []string{"/", "/keys", "/calls", "/providers/first", "a call"} {
			if err := has(pages[path].text(), tag); err != nil {
				t.Errorf("%s: %v", path, err)
			}
		}
		if err := has(pages["/providers/first"].text(), "a provider failed", "private words about"); err != nil {
			t.Error(err)
		}
		h.AwaitProvider("first", func(p status.Provider) bool { return !p.Available })
		admin.shows("/", "first is unhealthy:", "it was told to be unhealthy")
	})

	t.Run("ASignInOutlivesItsHost", func(t *testing.T) {
		key := adminKey(h)
		h.Write("plugins.hcl", config)
		h.Stop()
		h.Start()
		admin.url = h.Status().AdminURL
		if admin.expect(http.StatusOK, "/", nil); adminKey(h) != key {
			t.Error("the second start made another admin key")
		}
	})
}

func TestNoAdminBlockMeansNoListenerAndNoKey(t *testing.T) {
	t.Parallel()
	h := harness.Start(t, harness.Everyone)
	if all := keys(h); h.Status().AdminURL != "" || len(all) != 1 || strings.Contains(h.Greeting(), "console") {
		t.Errorf("the keys are %v, and the greeting is %s", all, h.Greeting())
	}
}
