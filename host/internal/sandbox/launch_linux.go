package sandbox

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"
)

const (
	self = "/proc/self/exe"
	// launcherName, as argv[0], marks a launcher. A variable would have to
	// survive whoever sets cmd.Env after Wrap.
	launcherName = "caphost-sandbox"
)

// plan is the launcher's first argument. The plugin's own follow it.
type plan struct {
	Policy
	Kernel  kernel
	Program string
}

// Wrap rewrites cmd's Path and Args so that it starts inside the sandbox, as
// the leader of a process group that it cannot leave. It applies what
// [Support] reports. If the launcher fails, it says why on standard error and
// exits with 126; the plugin then never runs.
//
// The current executable must call [Launch].
func Wrap(cmd *exec.Cmd, p Policy) error { return wrap(cmd, p, probe()) }

func wrap(cmd *exec.Cmd, p Policy, k kernel) error {
	if cmd.Err != nil {
		return cmd.Err
	}
	program := cmd.Path
	if !filepath.IsAbs(program) {
		program = filepath.Join(cmd.Dir, program)
	}
	if _, err := os.Stat(program); err != nil {
		return fmt.Errorf("find the plugin's program: %w", err)
	}
	for _, path := range slices.Concat(p.Read, p.Write) {
		if _, err := os.Stat(path); err != nil {
			return fmt.Errorf("%w; a path in sandbox.read must exist", err)
		}
	}
	encoded, err := json.Marshal(plan{p, k, cmd.Path})
	if err != nil {
		return fmt.Errorf("encode the sandbox's policy: %w", err)
	}
	args := cmd.Args
	if len(args) == 0 {
		args = []string{cmd.Path}
	}
	cmd.Path, cmd.Args = self, append([]string{launcherName, string(encoded)}, args...)
	return nil
}

func isLauncher() bool { return len(os.Args) > 2 && os.Args[0] == launcherName }

// Restrictions bind one thread, and exec keeps only that thread. It has to be
// the first, which alone has the parent-death signal, and only during init is
// a goroutine sure to be on it.
func init() {
	if isLauncher() {
		runtime.LockOSThread()
	}
}

// Launch must come first in main, or in TestMain. It returns only if this
// process is not a launcher.
func Launch() {
	if isLauncher() {
		fmt.Fprintln(os.Stderr, "caphost: sandbox:", launch(os.Args[1], os.Args[2:]))
		os.Exit(126)
	}
}

// launch returns only when it fails.
func launch(encoded string, args []string) error {
	var p plan
	if err := json.Unmarshal([]byte(encoded), &p); err != nil {
		return fmt.Errorf("read the policy: %w", err)
	}
	if unix.Getpgrp() != os.Getpid() {
		if err := unix.Setpgid(0, 0); err != nil {
			return fmt.Errorf("start a process group: %w", err)
		}
	}
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return fmt.Errorf("set no_new_privs: %w", err)
	}
	if p.Kernel.Landlock > 0 {
		if err := restrictFiles(p.Kernel.Landlock, grantsFor(p, args[1:])); err != nil {
			return fmt.Errorf("apply Landlock: %w", err)
		}
	}
	if err := dropCapabilities(); err != nil {
		return fmt.Errorf("drop capabilities: %w", err)
	}
	if p.Kernel.Seccomp {
		if err := restrictCalls(p); err != nil {
			return fmt.Errorf("apply seccomp: %w", err)
		}
	}
	env := os.Environ()
	// The cap comes last, as it binds what is left of the launcher too.
	if err := capMemory(p.Memory); err != nil {
		return fmt.Errorf("cap memory: %w", err)
	}
	err := syscall.Exec(p.Program, args, env)
	if errors.Is(err, syscall.ENOENT) { // Wrap found the program itself.
		return fmt.Errorf("run %s: its #! line, or its dynamic loader, names a file that is not there", p.Program)
	}
	return fmt.Errorf("run %s: %w", p.Program, err)
}

// dropCapabilities gives up all of them. With no_new_privs set, exec cannot
// hand them back to root, so the bounding set may stay where it is not ours to
// change.
func dropCapabilities() error {
	for c := uintptr(0); ; c++ {
		err := unix.Prctl(unix.PR_CAPBSET_DROP, c, 0, 0, 0)
		if errors.Is(err, unix.EINVAL) || errors.Is(err, unix.EPERM) {
			break
		}
		if err != nil {
			return err
		}
	}
	var none [2]unix.CapUserData
	return unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &none[0])
}

// capMemory uses RLIMIT_DATA, because Go and V8 reserve far more address space
// than they use and would not start under RLIMIT_AS.
func capMemory(bytes int64) error {
	if bytes <= 0 {
		return nil
	}
	var limit unix.Rlimit
	if err := unix.Getrlimit(unix.RLIMIT_DATA, &limit); err != nil {
		return err
	}
	most := min(uint64(bytes), limit.Max)
	return unix.Setrlimit(unix.RLIMIT_DATA, &unix.Rlimit{Cur: most, Max: most})
}
