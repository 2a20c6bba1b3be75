package oauth

import (
	"bytes"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"html/template"
	"net/http"
	"strings"
	"time"
)

const (
	// requestTimeout is below the 10 s after which claude.ai gives up.
	requestTimeout = 9 * time.Second
	// policy has no form-action, which browsers also apply to each redirect after a form.
	policy = "default-src 'none'; style-src 'self'; img-src 'self'; frame-ancestors 'none'; base-uri 'none'"
)

//go:embed pages.html
var pagesText string

var pages = template.Must(template.New("").Parse(pagesText))

// Refusal is a page that only says what is wrong.
type Refusal struct {
	Status        int
	Title, Advice string

	// back tells the client, whose destination is backTo. It is a link, unless atOnce is set.
	back, backTo string
	atOnce       bool
}

func (r Refusal) Error() string { return r.Title }

var crowded = Refusal{Status: http.StatusTooManyRequests, Title: "There are too many sign-ins",
	Advice: fmt.Sprintf("A key or a person can have %d at a time. An operator can revoke some, which stop counting a day later.", MaxSignIns)}

// visit is one request for a page.
type visit struct {
	*http.Request
	w      http.ResponseWriter
	server *Server
	setup  *setup
}

// page serves a route for browsers. An error that is no Refusal is the store's.
func (s *Server) page(serve func(*visit) error) handler {
	return func(w http.ResponseWriter, r *http.Request, current *setup) {
		w.Header().Set("Content-Security-Policy", policy)
		w.Header().Set("Referrer-Policy", "same-origin")
		ctx, cancel := context.WithTimeout(r.Context(), requestTimeout)
		defer cancel()
		v := &visit{r.WithContext(ctx), w, s, current}
		err := serve(v)
		refusal, refused := errors.AsType[Refusal](err)
		switch {
		case err == nil:
			return
		case refusal.atOnce:
			_ = v.redirect(refusal.back)
			return
		case errors.Is(err, ErrTooMany):
			refusal = crowded
		case !refused:
			s.storeFailed(err)
			refusal = Refusal{Status: http.StatusServiceUnavailable, Title: "The ledger did not answer", Advice: "Nobody was signed in. Try again shortly."}
		}
		_ = v.render(refusal.Status, "refusal", struct {
			Refusal
			Back   template.URL
			BackTo string
		}{refusal, template.URL(refusal.back), refusal.backTo}) // Its scheme is one that usable accepts.
	}
}

func (v *visit) render(status int, name string, data any) error {
	var body bytes.Buffer
	if err := pages.ExecuteTemplate(&body, name, data); err != nil {
		return err
	}
	v.w.Header().Set("Content-Type", "text/html; charset=utf-8")
	v.w.WriteHeader(status)
	_, _ = body.WriteTo(v.w) // A browser that has gone cannot be told.
	return nil
}

func (v *visit) redirect(to string) error {
	v.w.Header().Set("Location", to)
	v.w.WriteHeader(http.StatusSeeOther)
	return nil
}

// cookieName has, over HTTPS, the prefix that keeps other hosts of a domain from setting it.
func cookieName(site, name string) string {
	if strings.HasPrefix(site, "https:") {
		return "__Host-caphost_" + name
	}
	return "caphost_" + name
}

func setCookie(w http.ResponseWriter, site, name, value string, lifetime time.Duration) {
	http.SetCookie(w, &http.Cookie{
		Name: cookieName(site, name), Value: value, Path: "/", MaxAge: int(lifetime.Seconds()),
		HttpOnly: true, SameSite: http.SameSiteLaxMode, Secure: strings.HasPrefix(site, "https:"),
	})
}

func cookie(r *http.Request, site, name string) string {
	if c, err := r.Cookie(cookieName(site, name)); err == nil {
		return c.Value
	}
	return ""
}
