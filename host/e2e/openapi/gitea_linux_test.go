package openapi

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/caphost/caphost/host/internal/harness"
	"github.com/caphost/caphost/host/internal/harness/must"
	"github.com/caphost/caphost/sdk/hosting/testenv"
)

// startGitea returns the address of a new Gitea that calls nobody, and a token of its user "tester".
func startGitea(t *testing.T) (address *url.URL, token string) {
	program, port := testenv.Program(t, "gitea"), harness.FreeAddress(t).Port
	dir := must.Get(os.MkdirTemp("", "gitea")) // Only its owner can reach a t.TempDir.
	t.Cleanup(func() { must.Succeed(t, os.RemoveAll(dir)) })
	ini, account := filepath.Join(dir, "app.ini"), &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	must.Succeed(t, os.WriteFile(ini, fmt.Appendf(nil, `[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = %d
ROOT_URL = http://127.0.0.1:%[1]d/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
[security]
INSTALL_LOCK = true
[cron.update_checker]
ENABLED = false
[actions]
ENABLED = false
`, port), 0o600))
	if os.Geteuid() == 0 { // Gitea refuses to run as root.
		const nobody = 65534
		account.Credential = &syscall.Credential{Uid: nobody, Gid: nobody}
		must.Succeed(t, os.Chown(dir, nobody, nobody))
		must.Succeed(t, os.Chown(ini, nobody, nobody))
	}
	gitea := func(args string) *exec.Cmd {
		cmd := exec.CommandContext(t.Context(), program, append([]string{"-c", ini, "-w", dir}, strings.Fields(args)...)...)
		cmd.Dir, cmd.SysProcAttr, cmd.Env = dir, account, []string{"HOME=" + dir, "PATH=" + os.Getenv("PATH")}
		return cmd
	}
	for _, step := range []string{
		"migrate", "admin user create --username tester --random-password --email tester@example.test --must-change-password=false",
		"admin user generate-access-token -u tester --scopes all --raw",
	} {
		out, err := gitea(step).CombinedOutput()
		if token = strings.TrimSpace(string(out)); err != nil {
			t.Fatalf("gitea %s: %v: %s", step, err, out)
		}
	}
	web := gitea("web")
	must.Succeed(t, web.Start())
	t.Cleanup(func() { _ = web.Wait() })
	address = must.Get(url.Parse(fmt.Sprint("http://127.0.0.1:", port)))
	testenv.Eventually(t, func() error {
		response, err := http.Get(address.String() + "/api/healthz")
		if err == nil {
			err = response.Body.Close()
		}
		return err
	})
	return address, token
}

func TestGitea(t *testing.T) {
	t.Parallel()
	gitea, token := startGitea(t)
	var cut atomic.Bool
	proxy := httptest.NewServer(&httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(gitea) },
		ModifyResponse: func(*http.Response) error {
			if cut.Swap(false) {
				panic(http.ErrAbortHandler)
			}
			return nil
		},
	})
	defer proxy.Close()
	h := harness.Start(t, block("gitea", gitea.String()+"/swagger.v1.json", proxy.URL+"/api/v1", `headers = { Authorization = "Bearer ${env("TOKEN")}" }`)+harness.Trusted, "TOKEN="+token)
	c := h.Client()
	equal(t, fmt.Sprint(h.AwaitProvider("gitea", nil).Skipped), "[]")

	session := connect(t, c)
	equal(t, len(must.Get(session.ListTools(t.Context(), nil)).Tools), 467+1) // and get_execution
	// try returns the text that a model would read.
	try := func(tool, arguments string) (text string, failed bool) {
		t.Helper()
		result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: "gitea_" + tool, Arguments: json.RawMessage(fresh(arguments))})
		must.Succeed(t, err)
		return result.Content[0].(*mcp.TextContent).Text, result.IsError
	}
	run := func(tool, arguments string, want ...string) {
		t.Helper()
		text, failed := try(tool, arguments)
		if contains(t, text, want...); failed {
			t.Fatalf("%s: %s", tool, text)
		}
	}
	const repo = `{"owner":"tester","repo":"demo",`

	run("create_current_user_repo", `{"body":{"name":"demo","auto_init":true}}`, `"status":201`, `"full_name":"tester/demo"`)
	run("issue_create_issue", repo+`"body":{"title":"First","body":"Words.","assignees":["tester"]}}`, `"number":1`, `"body":"Words."`, `"assignees":[{`)
	run("issue_edit_issue", repo+`"index":1,"body":{"body":"","assignees":[]},"select":["title","body","assignees"]}`, `"body":{"title":"First","body":"","assignees":null}`)
	run("issue_create_issue_attachment", repo+`"index":1,"body":{"attachment":{"name":"notes.txt","text":"hello"}}}`, `"name":"notes.txt"`, `"size":5`)
	run("repo_create_file", repo+`"filepath":"docs/a b.md","body":{"content":"IyBIaQ=="}}`, `"path":"docs/a b.md"`)
	run("repo_get_raw_file", repo+`"filepath":"docs/a b.md"}`, `"body":"# Hi"`)

	cut.Store(true)
	const second = repo + `"body":{"title":"Second"}}`
	for _, code := range []string{"outcome_unknown", "possible_duplicate", "possible_duplicate"} {
		text, _ := try("issue_create_issue", second)
		contains(t, text, `"error_code":"`+code+`"`)
	}
	run("issue_list_issues", repo+`"limit":1,"select":["title"]}`, `"body":[{"title":"Second"}]`, `"x-total-count":"2"`, `page=2`, `rel=\"next\"`)
	run("issue_list_issues", repo+`"limit":1,"page":2,"select":["title"]}`, `"body":[{"title":"First"}]`)

	text, _ := try("issue_get_issue", repo+`"index":99}`)
	contains(t, text, `"error_code":"request_rejected"`, "404 Not Found", `"status":404`, `"message":`)
	c.Books()
}
