package hosting_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/caphost/caphost/sdk/hosting/testenv"
)

// awaitState waits until a process is in one of the states. One that is gone
// counts as a zombie, Z.
func awaitState(t *testing.T, pid any, states string) {
	t.Helper()
	testenv.Eventually(t, func() error {
		state := "Z"
		if stat, err := os.ReadFile(fmt.Sprintf("/proc/%v/stat", pid)); err == nil {
			state = strings.Fields(string(stat[strings.LastIndex(string(stat), ")"):]))[1]
		}
		if !strings.Contains(states, state) {
			return fmt.Errorf("process %v is in state %s", pid, state)
		}
		return nil
	})
}

func TestNothingOutlivesAKilledHost(t *testing.T) {
	for _, mode := range []string{"guarded", "unguarded"} {
		t.Run(mode, func(t *testing.T) {
			host := exec.Command(os.Args[0], "fixture", "host", mode)
			out, err := host.StdoutPipe()
			if err != nil {
				t.Fatal(err)
			}
			if err := host.Start(); err != nil {
				t.Fatal(err)
			}
			var plugin, grandchild int
			if _, err := fmt.Fscan(out, &plugin, &grandchild); err != nil {
				t.Fatal(err)
			}
			if mode == "guarded" { // Then even a frozen plugin must go.
				_ = syscall.Kill(plugin, syscall.SIGSTOP)
			} else {
				_ = syscall.Kill(grandchild, syscall.SIGKILL)
			}
			_, _ = host.Process.Kill(), host.Wait()
			awaitState(t, plugin, "Z")
			awaitState(t, grandchild, "Z")
		})
	}
}

func TestAGrandchildHoldingThePipesHidesNoExit(t *testing.T) {
	p := launch(t)
	grandchild := p.do(t, "spawn")
	_ = syscall.Kill(p.PID(), syscall.SIGKILL)
	<-p.Exited()
	awaitState(t, grandchild, "Z")
}

func TestAFrozenPluginHoldsNothingUp(t *testing.T) {
	t.Parallel()
	p := launch(t)
	_ = syscall.Kill(p.PID(), syscall.SIGSTOP)
	awaitState(t, p.PID(), "T")
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if _, err := p.Health(ctx); err == nil {
		t.Error("a frozen plugin is healthy")
	}
	p.Stop()
	if reason := p.ExitReason(); !strings.Contains(reason, "killed") {
		t.Errorf("the reason is %q", reason)
	}
}
