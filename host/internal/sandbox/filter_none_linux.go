//go:build !amd64 && !arm64

package sandbox

import "errors"

// auditArch is zero where no filter has been written.
const auditArch = 0

func restrictCalls(plan) error { return errors.ErrUnsupported }
