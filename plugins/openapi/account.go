package openapi

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/net/http/httpguts"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/caphost/caphost/plugins/internal/connector"
	"github.com/caphost/caphost/sdk"
	"github.com/caphost/caphost/sdk/redact"
)

// maxAccounts bounds what is kept of credentials that have since been replaced.
const maxAccounts = 10_000

// accounts has an account for each set of credentials that calls have come with.
type accounts struct {
	settings *settings
	needs    []string

	mu    sync.Mutex
	known map[string]*account
}

// account is the settings with one tenant's credentials filled in.
type account struct {
	fixed   access
	secrets []string
	fault   error

	oauth2   *clientcredentials.Config // nil without
	fetching chan struct{}             // held by the one call that asks for a token
	token    atomic.Pointer[access]
}

// access is what a request carries to be let in, and what removes that from a reply.
type access struct {
	header   http.Header
	query    url.Values
	redactor *redact.Redactor
	renewAt  time.Time // zero if it has no end
}

func (a *accounts) of(ctx context.Context) *account {
	values, key := map[string]string{}, ""
	for _, name := range a.needs {
		values[name] = strings.TrimSpace(sdk.Credential(ctx, name).Reveal()) // A file's last line break is no part of a key.
		key += fmt.Sprintf("%q", values[name])
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.known[key] == nil {
		if a.known == nil || len(a.known) >= maxAccounts {
			a.known = map[string]*account{}
		}
		a.known[key] = newAccount(a.settings, values)
	}
	return a.known[key]
}

// random matches a value that may be a key although its name does not say so.
var random = regexp.MustCompile(`^(\w+ )?[\w.~+/=%:-]{16,}$`)

// secretsIn returns what is to be kept out of results. That is not every setting:
// to remove per_page's "1000" would change a result's numbers.
func secretsIn(name, value string) []string {
	secrets := redact.Find(name, value)
	if random.MatchString(value) && !strings.HasPrefix(value, "application/") {
		secrets = append(secrets, value)
	}
	if cookies, _ := http.ParseCookie(value); strings.EqualFold(name, "Cookie") {
		for _, cookie := range cookies {
			if len(cookie.Value) >= 8 { // as theme=dark is not
				secrets = append(secrets, cookie.Value)
			}
		}
	}
	return secrets
}

func newAccount(s *settings, credentials map[string]string) *account {
	a := &account{fixed: access{header: http.Header{}, query: url.Values{}}}
	for _, value := range credentials {
		a.secrets = append(a.secrets, value)
	}
	fill := func(text string) string {
		return strings.TrimSpace(connector.Fill(text, func(name string) string { return credentials[name] }))
	}
	secret := func(name string, text sdk.Secret) string {
		value := fill(text.Reveal())
		a.secrets = append(a.secrets, secretsIn(name, value)...)
		return value
	}
	for name, text := range s.Headers {
		if a.fixed.header.Set(name, secret(name, text)); !httpguts.ValidHeaderFieldValue(a.fixed.header.Get(name)) {
			a.fault = &sdk.Error{Message: "a credential for the header " + name + " has a line break or another control character; the operator must correct it", NotRun: true}
		}
	}
	for name, text := range s.Query {
		a.fixed.query.Set(name, secret(name, text))
	}
	if _, password, ok := (&http.Request{Header: a.fixed.header}).BasicAuth(); ok {
		a.secrets = append(a.secrets, password)
	}
	if o := s.OAuth2; o != nil {
		a.oauth2 = &clientcredentials.Config{TokenURL: o.TokenURL, ClientID: fill(o.ClientID), ClientSecret: secret("secret", o.ClientSecret), Scopes: o.Scopes}
		a.secrets = append(a.secrets, base64.StdEncoding.EncodeToString([]byte(url.QueryEscape(a.oauth2.ClientID)+":"+url.QueryEscape(a.oauth2.ClientSecret))))
		a.fetching = make(chan struct{}, 1)
	}
	a.fixed.redactor = redact.New(a.secrets...)
	return a
}

func (a *access) current() bool {
	return a != nil && (a.renewAt.IsZero() || time.Now().Before(a.renewAt))
}

// access fetches a token if one is due. Its error says that nothing was done.
func (a *account) access(ctx context.Context) (*access, error) {
	if a.fault != nil || a.oauth2 == nil {
		return &a.fixed, a.fault
	}
	if token := a.token.Load(); token.current() {
		return token, nil
	}
	select {
	case a.fetching <- struct{}{}:
		defer func() { <-a.fetching }()
	case <-ctx.Done():
		return nil, noToken(ctx, ctx.Err())
	}
	if token := a.token.Load(); token.current() {
		return token, nil
	}
	direct := &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	token, err := a.oauth2.Token(context.WithValue(ctx, oauth2.HTTPClient, direct))
	if err != nil {
		return nil, noToken(ctx, err)
	}
	next := &access{header: a.fixed.header.Clone(), query: a.fixed.query, redactor: redact.New(append(slices.Clip(a.secrets), token.AccessToken)...)}
	next.header.Set("Authorization", "Bearer "+token.AccessToken)
	if !token.Expiry.IsZero() {
		next.renewAt = token.Expiry.Add(-min(time.Minute, time.Until(token.Expiry)/2))
	}
	a.token.Store(next)
	return next, nil
}

// refused drops a token that the API no longer takes, so that the next call has a new one.
func (a *account) refused(used *access, status int) {
	if status == http.StatusUnauthorized {
		a.token.CompareAndSwap(used, nil)
	}
}

// oauthErrors are those of RFC 6749, section 5.2. Any other is the server's own words.
var oauthErrors = []string{"invalid_request", "invalid_client", "invalid_grant", "unauthorized_client", "unsupported_grant_type", "invalid_scope"}

// noToken leaves out the library's error, which quotes the reply.
func noToken(ctx context.Context, err error) error {
	e := &sdk.Error{Message: "the API's token endpoint could not be reached, or sent no token", NotRun: true}
	if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		why := fmt.Sprint("HTTP ", refusal.Response.StatusCode)
		if slices.Contains(oauthErrors, refusal.ErrorCode) {
			why += ", " + refusal.ErrorCode
		}
		e.Message = "the API's token endpoint gave no token (" + why + "); the operator should check this provider's oauth2 settings"
	} else if ctx.Err() != nil {
		e.Kind, e.Message = sdk.KindTimeout, "the API's token endpoint did not answer in time"
	}
	return e
}

// addTo puts the operator's headers over those of the request. Cookies add up.
func (a *access) addTo(header http.Header) {
	for name, values := range a.header {
		if sent := header.Get(name); name == "Cookie" && sent != "" {
			values = []string{values[0] + "; " + sent}
		}
		header[name] = values
	}
}

// idempotencyKey is a UUID of version 8, since some APIs take nothing but a UUID.
func idempotencyKey(call sdk.CallInfo) string {
	sum := sha256.Sum256([]byte(call.Tenant + "/" + call.InvocationID))
	sum[6], sum[8] = sum[6]&0x0f|0x80, sum[8]&0x3f|0x80
	return fmt.Sprintf("%x-%x-%x-%x-%x", sum[:4], sum[4:6], sum[6:8], sum[8:10], sum[10:16])
}
