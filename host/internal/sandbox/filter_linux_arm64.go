package sandbox

import "golang.org/x/sys/unix"

const auditArch = unix.AUDIT_ARCH_AARCH64

// forbiddenLegacy is empty, as arm64 never had the older forms of any call.
var forbiddenLegacy []uint32
