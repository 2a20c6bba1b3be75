// Package identity tests who may see and do what, through the built binary:
// subjects, narrower keys, stored tenants and the admin API. Start at access_test.go.
package identity

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/json"
	"flag"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"

	"github.com/caphost/caphost/host/internal/harness"
	"github.com/caphost/caphost/host/internal/harness/must"
	"github.com/caphost/caphost/sdk/hosting/testenv"
)

func TestMain(m *testing.M) {
	_ = flag.Set("test.parallel", "4") // These tests mostly wait.
	os.Exit(m.Run())
}

const (
	get, put, post, remove = http.MethodGet, http.MethodPut, http.MethodPost, http.MethodDelete

	adminBlock = "\nadmin { listen = \"127.0.0.1:0\" }\n"
	audience   = "https://tools.example/v1/mcp"
)

// company stands for an identity provider, at which whoever login_hint names is already signed in.
type company struct {
	*httptest.Server
	key jose.JSONWebKey
}

func newCompany(t *testing.T) *company {
	c := &company{key: jose.JSONWebKey{Key: must.Get(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)), KeyID: "one"}}
	c.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var body any = map[string]string{"issuer": c.URL, "authorization_endpoint": c.URL + "/auth", "token_endpoint": c.URL + "/token", "jwks_uri": c.URL + "/keys"}
		switch r.URL.Path {
		case "/keys":
			body = jose.JSONWebKeySet{Keys: []jose.JSONWebKey{c.key.Public()}}
		case "/auth":
			code := c.sign("caphost", r.FormValue("login_hint"), r.FormValue("login_hint")+"s", r.FormValue("nonce"))
			http.Redirect(w, r, r.FormValue("redirect_uri")+"?"+url.Values{"code": {code}, "state": {r.FormValue("state")}}.Encode(), http.StatusFound)
			return
		case "/token":
			body = map[string]string{"access_token": "theirs", "token_type": "Bearer", "id_token": r.FormValue("code")}
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(body)
	}))
	t.Cleanup(c.Close)
	return c
}

func (c *company) sign(audience, sub, group, nonce string) string {
	claims := map[string]any{"iss": c.URL, "sub": sub, "aud": audience, "exp": time.Now().Add(time.Hour).Unix(), "groups": []string{group}, "nonce": nonce}
	signer := must.Get(jose.NewSigner(jose.SigningKey{Algorithm: jose.ES256, Key: c.key}, nil))
	return must.Get(must.Get(signer.Sign(must.Get(json.Marshal(claims)))).CompactSerialize())
}

// blocks turn on both ways of signing in, and give the group "staff" the tenant "default".
func (c *company) blocks() string {
	return fmt.Sprintf(`
oauth {}
oidc {
  issuer        = %q
  client_id     = "caphost"
  client_secret = "secret"
  audience      = %q
}
admin {
  listen = "127.0.0.1:0"
  roles  = { admin = ["admins"], approver = ["approvers"], viewer = ["viewers"] }
}
tenant "default" {
  allow         = ["*"]
  allow_actions = ["*"]
  replay_window = "1h"
  groups        = ["staff"]
}
`, c.URL, audience)
}

// person returns a client of someone on the staff, once the host has reached the provider.
func (c *company) person(h *harness.Host, sub string) harness.Client {
	client := harness.Client{Host: h, Key: c.sign(audience, sub, "staff", "")}
	awaitStatus(client, http.StatusOK)
	return client
}

// awaitStatus waits until GET /v1/me answers so.
func awaitStatus(c harness.Client, status int) {
	c.Host.T.Helper()
	testenv.Eventually(c.Host.T, func() error {
		if r, err := c.Do(get, "/v1/me", ""); err != nil || r.Status != status {
			return fmt.Errorf("want %d, got %d %s (error: %w)", status, r.Status, r.Body, err)
		}
		return nil
	})
}

func narrower(h *harness.Host, flags ...string) harness.Client {
	return harness.Client{Host: h, Key: strings.TrimSpace(h.Run(append([]string{"key", "create", "--tenant", "default"}, flags...)...))}
}

func data[T any](t *testing.T, r harness.Response) T {
	t.Helper()
	return must.Decode[struct{ Data T }](t, r.Body).Data
}

func items[T any](t *testing.T, a harness.Admin, path string) []T {
	t.Helper()
	return data[struct{ Items []T }](t, a.Expect(http.StatusOK, get, path, "")).Items
}

func same[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if g, w := fmt.Sprintf("%+v", got), fmt.Sprintf("%+v", want); g != w {
		t.Errorf("%s:\n got %s\nwant %s", what, g, w)
	}
}

func has[Text ~string | ~[]byte](t *testing.T, text Text, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(string(text), part) {
			t.Errorf("no %q in %.1500s", part, text)
		}
	}
}

func lacks[Text ~string | ~[]byte](t *testing.T, text Text, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if at := strings.Index(string(text), part); at >= 0 {
			t.Errorf("%q is in %.600q", part, text[max(at-300, 0):])
		}
	}
}
