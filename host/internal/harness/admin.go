package harness

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"html"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/caphost/caphost/host/internal/harness/must"
)

// Admin calls a host's admin API with one key. It is safe for concurrent use.
type Admin struct {
	Host     *Host
	URL, Key string
}

// Admin returns a client with the key in admin.key. It is good until the host's next start.
func (h *Host) Admin() Admin {
	return Admin{h, h.Status().AdminURL, strings.TrimSpace(h.read(filepath.Join(h.DataDir, "admin.key")))}
}

// Do is Client.Do for a path beneath /admin/v1.
func (a Admin) Do(method, path, body string, header ...string) (Response, error) {
	return send(method, a.URL+"/admin/v1"+path, a.Key, body, header)
}

// Expect sends a request that must be answered with the status.
func (a Admin) Expect(status int, method, path, body string, header ...string) Response {
	a.Host.T.Helper()
	r, err := a.Do(method, path, body, header...)
	if err != nil || r.Status != status {
		a.Host.T.Fatalf("%s %.100s %.200s: want %d, got %d %.600s (error: %v)", method, path, body, status, r.Status, r.Body, err)
	}
	return r
}

// NewClient returns a client with the key that a body of POST /keys asks for.
func (a Admin) NewClient(body string) Client {
	a.Host.T.Helper()
	made := a.Expect(http.StatusCreated, http.MethodPost, "/keys", body)
	return Client{a.Host, must.Decode[struct{ Data struct{ Secret string } }](a.Host.T, made.Body).Data.Secret}
}

var hiddenField = regexp.MustCompile(`type="hidden" name="(\w+)" value="([^"]*)"`)

// WithToken pastes the client's key into the consent page, and returns a client
// with the access token that this gives. The host must have an oauth block.
func (c Client) WithToken() Client {
	t, site := c.Host.T, c.Host.URL()
	t.Helper()
	const back = "http://127.0.0.1/back" // It is never followed.
	b := newBrowser(t)
	registered, _ := b.read(b.Post(site+"/oauth/register", "application/json", strings.NewReader(`{"client_name":"test","token_endpoint_auth_method":"none","redirect_uris":["`+back+`"]}`))) //nolint:bodyclose // read closes it.
	id, verifier := must.Decode[map[string]any](t, registered)["client_id"].(string), rand.Text()+rand.Text()
	challenge := sha256.Sum256([]byte(verifier))
	code := c.Consent(site + "/oauth/authorize?" + url.Values{
		"client_id": {id}, "redirect_uri": {back}, "response_type": {"code"}, "code_challenge_method": {"S256"}, "code_challenge": {base64.RawURLEncoding.EncodeToString(challenge[:])},
	}.Encode())
	tokens, _ := b.read(b.PostForm(site+"/oauth/token", url.Values{ //nolint:bodyclose // read closes it.
		"grant_type": {"authorization_code"}, "client_id": {id}, "redirect_uri": {back}, "code_verifier": {verifier}, "code": {code},
	}))
	return Client{c.Host, must.Decode[map[string]any](t, tokens)["access_token"].(string)}
}

// Consent opens an authorization request, pastes the client's key, and returns
// the code with which the browser would be sent back.
func (c Client) Consent(address string) string {
	c.Host.T.Helper()
	b := newBrowser(c.Host.T)
	page, _ := b.read(b.Get(address)) //nolint:bodyclose // read closes it.
	form := url.Values{"decision": {"key"}, "key": {c.Key}}
	for _, field := range hiddenField.FindAllStringSubmatch(page, -1) {
		form.Set(field[1], html.UnescapeString(field[2]))
	}
	_, header := b.read(b.PostForm(c.Host.URL()+"/oauth/authorize", form)) //nolint:bodyclose // read closes it.
	return must.Get(url.Parse(header.Get("Location"))).Query().Get("code")
}

// browser keeps cookies, and follows no redirect.
type browser struct {
	*http.Client
	t testing.TB
}

func newBrowser(t testing.TB) browser {
	return browser{&http.Client{Jar: must.Get(cookiejar.New(nil)), CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}, t}
}

func (b browser) read(r *http.Response, err error) (string, http.Header) {
	must.Succeed(b.t, err)
	defer func() { _ = r.Body.Close() }()
	text := string(must.Get(io.ReadAll(r.Body)))
	if r.StatusCode >= http.StatusBadRequest {
		b.t.Fatalf("%s answered %s: %.2000s", r.Request.URL.Path, r.Status, text)
	}
	return text, r.Header
}
