package sandbox

import (
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/net/dns/dnsmessage"
	"golang.org/x/sys/unix"

	"github.com/caphost/caphost/host/internal/harness/must"
	"github.com/caphost/caphost/sdk/hosting/testenv"
)

// everyKernel also runs test with only what older kernels offer.
func everyKernel(t *testing.T, test func(w *world)) {
	for _, version := range []int{1, landlockScopes - 1, probe().Landlock} {
		if version <= probe().Landlock {
			t.Run(fmt.Sprint("Landlock ", version), func(t *testing.T) {
				everyUser(t, func(w *world) {
					w.kernel.Landlock = version
					test(w)
				})
			})
		}
	}
}

func TestPluginUsesItsOwnFiles(t *testing.T) {
	everyKernel(t, func(w *world) {
		w.allows(
			"read shared/table.csv", "list shared", "write /dev/null",
			"read data/state/mine/cache", "write data/state/mine/cache", "write data/state/mine/new", "mkdir data/state/mine/dir",
			"rename data/state/mine/new data/state/mine/newer", "remove data/state/mine/newer",
			"listen unix sockets/plugin", "dial "+w.listen("unix", w.path("sockets/host")),
		)
	})
}

func TestPluginCannotTouchOtherFiles(t *testing.T) {
	everyKernel(t, func(w *world) {
		w.allows("symlink " + w.path("plugins.hcl") + " sockets/link")
		w.forbids(
			"read plugins.hcl", "read sockets/link", "read data/ledger.db", "read data/state/other/cache", "read unnamed.txt",
			"list .", "list data", "list data/state",
			"write plugins.hcl", "write shared/table.csv", "write shared/new", "write data/new", "remove data/ledger.db",
			"link data/ledger.db data/state/mine/stolen", "rename data/ledger.db data/state/mine/stolen",
			"chmod data/ledger.db", "fchmod shared/table.csv", "chown data/ledger.db", "chtimes data/ledger.db", "xattr data/ledger.db",
		)
		if w.kernel.Landlock >= landlockTruncate {
			w.forbids("truncate data/ledger.db", "truncate shared/table.csv")
		}
		if w.kernel.Landlock >= landlockSockets {
			w.forbids("dial " + w.listen("unix", w.path("data/control.sock")))
		}
		if w.kernel.Landlock >= landlockScopes {
			w.forbids("dial " + w.listen("unix", "@"+w.root))
		}
	})
}

func TestNoGrantExposesWhatIsProtected(t *testing.T) {
	everyUser(t, func(w *world) {
		w.file("lib/library.so", "")
		w.file("lib/deep/key.pem", "")
		w.file("lib/deep/public.pem", "")
		must.Succeed(w, os.Symlink("deep/key.pem", w.path("lib/alias")))
		must.Succeed(w, os.Symlink("lib/deep", w.path("tls")))
		w.policy.Protected = append(w.policy.Protected, w.path("tls/key.pem"))

		// The program's install and its arguments are granted unasked.
		script := w.file("bin/plugin", "#!/bin/sh\nfor f in lib/library.so lib/deep/public.pem lib/deep/key.pem lib/alias \"$@\"; do cat $f >/dev/null 2>&1 && echo $f; done; :")
		must.Succeed(w, expect(w.output(script, "plugins.hcl", "data/ledger.db", "unnamed.txt"), "lib/library.so\nlib/deep/public.pem\nunnamed.txt"))

		w.policy.Read = []string{w.root, w.path("data/state/other")}
		w.env = append(w.env, "SSL_CERT_DIR="+w.path("data"))
		w.allows("read unnamed.txt", "read tls/public.pem", "write data/state/mine/cache")
		w.forbids("read plugins.hcl", "read data/ledger.db", "list data", "read data/state/other/cache", "read tls/key.pem", "read lib/alias")

		w.file("plugins.hcl.new", "edited")
		must.Succeed(w, os.Rename(w.path("plugins.hcl.new"), w.path("plugins.hcl")))
		w.forbids("read plugins.hcl")
	})
}

func TestPluginCannotReachOtherProcesses(t *testing.T) {
	everyKernel(t, func(w *world) {
		host := w.waiting(w.command(self, "wait"))
		sibling := w.command(self, "wait")
		must.Succeed(w, wrap(sibling, w.policy, w.kernel))
		for _, pid := range []string{host, w.waiting(sibling)} {
			w.forbids(
				"read /proc/"+pid+"/environ", "read /proc/"+pid+"/cmdline", "read /proc/"+pid+"/cwd/plugins.hcl",
				"signal "+pid, "tgkill "+pid, "prlimit "+pid, "renice "+pid, "affinity "+pid, "trace "+pid,
			)
		}
		w.forbids("setsid", "setpgid", "userns")
		w.allows("unprivileged", "child", "signal 0", "prlimit 0", "affinity 0", "renice 0", "io_uring")
	})
}

func TestNetworkOffLeavesNoInternetSocket(t *testing.T) {
	everyKernel(t, func(w *world) {
		socket := func(family, kind, protocol int) string { return fmt.Sprint("socket ", family, kind, protocol) }
		server := w.listen("tcp", "127.0.0.1:0")
		w.allows("dial "+server, "listen tcp 127.0.0.1:0", socket(unix.AF_INET, unix.SOCK_DGRAM, 0))
		w.forbids(socket(unix.AF_PACKET, unix.SOCK_RAW, 0), socket(unix.AF_VSOCK, unix.SOCK_STREAM, 0), socket(unix.AF_INET, unix.SOCK_RAW, unix.IPPROTO_ICMP))

		w.policy.Network = false
		w.allows("listen unix sockets/plugin")
		w.forbids(
			"dial "+server, "listen tcp 127.0.0.1:0",
			socket(unix.AF_INET, unix.SOCK_DGRAM, 0), socket(unix.AF_INET6, unix.SOCK_STREAM, 0),
			socket(unix.AF_INET, unix.SOCK_STREAM, unix.IPPROTO_MPTCP), socket(unix.AF_INET, unix.SOCK_DGRAM, unix.IPPROTO_ICMP),
		)
	})
}

// nameServer answers every question with 127.0.0.7.
func nameServer(t *testing.T) string {
	conn, err := net.ListenPacket("udp", "127.0.0.1:0")
	must.Succeed(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	go func() {
		for packet := make([]byte, 1500); ; {
			n, from, err := conn.ReadFrom(packet)
			var m dnsmessage.Message
			if err != nil || m.Unpack(packet[:n]) != nil {
				return
			}
			m.Response, m.Authoritative = true, true
			m.Answers = []dnsmessage.Resource{{
				Header: dnsmessage.ResourceHeader{Name: m.Questions[0].Name, Class: dnsmessage.ClassINET},
				Body:   &dnsmessage.AResource{A: [4]byte{127, 0, 0, 7}},
			}}
			reply, _ := m.Pack()
			_, _ = conn.WriteTo(reply, from)
		}
	}()
	return conn.LocalAddr().String()
}

func TestNamesRootsAndZonesStillWork(t *testing.T) {
	everyUser(t, func(w *world) {
		server := httptest.NewTLSServer(http.NotFoundHandler())
		defer server.Close()
		roots := w.file("roots.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))
		w.env = append(w.env, "SSL_CERT_FILE="+roots)
		lines := []string{"resolve " + nameServer(w.T), "get " + server.URL}
		for _, path := range []string{
			"/etc/resolv.conf", "/etc/hosts", "/etc/nsswitch.conf", "/etc/localtime", "/usr/share/zoneinfo/Asia/Shanghai",
			"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt",
		} {
			if info, err := os.Stat(path); err == nil && info.Mode()&0o004 != 0 {
				lines = append(lines, "read "+path)
			}
		}
		w.allows(lines...)
	})
}

func TestMemoryIsCapped(t *testing.T) {
	everyUser(t, func(w *world) {
		w.allows("allocate 1024")
		w.policy.Memory = 512 << 20
		w.allows("allocate 16")
		w.forbids("uncap")
		must.Succeed(w, expect(w.try([]string{"allocate 1024"})["allocate 1024"], unix.ENOMEM))
	})
}

func TestPluginKeepsPidLifelineAndEnvironment(t *testing.T) {
	everyUser(t, func(w *world) {
		r, lifeline, err := os.Pipe()
		must.Succeed(w, err)
		defer func() { _ = r.Close() }()
		cmd := w.command("/bin/sh", "-c", `echo $$ "$0" "$1" "$LATE" >&3`, "name", "two words")
		must.Succeed(w, Wrap(cmd, w.policy))
		cmd.Env, cmd.ExtraFiles = []string{"LATE=set after Wrap"}, []*os.File{lifeline}
		must.Succeed(w, cmd.Run())
		must.Succeed(w, lifeline.Close())
		got, err := io.ReadAll(r)
		must.Succeed(w, errors.Join(err, expect(string(got), fmt.Sprintln(cmd.Process.Pid, "name two words set after Wrap"))))
	})
}

func TestPluginLeadsItsGroupAndKeepsItsDeathSignal(t *testing.T) {
	everyUser(t, func(w *world) {
		cmd := w.command(self, "wait")
		cmd.SysProcAttr.Pdeathsig = syscall.SIGKILL
		must.Succeed(w, Wrap(cmd, w.policy))
		_, err := cmd.StdinPipe()
		must.Succeed(w, err)
		stdout, err := cmd.StdoutPipe()
		must.Succeed(w, err)
		started := make(chan error)
		var start func()
		start = func() {
			// A locked thread ends with its goroutine, unless it is the first.
			runtime.LockOSThread()
			if unix.Gettid() == os.Getpid() {
				go start()
				return
			}
			err := cmd.Start()
			if err == nil {
				_, _ = stdout.Read(make([]byte, 16))
				group, _ := unix.Getpgid(cmd.Process.Pid)
				err = expect(group, cmd.Process.Pid)
			}
			started <- err
		}
		go start()
		must.Succeed(w, <-started)
		must.Succeed(w, expect(cmd.Wait(), "signal: killed"))
	})
}

func TestInterpreterRunsFromAnywhere(t *testing.T) {
	everyUser(t, func(w *world) {
		w.file("tools/v1/lib/greeting", "hello from lib\n")
		w.file("tools/v1/bin/lang", "#!/bin/sh\ncat tools/v1/lib/greeting; tail -n 1 \"$1\"")
		must.Succeed(w, os.Mkdir(w.path("path"), 0o700))
		must.Succeed(w, os.Symlink("../tools/v1/bin/lang", w.path("path/lang")))
		w.env = []string{"PATH=" + w.path("path") + ":/usr/bin:/bin"}
		w.file("by-env", "#!/usr/bin/env lang\nthe script")
		w.file("by-path", "#!"+w.path("path/lang")+"\nthe script")
		for _, command := range [][]string{{"./by-env"}, {w.path("by-path")}, {"path/lang", "by-env"}} {
			must.Succeed(w, expect(w.output(command[0], command[1:]...), "hello from lib\nthe script"))
		}
	})
}

func TestNodeRuns(t *testing.T) {
	node := testenv.Program(t, "node")
	everyUser(t, func(w *world) {
		if w.command(node, "--version").Run() != nil {
			w.Skip("this user cannot run node even without the sandbox")
		}
		w.policy.Memory = 512 << 20
		w.file("package.json", "{}")
		w.file("node_modules/dep/index.js", "module.exports = 'dep'")
		w.policy.Read = []string{w.path("node_modules")}
		script := w.file("plugin.js", `#!/usr/bin/env node
const fs = require('fs'), server = require('net').createServer();
require('tls').createSecureContext();
let config;
try { config = fs.readFileSync('plugins.hcl') } catch (e) { config = e.code }
const hour = new Date(0).toLocaleString('en', {timeZone: 'Asia/Shanghai', hour: 'numeric', hour12: false});
server.listen('sockets/node', () => { console.log(require('dep'), config, hour); server.close() });`)
		must.Succeed(w, expect(w.output("node", "plugin.js"), "dep EACCES 08"))
		must.Succeed(w, expect(w.output(script), "dep EACCES 08"))
	})
}

// An upgrade replaces the host's binary, and bundled plugins must still restart.
func TestBundledPluginStartsFromARemovedBinary(t *testing.T) {
	everyUser(t, func(w *world) {
		binary, err := os.ReadFile(self)
		must.Succeed(w, err)
		path := w.file("data/caphost", string(binary))
		cmd := w.command(self, "plugin", "read plugins.hcl")
		must.Succeed(w, Wrap(cmd, w.policy))
		f, err := os.Open(path)
		must.Succeed(w, err)
		defer func() { _ = f.Close() }()
		must.Succeed(w, os.Remove(path))
		cmd.Path, cmd.ExtraFiles = "/proc/self/fd/3", []*os.File{f}
		out, err := cmd.CombinedOutput()
		if err != nil || !strings.Contains(string(out), "open plugins.hcl: permission denied") {
			w.Errorf("got %v: %s", err, out)
		}
	})
}

func TestPluginRunsWhereTheKernelLacksTheSandbox(t *testing.T) {
	w := newWorld(t, nil)
	w.kernel = kernel{}
	w.allows("read plugins.hcl", "unprivileged")

	for k, want := range map[kernel]string{
		{}:                       "off: plugins can open every file",
		{1, true}:                "partial: plugins can empty files",
		{landlockScopes, true}:   "partial: plugins can connect to Unix sockets",
		{landlockSockets, true}:  "on",
		{landlockSockets, false}: "partial: plugins can use the network",
	} {
		if got := k.status().String(); !strings.HasPrefix(got, want) {
			t.Errorf("%+v: status %q, want %q", k, got, want)
		}
	}
}

func TestFailuresNameTheirCause(t *testing.T) {
	missing := filepath.Join(t.TempDir(), "missing")
	for _, err := range []error{
		Wrap(exec.Command(missing), Policy{}),
		Wrap(exec.Command("missing"), Policy{}),
		Wrap(exec.Command(self), Policy{Read: []string{missing}}),
	} {
		if err == nil || !strings.Contains(err.Error(), "missing") {
			t.Errorf("got %v, want an error that names what is missing", err)
		}
	}

	w := newWorld(t, nil)
	cmd := w.command(w.path("unnamed.txt"))
	must.Succeed(t, Wrap(cmd, w.policy))
	out, err := cmd.CombinedOutput()
	must.Succeed(t, expect(fmt.Sprint(string(out), err), "caphost: sandbox: run "+w.path("unnamed.txt")+": exec format error\nexit status 126"))
}

func BenchmarkLaunch(b *testing.B) {
	for _, sandboxed := range []bool{false, true} {
		b.Run(fmt.Sprint("sandboxed=", sandboxed), func(b *testing.B) {
			for b.Loop() {
				cmd := exec.Command(self, "plugin")
				if sandboxed {
					must.Succeed(b, Wrap(cmd, Policy{Memory: 512 << 20}))
				}
				must.Succeed(b, cmd.Run())
			}
		})
	}
}
