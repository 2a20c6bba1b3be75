package hosting

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"
)

// explainScript returns what is wrong with a script that did not start, or nil.
// The system blames the script's own path for a fault in its #! line, and a
// shell prints a carriage return as nothing. Ask only after a failure: some
// interpreters run such files well.
func (c *child) explainScript() error {
	path, shell := c.program, false
	if len(c.args) > 0 && slices.Contains([]string{"sh", "bash", "dash", "ksh", "zsh"}, filepath.Base(path)) {
		path, shell = c.args[0], true
	}
	line := firstLine(c.locate(path))
	rest, hasBOM := strings.CutPrefix(line, "\ufeff")
	rest, isScript := strings.CutPrefix(rest, "#!")
	words := strings.Fields(rest)
	switch {
	case hasBOM && (isScript || shell), strings.HasPrefix(line, "\xff\xfe#\x00!"):
		return fmt.Errorf("%s begins with a byte order mark, which hides its first line; save it as UTF-8 without a BOM", path)
	case strings.HasSuffix(line, "\r") && (isScript || shell):
		return fmt.Errorf("%s has Windows line ends (CRLF); save it with LF line ends", path)
	case !shell && !isScript && line != "" && utf8.ValidString(line) && !strings.ContainsAny(line, "\x00\x7f"):
		return fmt.Errorf("%s is text with no #! line; add one, or put its interpreter first in command", path)
	case shell || !isScript || len(words) == 0:
		return nil
	}
	interpreter := words[0]
	if _, err := os.Stat(c.locate(interpreter)); !errors.Is(err, fs.ErrNotExist) {
		// env exits with 127 when it finds no such program.
		if filepath.Base(interpreter) != "env" || len(words) != 2 || c.cmd.ProcessState.ExitCode() != 127 {
			return nil
		}
		interpreter = words[1]
		if _, err := exec.LookPath(interpreter); !errors.Is(err, exec.ErrNotFound) {
			return nil
		}
	}
	return fmt.Errorf("%s needs the interpreter %q, which was not found; install it, or correct the script's #! line", path, interpreter)
}

// locate returns a path as the process would find it.
func (c *child) locate(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(c.cmd.Dir, path)
}

// firstLine returns as much of a file's first line as Linux reads, if it can.
func firstLine(path string) string {
	f, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer func() { _ = f.Close() }()
	head, _ := io.ReadAll(io.LimitReader(f, 256))
	line, _, _ := strings.Cut(string(head), "\n")
	return cmp.Or(line, " ") // Blank, which is not the same as unreadable.
}
