package authors_test

import (
	"bufio"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/harness"
	"github.com/caphost/caphost/host/internal/harness/must"
)

// granted is a tenant with the grant that the comment in a printed block gives.
func granted(t *testing.T, block string) string {
	t.Helper()
	comment, _, _ := strings.Cut(block, ".\n")
	_, grant, found := strings.Cut(comment, "allow_actions")
	if !found {
		t.Fatalf("the block does not say how to grant its actions:\n%s", block)
	}
	return "tenant \"default\" {\nallow_actions" + grant + "\n}\n"
}

// The commands and the configuration here are the manual's own.
func TestANewAuthorShipsAnActionByTheManual(t *testing.T) {
	t.Parallel()
	const page = "writing-an-action.md"
	h := harness.New(t, harness.Snippets(t, page, "hcl")[0])
	mustHave(t, shell(t, h, harness.Snippets(t, page, "sh")[0]), `allow_actions = ["*/names"]`, `"name": "ada"`)
	h.Start()
	h.Client().Expect("", harness.HTTP, "names", `{"name":"grace","invocation_id":"1"}`)
	h.Client().Expect(call.PossibleDuplicate, harness.HTTP, "names", `{"name":"grace","invocation_id":"2"}`)
}

func TestTheRefundExamplePassesAndServes(t *testing.T) {
	t.Parallel()
	var paid atomic.Int32
	shop := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if body, _ := io.ReadAll(r.Body); strings.Contains(string(body), "gone") {
			http.Error(w, `{"error":"no_such_order","as":"`+r.Header.Get("Authorization")+`"}`, http.StatusNotFound)
			return
		}
		fmt.Fprintf(w, `{"id":"re_%d"}`, paid.Add(1))
	}))
	t.Cleanup(shop.Close)
	h := harness.New(t, "", "SHOP_API_KEY=open-sesame")
	block := h.Run("plugin", "check", "--set", "base_url="+shop.URL, "--set", "api_key=open-sesame", "--", harness.Build(t, "examples/plugins/refund"))
	h.Write("plugins.hcl", granted(t, block)+block)
	h.Start()

	c := h.Client()
	// The first refund is this one, so the check made none.
	mustHave(t, string(c.Expect("", harness.HTTP, "shop_refund", `{"order":"A","cents":5,"invocation_id":"1"}`).Result), `"re_1"`)
	refused := c.Expect(call.RequestRejected, harness.HTTP, "shop_refund", `{"order":"gone","cents":5,"invocation_id":"2"}`)
	mustHave(t, string(refused.Body), "no_such_order", "Bearer [secret]")
	batch := c.Expect("", harness.HTTP, "shop_refund_batch", `{"refunds":[{"order":"B","cents":5},{"order":"C","cents":5}],"invocation_id":"3"}`)
	mustHave(t, string(batch.Body), `"re_3"`, `"units":2`)
}

func TestAQueryThatIsCheckedAsAnActionIsServedAsOne(t *testing.T) {
	t.Parallel()
	h := harness.New(t, "")
	block := h.Run("plugin", "check", "--action", "obey", "--", subject(t), "chatty")
	h.Write("plugins.hcl", granted(t, block)+block)
	h.Start()
	h.Client().Expect(call.OutcomeUnknown, harness.HTTP, "obey", `{"do":"fail","invocation_id":"1"}`)
}

func TestTheJavaScriptActionRunsOnce(t *testing.T) {
	t.Parallel()
	dir := nodeExample(t, "plugins/javascript")
	h := harness.New(t, "")
	block := run(t, dir, nil, h.Program, "plugin", "check", "--run-actions", "--read", ".", "--", "node", "reserve.js")
	// With the guard off, a repeat reaches the plugin, which rejects it.
	h.Write("plugins.hcl", granted(t, block)+strings.TrimSuffix(block, "}\n")+"capability \"reserve_name\" { repeat_window = \"0s\" }\n}\n")
	h.Start()
	reserve := func(want call.Code, via harness.Transport, name, id string) harness.Answer {
		t.Helper()
		return h.Client().Expect(want, via, "reserve_name", fmt.Sprintf(`{"name":%q,"invocation_id":%q}`, name, id))
	}
	for i, via := range harness.Transports {
		name := strings.Repeat("a", i+1)
		first, again := reserve("", via, name, name), reserve("", via, name, name)
		if first.Execution.Replayed || !again.Execution.Replayed || again.Execution.ID != first.Execution.ID || string(again.Result) != string(first.Result) {
			t.Errorf("got %s\nand then %s", first, again)
		}
		if a := reserve(call.RequestRejected, via, name, name+"-anew"); string(a.Detail) != `{"name":"`+name+`"}` {
			t.Errorf("got %s", a)
		}
	}

	// Without its folder, the plugin throws.
	must.Succeed(t, filepath.WalkDir(h.Dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Name() == "a.reserved" {
			must.Succeed(t, os.RemoveAll(filepath.Dir(path)))
			return fs.SkipAll
		}
		return err
	}))
	reserve(call.OutcomeUnknown, harness.HTTP, "lost", "lost")
}

func TestAnInterruptedCallOfAnActionSaysHowItEnded(t *testing.T) {
	t.Parallel()
	if runtime.GOOS == "windows" {
		t.Skip("Windows cannot send an interrupt to one process")
	}
	cmd := exec.CommandContext(t.Context(), harness.New(t, "").Program, "plugin", "call", "pay", "do=wait", "--", subject(t), "payer")
	stderr, err := cmd.StderrPipe()
	must.Succeed(t, err)
	must.Succeed(t, cmd.Start())
	last, interrupted := "", false
	for lines := bufio.NewScanner(stderr); lines.Scan(); {
		if last = lines.Text(); last == "progress: 1 of 4, waiting" {
			must.Succeed(t, cmd.Process.Signal(os.Interrupt))
			interrupted = true
		}
	}
	if err := cmd.Wait(); err == nil || !strings.HasSuffix(last, "it was stopped (the action was not done)") || !interrupted {
		t.Errorf("it ended with %q, %v", last, err)
	}
}
