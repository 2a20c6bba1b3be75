//go:build !linux

package pgtest

import "syscall"

func account(...string) (*syscall.SysProcAttr, error) { return nil, nil }
