// Package mcpservers_test tries the mcp plugin on real servers from npm, on one
// made with the official Go SDK, and on odd, which misbehaves.
package mcpservers_test

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/harness"
	"github.com/caphost/caphost/host/internal/harness/must"
	"github.com/caphost/caphost/host/internal/sandbox"
	"github.com/caphost/caphost/host/internal/status"
	"github.com/caphost/caphost/sdk/hosting/testenv"
)

const (
	// tenants may call everything.
	tenants = harness.Trusted + `
tenant "beta" {
  allow         = ["*"]
  allow_actions = ["*"]
}
`
	ask = `{"name":"ask","description":"Asks.","inputSchema":{"type":"object"},"annotations":{"readOnlyHint":true}}`
	act = `{"name":"act","description":"Acts.","inputSchema":{"type":"object"},"annotations":{"idempotentHint":true}}`
)

// block returns a provider's block. settings and lines go in its settings and in the block itself.
func block(name, settings string, lines ...string) string {
	return fmt.Sprintf("\nplugin %q {\nuse = \"mcp\"\nmax_wait = \"30s\"\nsettings {\n%s\n}\n%s\n}\n", name, settings, strings.Join(lines, "\n"))
}

// odd returns the block of a provider "odd", which reads the folder "control".
func odd(t *testing.T, settings string, lines ...string) string {
	return block("odd", fmt.Sprintf("command = [%q, \"control\"]\n%s", harness.Build(t, "host/e2e/mcpservers/odd"), settings), lines...)
}

// startOdd starts a host whose odd server has these tools, or else ask and act.
func startOdd(t *testing.T, hcl string, tools ...string) *harness.Host {
	t.Helper()
	h := harness.New(t, hcl)
	if tools == nil {
		tools = []string{ask, act}
	}
	setTools(h, tools...)
	h.Start()
	return h
}

func setTools(h *harness.Host, tools ...string) { h.Write("control/tools", strings.Join(tools, "\n")) }

// do returns the arguments of a call of odd.
func do(what, with string) string {
	return string(must.Get(json.Marshal(map[string]string{"do": what, "with": cmp.Or(with, "-")})))
}

// journal returns what a tenant's odd servers have been sent.
func journal(h *harness.Host, tenant string) []string {
	text, _ := os.ReadFile(filepath.Join(h.DataDir, "plugins/tenants/odd", tenant, "journal")) // Nothing, if none has.
	return strings.Split(string(text), "\n")
}

func awaitJournal(h *harness.Host, tenant, line string) {
	h.T.Helper()
	h.Await(func(status.Host) bool { return slices.Contains(journal(h, tenant), line) })
}

func count(lines []string, line string) int {
	return len(lines) - len(slices.DeleteFunc(slices.Clone(lines), func(l string) bool { return l == line }))
}

// client gives each call a new invocation id, which an action must have.
type client struct{ harness.Client }

func first(h *harness.Host) client { return client{h.Client()} }

func of(h *harness.Host, tenant string) client { return client{h.NewClient(tenant)} }

func withID(arguments string) string {
	return strings.Replace(`{"invocation_id":"`+rand.Text()+`",`+arguments[1:], `",}`, `"}`, 1)
}

func (c client) Expect(code call.Code, via harness.Transport, tool, arguments string) harness.Answer {
	c.Host.T.Helper()
	return c.Client.Expect(code, via, tool, withID(arguments))
}

// text makes a call that must succeed with text, and returns that.
func text(c client, tool, arguments string) string {
	c.Host.T.Helper()
	return must.Decode[struct{ Text string }](c.Host.T, c.Expect("", harness.HTTP, tool, arguments).Result).Text
}

// later makes a call in the background.
func later(c client, tool, arguments string) <-chan harness.Answer {
	answer := make(chan harness.Answer, 1)
	go func() {
		a, err := c.Try(harness.HTTP, tool, withID(arguments))
		if err != nil {
			a.Code, a.Message = call.Internal, err.Error()
		}
		answer <- a
	}()
	return answer
}

func contains(t testing.TB, text string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(text, want) {
			t.Errorf("want %q in: %.3000s", want, text)
		}
	}
}

func awaitLog(h *harness.Host, want string) {
	h.T.Helper()
	testenv.Eventually(h.T, func() error {
		if !strings.Contains(h.Log(), want) {
			return fmt.Errorf("the log lacks %q", want)
		}
		return nil
	})
}

// offer returns how a provider offers a tool, or the zero value.
func offer(p status.Provider, name string) status.Offer {
	if i := slices.IndexFunc(p.Offers, func(o status.Offer) bool { return o.Name == name }); i >= 0 {
		return p.Offers[i]
	}
	return status.Offer{}
}

func needSandbox(t *testing.T) {
	t.Helper()
	if s := sandbox.Support(); !s.Enforced {
		testenv.Missing(t, "needs the sandbox, which is "+s.String())
	}
}

// attachment is a content block of MCP.
type attachment struct {
	Type, MimeType, URI, Name, Text string
	Data                            []byte
	Resource                        struct {
		URI, MimeType, Text string
		Blob                []byte
	}
}

func attachments(t *testing.T, via harness.Transport, a harness.Answer) []attachment {
	t.Helper()
	body := must.Decode[struct {
		Data   struct{ Attachments []attachment }
		Result struct{ Content []attachment }
	}](t, a.Body)
	if via == harness.HTTP {
		return body.Data.Attachments
	}
	return body.Result.Content[1:]
}
