package mcp

import (
	"io/fs"
	"os"
	"path/filepath"

	"github.com/caphost/caphost/sdk"
)

// finishInstalls makes the programs executable that npx or uvx has installed,
// and reports whether any was not. They do that with chmod, which the sandbox
// skips, so here each is written anew.
func finishInstalls(setup sdk.Setup) (changed bool) {
	for root, pattern := range map[string]string{npmCache(setup): "_npx/*/node_modules/.bin/*", setup.StateDir: ".cache/uv/archive-v0/*/bin/*"} {
		names, _ := fs.Glob(os.DirFS(root), pattern)
		for _, name := range names {
			program, _ := filepath.EvalSymlinks(filepath.Join(root, name))
			if info, err := os.Stat(program); err != nil || !info.Mode().IsRegular() || info.Mode()&0o100 != 0 {
				continue
			}
			text, err := os.ReadFile(program)
			if err == nil && os.WriteFile(program+".new", text, 0o700) == nil && os.Rename(program+".new", program) == nil {
				changed = true
			}
		}
	}
	return changed
}
