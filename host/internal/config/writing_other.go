//go:build !linux

package config

// beingWritten has no way to tell on this system.
func beingWritten(string) bool { return false }
