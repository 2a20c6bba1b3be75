package harness

import (
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/gofrs/flock"
)

const module = "github.com/caphost/caphost"

// Root returns the checkout's top folder.
var Root = sync.OnceValue(func() string {
	out, _ := exec.Command("go", "env", "GOMOD").Output()
	return filepath.Dir(strings.TrimSpace(string(out)))
})

var built sync.Map // package to func() (string, error)

// Build returns the program of a main package, such as "host/cmd/caphost". All
// test processes of a checkout share it, so do not change the file.
func Build(t testing.TB, pkg string) string {
	t.Helper()
	once, _ := built.LoadOrStore(pkg, sync.OnceValues(func() (string, error) { return install(pkg) }))
	program, err := once.(func() (string, error))()
	if err != nil {
		t.Fatal(err)
	}
	return program
}

// Caphost returns the built host.
func Caphost(t testing.TB) string { return Build(t, "host/cmd/caphost") }

// install builds a program into the user's cache, unless it is current there.
func install(pkg string) (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	dir := filepath.Join(cache, "caphost-test", fmt.Sprintf("%.8x", sha256.Sum256([]byte(Root()))))
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return "", err
	}
	lock := flock.New(filepath.Join(dir, path.Base(pkg)+".lock"))
	if err := lock.Lock(); err != nil {
		return "", err
	}
	defer func() { _ = lock.Close() }()
	run := func(verb string, flags ...string) ([]byte, error) {
		cmd := exec.Command("go", append(append([]string{verb, "-buildvcs=false"}, flags...), module+"/"+pkg)...)
		cmd.Dir, cmd.Env = Root(), append(os.Environ(), "GOBIN="+dir)
		return cmd.CombinedOutput()
	}
	// Installing touches even a current file, which a running host would take for an upgrade.
	if stale, _ := run("list", "-f", "{{.Stale}}"); string(stale) != "false\n" {
		if out, err := run("install"); err != nil {
			return "", fmt.Errorf("building %s: %w\n%s", pkg, err, out)
		}
	}
	return filepath.Join(dir, path.Base(pkg)), nil
}
