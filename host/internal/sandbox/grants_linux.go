package sandbox

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// system is what every plugin may read. /etc is not granted whole: to a host
// that runs as root it would give /etc/shadow and every service's keys.
var system = []string{
	"/bin", "/sbin", "/lib", "/lib32", "/lib64", "/nix/store",
	"/usr/bin", "/usr/sbin", "/usr/lib", "/usr/lib32", "/usr/lib64", "/usr/libexec", "/usr/share",
	"/usr/local/bin", "/usr/local/lib", "/usr/local/lib64", "/usr/local/libexec", "/usr/local/share",
	"/etc/ld.so.cache", "/etc/ld-musl-*", "/etc/passwd", "/etc/group", "/etc/os-release", "/etc/mime.types",
	"/etc/localtime", "/etc/timezone", "/sys/devices/system/cpu",
	// Names.
	"/etc/resolv.conf", "/etc/hosts", "/etc/host.conf", "/etc/nsswitch.conf", "/etc/gai.conf", "/etc/services", "/etc/protocols",
	// A rule follows a file, not its name, and these folders' resolv.conf gets replaced.
	"/run/systemd/resolve", "/run/resolvconf",
	// TLS roots, without the private keys that lie beside them.
	"/etc/ssl/certs", "/etc/ssl/cert.pem", "/etc/ssl/ca-bundle.pem", "/etc/ssl/openssl.cnf", "/etc/ca-certificates",
	"/etc/pki/ca-trust", "/etc/pki/tls/certs", "/etc/pki/tls/openssl.cnf", "/etc/crypto-policies", "/var/lib/ca-certificates",
	// Parts of interpreters that distributions move out of /usr.
	"/etc/java*", "/etc/python3*", "/etc/perl",
}

var devices = []string{"/dev/null", "/dev/zero", "/dev/random", "/dev/urandom"}

// pathVariables move the TLS roots and time zones elsewhere.
var pathVariables = []string{"SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS", "TZDIR", "ZONEINFO"}

// install is what a program in PREFIX/bin may read of PREFIX. That is never
// all of it, since PREFIX may be a home folder or the configuration's.
var install = []string{
	"lib", "lib64", "libexec", "pyvenv.cfg", "share/zoneinfo", "conf/security",
	"ssl/openssl.cnf", "ssl/cacert.pem", "ssl/cert.pem",
}

// maxInterpreters is how many #! lines Linux follows.
const maxInterpreters = 4

type grant struct {
	path   string
	access access
}

// granter collects grants that expose nothing protected.
type granter struct {
	protected, divided []string
	grants             []grant
}

func grantsFor(p plan, args []string) []grant {
	var g granter
	for _, path := range p.Protected {
		g.protected = append(g.protected, Resolve(path), ResolveFolder(path))
	}
	for _, path := range p.Divided {
		g.divided = append(g.divided, Resolve(path))
	}
	for _, pattern := range system {
		paths, _ := filepath.Glob(pattern)
		for _, path := range paths {
			g.outside(path, read)
		}
	}
	for _, path := range devices {
		g.outside(path, device)
	}
	for _, name := range pathVariables {
		for _, path := range filepath.SplitList(os.Getenv(name)) {
			if path != "" {
				g.outside(path, read)
			}
		}
	}
	g.program(p.Program, maxInterpreters)
	for _, command := range p.Commands {
		g.command(command, p.Write)
	}
	if p.Common != "" {
		g.around(Resolve(p.Common), read)
	}
	for _, arg := range args {
		if info, err := os.Stat(arg); err == nil && info.Mode().IsRegular() {
			g.outside(arg, read)
		}
	}
	for _, path := range p.Read {
		g.outside(path, read|connect)
	}
	for _, path := range p.Write {
		g.around(Resolve(path), write)
	}
	return g.grants
}

// program grants an executable, its install, and the same for its interpreter.
func (g *granter) program(path string, interpreters int) {
	if path == self {
		// By this name it is still there after an upgrade has replaced the file.
		g.grants = append(g.grants, grant{self, read})
		return
	}
	path, _ = filepath.Abs(path)
	target := Resolve(path)
	if info, err := os.Stat(target); err != nil || !info.Mode().IsRegular() {
		return
	}
	g.around(target, read)
	// A virtual environment's python is a link, and needs both installs.
	for _, bin := range slices.Compact([]string{filepath.Dir(path), filepath.Dir(target)}) {
		if filepath.Base(bin) == "bin" {
			for _, part := range install {
				g.outside(filepath.Join(filepath.Dir(bin), part), read)
			}
		}
	}
	if interpreters > 0 {
		for _, next := range interpretersOf(target) {
			g.program(next, interpreters-1)
		}
	}
}

// interpretersOf returns the program in a script's #! line and, if that is
// env, the one that env will find.
func interpretersOf(script string) []string {
	f, err := os.Open(script)
	if err != nil {
		return nil
	}
	defer func() { _ = f.Close() }()
	head := make([]byte, 256) // as much as Linux reads
	n, _ := f.Read(head)
	line, _, _ := strings.Cut(string(head[:n]), "\n")
	line, isScript := strings.CutPrefix(line, "#!")
	words := strings.Fields(line)
	if !isScript || len(words) == 0 {
		return nil
	}
	if filepath.Base(words[0]) == "env" {
		for _, word := range words[1:] {
			if found, err := exec.LookPath(word); err == nil {
				return []string{words[0], found}
			}
		}
	}
	return words[:1]
}

// outside grants a path that exists, unless it lies in a protected folder.
func (g *granter) outside(path string, a access) {
	if _, err := os.Stat(path); err != nil {
		return
	}
	path = Resolve(path)
	if !slices.ContainsFunc(g.protected, func(p string) bool { return Within(p, path) }) {
		g.around(path, a)
	}
}

// around grants a resolved path, less whatever is protected or divided beneath it.
// Landlock has no exceptions, so such a folder is granted entry by entry.
func (g *granter) around(path string, a access) {
	switch {
	case slices.Contains(g.protected, path), slices.Contains(g.divided, path):
	case g.covers(path), slices.ContainsFunc(g.divided, func(p string) bool { return Within(path, p) }):
		entries, _ := os.ReadDir(path)
		for _, entry := range entries {
			// A rule on a link would open what it points to.
			if entry.Type()&fs.ModeSymlink == 0 {
				g.around(filepath.Join(path, entry.Name()), a)
			}
		}
	default:
		g.grants = append(g.grants, grant{path, a})
	}
}
