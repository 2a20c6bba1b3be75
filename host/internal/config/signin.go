package config

import (
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"time"
)

// OAuth is the host's own authorization server. It is on if Keys is, or if OIDC has an issuer.
type OAuth struct {
	Keys            bool // people may sign in by pasting a key
	ClientDocuments bool
	AccessLifetime  time.Duration
}

// OIDC is the company's identity provider.
type OIDC struct {
	Issuer        string // as written, since a final slash is part of it; empty for none
	ClientID      string
	ClientSecret  string
	Audience      string
	GroupsClaim   string
	Scopes        []string // nil leaves them to the host
	PromptConsent bool
	MaxUnchecked  time.Duration
	Contact       string
}

// Roles holds the groups that have each role in the console.
type Roles struct {
	Admin, Approver, Viewer []string
}

func (c *Config) setSignInDefaults(present func(block string) bool) {
	c.OAuth = OAuth{Keys: present("oauth"), ClientDocuments: true, AccessLifetime: time.Hour}
	c.OIDC = OIDC{GroupsClaim: "groups", PromptConsent: true, MaxUnchecked: 12 * time.Hour}
}

func (c *Config) signInSettings() table {
	return table{
		bind("oauth.keys", &c.OAuth.Keys, boolean),
		bind("oauth.client_documents", &c.OAuth.ClientDocuments, boolean),
		bind("oauth.access_lifetime", &c.OAuth.AccessLifetime, between(`from "5m" to "1h"`, 5*time.Minute, time.Hour)),

		bind("oidc.issuer", &c.OIDC.Issuer, orEmpty(issuer)),
		bind("oidc.client_id", &c.OIDC.ClientID, orEmpty(line)),
		bind("oidc.client_secret", &c.OIDC.ClientSecret, orEmpty(line)),
		bind("oidc.audience", &c.OIDC.Audience, orEmpty(line)),
		bind("oidc.groups_claim", &c.OIDC.GroupsClaim, line),
		bind("oidc.scopes", &c.OIDC.Scopes, scopes),
		bind("oidc.prompt_consent", &c.OIDC.PromptConsent, boolean),
		bind("oidc.max_unchecked", &c.OIDC.MaxUnchecked, between(`from "5m" to "30d"`, 5*time.Minute, 30*24*time.Hour)),
		bind("oidc.contact", &c.OIDC.Contact, orEmpty(line)),

		bind("admin.public_url", &c.Admin.PublicURL, orEmpty(publicURL)),
		bind("admin.roles.admin", &c.Admin.Roles.Admin, listOf(line)),
		bind("admin.roles.approver", &c.Admin.Roles.Approver, listOf(line)),
		bind("admin.roles.viewer", &c.Admin.Roles.Viewer, listOf(line)),
	}
}

var line = scalar("one line of text, in quotes", func(s string) (string, bool) {
	return s, s != "" && !strings.ContainsFunc(s, func(r rune) bool { return r < ' ' || r == '\ufeff' })
})

// scopes is never nil, so that [] asks for none.
func scopes(value any) ([]string, error) {
	list, err := listOf(scalar(`one scope, such as "email"`, func(s string) (string, bool) { return s, len(strings.Fields(s)) == 1 }))(value)
	return append([]string{}, list...), err
}

func between(bounds string, least, most time.Duration) reader[time.Duration] {
	return scalar("a duration "+bounds, func(s string) (time.Duration, bool) {
		d, ok := ParseDuration(s)
		return d, ok && least <= d && d <= most
	})
}

var issuer = scalar(`an https URL as the provider's metadata gives it, without /.well-known/…; http is only for loopback`, func(s string) (string, bool) {
	u, ok := plainURL(s)
	return s, ok && confidential(u) && !strings.Contains(s, "/.well-known/")
})

// confidential reports whether nobody else can read what is sent to u.
func confidential(u *url.URL) bool {
	return u.Scheme == "https" || u.Scheme == "http" && onLoopback(u.Hostname())
}

func onLoopback(host string) bool {
	address, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || err == nil && address.IsLoopback()
}

func (c *checker) checkSignIn() {
	p, roles := c.OIDC, c.Admin.Roles
	c.needs("oidc.issuer", p.Issuer, "oidc.client_id", p.ClientID)
	c.needs("oidc.issuer", p.Issuer, "oidc.client_secret", p.ClientSecret)
	c.needs("oidc.client_id", p.ClientID, "oidc.issuer", p.Issuer)
	c.needs("oidc.audience", p.Audience, "oidc.issuer", p.Issuer)
	groups := strings.Join(slices.Concat(roles.Admin, roles.Approver, roles.Viewer), "")
	c.needs("admin.roles", groups, "oidc.issuer", p.Issuer)
	if p.Issuer != "" {
		c.checkPublic("oidc", "server", c.Server.Listen, &c.Server.PublicURL)
	} else if c.OAuth.Keys {
		c.checkPublic("oauth", "server", c.Server.Listen, &c.Server.PublicURL)
	}
	if groups != "" && p.Issuer != "" && c.Admin.Listen != "" {
		c.checkPublic("admin.roles", "admin", c.Admin.Listen, &c.Admin.PublicURL)
	}
}

// checkPublic makes sure that browsers can be sent to a listener, and that secrets are safe on the way.
// It also spells the URL as they do, since clients compare it as text.
func (c *checker) checkPublic(needer, block, listen string, public *string) {
	key := block + ".public_url"
	host, _, _ := net.SplitHostPort(listen) // It has been read.
	switch u, _ := plainURL(*public); {
	case c.broken[key] || c.broken[block+".listen"]:
	case *public == "" && !onLoopback(host):
		c.problems.add(c.origins.of(needer), "%s: is needed for %s, since %s.listen is not on loopback; set it to the https URL that people use", key, needer, block)
	case *public == "":
	case confidential(u) && u.Path == "":
		*public, _ = origin(*public) // It is one.
	default:
		c.fail(key, "for %s, must be an https URL with no path; http is only for loopback", needer)
	}
}
