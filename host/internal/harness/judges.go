package harness

import (
	"encoding/json"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/caphost/caphost/sdk/hosting/testenv"
)

// NodeCommand returns node in host/e2e/node, not yet started. It is killed when the test ends.
func NodeCommand(t testing.TB, args ...string) *exec.Cmd {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), testenv.Program(t, "node"), args...)
	cmd.Dir = filepath.Join(Root(), "host", "e2e", "node")
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + t.TempDir(), "NO_COLOR=1"}
	if _, err := os.Stat(filepath.Join(cmd.Dir, "node_modules")); err != nil {
		testenv.Missing(t, "needs Node 22, and npm ci in host/e2e/node")
	}
	return cmd
}

// Node runs a script in host/e2e/node, which must succeed, and returns all that it printed.
func Node(t testing.TB, args ...string) string {
	t.Helper()
	out, err := NodeCommand(t, args...).CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %.4000s … %s", err, out, out[max(len(out)-4000, 0):])
	}
	return string(out)
}

// Inspect returns the tools of a list in which the inspector's strict check finds nothing.
func Inspect(t testing.TB, endpoint, key string) []struct{ Name string } {
	t.Helper()
	out := Node(t, "node_modules/.bin/mcp-inspector", "--cli", endpoint, "--transport", "http", "--header", "Authorization: Bearer "+key, "--method", "tools/list", "--strict")
	// Findings, warnings too, are printed beside the list.
	var list struct{ Tools []struct{ Name string } }
	if err := json.Unmarshal([]byte(out), &list); err != nil {
		t.Fatalf("%v: %.600s … %s", err, out, out[max(len(out)-2000, 0):])
	}
	return list.Tools
}

// Bearer is a transport that adds a key, for other people's clients.
type Bearer string

// RoundTrip sends the request with the key.
func (key Bearer) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+string(key))
	return http.DefaultTransport.RoundTrip(r)
}
