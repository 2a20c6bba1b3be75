package mcpservers_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/harness"
	"github.com/caphost/caphost/host/internal/harness/must"
	"github.com/caphost/caphost/host/internal/status"
)

func TestResultsArriveWhole(t *testing.T) {
	t.Parallel()
	h := startOdd(t, tenants+odd(t, ""))
	c := first(h)
	for sent, want := range map[string]string{
		`{"structuredContent":{"z":9007199254740993,"a":0.10000000000000000001},"content":[]}`: `{"z":9007199254740993,"a":0.10000000000000000001}`,
		`{"structuredContent":[1,2]}`:             `{"value":[1,2]}`,
		`{"structuredContent":{"cut":"a\ud83d"}}`: "{\"cut\":\"a\uFFFD\"}",
		`{"structuredContent":null,"content":[{"type":"text","text":"<a>"},{"type":"text","text":"b"}]}`: `{"text":"<a>\nb"}`,
		`{}`: `{"text":""}`,
	} {
		for _, via := range []harness.Transport{harness.HTTP, harness.MCP202607} {
			if got := c.Expect("", via, "odd_ask", do("reply", `"result":`+sent)).Result; string(got) != want {
				t.Errorf("over %s, %s became %s", via, sent, got)
			}
		}
	}
	if got := c.Expect("", harness.HTTP, "odd_ask", `{"do":"echo","n":9007199254740993}`).Result; string(got) != `{"do":"echo","n":9007199254740993}` {
		t.Errorf("the server got %s", got)
	}

	a := c.Expect("", harness.MCP202511, "odd_ask", do("reply", `"result":{"content":[`+strings.Join([]string{
		`{"type":"audio","mimeType":"audio/wav","data":"UklGRg=="}`, `{"type":"text","text":"between"}`,
		`{"type":"resource","resource":{"uri":"file:///a.md","text":"# A"}}`, `{"type":"resource","resource":{"uri":"file:///b.pdf","mimeType":"application/pdf","blob":"JVBERg"}}`,
		`{"type":"resource_link","uri":"file:///c","name":"c"}`, `{"type":"hologram","depth":3}`,
	}, ",")+"]}"))
	if got := attachments(t, harness.MCP202511, a); string(a.Result) != `{"text":"between"}` || len(got) != 5 || got[0].Type != "audio" || string(got[0].Data) != "RIFF" ||
		got[1].Resource.Text != "# A" || string(got[2].Resource.Blob) != "%PDF" || got[3].URI != "file:///c" || got[4].Resource.Text != `{"type":"hologram","depth":3}` {
		t.Errorf("got %+v in %s", got, a.Body)
	}
	if got := text(c, "odd_ask", do("huge", "7")); len(got) != 7<<20 {
		t.Errorf("got %d bytes", len(got))
	}
	contains(t, h.Log(), "Odd server 1.0", "this is no error")
}

func TestAnActionsFailureSaysWhatMayHaveHappened(t *testing.T) {
	t.Parallel()
	h := startOdd(t, tenants+odd(t, ""))
	c := first(h)
	for _, test := range []struct {
		reply   string
		code    call.Code
		partial bool
		says    string
	}{
		{`"result":{"isError":true,"content":[{"type":"text","text":"no such order"}]}`, call.RequestRejected, true, `"detail":"no such order"`},
		{`"result":{"resultType":"input_required","inputRequests":{}}`, call.RequestRejected, true, "elicitation"},
		{`"error":{"code":-32603,"message":"oops"}`, call.OutcomeUnknown, false, "may have happened"},
		{`"error":{"code":-32602,"message":"bad output"}`, call.RequestRejected, true, "bad output"},
		{`"result":{"resultType":"task"}`, call.OutcomeUnknown, false, "may have happened"},
		{`"result":"done"`, call.OutcomeUnknown, false, "may have happened"},
		{`"error":{"code":-32601,"message":"what?"}`, call.RequestRejected, false, "what?"},
		{`"error":{"code":-32020,"message":"header mismatch"}`, call.RequestRejected, false, "mismatch"},
	} {
		arguments := do("reply", test.reply)
		a := c.Expect(test.code, harness.HTTP, "odd_act", arguments)
		if contains(t, string(a.Body), test.says); a.Execution.Partial != test.partial {
			t.Errorf("%s: %s", test.reply, a)
		}
		if test.partial || test.code == call.OutcomeUnknown {
			c.Expect(call.PossibleDuplicate, harness.HTTP, "odd_act", arguments)
		}
		if n := count(journal(h, "default"), arguments); n != 1 {
			t.Errorf("%s was sent %d times", test.reply, n)
		}
	}
	// The server calls act idempotent, and that is not taken on trust.
	text(c, "odd_act", `{}`)
	c.Expect(call.PossibleDuplicate, harness.HTTP, "odd_act", `{}`)
	c.Books()
}

func TestABadServerCostsOnlyItsOwnCalls(t *testing.T) {
	t.Parallel()
	for _, test := range []struct {
		do, with string
		code     call.Code
		says     string
		replaced bool
	}{
		{"hang", "", call.ProviderTimeout, "did not answer in time", false},
		{"freeze", "", call.ProviderTimeout, "did not answer in time", true},
		{"flood", "", call.ProviderTimeout, "a flood of", false},
		{"die", "", call.ProviderFailed, "exited (exit status 7)", true},
		{"huge", "100", call.ProviderFailed, "over the limit of 8 MiB", true},
		{"huge", "9", call.ProviderFailed, "over the limit of 8 MiB", false},
	} {
		t.Run(test.do+test.with, func(t *testing.T) {
			t.Parallel()
			limit := `capability "odd_brief*" { timeout = "2s" }`
			h := startOdd(t, tenants+odd(t, "", limit), ask, act, strings.Replace(ask, "ask", "brief_ask", 1), strings.Replace(act, "act", "brief_act", 1))
			mine, theirs := first(h), of(h, "beta")
			held, server := later(theirs, "odd_ask", do("hold", "go")), text(mine, "odd_ask", `{}`)
			awaitJournal(h, "beta", do("hold", "go"))
			prefix, arguments := "odd_", do(test.do, test.with)
			if test.code == call.ProviderTimeout {
				prefix += "brief_"
			}

			contains(t, mine.Expect(test.code, harness.HTTP, prefix+"ask", arguments).Message, test.says)
			if next := text(mine, "odd_ask", `{}`); (next != server) != test.replaced {
				t.Errorf("the server was %s, and is %s", server, next)
			}
			mine.Expect(call.OutcomeUnknown, harness.HTTP, prefix+"act", arguments)
			if awaitJournal(h, "default", arguments); count(journal(h, "default"), arguments) != 2 {
				t.Errorf("two calls became %q", journal(h, "default"))
			}
			switch test.do {
			case "hang":
				awaitJournal(h, "default", "cancelled")
			case "die":
				awaitLog(h, "out of luck")
			case "flood":
				contains(t, text(mine, "odd_ask", do("flood", "and answer")), "survived")
				if size := len(h.Log()); size > 1<<20 {
					t.Errorf("the log has %d bytes", size)
				}
			}

			h.Write("control/go", "now")
			if a, p := <-held, h.AwaitProvider("odd", nil); a.Code != "" || !p.Available || p.Restarts != 0 {
				t.Errorf("the other tenant got %s, from %+v", a, p)
			}
		})
	}
}

func TestAServerThatDoesNotStartDidNothing(t *testing.T) {
	t.Parallel()
	h := startOdd(t, tenants+odd(t, "", `capability "odd_brief" { timeout = "1s" }`), act, strings.Replace(act, "act", "brief", 1))
	c := first(h)
	broken := h.Write("control/broken", "Error: set DATABASE first")
	contains(t, c.Expect(call.ProviderFailed, harness.HTTP, "odd_act", `{}`).Message, "did not start: it exited (exit status 3)", "Nothing was done")
	awaitLog(h, "set DATABASE first")
	contains(t, h.Try("tools").Stderr, "exit status 3", "Error: set DATABASE first")

	slow := h.Write("control/slow", "yes")
	must.Succeed(t, os.Remove(broken))
	contains(t, c.Expect(call.ProviderTimeout, harness.HTTP, "odd_brief", `{}`).Message, "has not finished starting", "Nothing was done")
	must.Succeed(t, os.Remove(slow))
	if text(c, "odd_act", `{}`); count(journal(h, "default"), "{}") != 1 {
		t.Errorf("the server got %q", journal(h, "default"))
	}
}

func TestMistakesInTheSettingsAreNamed(t *testing.T) {
	t.Parallel()
	var hcl string
	var wanted []string
	for i, test := range [][3]string{
		{``, "", "or url is needed"},
		{`command = []`, "", "must begin with a program"},
		{`command = ["no-such-server"]`, "", "not on the host's PATH"},
		{`command = ["npx -y server"]`, "", "each argument as its own string"},
		{`command = ["./control"]`, "", "cannot be run"},
		{`command = ["sh", "--key={{key}}"]`, "", "credentials go in env"},
		{`command = ["sh", "{{tenant}}"]`, "per_tenant = false", "cannot hold {{tenant}}"},
		{"command = [\"sh\"]\nenv = { A = \"{{key}}\" }", "per_tenant = false", "the plugin block's own credentials"},
		{"command = [\"false\"]\nenv = { A = \"{{key}}\" }", "", "add credentials { key = "},
		{"command = [\"sh\"]\nurl = \"http://127.0.0.1\"", "", "cannot go with command"},
		{`url = "localhost:3000/mcp"`, "", "must be an address"},
		{"url = \"http://127.0.0.1\"\nheaders = { Mcp-Session-Id = \"1\" }", "", "which the protocol sets"},
	} {
		hcl, wanted = hcl+block(fmt.Sprint("p", i), test[0], test[1]), append(wanted, test[2])
	}
	h := harness.New(t, hcl)
	setTools(h)
	out := h.Try("tools")
	if contains(t, out.Stderr, wanted...); out.Code != 1 {
		t.Errorf("it exited with %d", out.Code)
	}
}

func TestNoCredentialGetsOut(t *testing.T) {
	t.Parallel()
	const token, listers = "acme/s3cr3t+token", "listers-own-token"
	h := startOdd(t, odd(t, `env = { TOKEN = "{{token}}" }`, `credentials { token = "`+listers+`" }`)+`
		tenant "default" {
			allow = ["*"]
			allow_actions = ["*"]
			credentials "odd" { token = "`+token+`" }
		}
		tenant "beta" { allow = ["*"] }`,
		ask, act, `{"name":"leak","description":"Uses `+listers+`.","inputSchema":{"type":"object","properties":{"a":{"type":"string","default":"`+listers+`"}}}}`)
	c := first(h)
	of(h, "beta").Expect(call.NotFound, harness.HTTP, "odd_ask", `{}`)
	seen := string(must.Get(c.RPC(harness.MCP202511, "tools/list", "", "")).Body)
	for reply, code := range map[string]call.Code{
		`"result":{"structuredContent":{"TOKEN":"is TOKEN","escaped":"acme\/s3cr3t\u002btoken"}}`:                                                                                                            "",
		`"result":{"content":[{"type":"text","text":"TOKEN"},{"type":"resource","resource":{"uri":"x:TOKEN","text":"TOKEN"}},{"type":"resource_link","uri":"x:?k=acme%2Fs3cr3t%2Btoken"},{"type":"TOKEN"}]}`: "",
		`"result":{"isError":true,"content":[{"type":"text","text":"bad TOKEN"}]}`:                                                                                                                           call.RequestRejected,
		`"error":{"code":1,"message":"bad TOKEN","data":{"k":"TOKEN"}}`:                                                                                                                                      call.RequestRejected,
	} {
		body := string(c.Expect(code, harness.HTTP, "odd_ask", do("reply", reply)).Body)
		contains(t, body, "[secret]")
		seen += body
	}
	seen += string(c.Expect(call.OutcomeUnknown, harness.HTTP, "odd_act", do("reply", `"error":{"code":-32603,"message":"oops TOKEN"}`)).Body)
	seen += string(c.Expect(call.ProviderFailed, harness.HTTP, "odd_ask", do("die", "TOKEN")).Body)

	held := later(c, "odd_act", do("hold", "go"))
	var running []call.Execution
	h.Await(func(status.Host) bool {
		running = harness.List[call.Execution](c.Client, "/v1/executions?status=running")
		return len(running) == 1 && harness.Get[struct{ Execution call.Execution }](c.Client, "/v1/executions/"+running[0].ID).Execution.Progress == call.Progress{Done: 1, Total: 2, Message: "using [secret]"}
	})
	h.Write("control/go", "now")
	seen += string((<-held).Body) + fmt.Sprint(c.Books(), h.Status())
	h.Stop()
	contains(t, h.Log(), "my token is [secret]", "out of luck [secret]", "oops [secret]")

	// The data folder has the ledger, the call log and every event.
	must.Succeed(t, filepath.WalkDir(h.DataDir, func(path string, entry os.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() && entry.Name() != "journal" {
			seen += must.Read(t, path)
		}
		return err
	}))
	for _, secret := range []string{"s3cr3t", listers} {
		if all := seen + h.Log(); strings.Contains(all, secret) {
			i := strings.Index(all, secret)
			t.Errorf("a credential is in %q", all[max(i-200, 0):min(i+100, len(all))])
		}
	}
}

func TestAServerWithoutInitialize(t *testing.T) {
	t.Parallel()
	h := harness.New(t, tenants+odd(t, ""))
	setTools(h, ask)
	h.Write("control/modern", "only")
	h.Start()
	if got := first(h).Expect("", harness.HTTP, "odd_ask", `{"do":"echo"}`).Result; string(got) != `{"do":"echo"}` {
		t.Errorf("got %s", got)
	}
}
