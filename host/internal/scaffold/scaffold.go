// Package scaffold writes a new plugin's module. Start at Write.
package scaffold

import (
	"bytes"
	"context"
	"embed"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"text/template"
)

//go:embed templates
var templates embed.FS

// tryArguments has, for each folder of templates, arguments that its plugin answers.
var tryArguments = map[string]string{
	Query:              "name=Ada",
	Action:             "name=ada",
	"public_holiday":   "region=XC start_date=2026-08-01 end_date=2026-08-31",
	"scholarly_search": "query=engine",
}

// The kinds of plugin whose capability is a new one.
const (
	Query  = "new"
	Action = "action"
)

// Capabilities lists the bundled capabilities that a new plugin can provide.
func Capabilities() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(tryArguments)), func(name string) bool { return name == Query || name == Action })
}

// Module is a plugin that Write has made.
type Module struct {
	// Dir is absolute.
	Dir string
	// Name is that of the module, the plugin and its program.
	Name       string
	Capability string
	// Arguments make a first call, as name=value words.
	Arguments string
}

var notInName = regexp.MustCompile(`[^a-z0-9_]+`)

// Write makes a module in dir, which must be absent or empty, and names it
// after the folder. kind is Query, Action or one of Capabilities.
func Write(dir, kind string, sdk SDK) (Module, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return Module{}, err
	}
	name := strings.Trim(notInName.ReplaceAllString(strings.ToLower(filepath.Base(dir)), "-"), "-")
	m := Module{Dir: dir, Name: name, Capability: kind, Arguments: tryArguments[kind]}
	own := kind == Query || kind == Action
	if own {
		m.Capability = strings.ReplaceAll(name, "-", "_")
	}
	switch {
	case name == "" || len(name) > 64:
		return m, errors.New("the folder's name becomes the plugin's; give it 1 to 64 of a-z, 0-9, - and _")
	case own && slices.Contains(Capabilities(), m.Capability):
		return m, fmt.Errorf("%s is a bundled capability; to provide it, add --capability %[1]s", m.Capability)
	}
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return m, err
	}
	if slices.ContainsFunc(entries, func(e os.DirEntry) bool { return e.Name() != ".git" }) {
		return m, fmt.Errorf("%s is not empty; name a new folder", dir)
	}

	// A bare name could be a standard package's, such as "time".
	files, err := sdk.moduleFiles("example.com/" + name)
	if err != nil {
		return m, err
	}
	files[".gitignore"] = fmt.Appendf(nil, "/%s\n/%[1]s.exe\n", name)
	for _, t := range template.Must(template.ParseFS(templates, "templates/"+kind+"/*")).Templates() {
		var text bytes.Buffer
		if err := t.Execute(&text, m); err != nil {
			return m, err
		}
		files[strings.TrimSuffix(t.Name(), ".tmpl")] = text.Bytes()
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return m, err
	}
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(dir, name), text, 0o644); err != nil {
			return m, err
		}
	}
	return m, nil
}

// Tidy has the go command list the module's dependencies, which it may have to
// download. The module does not build until this has succeeded.
func (m Module) Tidy(ctx context.Context) error {
	tidy := exec.CommandContext(ctx, "go", "mod", "tidy")
	tidy.Dir = m.Dir
	if out, err := tidy.CombinedOutput(); err != nil {
		return fmt.Errorf("go mod tidy: %w\n%s", err, bytes.TrimSpace(out))
	}
	return nil
}
