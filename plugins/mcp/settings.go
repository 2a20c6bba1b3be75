package mcp

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/net/http/httpguts"

	"github.com/caphost/caphost/plugins/internal/connector"
	"github.com/caphost/caphost/sdk"
	"github.com/caphost/caphost/sdk/redact"
)

type settings struct {
	connector.Choice
	Command sdk.Command `json:"command,omitempty" doc:"A stdio server's program and arguments. {{state}} is its private folder."`
	// Env is not all secret: "true" or "info" would be cut out of every message.
	Env     map[string]string     `json:"env,omitempty" doc:"Variables for command. {{state}} is its private folder, {{tenant}} its tenant, and any other {{name}} a credential."`
	URL     string                `json:"url,omitempty" doc:"In place of command, the address of a Streamable HTTP server."`
	Headers map[string]sdk.Secret `json:"headers,omitempty" doc:"Headers for url. {{tenant}} is the caller's tenant, and any other {{name}} a credential."`
	Pinned  bool                  `json:"pinned,omitempty" doc:"Keeps new and changed tools off until they are accepted."`
}

// The placeholders that are no credentials.
const (
	stateName  = "state"
	tenantName = "tenant"
	// noTenant is what the host puts for {{tenant}} in the process that lists.
	noTenant = ".none"
)

var ownHeader = regexp.MustCompile(`(?i)^(accept|connection|content-length|content-type|host|last-event-id|transfer-encoding|mcp-(method|name|protocol-version|session-id))$`)

func (s settings) check() error {
	switch {
	case s.Command == nil && s.URL == "":
		return sdk.InvalidArgument("command", `or url is needed, such as command = ["npx", "-y", "@modelcontextprotocol/server-memory"]`)
	case s.Command != nil && s.URL != "":
		return sdk.InvalidArgument("url", "cannot go with command; a server is either started here or reached over HTTP")
	case s.Command != nil:
		return s.checkCommand()
	}
	address, err := url.Parse(s.URL)
	switch {
	case connector.Placeholders(s.URL) != nil:
		return sdk.InvalidArgument("url", "cannot hold a {{name}}; credentials go in headers")
	case err != nil || address.Hostname() == "" || address.Scheme != "http" && address.Scheme != "https":
		return sdk.InvalidArgument("url", "must be an address such as https://example.com/mcp")
	case len(s.Env) > 0:
		return sdk.InvalidArgument("env", "is for command; a server at a url takes headers")
	}
	for name, value := range s.Headers {
		switch {
		case !httpguts.ValidHeaderFieldName(name):
			return sdk.InvalidArgument("headers", "has %q, which cannot be a header's name", name)
		case ownHeader.MatchString(name):
			return sdk.InvalidArgument("headers", "has %s, which the protocol sets; remove it", name)
		case slices.Contains(connector.Placeholders(value.Reveal()), stateName):
			return sdk.InvalidArgument("headers", "has {{state}}, which is a folder of a command's")
		}
	}
	return nil
}

func (s settings) checkCommand() error {
	switch names := slices.DeleteFunc(connector.Placeholders(s.Command...), builtIn); {
	case len(s.Command) == 0 || s.Command[0] == "":
		return sdk.InvalidArgument("command", "must begin with a program")
	case len(names) > 0:
		return sdk.InvalidArgument("command", "has {{%s}}, but any user of the machine can see a program's arguments; credentials go in env", names[0])
	case len(s.Headers) > 0:
		return sdk.InvalidArgument("headers", "is for url; a command takes env")
	}
	for name := range s.Env {
		if name == "" || strings.ContainsAny(name, "=\x00") {
			return sdk.InvalidArgument("env", "has %q, which cannot be a variable's name", name)
		}
	}
	return nil
}

func builtIn(placeholder string) bool { return placeholder == stateName || placeholder == tenantName }

// templated names the setting that takes credentials.
func (s settings) templated() string {
	if s.Command != nil {
		return "env"
	}
	return "headers"
}

// templates returns that setting's values by name.
func (s settings) templates() map[string]string {
	if s.Command != nil {
		return s.Env
	}
	texts := map[string]string{}
	for name, value := range s.Headers {
		texts[http.CanonicalHeaderKey(name)] = value.Reveal()
	}
	return texts
}

// credentials names those that the settings use.
func (s settings) credentials() []string {
	return slices.DeleteFunc(connector.Placeholders(slices.Collect(maps.Values(s.templates()))...), builtIn)
}

func (s settings) lacking(ctx context.Context) []string {
	return slices.DeleteFunc(s.credentials(), func(name string) bool { return sdk.Credential(ctx, name).Reveal() != "" })
}

// target is a server as one tenant reaches it.
type target struct {
	setup   sdk.Setup
	command []string // with its placeholders
	url     string
	// values are the command's variables, or the url's headers.
	values      map[string]string
	credentials []string
}

// fill gives the settings ctx's credentials. A value that needs one which is
// lacking is left out, since many servers list their tools without.
func (s settings) fill(ctx context.Context, setup sdk.Setup, tenant string) (target, error) {
	t := target{setup: setup, command: s.Command, url: s.URL, values: map[string]string{}}
	whole := true
	value := func(name string) string {
		switch name {
		case stateName:
			return setup.StateDir
		case tenantName:
			return cmp.Or(tenant, setup.Tenant, noTenant)
		}
		credential := sdk.Credential(ctx, name).Reveal()
		t.credentials, whole = append(t.credentials, credential), whole && credential != ""
		return credential
	}
	for name, template := range s.templates() {
		whole = true
		filled := connector.Fill(template, value)
		if !whole {
			continue
		}
		if s.URL != "" {
			if filled = strings.TrimSpace(filled); strings.ContainsFunc(filled, unicode.IsControl) {
				return t, &sdk.Error{NotRun: true, Message: fmt.Sprintf("the header %s would hold a line break or another control character; the operator should correct it or its credential", name)}
			}
		}
		t.values[name] = filled
	}
	return t, nil
}

// words returns the command as it is run. It can have no credentials.
func (t target) words() (words []string) {
	builtIns := map[string]string{stateName: t.setup.StateDir, tenantName: cmp.Or(t.setup.Tenant, noTenant)}
	for _, word := range t.command {
		words = append(words, connector.Fill(word, func(name string) string { return builtIns[name] }))
	}
	return words
}

// redactor removes the credentials, and all else that looks secret.
func (t target) redactor() *redact.Redactor {
	secrets := slices.Concat(t.credentials, redact.Find("", t.url))
	for name, value := range t.values {
		secrets = append(secrets, redact.Find(name, value)...)
	}
	for i := range t.command {
		secrets = append(secrets, redact.FindArgument(t.command, i)...)
	}
	return redact.New(secrets...)
}
