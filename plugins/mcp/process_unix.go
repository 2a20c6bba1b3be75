//go:build unix

package mcp

import (
	"os"
	"os/signal"
	"syscall"
)

// terminateGroup sends SIGTERM to the group that this process leads, and from then on survives that signal.
func terminateGroup() {
	// Not signal.Ignore, which the next server would inherit.
	signal.Notify(terminations, syscall.SIGTERM)
	_ = syscall.Kill(-os.Getpid(), syscall.SIGTERM)
}

var terminations = make(chan os.Signal, 1)
