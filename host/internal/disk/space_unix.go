//go:build unix

package disk

import (
	"io/fs"
	"syscall"
)

//nolint:unconvert // The fields' types differ between systems.
func space(dir string) (size, free int64, err error) {
	var s syscall.Statfs_t
	err = syscall.Statfs(dir, &s)
	return int64(s.Blocks) * int64(s.Bsize), int64(s.Bavail) * int64(s.Bsize), err
}

func allocated(info fs.FileInfo) int64 { return info.Sys().(*syscall.Stat_t).Blocks * 512 }
