package mcpjson

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/caphost/caphost/host/internal/config"
	"github.com/caphost/caphost/host/internal/harness/must"
)

func write(t *testing.T, name, text string) string {
	path := filepath.Join(t.TempDir(), name)
	must.Succeed(t, os.MkdirAll(filepath.Dir(path), 0o700))
	must.Succeed(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// load reads blocks as a host would, in which each variable that they ask for has its own name as its value.
func load(t *testing.T, blocks string) *config.Config {
	t.Helper()
	environ := []string{"HOME=/home/me"}
	for _, found := range regexp.MustCompile(`(?m)^#   (\w+): `).FindAllStringSubmatch(blocks, -1) {
		environ = append(environ, found[1]+"=<"+found[1]+">")
	}
	cfg, err := config.Load(config.Options{File: write(t, "plugins.hcl", blocks), Bundled: []string{"mcp"}, Environ: environ})
	if err != nil {
		t.Fatalf("%v in:\n%s", err, blocks)
	}
	return cfg
}

func TestClientsFilesLoadWithoutTheirSecrets(t *testing.T) {
	for file, want := range map[string]string{
		"claude.json": `[
			["memory", true, {"command": ["npx", "-y", "@modelcontextprotocol/server-memory"]}],
			["caf-tickets", false, {
				"command": ["docker", "run", "-i", "tickets", "--api-key", "<CAF_TICKETS_SECRET>", "postgres://app:<CAF_TICKETS_SECRET_2>@db/tickets"],
				"env": {"TICKETS_TOKEN": "<TICKETS_TOKEN>", "PORT": "8080", "TOKEN_LIMIT": "4096", "REGION": "eu"}}],
			["wiki", true, {
				"url": "https://wiki.example.com/s/<WIKI_SECRET>/mcp?apiKey=<WIKI_SECRET_2>&lang=en",
				"headers": {"Authorization": "Bearer <WIKI_TOKEN>", "X-Team": "<TEAM>"}}]]`,
		"vscode.json": `[
			["wiki", true, {"url": "https://wiki.example.com/mcp", "headers": {"Authorization": "Bearer <WIKI_KEY>"}}],
			["notes", true, {"command": ["uvx", "notes-server", "/home/me/no-notes", "/home/me/no-more"], "env": {"API_KEY": "<NOTES_KEY>", "PASSWORD": "<PW>"}}]]`,
	} {
		clean := must.Read(t, "testdata", file)
		r := must.Get(Import(write(t, file, clean)))
		var got []any
		for _, p := range load(t, r.Blocks).Plugins {
			got = append(got, []any{p.Name, p.Enabled, must.Decode[any](t, p.Settings)})
		}
		if !reflect.DeepEqual(got, must.Decode[[]any](t, want)) || strings.Contains(r.Blocks, "s3cr3t") {
			t.Errorf("%s gives %v, from:\n%s", file, got, r.Blocks)
		}
		if skipped := fmt.Sprint(r.Skipped); strings.Contains(skipped, `"old" is skipped: its transport is sse`) != (file == "claude.json") {
			t.Errorf("%s: skipped are %s", file, skipped)
		}
		for _, saved := range []string{"\uFEFF" + strings.ReplaceAll(clean, "\n", "\r\n"), must.Get(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean))} {
			if again, err := Import(write(t, file, saved)); err != nil || again.Blocks != r.Blocks {
				t.Errorf("%.20q gives %v, and:\n%s", saved, err, again.Blocks)
			}
		}
	}
}

func TestTheAdviceInCommentsLoads(t *testing.T) {
	path := write(t, ".vscode/mcp.json", `{"mcp": {"servers": {"files": {"command": "npx", "args": ["${workspaceFolder}/docs"]}}}}`)
	docs := filepath.Join(path, "../../docs")
	must.Succeed(t, os.Mkdir(docs, 0o700))
	cfg := load(t, strings.ReplaceAll(must.Get(Import(path)).Blocks, "#   ", ""))
	if p := cfg.Plugins[0]; !slices.Equal(p.Sandbox.Write, []string{docs}) || *p.Capabilities[0].RepeatWindow != 0 || !slices.Equal(cfg.Tenants[0].AllowActions, []string{"*/files"}) {
		t.Errorf("got %+v and %+v", p, cfg.Tenants)
	}
}

func TestTextStaysText(t *testing.T) {
	random := rand.New(rand.NewPCG(14, 1))
	pieces := []string{"$", "%", "{", "}", `"`, `\`, "\n", "\r", "\x00", "#", "/*", " ", "a", "1", "中", "\u2028", "\U000E0001", `${file("x")}`, "%{if true}", "for"}
	word := func() (text string) {
		for range random.IntN(6) {
			text += pieces[random.IntN(len(pieces))]
		}
		if reference.MatchString(text) {
			return ""
		}
		return text
	}
	type settings struct {
		Command []string
		Env     map[string]string
	}
	for range 300 {
		before, after := word(), word()
		want := settings{[]string{"run", word(), word(), before + "<X>" + after}, map[string]string{word(): word()}}
		server := map[string]any{"command": "run", "args": []string{want.Command[1], want.Command[2], before + "${X}" + after}, "env": want.Env, "x" + word(): 1}
		blocks := must.Get(Import(write(t, "mcp.json", string(must.Get(json.Marshal(map[string]any{"servers": map[string]any{word(): server}})))))).Blocks
		if plugins := load(t, blocks).Plugins; len(plugins) != 1 || !reflect.DeepEqual(must.Decode[settings](t, plugins[0].Settings), want) {
			t.Fatalf("%q became %s, from:\n%s", want, plugins[0].Settings, blocks)
		}
	}
}

func TestNamesStayApart(t *testing.T) {
	blocks := must.Get(Import(write(t, ".claude.json", `{"mcpServers": {"A b": {"command": "x", "env": {"KEY": "one"}}, "记忆": {"command": "x", "env": {"KEY": "two"}}},
		"projects": {"/p": {"mcpServers": {"a-b": {"command": "x", "env": {"KEY": "one"}}}}}}`))).Blocks
	var got []string
	for _, p := range load(t, blocks).Plugins {
		got = append(got, p.Name+must.Decode[struct{ Env map[string]string }](t, p.Settings).Env["KEY"])
	}
	if want := []string{"a-b<KEY>", "server<KEY_2>", "a-b-2<KEY>"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestABadFileIsNamedWithoutItsSecrets(t *testing.T) {
	for text, want := range map[string]string{
		" \n":                              "is empty",
		"{\n\"servers\": s3cr3t}":          "line 2, column 12",
		"{\n\"caf\xe9\": 1}":               "line 2 is not UTF-8",
		`[]`:                               `"mcpServers" or "servers"`,
		`{"servers": {"a": 1}}`:            `either "command" or "url"`,
		`{"servers": {"a": {"args": ""}}}`: `"args" is of the wrong type`,
		strings.Repeat("[", 1<<20):         "too large",
		strings.Repeat("[", maxBrackets):   "not JSON",
	} {
		if _, err := Import(write(t, "mcp.json", text)); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "s3cr3t") {
			t.Errorf("%.40q: want %q, got %v", text, want, err)
		}
	}
}
