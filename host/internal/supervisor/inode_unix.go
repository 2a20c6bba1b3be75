//go:build unix

package supervisor

import (
	"io/fs"
	"syscall"
)

// inode tells apart two builds of one size whose archives fix the files' times.
func inode(info fs.FileInfo) uint64 { return info.Sys().(*syscall.Stat_t).Ino }
