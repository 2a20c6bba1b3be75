package oauth_test

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"html"
	"iter"
	"maps"
	"net"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/fstest"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/hashicorp/go-hclog"
	"golang.org/x/oauth2"

	"github.com/caphost/caphost/host/internal/access"
	"github.com/caphost/caphost/host/internal/harness/must"
	"github.com/caphost/caphost/host/internal/oauth"
	"github.com/caphost/caphost/host/internal/store"
	"github.com/caphost/caphost/host/internal/store/sqlite"
)

const (
	site     = "https://tools.example"
	redirect = "https://app.example/callback"
	verifier = "a-verifier-of-forty-three-characters-or-more"
)

// rig is a server on a real store, with a clock that tests move. Requests reach
// it as function calls, and no redirect is followed. host/e2e/signin has real
// clients and a real provider; here are the cases that those cannot be made to produce.
type rig struct {
	*testing.T
	*oauth.Server
	settings oauth.Settings
	network  oauth.Network
	engine   store.Engine
	store    *store.Store
	keys     *access.Keyring
	tenants  map[string]*access.Tenant
	mux      *http.ServeMux
	jar      http.CookieJar
	ahead    atomic.Int64
	provider *provider
	clientID string
}

func newRig(t *testing.T) *rig {
	t.Parallel()
	r := &rig{T: t, mux: http.NewServeMux(), jar: must.Get(cookiejar.New(nil)), tenants: map[string]*access.Tenant{
		"lab": {Name: "lab", Groups: []string{"scientists"}}, "shop": {Name: "shop", Groups: []string{"sales"}},
	}}
	r.engine = must.Get(sqlite.Open(t.Context(), filepath.Join(t.TempDir(), sqlite.FileName)))
	r.store = must.Get(store.New(t.Context(), r.engine))
	t.Cleanup(func() { must.Succeed(t, r.store.Close()) })
	r.keys, r.provider = access.NewKeyring(r.store), newProvider(t, r.now)
	r.network = oauth.Network{
		Resolve: func(context.Context, string, string) ([]netip.Addr, error) { return nil, errors.New("no such host") },
		Dial:    func(context.Context, string, string) (net.Conn, error) { return nil, errors.New("nothing is dialled") },
	}
	r.settings = oauth.Settings{
		URL: site, ConsoleURL: site, Keys: true, Documents: true, AccessLifetime: time.Hour,
		Roles: map[access.Role][]string{access.Admin: {"platform"}, access.Viewer: {"support"}},
		Provider: oauth.Provider{
			Issuer: r.provider.URL, ClientID: "caphost", ClientSecret: "secret", Audience: site + "/v1/mcp",
			GroupsClaim: "groups", MaxUnchecked: 12 * time.Hour, Contact: "the help desk",
		},
	}
	r.restart()
	r.clientID = r.register(`{"client_name":"App","redirect_uris":["` + redirect + `"]}`).field("client_id")
	return r
}

// restart puts a new server on the same store.
func (r *rig) restart() {
	r.Server, r.mux = oauth.New(oauth.Host{
		Store: r.store.SignIns(), LedgerID: r.store.ID(), Keys: r.keys, Style: fstest.MapFS{}, Network: r.network, Now: r.now, Log: hclog.NewNullLogger(),
		Tenant:  func(name string) *access.Tenant { return r.tenants[name] },
		Tenants: func() iter.Seq[*access.Tenant] { return maps.Values(r.tenants) },
	}), http.NewServeMux()
	r.Configure(r.settings)
	r.Register(r.mux)
}

func (r *rig) now() time.Time       { return time.Now().Add(time.Duration(r.ahead.Load())) }
func (r *rig) pass(d time.Duration) { r.ahead.Add(int64(d)) }

func (r *rig) rows(table string) (n int64) {
	must.Succeed(r, r.engine.Query(r.Context(), store.Stmt{SQL: `SELECT COUNT(*) FROM ` + table}, func(row store.Row) error { return row.Scan(&n) }))
	return n
}

func (r *rig) key(tenant string, lifetime time.Duration) (access.Key, string) {
	key, secret, err := access.NewKey(tenant, "", lifetime)
	must.Succeed(r, errors.Join(err, r.store.AddKey(r.Context(), key, access.Actor{})))
	return key, secret
}

type reply struct {
	*httptest.ResponseRecorder
	t *testing.T
}

// send is a POST if it has a body.
func (r *rig) send(target, body string, header ...string) reply {
	request := httptest.NewRequest(http.MethodGet, target, strings.NewReader(body))
	if body != "" {
		request.Method = http.MethodPost
		request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	}
	for _, cookie := range r.jar.Cookies(request.URL) {
		request.AddCookie(cookie)
	}
	for i := 0; i < len(header); i += 2 {
		request.Header.Set(header[i], header[i+1])
	}
	w := httptest.NewRecorder()
	r.mux.ServeHTTP(w, request)
	r.jar.SetCookies(request.URL, w.Result().Cookies())
	return reply{w, r.T}
}

func (p reply) is(status int, parts ...string) reply {
	p.t.Helper()
	text := p.Header().Get("Location") + " " + p.Body.String()
	for _, part := range append(parts, "") {
		if p.Code != status || !strings.Contains(text, part) {
			p.t.Fatalf("want %d with %q, got %d %s", status, part, p.Code, text)
		}
	}
	return p
}

func (p reply) field(name string) string {
	p.t.Helper()
	return fmt.Sprint(must.Decode[map[string]any](p.t, p.Body.Bytes())[name])
}

// sent returns the query of a redirect.
func (p reply) sent() url.Values {
	p.t.Helper()
	return must.Get(url.Parse(p.is(http.StatusSeeOther).Header().Get("Location"))).Query()
}

var hidden = regexp.MustCompile(`type="hidden" name="(\w+)" value="([^"]*)"`)

// form returns a page's hidden fields, with pairs of name and value.
func (p reply) form(pairs ...string) string {
	values := url.Values{}
	for _, match := range hidden.FindAllStringSubmatch(p.Body.String(), -1) {
		values.Set(match[1], html.UnescapeString(match[2]))
	}
	return with(values, pairs)
}

// with removes those whose value is empty.
func with(values url.Values, pairs []string) string {
	for i := 0; i < len(pairs); i += 2 {
		if values.Set(pairs[i], pairs[i+1]); pairs[i+1] == "" {
			values.Del(pairs[i])
		}
	}
	return values.Encode()
}

func (r *rig) register(metadata string) reply { return r.send(site+"/oauth/register", metadata) }

func (r *rig) authorize(pairs ...string) reply {
	return r.send(site+"/oauth/authorize?"+with(url.Values{
		"response_type": {"code"}, "client_id": {r.clientID}, "redirect_uri": {redirect}, "state": {"a state&more"}, "resource": {site + "/v1/mcp"},
		"code_challenge": {oauth2.S256ChallengeFromVerifier(verifier)}, "code_challenge_method": {"S256"},
	}, pairs), "")
}

func (r *rig) submit(form string, header ...string) reply {
	return r.send(site+"/oauth/authorize", form, header...)
}

func (r *rig) codeFor(key string) string {
	r.Helper()
	return r.submit(r.authorize().form("decision", "key", "key", key)).sent().Get("code")
}

func (r *rig) redeem(code string, pairs ...string) reply {
	return r.send(site+"/oauth/token", with(url.Values{
		"grant_type": {"authorization_code"}, "code": {code}, "client_id": {r.clientID}, "redirect_uri": {redirect}, "code_verifier": {verifier},
	}, pairs))
}

func (r *rig) refresh(from reply, pairs ...string) reply {
	return r.send(site+"/oauth/token", with(url.Values{"grant_type": {"refresh_token"}, "refresh_token": {from.field("refresh_token")}, "client_id": {r.clientID}}, pairs))
}

func (r *rig) withKey() reply {
	r.Helper()
	_, secret := r.key("lab", 0)
	return r.redeem(r.codeFor(secret)).is(http.StatusOK)
}

// returning is where the provider would send the browser back to.
func (r *rig) returning(leaving reply) string {
	r.Helper()
	asked := leaving.sent()
	return asked.Get("redirect_uri") + "?" + url.Values{"state": {asked.Get("state")}, "code": {asked.Get("nonce")}}.Encode()
}

func (r *rig) throughProvider() reply {
	r.Helper()
	return r.send(r.returning(r.submit(r.authorize().form("decision", "company"))), "")
}

func (r *rig) withCompany() reply {
	r.Helper()
	return r.redeem(r.throughProvider().sent().Get("code")).is(http.StatusOK)
}

// calls checks whether the access token in a reply is let in.
func (r *rig) calls(tokens reply, want bool) access.Principal {
	r.Helper()
	caller, err := r.Authenticate(r.Context(), tokens.field("access_token"))
	if (err == nil) != want {
		r.Fatalf("the token is let in: want %t, got the error %v", want, err)
	}
	return caller
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

// provider is an identity provider with one person, which rotates its refresh
// tokens. Its code is the nonce that it then puts in the ID token.
type provider struct {
	*httptest.Server
	now  func() time.Time
	hits atomic.Int64

	sync.Mutex
	key              jose.JSONWebKey
	claims, userinfo map[string]any
	refreshToken     int    // the good one, or 0 if it gives none
	refuses          string // an error for the token endpoint
	away             bool
}

func newKey() jose.JSONWebKey {
	return jose.JSONWebKey{Key: must.Get(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)), KeyID: rand.Text()}
}

func newProvider(t *testing.T, now func() time.Time) *provider {
	p := &provider{now: now, key: newKey(), refreshToken: 1, userinfo: map[string]any{"sub": "ada"},
		claims: map[string]any{"email": "ada@example.com", "groups": []string{"staff", "scientists"}}}
	p.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		p.hits.Add(1)
		p.Lock()
		defer p.Unlock()
		w.Header().Set("Content-Type", "application/json")
		var body any
		switch old := r.FormValue("refresh_token"); {
		case p.away:
			w.WriteHeader(http.StatusServiceUnavailable)
		case r.URL.Path == "/keys":
			body = map[string]any{"keys": []any{map[string]string{"kty": "of a new kind"}, p.key.Public()}}
		case r.URL.Path == "/userinfo":
			body = p.userinfo
		case r.URL.Path != "/token":
			body = map[string]string{"issuer": p.URL, "authorization_endpoint": p.URL + "/auth", "token_endpoint": p.URL + "/token",
				"jwks_uri": p.URL + "/keys", "userinfo_endpoint": p.URL + "/userinfo"}
		case old != "" && old != fmt.Sprint("theirs-", p.refreshToken):
			p.refuses = "invalid_grant"
			fallthrough
		case p.refuses != "":
			w.WriteHeader(http.StatusBadRequest)
			body = map[string]string{"error": p.refuses}
		default:
			tokens := map[string]string{"access_token": "theirs", "token_type": "Bearer", "id_token": p.sign(p.key, "aud", "caphost", "nonce", r.FormValue("code"))}
			if body = tokens; p.refreshToken > 0 {
				p.refreshToken++
				tokens["refresh_token"] = fmt.Sprint("theirs-", p.refreshToken)
			}
		}
		_ = json.NewEncoder(w).Encode(body)
	}))
	t.Cleanup(p.Close)
	return p
}

func (p *provider) set(change func()) {
	p.Lock()
	defer p.Unlock()
	change()
}

// sign makes a good access token, but for pairs of claim and value.
func (p *provider) sign(key jose.JSONWebKey, pairs ...any) string {
	claims := map[string]any{"iss": p.URL, "sub": "ada", "aud": site + "/v1/mcp", "exp": p.now().Add(time.Hour).Unix()}
	for i := 0; i < len(pairs); i += 2 {
		claims[pairs[i].(string)] = pairs[i+1]
	}
	for name, value := range p.claims {
		if _, given := claims[name]; !given || claims["aud"] == "caphost" {
			claims[name] = value
		}
	}
	algorithm := jose.ES256
	if _, shared := key.Key.([]byte); shared {
		algorithm = jose.HS256
	}
	signer := must.Get(jose.NewSigner(jose.SigningKey{Algorithm: algorithm, Key: key}, nil))
	return must.Get(must.Get(signer.Sign(must.Get(json.Marshal(claims)))).CompactSerialize())
}
