package web

import (
	"net"

	"golang.org/x/sys/unix"
)

// limitUnsent keeps the kernel from holding megabytes for a client that reads
// nothing. They would count towards the service's limit on memory.
func limitUnsent(c *net.TCPConn) {
	if raw, err := c.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { _ = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_NOTSENT_LOWAT, 64<<10) })
	}
}
