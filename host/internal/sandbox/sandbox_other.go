//go:build !linux

package sandbox

import (
	"os/exec"
	"runtime"
)

// Wrap leaves cmd as it is, since this system has no sandbox.
func Wrap(cmd *exec.Cmd, _ Policy) error { return cmd.Err }

// Launch returns at once, since no process is a launcher on this system.
func Launch() {}

// Support reports that nothing is enforced.
func Support() Status {
	return Status{Gaps: []string{"plugins can do all that the host can (the sandbox needs Linux, and this is " + runtime.GOOS + ")"}}
}
