package harness

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/caphost/caphost/host/internal/harness/must"
	"github.com/caphost/caphost/host/internal/status"
)

// Fixture returns the block of a provider that runs the fixture plugin, with
// further lines inside it.
func Fixture(name string, lines ...string) string {
	return fmt.Sprintf("\nplugin %q {\n  command = [env(\"FIXTURE\")]\n  %s\n}\n", name, strings.Join(lines, "\n  "))
}

// Plain returns the block of a provider "plain", which runs the plugin of that name.
func Plain(t testing.TB) string {
	return fmt.Sprintf("\nplugin \"plain\" { command = [%q] }\n", Build(t, "host/internal/harness/plain"))
}

// StateFile returns the path of a file in a provider's state folder.
func (h *Host) StateFile(provider, name string) string {
	return filepath.Join(h.DataDir, "plugins", "state", provider, name)
}

// Run is one time that a fixture provider was handed a call.
type Run struct{ Tenant, InvocationID, ExecutionID string }

// Journal returns a fixture provider's own record of what it ran, through all
// its processes.
func (h *Host) Journal(provider string) []Run {
	var runs []Run
	for line := range strings.Lines(h.read(h.StateFile(provider, "journal"))) {
		if words := strings.Fields(line); strings.HasSuffix(line, "\n") {
			runs = append(runs, Run{words[0], words[1], words[2]})
		}
	}
	return runs
}

// Release lets a fixture provider's calls go on that "hold" with the given text.
func (h *Host) Release(provider, text string) {
	h.T.Helper()
	must.Succeed(h.T, os.WriteFile(h.StateFile(provider, "release-"+text), nil, 0o600))
}

// KillDuring makes a call of echo that a fixture provider holds, and kills the
// host once the provider has it.
func (c Client) KillDuring(provider, arguments string) {
	h := c.Host
	h.T.Helper()
	ran, interrupted := len(h.Journal(provider)), make(chan error, 1)
	go func() {
		_, err := c.Try(HTTP, "echo", arguments)
		interrupted <- err
	}()
	h.Await(func(status.Host) bool { return len(h.Journal(provider)) > ran })
	h.Kill()
	if <-interrupted == nil {
		h.T.Fatal("the call that the kill should have interrupted was answered")
	}
}

// Shop returns the block of a provider that runs the shop plugin, with further
// lines inside it. Its actions go to upstream, unless that is empty.
func Shop(t testing.TB, name, upstream string, lines ...string) string {
	return fmt.Sprintf("\nplugin %q {\n  command = [%q]\n  settings {\n    url = %q\n    secret = %q\n  }\n  %s\n}\n",
		name, Build(t, "host/internal/harness/shop"), upstream, ShopSecret, strings.Join(lines, "\n  "))
}

// ShopSecret is what the shop plugin sends to its upstream as Authorization.
const ShopSecret = "shop-secret-<1>"

// Trusted is the block of a tenant "default" that may call everything, actions too.
const Trusted = "\ntenant \"default\" {\n  allow = [\"*\"]\n  allow_actions = [\"*\"]\n}\n"
