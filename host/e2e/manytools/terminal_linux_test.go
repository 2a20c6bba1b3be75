package manytools_test

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/caphost/caphost/host/internal/harness/must"
)

func TestATerminalGetsNoBase64AndNoControls(t *testing.T) {
	t.Parallel()
	h := startStudio(t)
	for _, flag := range []string{"--json", "--json=false"} {
		screen := must.Get(os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0))
		must.Succeed(t, unix.IoctlSetPointerInt(int(screen.Fd()), unix.TIOCSPTLCK, 0))
		terminal := must.Get(os.OpenFile(fmt.Sprint("/dev/pts/", must.Get(unix.IoctlGetUint32(int(screen.Fd()), unix.TIOCGPTN))), os.O_RDWR|unix.O_NOCTTY, 0))
		cmd := h.Cmd("call", "render", "name=a\u009b2J", flag)
		cmd.Stdout, cmd.Stderr = terminal, terminal
		must.Succeed(t, cmd.Start())
		must.Succeed(t, terminal.Close())
		shown, _ := io.ReadAll(screen) // It ends with an error when the command does.
		must.Succeed(t, errors.Join(cmd.Wait(), screen.Close()))
		if has(t, string(shown), `"a\u009b2J"`, "attached: image.png"); strings.Contains(string(shown), inBase64) {
			t.Errorf("with %s it shows %s", flag, shown)
		}
	}
}
