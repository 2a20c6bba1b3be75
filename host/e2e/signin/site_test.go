// Package signin_test signs in to the built host: with the official clients,
// in a real browser, and against a real identity provider on loopback.
package signin_test

import (
	"bufio"
	"fmt"
	"html"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/caphost/caphost/host/internal/harness"
	"github.com/caphost/caphost/host/internal/harness/must"
	"github.com/caphost/caphost/sdk/hosting/testenv"
)

// script is a Node program that is running.
type script struct {
	t     *testing.T
	cmd   *exec.Cmd
	lines *bufio.Scanner
	said  strings.Builder
}

func startScript(t *testing.T, args ...string) *script {
	t.Helper()
	s := &script{t: t, cmd: harness.NodeCommand(t, args...)}
	s.lines = bufio.NewScanner(must.Get(s.cmd.StdoutPipe()))
	s.cmd.Stderr = s.cmd.Stdout
	must.Succeed(t, s.cmd.Start())
	t.Cleanup(func() { _ = s.cmd.Wait() })
	return s
}

// says waits for a line that matches, and returns the pattern's group.
func (s *script) says(pattern string) string {
	s.t.Helper()
	for s.lines.Scan() {
		fmt.Fprintln(&s.said, s.lines.Text())
		if match := regexp.MustCompile(pattern).FindStringSubmatch(s.lines.Text()); match != nil {
			return match[1]
		}
	}
	s.t.Fatalf("it ended without saying %s:\n%s", pattern, &s.said)
	return ""
}

// front is a proxy, which gives hosts one address that is known before they start.
type front struct {
	URL    string
	behind atomic.Pointer[url.URL]
}

func newFront(t *testing.T) *front {
	f := &front{}
	server := httptest.NewServer(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(f.behind.Load())
		r.Out.Host = r.In.Host
	}})
	t.Cleanup(server.Close)
	f.URL = server.URL
	return f
}

func (f *front) to(address string) { f.behind.Store(must.Get(url.Parse(address))) }

// company is npm's oidc-provider, and the configuration of hosts that use it.
type company struct {
	issuer         string
	tools, console *front
	config         string
}

func newCompany(t *testing.T) *company {
	c := &company{tools: newFront(t), console: newFront(t)}
	provider := startScript(t, "provider.js", c.tools.URL+"/oauth/callback", c.console.URL+"/sign-in/callback")
	c.issuer = provider.says(`^issuer (.*)`)
	c.config = harness.Fixture("first") + harness.Everyone + fmt.Sprintf(`
		server { public_url = %[1]q }
		oauth {}
		oidc {
			issuer        = %[3]q
			client_id     = "caphost"
			client_secret = "the secret+/="
			audience      = "%[1]s/v1/mcp"
			contact       = "it@example.com"
		}
		admin {
			listen     = "127.0.0.1:0"
			public_url = %[2]q
			roles      = { admin = ["platform"], approver = ["finance"], viewer = ["support"] }
		}
		tenant "research" {
			allow         = ["*"]
			allow_actions = ["*"]
			groups        = ["scientists"]
		}
		tenant "shop" { groups = ["sales"] }
	`, c.tools.URL, c.console.URL, c.issuer)
	return c
}

func (c *company) to(h *harness.Host) {
	c.tools.to(h.URL())
	c.console.to(h.Status().AdminURL)
}

// visitor is a browser without the weight. It follows redirects, but for those to the client.
type visitor struct {
	t *testing.T
	http.Client
}

// redirect is never visited.
const redirect = "com.example.app://callback"

func newVisitor(t *testing.T) *visitor {
	return &visitor{t, http.Client{Jar: must.Get(cookiejar.New(nil)), CheckRedirect: func(r *http.Request, _ []*http.Request) error {
		if r.URL.Scheme != "http" {
			return http.ErrUseLastResponse
		}
		return nil
	}}}
}

type page struct {
	*http.Response
	v    *visitor
	text string
}

// send is a POST if it has a body.
func (v *visitor) send(address, body string, header ...string) page {
	request := must.Get(http.NewRequest(http.MethodGet, address, strings.NewReader(body)))
	if body != "" {
		request.Method = http.MethodPost
		request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	}
	for i := 0; i < len(header); i += 2 {
		request.Header.Set(header[i], header[i+1])
	}
	response := must.Get(v.Do(request)) //nolint:bodyclose // The next line closes it.
	defer func() { _ = response.Body.Close() }()
	return page{response, v, string(must.Get(io.ReadAll(response.Body)))}
}

func (p page) is(status int, parts ...string) page {
	p.v.t.Helper()
	for _, part := range append(parts, "") {
		if p.StatusCode != status || !strings.Contains(p.text, part) {
			p.v.t.Fatalf("%s: want %d with %q, got %d %.3000s", p.Request.URL.Path, status, part, p.StatusCode, p.text)
		}
	}
	return p
}

func (p page) field(name string) string {
	p.v.t.Helper()
	return fmt.Sprint(must.Decode[map[string]any](p.v.t, p.text)[name])
}

var (
	hidden = regexp.MustCompile(`type="hidden" name="(\w+)" value="([^"]*)"`)
	action = regexp.MustCompile(`action="([^"]*)"`)
)

// submit sends the page's form, with pairs of name and value.
func (p page) submit(pairs ...string) page {
	p.v.t.Helper()
	values := url.Values{}
	for _, match := range hidden.FindAllStringSubmatch(p.is(http.StatusOK).text, -1) {
		values.Set(match[1], html.UnescapeString(match[2]))
	}
	for i := 0; i < len(pairs); i += 2 {
		values.Set(pairs[i], pairs[i+1])
	}
	return p.v.send(must.Get(p.Request.URL.Parse(action.FindStringSubmatch(p.text)[1])).String(), values.Encode())
}

// logIn passes the provider's two pages.
func (p page) logIn(who string) page {
	p.v.t.Helper()
	return p.submit("login", who, "password", "any").submit()
}

// app is a client that takes one step at a time.
type app struct {
	*visitor
	site, id string
}

// These two are the example in RFC 7636.
const verifier, challenge = "dBjftJeZ4CVP-mB92K27uhbUJU1p1r_wW1gFWFOEjXk", "E9Melhoa2OwvFrEMTJguCHaoeK1t8URWbuGJSstw-cM"

func newApp(t *testing.T, site, name, redirect string) *app {
	t.Helper()
	v := newVisitor(t)
	return &app{v, site, v.send(site+"/oauth/register", fmt.Sprintf(`{"client_name":%q,"redirect_uris":[%q]}`, name, redirect)).is(201).field("client_id")}
}

func (a *app) link() string {
	return a.site + "/oauth/authorize?" + url.Values{"response_type": {"code"}, "client_id": {a.id}, "code_challenge": {challenge}, "code_challenge_method": {"S256"}}.Encode()
}

func (a *app) consent() page { return a.send(a.link(), "") }

func (a *app) redeem(allowed page) page {
	a.t.Helper()
	code := must.Get(allowed.is(http.StatusSeeOther).Location()).Query().Get("code")
	return a.send(a.site+"/oauth/token", url.Values{"grant_type": {"authorization_code"}, "client_id": {a.id}, "code": {code}, "code_verifier": {verifier}}.Encode()).is(200)
}

func (a *app) withKey(key string) page {
	a.t.Helper()
	return a.redeem(a.consent().submit("decision", "key", "key", key))
}

func (a *app) refresh(site string, tokens page) page {
	return a.send(site+"/oauth/token", url.Values{"grant_type": {"refresh_token"}, "client_id": {a.id}, "refresh_token": {tokens.field("refresh_token")}}.Encode())
}

func bearer(h *harness.Host, tokens page) harness.Client {
	h.T.Helper()
	return harness.Client{Host: h, Key: tokens.is(200).field("access_token")}
}

func awaitRefusal(c harness.Client) {
	c.Host.T.Helper()
	testenv.Eventually(c.Host.T, func() error {
		if r, err := c.Do(http.MethodGet, "/v1/me", ""); err != nil || r.Status != http.StatusUnauthorized {
			return fmt.Errorf("the token gets %d (error: %w)", r.Status, err)
		}
		return nil
	})
}

// listed is a line of "caphost sign-in list --json".
type listed struct {
	ID, Tenant, Person string
	ClientName         string `json:"client_name"`
}

func list(h *harness.Host, flags ...string) []listed {
	return must.Decode[[]listed](h.T, h.Run(append([]string{"sign-in", "list", "--json"}, flags...)...))
}

func adminKey(h *harness.Host) string {
	return strings.TrimSpace(string(must.Get(os.ReadFile(filepath.Join(h.DataDir, "admin.key")))))
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}
