package oauth

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/caphost/caphost/host/internal/access"
	"github.com/caphost/caphost/host/internal/call"
)

// maxRequest is what a cookie can hold beside its name and secret.
const maxRequest = 3800

var challengeForm = regexp.MustCompile(`^[A-Za-z0-9_-]{43}$`)

// request is what a client asks for. It travels in the browser, and is checked afresh at each step.
type request struct {
	client                     *client
	redirect, state, challenge string
}

func (q *request) encode() string {
	return url.Values{
		"response_type": {"code"}, "code_challenge_method": {"S256"},
		"client_id": {q.client.ID}, "redirect_uri": {q.redirect}, "state": {q.state}, "code_challenge": {q.challenge},
	}.Encode()
}

// repeated reports whether a parameter that may come once came twice.
func repeated(values url.Values) bool {
	for name, all := range values {
		if len(all) > 1 && name != "resource" {
			return true
		}
	}
	return false
}

func unusable(why string) Refusal {
	return Refusal{Status: http.StatusBadRequest, Title: "That program cannot sign in", Advice: "Its request was refused, because " + why + "."}
}

// read checks a request. Until its redirect is known to be the client's, nobody is sent there.
func (v *visit) read(query string) (*request, error) {
	values, err := url.ParseQuery(query)
	if err != nil || repeated(values) {
		return nil, unusable("its parameters are malformed, or one comes twice")
	}
	c, err := v.server.client(v.Request, v.setup, values.Get("client_id"))
	if err != nil {
		return nil, unusable(err.Error())
	}
	q := &request{c, values.Get("redirect_uri"), values.Get("state"), values.Get("code_challenge")}
	if q.redirect == "" && len(c.Redirects) == 1 {
		q.redirect = c.Redirects[0]
	}
	var f *failure
	switch {
	case !c.allows(q.redirect):
		return nil, unusable("its redirect_uri is not one that it registered")
	case len(q.encode()) > maxRequest:
		return nil, unusable("its state is too long")
	case values.Get("response_type") != "code":
		f = bad("unsupported_response_type", "response_type must be code")
	case values.Get("code_challenge_method") != "S256" || !challengeForm.MatchString(q.challenge):
		f = bad("invalid_request", "PKCE is required: a code_challenge, with the code_challenge_method S256")
	case !v.setup.ours(values["resource"]):
		f = v.setup.otherResource()
	default:
		return q, nil
	}
	// Anyone can register any site, so a redirect without a click would lend this host's name to any link.
	r := unusable(f.Description)
	r.back, r.backTo = v.answer(q, "error", f.Code, "error_description", f.Description), destination(q.redirect)
	u, _ := url.Parse(q.redirect)
	r.atOnce = loopback(u)
	return nil, r
}

// answer returns the client's redirect with pairs of name and value.
func (v *visit) answer(q *request, pairs ...string) string {
	values := url.Values{"iss": {v.setup.URL}}
	for pair := range slices.Chunk(pairs, 2) {
		values.Set(pair[0], pair[1])
	}
	if q.state != "" {
		values.Set("state", q.state)
	}
	if strings.Contains(q.redirect, "?") {
		return q.redirect + "&" + values.Encode()
	}
	return q.redirect + "?" + values.Encode()
}

// consent is the page that asks. It is shown for every sign-in, and before the
// provider's, which would wave through any client once it knows the person.
type consent struct {
	Client, Publisher, Destination, Host string
	// Local means that the code goes to a program on the person's computer.
	Local          bool
	Request, Proof string
	Problem        string

	Keys     bool
	Provider string

	// These are for someone who has signed in, and is in several tenants.
	Person, Ticket string
	Tenants        []string
}

func (v *visit) ask(q *request, page consent) error {
	secret := cookie(v.Request, v.setup.URL, "consent")
	if len(secret) != half {
		secret = random()
	}
	setCookie(v.w, v.setup.URL, "consent", secret, time.Hour)
	page.Client, page.Destination, page.Host = cmp.Or(q.client.Name, "An unnamed program"), destination(q.redirect), destination(v.setup.URL)
	page.Publisher, page.Local = destination(q.client.ID), !strings.HasPrefix(strings.ToLower(q.redirect), "https:")
	page.Request, page.Proof = q.encode(), derive(secret, q.encode())
	page.Keys, page.Provider = v.setup.Keys, destination(v.setup.Provider.Issuer)
	if page.Problem != "" {
		return v.render(http.StatusUnauthorized, "consent", page)
	}
	return v.render(http.StatusOK, "consent", page)
}

// derive returns 43 characters that only a holder of the secret can make.
func derive(secret, text string) string {
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write([]byte(text))
	return base64.RawURLEncoding.EncodeToString(mac.Sum(nil))
}

func (s *Server) authorize(v *visit) error {
	q, err := v.read(v.URL.RawQuery)
	if err != nil {
		return err
	}
	return v.ask(q, consent{})
}

var sameOrigin http.CrossOriginProtection

// decide takes the consent form, if this browser was shown it for this request.
func (s *Server) decide(v *visit) error {
	secret := cookie(v.Request, v.setup.URL, "consent")
	if v.ParseForm() != nil || sameOrigin.Check(v.Request) != nil || len(secret) != half ||
		!hmac.Equal([]byte(v.PostForm.Get("proof")), []byte(derive(secret, v.PostForm.Get("request")))) {
		return Refusal{Status: http.StatusForbidden, Title: "That form is not from this page",
			Advice: "It came from another site, is over an hour old, or this browser refuses cookies. Nobody was signed in. Start again from your program."}
	}
	q, err := v.read(v.PostForm.Get("request"))
	if err != nil {
		return err
	}
	switch decision := v.PostForm.Get("decision"); {
	case decision == "key" && v.setup.Keys:
		return s.withKey(v, q)
	case decision == "company" && v.setup.company != nil:
		return s.leave(v.w, v.Request, v.setup, v.setup.URL+callbackPath, q.encode())
	case decision == "tenant":
		return s.choose(v, q)
	}
	return v.redirect(v.answer(q, "error", "access_denied"))
}

func (q *request) fill(in *SignIn) *SignIn {
	in.ClientID, in.ClientName, in.Redirect, in.Challenge = q.client.ID, q.client.Name, q.redirect, q.challenge
	return in
}

// allow sends the client its code.
func (s *Server) allow(v *visit, q *request, in *SignIn) error {
	code, err := s.begin(v.Context(), q.fill(in), codePrefix)
	if err != nil {
		return err
	}
	return v.redirect(v.answer(q, "code", code))
}

func (s *Server) withKey(v *visit, q *request) error {
	secret := strings.TrimSpace(v.PostForm.Get("key"))
	if mistake := access.Mistake(secret); mistake != "" {
		return v.ask(q, consent{Problem: "That cannot be used: " + mistake + "."})
	}
	key, err := s.host.Keys.Check(v.Context(), secret)
	if errors.Is(err, access.ErrNoKey) || err == nil && s.host.Tenant(key.Tenant) == nil {
		return v.ask(q, consent{Problem: "That is not an active key of a tenant. An admin key calls nothing."})
	} else if err != nil {
		return err
	}
	return s.allow(v, q, &SignIn{Tenant: key.Tenant, KeyID: key.ID, KeyHash: key.Hash})
}

// callback is where the provider sends the person back.
func (s *Server) callback(v *visit) error {
	in, query, err := s.arrive(v.w, v.Request, v.setup, v.setup.URL+callbackPath)
	declined := errors.Is(err, errDeclined)
	if err != nil && !declined {
		return err
	}
	q, err := v.read(query)
	if err != nil {
		return err
	}
	if declined {
		return v.redirect(v.answer(q, "error", "access_denied"))
	}
	tenants := s.tenantsOf(in)
	switch len(tenants) {
	case 0:
		r := v.setup.company.notLetIn(in, "a tenant here")
		r.back, r.backTo = v.answer(q, "error", "access_denied"), destination(q.redirect)
		return r
	case 1:
		in.Tenant = tenants[0]
		return s.allow(v, q, in)
	}
	ticket, err := s.begin(v.Context(), q.fill(in), ticketPrefix)
	if err != nil {
		return err
	}
	return v.ask(q, consent{Person: in.Person, Ticket: ticket, Tenants: tenants})
}

func (s *Server) tenantsOf(in *SignIn) (names []string) {
	for tenant := range s.host.Tenants() {
		if in.inAny(tenant.Groups) {
			names = append(names, tenant.Name)
		}
	}
	slices.Sort(names)
	return names
}

// choose trades a ticket for a code.
func (s *Server) choose(v *visit, q *request) error {
	ticket, code, tenant := v.PostForm.Get("ticket"), newSecret(codePrefix), s.host.Tenant(v.PostForm.Get("tenant"))
	in, err := s.find(v.Context(), Lookup{Code: hash(ticket)})
	if err == nil {
		_, err = s.host.Store.Change(v.Context(), in.ID, func(in *SignIn) ([]Token, error) {
			now := s.host.Now()
			switch {
			case !is(ticketPrefix, ticket), in.Code != hash(ticket), !in.live(now), in.ClientID != q.client.ID, in.Redirect != q.redirect, in.Challenge != q.challenge:
				return nil, ErrNoSignIn
			case tenant == nil || !in.inAny(tenant.Groups):
				return nil, Refusal{Status: http.StatusForbidden, Title: "That is not one of your tenants", Advice: "Nobody was signed in. Start again from your program."}
			}
			in.Tenant, in.Code, in.ExpiresAt = tenant.Name, hash(code), call.Time(now.Add(codeLifetime))
			return nil, nil
		})
	}
	if errors.Is(err, ErrNoSignIn) {
		return Refusal{Status: http.StatusBadRequest, Title: "That choice came too late",
			Advice: fmt.Sprintf("It can be made once, within %.0f minutes. Start again from your program.", codeLifetime.Minutes())}
	} else if err != nil {
		return err
	}
	return v.redirect(v.answer(q, "code", code))
}
