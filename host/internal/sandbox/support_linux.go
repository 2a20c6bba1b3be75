package sandbox

import (
	"errors"
	"runtime"
	"sync"

	"golang.org/x/sys/unix"
)

// The versions of Landlock that brought what the sandbox uses.
const (
	landlockRefer    = 2
	landlockTruncate = 3
	landlockIoctl    = 5
	landlockScopes   = 6
	landlockSockets  = 9
)

// kernel is what this system offers.
type kernel struct {
	Landlock int // its ABI version; zero for none
	Seccomp  bool
}

var probe = sync.OnceValue(func() (k kernel) {
	if version, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION); errno == 0 {
		k.Landlock = int(version)
	}
	// Only a kernel that has filters goes as far as to read the missing one.
	k.Seccomp = auditArch != 0 && errors.Is(unix.Prctl(unix.PR_SET_SECCOMP, unix.SECCOMP_MODE_FILTER, 0, 0, 0), unix.EFAULT)
	return k
})

// Support says how much of a Policy this system enforces.
func Support() Status { return probe().status() }

func (k kernel) status() Status {
	s := Status{Enforced: k.Landlock > 0}
	gap := func(open bool, text string) {
		if open {
			s.Gaps = append(s.Gaps, text)
		}
	}
	gap(!s.Enforced, "plugins can open every file that the host's user can (needs Landlock: Linux 5.13, with landlock in its lsm= list and not blocked by a container)")
	gap(s.Enforced && k.Landlock < landlockTruncate, "plugins can empty files that the host's user can write (needs Landlock ABI 3)")
	gap(k.Landlock < landlockSockets, "plugins can connect to Unix sockets, the host's control socket among them (needs Landlock ABI 9)")
	gap(!k.Seccomp, "plugins can use the network, change file modes and leave their process group (needs seccomp filters on amd64 or arm64; this is "+runtime.GOARCH+")")
	gap(!k.Seccomp && k.Landlock < landlockScopes, "plugins can signal the host (needs seccomp filters or Landlock ABI 6)")
	return s
}
