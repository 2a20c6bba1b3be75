package oauth

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"unicode"

	"github.com/go-json-experiment/json"
)

const (
	clientPrefix = "client_"
	// maxClientID leaves room for the rest of a request in a cookie.
	maxClientID = 1500
	maxRedirect = 500
	maxName     = 100
)

var grantTypes = []string{"authorization_code", "refresh_token"}

// client is what a program says of itself. None has a secret, since anyone may register.
type client struct {
	ID        string   `json:"client_id"`
	Name      string   `json:"client_name,omitzero"`
	Redirects []string `json:"redirect_uris"`
}

var errNoRedirect = errors.New("redirect_uris needs an https URL, an http one on localhost, or one in an app's own scheme such as com.example.app, " +
	"in ASCII and with no user or fragment")

// tidy keeps the redirects that may be used, so that one does not shut out a
// client which has others, and makes the name one line of visible text.
func (c *client) tidy() error {
	c.Name = oneLine(c.Name)
	if c.Redirects = slices.DeleteFunc(c.Redirects, func(r string) bool { return !usable(r) }); len(c.Redirects) == 0 {
		return errNoRedirect
	}
	return nil
}

func oneLine(name string) string {
	return fmt.Sprintf("%.*s", maxName, strings.Join(strings.FieldsFunc(name, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) }), " "))
}

func visibleASCII(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r <= ' ' || r > '~' || r == '\\' })
}

// editors have schemes that are no reversed domain, as RFC 8252 asks for.
var editors = []string{"cursor", "vscode", "vscode-insiders"}

func usable(redirect string) bool {
	u, err := url.Parse(redirect)
	switch {
	case err != nil, len(redirect) > maxRedirect, !visibleASCII(redirect), !visibleASCII(u.Host), u.User != nil, u.Opaque != "", strings.Contains(redirect, "#"):
		return false
	case u.Scheme == "https":
		return u.Hostname() != ""
	}
	return loopback(u) || slices.Contains(editors, u.Scheme) || strings.Contains(u.Scheme, ".")
}

func loopback(u *url.URL) bool {
	return u.Scheme == "http" && slices.Contains([]string{"localhost", "127.0.0.1", "::1"}, u.Hostname())
}

// allows compares exactly, but for the port of a program on the person's own
// computer, which takes whichever is free.
func (c *client) allows(redirect string) bool {
	withoutPort := func(redirect string) string {
		if u, _ := url.Parse(redirect); loopback(u) { // It is usable, so it parses.
			return u.Hostname() + " " + cmp.Or(u.EscapedPath(), "/") + "?" + u.RawQuery
		}
		return redirect
	}
	return usable(redirect) && slices.ContainsFunc(c.Redirects, func(r string) bool { return withoutPort(r) == withoutPort(redirect) })
}

// destination is the part of a redirect that says who gets the code.
func destination(redirect string) string {
	u, err := url.Parse(redirect)
	switch {
	case err != nil, u.Scheme == "":
		return ""
	case u.Scheme == "https", u.Scheme == "http":
		return u.Host
	}
	return u.Scheme + "://" + u.Host
}

// register stores nothing: the id that it gives holds the registration (RFC 7591,
// A.5.2). So no flood can fill the ledger or push a client out. The id needs no
// signature, since whoever could forge one could as well register it.
func (s *Server) register(w http.ResponseWriter, r *http.Request, current *setup) *failure {
	if wait := s.admit(r, current, "register"); wait > 0 {
		return tooOften(wait)
	}
	var c client
	if err := readJSON(r.Body, &c); err != nil {
		return bad("invalid_client_metadata", "send a JSON object of at most 16 KiB, with client_name as text and redirect_uris as a list")
	}
	if err := c.tidy(); err != nil {
		return bad("invalid_redirect_uri", err.Error())
	}
	c.ID = clientPrefix + base64.RawURLEncoding.EncodeToString([]byte(strings.Join(append([]string{random()[:8], c.Name}, c.Redirects...), "\n")))
	if len(c.ID) > maxClientID {
		return bad("invalid_client_metadata", "client_name and redirect_uris may have 1,100 bytes together; register fewer")
	}
	send(w, http.StatusCreated, struct {
		client
		IssuedAt      int64    `json:"client_id_issued_at"`
		Method        string   `json:"token_endpoint_auth_method"`
		GrantTypes    []string `json:"grant_types"`
		ResponseTypes []string `json:"response_types"`
		Scope         string   `json:"scope"`
	}{c, s.host.Now().Unix(), "none", grantTypes, []string{"code"}, scope})
	return nil
}

func readJSON[T any](r io.Reader, into *T) error {
	text, err := io.ReadAll(r)
	if err != nil {
		return err
	}
	return json.Unmarshal([]byte(strings.TrimPrefix(string(text), "\ufeff")), into)
}

var errUnknownClient = errors.New("its client_id is not from this host, so remove the server from the program and add it again")

// client returns the client that an id stands for. Its error is for the person to read.
func (s *Server) client(r *http.Request, current *setup, id string) (*client, error) {
	if len(id) > maxClientID || !visibleASCII(id) {
		return nil, errUnknownClient
	}
	if current.Documents && strings.HasPrefix(id, "https://") {
		return s.documents.get(r.Context(), id, func() bool { return s.admit(r, current, "fetch") == 0 })
	}
	encoded, registered := strings.CutPrefix(id, clientPrefix)
	text, err := base64.RawURLEncoding.DecodeString(encoded)
	lines := strings.Split(strings.ToValidUTF8(string(text), ""), "\n")
	if !registered || err != nil || len(lines) < 3 {
		return nil, errUnknownClient
	}
	c := &client{id, lines[1], lines[2:]}
	return c, c.tidy()
}
