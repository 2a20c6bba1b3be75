//go:build linux

package operating

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/caphost/caphost/host/internal/harness"
	"github.com/caphost/caphost/host/internal/harness/must"
	"github.com/caphost/caphost/host/internal/status"
)

func TestAScriptThatCannotStartSaysWhy(t *testing.T) {
	t.Parallel()
	h := harness.New(t, "")
	const crlf, bom, missing = "has Windows line ends (CRLF)", "begins with a byte order mark", `no-such-shell", which was not found`
	scripts := []struct{ shell, text, want string }{
		{"", "#!/bin/sh\r\nexec ./plugin\r\n", crlf},
		{"", "#!/bin/sh -e\r\nexec ./plugin\r\n", crlf},
		{"", "#!/usr/bin/env sh\r\nexec ./plugin\r\n", crlf},
		{`"sh",`, "exec ./plugin\r\n", crlf},
		{"", "exec ./plugin\n", "is text with no #! line"},
		{"", "\ufeff#!/bin/sh\nexec ./plugin\n", bom},
		{"", "#!/bin/no-such-shell\n", missing},
		{"", "#!/usr/bin/env no-such-shell\n", missing},
		{"", "#!/usr/bin/env sh\nexit 127\n", "(exit status 127) before the handshake; check that its main"},
		{"", "#!/bin/sh\nexec >&-\nsleep 0.05\nexit 4\n", "(exit status 4) before the handshake"},
	}
	for i, s := range scripts {
		// A file that this process had open during another test's fork could not be executed.
		must.Succeed(t, os.Chmod(h.Write("draft", s.text), 0o755))
		copyProgram(t, filepath.Join(h.Dir, "draft"), filepath.Join(h.Dir, fmt.Sprint("script-", i)))
	}
	for _, sandboxed := range []bool{true, false} {
		var hcl string
		for i, s := range scripts {
			hcl += fmt.Sprintf("plugin \"p%d\" {\ncommand = [%s\"./script-%[1]d\"]\nsandbox { enabled = %[3]t }\n}\n", i, s.shell, sandboxed)
		}
		h.Write("plugins.hcl", hcl)
		lines := strings.Split(strings.TrimSpace(exits(h, 1, "check")), "\n")
		if len(lines) != len(scripts) {
			t.Fatalf("want a line for each script, got %q", lines)
		}
		for i, s := range scripts {
			contains(t, lines[i], s.want)
		}
	}
}

func TestAMissingTemporaryFolderIsNamed(t *testing.T) {
	t.Parallel()
	const missing = "/caphost-no-such-folder"
	want := []string{"no temporary folder can be made in " + missing + ": no such file", "TMPDIR"}
	h := harness.New(t, plain, "TMPDIR="+missing)
	fixture := harness.Build(t, "host/internal/harness/fixture")
	for _, args := range [][]string{
		{"check"},
		{"plugin", "call", "echo", "--", fixture},
		{"plugin", "call", "echo", "--state-dir", "state", "--", fixture},
		{"plugin", "check", "--", fixture},
		{"plugin", "check", "--state-dir", "state", "--", fixture},
		{"status", "--data-dir", strings.Repeat("long", 30)}, // too long for a socket's path
	} {
		contains(t, exits(h, 1, args...), want...)
	}
	// The test's own folder may be too long for the control socket, too.
	h.DataDir = must.Get(os.MkdirTemp("/tmp", "caphost"))
	t.Cleanup(func() { h.Kill(); _ = os.RemoveAll(h.DataDir) })
	h.Env = append(h.Env, "CAPHOST_DATA_DIR="+h.DataDir)
	h.Launch()
	contains(t, h.AwaitProvider("one", func(p status.Provider) bool { return p.Problem != "" }).Problem, want...)
}
