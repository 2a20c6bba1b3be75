package disk

import (
	"io/fs"

	"golang.org/x/sys/windows"
)

func space(dir string) (size, free int64, err error) {
	name, err := windows.UTF16PtrFromString(dir)
	if err != nil {
		return 0, 0, err
	}
	var available, total uint64
	err = windows.GetDiskFreeSpaceEx(name, &available, &total, nil)
	return int64(total), int64(available), err
}

func allocated(info fs.FileInfo) int64 { return info.Size() }
