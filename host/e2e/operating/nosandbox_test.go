//go:build linux

package operating

import (
	"os"
	"os/exec"
	"runtime"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/caphost/caphost/host/internal/harness"
	"github.com/caphost/caphost/host/internal/harness/must"
)

// withoutLandlock, followed by a command, makes the test's binary become that
// command, as it would run on a kernel that has no Landlock.
const withoutLandlock = "without-landlock"

func execWithoutLandlock(command []string) error {
	runtime.LockOSThread()
	filter := []unix.SockFilter{
		{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS}, // the system call's number
		{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: unix.SYS_LANDLOCK_CREATE_RULESET, Jf: 1},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ERRNO | uint32(unix.ENOSYS)},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW},
	}
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return err
	}
	if _, _, errno := unix.Syscall(unix.SYS_PRCTL, unix.PR_SET_SECCOMP, unix.SECCOMP_MODE_FILTER, uintptr(unsafe.Pointer(&program))); errno != 0 {
		return errno
	}
	return unix.Exec(command[0], command, os.Environ())
}

func TestWithoutLandlockTheHostRunsAndSaysSo(t *testing.T) {
	t.Parallel()
	self, err := os.Executable()
	must.Succeed(t, err)
	h := harness.New(t, plain)
	h.Prepare = func(cmd *exec.Cmd) { cmd.Path, cmd.Args = self, append([]string{self, withoutLandlock}, cmd.Args...) }
	h.Start()
	h.Client().Expect("", harness.HTTP, "echo", `{}`)
	contains(t, h.Run("status"), "sandbox: off", "needs Landlock")
	contains(t, h.Log(), "the sandbox is off")
	if h.AwaitProvider("one", nil).Sandboxed {
		t.Error("the plugin is said to be sandboxed")
	}
}
