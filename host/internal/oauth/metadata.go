package oauth

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"
)

// This file is how a client learns where to sign in, and for which resource.

func serverMetadata(w http.ResponseWriter, _ *http.Request, current *setup) *failure {
	send(w, http.StatusOK, struct {
		Issuer            string   `json:"issuer"`
		Authorization     string   `json:"authorization_endpoint"`
		Token             string   `json:"token_endpoint"`
		Registration      string   `json:"registration_endpoint"`
		Revocation        string   `json:"revocation_endpoint"`
		Scopes            []string `json:"scopes_supported"`
		ResponseTypes     []string `json:"response_types_supported"`
		ResponseModes     []string `json:"response_modes_supported"`
		GrantTypes        []string `json:"grant_types_supported"`
		TokenMethods      []string `json:"token_endpoint_auth_methods_supported"`
		RevocationMethods []string `json:"revocation_endpoint_auth_methods_supported"`
		ChallengeMethods  []string `json:"code_challenge_methods_supported"`
		Iss               bool     `json:"authorization_response_iss_parameter_supported"`
		Documents         bool     `json:"client_id_metadata_document_supported"`
	}{
		current.URL, current.URL + authorizePath, current.URL + tokenPath, current.URL + registerPath, current.URL + revokePath,
		[]string{scope}, []string{"code"}, []string{"query"}, grantTypes, []string{"none"}, []string{"none"}, []string{"S256"}, true, current.Documents,
	})
	return nil
}

// resourceMetadata names the resource as its own address does, query and all:
// clients compare that with the URL that they were given.
func resourceMetadata(w http.ResponseWriter, r *http.Request, current *setup) *failure {
	send(w, http.StatusOK, struct {
		Resource string   `json:"resource"`
		Servers  []string `json:"authorization_servers"`
		Scopes   []string `json:"scopes_supported"`
		Methods  []string `json:"bearer_methods_supported"`
	}{current.URL + strings.TrimPrefix(r.URL.Path, resourcePath) + plainQuery(r), []string{current.URL}, []string{scope}, []string{"header"}})
	return nil
}

var plain = regexp.MustCompile(`^[A-Za-z0-9_.,=&%+-]{1,200}$`)

// plainQuery returns the query with its question mark, if it is fit to repeat.
func plainQuery(r *http.Request) string {
	if !plain.MatchString(r.URL.RawQuery) || r.URL.Query().Has("access_token") || strings.Contains(r.URL.RawQuery, "zsk_") {
		return ""
	}
	return "?" + r.URL.RawQuery
}

// Challenge returns the WWW-Authenticate header for a request that has no good bearer.
func (s *Server) Challenge(r *http.Request) string {
	current := s.current.Load()
	if !current.on() {
		return "Bearer"
	}
	metadata, problem := current.URL+resourcePath, ""
	if r.URL.Path == "/v1/mcp" || r.URL.Path == "/v1/mcp/" {
		metadata += r.URL.Path + plainQuery(r)
	}
	if r.Header.Get("Authorization") != "" {
		problem = `, error="invalid_token"`
	}
	return fmt.Sprintf("Bearer resource_metadata=%q, scope=%q%s", metadata, scope, problem)
}

// ours reports whether each value of the parameter resource names this host.
func (s *setup) ours(resources []string) bool {
	for _, resource := range resources {
		resource, _, _ = strings.Cut(resource, "?")
		if resource = strings.TrimSuffix(strings.TrimSuffix(resource, "/"), "/v1/mcp"); !strings.EqualFold(resource, s.URL) {
			return false
		}
	}
	return true
}

func (s *setup) otherResource() *failure {
	return bad("invalid_target", "tokens from here are only for "+s.URL+"/v1/mcp; use that address, or have the operator set server.public_url")
}
