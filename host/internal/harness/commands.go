package harness

import (
	"bytes"
	"errors"
	"os/exec"
	"strings"

	"github.com/caphost/caphost/host/internal/harness/must"
)

// Output is how a command ended.
type Output struct {
	Stdout, Stderr string
	Code           int
}

// Cmd returns a caphost command for this installation, not yet started.
func (h *Host) Cmd(args ...string) *exec.Cmd {
	cmd := exec.Command(h.Program, args...)
	cmd.Dir, cmd.Env = h.Dir, h.Env
	return cmd
}

// Try runs a caphost command, which may fail.
func (h *Host) Try(args ...string) Output {
	h.T.Helper()
	var stdout, stderr bytes.Buffer
	cmd := h.Cmd(args...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); !errors.As(err, new(*exec.ExitError)) {
		must.Succeed(h.T, err)
	}
	return Output{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

// Run runs a caphost command that must succeed, and returns its standard output.
func (h *Host) Run(args ...string) string {
	h.T.Helper()
	out := h.Try(args...)
	if out.Code != 0 {
		h.T.Fatalf("caphost %s exited with %d: %s%s", strings.Join(args, " "), out.Code, out.Stdout, out.Stderr)
	}
	return out.Stdout
}
