//go:build !unix

package mcp

// terminateGroup does nothing, as this system has no process groups.
func terminateGroup() {}
