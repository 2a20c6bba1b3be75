package mcpservers_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/caphost/caphost/host/internal/harness"
)

func TestWhatImportPrintsIsServed(t *testing.T) {
	t.Parallel()
	r := startRemote(t, new(remote))
	h := harness.New(t, "", "FAR_TOKEN=from-the-host")
	setTools(h, ask)
	h.Write(".cursor/mcp.json", fmt.Sprintf(`{"mcpServers": {
		"Odd": {"command": %q, "args": ["${workspaceFolder}/control"]}, // local
		"far": {"url": %q, "headers": {"Authorization": "Bearer from-the-file"}},
	}}`, harness.Build(t, "host/e2e/mcpservers/odd"), r.URL))
	blocks := h.Run("import", ".cursor/mcp.json")
	h.Write("plugins.hcl", blocks+harness.Everyone)
	h.Start()
	text(first(h), "odd_ask", `{}`)
	if who(first(h)); !r.saw("[Bearer from-the-host]") || strings.Contains(blocks, "from-the-file") {
		t.Errorf("the server saw %q, with:\n%s", r.seen, blocks)
	}
}
