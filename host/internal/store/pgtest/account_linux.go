package pgtest

import (
	"os"
	"syscall"
)

const nobody = 65534

// account has the server end with this process. PostgreSQL refuses to run as
// root, so root runs it as nobody, and hands over the given files.
func account(files ...string) (*syscall.SysProcAttr, error) {
	attr := &syscall.SysProcAttr{Pdeathsig: syscall.SIGQUIT}
	if os.Geteuid() != 0 {
		return attr, nil
	}
	attr.Credential = &syscall.Credential{Uid: nobody, Gid: nobody}
	for _, file := range files {
		if err := os.Chown(file, nobody, nobody); err != nil {
			return nil, err
		}
	}
	return attr, nil
}
