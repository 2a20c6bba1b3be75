package sandbox

import "path/filepath"

// Resolve makes a path absolute, and follows the links in as much of it as exists.
func Resolve(path string) string {
	if abs, err := filepath.Abs(path); err == nil {
		path = abs
	}
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	if dir := filepath.Dir(path); dir != path {
		return filepath.Join(Resolve(dir), filepath.Base(path))
	}
	return path
}

// ResolveFolder is Resolve for all but the last name, and so says where a link itself lies.
// That is as secret as its target: an editor may put the file itself there.
func ResolveFolder(path string) string {
	return filepath.Join(Resolve(filepath.Dir(path)), filepath.Base(path))
}

// Within reports whether path is dir or lies beneath it.
func Within(dir, path string) bool {
	rel, err := filepath.Rel(dir, path)
	return err == nil && filepath.IsLocal(rel)
}
