package main

import (
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"testing"
)

const (
	module   = "github.com/caphost/caphost/"
	internal = "host/internal/"
)

// layers lists the packages of host/internal from the top. Each imports only
// from lower layers, and from its own folder.
var layers = [][]string{
	{"harness"},
	{"cli"},
	{"app"},
	{"adminapi", "console", "control", "mcpjson", "metrics", "scaffold"},
	{"manage"},
	{"config", "status"},
	{"httpapi", "mcp", "docsite", "store", "supervisor"},
	{"rest"},
	{"jsonrpc", "oauth", "usage", "audit", "sandbox"},
	{"invoke", "web", "events"},
	{"catalog"},
	{"admission", "cache", "ledger", "tracing"},
	{"access"},
	{"upkeep", "pins", "search", "throttle", "disk", "shares"},
	{"call"},
}

// only says which folders may import what begins with a path.
var only = map[string][]string{
	internal + "config":               {internal + "cli", internal + "app", internal + "manage"},
	internal + "harness":              {internal + "harness", "host/e2e", "host/bench"},
	internal + "events":               {internal + "app", internal + "control", internal + "usage", internal + "audit"},
	"host":                            {"host"},
	"plugins":                         {"host/cmd/caphost"},
	"plugins/internal":                {"plugins"},
	"examples":                        {},
	"docs":                            {"host"},
	"sdk/hosting":                     {"host", "sdk", "plugins/internal"},
	"sdk/openapi":                     {"host", "plugins", "sdk/openapi"},
	"sdk/budget":                      {"host", "sdk", "plugins/openapi", "plugins/mcp"},
	"sdk/redact":                      {"sdk", "plugins", internal + "mcpjson"},
	"sdk/protocol":                    {"host", "sdk"},
	"database/sql":                    {internal + "store"},
	"github.com/jackc":                {internal + "store"},
	"github.com/nats-io":              {internal + "events", internal + "harness", "examples/consumers", "host/bench", "host/e2e"},
	"github.com/hashicorp/go-plugin":  {"sdk", "host/e2e"},
	"github.com/modelcontextprotocol": {"host/e2e", "host/bench", "examples", "plugins/mcp"},
}

func within(dir, name string) bool { return name == dir || strings.HasPrefix(name, dir+"/") }

// layer returns the top folder and the layer of a package in host/internal.
func layer(pkg string) (string, int) {
	top, _, _ := strings.Cut(strings.TrimPrefix(pkg, internal), "/")
	return top, slices.IndexFunc(layers, func(names []string) bool { return slices.Contains(names, top) })
}

// objection says why from may not import to, or is empty.
func objection(from, to string) string {
	rule := ""
	for prefix := range only {
		if within(prefix, to) && len(prefix) > len(rule) {
			rule = prefix
		}
	}
	if rule != "" && !slices.ContainsFunc(only[rule], func(dir string) bool { return within(dir, from) }) {
		return "that is only for: " + strings.Join(only[rule], ", ")
	}
	if strings.HasPrefix(from, internal) && strings.HasPrefix(to, internal) {
		upper, above := layer(from)
		lower, below := layer(to)
		switch {
		case above < 0 || below < 0:
			return "give the new package a place in layers"
		case upper != lower && above >= below:
			return "that is not in a lower layer"
		}
	}
	return ""
}

func TestImportsRunOneWay(t *testing.T) {
	root, files := os.DirFS("../../.."), 0
	err := fs.WalkDir(root, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && slices.Contains([]string{".git", ".ci", "data", "node_modules", "testdata"}, entry.Name()):
			return fs.SkipDir
		case path.Ext(name) != ".go" || strings.HasSuffix(name, "_test.go"):
			return nil
		}
		// Not go list, which would pass over the files for other systems.
		file, err := parser.ParseFile(token.NewFileSet(), "../../../"+name, nil, parser.ImportsOnly)
		if err != nil {
			return err
		}
		files++
		for _, spec := range file.Imports {
			to, _ := strconv.Unquote(spec.Path.Value)
			if why := objection(path.Dir(name), strings.TrimPrefix(to, module)); why != "" {
				t.Errorf("%s imports %s; %s", name, to, why)
			}
		}
		return nil
	})
	if err != nil || files == 0 {
		t.Fatalf("read %d files (error: %v)", files, err)
	}
}

func TestTheImportRulesRefuse(t *testing.T) {
	for _, pair := range [][2]string{
		{internal + "ledger", internal + "invoke"}, {internal + "httpapi", internal + "mcp"}, {internal + "web", internal + "invoke"}, {internal + "invoke", internal + "events"},
		{internal + "harness", internal + "config"}, {internal + "usage", "database/sql"}, {internal + "app", "plugins/arxiv"},
		{"sdk", internal + "call"}, {"plugins/arxiv", "sdk/hosting/schema"}, {"plugins/arxiv", "plugins/crossref"},
	} {
		if objection(pair[0], pair[1]) == "" {
			t.Errorf("%s may import %s", pair[0], pair[1])
		}
	}
}
