package authors_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/caphost/caphost/host/internal/app"
	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/harness"
	"github.com/caphost/caphost/host/internal/harness/must"
	"github.com/caphost/caphost/host/internal/sandbox"
	"github.com/caphost/caphost/sdk/hosting"
)

func subject(t *testing.T) string { return harness.Build(t, "host/e2e/authors/subject") }

// subjectBlock runs the subject in the mode of the block's name.
func subjectBlock(t *testing.T, name string, lines ...string) string {
	return fmt.Sprintf("\nplugin %q {\ncommand = [%q, %[1]q]\n%[3]s\n}\n", name, subject(t), strings.Join(lines, "\n"))
}

func TestOlderAndNewerContractsServeSideBySide(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Everyone+subjectBlock(t, "older")+`plugin "holiday-world" {}`+subjectBlock(t, "newer")).Client()
	const days = `"start_date":"2026-01-01","end_date":"2026-01-31"`
	for _, want := range []struct{ arguments, provider, result string }{
		{`"region":"XO"`, "older", "Old Day"},
		{`"region":"US"`, "holiday-world", "working_days"},
		// The others would have answered without heeding the argument.
		{`"region":"XO","trade":"baking"`, "newer", "baking"},
	} {
		for _, via := range []harness.Transport{harness.HTTP, harness.MCP202511} {
			a := c.Expect("", via, "public_holiday", "{"+days+","+want.arguments+"}")
			if a.Execution.Provider != want.provider || !strings.Contains(string(a.Result), want.result) {
				t.Errorf("want %+v, got %s", want, a)
			}
		}
	}
	c.Expect(call.NotCovered, harness.HTTP, "public_holiday", `{`+days+`,"region":"XO","trade":"baking","provider":"older"}`)
	tools, err := c.RPC(harness.MCP202511, "tools/list", "", "")
	if err != nil {
		t.Fatal(err)
	}
	mustHave(t, string(tools.Body), `["older","holiday-world","newer"]`, "A line of work.", "working_days")
}

func TestABrokenPluginGetsItsCauseAndCure(t *testing.T) {
	t.Parallel()
	want := map[string][]string{
		"prints":          {`starting up`, "before the handshake; until sdk.Serve is running", "standard error"},
		"exits":           {"it exited", "no licence file", "calls sdk.Serve"},
		"not-executable":  {"is not executable", "chmod +x"},
		"chatty":          {"has the checksum", "update sha256"},
		"from-the-future": {"speaks protocol version 2", "upgrade caphost"},
		"disagrees":       {"disagrees with that of", "field trade: it is required in only one", "same contract"},
	}
	hcl := harness.Everyone + "plugin \"holiday-world\" {}\nplugin \"not-executable\" { command = [\"./notes.txt\"] }" +
		subjectBlock(t, "prints") + subjectBlock(t, "exits") + subjectBlock(t, "from-the-future") + subjectBlock(t, "disagrees") +
		subjectBlock(t, "chatty", fmt.Sprintf("sha256 = %q", strings.Repeat("0", 64)))
	if sandbox.Support().Enforced {
		hcl += subjectBlock(t, "reads")
		want["reads"] = []string{"plugins.hcl: permission denied", "add it to sandbox.read"}
	}
	h := harness.New(t, hcl)
	h.Write("notes.txt", "no program")
	checked := h.Try("check")
	if checked.Code != 1 {
		t.Errorf("check exited with %d", checked.Code)
	}
	h.Start()
	status := h.Run("status")
	for name, parts := range want {
		p := h.AwaitProvider(name, nil)
		if p.Available {
			t.Errorf("%s is available", name)
		}
		for _, text := range []string{p.Problem, checked.Stderr, status, h.Log()} {
			mustHave(t, text, parts...)
		}
	}
	h.Client().Expect("", harness.HTTP, "public_holiday", `{"region":"US","start_date":"2026-01-01","end_date":"2026-01-31"}`)
	h.Client().Expect(call.ProviderUnavailable, harness.HTTP, "public_holiday", `{"region":"US","start_date":"2026-01-01","end_date":"2026-01-31","provider":"disagrees"}`)
}

// Most need a stand-in for their upstream, which their own tests have.
func TestEveryBundledPluginIsHeldToTheKit(t *testing.T) {
	t.Parallel()
	bundled := regexp.MustCompile(`caphost/plugins/([a-z0-9-]+)"`).FindAllStringSubmatch(must.Read(t, root, "host/cmd/caphost/main.go"), -1)
	if len(bundled) == 0 {
		t.Error("main.go names no plugin")
	}
	kit := regexp.MustCompile(`(sdktest\.Check|\.Conform)\(t, Plugin\(\)`)
	for _, match := range bundled {
		tests, _ := filepath.Glob(filepath.Join(root, "plugins", match[1], "*_test.go"))
		if !slices.ContainsFunc(tests, func(file string) bool { return kit.MatchString(must.Read(t, file)) }) {
			t.Errorf("no test of %s runs sdktest.Check", match[1])
		}
	}
	h := harness.New(t, "")
	for _, name := range []string{"holiday-cn", "holiday-world"} {
		mustHave(t, h.Run("plugin", "check", "--network=false", "--", h.Program, app.BundledWord, name), `plugin "`+name+`"`)
	}
}

func strippedGreeter(t testing.TB) string {
	program := filepath.Join(t.TempDir(), "greeter.exe")
	run(t, root, nil, "go", "build", "-ldflags=-s", "-o", program, "./examples/plugins/greeter")
	return program
}

func TestTheSmallestPluginIsSmall(t *testing.T) {
	t.Parallel()
	imports := run(t, root, nil, "go", "list", "-deps", "./examples/plugins/greeter")
	mustHave(t, imports, "caphost/sdk\n")
	if heavy := regexp.MustCompile(`(?m)^.*(nats|sql|pgx|/hcl/|koanf|caphost/host/).*$`).FindAllString(imports, -1); heavy != nil {
		t.Errorf("it links %q", heavy)
	}
	info, err := os.Stat(strippedGreeter(t))
	if err != nil {
		t.Fatal(err)
	}
	if t.Logf("%d bytes stripped", info.Size()); info.Size() >= 20e6 {
		t.Error("that is not under 20 MB")
	}
}

// It times all from exec to being ready for calls, without the sandbox.
func BenchmarkSmallestPluginStart(b *testing.B) {
	spec := hosting.Spec{Command: []string{strippedGreeter(b)}}
	state := b.TempDir()
	for b.Loop() {
		p, err := hosting.Launch(b.Context(), spec)
		if err != nil {
			b.Fatal(err)
		}
		_, err = p.Configure(b.Context(), hosting.Setup{Name: "greeter", StateDir: state}, nil)
		b.StopTimer()
		if p.Kill(); err != nil {
			b.Fatal(err)
		}
		b.StartTimer()
	}
}

// Encoding such a result whole takes more memory than the sandbox allows.
func TestAGiantResultFailsByNameAndSparesThePlugin(t *testing.T) {
	t.Parallel()
	for _, field := range []string{"text", "bytes", "reports", "numbers", "open"} {
		t.Run(field, func(t *testing.T) {
			h := harness.Start(t, harness.Everyone+subjectBlock(t, "giant"))
			pid := h.AwaitProvider("giant", nil).PID
			mustHave(t, h.Client().Expect(call.ProviderFailed, harness.HTTP, "hoard", `{"do":"`+field+`"}`).Message, "limit of 8 MiB")
			h.Client().Expect("", harness.HTTP, "hoard", `{"do":"nothing"}`)
			if now := h.AwaitProvider("giant", nil).PID; now != pid {
				t.Errorf("process %d was replaced by %d", pid, now)
			}
		})
	}
}
