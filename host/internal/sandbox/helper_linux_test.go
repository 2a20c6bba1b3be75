package sandbox

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/caphost/caphost/host/internal/harness/must"
	"github.com/caphost/caphost/sdk/hosting/testenv"
)

// The test binary is also the launcher and the plugin.
func TestMain(m *testing.M) {
	Launch()
	if len(os.Args) > 1 && os.Args[1] == "plugin" {
		results := map[string]string{}
		for _, line := range os.Args[2:] {
			name, arg, _ := strings.Cut(line, " ")
			results[line] = "ok"
			if err := actions[name](arg); err != nil {
				results[line] = err.Error()
			}
		}
		_ = json.NewEncoder(os.Stdout).Encode(results)
		syscall.Exit(0) // os.Exit waits a second under the race detector
	}
	if len(os.Args) > 1 && os.Args[1] == "wait" {
		fmt.Println("waiting")
		_, _ = io.Copy(io.Discard, os.Stdin)
		syscall.Exit(0)
	}
	os.Exit(m.Run())
}

func number(s string) int {
	n, _ := strconv.Atoi(s)
	return n
}

func closing(c io.Closer, err error) error {
	if err != nil {
		return err
	}
	return c.Close()
}

func expect(got, want any) error {
	if fmt.Sprint(got) != fmt.Sprint(want) {
		return fmt.Errorf("got %v, want %v", got, want)
	}
	return nil
}

func child(attr *syscall.SysProcAttr) error {
	cmd := exec.Command("/bin/sh", "-c", ":")
	cmd.SysProcAttr = attr
	return cmd.Run()
}

// actions are what the plugin can be told to try.
var actions = map[string]func(arg string) error{
	"read":     func(path string) error { _, err := os.ReadFile(path); return err },
	"list":     func(path string) error { _, err := os.ReadDir(path); return err },
	"write":    func(path string) error { return os.WriteFile(path, []byte("x"), 0o600) },
	"mkdir":    func(path string) error { return os.Mkdir(path, 0o700) },
	"remove":   os.Remove,
	"truncate": func(path string) error { return os.Truncate(path, 0) },
	"chmod":    func(path string) error { return os.Chmod(path, 0o644) },
	"chown":    func(path string) error { return os.Chown(path, os.Getuid(), -1) },
	"chtimes":  func(path string) error { return os.Chtimes(path, time.Now(), time.Now()) },
	"xattr":    func(path string) error { return unix.Setxattr(path, "user.test", nil, 0) },
	"fchmod": func(path string) error {
		f, err := os.Open(path)
		if err != nil {
			return fmt.Errorf("cannot open it: %s", path)
		}
		return f.Chmod(0o644)
	},
	"link":    func(s string) error { from, to, _ := strings.Cut(s, " "); return os.Link(from, to) },
	"rename":  func(s string) error { from, to, _ := strings.Cut(s, " "); return os.Rename(from, to) },
	"symlink": func(s string) error { from, to, _ := strings.Cut(s, " "); return os.Symlink(from, to) },

	"dial": func(s string) error { network, addr, _ := strings.Cut(s, " "); return closing(net.Dial(network, addr)) },
	"listen": func(s string) error {
		network, addr, _ := strings.Cut(s, " ")
		return closing(net.Listen(network, addr))
	},
	"socket": func(s string) error {
		f := strings.Fields(s)
		_, err := unix.Socket(number(f[0]), number(f[1]), number(f[2]))
		return err
	},
	"get": func(url string) error {
		resp, err := http.Get(url)
		if err != nil {
			return err
		}
		return resp.Body.Close()
	},
	"resolve": func(server string) error {
		resolver := net.Resolver{PreferGo: true, Dial: func(context.Context, string, string) (net.Conn, error) {
			return net.Dial("udp", server)
		}}
		addrs, err := resolver.LookupIP(context.Background(), "ip4", "upstream.test.")
		return errors.Join(err, expect(addrs, "[127.0.0.7]"))
	},
	"io_uring": func(string) error {
		_, _, errno := unix.Syscall(unix.SYS_IO_URING_SETUP, 0, 0, 0)
		return expect(errno, unix.ENOSYS)
	},

	"signal":  func(pid string) error { return unix.Kill(number(pid), unix.SIGURG) },
	"tgkill":  func(pid string) error { return unix.Tgkill(number(pid), number(pid), unix.SIGURG) },
	"prlimit": func(pid string) error { return unix.Prlimit(number(pid), unix.RLIMIT_CORE, &unix.Rlimit{}, nil) },
	"renice":  func(pid string) error { return unix.Setpriority(unix.PRIO_PROCESS, number(pid), 19) },
	"affinity": func(pid string) error {
		var cpus unix.CPUSet
		return errors.Join(unix.SchedGetaffinity(0, &cpus), unix.SchedSetaffinity(number(pid), &cpus))
	},
	"trace":   func(pid string) error { return unix.PtraceSeize(number(pid)) },
	"child":   func(string) error { return child(nil) },
	"setsid":  func(string) error { return child(&syscall.SysProcAttr{Setsid: true}) },
	"setpgid": func(string) error { return child(&syscall.SysProcAttr{Setpgid: true}) },
	"userns":  func(string) error { return child(&syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWUSER}) },
	"unprivileged": func(string) error {
		var caps [2]unix.CapUserData
		err := unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &caps[0])
		locked, _ := unix.PrctlRetInt(unix.PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0)
		return errors.Join(err, expect(caps, [2]unix.CapUserData{}), expect(locked, 1))
	},

	"allocate": func(mib string) error {
		_, err := unix.Mmap(-1, 0, number(mib)<<20, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON|unix.MAP_NORESERVE)
		return err
	},
	"uncap": func(string) error {
		return unix.Setrlimit(unix.RLIMIT_DATA, &unix.Rlimit{Cur: unix.RLIM_INFINITY, Max: unix.RLIM_INFINITY})
	},
}

// world is a host's files, and a user whose plugin is let loose on them.
type world struct {
	*testing.T
	root   string
	user   *syscall.Credential
	kernel kernel
	policy Policy
	env    []string
}

// everyUser runs test as the current user and, for root, as another too.
func everyUser(t *testing.T, test func(w *world)) {
	if s := Support(); !s.Enforced || !probe().Seccomp {
		testenv.Missing(t, "needs the sandbox, which is "+s.String())
	}
	t.Run("same user", func(t *testing.T) { test(newWorld(t, nil)) })
	if os.Getuid() == 0 {
		t.Run("other user", func(t *testing.T) { test(newWorld(t, &syscall.Credential{Uid: 54321, Gid: 54321})) })
	}
}

func newWorld(t *testing.T, user *syscall.Credential) *world {
	// Not t.TempDir: its paths are private, and too long for sockets.
	root, err := os.MkdirTemp("", "sandbox")
	must.Succeed(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(root) })
	w := &world{T: t, root: root, user: user, kernel: probe(), env: []string{"PATH=" + os.Getenv("PATH")}}
	for _, name := range []string{"plugins.hcl", "data/ledger.db", "data/state/other/cache", "data/state/mine/cache", "sockets/keep", "shared/table.csv", "unnamed.txt"} {
		w.file(name, "content")
	}
	w.policy = Policy{
		Network:   true,
		Read:      []string{w.path("shared")},
		Write:     []string{w.path("data/state/mine"), w.path("sockets")},
		Protected: []string{w.path("plugins.hcl"), w.path("data")},
	}
	return w
}

func (w *world) path(name string) string { return filepath.Join(w.root, name) }

func (w *world) file(name, content string) string {
	must.Succeed(w, os.MkdirAll(filepath.Dir(w.path(name)), 0o700))
	must.Succeed(w, os.WriteFile(w.path(name), []byte(content), 0o700))
	return w.path(name)
}

// command prepares a process of the world's user, who owns all of its files:
// whatever is refused, the sandbox refused.
func (w *world) command(name string, args ...string) *exec.Cmd {
	if w.user != nil {
		must.Succeed(w, filepath.WalkDir(w.root, func(path string, _ os.DirEntry, err error) error {
			return errors.Join(err, os.Lchown(path, int(w.user.Uid), int(w.user.Gid)))
		}))
	}
	cmd := exec.Command(name, args...)
	cmd.Dir, cmd.Env = w.root, w.env
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: w.user}
	return cmd
}

// output runs a command in the sandbox.
func (w *world) output(name string, args ...string) string {
	w.Helper()
	cmd := w.command(name, args...)
	must.Succeed(w, wrap(cmd, w.policy, w.kernel))
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		w.Fatalf("%s: %v\n%s%s", name, err, out, &stderr)
	}
	return strings.TrimSpace(string(out))
}

func (w *world) try(lines []string) (results map[string]string) {
	w.Helper()
	must.Succeed(w, json.Unmarshal([]byte(w.output(self, append([]string{"plugin"}, lines...)...)), &results))
	return results
}

func (w *world) allows(lines ...string) {
	w.Helper()
	results := w.try(lines)
	for _, line := range lines {
		if results[line] != "ok" {
			w.Errorf("%s: %s; want it allowed", line, results[line])
		}
	}
}

func (w *world) forbids(lines ...string) {
	w.Helper()
	results := w.try(lines)
	for _, line := range lines {
		got := results[line]
		if !strings.HasSuffix(got, unix.EACCES.Error()) && !strings.HasSuffix(got, unix.EPERM.Error()) && !strings.HasSuffix(got, unix.EXDEV.Error()) {
			w.Errorf("%s: %s; want it forbidden", line, got)
		}
	}
}

// waiting starts a process that lives until the test ends, and returns when it runs.
func (w *world) waiting(cmd *exec.Cmd) string {
	stdin, err := cmd.StdinPipe()
	must.Succeed(w, err)
	stdout, err := cmd.StdoutPipe()
	must.Succeed(w, err)
	must.Succeed(w, cmd.Start())
	w.Cleanup(func() { _ = stdin.Close(); _ = cmd.Wait() })
	_, err = stdout.Read(make([]byte, 16))
	must.Succeed(w, err)
	return strconv.Itoa(cmd.Process.Pid)
}

func (w *world) listen(network, address string) string {
	l, err := net.Listen(network, address)
	must.Succeed(w, err)
	w.Cleanup(func() { _ = l.Close() })
	return network + " " + l.Addr().String()
}
