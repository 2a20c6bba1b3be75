//go:build linux

package operating

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/caphost/caphost/host/internal/access"
	"github.com/caphost/caphost/host/internal/audit"
	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/harness"
	"github.com/caphost/caphost/host/internal/harness/must"
	"github.com/caphost/caphost/host/internal/ledger"
	"github.com/caphost/caphost/host/internal/status"
	"github.com/caphost/caphost/host/internal/usage"
)

func TestOnlyServeCreatesAStore(t *testing.T) {
	t.Parallel()
	h := harness.New(t, plain)
	for _, line := range []string{
		"key create --tenant default", "key list", "key revoke key_1", "calls", "usage", "audit verify", "audit export",
		"consume usage", "consume audit", "backup copy.db", "status", "events",
		"approval list", "approval approve apr_1", "execution list", "execution resolve exe_1 --ran",
	} {
		contains(t, exits(h, 1, strings.Fields(line)...), h.DataDir, "caphost serve")
	}
	contains(t, h.Run("check"), "plugins.hcl is valid")
	contains(t, h.Run("version"), "caphost ", "plugin protocol 1")
	contains(t, h.Run("version", "--json"), `"plugin_protocol": 1`)
	contains(t, h.Run("completion", "bash"), "__start_caphost")
	contains(t, exits(h, 1, "serve", "--config", "other.hcl"), "other.hcl", "no such file")
	if files, _ := os.ReadDir(h.Dir); len(files) != 1 {
		t.Errorf("the commands left %v", files)
	}
}

func TestInitWritesTheBuiltInFileAndReplacesNone(t *testing.T) {
	t.Parallel()
	h := harness.New(t, "# mine")
	builtIn := must.Read(t, harness.Root(), "plugins.hcl")
	contains(t, exits(h, 1, "init"), "plugins.hcl already exists")
	if got := must.Read(t, h.Dir, "plugins.hcl"); got != "# mine" {
		t.Errorf("the file now holds %q", got)
	}
	must.Succeed(t, os.Symlink("target.hcl", filepath.Join(h.Dir, "link.hcl")))
	contains(t, exits(h, 1, "init", "--config", "link.hcl"), "link.hcl already exists")
	contains(t, exits(h, 1, "init", "--config", "nowhere/new.hcl"), "nowhere/new.hcl: no such file")

	must.Succeed(t, os.Remove(filepath.Join(h.Dir, "plugins.hcl")))
	for name, args := range map[string][]string{"plugins.hcl": {"init"}, "other.hcl": {"init", "--config", "other.hcl"}} {
		contains(t, h.Run(args...), name)
		if got := must.Read(t, h.Dir, name); got != builtIn {
			t.Errorf("%s holds %q", name, got)
		}
	}
}

func TestCheckReportsAllMistakesAtOnce(t *testing.T) {
	t.Parallel()
	h := harness.New(t, `server { call_timout = "5s" }
plugin "holiday_cn" {}
plugin "crossref" {
  timeout = "soon"
  settings {
    contact_emial = "ops@example.com"
  }
}
plugin "one" {
  command = [env("FIXTURE")]
  settings {
    per_second = "many"
  }
}
plugin "absent" { command = ["./absent"] }
plugin "pinned" {
  command = ["./absent"]
  sha265  = "so it must not be tried"
}
tenant "acme" { allow = ["echo/oen"] }
docs { dir = "nowhere" }
`)
	want := []struct {
		line int
		text string
	}{
		{1, `did you mean "call_timeout"?`}, {2, `did you mean "holiday-cn"?`}, {4, "expected a duration"},
		{6, `did you mean "contact_email"?`}, {12, "per_second"}, {15, "does not exist"}, {18, `did you mean "sha256"?`}, {20, `"oen"`},
		{21, "nowhere: no such file"},
	}
	report, out := exits(h, 1, "check"), h.Try("check", "--json")
	lines, mistakes := strings.Split(strings.TrimSpace(report), "\n"), must.Decode[[]struct {
		Source, Message string
		Line            int
	}](t, out.Stdout)
	if len(lines) != len(want) || len(mistakes) != len(want) || out.Code != 1 {
		t.Fatalf("want %d mistakes, got:\n%s\n%+v", len(want), report, out)
	}
	for i, m := range mistakes {
		contains(t, m.Message, want[i].text)
		if m.Line != want[i].line || lines[i] != fmt.Sprintf("plugins.hcl:%d: %s", m.Line, m.Message) {
			t.Errorf("want line %d, got %q and %+v", want[i].line, lines[i], m)
		}
	}
}

func TestCheckReportsAMisspeltCapability(t *testing.T) {
	t.Parallel()
	const misspelt = `plugin "holiday-world" { calls = ["public_holliday/*"] }
tenant "acme" { allow = ["public_holiday/*", "public_holidays/*"] }
`
	h := harness.New(t, misspelt)
	contains(t, exits(h, 1, "check"),
		`plugins.hcl:1: plugin.holiday-world.calls: no plugin offers "public_holliday"`,
		`plugins.hcl:2: tenant.acme.allow: no plugin offers "public_holidays"; did you mean "public_holiday"?`)
	h.Write("plugins.hcl", misspelt+`plugin "arxiv" { enabled = false }`)
	contains(t, h.Run("check"), "is valid")
}

func TestOnlyConsumersNeedTheSecretsOfNATS(t *testing.T) {
	t.Parallel()
	h := harness.Start(t, plain)
	h.Write("other.hcl", `nats { token = env("UNSET_TOKEN") }`)
	contains(t, h.Run("key", "list", "--config", "other.hcl", "--data-dir", h.DataDir), "first.key")
	contains(t, exits(h, 1, "consume", "usage", "--config", "other.hcl", "--data-dir", h.DataDir), "UNSET_TOKEN")
}

func TestCommandsOnARunningHost(t *testing.T) {
	t.Parallel()
	h := harness.Start(t, plain+`tenant "acme" { allow = ["*"] }`)
	acme := h.NewClient("acme")
	contains(t, exits(h, 1, "call", "echo"), "CAPHOST_KEY")
	h.Env = append(h.Env, "CAPHOST_URL="+h.URL(), "CAPHOST_KEY="+h.Client().Key)

	for _, line := range []string{
		"", "nonsense", "key", "audit nonsense", "completion nonsense", "status extra", "status --nonsense", "backup", "call", "call echo text",
		"key create", "key create --admin --tenant acme", "key create --admin --expires soon", "key revoke",
		"usage --month 13", "usage --csv --json", "calls --since yesterday", "calls --status odd", "calls --limit 0",
	} {
		contains(t, exits(h, 2, strings.Fields(line)...), "--help")
	}
	contains(t, exits(h, 2, "stauts"), `did you mean "status"?`)

	contains(t, h.Run("call", "echo", "text=007", "millis=1"), `"text": "007"`)
	contains(t, h.Run("call", "echo", "invocation_id=once", "--json"), `"invocation_id":"once"`)
	contains(t, exits(h, 1, "call", "echo", "invocation_id=once"), "duplicate_invocation")
	if out := h.Try("call", "nothing", "--json"); out.Code != 1 || must.Decode[call.Error](t, out.Stdout).Code != call.NotFound {
		t.Errorf("a call to nothing gave %+v", out)
	}
	acme.Expect(call.ProviderFailed, harness.MCP202607, "echo", `{"do":"fail"}`)
	h.Settle()

	contains(t, h.Run("status"), h.URL(), "PROVIDER", "one", "running", "sandbox: ")
	if s := must.Decode[status.Host](t, h.Run("status", "--json")); s.PID != h.PID() || !s.Providers[0].Available {
		t.Errorf("the status is %+v", s)
	}
	contains(t, h.Run("calls"), "OUTCOME", "provider_failed", "not_found", "succeeded")
	for flags, want := range map[string]int{"": 5, "--tenant acme": 1, "--status succeeded": 2, "--limit 3": 3, "--capability nothing": 1, "--until 2020-01-01": 0} {
		if got := must.Decode[[]audit.Entry](t, h.Run(strings.Fields("calls --json "+flags)...)); len(got) != want || got == nil {
			t.Errorf("calls %s: want %d, got %+v", flags, want, got)
		}
	}

	// A tenant that has left is still invoiced.
	h.Reconfigure(plain)
	rows := must.Decode[[]usage.Row](t, h.Run("usage", "--json", "--tenant", "acme"))
	if len(rows) != 1 || rows[0].Failed != 1 {
		t.Fatalf("acme's usage is %+v", rows)
	}
	contains(t, h.Run("usage", "--csv", "--month", rows[0].Day[:7]), "acme,"+rows[0].Day+",echo,one,1,0,1,0,0")
	contains(t, h.Run("usage"), "acme", "default", "(total)")
	if got := h.Run("usage", "--json", "--month", "2020-01"); got != "[]\n" {
		t.Errorf("an empty month is %q", got)
	}
}

func TestKeysWorkWithOrWithoutAHost(t *testing.T) {
	t.Parallel()
	h := harness.Start(t, plain)
	h.Stop()
	early := h.NewClient("default")
	h.Start()
	early.Expect("", harness.HTTP, "echo", `{}`)

	made := must.Decode[struct{ ID, Key string }](t, h.Run("key", "create", "--tenant", "default", "--name", "laptop", "--json"))
	c := harness.Client{Host: h, Key: made.Key}
	c.Expect("", harness.HTTP, "echo", `{}`)
	brief := harness.Client{Host: h, Key: strings.TrimSpace(h.Run("key", "create", "--tenant", "default", "--expires", "1s"))}
	admin := harness.Client{Host: h, Key: strings.TrimSpace(h.Run("key", "create", "--admin"))}
	admin.Expect(call.Unauthenticated, harness.HTTP, "echo", `{}`)
	contains(t, exits(h, 1, "key", "create", "--tenant", "nobody"), `no tenant "nobody"`)
	if text := exits(h, 1, "key", "revoke", made.Key); strings.Contains(text, made.Key) {
		t.Errorf("the key is repeated in %q", text)
	}

	// A shell that lacks a plugin's secret can still revoke, but a doubt about the store stops it.
	h.Write("plugins.hcl", plain+`ledger { url = env("UNSET") }`)
	contains(t, exits(h, 1, "key", "revoke", made.ID), "UNSET")
	h.Write("plugins.hcl", harness.Fixture("one", `settings { secret = env("UNSET") }`)+harness.Everyone)
	h.Run("key", "revoke", made.ID)
	time.Sleep(2 * time.Second)
	c.Expect(call.Unauthenticated, harness.HTTP, "echo", `{}`)
	brief.Expect(call.Unauthenticated, harness.HTTP, "echo", `{}`)
	early.Expect("", harness.HTTP, "echo", `{}`)

	table := h.Run("key", "list")
	contains(t, table, made.ID, "laptop", "revoked", "expired", "(admin)", "first.key")
	if keys := must.Decode[[]access.Key](t, h.Run("key", "list", "--json")); len(keys) != 5 {
		t.Errorf("the keys are %+v", keys)
	}
	h.Stop()
	stored, err := os.ReadFile(filepath.Join(h.DataDir, "caphost.db"))
	must.Succeed(t, err)
	if strings.Contains(table+string(stored)+h.Log(), made.Key) {
		t.Error("a key was stored or shown again")
	}
}

// follow starts a command that runs until stopped, once it has said greeting.
// It returns the command, and what reads its standard output so far.
func follow(h *harness.Host, greeting string, args ...string) (*exec.Cmd, func() string) {
	cmd, dir := h.Cmd(args...), h.T.TempDir()
	create := func(name string) *os.File {
		f, err := os.Create(filepath.Join(dir, name))
		must.Succeed(h.T, err)
		h.T.Cleanup(func() { _ = f.Close() })
		return f
	}
	read := func(name string) string { text, _ := os.ReadFile(filepath.Join(dir, name)); return string(text) }
	cmd.Stdout, cmd.Stderr = create("out"), create("err")
	must.Succeed(h.T, cmd.Start())
	h.T.Cleanup(func() { _ = cmd.Process.Kill(); _ = cmd.Wait() })
	until(h.T, "it says "+greeting, func() bool { return strings.Contains(read("err"), greeting) })
	return cmd, func() string { return read("out") }
}

func TestEventsIsALiveTail(t *testing.T) {
	t.Parallel()
	h := harness.Start(t, plain)
	h.Settle()
	people, table := follow(h, "Waiting", "events")
	scripts, lines := follow(h, "Waiting", "events", "--json")
	id := h.Client().Expect("", harness.HTTP, "echo", `{"text":"private"}`).RequestID
	until(t, "both have both events", func() bool { return strings.Count(table(), "\n") == 2 && strings.Count(lines(), "\n") == 2 })
	contains(t, table(), "admission.admitted  default  "+id, "execution.succeeded  default  "+id)
	for line := range strings.Lines(lines()) {
		if e := must.Decode[ledger.Event](t, line); e.SpecVersion != "1.0" || e.Data.RequestID != id || strings.Contains(line, "private") {
			t.Errorf("the event is %s", line)
		}
	}
	must.Succeed(t, people.Process.Signal(os.Interrupt))
	must.Succeed(t, people.Wait())
	h.Stop()
	if _ = scripts.Wait(); scripts.ProcessState.ExitCode() != 1 {
		t.Errorf("when the host stopped, the tail ended with %s", scripts.ProcessState)
	}
}

func TestConsumersRunAsProcessesOfTheirOwn(t *testing.T) {
	t.Parallel()
	h := harness.Start(t, plain+`nats { consumers = false }`)
	c := h.Client()
	c.Expect("", harness.HTTP, "echo", `{}`)
	h.Await(func(s status.Host) bool { return s.Events.Backlog.Unsent == 0 })
	if out := h.Try("usage", "--json"); out.Stdout != "[]\n" || !strings.Contains(out.Stderr, "not counted yet") {
		t.Errorf("with no consumer, usage gave %+v", out)
	}
	counter, _ := follow(h, "consuming", "consume", "usage")
	h.Await(func(s status.Host) bool { return s.Events.Backlog.Usage == 0 && s.Events.Backlog.Audit > 0 })
	follow(h, "consuming", "consume", "audit")
	h.Settle()

	// They outlast the host, whose NATS they use.
	h.Stop()
	h.Start()
	c.Expect("", harness.HTTP, "echo", `{}`)
	h.Settle()
	contains(t, h.Run("usage", "--csv"), ",echo,one,2,2,0,0,2")
	if calls := harness.List[audit.Entry](c, "/v1/calls"); len(calls) != 2 {
		t.Errorf("the call log is %+v", calls)
	}
	must.Succeed(t, counter.Process.Signal(syscall.SIGTERM))
	must.Succeed(t, counter.Wait())
}
