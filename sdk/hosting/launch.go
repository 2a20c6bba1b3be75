// Package hosting is the host's side of a plugin: it starts the process,
// checks its description, calls it and stops it. Start at Launch.
//
// It is shared by the host and the conformance kit. Provider authors do not
// need it, and it has no stable API.
package hosting

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/go-plugin"
	"github.com/hashicorp/go-plugin/runner"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/caphost/caphost/sdk/protocol"
)

// startTimeout bounds the handshake and the description together, and then
// the configuration.
const startTimeout = 20 * time.Second

// Spec says how to start a plugin.
type Spec struct {
	// Command is the program and its arguments.
	Command []string
	// Dir is the working directory; empty means this process's.
	Dir string
	// Env adds NAME=value pairs to the few variables that a plugin inherits.
	Env []string
	// SHA256, if set, is the hexadecimal checksum that the program must have.
	SHA256 string
	// Log receives what the plugin writes, with secrets removed and floods
	// cut. It is called concurrently. Nil discards.
	Log func(LogLine)
	// Confine, if set, may rewrite the command before it starts. The plugin
	// must stay able to make a socket in socketDir.
	Confine func(cmd *exec.Cmd, socketDir string) error
	// Unguarded leaves it to the plugin to notice that the host is gone, as on
	// systems where the kernel cannot see to it. It is for checking plugins.
	Unguarded bool
}

// inherited is all of the host's environment that a plugin sees.
var inherited = []string{
	"PATH", "TZ", "LANG", "SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS", "SYSTEMROOT",
	"HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "no_proxy",
}

// Launch starts a plugin and reads its description. The error gives the cause
// and the cure. The caller must Stop the process. ctx bounds only the start.
func Launch(ctx context.Context, spec Spec) (*Process, error) {
	cmd := exec.Command(spec.Command[0], spec.Command[1:]...)
	// A launcher would hide these faults of the program behind its own.
	if _, err := exec.LookPath(spec.Command[0]); err != nil {
		return nil, explainStart(cmd.Path, err)
	}
	if spec.SHA256 != "" {
		sum, err := Checksum(cmd.Path)
		if err != nil {
			return nil, explainStart(cmd.Path, err)
		}
		if !strings.EqualFold(sum, spec.SHA256) {
			return nil, fmt.Errorf("%s has the checksum %s, not the one in sha256; if you meant to replace it, update sha256", cmd.Path, sum)
		}
	}
	cmd.Dir = spec.Dir
	for _, name := range inherited {
		if value, ok := os.LookupEnv(name); ok {
			cmd.Env = append(cmd.Env, name+"="+value)
		}
	}
	cmd.Env = append(cmd.Env, spec.Env...)

	p := &Process{child: newChild(cmd, spec)}
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	// Killing the process is what ends go-plugin's waits, which take no context.
	keep := context.AfterFunc(ctx, p.child.kill)
	err := p.connect(ctx, spec)
	switch {
	case keep():
	case errors.Is(ctx.Err(), context.Canceled):
		err = fmt.Errorf("it was stopped while starting: %w", ctx.Err())
	default:
		err = fmt.Errorf("it did not finish its handshake within %s; main must call sdk.Serve before any slow work%s", startTimeout, p.child.log.lastWords())
	}
	if err != nil {
		p.Kill()
		return nil, err
	}
	return p, nil
}

func (p *Process) connect(ctx context.Context, spec Spec) error {
	var socketDir string
	// The socket is needed only to connect. Removing it at once leaves nothing
	// behind however the host ends, and nothing for another process to dial.
	defer func() { _ = os.RemoveAll(socketDir) }()
	stdout, stderr := p.child.log.writer(), p.child.log.writer()
	p.client = plugin.NewClient(&plugin.ClientConfig{
		HandshakeConfig:  protocol.Handshake,
		Plugins:          protocol.Plugins(nil),
		AllowedProtocols: []plugin.Protocol{plugin.ProtocolGRPC},
		AutoMTLS:         true,
		SkipHostEnv:      true,
		Logger:           hclog.NewNullLogger(),
		SyncStdout:       stdout,
		SyncStderr:       stderr,
		UnixSocketConfig: &plugin.UnixSocketConfig{TempDir: shortTempDir()},
		RunnerFunc: func(_ hclog.Logger, template *exec.Cmd, dir string) (runner.Runner, error) {
			socketDir = dir
			p.child.cmd.Env = append(p.child.cmd.Env, template.Env...)
			if spec.Confine != nil {
				if err := spec.Confine(p.child.cmd, dir); err != nil {
					return nil, err
				}
			}
			return p.child, nil
		},
		GRPCDialOptions: []grpc.DialOption{
			grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(protocol.MaxMessage), grpc.MaxCallSendMsgSize(protocol.MaxMessage)),
			grpc.WithStaticStreamWindowSize(protocol.Window),
			grpc.WithStaticConnWindowSize(protocol.Window),
			grpc.WithDisableRetry(),
			grpc.WithIdleTimeout(0),
		},
	})
	if _, err := p.client.Start(); err != nil {
		if _, ok := errors.AsType[*fs.PathError](err); ok && socketDir == "" {
			return explainTemp(err) // go-plugin could not make the socket's folder.
		}
		return p.child.explainHandshake(err)
	}
	if fields := strings.Split(p.child.handshake, "|"); len(fields) < 6 || fields[5] == "" {
		return errors.New("its handshake has no certificate; serve over TLS, and give the certificate as the sixth field")
	}
	conn, err := p.client.Client()
	if err != nil {
		return fmt.Errorf("connecting to it: %w", err)
	}
	dispensed, err := conn.Dispense("provider")
	if err != nil {
		return fmt.Errorf("connecting to it: %w", err)
	}
	p.provider = dispensed.(protocol.ProviderClient)
	described, err := p.provider.Describe(ctx, &protocol.DescribeRequest{KeepsPolicies: true})
	if status.Code(err) == codes.FailedPrecondition {
		return &DescriptionError{fmt.Errorf("%.2000s", p.child.log.clean(status.Convert(err).Message()))}
	}
	if err != nil {
		return fmt.Errorf("it could not describe itself: %.2000s%s", p.child.log.clean(status.Convert(err).Message()), p.child.log.lastWords())
	}
	if p.converses, p.cancels = described.GetConverses(), described.GetCancels(); described.GetStreams() {
		if p.streams = (&streams{provider: p.provider}); described.GetBatches() {
			p.batches = openBatches(p.streams)
		}
	}
	description, err := readDescription(described)
	if err != nil {
		return &DescriptionError{err}
	}
	p.Adopt(description)
	return nil
}

// MkdirTemp makes a temporary folder in which a Unix socket can be bound. The
// error gives the cause and the cure.
func MkdirTemp(pattern string) (string, error) {
	dir, err := os.MkdirTemp(shortTempDir(), pattern)
	if err != nil {
		return "", explainTemp(err)
	}
	return dir, nil
}

func explainTemp(err error) error {
	if e, ok := errors.AsType[*fs.PathError](err); ok {
		err = e.Err
	}
	return fmt.Errorf("no temporary folder can be made in %s: %w; set TMPDIR (TMP on Windows) to a short path of a folder that this user can write to", shortTempDir(), err)
}

// shortTempDir returns a temporary folder whose path leaves room for a Unix
// socket's, which cannot exceed about 104 bytes.
func shortTempDir() string {
	if dir := os.TempDir(); len(dir) <= 50 || runtime.GOOS == "windows" {
		return dir
	}
	return "/tmp"
}

// Checksum returns the SHA-256 of a file in hexadecimal.
func Checksum(path string) (string, error) {
	f, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer func() { _ = f.Close() }()
	hash := sha256.New()
	if _, err := io.Copy(hash, f); err != nil {
		return "", err
	}
	return hex.EncodeToString(hash.Sum(nil)), nil
}

func explainStart(path string, err error) error {
	switch {
	case strings.ContainsAny(path, "\t\n\r"):
		return fmt.Errorf("%q cannot be started, and holds a tab or a line end; in command, write a Windows path with forward slashes, or double each backslash", path)
	case errors.Is(err, exec.ErrNotFound):
		return fmt.Errorf("%s does not exist on PATH; install it, or correct command (a file in this folder is ./%[1]s)", path)
	case errors.Is(err, os.ErrNotExist):
		return fmt.Errorf("%s does not exist; build it, or correct command", path)
	case errors.Is(err, syscall.EISDIR):
		return fmt.Errorf("%s is a folder; in command, name the program inside it", path)
	case errors.Is(err, os.ErrPermission):
		return fmt.Errorf("%s is not executable; run chmod +x on it", path)
	}
	return fmt.Errorf("%s cannot be started: %w; check that it is built for %s/%s", path, err, runtime.GOOS, runtime.GOARCH)
}
