package harness

import (
	"archive/zip"
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"sync"
	"testing"

	"github.com/caphost/caphost/host/internal/harness/must"
	"github.com/caphost/caphost/sdk/hosting/testenv"
)

// releaseCommit is the release whose plugins, hosts and data must keep working.
const releaseCommit = "923a272d0f4373d7a9fb9f5e4227b70a774438b7"

// Released is Build for the released commit. It skips the test in a checkout
// whose git history lacks that commit.
func Released(t testing.TB, pkg string) string {
	t.Helper()
	return build(t, ReleasedRoot(t), pkg)
}

// ReleasedRoot is Root for the released commit, and skips as Released does.
func ReleasedRoot(t testing.TB) string {
	t.Helper()
	if err := findRelease(); err != nil {
		testenv.Missing(t, fmt.Sprintf("needs git, and a history that has the released commit %.7s: %v", releaseCommit, err))
	}
	root, err := releasedSource()
	must.Succeed(t, err)
	return root
}

// NewReleased is New with the released host and the released fixture. To
// upgrade it, set its Program to Caphost.
func NewReleased(t testing.TB, hcl string, env ...string) *Host {
	t.Helper()
	program := Released(t, "host/cmd/caphost")
	h := New(t, hcl, append([]string{"FIXTURE=" + Released(t, "host/internal/harness/fixture")}, env...)...)
	h.Program = program
	return h
}

func git(args ...string) ([]byte, error) {
	var stderr bytes.Buffer
	cmd := exec.Command("git", args...)
	cmd.Dir, cmd.Stderr = Root(), &stderr
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("git %s: %w %s", args[0], err, bytes.TrimSpace(stderr.Bytes()))
	}
	return out, nil
}

var findRelease = sync.OnceValue(func() error {
	_, err := git("cat-file", "-e", releaseCommit)
	return err
})

// releasedSource returns a folder with the release's files. All checkouts share
// it, and so the programs built from it.
var releasedSource = sync.OnceValues(func() (string, error) {
	root, unlock, err := lockCached("release-" + releaseCommit)
	if err != nil {
		return "", err
	}
	defer unlock()
	if _, err := os.Stat(root); err == nil {
		return root, nil
	}
	zipped, err := git("archive", "--format=zip", "-0", releaseCommit)
	if err != nil {
		return "", err
	}
	files, err := zip.NewReader(bytes.NewReader(zipped), int64(len(zipped)))
	if err != nil {
		return "", err
	}
	partial := root + ".partial" // An interrupted test leaves nothing under the real name.
	if err := os.RemoveAll(partial); err != nil {
		return "", err
	}
	if err := os.CopyFS(partial, files); err != nil {
		return "", err
	}
	return root, os.Rename(partial, root)
})
