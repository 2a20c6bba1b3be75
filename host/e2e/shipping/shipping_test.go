//go:build linux

// Package shipping tests that what users download is enough to run a host.
package shipping

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/caphost/caphost/host/internal/docsite"
	"github.com/caphost/caphost/host/internal/harness"
	"github.com/caphost/caphost/host/internal/harness/must"
	"github.com/caphost/caphost/sdk/hosting/testenv"
)

const (
	module  = "github.com/caphost/caphost"
	version = "v0.0.1-test"
)

func run(t *testing.T, dir string, env []string, words ...string) string {
	t.Helper()
	var stderr bytes.Buffer
	cmd := exec.Command(testenv.Program(t, words[0]), words[1:]...)
	cmd.Dir, cmd.Env, cmd.Stderr = dir, append(os.Environ(), env...), &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", strings.Join(words, " "), err, out, &stderr)
	}
	return strings.TrimSpace(string(out))
}

// download returns the module as "go install" gets it from a git remote that
// holds this working tree: without nested modules, links or ignored files.
func download(t *testing.T) string {
	remote := t.TempDir()
	env := []string{"GIT_CONFIG_GLOBAL=" + filepath.Join(t.TempDir(), "gitconfig")}
	git := func(args ...string) {
		run(t, harness.Root(), env, append([]string{"git", "--git-dir", remote}, args...)...)
	}
	git("init", "--bare")
	git("config", "--global", "url.file://"+remote+".insteadOf", "https://"+module)
	git("--work-tree", ".", "add", "--all")
	git("--work-tree", ".", "-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "-m", "Test")
	git("tag", version)

	env = append(env, "GIT_ALLOW_PROTOCOL=file", "GOPROXY=direct", "GOSUMDB=off", "GOMODCACHE="+t.TempDir(), "GOFLAGS=-modcacherw")
	var found struct{ Dir string }
	if err := json.Unmarshal([]byte(run(t, t.TempDir(), env, "go", "mod", "download", "-json", module+"@"+version)), &found); err != nil {
		t.Fatal(err)
	}
	return found.Dir
}

// serves runs the program in a folder that is no checkout.
func serves(t *testing.T, program, dir string) *harness.Host {
	h := harness.New(t, "", "CAPHOST_ADMIN__LISTEN=127.0.0.1:0")
	h.Program, h.Dir, h.DataDir = program, dir, filepath.Join(dir, "data")
	h.Start()
	for _, p := range h.Status().Providers {
		if !p.Available {
			t.Errorf("%s is not available: %s", p.Name, p.Problem)
		}
	}
	for _, via := range []harness.Transport{harness.HTTP, harness.MCP202607} {
		a := h.Client().Expect("", via, "public_holiday", `{"region":"CN","start_date":"2025-10-01","end_date":"2025-10-11"}`)
		if !bytes.Contains(a.Result, []byte(`"working_days":3`)) {
			t.Errorf("over %s, the result is %s", via, a.Result)
		}
	}
	r, err := harness.Client{Host: h}.Do("POST", docsite.Path,
		`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"docs_search","arguments":{"query":"systemd"}}}`)
	if err != nil || !bytes.Contains(r.Body, []byte("installing")) {
		t.Errorf("the manual is not in the binary: %d %s (error: %v)", r.Status, r.Body, err)
	}
	h.Stop()
	if calls := h.Run("calls"); strings.Count(calls, "succeeded") != 2 {
		t.Errorf("the call log is:\n%s", calls)
	}
	return h
}

// A build in another folder would compile everything again, so this shows that
// it would be given the same files as the checkout's build, and runs that.
func TestGoInstallGetsAllThatTheBinaryNeeds(t *testing.T) {
	t.Parallel()
	source := download(t)
	inputs := func(dir string) []string {
		const format = `{{range .GoFiles}}{{$.ImportPath}}/{{.}} {{end}}{{range .EmbedFiles}}{{$.ImportPath}}/{{.}} {{end}}`
		return strings.Fields(run(t, dir, nil, "go", "list", "-deps", "-f", format, "./host/cmd/caphost"))
	}
	shipped := inputs(source)
	for _, file := range append(inputs(harness.Root()), module+"/docs/en-US/operating.md") {
		if !slices.Contains(shipped, file) {
			t.Errorf("the module lacks %s", file)
		}
	}
	// Given a version, "go install" refuses a module that has either.
	var mod struct{ Replace, Exclude []json.RawMessage }
	if err := json.Unmarshal([]byte(run(t, source, nil, "go", "mod", "edit", "-json")), &mod); err != nil || len(mod.Replace)+len(mod.Exclude) > 0 {
		t.Errorf("go.mod has %s (error: %v)", mod, err)
	}
	serves(t, harness.Caphost(t), t.TempDir())
}

func TestAReleaseArchiveRunsOutsideTheCheckout(t *testing.T) {
	t.Parallel()
	if _, err := os.Stat(filepath.Join(harness.Root(), ".git")); err != nil {
		testenv.Missing(t, "needs a git clone")
	}
	harness.Caphost(t) // With its flags, the script has only to link.
	dist, name := t.TempDir(), "caphost_"+version+"_linux_"+runtime.GOARCH
	env := []string{"DIST=" + dist, "BUILD_FLAGS=-buildvcs=false", "CGO_ENABLED=" + run(t, dist, nil, "go", "env", "CGO_ENABLED")}
	run(t, harness.Root(), env, "bash", ".ci/release", version, "linux/"+runtime.GOARCH)
	run(t, dist, nil, "sha256sum", "--check", "SHA256SUMS")
	run(t, dist, nil, "tar", "-xzf", name+".tar.gz")
	dir := filepath.Join(dist, name)
	checkManualsPaths(t, dir)
	if got := serves(t, filepath.Join(dir, "caphost"), dir).Run("version"); !strings.HasPrefix(got, "caphost "+version+" ") {
		t.Errorf("its version is %s", got)
	}
}

// checkManualsPaths looks in dir for each file and folder that its manual links to or names.
func checkManualsPaths(t *testing.T, dir string) {
	link := regexp.MustCompile(`\]\(([^):#]+)[#)]`)
	code := regexp.MustCompile("(?s)```.*?```|`[^`]*`")
	named := regexp.MustCompile("[`\\s(](?:\\./)?((?:\\.ci|examples|host|plugins|sdk)/[\\w./-]*\\w)")
	pages := must.Get(filepath.Glob(filepath.Join(dir, "docs/*/*.md")))
	if len(pages) == 0 {
		t.Fatal("there is no manual")
	}
	for _, page := range append(pages, filepath.Join(dir, "README.md"), filepath.Join(dir, "examples/README.md")) {
		// The data folder has a plugins/ of its own, and the section on it comes last on its page.
		text, _, _ := strings.Cut(must.Read(t, page), "\n## The data folder\n")
		exists := func(from, path string) bool {
			_, err := os.Stat(filepath.Join(from, path))
			return err == nil
		}
		for _, match := range link.FindAllStringSubmatch(code.ReplaceAllString(text, ""), -1) {
			if !exists(filepath.Dir(page), match[1]) {
				t.Errorf("%s links to %s, which is missing", page, match[1])
			}
		}
		for _, match := range named.FindAllStringSubmatch(text, -1) {
			if !exists(dir, match[1]) && !exists(filepath.Dir(page), match[1]) {
				t.Errorf("%s names %s, which is missing", page, match[1])
			}
		}
	}
}
