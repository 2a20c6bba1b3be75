//go:build unix

package hosting

import (
	"os"
	"os/exec"
	"syscall"
)

// isolate gives cmd a process group and the lifeline, whose number it returns.
func isolate(cmd *exec.Cmd, lifeline *os.File) uintptr {
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	cmd.SysProcAttr.Setsid = true
	cmd.ExtraFiles = append([]*os.File{lifeline}, cmd.ExtraFiles...)
	return 3
}

func killGroup(p *os.Process) { _ = syscall.Kill(-p.Pid, syscall.SIGKILL) }
