package hosting_test

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/caphost/caphost/sdk/hosting"
)

func TestAFailedStartGivesCauseAndCure(t *testing.T) {
	file := func(content string, mode os.FileMode) []string {
		path := filepath.Join(t.TempDir(), "plugin")
		if err := os.WriteFile(path, []byte(content), mode); err != nil {
			t.Fatal(err)
		}
		return []string{path}
	}
	for name, c := range map[string]struct {
		command []string
		sha256  string
		want    []string
	}{
		"prints first":   {command("print", "hello"), "", []string{`it printed "hello" before the handshake`, "print to standard error"}},
		"prints a blank": {command("print", ""), "", []string{`it printed "" before the handshake`, "print to standard error"}},
		"exits at once":  {command("exit"), "", []string{"exit status 3", "calls sdk.Serve", `"no licence file"`}},
		"panics":         {command("panic"), "", []string{"exit status 2", `"panic: too early"`}},
		"is missing":     {[]string{filepath.Join(t.TempDir(), "gone")}, "", []string{"gone does not exist", "build it"}},
		"is not on PATH": {[]string{"no-such-plugin"}, "", []string{"no-such-plugin does not exist", "correct command"}},
		"has escapes":    {[]string{"C:\tools\run.exe"}, "", []string{`"C:\tools\run.exe"`, "forward slashes"}},
		"not executable": {file("", 0o600), "", []string{"is not executable", "chmod +x"}},
		"is a folder":    {[]string{t.TempDir()}, "", []string{"is a folder", "name the program"}},
		"is text":        {file("no program", 0o700), "", []string{"is text with no #! line", "add one"}},
		"is no program":  {file("\xcf\xfa\xed\xfe", 0o700), "", []string{"cannot be started", "check that it is built for"}},
		"wrong checksum": {command("puppet"), strings.Repeat("0", 64), []string{"has the checksum", "update sha256"}},
		"newer protocol": {command("print", "1|2|unix|/none|grpc|x"), "", []string{"protocol version 2 and this host speaks 1", "upgrade caphost"}},
		"not gRPC":       {command("print", "1|1|unix|/none|netrpc"), "", []string{"handshake is malformed", "1|1|unix|SOCKET|grpc|CERTIFICATE"}},
		"no TLS":         {command("print", "1|1|unix|/none|grpc"), "", []string{"no certificate", "sixth field"}},
		"offers nothing": {command("empty"), "", []string{"describes no capability; add one"}},
		"bad names":      {command("names"), "", []string{`"Bad Name": rename it`, `"twice": it is described twice`, `"provider" is the host's own`}},
		"parts twice":    {command("twice"), "", []string{"Health twice; merge them", "Settings twice; merge them"}},
		"bad types":      {command("types"), "", []string{"out.Anything: interface {} has no schema", "argument Key: only a setting is kept secret"}},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := hosting.Launch(t.Context(), hosting.Spec{Command: c.command, SHA256: c.sha256})
			for _, want := range c.want {
				if err == nil || !strings.Contains(err.Error(), want) {
					t.Errorf("got %v, want %q", err, want)
				}
			}
		})
	}
}

func TestASilentPluginIsGivenUp(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if _, err := hosting.Launch(ctx, hosting.Spec{Command: command("sleep")}); err == nil || !strings.Contains(err.Error(), "before any slow work") {
		t.Errorf("at the deadline: %v", err)
	}
	ctx, cancel = context.WithCancel(t.Context())
	time.AfterFunc(50*time.Millisecond, cancel)
	if _, err := hosting.Launch(ctx, hosting.Spec{Command: command("sleep")}); !errors.Is(err, context.Canceled) {
		t.Errorf("when the host stops: %v", err)
	}
}

func TestTheChecksumIsOfThePluginNotItsLauncher(t *testing.T) {
	env, err := exec.LookPath("env")
	if err != nil {
		t.Skip("needs env as a launcher")
	}
	sum, err := hosting.Checksum(os.Args[0])
	if err != nil {
		t.Fatal(err)
	}
	p, err := hosting.Launch(t.Context(), hosting.Spec{Command: command("puppet"), SHA256: strings.ToUpper(sum), Confine: func(cmd *exec.Cmd, _ string) error {
		cmd.Path, cmd.Args = env, append([]string{env}, cmd.Args...)
		return nil
	}})
	if err != nil {
		t.Fatal(err)
	}
	p.Stop()
	if reason := p.ExitReason(); reason != "it exited (exit status 0)" {
		t.Errorf("asked to stop, %s", reason)
	}
}

func TestThePluginInheritsLittle(t *testing.T) {
	t.Setenv("DATABASE_URL", "private")
	t.Setenv("NO_PROXY", "host")
	t.Setenv("TZ", "host")
	p := launch(t, "TZ=own")
	for name, want := range map[string]string{"DATABASE_URL": "", "NO_PROXY": "host", "TZ": "own"} {
		if got := p.do(t, "env "+name); got != want {
			t.Errorf("%s is %q, want %q", name, got, want)
		}
	}
}

func TestNoSocketIsLeftEvenUnderALongTempDir(t *testing.T) {
	long := filepath.Join(t.TempDir(), strings.Repeat("a", 120))
	if err := os.Mkdir(long, 0o700); err != nil {
		t.Fatal(err)
	}
	t.Setenv("TMPDIR", long)
	dir := launch(t).do(t, "env PLUGIN_UNIX_SOCKET_DIR")
	if _, err := os.Stat(dir); dir == "" || !errors.Is(err, os.ErrNotExist) {
		t.Errorf("the socket's folder %q: %v", dir, err)
	}
}

func TestRunByHandItSaysWhatItIs(t *testing.T) {
	for name, wants := range map[string][]string{
		"puppet": {"This is puppet, a caphost plugin", "do: Obeys.", "caphost plugin check", `plugin "puppet" {`},
		"types":  {"out.Anything"},
	} {
		out, err := exec.Command(os.Args[0], "fixture", name).CombinedOutput()
		for _, want := range wants {
			if err == nil || !strings.Contains(string(out), want) {
				t.Errorf("got %v and %s, want a failure and %q", err, out, want)
			}
		}
	}
}
