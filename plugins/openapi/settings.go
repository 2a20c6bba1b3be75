package openapi

import (
	"errors"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/caphost/caphost/plugins/internal/connector"
	"github.com/caphost/caphost/sdk"
)

type settings struct {
	Document          sdk.Path              `json:"document" min:"1" doc:"The OpenAPI or Swagger document: a file, or a URL."`
	BaseURL           string                `json:"base_url,omitempty" doc:"What each operation's path is added to. By default the document's server."`
	Headers           map[string]sdk.Secret `json:"headers,omitempty" doc:"Added to each request. {{name}} is the calling tenant's credential."`
	Query             map[string]sdk.Secret `json:"query,omitempty" doc:"Added to each request's URL. {{name}} is the calling tenant's credential."`
	OAuth2            *oauth2Settings       `json:"oauth2" doc:"Client credentials, with which a bearer token is fetched."`
	IdempotencyHeader string                `json:"idempotency_header,omitempty" doc:"The header by which the API recognizes an action that it has seen, such as Idempotency-Key."`
	connector.Choice
}

type oauth2Settings struct {
	TokenURL     string     `json:"token_url" doc:"The token endpoint."`
	ClientID     string     `json:"client_id" doc:"The client's id. {{name}} is the calling tenant's credential."`
	ClientSecret sdk.Secret `json:"client_secret" doc:"The client's secret. {{name}} is the calling tenant's credential."`
	Scopes       []string   `json:"scopes,omitempty" doc:"The scopes to ask for."`
}

// framing matches the headers that say where a request goes, what it does or how it is sent.
var framing = regexp.MustCompile(`(?i)^(host|connection|keep-alive|upgrade|expect|te|trailer|transfer-encoding|content-length|(accept|content)-encoding|proxy-.*|x-(http-)?method(-override)?|x-(original|rewrite)-url)$`)

func (s *settings) check() error {
	for _, name := range slices.Sorted(maps.Keys(s.Headers)) {
		switch field := "headers." + name; {
		case !httpguts.ValidHeaderFieldName(name):
			return sdk.InvalidArgument(field, "is not a header's name, which has no spaces or colons")
		case framing.MatchString(name):
			return sdk.InvalidArgument(field, "cannot be set, because it says where a request goes or how it is sent")
		case !httpguts.ValidHeaderFieldValue(strings.TrimSpace(s.Headers[name].Reveal())):
			return sdk.InvalidArgument(field, "has a line break or another control character")
		case s.OAuth2 != nil && strings.EqualFold(name, "Authorization"):
			return sdk.InvalidArgument(field, "is what oauth2 sets; keep only one of them")
		}
	}
	if name := s.IdempotencyHeader; name != "" && (!httpguts.ValidHeaderFieldName(name) || framing.MatchString(name)) {
		return sdk.InvalidArgument("idempotency_header", `must be a header's name, such as "Idempotency-Key"`)
	}
	if s.OAuth2 != nil && !isURL(s.OAuth2.TokenURL) {
		return sdk.InvalidArgument("oauth2.token_url", "must begin with https:// or http://")
	}
	for field, text := range map[string]string{"base_url": s.BaseURL, "document": string(s.Document)} {
		if connector.Placeholders(text) != nil {
			return sdk.InvalidArgument(field, "cannot have a {{name}}, which is only for headers, query and oauth2")
		}
	}
	return nil
}

// placeholders returns the credentials that a tenant needs.
func (s *settings) placeholders() []string {
	var texts []string
	for _, value := range slices.Concat(slices.Collect(maps.Values(s.Headers)), slices.Collect(maps.Values(s.Query))) {
		texts = append(texts, value.Reveal())
	}
	if s.OAuth2 != nil {
		texts = append(texts, s.OAuth2.ClientID, s.OAuth2.ClientSecret.Reveal())
	}
	return connector.Placeholders(texts...)
}

// sets reports whether a parameter is the operator's or the connector's to send, and so no argument.
func (s *settings) sets(in, name string) bool {
	if in == inQuery {
		_, set := s.Query[name]
		return set
	}
	// OpenAPI says to ignore parameters with the first three names.
	own := slices.AppendSeq([]string{"Accept", "Content-Type", "Authorization", "Cookie", s.IdempotencyHeader}, maps.Keys(s.Headers))
	return in == inHeader && (framing.MatchString(name) || slices.ContainsFunc(own, func(header string) bool { return strings.EqualFold(header, name) }))
}

func isURL(text string) bool {
	u, err := url.Parse(text)
	return err == nil && (u.Scheme == "http" || u.Scheme == "https") && u.Hostname() != ""
}

// parseBase never quotes the text, which may hold a password.
func parseBase(text string) (*url.URL, error) {
	if text = strings.TrimRight(strings.TrimSpace(text), "/"); !isURL(text) || strings.ContainsAny(text, "{}") {
		return nil, errors.New(`must be a whole URL, such as "https://shop.example/api"`)
	}
	u, err := url.Parse(text)
	if err != nil || u.User != nil || strings.ContainsAny(text, "?#") {
		return nil, errors.New(`must have no user, password, "?" or "#"; put credentials in headers or query`)
	}
	return u, nil
}
