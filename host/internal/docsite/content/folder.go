package content

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// Open returns dir for [Load]. No symbolic link can lead out of it. If it
// cannot be opened, it loads as an empty site with one problem.
func Open(dir string) (fsys fs.FS, done func()) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return absentFolder{err}, func() {}
	}
	return &folder{root.FS(), dir}, func() { _ = root.Close() } // Nothing was written.
}

type absentFolder struct{ err error }

func (f absentFolder) Open(string) (fs.File, error) { return nil, f.err }

// folder also takes names that begin with "../", as site generators keep their
// settings above the folder of pages. Only settings are read by such names.
type folder struct {
	inside fs.FS
	dir    string
}

// place returns f's absolute path, without symbolic links.
func (f *folder) place() string {
	dir, _ := filepath.Abs(f.dir)
	dir, _ = filepath.EvalSymlinks(dir) // It has just been opened.
	return dir
}

func (f *folder) find(name string) (fs.FS, string) {
	if !strings.HasPrefix(name, "../") {
		return f.inside, name
	}
	file := filepath.Join(f.place(), filepath.FromSlash(name))
	return os.DirFS(filepath.Dir(file)), filepath.Base(file)
}

func (f *folder) Open(name string) (fs.File, error) {
	fsys, name := f.find(name)
	return fsys.Open(name)
}

// Stat does not open the file, which would block on a named pipe.
func (f *folder) Stat(name string) (fs.FileInfo, error) { return fs.Stat(f.find(name)) }

func (f *folder) ReadDir(name string) ([]fs.DirEntry, error) { return fs.ReadDir(f.inside, name) }
