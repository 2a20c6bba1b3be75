package bench

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/caphost/caphost/host/internal/harness"
	"github.com/caphost/caphost/host/internal/harness/must"
	"github.com/caphost/caphost/sdk/hosting/testenv"
)

// family returns the processes and all their descendants.
func family(pids ...int) []int {
	for i := 0; i < len(pids); i++ {
		lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", pids[i]))
		for _, list := range lists {
			text, _ := os.ReadFile(list)
			for word := range strings.FieldsSeq(string(text)) {
				child, _ := strconv.Atoi(word)
				pids = append(pids, child)
			}
		}
	}
	return pids
}

// field returns the number that comes n words after the last marker in a process's file.
func field(t testing.TB, pid int, file, marker string, n int) float64 {
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, file))
	if os.IsNotExist(err) && pid != os.Getpid() {
		return 0 // It has just ended.
	}
	must.Succeed(t, err)
	value, err := strconv.ParseFloat(strings.Fields(string(text[strings.LastIndex(string(text), marker)+len(marker):]))[n], 64)
	must.Succeed(t, err)
	return value
}

// cpu returns the processor time of the processes and their descendants.
func cpu(t testing.TB, pids ...int) (total time.Duration) {
	const tick = 10 * time.Millisecond // fixed by Linux's interface
	for _, pid := range family(pids...) {
		total += time.Duration(field(t, pid, "stat", ")", 11)+field(t, pid, "stat", ")", 12)) * tick
	}
	return total
}

// memory returns the proportional set size, in MB, of the processes and their descendants.
func memory(t testing.TB, pids ...int) (total float64) {
	for _, pid := range family(pids...) {
		total += field(t, pid, "smaps_rollup", "\nPss:", 0) * 1024 / 1e6
	}
	return total
}

// resident returns the resident set size, in MB, of a process and its descendants.
// It counts a shared page more than once, but is quick enough to follow a start.
func resident(pid int) (total float64) {
	for _, pid := range family(pid) {
		var size, pages int
		text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/statm", pid)) // One that has just ended has none.
		_, _ = fmt.Sscan(string(text), &size, &pages)
		total += float64(pages*os.Getpagesize()) / 1e6
	}
	return total
}

// run starts a server that listens on address, until the test ends.
func run(t testing.TB, address, program string, args ...string) (pid int) {
	cmd := exec.Command(program, args...)
	cmd.Env, cmd.Stderr = []string{}, os.Stderr
	must.Succeed(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	testenv.Eventually(t, func() error {
		conn, err := net.Dial("tcp", address)
		if err == nil {
			_ = conn.Close()
		}
		return err
	})
	return cmd.Process.Pid
}

func startStandIn(t testing.TB, args ...string) (url string, pid int) {
	address := harness.FreeAddress(t).String()
	return "http://" + address, run(t, address, harness.Build(t, "host/bench/standin"), append(args, "-listen", address)...)
}
