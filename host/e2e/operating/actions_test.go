//go:build linux

package operating

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/harness"
	"github.com/caphost/caphost/host/internal/harness/must"
	"github.com/caphost/caphost/host/internal/store/pgtest"
)

// listed is an item of "approval list" or "execution list".
type listed struct {
	ID, Tenant, Capability, Transport string
	KeyName                           string `json:"key_name"`
	RepeatOf                          string `json:"repeat_of"`
	Arguments                         json.RawMessage
}

func list(h *harness.Host, group string) []listed {
	h.T.Helper()
	return must.Decode[[]listed](h.T, h.Run(group, "list", "--json"))
}

// onBothStores runs a test on a host where shop_refund needs approval.
func onBothStores(t *testing.T, test func(*testing.T, *harness.Host, harness.Client)) {
	t.Parallel()
	for _, kind := range []string{"SQLite", "PostgreSQL"} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			config := harness.Trusted + harness.Shop(t, "shop", "", `capability "shop_refund" { approval = true }`, `capability "shop_label" { repeat_window = "5m" }`)
			if kind == "PostgreSQL" {
				config += fmt.Sprintf("ledger { url = %q }", pgtest.Start(t).Database(t))
			}
			h := harness.Start(t, config)
			test(t, h, harness.Client{Host: h, Key: strings.TrimSpace(h.Run("key", "create", "--tenant", "default", "--name", "help desk"))})
		})
	}
}

func TestApprovalsAreDecidedOnceWithOrWithoutAHost(t *testing.T) {
	onBothStores(t, func(t *testing.T, h *harness.Host, c harness.Client) {
		const (
			first  = `{"invocation_id":"1","order":"A\u001b[2J\u009b\u202e\n1","amount":9007199254740993,"note":""}`
			second = `{"invocation_id":"2","order":"B","note":null}`
		)
		if got := h.Run("approval", "list", "--json") + h.Run("approval", "list"); got != "[]\n" {
			t.Errorf("empty lists are %q", got)
		}
		a := c.Expect(call.ApprovalRequired, harness.HTTP, "shop_refund", first).Approval.ID
		b := c.Expect(call.ApprovalRequired, harness.MCP202607, "shop_refund", second).Approval.ID
		contains(t, h.Run("status"), "pending: approvals waiting 2")
		h.Stop()

		text := h.Run("approval", "list")
		contains(t, text, a+"  shop_refund", b, "tenant default", "(help desk), via http", "via mcp",
			`order: "A\u001b[2J\u009b\u202e\n1"`, "amount: 9007199254740993", `note: ""`, "note: null")
		if text += h.Run("approval", "list", "--json"); strings.ContainsAny(text, "\x1b\u009b\u202e") {
			t.Errorf("a terminal is sent %q", text)
		}
		all := list(h, "approval")
		if len(all) != 2 || all[0].ID != a || all[0].KeyName != "help desk" || must.Decode[struct{ Order string }](t, string(all[0].Arguments)).Order != "A\x1b[2J\u009b\u202e\n1" {
			t.Fatalf("the list is %+v", all)
		}

		contains(t, exits(h, 2, "approval", "deny", b), "--reason")
		contains(t, exits(h, 2, "approval", "deny", b, "--reason", "two\nlines"), "one line")
		contains(t, exits(h, 1, "approval", "approve", "apr_\xff"), "no such approval")
		contains(t, exits(h, 0, "approval", "deny", b, "--reason", "not our order"), "Denied", `order: "B"`)
		contains(t, exits(h, 1, "approval", "approve", b), "already denied")
		codes := make([]int, 4)
		var approvers sync.WaitGroup
		for i := range codes {
			approvers.Go(func() { codes[i] = h.Try("approval", "approve", a).Code })
		}
		approvers.Wait()
		if slices.Sort(codes); !slices.Equal(codes, []int{0, 1, 1, 1}) {
			t.Errorf("four approvers at once exited with %v", codes)
		}

		h.Start()
		contains(t, c.Expect(call.ApprovalDenied, harness.HTTP, "shop_refund", second).Message, "not our order")
		done := c.Expect("", harness.HTTP, "shop_refund", first).Execution
		c.Expect(call.ApprovalRequired, harness.HTTP, "shop_refund", strings.Replace(first, `"1"`, `"3","repeat_of":"`+done.ID+`"`, 1))
		contains(t, h.Run("approval", "list"), "repeats:   "+done.ID)
		if all := list(h, "approval"); done.ApprovalID != a || len(all) != 1 || all[0].RepeatOf != done.ID {
			t.Errorf("it ran as %+v, and the list is %+v", done, all)
		}
	})
}

func TestUnknownActionsAreResolvedOnceWithOrWithoutAHost(t *testing.T) {
	onBothStores(t, func(t *testing.T, h *harness.Host, c harness.Client) {
		label := func(want call.Code, id, order string) string {
			t.Helper()
			return c.Expect(want, harness.HTTP, "shop_label", fmt.Sprintf(`{"invocation_id":%q,"order":%q,"do":"fail"}`, id, order)).Execution.ID
		}
		ran, notRun := label(call.OutcomeUnknown, "1", "A"), label(call.OutcomeUnknown, "2", "B")
		fine := c.Expect("", harness.HTTP, "shop_label", `{"invocation_id":"3","order":"C"}`).Execution.ID
		h.Stop()

		contains(t, h.Run("execution", "list"), ran+"  shop_label", notRun, "(help desk)", "invocation_id 1", "without saying whether", `order: "A"`)
		if all := list(h, "execution"); len(all) != 2 || all[1].ID != notRun || all[1].Tenant != "default" || all[1].Transport != "http" {
			t.Errorf("the list is %+v", all)
		}
		contains(t, exits(h, 2, "execution", "resolve", ran), "either")
		contains(t, exits(h, 2, "execution", "resolve", ran, "--ran", "--not-run"), "either")
		contains(t, exits(h, 1, "execution", "resolve", "exe_0", "--ran"), "no action has that id")
		contains(t, exits(h, 1, "execution", "resolve", fine, "--not-run"), "is succeeded")
		contains(t, exits(h, 0, "execution", "resolve", ran, "--ran"), "it ran")
		h.Start()
		contains(t, exits(h, 1, "execution", "resolve", ran, "--not-run"), "already resolved", "it ran")
		contains(t, exits(h, 0, "execution", "resolve", notRun, "--not-run"), "it did not run")
		if all := list(h, "execution"); len(all) != 0 {
			t.Errorf("the list still has %+v", all)
		}
		label(call.PossibleDuplicate, "4", "A")
		label(call.OutcomeUnknown, "5", "B")
	})
}

func TestListsHaveMoreThanOnePage(t *testing.T) {
	t.Parallel()
	h := harness.Start(t, harness.Trusted+`tenant "other" { allow_actions = ["*"] }`+harness.Shop(t, "shop", "", `capability "shop_refund" { approval = true }`))
	var want, got []string
	for _, c := range []harness.Client{h.Client(), h.NewClient("other")} {
		for i := range 51 {
			want = append(want, c.Expect(call.ApprovalRequired, harness.HTTP, "shop_refund", fmt.Sprintf(`{"invocation_id":"1","order":"%d"}`, i)).Approval.ID)
		}
	}
	for _, a := range list(h, "approval") {
		got = append(got, a.ID)
	}
	if !slices.Equal(got, want) {
		t.Errorf("%d approvals wait, and %d are listed", len(want), len(got))
	}
}

func TestCallSendsAnActionAsTypedAndSaysHowToRetry(t *testing.T) {
	t.Parallel()
	h := harness.Start(t, harness.Trusted+harness.Shop(t, "shop", "", `capability "shop_return" { approval = true }`))
	h.Env = append(h.Env, "CAPHOST_URL="+h.URL(), "CAPHOST_KEY="+h.Client().Key)
	retry, execution := regexp.MustCompile(`invocation_id=inv_\w+`), regexp.MustCompile(`exe_\w+`)

	first := h.Try("call", "shop_refund", "order=A", "note=")
	contains(t, first.Stdout, `"note": ""`)
	again := h.Try("call", "shop_refund", "order=A", "note=", retry.FindString(first.Stderr))
	if contains(t, again.Stderr, "an earlier call", execution.FindString(first.Stderr)); again.Stdout != first.Stdout || retry.MatchString(again.Stderr) {
		t.Errorf("the call gave %+v, and its retry %+v", first, again)
	}
	contains(t, exits(h, 1, "call", "shop_refund", "order=A", "note=", "invocation_id="), "possible_duplicate", "execution: "+execution.FindString(first.Stderr)+" (succeeded)")
	contains(t, h.Run("call", "shop_refund", "order=A", "note=null"), `"note": "null"`)
	contains(t, h.Run("call", "shop_refund", "order=A", "note:=null"), `"note": "(cleared)"`)
	contains(t, exits(h, 2, "call", "shop_refund", "order:=A"), "must be JSON")
	contains(t, exits(h, 1, "call", "shop_restock", "do=reject"), "request_rejected", "(failed)", `detail:    ["no"]`)
	contains(t, exits(h, 1, "call", "shop_return", "order=B"), "invocation_id=inv_", "approval_required", "approval:  "+list(h, "approval")[0].ID+" (waiting")
	if query := h.Try("call", "shop_lookup", "order=A"); query.Code != 0 || retry.MatchString(query.Stderr) {
		t.Errorf("a query gave %+v", query)
	}
}
