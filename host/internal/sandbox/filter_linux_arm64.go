package sandbox

import "golang.org/x/sys/unix"

const auditArch = unix.AUDIT_ARCH_AARCH64

// metadataLegacy is empty, as arm64 never had the older forms of any call.
var metadataLegacy []uint32
