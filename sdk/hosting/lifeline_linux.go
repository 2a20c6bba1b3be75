package hosting

import (
	"os"

	"golang.org/x/sys/unix"
)

// killOnClose has the kernel kill a process group when the host's end of the
// lifeline closes, however the host ends. Unlike Pdeathsig this covers the
// plugin's children too, and does not depend on the thread that started it.
// Should it fail, the plugin still sees the end of file.
func killOnClose(lifeline *os.File, group int) {
	fd := lifeline.Fd()
	_, _ = unix.FcntlInt(fd, unix.F_SETOWN, -group)
	_, _ = unix.FcntlInt(fd, unix.F_SETSIG, int(unix.SIGKILL))
	_, _ = unix.FcntlInt(fd, unix.F_SETFL, unix.O_ASYNC)
}
