package harness

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/caphost/caphost/host/internal/harness/must"
	"github.com/caphost/caphost/sdk"
)

// Listing is what the lister plugin serves. Each of its capabilities returns
// {"origin", "arguments"}, and is noted in the provider's Journal.
type Listing struct {
	sdk.Listing
	// Attachments go with the results of the capability of that origin.
	Attachments map[string][]sdk.Attachment
	// Require names the credentials that a tenant needs.
	Require []string
}

// Add adds a capability. An empty input takes any object.
func (l *Listing) Add(name, description string, action bool, input string) {
	if input == "" {
		input = `{"type":"object"}`
	}
	l.Capabilities = append(l.Capabilities, sdk.RawCapability{Name: name, Description: description, Action: action, Input: json.RawMessage(input)})
}

// Block returns the block of a provider that serves l as it is now, with further lines inside it.
func (l *Listing) Block(t testing.TB, name string, lines ...string) string {
	file := filepath.Join(t.TempDir(), "listing")
	must.Succeed(t, os.WriteFile(file, must.Get(json.Marshal(l)), 0o644))
	return fmt.Sprintf("\nplugin %q {\n  command = [%q]\n  settings { file = %q }\n  %s\n}\n", name, Build(t, "host/internal/harness/lister"), file, strings.Join(lines, "\n  "))
}
