//go:build amd64 || arm64

package sandbox

import (
	"os"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"
)

// forbidden are the calls that reach past Landlock whatever their arguments.
var forbidden = []uint32{
	// The host ends a plugin by killing its process group.
	unix.SYS_SETSID, unix.SYS_SETPGID,
	// Metadata, as below.
	unix.SYS_SETXATTR, unix.SYS_LSETXATTR, unix.SYS_FSETXATTR, unix.SYS_SETXATTRAT, unix.SYS_FILE_SETATTR,
	unix.SYS_REMOVEXATTR, unix.SYS_LREMOVEXATTR, unix.SYS_FREMOVEXATTR, unix.SYS_REMOVEXATTRAT,
	// Other processes.
	unix.SYS_PTRACE, unix.SYS_PROCESS_VM_READV, unix.SYS_PROCESS_VM_WRITEV, unix.SYS_PIDFD_GETFD, unix.SYS_IOPRIO_SET,
	// What a user's processes share outside the file system.
	unix.SYS_KEYCTL, unix.SYS_ADD_KEY, unix.SYS_REQUEST_KEY, unix.SYS_MQ_OPEN, unix.SYS_MQ_UNLINK,
	unix.SYS_SHMGET, unix.SYS_SHMAT, unix.SYS_SHMCTL, unix.SYS_SEMGET, unix.SYS_SEMOP, unix.SYS_SEMTIMEDOP, unix.SYS_SEMCTL,
	unix.SYS_MSGGET, unix.SYS_MSGSND, unix.SYS_MSGRCV, unix.SYS_MSGCTL,
	// Namespaces, in which capabilities come back, and the kernel's insides.
	unix.SYS_UNSHARE, unix.SYS_SETNS, unix.SYS_BPF, unix.SYS_PERF_EVENT_OPEN, unix.SYS_USERFAULTFD, unix.SYS_SYSLOG,
}

// metadata are the calls that change a file's mode or owner, which Landlock does
// not guard. The forms that take a descriptor go too, as one that was opened for
// reading would do.
var metadata = []uint32{unix.SYS_FCHMOD, unix.SYS_FCHMODAT, unix.SYS_FCHMODAT2, unix.SYS_FCHOWN, unix.SYS_FCHOWNAT}

// absent are the calls whose work a filter cannot see. They fail as on an old
// kernel, which makes libraries fall back on others.
var absent = []uint32{unix.SYS_IO_URING_SETUP, unix.SYS_IO_URING_ENTER, unix.SYS_IO_URING_REGISTER, unix.SYS_CLONE3}

// fioSetOwn is FIOSETOWN, which x/sys lacks, from asm-generic/sockios.h.
const fioSetOwn = 0x8901

// restrictCalls filters the system calls of the calling thread.
func restrictCalls(p plan) error {
	f := newFilter()
	for _, call := range forbidden {
		f.on(call, fail(unix.EPERM))
	}
	// Other people's programs, npm among them, give up if they cannot set the
	// mode of a file that they have just made. For them the call is skipped.
	unchanged := fail(unix.EPERM)
	if len(p.Commands) > 0 {
		unchanged = fail(0)
	}
	for _, call := range slices.Concat(metadata, metadataLegacy) {
		f.on(call, unchanged)
	}
	for _, call := range absent {
		f.on(call, fail(unix.ENOSYS))
	}

	// Landlock's own network rules miss MPTCP, SCTP, ICMP and others, so
	// sockets are allowed by family. Resolvers ask netlink for local addresses.
	families := []uint32{unix.AF_UNIX}
	if p.Network {
		families = append(families, unix.AF_INET, unix.AF_INET6, unix.AF_NETLINK)
	}
	f.on(unix.SYS_SOCKET, require(low(0), families...))
	f.on(unix.SYS_SOCKETPAIR, require(low(0), unix.AF_UNIX))
	f.on(unix.SYS_CLONE, refuseBits(low(0), unix.CLONE_NEWUSER))
	// npx sets the time of its lock by path and reads it back, so for a command
	// that has to work. With no path it acts on a file that is already open, as touch does.
	if len(p.Commands) == 0 {
		f.on(unix.SYS_UTIMENSAT, require(low(1), 0), require(high(1), 0))
	}

	// These work on any process of the same user. Zero means the caller.
	pid := uint32(os.Getpid())
	for _, call := range []uint32{
		unix.SYS_PRLIMIT64, unix.SYS_SCHED_SETAFFINITY, unix.SYS_SCHED_SETSCHEDULER, unix.SYS_SCHED_SETPARAM, unix.SYS_SCHED_SETATTR,
	} {
		f.on(call, require(low(0), 0, pid))
	}
	f.on(unix.SYS_SETPRIORITY, require(low(0), unix.PRIO_PROCESS), require(low(1), 0, pid))

	requests := []uint32{unix.TIOCSTI, unix.FS_IOC_SETFLAGS}
	if p.Kernel.Landlock < landlockScopes {
		// A filter cannot tell the plugin's children from other processes, so
		// here signals go only to the plugin itself or to its whole group.
		f.on(unix.SYS_KILL, require(low(0), 0, pid, -pid))
		for _, call := range []uint32{unix.SYS_TKILL, unix.SYS_TGKILL, unix.SYS_RT_SIGQUEUEINFO, unix.SYS_RT_TGSIGQUEUEINFO} {
			f.on(call, require(low(0), pid))
		}
		f.on(unix.SYS_PIDFD_SEND_SIGNAL, fail(unix.ENOSYS))
		// A descriptor's owner gets its signals.
		f.on(unix.SYS_FCNTL, refuse(low(1), unix.F_SETOWN, unix.F_SETOWN_EX))
		requests = append(requests, fioSetOwn, unix.SIOCSPGRP)
	}
	f.on(unix.SYS_IOCTL, refuse(low(1), requests...))

	f = append(f, allow)
	program := unix.SockFprog{Len: uint16(len(f)), Filter: &f[0]}
	if _, _, errno := unix.Syscall(unix.SYS_PRCTL, unix.PR_SET_SECCOMP, unix.SECCOMP_MODE_FILTER, uintptr(unsafe.Pointer(&program))); errno != 0 {
		return errno
	}
	return nil
}

// filter is classic BPF over the kernel's struct seccomp_data.
type filter []unix.SockFilter

// Offsets in struct seccomp_data. Both architectures are little-endian.
const callOffset, archOffset = 0, 4

func low(arg uint32) uint32  { return 16 + 8*arg }
func high(arg uint32) uint32 { return low(arg) + 4 }

var allow = unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW}

func fail(errno unix.Errno) filter {
	return filter{{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ERRNO | uint32(errno)}}
}

func load(offset uint32) unix.SockFilter {
	return unix.SockFilter{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: offset}
}

func jump(test uint16, value uint32, ifTrue, ifFalse int) unix.SockFilter {
	return unix.SockFilter{Code: unix.BPF_JMP | test | unix.BPF_K, K: value, Jt: uint8(ifTrue), Jf: uint8(ifFalse)}
}

// newFilter shuts the 32-bit and x32 entrances, where calls have other
// numbers, and leaves the call's number loaded.
func newFilter() filter {
	const x32 = 0x40000000
	return slices.Concat(require(archOffset, auditArch), refuseBits(callOffset, x32))
}

// on runs checks for one call, and allows it if none has failed it.
func (f *filter) on(call uint32, checks ...filter) {
	body := append(slices.Concat(checks...), allow)
	*f = append(append(*f, jump(unix.BPF_JEQ, call, 0, len(body))), body...)
}

// require fails the call unless the word at offset is one of values.
func require(offset uint32, values ...uint32) filter {
	f := filter{load(offset)}
	for i, value := range values {
		f = append(f, jump(unix.BPF_JEQ, value, len(values)-i, 0))
	}
	return append(f, fail(unix.EPERM)...)
}

// refuse fails the call if the word at offset is one of values.
func refuse(offset uint32, values ...uint32) filter {
	f := filter{load(offset)}
	for _, value := range values {
		f = append(append(f, jump(unix.BPF_JEQ, value, 0, 1)), fail(unix.EPERM)...)
	}
	return f
}

// refuseBits fails the call if the word at offset has any of bits.
func refuseBits(offset, bits uint32) filter {
	return append(filter{load(offset), jump(unix.BPF_JSET, bits, 0, 1)}, fail(unix.EPERM)...)
}
