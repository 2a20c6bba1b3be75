//go:build !linux

package disk

import "errors"

func allocate(string, int64) error { return errors.ErrUnsupported }
