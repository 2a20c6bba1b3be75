package oauth

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"time"

	"golang.org/x/oauth2"

	"github.com/caphost/caphost/host/internal/access"
	"github.com/caphost/caphost/host/internal/call"
)

const (
	signInLifetime = 30 * 24 * time.Hour
	// grace is how long a refresh token still works after its first use, for
	// sessions that share it. Each gets a successor of its own.
	grace = time.Minute
)

var verifierForm = regexp.MustCompile(`^[A-Za-z0-9._~-]{43,128}$`)

type tokens struct {
	Access    string `json:"access_token"`
	Type      string `json:"token_type"`
	ExpiresIn int64  `json:"expires_in"`
	Refresh   string `json:"refresh_token"`
	Scope     string `json:"scope"`
}

// form reads a request to the token or revocation endpoint.
func form(r *http.Request) (url.Values, *failure) {
	if err := r.ParseForm(); err != nil || len(r.PostForm) == 0 || repeated(r.PostForm) {
		return nil, bad("invalid_request", "send a form (application/x-www-form-urlencoded) of at most 16 KiB, with each parameter once")
	}
	// Some libraries send the id this way even without a secret.
	if user, _, ok := r.BasicAuth(); ok && r.PostForm.Get("client_id") == "" {
		id, _ := url.QueryUnescape(user) // If it fails, the id is missing.
		r.PostForm.Set("client_id", id)
	}
	if r.PostForm.Get("client_id") == "" {
		return nil, bad("invalid_request", "client_id is missing")
	}
	return r.PostForm, nil
}

func (s *Server) token(w http.ResponseWriter, r *http.Request, current *setup) *failure {
	values, f := form(r)
	if f != nil {
		return f
	}
	if !current.ours(values["resource"]) {
		return current.otherResource()
	}
	ctx, cancel := context.WithTimeout(r.Context(), requestTimeout)
	defer cancel()
	var issued tokens
	var err error
	switch values.Get("grant_type") {
	case "authorization_code":
		issued, err = s.redeem(ctx, current, values)
	case "refresh_token":
		issued, err = s.refresh(ctx, current, values)
	default:
		return bad("unsupported_grant_type", "grant_type must be authorization_code or refresh_token")
	}
	if err != nil {
		return s.explain(err)
	}
	send(w, http.StatusOK, issued)
	return nil
}

// explain never answers invalid_grant for a fault of the store, since a client then drops its tokens.
func (s *Server) explain(err error) *failure {
	if f, ok := errors.AsType[*failure](err); ok {
		return f
	}
	if errors.Is(err, ErrNoSignIn) {
		return bad("invalid_grant", "this is wrong, expired, revoked, or for another client; sign in again")
	}
	s.storeFailed(err)
	f := unavailable("the host cannot reach its ledger; try again shortly")
	f.wait = time.Second
	return f
}

var errUsed = errors.New("its code was used twice")

func (s *Server) redeem(ctx context.Context, current *setup, values url.Values) (tokens, error) {
	code, verifier := values.Get("code"), values.Get("code_verifier")
	if !verifierForm.MatchString(verifier) {
		return tokens{}, bad("invalid_grant", "code_verifier is missing, or is not 43 to 128 letters, digits and -._~")
	}
	if !is(codePrefix, code) {
		return tokens{}, ErrNoSignIn
	}
	in, err := s.find(ctx, Lookup{Code: hash(code)})
	switch {
	case err != nil:
		return tokens{}, err
	case !in.live(s.host.Now()), in.ClientID != values.Get("client_id"):
		return tokens{}, ErrNoSignIn
	case oauth2.S256ChallengeFromVerifier(verifier) != in.Challenge:
		return tokens{}, bad("invalid_grant", "code_verifier does not match the code_challenge")
	case values.Has("redirect_uri") && values.Get("redirect_uri") != in.Redirect:
		return tokens{}, bad("invalid_grant", "redirect_uri differs from the one that the code was sent to")
	}
	family := refreshPrefix + random()
	issued, err := s.issue(ctx, current, in, family, func(in *SignIn, limit time.Time) ([]Token, error) {
		if !in.RefreshedAt.IsZero() {
			return nil, errUsed
		}
		in.Family, in.ExpiresAt = hash(family), call.Time(limit)
		return nil, nil
	})
	if errors.Is(err, errUsed) {
		err = s.end(ctx, in, err.Error()) // The first use may have been a thief's.
	}
	return issued, err
}

func (s *Server) refresh(ctx context.Context, current *setup, values url.Values) (tokens, error) {
	token := values.Get("refresh_token")
	if !is(refreshPrefix, token) {
		return tokens{}, ErrNoSignIn
	}
	family, now := token[:familyLength], s.host.Now()
	in, err := s.find(ctx, Lookup{Family: hash(family)})
	if err != nil {
		return tokens{}, err
	}
	if !in.live(now) || in.ClientID != values.Get("client_id") {
		return tokens{}, ErrNoSignIn
	}
	if wait := s.refreshes.Admit(in.ID, now, perMinute, time.Minute); wait > 0 {
		return tokens{}, tooOften(wait)
	}
	switch _, expires, err := s.host.Store.ByToken(ctx, hash(token)); {
	case errors.Is(err, ErrNoSignIn), err == nil && !now.Before(expires):
		// One of its two users may be a thief, and nothing tells which.
		return tokens{}, s.end(ctx, in, "a refresh token was used again after it had been replaced")
	case err != nil:
		return tokens{}, err
	}
	return s.issue(ctx, current, in, family, func(*SignIn, time.Time) ([]Token, error) {
		return []Token{{hash(token), s.host.Now().Add(grace)}}, nil
	})
}

// issue makes a pair of tokens, if the key or the person is still let in. use
// takes up the code or the old token, and is told how long the sign-in can last.
func (s *Server) issue(ctx context.Context, current *setup, in *SignIn, family string, use func(*SignIn, time.Time) ([]Token, error)) (tokens, error) {
	limit := time.Time(in.CreatedAt).Add(signInLifetime)
	if in.Verified() && current.company.issued(in) {
		var err error
		if in, err = s.recheck(ctx, current.company, in); err != nil {
			return tokens{}, err
		}
		if tenant := s.host.Tenant(in.Tenant); tenant != nil && !in.inAny(tenant.Groups) {
			return tokens{}, s.end(ctx, in, "the person is no longer in a group of the tenant")
		}
		if len(in.Sealed) == 0 {
			limit = earliest(limit, current.company.trustedUntil(in))
		}
	}
	_, key, err := s.principal(ctx, current, in)
	if errors.Is(err, access.ErrNoKey) {
		return tokens{}, ErrNoSignIn
	} else if err != nil {
		return tokens{}, err
	}
	now := s.host.Now()
	expires := now.Add(current.AccessLifetime)
	if key == nil {
		// The time counts from the question, which may be a little old, so that someone who is removed has no longer.
		if since := now.Sub(time.Time(in.CheckedAt)); since < askEvery {
			expires = expires.Add(-since)
		}
		expires = earliest(expires, current.company.trustedUntil(in))
	} else if !key.ExpiresAt.IsZero() {
		limit = earliest(limit, time.Time(key.ExpiresAt))
	}
	issued := tokens{Access: newSecret(accessPrefix), Type: "Bearer", Refresh: family + random(), Scope: scope}
	_, err = s.host.Store.Change(ctx, in.ID, func(in *SignIn) ([]Token, error) {
		used, err := use(in, limit)
		in.RefreshedAt, expires = call.Time(now), earliest(expires, time.Time(in.ExpiresAt))
		return append(used, Token{hash(issued.Access), expires}, Token{hash(issued.Refresh), time.Time(in.ExpiresAt)}), err
	})
	issued.ExpiresIn = max(int64(expires.Sub(now)/time.Second), 1) // Zero would mean for ever.
	return issued, err
}

func earliest(times ...time.Time) time.Time { return slices.MinFunc(times, time.Time.Compare) }

// revokeToken ends the sign-in that a token is from (RFC 7009). One that it does not know is no error.
func (s *Server) revokeToken(w http.ResponseWriter, r *http.Request, _ *setup) *failure {
	values, f := form(r)
	if f != nil {
		return f
	}
	ctx, cancel := context.WithTimeout(r.Context(), requestTimeout)
	defer cancel()
	in, err := (*SignIn)(nil), ErrNoSignIn
	switch token := values.Get("token"); {
	case is(refreshPrefix, token):
		in, err = s.find(ctx, Lookup{Family: hash(token[:familyLength])})
	case is(accessPrefix, token):
		var b *bearer
		if b, err = s.bearer(ctx, token); err == nil {
			in = b.SignIn
		}
	}
	if err == nil && !in.Revoked && in.ClientID == values.Get("client_id") {
		err = s.Revoke(ctx, in.ID, access.Actor{Transport: "http", KeyID: in.KeyID, Subject: in.Subject})
	}
	if err != nil && !errors.Is(err, ErrNoSignIn) {
		return s.explain(err)
	}
	send(w, http.StatusOK, struct{}{})
	return nil
}
