package harness

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/caphost/caphost/host/internal/harness/must"

	"github.com/gofrs/flock"
)

const module = "github.com/caphost/caphost"

// Root returns the checkout's top folder.
var Root = sync.OnceValue(func() string {
	out, _ := exec.Command("go", "env", "GOMOD").Output()
	return filepath.Dir(strings.TrimSpace(string(out)))
})

var built sync.Map // folder of a package to func() (string, error)

// Build returns the program of a main package, such as "host/cmd/caphost". All
// test processes of a checkout share it, so do not change the file.
func Build(t testing.TB, pkg string) string {
	t.Helper()
	noteSources()
	return build(t, Root(), pkg)
}

// noteSources lists the source folders. go test caches a result until a folder
// that the test opened changes, and cannot see what another process compiles.
var noteSources = sync.OnceFunc(func() {
	for _, dir := range []string{"host", "sdk", "plugins", "examples"} {
		_ = filepath.WalkDir(filepath.Join(Root(), dir), func(_ string, entry fs.DirEntry, err error) error {
			if err == nil && entry.Name() == "node_modules" {
				return fs.SkipDir
			}
			return nil
		})
	}
})

// Caphost returns the built host.
func Caphost(t testing.TB) string { return Build(t, "host/cmd/caphost") }

// BuildWith builds the host of the source tree at root with other text in some
// of its files, and leaves the tree as it is.
func BuildWith(t testing.TB, root string, files map[string]string) (program string) {
	dir := t.TempDir()
	write := func(name string, text []byte) string {
		must.Succeed(t, os.WriteFile(filepath.Join(dir, name), text, 0o600))
		return filepath.Join(dir, name)
	}
	overlay := struct{ Replace map[string]string }{map[string]string{}}
	for file, text := range files {
		overlay.Replace[filepath.Join(root, file)] = write(path.Base(file), []byte(text))
	}
	program = filepath.Join(dir, "caphost")
	cmd := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-s -w", "-overlay", write("overlay.json", must.Get(json.Marshal(overlay))), "-o", program, "./host/cmd/caphost")
	cmd.Dir = root
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	return program
}

func build(t testing.TB, root, pkg string) string {
	t.Helper()
	once, _ := built.LoadOrStore(filepath.Join(root, pkg), sync.OnceValues(func() (string, error) { return install(root, pkg) }))
	program, err := once.(func() (string, error))()
	if err != nil {
		t.Fatal(err)
	}
	return program
}

// lockCached returns the path of an entry in the user's cache, which no other
// test process will write until unlock is called.
func lockCached(elem ...string) (entry string, unlock func(), err error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", nil, err
	}
	entry = filepath.Join(cache, "caphost-test", filepath.Join(elem...))
	if err := os.MkdirAll(filepath.Dir(entry), 0o755); err != nil {
		return "", nil, err
	}
	lock := flock.New(entry + ".lock")
	if err := lock.Lock(); err != nil {
		return "", nil, err
	}
	return entry, func() { _ = lock.Close() }, nil
}

// install builds a program of the source tree at root into the user's cache,
// unless it is current there.
func install(root, pkg string) (string, error) {
	program, unlock, err := lockCached(fmt.Sprintf("%.8x", sha256.Sum256([]byte(root))), pkg, path.Base(pkg)) // Two packages may have one name.
	if err != nil {
		return "", err
	}
	defer unlock()
	run := func(verb string, flags ...string) ([]byte, error) {
		cmd := exec.Command("go", append(append([]string{verb, "-buildvcs=false"}, flags...), module+"/"+pkg)...)
		cmd.Dir, cmd.Env = root, append(os.Environ(), "GOBIN="+filepath.Dir(program))
		return cmd.CombinedOutput()
	}
	// Installing touches even a current file, which a running host would take for an upgrade.
	if stale, _ := run("list", "-f", "{{.Stale}}"); string(stale) != "false\n" {
		if out, err := run("install"); err != nil {
			return "", fmt.Errorf("building %s in %s: %w\n%s", pkg, root, err, out)
		}
	}
	return program, nil
}
