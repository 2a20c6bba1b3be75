package console

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/caphost/caphost/host/internal/access"
	"github.com/caphost/caphost/host/internal/oauth"
)

const (
	signInLifetime = 12 * time.Hour
	// signInTimeout is how long a store that is unavailable holds up each page.
	signInTimeout = 1500 * time.Millisecond
)

type signInStore interface {
	// ID tells one installation from another.
	ID() string
	AddSignIn(ctx context.Context, token, key access.Hash, expires time.Time) error
	SignIn(ctx context.Context, token access.Hash) (key access.Hash, expires time.Time, err error)
	EndSignIn(ctx context.Context, token access.Hash) error
}

// signIns are kept in the store, so that they hold on every host and through
// a restart. Those seen here are remembered too, because the console is most
// needed when the store is unavailable.
type signIns struct {
	store signInStore
	mu    sync.Mutex
	seen  map[access.Hash]signIn
}

type signIn struct {
	key     access.Hash
	expires time.Time
}

func hash(token string) access.Hash { return sha256.Sum256([]byte(token)) }

func (s *signIns) begin(ctx context.Context, key access.Hash) (token string, err error) {
	token = rand.Text()
	begun := signIn{key, time.Now().Add(signInLifetime)}
	if err = s.store.AddSignIn(ctx, hash(token), key, begun.expires); err == nil {
		s.remember(token, begun)
	}
	return token, err
}

// find returns the key behind a token, or access.ErrNoKey.
func (s *signIns) find(ctx context.Context, token string) (access.Hash, error) {
	ctx, cancel := context.WithTimeout(ctx, signInTimeout)
	defer cancel()
	key, expires, err := s.store.SignIn(ctx, hash(token))
	switch {
	case err == nil:
		s.remember(token, signIn{key, expires})
	case errors.Is(err, access.ErrNoKey):
		s.remember(token, signIn{})
	default:
		s.mu.Lock()
		defer s.mu.Unlock()
		if seen := s.seen[hash(token)]; time.Now().Before(seen.expires) {
			return seen.key, nil
		}
	}
	return key, err
}

func (s *signIns) end(ctx context.Context, token string) error {
	s.remember(token, signIn{})
	return s.store.EndSignIn(ctx, hash(token))
}

// remember also forgets all that have expired, as the zero signIn has.
func (s *signIns) remember(token string, in signIn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.seen == nil {
		s.seen = map[access.Hash]signIn{}
	}
	s.seen[hash(token)] = in
	now := time.Now()
	maps.DeleteFunc(s.seen, func(_ access.Hash, in signIn) bool { return in.expires.Before(now) })
}

// cookie is named after the installation, since browsers share cookies between
// the ports of one machine. For the same reason it holds a token, not the key.
func (c *console) cookie(r *http.Request, token string, lifetime time.Duration) *http.Cookie {
	return &http.Cookie{
		Name: "caphost_" + c.Store.ID()[:8], Value: token, Path: "/", MaxAge: int(lifetime.Seconds()), HttpOnly: true,
		SameSite: http.SameSiteLaxMode, Secure: secure(r),
	}
}

// secure reports whether the browser uses TLS. A false claim only harms its maker.
func secure(r *http.Request) bool {
	return r.TLS != nil || r.Header.Get("X-Forwarded-Proto") == "https"
}

func (c *console) token(r *http.Request) string {
	if cookie, err := r.Cookie(c.cookie(r, "", 0).Name); err == nil {
		return cookie.Value
	}
	return ""
}

// signedIn returns who is behind a request's cookie, or access.ErrNoKey.
func (c *console) signedIn(r *http.Request) (*operator, error) {
	token := c.token(r)
	if token == "" {
		return nil, access.ErrNoKey
	}
	if oauth.IsConsoleToken(token) {
		in, role, err := c.OAuth.Operator(r.Context(), token)
		if err != nil {
			return nil, err
		}
		return &operator{in.ID, in.Person, role, in.Subject}, nil
	}
	hash, err := c.signIns.find(r.Context(), token)
	if err != nil {
		return nil, err
	}
	key, err := onlyAdmin(c.Keys.CheckHash(r.Context(), hash))
	if err != nil {
		return nil, err
	}
	return &operator{ID: key.ID, Name: key.Name, Role: key.Role}, nil
}

func onlyAdmin(key *access.Key, err error) (*access.Key, error) {
	if err == nil && !key.Admin {
		return nil, access.ErrNoKey
	}
	return key, err
}

func (c *console) signInForm(next, problem string) (view, error) {
	form := struct{ Next, Problem, Link, Provider string }{Next: next, Problem: problem}
	form.Link, form.Provider = c.OAuth.ConsoleLink()
	return view{Template: "signin", Title: "Sign in", Status: http.StatusUnauthorized, Data: form}, nil
}

// guard shows the sign-in form in place of a page, and returns there afterwards.
// It lets a page run only for a role that may use it.
func (c *console) guard(p page) page {
	return func(v *visit) (_ view, err error) {
		if v.admin, err = c.signedIn(v.Request); err == nil {
			err = v.permit()
		}
		switch {
		case err == nil:
			return p(v)
		case !errors.Is(err, access.ErrNoKey):
			return view{}, err
		}
		return c.signInForm(c.ended(v))
	}
}

// ended says where to go on after signing in, and what became of a visit that had no sign-in.
func (c *console) ended(v *visit) (next, problem string) {
	const (
		ended         = "Your sign-in has ended"
		notDownloaded = ended + ", so nothing was downloaded. Sign in, and download it again."
	)
	switch execution, _, isAttachment := strings.Cut(v.URL.EscapedPath(), "/attachments/"); {
	case v.URL.Path == "/sign-out": // a second time
		return "", ""
	case c.wasSent(v):
		return "", ended + ". That form had already been sent, and did nothing a second time."
	case v.Method != http.MethodGet:
		return "", ended + ", so nothing was changed."
	// A download would leave the form on the screen, so these lead to the page that has its link.
	case v.URL.Path == "/usage.csv":
		return "/usage?" + v.URL.RawQuery, notDownloaded
	case isAttachment:
		return execution, notDownloaded
	case c.token(v.Request) != "":
		return v.URL.RequestURI(), ended + "."
	}
	return v.URL.RequestURI(), ""
}

func (c *console) signIn(v *visit) (view, error) {
	next := localPath(v.PostForm.Get("next"))
	secret := strings.TrimSpace(v.PostForm.Get("key"))
	if mistake := access.Mistake(secret); mistake != "" {
		return c.signInForm(next, "That cannot be used: "+mistake+".")
	}
	key, err := onlyAdmin(c.Keys.Check(v.Context(), secret))
	if errors.Is(err, access.ErrNoKey) {
		return c.signInForm(next, "That is not an active admin key. A tenant's key does not open the console.")
	}
	if err != nil {
		return view{}, err
	}
	token, err := c.signIns.begin(v.Context(), key.Hash)
	if err != nil {
		return view{}, err
	}
	c.Log.Info("signed in", "key_id", key.ID, "from", v.RemoteAddr)
	http.SetCookie(v.w, c.cookie(v.Request, token, signInLifetime))
	return v.redirect(next)
}

// localPath returns target if a browser would stay on this site, and "/" if not.
func localPath(target string) string {
	if _, err := url.Parse(target); err != nil || !strings.HasPrefix(target, "/") || strings.HasPrefix(target, "//") || strings.Contains(target, `\`) {
		return "/"
	}
	return target
}

func (c *console) signOut(v *visit) (view, error) {
	http.SetCookie(v.w, c.cookie(v.Request, "", -time.Second))
	var err error
	if v.admin.Subject.Verified() {
		err = c.OAuth.Revoke(v.Context(), v.admin.ID, v.actor())
	} else {
		err = c.signIns.end(v.Context(), c.token(v.Request))
	}
	if err != nil {
		return view{}, err
	}
	return v.redirect("/")
}

// metrics takes an admin key as a bearer token, or else a sign-in.
func (c *console) metrics(w http.ResponseWriter, r *http.Request) {
	var err error
	secret, mistake := access.Bearer(r.Header.Get("Authorization"))
	if secret != "" {
		_, err = onlyAdmin(c.Keys.Check(r.Context(), secret))
	} else {
		_, err = c.signedIn(r)
	}
	switch {
	case err == nil:
		c.Metrics.ServeHTTP(w, r)
	case errors.Is(err, access.ErrNoKey):
		w.Header().Set("WWW-Authenticate", "Bearer")
		http.Error(w, `Send an admin key as "Authorization: Bearer zsk_…"; `+cmp.Or(mistake, `"caphost key create --admin" makes one`)+".", http.StatusUnauthorized)
	default:
		http.Error(w, "The key cannot be checked while the ledger is unavailable.", http.StatusServiceUnavailable)
	}
}
