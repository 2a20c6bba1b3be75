package sandbox

import (
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"slices"
	"strings"
)

// This file grants what a program of someone else's needs, going by its command alone.

var (
	scripts = []string{".js", ".mjs", ".cjs", ".ts", ".mts", ".py"}
	// manifests mark the top of a script's project.
	manifests = []string{"package.json", "pyproject.toml", "requirements.txt"}
)

// command grants a program, the files and folders that its arguments name, and the project of each script among them.
func (g *granter) command(words, writable []string) {
	if program, err := exec.LookPath(words[0]); err == nil {
		g.program(program, maxInterpreters)
		g.project(Resolve(program))
		switch filepath.Base(program) {
		case "uvx": // It only starts uv, which looks for a Python.
			g.program(filepath.Join(filepath.Dir(Resolve(program)), "uv"), 0)
			if python, err := exec.LookPath("python3"); err == nil {
				g.program(python, 0)
			}
		case "npx": // It prefers what a script in the working directory would import.
			g.project(Resolve("npx.js"))
		}
	}
	for _, word := range words[1:] {
		if _, value, joined := strings.Cut(word, "="); joined && strings.HasPrefix(word, "-") {
			word = value
		}
		info, err := os.Stat(word)
		named, _ := filepath.Abs(word)
		// Where the program may write, it could put a link to anything in the path's place.
		if err != nil || slices.ContainsFunc(writable, func(dir string) bool { return Within(dir, named) || Within(Resolve(dir), named) }) {
			continue
		}
		switch path := Resolve(word); {
		case info.Mode().IsRegular():
			g.outside(path, read)
			g.project(path)
		case info.IsDir() && !g.covers(path): // "/" or "." may well mean something else.
			g.outside(path, read)
		}
	}
}

// project grants what a script imports: its nearest folder with a manifest, and
// each node_modules above it. A home folder or the configuration's is no project.
func (g *granter) project(script string) {
	if !slices.Contains(scripts, filepath.Ext(script)) {
		return
	}
	home := ""
	if account, err := user.Current(); err == nil {
		home = Resolve(account.HomeDir)
	}
	found := false
	for below, dir := script, filepath.Dir(script); below != dir; below, dir = dir, filepath.Dir(dir) {
		g.outside(filepath.Join(dir, "node_modules"), read)
		if found || !slices.ContainsFunc(manifests, func(name string) bool { return exists(filepath.Join(dir, name)) }) {
			continue
		}
		if found = true; !g.covers(dir) && !Within(dir, home) {
			g.outside(dir, read)
			continue
		}
		g.outside(filepath.Join(dir, "package.json"), read)
		if !g.covers(below) && !Within(below, home) {
			g.outside(below, read)
		}
	}
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// covers reports whether something protected lies beneath a resolved path.
func (g *granter) covers(path string) bool {
	return slices.ContainsFunc(g.protected, func(p string) bool { return Within(path, p) })
}
