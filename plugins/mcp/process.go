package mcp

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/caphost/caphost/sdk"
)

const (
	// settleTimeout is how long a server's exit and the end of its output wait for each other.
	settleTimeout = 500 * time.Millisecond
	// stopStep is the wait after each of the ways to stop a server.
	stopStep = time.Second
	// maxLine bounds what is read of a line for the log, and maxLogged what is written.
	maxLine, maxLogged = 64 << 10, 2000
	lastLines          = 6
)

// process is a running stdio server. It is in the plugin's process group, which
// the sandbox lets nothing leave, and which ends with the plugin and the host.
type process struct {
	session *session
	cmd     *exec.Cmd
	stdin   io.WriteCloser

	writing  chan struct{} // holds a value during a write
	waiting  sync.Map      // request id to *exchange
	incoming chan jsonrpc.Message

	losing sync.Once
	exited chan struct{}
	// finished is closed once the program has exited, and no child of it holds its output.
	finished chan struct{}

	mu   sync.Mutex
	last []string
}

func startProcess(s *session) (*process, error) {
	command := s.target.words()
	program, err := exec.LookPath(command[0])
	if err != nil {
		return nil, notFound(command, err)
	}
	env, err := environment(s.target)
	if err != nil {
		return nil, err
	}
	p := &process{
		session: s, cmd: exec.Command(program, command[1:]...),
		writing: make(chan struct{}, 1), incoming: make(chan jsonrpc.Message), exited: make(chan struct{}), finished: make(chan struct{}),
	}
	// These are not cmd's own pipes, which Wait closes before they are read to the end.
	stdout, stdoutEnd, outErr := os.Pipe()
	stderr, stderrEnd, errErr := os.Pipe()
	p.cmd.Env, p.cmd.Stdout, p.cmd.Stderr = env, stdoutEnd, stderrEnd
	if p.stdin, err = p.cmd.StdinPipe(); errors.Join(err, outErr, errErr) == nil {
		err = p.cmd.Start()
	}
	_, _ = stdoutEnd.Close(), stderrEnd.Close()
	if err = errors.Join(err, outErr, errErr); err != nil {
		_, _ = stdout.Close(), stderr.Close()
		return nil, err
	}
	var running sync.WaitGroup
	running.Go(func() {
		p.readStdout(stdout)
		go p.lost("closed its output")
	})
	running.Go(func() { p.readStderr(stderr) })
	running.Go(func() {
		_ = p.cmd.Wait() // ProcessState tells how it ended.
		close(p.exited)
		go p.lost("exited")
	})
	go func() {
		running.Wait()
		_, _ = stdout.Close(), stderr.Close()
		close(p.finished)
	}()
	return p, nil
}

func notFound(command []string, err error) error {
	switch {
	case len(command) == 1 && strings.Contains(command[0], " "):
		return sdk.InvalidArgument("command", `is one word with spaces in it, and no such program exists; write each argument as its own string, as in ["npx", "-y", "PACKAGE"]`)
	case errors.Is(err, exec.ErrNotFound):
		return sdk.InvalidArgument("command", "names %s, which is not on the host's PATH; install it, or give its path (a file in this folder is ./%[1]s)", command[0])
	case errors.Is(err, os.ErrNotExist):
		return sdk.InvalidArgument("command", "names %s, which does not exist", command[0])
	}
	return sdk.InvalidArgument("command", "names %s, which cannot be run: %v", command[0], errors.Unwrap(err))
}

// environment is the plugin's own few variables, less those of its link to the host, and then the settings'.
func environment(t target) ([]string, error) {
	env := slices.DeleteFunc(os.Environ(), func(pair string) bool {
		return strings.HasPrefix(pair, "PLUGIN_") || strings.HasPrefix(pair, "CAPHOST_")
	})
	npm, err := npmVariables(t.setup)
	if err != nil {
		return nil, fmt.Errorf("preparing what npx has installed: %w", err)
	}
	env = append(env, npm...)
	for _, name := range slices.Sorted(maps.Keys(t.values)) {
		env = append(env, name+"="+t.values[name])
	}
	return env, nil
}

// lost ends the session, once what the server wrote has been read. Its exit says more than how.
func (p *process) lost(how string) {
	p.losing.Do(func() {
		within(settleTimeout, p.finished)
		select {
		case <-p.exited:
			how = fmt.Sprintf("exited (%s)", p.cmd.ProcessState)
		default:
		}
		if p.session.wanted.Err() == nil {
			p.session.log.Warn("the MCP server "+how, "output", p.lastWords())
		}
		p.session.end(fault(how))
	})
}

func within(wait time.Duration, done <-chan struct{}) bool {
	select {
	case <-done:
		return true
	case <-time.After(wait):
		return false
	}
}

// stop ends the server and its children, since a wrapper such as npx does not
// pass every signal on. SIGKILL cannot be sent to the group without ending the
// plugin, so if one outlives SIGTERM, the plugin exits and the host kills them.
func (p *process) stop() bool {
	_ = p.stdin.Close()
	within(stopStep, p.finished)
	if terminateGroup(); within(stopStep, p.finished) {
		return true
	}
	if _ = p.cmd.Process.Kill(); within(stopStep, p.finished) {
		return true
	}
	p.session.log.Error("a child of the MCP server ignores SIGTERM, so the plugin exits to have it killed")
	time.AfterFunc(settleTimeout, func() { os.Exit(1) }) // A call that waits can first be told that it did not run.
	return false
}

// readStderr keeps the pipe empty. What a server writes there is no sign of a failure.
func (p *process) readStderr(stderr io.Reader) {
	lines := bufio.NewReaderSize(stderr, maxLine)
	for rest := false; ; {
		line, more, err := lines.ReadLine()
		if err != nil {
			return
		}
		if !rest {
			p.note("stderr", line)
		}
		rest = more
	}
}

// note logs a line that is no message, and keeps it in case the server fails.
func (p *process) note(stream string, line []byte) {
	// Secrets go before the last cut, which could leave half of one.
	text := strings.TrimSpace(p.session.secrets.Text(string(line[:min(len(line), maxLine)])))
	if text = fmt.Sprintf("%.*s", maxLogged, text); text == "" {
		return
	}
	if p.session.lines.Allow() {
		p.session.log.Info(text, "stream", stream)
	}
	// Node puts a stack and the error's fields after the reason, with an indent.
	if line[0] != ' ' && line[0] != '\t' {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.last = append(p.last[max(len(p.last)-lastLines+1, 0):], fmt.Sprintf("%.200s", text))
	}
}

// lastWords is for the operator, and may be empty.
func (p *process) lastWords() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	words := strings.Join(p.last, " | ")
	if lower := strings.ToLower(words); strings.Contains(lower, "permission denied") || strings.Contains(lower, "eacces") {
		words += " (if it needs that path, add it to sandbox.read or sandbox.write)"
	}
	return words
}
