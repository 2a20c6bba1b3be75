//go:build unix

package app

import "syscall"

// openFiles returns how many files this process may have open.
func openFiles() int {
	limit := syscall.Rlimit{Cur: 1024}
	_ = syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) // It fails only for an unknown resource.
	return int(min(limit.Cur, 1<<30))
}
