package authors_test

import (
	"bytes"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/caphost/caphost/host/internal/harness"
	"github.com/caphost/caphost/host/internal/harness/must"
	"github.com/caphost/caphost/sdk/hosting/testenv"
)

// run runs a program that must succeed, and returns its standard output.
func run(t testing.TB, dir string, env []string, program string, args ...string) string {
	t.Helper()
	var stderr bytes.Buffer
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Env, cmd.Stderr = dir, append(os.Environ(), env...), &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s %q: %v\n%s%s", program, args, err, out, &stderr)
	}
	return string(out)
}

func mustHave(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is not in:\n%s", part, text)
		}
	}
}

// shell runs lines in the host's folder, as an author with caphost on PATH would.
func shell(t *testing.T, h *harness.Host, lines string, env ...string) string {
	t.Helper()
	path := "PATH=" + filepath.Dir(h.Program) + string(filepath.ListSeparator) + os.Getenv("PATH")
	// Linking is most of the time here, and quicker without symbols.
	env = append(env, path, "GOFLAGS=-ldflags=-s "+os.Getenv("GOFLAGS"))
	return run(t, h.Dir, env, testenv.Program(t, "sh"), "-ec", lines)
}

// The commands and the configuration here are the manual's own.
func TestANewAuthorShipsACapabilityByTheManual(t *testing.T) {
	t.Parallel()
	const page = "writing-a-plugin.md"
	steps := harness.Snippets(t, page, "sh")
	if len(steps) != 4 {
		t.Fatalf("the page has %d blocks of commands, and this test knows 4", len(steps))
	}
	create, try, call, check := steps[0], steps[1], steps[2], steps[3]
	h := harness.New(t, strings.Join(harness.Snippets(t, page, "hcl"), "\n"))

	printed := shell(t, h, create)
	if got := must.Read(t, h.Dir, "greeter/main.go"); got != harness.Snippets(t, page, "go")[0] {
		t.Errorf("the page shows another main.go than:\n%s", got)
	}
	mustHave(t, shell(t, h, try), "Hello, Ada!")
	h.Start()
	mustHave(t, shell(t, h, call, "CAPHOST_URL="+h.URL()), "Hello, Ada!")

	c := h.Client()
	for _, via := range harness.Transports {
		mustHave(t, string(c.Expect("", via, "greeter", `{"name":"Grace"}`).Result), "Hello, Grace!")
	}
	tools, err := c.RPC(harness.MCP202511, "tools/list", "", "")
	if err != nil {
		t.Fatal(err)
	}
	mustHave(t, string(tools.Body), `"name":"greeter"`, "Who to greet.")
	openapi, err := c.Do(http.MethodGet, "/v1/openapi.json", "")
	if err != nil {
		t.Fatal(err)
	}
	mustHave(t, string(openapi.Body), `"/v1/capabilities/greeter"`, "Who to greet.")
	h.Settle()
	units := 0
	for _, row := range harness.List[struct {
		Capability string
		Units      int
	}](c, "/v1/usage") {
		if row.Capability == "greeter" {
			units += row.Units
		}
	}
	if want := 1 + len(harness.Transports); units != want {
		t.Errorf("usage has %d units, want %d", units, want)
	}

	_, pinned, _ := strings.Cut(shell(t, h, check), "\nplugin ")
	mustHave(t, pinned, "sha256")
	for _, block := range []string{printed, "plugin " + pinned} {
		h.Write("other.hcl", block)
		mustHave(t, h.Run("check", "--config", "other.hcl"), "plugins: 1")
	}
}

func TestANewProviderOfABundledCapabilityServesBesideIt(t *testing.T) {
	t.Parallel()
	h := harness.New(t, "")
	hcl := harness.Everyone + "plugin \"holiday-world\" {}\nplugin \"all-sources\" {}\n"
	for _, capability := range []string{"public_holiday", "scholarly_search"} {
		dir := "my " + capability
		hcl += shell(t, h, `caphost plugin new "$DIR" --capability $CAPABILITY --sdk "$SDK" 2>steps
			go -C "$DIR" test >&2
			grep '^  ' steps | sh -e >&2`, "DIR="+dir, "CAPABILITY="+capability, "SDK="+harness.Root())
	}
	h.Write("plugins.hcl", hcl)
	h.Start()
	for _, c := range []struct{ capability, arguments, provider string }{
		{"public_holiday", `{"region":"XC","start_date":"2026-08-01","end_date":"2026-08-31"}`, "my-public_holiday"},
		{"scholarly_search", `{"query":"engine","provider":"my-scholarly_search"}`, "my-scholarly_search"},
	} {
		if a := h.Client().Expect("", harness.HTTP, c.capability, c.arguments); a.Execution.Provider != c.provider {
			t.Errorf("want %s, got %s", c.provider, a)
		}
	}
}
