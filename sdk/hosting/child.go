package hosting

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/caphost/caphost/sdk/protocol"
)

// child is the operating system's process, as a go-plugin runner. We run it
// ourselves because go-plugin's own runner waits on pipes that a grandchild
// can hold open, kills only one process, and panics on some lines of stderr.
type child struct {
	cmd       *exec.Cmd
	program   string   // as named, before any launcher
	args      []string // likewise
	unguarded bool
	confined  bool
	log       *logSink

	handshake     string        // the first line of stdout
	printed       bool          // whether stdout had anything at all
	handshakeRead chan struct{} // closed once that is known
	exited        chan struct{} // closed once the process is reaped and its output read
	exitErr       error

	mu       sync.Mutex
	lifeline *os.File // the host's end; set once started
	killed   bool
}

func newChild(cmd *exec.Cmd, spec Spec) *child {
	return &child{
		cmd: cmd, program: cmd.Path, args: cmd.Args[1:], unguarded: spec.Unguarded, confined: spec.Confine != nil, log: newLogSink(spec.Log),
		handshakeRead: make(chan struct{}), exited: make(chan struct{}),
	}
}

func (c *child) Start(context.Context) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.killed {
		return errors.New("stopped while starting")
	}
	theirs, ours, err := os.Pipe()
	if err != nil {
		return err
	}
	defer func() { _ = theirs.Close() }()
	stdout, stdoutEnd, err := os.Pipe()
	if err != nil {
		return errors.Join(err, ours.Close())
	}
	defer func() { _ = stdoutEnd.Close() }()
	stderr := c.log.writer()
	c.cmd.Stdout, c.cmd.Stderr = stdoutEnd, stderr
	c.cmd.WaitDelay = 100 * time.Millisecond
	c.cmd.Env = append(c.cmd.Env, fmt.Sprintf("%s=%d", protocol.LifelineVar, isolate(c.cmd, theirs)))
	if err := c.cmd.Start(); err != nil {
		return errors.Join(c.explainExec(err), ours.Close(), stdout.Close())
	}
	c.lifeline = ours
	if !c.unguarded {
		killOnClose(theirs, c.cmd.Process.Pid)
	}

	var reading sync.WaitGroup
	reading.Go(func() { c.readStdout(stdout) })
	go func() {
		c.exitErr = c.cmd.Wait()
		c.kill() // whatever it left behind
		stderr.flush()
		late := time.AfterFunc(100*time.Millisecond, func() { _ = stdout.Close() })
		reading.Wait()
		late.Stop()
		_, _ = stdout.Close(), ours.Close()
		close(c.exited)
	}()
	return nil
}

func (c *child) readStdout(stdout io.Reader) {
	lines := bufio.NewReaderSize(stdout, 16<<10)
	first, _ := lines.ReadSlice('\n')
	c.handshake, c.printed = strings.TrimSpace(string(first)), len(first) > 0
	close(c.handshakeRead)
	rest := c.log.writer()
	_, _ = io.Copy(rest, lines)
	rest.flush()
}

// kill ends the process and its group, and keeps one from starting.
func (c *child) kill() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.lifeline != nil && !c.killed {
		killGroup(c.cmd.Process)
	}
	c.killed = true
}

func (c *child) started() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.lifeline != nil
}

// exitReason is valid once exited is closed.
func (c *child) exitReason() string {
	status := "exit status 0"
	if c.cmd.ProcessState != nil {
		status = c.cmd.ProcessState.String()
	}
	return "it exited (" + status + ")"
}

// explainExec is for a program that Launch has found, and the system would not run.
func (c *child) explainExec(err error) error {
	if fault := c.explainScript(); fault != nil {
		return fault
	}
	if errors.Is(err, os.ErrNotExist) {
		return fmt.Errorf("%s needs a dynamic loader that this system lacks; build it with CGO_ENABLED=0, or for this system's C library", c.program)
	}
	return explainStart(c.program, err)
}

var handshakeLine = regexp.MustCompile(`^\d+\|(\d+)\|`)

func (c *child) explainHandshake(err error) error {
	if !c.started() {
		return err
	}
	c.kill()
	<-c.exited
	if fault := c.explainScript(); fault != nil && !c.printed {
		return fmt.Errorf("%s before the handshake: %w%s", c.exitReason(), fault, c.log.lastWords())
	}
	match := handshakeLine.FindStringSubmatch(c.handshake)
	switch {
	case !c.printed && c.confined && c.log.denial() != "":
		return fmt.Errorf("%s before the handshake, after writing %.300q; if it needs that path, add it to sandbox.read (or --read)", c.exitReason(), c.log.denial())
	case !c.printed:
		return fmt.Errorf("%s before the handshake; check that its main calls sdk.Serve%s", c.exitReason(), c.log.lastWords())
	case match == nil:
		return fmt.Errorf("it printed %.200q before the handshake; until sdk.Serve is running, print to standard error only", c.handshake)
	case match[1] != strconv.Itoa(protocol.Version):
		return fmt.Errorf("it speaks protocol version %s and this host speaks %d; upgrade caphost, or build the plugin with this release's SDK", match[1], protocol.Version)
	}
	return fmt.Errorf("its handshake is malformed: %w; print 1|1|unix|SOCKET|grpc|CERTIFICATE", err)
}

// exitGrace is how long a process that has closed its stdout has to end by itself.
const exitGrace = 2 * time.Second

// Stdout gives go-plugin the handshake and nothing more. Without one, go-plugin
// kills the process, which would hide the status of one that was about to exit.
func (c *child) Stdout() io.ReadCloser {
	if <-c.handshakeRead; !c.printed {
		select {
		case <-c.exited:
		case <-time.After(exitGrace):
		}
	}
	return io.NopCloser(strings.NewReader(c.handshake))
}

func (c *child) Stderr() io.ReadCloser           { return io.NopCloser(strings.NewReader("")) }
func (c *child) Wait(context.Context) error      { <-c.exited; return c.exitErr }
func (c *child) Kill(context.Context) error      { c.kill(); return nil }
func (c *child) Diagnose(context.Context) string { return "" }
func (c *child) Name() string                    { return c.program }

func (c *child) ID() string {
	if !c.started() {
		return ""
	}
	return strconv.Itoa(c.cmd.Process.Pid)
}

func (*child) PluginToHost(network, address string) (string, string, error) {
	return network, address, nil
}

func (*child) HostToPlugin(network, address string) (string, string, error) {
	return network, address, nil
}
