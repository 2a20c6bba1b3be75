package mcpservers_test

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"image"
	"image/png"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/harness"
	"github.com/caphost/caphost/host/internal/harness/must"
	"github.com/caphost/caphost/sdk/hosting/testenv"
)

// installed returns a path in this folder's node_modules.
func installed(t *testing.T, name string) string {
	t.Helper()
	needSandbox(t)
	testenv.Program(t, "node")
	path := must.Get(filepath.Abs(filepath.Join("node_modules", name)))
	if _, err := os.Stat(path); err != nil {
		testenv.Missing(t, "needs npm ci in host/e2e/mcpservers")
	}
	return path
}

type bearer string

func (key bearer) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+string(key))
	return http.DefaultTransport.RoundTrip(r)
}

func officialClient(t *testing.T, c client) *mcp.ClientSession {
	t.Helper()
	transport := &mcp.StreamableClientTransport{Endpoint: c.Host.URL() + "/v1/mcp", HTTPClient: &http.Client{Transport: bearer(c.Key)}}
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(t.Context(), transport, nil)
	must.Succeed(t, err)
	t.Cleanup(func() { _ = session.Close() })
	return session
}

func TestEverything(t *testing.T) {
	t.Parallel()
	h := harness.Start(t, tenants+block("every", fmt.Sprintf(`command = ["node", %q, "stdio"]
		exclude = ["gzip-*"]
		env = { API_KEY = "operators-own-key", COLOR = "true", WHO = "{{tenant}}" }`, installed(t, "@modelcontextprotocol/server-everything/dist/index.js"))), "HOSTS_OWN=private")
	c, p := first(h), h.AwaitProvider("every", nil)
	if len(p.Offers) != 11 || !p.Sandboxed || len(p.Skipped) != 1 || p.Skipped[0].Origin != "simulate-research-query" ||
		offer(p, "every_get_sum").Effect != call.Query || offer(p, "every_toggle_simulated_logging").Effect != call.Action {
		t.Fatalf("the provider is %+v", p)
	}

	session := officialClient(t, c)
	listed := must.Get(session.ListTools(t.Context(), nil))
	if all := must.Get(json.Marshal(listed)); len(listed.Tools) < 11 || bytes.Contains(all, []byte("draft-07")) {
		t.Errorf("the list is %.2000s", all)
	}
	result := must.Get(session.CallTool(t.Context(), &mcp.CallToolParams{Name: "every_get_tiny_image"}))
	picture, ok := result.Content[len(result.Content)-1].(*mcp.ImageContent)
	if !ok || picture.MIMEType != "image/png" {
		t.Fatalf("the content is %+v", result.Content)
	}
	contains(t, must.Read(t, installed(t, "@modelcontextprotocol/server-everything/dist/tools/get-tiny-image.js")), `"`+base64.StdEncoding.EncodeToString(picture.Data)+`"`)
	for _, via := range harness.Transports {
		a := c.Expect("", via, "every_get_tiny_image", `{}`)
		if got := attachments(t, via, a); len(got) != 1 || got[0].Type != "image" || !bytes.Equal(got[0].Data, picture.Data) ||
			bytes.Count(a.Body, []byte(base64.StdEncoding.EncodeToString(picture.Data))) != 1 || a.Execution.Cached {
			t.Errorf("over %s: %s", via, a)
		}
	}

	contains(t, text(c, "every_get_sum", `{"a":2,"b":40}`), "42")
	c.Expect(call.InvalidArgument, harness.HTTP, "every_get_sum", `{"a":2}`)
	contains(t, string(c.Expect("", harness.HTTP, "every_get_structured_content", `{"location":"Chicago"}`).Result), `{"temperature":`)
	if links := attachments(t, harness.HTTP, c.Expect("", harness.HTTP, "every_get_resource_links", `{"count":2}`)); len(links) != 2 || links[0].Type != "resource_link" {
		t.Errorf("the links are %+v", links)
	}

	env := must.Decode[map[string]string](t, text(c, "every_get_env", `{}`))
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(env)), func(name string) bool { return strings.HasPrefix(name, "npm_config_") })
	if !slices.Equal(names, []string{"API_KEY", "COLOR", "GOMEMLIMIT", "HOME", "HTTPS_PROXY", "HTTP_PROXY", "PATH", "TMPDIR", "WHO"}) ||
		env["API_KEY"] != "[secret]" || env["COLOR"] != "true" || env["WHO"] != "default" {
		t.Errorf("its environment is %q", env)
	}
	c.Books()
}

const remember = `{"entities":[{"name":"Ada","entityType":"person","observations":["likes tea"]}]}`

func checkMemoriesAreApart(t *testing.T, h *harness.Host) {
	t.Helper()
	mine, theirs := first(h), of(h, "beta")
	mine.Expect("", harness.MCP202511, "memory_create_entities", remember)
	contains(t, string(mine.Expect("", harness.HTTP, "memory_read_graph", `{}`).Result), "likes tea")
	if got := string(theirs.Expect("", harness.HTTP, "memory_read_graph", `{}`).Result); got != `{"entities":[],"relations":[]}` {
		t.Errorf("the other tenant reads %s", got)
	}
}

func TestEachTenantHasItsOwnMemory(t *testing.T) {
	t.Parallel()
	h := harness.Start(t, tenants+block("memory", fmt.Sprintf(`command = [%q]
		env = { MEMORY_FILE_PATH = "{{state}}/memory.jsonl" }`, installed(t, ".bin/mcp-server-memory"))))
	checkMemoriesAreApart(t, h)
	contains(t, must.Read(t, h.DataDir, "plugins/tenants/memory/default/memory.jsonl"), "likes tea")
}

func TestEachTenantHasItsOwnFolder(t *testing.T) {
	t.Parallel()
	// The server is told that it may use all of files, so only the sandbox keeps tenants apart.
	h := harness.New(t, tenants+block("files", fmt.Sprintf(`command = [%q, "files/{{tenant}}", "manuals", "files"]`, installed(t, ".bin/mcp-server-filesystem")),
		`sandbox { write = ["files/{{tenant}}"] }`))
	var picture bytes.Buffer
	must.Succeed(t, png.Encode(&picture, image.NewGray(image.Rect(0, 0, 40, 40))))
	manual := h.Write("manuals/logo.png", picture.String())
	h.Start()
	mine, theirs := first(h), of(h, "beta")
	note := filepath.Join(h.Dir, "files/default/note.txt")
	at := func(path, more string) string { return fmt.Sprintf(`{"path":%q%s}`, path, more) }

	mine.Expect("", harness.HTTP, "files_write_file", at(note, `,"content":"first"`))
	mine.Expect("", harness.HTTP, "files_edit_file", at(note, `,"edits":[{"oldText":"first","newText":"private"}]`))
	contains(t, string(mine.Expect("", harness.HTTP, "files_read_text_file", at(note, "")).Result), "private")
	for _, refused := range []harness.Answer{
		theirs.Expect(call.RequestRejected, harness.HTTP, "files_read_text_file", at(note, "")),
		theirs.Expect(call.RequestRejected, harness.HTTP, "files_list_directory", at(filepath.Dir(note), "")),
		theirs.Expect(call.RequestRejected, harness.HTTP, "files_write_file", at(note, `,"content":"theirs"`)),
		theirs.Expect(call.RequestRejected, harness.HTTP, "files_write_file", at(manual, `,"content":"theirs"`)),
	} {
		contains(t, string(refused.Detail), "EACCES")
	}
	if got := must.Read(t, note); got != "private" {
		t.Errorf("the note is %q", got)
	}

	// This server repeats an image in its structuredContent.
	a := theirs.Expect("", harness.HTTP, "files_read_media_file", at(manual, ""))
	if got := attachments(t, harness.HTTP, a); len(got) != 1 || got[0].Type != "image" || !bytes.Equal(got[0].Data, picture.Bytes()) {
		t.Errorf("got %s", a)
	}
	contains(t, string(a.Result), `"data":"[attachment 1]"`)
}

func TestAReadmesNpxLineWorksAsPasted(t *testing.T) {
	t.Parallel()
	registry := startRegistry(t, filepath.Dir(installed(t, ".bin")))
	h := harness.Start(t, tenants+block("memory", `command = ["npx", "-y", "@modelcontextprotocol/server-memory"]`,
		fmt.Sprintf(`env = { npm_config_registry = %q, NO_PROXY = "127.0.0.1" }`, registry.URL)))
	if p := h.AwaitProvider("memory", nil); len(p.Offers) != 9 || !p.Sandboxed {
		t.Fatalf("the provider is %+v", p)
	}
	atStart := registry.requests.Load()
	checkMemoriesAreApart(t, h)
	if now := registry.requests.Load(); atStart == 0 || now != atStart {
		t.Errorf("the registry had %d requests at the start, and has had %d", atStart, now)
	}

	if running := processesOf(h); len(running) < 1+3*3 {
		t.Errorf("want the host, and three times a plugin, npx and a server; got %q", running)
	}
	h.Kill()
	awaitNoProcess(h)

	h.Start()
	contains(t, string(first(h).Expect("", harness.HTTP, "memory_read_graph", `{}`).Result), "likes tea")
}
