//go:build !linux

package hosting

import "os"

// killOnClose does nothing here: the plugin itself must exit at end of file.
func killOnClose(*os.File, int) {}
