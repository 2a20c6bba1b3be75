// Package sandbox confines a plugin before any of its own code runs.
//
// [Wrap] makes a command start as this executable. There [Launch] restricts
// the process, then executes the plugin in its place, with the same pid,
// descriptors and environment. On Linux, grants_linux.go says what a plugin
// may open and filter_linux.go what it may not call. Other systems have no
// sandbox, and [Support] says so.
package sandbox

import "strings"

// Policy is what a plugin may do beyond running its own program and reading
// the system's libraries, TLS roots and time zones. Paths are absolute.
type Policy struct {
	// Network allows internet sockets.
	Network bool
	// Read and Write are files and folders, which must exist. The plugin may
	// also connect to the Unix sockets in them.
	Read, Write []string
	// Commands are further programs that it may run, each with its arguments.
	// Their relative paths start from the plugin's working directory. With any,
	// it can set any file's times, and a change of mode or owner seems to succeed
	// and does nothing.
	Commands [][]string
	// Common is a folder of the host's making that it may read, or empty.
	Common string
	// Protected paths stay closed even where a grant covers them. Only a
	// Write folder, Common, or the program itself, can be opened inside one.
	Protected []string
	// Divided folders hold one entry for each tenant. No grant covers one whole,
	// but a grant of something inside it holds.
	Divided []string
	// Memory caps each process's data, in bytes. Zero is no cap.
	Memory int64
}

// Status is how much of a Policy this system enforces.
type Status struct {
	// Enforced is whether plugins are kept from files, the core of the sandbox.
	Enforced bool `json:"enforced"`
	// Gaps says, for an operator, what a plugin can still do here and why.
	Gaps []string `json:"gaps,omitempty"`
}

// String gives "on", or "partial" or "off" with the gaps.
func (s Status) String() string {
	switch {
	case !s.Enforced:
		return "off: " + strings.Join(s.Gaps, "; ")
	case len(s.Gaps) > 0:
		return "partial: " + strings.Join(s.Gaps, "; ")
	}
	return "on"
}
