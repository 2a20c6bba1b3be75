package docs_test

import (
	"fmt"
	"os"
	"os/exec"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/caphost/caphost/host/internal/harness/must"
	"github.com/caphost/caphost/sdk/hosting/testenv"
)

func TestOfficialClientsFollowTheOrderOfCalls(t *testing.T) {
	t.Parallel()
	url := serve(t, folder{"start.md": "# 开始", "platforms/pets.yaml": pets}.write(t)).url + endpoint
	const want = "docs-mcp 6 GET /pets/{id} 开始\n"

	for _, version := range []string{"2025-06-18", "2025-11-25", "2026-07-28"} {
		t.Run("Go "+version, func(t *testing.T) {
			session, err := mcp.NewClient(&mcp.Implementation{Name: "reader", Version: "1"}, nil).
				Connect(t.Context(), &mcp.StreamableClientTransport{Endpoint: url}, &mcp.ClientSessionOptions{ProtocolVersion: version})
			must.Succeed(t, err)
			defer session.Close()
			call := func(tool string, arguments map[string]string) string {
				result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: tool, Arguments: arguments})
				must.Succeed(t, err)
				return result.Content[0].(*mcp.TextContent).Text
			}
			tools, err := session.ListTools(t.Context(), nil)
			must.Succeed(t, err)
			platform := must.Decode[list](t, call("docs_list_platforms", nil)).Items[0].Platform
			id := must.Decode[list](t, call("docs_list_operations", map[string]string{"platform": platform})).Items[0].ID
			operation := must.Decode[item](t, call("docs_get_operation", map[string]string{"platform": platform, "opId": id}))
			slug := must.Decode[list](t, call("docs_list_catalog", nil)).Items[0].Slug
			tutorial := must.Decode[item](t, call("docs_get_tutorial", map[string]string{"slug": slug}))
			server := session.InitializeResult()
			got := fmt.Sprintln(server.ServerInfo.Name, len(tools.Tools), operation.Method, operation.Path, tutorial.Title)
			if got != want || server.ProtocolVersion != version {
				t.Errorf("in %s: %s", server.ProtocolVersion, got)
			}
		})
	}

	for _, kind := range []string{"sdk", "client", "client-2026"} {
		t.Run("TypeScript "+kind, func(t *testing.T) {
			if _, err := os.Stat("../node/node_modules"); err != nil {
				testenv.Missing(t, "needs the official clients: run npm ci in host/e2e/node")
			}
			script, err := os.ReadFile("testdata/reader.mjs")
			must.Succeed(t, err)
			// Evaluated rather than run, it finds packages from the working directory.
			cmd := exec.CommandContext(t.Context(), testenv.Program(t, "node"), "--input-type=module", "--eval", string(script), url, kind)
			cmd.Dir, cmd.Stderr = "../node", t.Output()
			if got, err := cmd.Output(); err != nil || string(got) != want {
				t.Errorf("got %s, %v", got, err)
			}
		})
	}
}
