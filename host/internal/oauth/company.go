package oauth

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"

	"github.com/caphost/caphost/host/internal/call"
)

const (
	// tripLifetime is how long a person has at the provider.
	tripLifetime = 15 * time.Minute
	// askEvery is the least time between two questions about one sign-in.
	askEvery = time.Minute
)

var errDeclined = Refusal{Status: http.StatusForbidden, Title: "The identity provider did not let you in", Advice: "You cancelled, or it does not allow you to use this host."}

// trip is a person's visit to the provider. It is kept in their browser, so it can end on any host.
type trip struct{ secret, redirect, cargo string }

func (t trip) value(purpose string) string {
	return derive(t.secret, purpose+" "+t.redirect+" "+t.cargo)
}

// tripCookie has a name for each trip, so that two tabs can each make one.
func tripCookie(state string) string { return fmt.Sprintf("trip_%.10s", state) }

// leave sends the browser to the provider. arrive gives cargo back, which must be fit for a cookie.
func (s *Server) leave(w http.ResponseWriter, r *http.Request, current *setup, redirect, cargo string) error {
	c := current.company
	p, err := c.published(r.Context())
	if err != nil {
		return Refusal{Status: http.StatusBadGateway, Title: "The identity provider cannot be reached", Advice: "Try again shortly, or ask " + c.contact() + ". The host's log says why."}
	}
	t, config := trip{random(), redirect, cargo}, c.client(p, redirect)
	options := []oauth2.AuthCodeOption{oidc.Nonce(t.value("nonce")), oauth2.S256ChallengeOption(t.value("verifier"))}
	if c.PromptConsent && slices.Contains(config.Scopes, oidc.ScopeOfflineAccess) {
		options = append(options, oauth2.ApprovalForce) // OpenID Connect gives no refresh token without it.
	}
	setCookie(w, redirect, tripCookie(t.value("state")), t.secret+"."+cargo, tripLifetime)
	http.Redirect(w, r, config.AuthCodeURL(t.value("state"), options...), http.StatusSeeOther)
	return nil
}

// arrive returns the person whom the provider has sent back. Its errors are
// refusals, and with errDeclined there is cargo too.
func (s *Server) arrive(w http.ResponseWriter, r *http.Request, current *setup, redirect string) (in *SignIn, cargo string, err error) {
	c, query, t := current.company, r.URL.Query(), trip{redirect: redirect}
	name := tripCookie(query.Get("state"))
	t.secret, t.cargo, _ = strings.Cut(cookie(r, redirect, name), ".")
	if c == nil || len(t.secret) != half || query.Get("state") != t.value("state") || query.Has("iss") && query.Get("iss") != c.Issuer {
		return nil, "", Refusal{Status: http.StatusBadRequest, Title: "That sign-in did not begin here",
			Advice: "It began in another browser, has been used, or took over 15 minutes. Start again."}
	}
	// Anyone can come this far with a made-up code, which the provider would then hear of.
	if s.admit(r, current, "arrive") > 0 {
		return nil, "", Refusal{Status: http.StatusTooManyRequests, Title: "There are too many sign-ins from your address", Advice: "Try again in a minute."}
	}
	setCookie(w, redirect, name, "", -time.Second)
	switch code := query.Get("error"); code {
	case "":
		in, err = c.exchange(r.Context(), t, query.Get("code"))
	case "access_denied":
		return nil, t.cargo, errDeclined
	default:
		err = fmt.Errorf("it answered %s: %s", call.Clean(code), oneLine(query.Get("error_description")))
	}
	if err != nil {
		s.host.Log.Warn("a sign-in failed at the identity provider", "error", brief(err))
		return nil, "", Refusal{Status: http.StatusBadGateway, Title: "The identity provider did not confirm who you are", Advice: "Start again, or ask " + c.contact() + ". The host's log says why."}
	}
	return in, t.cargo, nil
}

func (c *company) exchange(ctx context.Context, t trip, code string) (*SignIn, error) {
	p, err := c.published(ctx)
	if err != nil {
		return nil, err
	}
	ctx, cancel := c.timed(ctx)
	defer cancel()
	token, err := c.client(p, t.redirect).Exchange(ctx, code, oauth2.VerifierOption(t.value("verifier")))
	if err != nil {
		return nil, err
	}
	raw, _ := token.Extra("id_token").(string)
	checked, in, err := c.verify(ctx, raw, c.ClientID)
	if err != nil {
		return nil, err
	}
	if checked.Nonce != t.value("nonce") {
		return nil, errors.New("the ID token is from another sign-in")
	}
	if err := c.complete(ctx, p, token, in); err != nil {
		return nil, err
	}
	in.Person, in.Sealed = cmp.Or(in.Person, oneLine(in.Sub)), c.sealed(in, token)
	in.CheckedAt, in.AskedAt = call.Time(c.now()), call.Time(c.now())
	return in, nil
}

// complete asks for the groups if the ID token had none, as the standard allows.
func (c *company) complete(ctx context.Context, p *published, token *oauth2.Token, in *SignIn) error {
	if in.Groups != nil || p.UserInfoEndpoint() == "" {
		return nil
	}
	info, err := p.UserInfo(ctx, oauth2.StaticTokenSource(token))
	if err != nil {
		return fmt.Errorf("reading userinfo: %w", err)
	}
	if info.Subject != in.Sub {
		return errors.New("userinfo is about someone else")
	}
	return c.describe(in, info.Claims)
}

func (c *company) sealed(in *SignIn, token *oauth2.Token) []byte {
	if token.RefreshToken == "" {
		return nil
	}
	return c.seal.Seal(nil, nil, []byte(token.RefreshToken), []byte(in.Scope()))
}

func (c *company) notLetIn(in *SignIn, lacks string) Refusal {
	advice := fmt.Sprintf("You are signed in as %s, but none of your groups has %s. Ask %s.", in.Person, lacks, c.contact())
	if in.Groups == nil {
		advice += fmt.Sprintf(" The identity provider sent no claim named %q.", c.GroupsClaim)
	}
	return Refusal{Status: http.StatusForbidden, Title: "You have no access yet", Advice: advice}
}

// trustedUntil is when the provider's last word on a person runs out.
func (c *company) trustedUntil(in *SignIn) time.Time {
	return time.Time(in.CheckedAt).Add(c.MaxUnchecked)
}

var errAsked = errors.New("the provider has just been asked")

// recheck asks the provider whether a person is still there, and in which groups.
// One host asks while any others wait: a provider that rotates its refresh
// tokens would take a second use for theft.
func (s *Server) recheck(ctx context.Context, c *company, in *SignIn) (*SignIn, error) {
	// A token sealed under an earlier client_secret is as good as none.
	_, unusable := c.seal.Open(nil, nil, in.Sealed, []byte(in.Scope()))
	id, err := in.ID, error(nil)
	if unusable == nil && c.due(in) {
		in, err = s.host.Store.Change(ctx, id, func(in *SignIn) ([]Token, error) {
			if !c.due(in) {
				return nil, errAsked
			}
			in.AskedAt, in.Asking = call.Time(c.now()), true
			return nil, nil
		})
		if errors.Is(err, errAsked) {
			in, err = s.host.Store.Find(ctx, Lookup{ID: id})
		} else if err == nil {
			in, err = s.ask(ctx, c, in)
		}
	}
	for err == nil && !in.Revoked && in.Asking && c.now().Sub(time.Time(in.AskedAt)) < providerTimeout+time.Second {
		time.Sleep(50 * time.Millisecond)
		in, err = s.host.Store.Find(ctx, Lookup{ID: id})
	}
	switch {
	case err != nil:
		return nil, err
	case in.Revoked:
		return nil, ErrNoSignIn
	case c.now().Before(c.trustedUntil(in)):
		return in, nil
	case unusable != nil:
		return nil, ErrNoSignIn
	}
	return nil, unavailable("the identity provider cannot be reached to confirm who you are; try again shortly")
}

func (c *company) due(in *SignIn) bool { return c.now().Sub(time.Time(in.AskedAt)) >= askEvery }

// removals are the provider's errors that are about the person. Others may be
// the host's own fault, such as a wrong secret, and must not sign everyone out.
var removals = []string{"invalid_grant", "access_denied", "login_required", "consent_required", "interaction_required"}

// ask goes on if the client hangs up, or the provider's next refresh token would be lost.
func (s *Server) ask(ctx context.Context, c *company, in *SignIn) (*SignIn, error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), requestTimeout+providerTimeout)
	defer cancel()
	sealed, groups, problem := c.renew(ctx, in)
	if refused, ok := errors.AsType[*oauth2.RetrieveError](problem); ok && slices.Contains(removals, refused.ErrorCode) {
		return nil, s.end(ctx, in, "the identity provider no longer vouches for the person")
	}
	if problem != nil {
		s.host.Log.Warn("the identity provider could not be asked about a sign-in", "id", in.ID, "trusted_until", c.trustedUntil(in), "error", brief(problem))
	}
	return s.host.Store.Change(ctx, in.ID, func(in *SignIn) ([]Token, error) {
		if in.Sealed, in.Asking = sealed, false; problem == nil {
			in.Groups, in.CheckedAt = groups, in.AskedAt
		}
		return nil, nil
	})
}

// renew returns the refresh token to keep, even with an error.
func (c *company) renew(ctx context.Context, in *SignIn) (sealed []byte, groups []string, err error) {
	ctx, cancel := c.timed(ctx)
	defer cancel()
	p, err := c.published(ctx)
	if err != nil {
		return in.Sealed, nil, err
	}
	old, err := c.seal.Open(nil, nil, in.Sealed, []byte(in.Scope()))
	if err != nil {
		return in.Sealed, nil, err
	}
	token, err := c.client(p, "").TokenSource(ctx, &oauth2.Token{RefreshToken: string(old)}).Token()
	if err != nil {
		return in.Sealed, nil, err
	}
	sealed, now := c.sealed(in, token), &SignIn{Subject: in.Subject}
	if raw, _ := token.Extra("id_token").(string); raw != "" {
		if _, now, err = c.verify(ctx, raw, c.ClientID); err != nil {
			return sealed, nil, err
		}
		if now.Subject != in.Subject {
			return sealed, nil, errors.New("the new ID token is about someone else")
		}
	}
	err = c.complete(ctx, p, token, now)
	return sealed, now.Groups, err
}
