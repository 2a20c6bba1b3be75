// Package manual_test follows the manual's tasks with the manual's own commands
// and configuration, and checks its links and words. Package authors follows
// the pages on writing plugins.
package manual_test

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/caphost/caphost/host/internal/harness"
	"github.com/caphost/caphost/host/internal/harness/must"
	"github.com/caphost/caphost/host/internal/status"
	"github.com/caphost/caphost/sdk/hosting/testenv"
)

// reader has an empty folder, the example shop, and a page's code blocks.
type reader struct {
	*harness.Host
	sh, hcl []string
}

func open(t *testing.T, page string, env ...string) reader {
	t.Helper()
	t.Parallel()
	testenv.Program(t, "curl")
	shop := exec.CommandContext(t.Context(), harness.Build(t, "examples/shop"), "-listen", "127.0.0.1:0")
	out := bufio.NewReader(must.Get(shop.StdoutPipe()))
	must.Succeed(t, shop.Start())
	t.Cleanup(func() { _ = shop.Wait() })
	_, address, _ := strings.Cut(strings.TrimSpace(must.Get(out.ReadString('\n'))), "http://")

	r := reader{Host: harness.New(t, "", env...), sh: harness.Snippets(t, page, "sh")}
	for _, block := range harness.Snippets(t, page, "hcl") {
		r.hcl = append(r.hcl, strings.ReplaceAll(block, "127.0.0.1:8090", address))
	}
	return r
}

// shell prepares lines to run in the folder, with the host's address in place of the usual one.
func (r reader) shell(lines string) *exec.Cmd {
	cmd := exec.CommandContext(r.T.Context(), testenv.Program(r.T, "sh"), "-ec", strings.ReplaceAll(lines, "http://127.0.0.1:8080", r.URL()))
	cmd.Dir = r.Dir
	cmd.Env = append(cmd.Env, r.Env...)
	cmd.Env = append(cmd.Env, "CAPHOST_URL="+r.URL(), "PATH="+filepath.Dir(r.Program)+string(filepath.ListSeparator)+os.Getenv("PATH"))
	return cmd
}

// sees runs lines, which must print all the parts, and returns what they printed.
func (r reader) sees(lines string, parts ...string) string {
	r.T.Helper()
	out, err := r.shell(lines).CombinedOutput()
	for _, part := range parts {
		if !strings.Contains(string(out), part) {
			r.T.Fatalf("%s\nprinted no %q (error: %v):\n%s", lines, part, err, out)
		}
	}
	return string(out)
}

// addServer saves the file with the memory server, and waits for that to run. The installed
// server stands in for npx's download, which package mcpservers tests with the same line.
func (r reader) addServer(hcl string) {
	r.T.Helper()
	server := filepath.Join(harness.Root(), "host/e2e/mcpservers/node_modules/@modelcontextprotocol/server-memory/dist/index.js")
	if _, err := os.Stat(server); err != nil {
		testenv.Missing(r.T, "needs npm ci in host/e2e/mcpservers")
	}
	const npx = `["npx", "-y", "@modelcontextprotocol/server-memory"]`
	if !strings.Contains(hcl, npx) {
		r.T.Fatalf("the page does not run %s", npx)
	}
	r.Write("plugins.hcl", strings.ReplaceAll(hcl, npx, fmt.Sprintf("[%q, %q]", testenv.Program(r.T, "node"), server)))
	r.AwaitProvider("memory", func(p status.Provider) bool { return p.Available })
}

const withKey = "export CAPHOST_KEY=$(cat data/first.key)\n"

func TestTheReadmeServesAnAPIAndAnMCPServer(t *testing.T) {
	r := open(t, "../../README.md", "CAPHOST_ADMIN__LISTEN=127.0.0.1:0")
	shipped := must.Read(t, harness.Root(), "plugins.hcl")
	r.Write("plugins.hcl", shipped)
	r.Start()
	r.addServer(shipped + r.hcl[0])
	r.sees(r.sh[1], `"paid_cents":10000`, `"entities":[]`)
}

func TestGettingStarted(t *testing.T) {
	r := open(t, "getting-started.md")
	r.Write("plugins.hcl", harness.Everyone+"plugin \"holiday-cn\" {}\nplugin \"holiday-world\" {}\n")
	r.Start()
	r.sees(r.sh[1]+r.sh[2], `"working_days":3`)
	r.sees(r.sh[1]+r.sh[2], "duplicate_invocation")
	r.Settle()
	r.sees(strings.ReplaceAll(r.sh[1]+strings.Join(r.sh[3:], ""), "./caphost", "caphost"), "Epiphany", `"working_days":3`, "running", "duplicate_invocation", "UNITS")
}

func TestServeYourAPI(t *testing.T) {
	r := open(t, "your-api.md", "SHOP_TOKEN=demo")
	r.Write("plugins.hcl", r.hcl[0])
	r.Start()
	r.sees(strings.TrimSuffix(r.sh[0], "caphost serve\n"), "shop_get_order  query", "shop_refund     action")
	r.sees(r.sh[1], `"refunded_cents": 0`, `"refunded_cents": 500`)
	r.addServer(r.hcl[0] + r.hcl[1])
	r.sees(withKey+r.sh[2], `"entities": []`)
}

func TestConnectAClient(t *testing.T) {
	r := open(t, "mcp-clients.md")
	r.Write("plugins.hcl", harness.Everyone+harness.Fixture("a"))
	r.Start()
	r.sees(withKey+r.sh[1], `"name":"echo"`)

	refusal := harness.Node(t, "--input-type=module", "--eval", `
		import { Client, StreamableHTTPClientTransport as Transport } from "@modelcontextprotocol/client";
		const [url, key] = process.argv.slice(1);
		const old = new Client({ name: "old", version: "1" }, { supportedProtocolVersions: ["2025-03-26"] });
		await old.connect(new Transport(new URL(url), { requestInit: { headers: { Authorization: "Bearer " + key } } }))
			.then(() => console.log("It connected."), (error) => console.log(error.message));`, r.URL()+"/v1/mcp", r.Client().Key)
	if refusal = strings.TrimSpace(refusal); !strings.Contains(must.Read(t, harness.Root(), "docs/en-US/mcp-clients.md"), `| "`+refusal+`"`) {
		t.Errorf("the page lacks what a client of 2025-03-26 says: %s", refusal)
	}
}

func TestApproveARefund(t *testing.T) {
	r := open(t, "actions.md")
	r.Write("plugins.hcl", r.hcl[0])
	r.Start()
	ask, approve, again := r.sh[0], r.sh[1], withKey+r.sh[2]
	id := regexp.MustCompile(`apr_\w+`).FindString(r.sees(ask, "approval_required"))
	r.sees(strings.ReplaceAll(approve, "ID", id), "cents: 2500", "Approved.")
	r.sees(again, `"refunded_cents": 2500`)
	r.sees(again, `"refunded_cents": 2500`, "an earlier call")
	r.sees(strings.ReplaceAll(again, "refund-1", "refund-2"), "possible_duplicate")
}

func TestBillACustomer(t *testing.T) {
	r := open(t, "billing.md")
	r.Write("plugins.hcl", r.hcl[0])
	r.Start()
	r.sees(r.sh[0]+r.sh[1], `"quota":{"limit":10000,"used":2,"remaining":9998,`)
	r.Settle()
	header, row, _ := strings.Cut(harness.Snippets(t, "billing.md", "text")[0], "\n")
	r.sees(r.sh[2], header, row[len("acme,2026-10-12"):])
}

func TestSignInWithCurl(t *testing.T) {
	r := open(t, "sign-in.md")
	testenv.Program(t, "jq")
	testenv.Program(t, "openssl")
	r.Write("plugins.hcl", harness.Everyone+"oauth {}")
	r.Start()
	steps := r.sh[len(r.sh)-2:]
	cmd := r.shell(steps[0] + "read code\n" + steps[1])
	cmd.Stderr = t.Output()
	in, out := must.Get(cmd.StdinPipe()), bufio.NewReader(must.Get(cmd.StdoutPipe()))
	must.Succeed(t, cmd.Start())
	address, err := out.ReadString('\n')
	must.Succeed(t, err)
	must.Get(fmt.Fprintln(in, r.Client().Consent(strings.TrimSpace(address))))
	if me := string(must.Get(io.ReadAll(out))); cmd.Wait() != nil || !strings.Contains(me, `"tenant":"default"`) {
		t.Errorf("/v1/me gives %s", me)
	}
}
