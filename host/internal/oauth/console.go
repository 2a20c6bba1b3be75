package oauth

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/caphost/caphost/host/internal/access"
	"github.com/caphost/caphost/host/internal/call"
)

// The console's routes for the provider.
const (
	LeavePath  = "/sign-in/company"
	ArrivePath = "/sign-in/callback"
)

// ConsoleLink returns where a sign-in to the console begins and the provider's
// name, or nothing if no group has a role. The link is absolute, since the
// provider sends people back to that address and their cookie must be there.
func (s *Server) ConsoleLink() (link, provider string) {
	current := s.current.Load()
	if current.company == nil || len(current.Roles) == 0 {
		return "", ""
	}
	return current.ConsoleURL + LeavePath, destination(current.Provider.Issuer)
}

// LeaveConsole sends the browser to the provider, or returns a Refusal.
func (s *Server) LeaveConsole(w http.ResponseWriter, r *http.Request, next string) error {
	current := s.current.Load()
	if current.company == nil || len(current.Roles) == 0 {
		return Refusal{Status: http.StatusNotFound, Title: "The console takes only admin keys", Advice: "Signing in with the company needs an oidc block, and admin.roles."}
	}
	if next = url.QueryEscape(next); len(next) > maxRequest {
		next = ""
	}
	return s.leave(w, r, current, current.ConsoleURL+ArrivePath, next)
}

// ArriveAtConsole returns a token for the console's cookie, and the next that
// LeaveConsole was given. An error that is no Refusal is the store's.
func (s *Server) ArriveAtConsole(w http.ResponseWriter, r *http.Request, lifetime time.Duration) (token, next string, err error) {
	current := s.current.Load()
	in, next, err := s.arrive(w, r, current, current.ConsoleURL+ArrivePath)
	if err != nil {
		return "", "", err
	}
	if current.role(in) == "" {
		return "", "", current.company.notLetIn(in, "a role in the console")
	}
	in.Console, token = true, newSecret(consolePrefix)
	if _, err = s.begin(r.Context(), in, ticketPrefix); errors.Is(err, ErrTooMany) {
		return "", "", crowded
	} else if err != nil {
		return "", "", err
	}
	_, err = s.host.Store.Change(r.Context(), in.ID, func(in *SignIn) ([]Token, error) {
		in.RefreshedAt, in.ExpiresAt = in.CreatedAt, call.Time(time.Time(in.CreatedAt).Add(lifetime))
		return []Token{{hash(token), time.Time(in.ExpiresAt)}}, nil
	})
	next, _ = url.QueryUnescape(next) // It is as LeaveConsole escaped it.
	return token, next, err
}

// role returns the strongest that the person's groups have.
func (s *setup) role(in *SignIn) access.Role {
	for _, role := range slices.Backward(access.Roles) {
		if in.inAny(s.Roles[role]) {
			return role
		}
	}
	return ""
}

// IsConsoleToken tells ArriveAtConsole's tokens from others.
func IsConsoleToken(token string) bool { return is(consolePrefix, token) }

// Operator returns the sign-in behind a console's token, which must not be
// changed, and its role as the settings now are; or access.ErrNoKey.
func (s *Server) Operator(ctx context.Context, token string) (*SignIn, access.Role, error) {
	current := s.current.Load()
	if !IsConsoleToken(token) {
		return nil, "", access.ErrNoKey
	}
	b, err := s.bearer(ctx, token)
	if errors.Is(err, ErrNoSignIn) || err == nil && !current.company.issued(b.SignIn) {
		return nil, "", access.ErrNoKey
	} else if err != nil {
		return nil, "", err
	}
	c, in := current.company, b.SignIn
	// The provider is asked as often as a client would refresh.
	if c.now().Sub(time.Time(in.CheckedAt)) >= min(current.AccessLifetime, c.MaxUnchecked) && c.due(in) {
		fresh, err := s.recheck(ctx, c, in)
		if _, refused := errors.AsType[*failure](err); refused || errors.Is(err, ErrNoSignIn) {
			return nil, "", access.ErrNoKey
		}
		if err == nil { // If not, the store is away, which is when the console is most needed.
			in = fresh
			s.bearers.remember(hash(token), &bearer{SignIn: in, expires: b.expires})
		}
	}
	role := current.role(in)
	if role == "" || !c.now().Before(c.trustedUntil(in)) {
		return nil, "", access.ErrNoKey
	}
	return in, role, nil
}
