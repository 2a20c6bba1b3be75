package mcpjson

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclwrite"
)

// maxLabel leaves room in a tool's name for its own part.
const maxLabel = 24

// Result is what a file becomes.
type Result struct {
	// Blocks is HCL, which loads once the variables that its first lines name are set.
	Blocks string
	// Skipped says of each server that has no block why.
	Skipped []string
}

// Import reads a file. It is an error if no server in it can have a block. No
// value that looks like a secret is in the result or the error.
func Import(path string) (r Result, err error) {
	top, err := parse(path)
	if err != nil {
		return r, err
	}
	w := &writer{workspace: workspace(path), labels: map[string]bool{}, values: map[string]string{}}
	var grants []string
	for _, entry := range find(top) {
		s, err := readServer(entry.value)
		if err != nil {
			r.Skipped = append(r.Skipped, fmt.Sprintf("%q is skipped: %v", entry.name, err))
			continue
		}
		grants = append(grants, quote("*/"+w.block(entry.name, s)))
	}
	if len(grants) == 0 {
		return r, fmt.Errorf("%s has no server to import: %s", path, cmp.Or(strings.Join(r.Skipped, "; "), `expected an object with "mcpServers" or "servers"`))
	}
	var head string
	if len(w.needed) > 0 {
		head = "# Set these variables where the host runs:\n#   " + strings.Join(w.needed, "\n#   ") + "\n"
	}
	w.line("\n# A tenant gets these servers' queries through allow, and their actions only through allow_actions:")
	w.line("#   tenant \"default\" {\n#     allow         = [%s]\n#     allow_actions = [%[1]s]\n#   }", strings.Join(grants, ", "))
	r.Blocks = strings.TrimLeft(string(hclwrite.Format([]byte(head+w.String()))), "\n")
	return r, nil
}

// workspace returns the folder that a file's ${workspaceFolder} means.
func workspace(path string) string {
	path, _ = filepath.Abs(path) // It has been opened.
	dir := filepath.Dir(path)
	if slices.Contains([]string{".vscode", ".cursor"}, filepath.Base(dir)) {
		return filepath.Dir(dir)
	}
	return dir
}

type writer struct {
	strings.Builder
	workspace string
	labels    map[string]bool
	// values has what each variable stands for, and needed says it for the operator.
	values map[string]string
	needed []string
}

func (w *writer) line(format string, args ...any) { fmt.Fprintf(w, format+"\n", args...) }

var (
	notInLabel  = regexp.MustCompile(`[^a-z0-9_]+`)
	identifier  = regexp.MustCompile(`^[A-Z][A-Za-z0-9_-]*$`) // No keyword of HCL's begins with a capital.
	placeholder = regexp.MustCompile(`\{\{\s*[A-Za-z0-9_-]+\s*\}\}`)
)

func (w *writer) label(name string) string {
	base := cmp.Or(strings.Trim(fmt.Sprintf("%.*s", maxLabel, strings.Trim(notInLabel.ReplaceAllString(strings.ToLower(name), "-"), "-")), "-"), "server")
	label := base
	for n := 2; w.labels[label]; n++ {
		label = fmt.Sprintf("%s-%d", base, n)
	}
	w.labels[label] = true
	return label
}

// block writes a server's block, and returns its label.
func (w *writer) block(name string, s server) string {
	label := w.label(name)
	if w.line(""); label != name {
		w.line("# From %q.", name)
	}
	if w.line("plugin %s {\nuse = \"mcp\"", quote(label)); s.disabled {
		w.line("enabled = false")
	}
	w.line("settings {")
	var words, folders []string
	for i := range s.command {
		words = append(words, w.argument(label, s.command, i))
		if info, err := os.Stat(w.local(s.command[i])); i > 0 && err == nil && info.IsDir() {
			folders = append(folders, words[i])
		}
	}
	if s.command != nil {
		w.line("command = [%s]", strings.Join(words, ", "))
	} else {
		w.line("url = %s", w.address(label, s.url))
	}
	w.object("env", s.env, label, w.variableValue)
	w.object("headers", s.headers, label, w.headerValue)
	w.line("}")
	w.advise(s, folders)
	w.line("# If its calls rightly repeat, as a browser's do:\n#   capability \"*\" { repeat_window = \"0s\" }\n}")
	return label
}

func (w *writer) object(name string, pairs []pair, label string, value func(label string, p pair) string) {
	if len(pairs) == 0 {
		return
	}
	w.line("%s = {", name)
	for _, p := range pairs {
		key := p.name
		if !identifier.MatchString(key) {
			key = quote(key)
		}
		w.line("%s = %s", key, value(label, p))
	}
	w.line("}")
}

// advise names what will not work here as it did in the client.
func (w *writer) advise(s server, folders []string) {
	if len(s.unused) > 0 {
		w.line("# These have no counterpart, and were left out: %q.", s.unused)
	}
	if len(folders) > 0 {
		w.line("# It can read the folders in its arguments. To let it write there:\n#   sandbox { write = [%s] }", strings.Join(folders, ", "))
	}
	if s.command != nil && slices.Contains([]string{"docker", "podman"}, filepath.Base(s.command[0])) {
		w.line("# A container cannot be started from inside the sandbox. To lift that:\n#   sandbox { enabled = false }")
	}
	if found := placeholder.FindString(fmt.Sprint(s.command, s.url, s.env, s.headers)); found != "" {
		w.line("# Here %q is read as a placeholder, and not as text.", found)
	}
}
