package oauth

import (
	"cmp"
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/go-jose/go-jose/v4"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/oauth2"

	"github.com/caphost/caphost/host/internal/call"
)

const (
	// providerTimeout is for all that one request asks of the provider.
	providerTimeout = 5 * time.Second
	// refetchAfter is the least time between two fetches of its keys, whatever tokens arrive.
	refetchAfter = 10 * time.Second
	// keepKeys is how long a key that it has withdrawn still counts.
	keepKeys = 15 * time.Minute
	maxReply = 1 << 20
	maxSub   = 255 // OpenID Connect's own limit
)

// algorithms has neither "none" nor any whose key is shared.
var algorithms = []jose.SignatureAlgorithm{jose.RS256, jose.RS384, jose.RS512, jose.PS256, jose.PS384, jose.PS512, jose.ES256, jose.ES384, jose.ES512, jose.EdDSA}

// Provider is the company's OpenID Connect provider. With no Issuer there is none.
type Provider struct {
	Issuer, ClientID, ClientSecret string
	// Audience, unless it is empty, lets in the provider's own JWTs for it.
	Audience    string
	GroupsClaim string
	// Scopes is nil for the usual ones that the provider lists.
	Scopes        []string
	PromptConsent bool
	// MaxUnchecked is how long a person is let in without the provider's word.
	MaxUnchecked time.Duration
	// Contact is whom people without access should ask.
	Contact string
}

// company speaks to the provider.
type company struct {
	Provider
	http *http.Client
	now  func() time.Time
	// seal is for the provider's refresh tokens. Its key is not in the ledger.
	seal  cipher.AEAD
	known atomic.Pointer[published]

	fetching sync.Mutex
	tried    time.Time
	problem  error
}

// published is the provider's metadata and keys.
type published struct {
	*oidc.Provider
	KeysURL     string   `json:"jwks_uri"`
	Scopes      []string `json:"scopes_supported"`
	AuthMethods []string `json:"token_endpoint_auth_methods_supported"`
	keys        []jose.JSONWebKey
	at          time.Time
}

func newCompany(p Provider, ledgerID string, now func() time.Time) *company {
	// None of these fails with a key of this size.
	key, _ := hkdf.Key(sha256.New, []byte(p.ClientSecret), []byte(ledgerID), "caphost refresh tokens", 32)
	block, _ := aes.NewCipher(key)
	seal, _ := cipher.NewGCMWithRandomNonce(block)
	return &company{Provider: p, now: now, seal: seal, http: &http.Client{Transport: bounded{}}}
}

// bounded limits the provider's replies, which the libraries read whole.
type bounded struct{}

func (bounded) RoundTrip(r *http.Request) (*http.Response, error) {
	response, err := http.DefaultTransport.RoundTrip(r)
	if err == nil {
		response.Body = http.MaxBytesReader(nil, response.Body, maxReply)
	}
	return response, err
}

func (c *company) timed(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(oidc.ClientContext(ctx, c.http), providerTimeout)
}

// issued reports whether a sign-in is from this provider. c may be nil.
func (c *company) issued(in *SignIn) bool { return c != nil && in.Issuer == c.Issuer }

func (c *company) contact() string { return cmp.Or(c.Contact, "whoever runs this host") }

// Discover keeps the provider's metadata and keys fresh, so that no call waits
// for them. It returns how long to pause before it is called again.
func (s *Server) Discover(ctx context.Context) (time.Duration, error) {
	c := s.current.Load().company
	if c == nil {
		return time.Second, nil
	}
	if known := c.known.Load(); known == nil || c.now().Sub(known.at) >= keepKeys {
		if err := c.refetch(ctx); err != nil {
			return refetchAfter, err
		}
	}
	return time.Second, nil
}

// published returns the last that was fetched, however old.
func (c *company) published(ctx context.Context) (*published, error) {
	if c.known.Load() == nil {
		if err := c.refetch(context.WithoutCancel(ctx)); err != nil {
			return nil, err
		}
	}
	return c.known.Load(), nil
}

// refetch gives the outcome of the last fetch, if that was only just made.
func (c *company) refetch(ctx context.Context) error {
	c.fetching.Lock()
	defer c.fetching.Unlock()
	if c.now().Sub(c.tried) >= refetchAfter {
		c.problem = brief(c.fetch(ctx))
		c.tried = c.now()
	}
	return c.problem
}

// brief cuts short an error that may quote a whole page.
func brief(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%.300s", strings.Join(strings.Fields(err.Error()), " "))
}

func (c *company) fetch(ctx context.Context) error {
	ctx, cancel := c.timed(ctx)
	defer cancel()
	provider, err := oidc.NewProvider(ctx, c.Issuer)
	if err != nil {
		return fmt.Errorf("reading the metadata of oidc.issuer: %w", err)
	}
	p := &published{at: c.now()}
	if err := provider.Claims(p); err != nil {
		return fmt.Errorf("reading the metadata of oidc.issuer: %w", err)
	}
	p.Provider = provider
	if p.keys, err = c.fetchKeys(ctx, p.KeysURL); err != nil {
		return fmt.Errorf("reading the keys of oidc.issuer: %w", err)
	}
	c.known.Store(p)
	return nil
}

// fetchKeys is here because oidc.RemoteKeySet fetches again for each bad
// signature, and never drops a key while tokens still use it.
func (c *company) fetchKeys(ctx context.Context, address string) (keys []jose.JSONWebKey, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, err
	}
	response, err := c.http.Do(request)
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return nil, errors.New(response.Status)
	}
	var set struct {
		Keys []jsontext.Value `json:"keys"`
	}
	err = readJSON(response.Body, &set)
	for _, text := range set.Keys {
		var key jose.JSONWebKey
		if key.UnmarshalJSON(text) == nil && key.IsPublic() && key.Use != "enc" { // One of a new kind must not hide the others.
			keys = append(keys, key)
		}
	}
	return keys, err
}

// VerifySignature implements oidc.KeySet.
func (c *company) VerifySignature(ctx context.Context, token string) ([]byte, error) {
	signed, err := jose.ParseSignedCompact(token, algorithms)
	if err != nil {
		return nil, err
	}
	id := signed.Signatures[0].Header.KeyID
	try := func() []byte {
		for _, key := range c.known.Load().keys {
			if id == "" || id == key.KeyID {
				if payload, err := signed.Verify(key); err == nil {
					return payload
				}
			}
		}
		return nil
	}
	payload := try()
	if payload == nil && c.refetch(context.WithoutCancel(ctx)) == nil {
		payload = try()
	}
	if payload == nil {
		return nil, errors.New("none of the provider's keys made it")
	}
	return payload, nil
}

// verify checks a JWT, and returns the person in it. published must have succeeded.
func (c *company) verify(ctx context.Context, token, audience string) (*oidc.IDToken, *SignIn, error) {
	config := &oidc.Config{ClientID: audience, Now: c.now}
	for _, algorithm := range algorithms {
		config.SupportedSigningAlgs = append(config.SupportedSigningAlgs, string(algorithm))
	}
	checked, err := oidc.NewVerifier(c.Issuer, c, config).Verify(ctx, token)
	if err != nil {
		return nil, nil, err
	}
	if !call.Printable(checked.Subject, maxSub) {
		return nil, nil, errors.New("its sub is missing, too long, or not printable")
	}
	in := &SignIn{Subject: call.Subject{Sub: checked.Subject, Issuer: c.Issuer}}
	return checked, in, c.describe(in, checked.Claims)
}

// claims has someone else's schema.
type claims map[string]jsontext.Value

// find takes a name as it is, since some are URLs, and otherwise as a path with dots.
func (c claims) find(name string) jsontext.Value {
	if value, ok := c[name]; ok {
		return value
	}
	var inner claims
	if first, rest, ok := strings.Cut(name, "."); ok && json.Unmarshal(c[first], &inner) == nil {
		return inner.find(rest)
	}
	return nil
}

// describe adds a name and groups. Groups stays nil if there is no such claim.
func (c *company) describe(in *SignIn, decode func(any) error) error {
	var all claims
	if err := decode(&all); err != nil {
		return err
	}
	for _, claim := range []string{"email", "preferred_username", "name"} {
		var name string
		if in.Person == "" && json.Unmarshal(all[claim], &name) == nil {
			in.Person = oneLine(name)
		}
	}
	var groups []string
	var only string
	if value := all.find(c.GroupsClaim); json.Unmarshal(value, &groups) == nil {
		slices.Sort(groups)
		in.Groups = groups
	} else if json.Unmarshal(value, &only) == nil {
		in.Groups = []string{only}
	}
	return nil
}

func (c *company) client(p *published, redirect string) *oauth2.Config {
	config := &oauth2.Config{ClientID: c.ClientID, ClientSecret: c.ClientSecret, Endpoint: p.Endpoint(), RedirectURL: redirect, Scopes: []string{oidc.ScopeOpenID}}
	// Left to itself, the library would send each refused request again in the other way.
	config.Endpoint.AuthStyle = oauth2.AuthStyleInHeader
	if slices.Contains(p.AuthMethods, "client_secret_post") && !slices.Contains(p.AuthMethods, "client_secret_basic") {
		config.Endpoint.AuthStyle = oauth2.AuthStyleInParams
	}
	scopes := c.Scopes
	if scopes == nil {
		scopes = slices.DeleteFunc([]string{"profile", "email", "groups", oidc.ScopeOfflineAccess}, func(s string) bool { return !slices.Contains(p.Scopes, s) })
	}
	config.Scopes = append(config.Scopes, slices.DeleteFunc(slices.Clone(scopes), func(s string) bool { return s == oidc.ScopeOpenID })...)
	return config
}
