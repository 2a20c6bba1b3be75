package config

import (
	"cmp"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/knadh/koanf/v2"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

//go:embed plugins.hcl
var builtIn []byte

const (
	defaultFile = "plugins.hcl"
	maxFileSize = 4 << 20
)

// Options are what a command knows before it reads the configuration.
type Options struct {
	File    string   // --config; when empty, ./plugins.hcl or else the built-in copy
	Listen  string   // --listen
	DataDir string   // --data-dir
	Bundled []string // the names of the plugins in this binary
	Environ []string // as from os.Environ, which Load does not read by itself
}

// Load reads and checks the configuration. Flags override variables, which
// override the file. Mistakes come back all together, as [Problems].
func Load(opts Options) (*Config, error) {
	c, err := Draft(opts)
	if err != nil {
		return nil, err
	}
	return c, nil
}

// LoadForStore is Load for a command that only works on the store. It passes
// over mistakes in the blocks that only a serving host reads, so that a key can
// be revoked from a shell that lacks the secrets of plugins and NATS.
func LoadForStore(opts Options) (*Config, error) {
	return loadPassingOver(opts, "plugin", "tenant", "server", "admin", "docs", "oauth", "oidc", "nats")
}

// LoadForConsumer is LoadForStore for a command that reads events too.
func LoadForConsumer(opts Options) (*Config, error) {
	return loadPassingOver(opts, "plugin", "tenant", "server", "admin", "docs", "oauth", "oidc")
}

func loadPassingOver(opts Options, blocks ...string) (*Config, error) {
	c, err := Draft(opts)
	if problems, ok := errors.AsType[Problems](err); ok {
		problems = slices.DeleteFunc(problems, func(p Problem) bool {
			block, _, _ := strings.Cut(p.Message, ".") // A message begins with its setting's name.
			return slices.Contains(blocks, block)
		})
		if len(problems) > 0 {
			return nil, problems
		}
		return c, nil
	}
	return c, err
}

// Draft is Load, but with the mistakes it returns what could be read in spite
// of them, less the plugins that they would keep from starting as meant. The
// Config is nil only if the file cannot be read.
func Draft(opts Options) (*Config, error) {
	c, text, err := find(opts.File)
	if err != nil {
		return nil, err
	}
	vars := map[string]string{}
	for _, entry := range opts.Environ {
		name, value, _ := strings.Cut(entry, "=")
		vars[name] = value
	}

	file := newParser(c, vars)
	k := koanf.New(".")
	syntaxErr := k.Load(source(text), file)
	problems := file.problems
	c.setDefaults(file.labels, k.Exists)
	table := c.settings()
	misnamed := table.checkNames(k.Raw(), c.origins, &problems)

	for _, o := range overrides(c, table, k, vars, opts) {
		if err := k.Set(o.key, o.value); err != nil {
			return nil, fmt.Errorf("apply %s: %w", o.source, err)
		}
		c.origins[o.key] = Position{Source: o.source}
	}
	// A value that could not be read has had its message. Checks that follow
	// from it would only add misleading ones.
	broken := file.broken
	for _, s := range table {
		if value := k.Get(s.key); value != nil {
			if err := s.set(value); err != nil {
				problems.add(c.origins.of(s.key), "%s: %v%s", s.key, err, invisibleHint(value))
				broken[s.key] = true
			}
		}
	}
	if syntaxErr != nil {
		return c, syntaxErr
	}
	(&checker{c, opts.Bundled, broken, &problems}).check()

	if len(problems) > 0 {
		maps.Copy(broken, misnamed)
		c.Plugins = slices.DeleteFunc(c.Plugins, func(p Plugin) bool { return !startable(p.Name, broken) })
		return c, problems.Sorted()
	}
	return c, nil
}

// startable reports whether all that decides a plugin's process was read.
func startable(name string, broken map[string]bool) bool {
	for key := range broken {
		if rest, ok := strings.CutPrefix(key+".", "plugin."+name+"."); ok {
			setting, _, _ := strings.Cut(rest, ".")
			if slices.Contains([]string{"", "enabled", "use", "command", "sha256", "env", "sandbox", "settings", "credentials", "per_tenant"}, setting) {
				return false
			}
		}
	}
	return true
}

// find returns the configuration's text, and a Config that says where it is from.
func find(named string) (*Config, []byte, error) {
	name := cmp.Or(named, defaultFile)
	path, err := filepath.Abs(name)
	if err != nil {
		return nil, nil, fmt.Errorf("find the configuration: %w", err)
	}
	c := &Config{File: path, Dir: filepath.Dir(path), path: path}
	text, err := readText(path)
	if named == "" && errors.Is(err, fs.ErrNotExist) {
		// A dangling link was meant to be a configuration, and the built-in
		// one, which allows everything, must not take its place.
		if _, missing := os.Lstat(path); missing != nil {
			c.File, name, text, err = "", "built-in "+defaultFile, builtIn, nil
		}
	}
	if err != nil {
		return nil, nil, fmt.Errorf("read the configuration %s: %w", path, err)
	}
	c.text, c.origins = text, origins{"": {Source: name}}
	return c, text, nil
}

// To HCL a lone CR ends no line, so a first comment would swallow the file.
var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// readText returns a file without its BOM and with LF line ends. Its errors
// leave out the path.
func readText(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, withoutPath(err)
	}
	defer func() { _ = f.Close() }()
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(f, unicode.BOMOverride(transform.Nop)), maxFileSize+1))
	if err != nil {
		return nil, withoutPath(err)
	}
	if len(text) > maxFileSize {
		return nil, fmt.Errorf("it is larger than %d MiB", maxFileSize>>20)
	}
	return []byte(lineEnds.Replace(string(text))), nil
}

func withoutPath(err error) error {
	if e, ok := errors.AsType[*fs.PathError](err); ok {
		return e.Err
	}
	return err
}

// source is the koanf.Provider of text that is already read.
type source []byte

func (s source) ReadBytes() ([]byte, error)    { return s, nil }
func (s source) Read() (map[string]any, error) { return nil, errors.ErrUnsupported }

// outside is the text of a variable or flag. As a path it starts from the
// working directory, and as a list it has commas between its items.
type outside string

type override struct {
	key, source string
	value       any
}

var variableSpelling = strings.NewReplacer(".", "__", "-", "_")

func variableFor(key string) string {
	return "CAPHOST_" + strings.ToUpper(variableSpelling.Replace(key))
}

// overrides lists what variables and flags set, the weakest first.
func overrides(c *Config, table table, file *koanf.Koanf, vars map[string]string, opts Options) []override {
	var all []override
	add := func(key, source, text string) {
		if text != "" {
			all = append(all, override{key, source, outside(text)})
		}
	}
	for _, s := range table {
		name := variableFor(s.key)
		add(s.key, name, vars[name])
	}
	names := slices.Sorted(maps.Keys(vars))
	for _, p := range c.Plugins {
		block := "plugin." + p.Name + ".settings."
		prefix := variableFor(block)
		for _, name := range names {
			if rest, ok := strings.CutPrefix(name, prefix); ok && rest != "" && vars[name] != "" {
				key := block + strings.ToLower(strings.ReplaceAll(rest, "__", "."))
				all = append(all, override{key, name, likeValue(file.Get(key), vars[name])})
			}
		}
	}
	add("server.listen", "--listen", opts.Listen)
	add("data_dir", "--data-dir", opts.DataDir)
	return all
}

// likeValue types a variable that overrides one of a plugin's settings. With
// no schema to go by, it stays text unless the file's value is something else.
func likeValue(old any, text string) any {
	if _, isText := old.(string); old != nil && !isText {
		if value, err := decodeJSON([]byte(text)); err == nil && json.Valid([]byte(text)) {
			return value
		}
	}
	return text
}
