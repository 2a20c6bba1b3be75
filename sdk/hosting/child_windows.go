package hosting

import (
	"os"
	"os/exec"
	"syscall"
)

// isolate gives cmd a process group and the lifeline, whose handle it returns.
func isolate(cmd *exec.Cmd, lifeline *os.File) uintptr {
	handle := syscall.Handle(lifeline.Fd())
	_ = syscall.SetHandleInformation(handle, syscall.HANDLE_FLAG_INHERIT, syscall.HANDLE_FLAG_INHERIT)
	cmd.SysProcAttr = &syscall.SysProcAttr{
		CreationFlags:              syscall.CREATE_NEW_PROCESS_GROUP,
		AdditionalInheritedHandles: []syscall.Handle{handle},
	}
	return uintptr(handle)
}

func killGroup(p *os.Process) { _ = p.Kill() }
