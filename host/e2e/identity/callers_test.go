package identity

import (
	"context"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/caphost/caphost/host/internal/access"
	"github.com/caphost/caphost/host/internal/audit"
	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/harness"
	"github.com/caphost/caphost/host/internal/harness/must"
	"github.com/caphost/caphost/host/internal/harness/natstest"
	"github.com/caphost/caphost/host/internal/ledger"
	"github.com/caphost/caphost/host/internal/status"
	"github.com/caphost/caphost/host/internal/usage"
)

const subject = "Caphost-Subject"

// cannotReach tries every way to an execution that is not the caller's, whose result has the word "private".
func cannotReach(t *testing.T, c harness.Client, e *call.Execution, header ...string) {
	t.Helper()
	for _, id := range []string{e.ID, e.InvocationID} {
		for _, r := range [][2]string{{get, ""}, {get, "?wait=1s"}, {post, "/cancel"}} {
			if got := must.Get(c.Do(r[0], "/v1/executions/"+id+r[1], "", header...)); got.Status != http.StatusNotFound {
				t.Errorf("%s of %s answered %d %s", r, id, got.Status, got.Body)
			}
		}
		c.Expect(call.NotFound, harness.MCP202511, "get_execution", fmt.Sprintf(`{"id":%q}`, id), header...)
		for _, method := range []string{"tasks/get", "tasks/cancel"} {
			has(t, task(c, method, id, header...), "there is no such task")
		}
	}
}

func task(c harness.Client, method, id string, header ...string) []byte {
	meta := `"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{"extensions":{"io.modelcontextprotocol/tasks":{}}}`
	return must.Get(c.Do(post, "/v1/mcp", fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":%q,"params":{"taskId":%q,"_meta":{%s}}}`, method, id, meta),
		append([]string{"MCP-Protocol-Version", "2026-07-28", "Accept", "application/json, text/event-stream", "Mcp-Method", method, "Mcp-Name", id}, header...)...)).Body
}

func TestNoNarrowerKeyOrOtherPersonGetsAResult(t *testing.T) {
	t.Parallel()
	company := newCompany(t)
	h := harness.Start(t, company.blocks()+harness.Fixture("a", `cache_ttl = "1h"`)+harness.Fixture("b", `cache_ttl = "1h"`)+
		harness.Fixture("all", `cache_ttl = "1h"`, `calls = ["echo/a", "echo/b"]`)+harness.Shop(t, "shop", "", `capability "shop_label" { approval = true }`)+harness.Shop(t, "other", ""))
	whole, ann, bob := h.Client(), company.person(h, "ann"), company.person(h, "bob")
	narrow := narrower(h, "--allow", "echo/a,echo/all", "--allow-actions", "shop_refund/other")

	for name, c := range map[string]harness.Client{"Key": narrow, "Token": narrow.WithToken()} {
		t.Run("Narrower"+name, func(t *testing.T) {
			listed := must.Get(c.RPC(harness.MCP202511, "tools/list", "", "")).Body
			has(t, listed, `"name":"echo"`, `"name":"shop_refund"`)
			lacks(t, listed, "shop_lookup", `"b"`)
			has(t, harness.Get[json.RawMessage](c, "/v1/me"), `"allow":["echo/a","echo/all"],"allow_actions":["shop_refund/other"]`)
			c.Expect(call.NotFound, harness.HTTP, "shop_lookup", `{"order":"o"}`)
			c.Expect(call.InvalidArgument, harness.HTTP, "echo", `{"provider":"b"}`)

			// Another provider's result, and one that is made of it.
			for _, provider := range []string{"b", "all"} {
				arguments := fmt.Sprintf(`"text":"private %s","do":"all:children","provider":%q}`, name, provider)
				withID := fmt.Sprintf(`{"invocation_id":"%s-%s",%s`, name, provider, arguments)
				theirs := whole.Expect("", harness.HTTP, "echo", withID)
				cannotReach(t, c, theirs.Execution)
				lacks(t, c.Expect(call.InvocationConflict, harness.HTTP, "echo", withID).Body, "private", theirs.Execution.ID)
				if provider == "all" {
					has(t, theirs.Result, `["a:succeeded","b:succeeded"]`)
					own := c.Expect("", harness.HTTP, "echo", "{"+arguments)
					has(t, own.Result, `["a:succeeded"]`)
					has(t, harness.Get[json.RawMessage](c, "/v1/executions/"+own.Execution.ID), "private")
				}
			}
			granted := whole.Expect("", harness.HTTP, "echo", `{"text":"shared","provider":"a"}`).Execution
			has(t, task(c, "tasks/get", granted.ID), "shared")

			refund := fmt.Sprintf(`{"order":%q,"note":"private","invocation_id":"%[1]s-%%s","provider":"%%[1]s"}`, name)
			done := whole.Expect("", harness.HTTP, "shop_refund", fmt.Sprintf(refund, "shop"))
			cannotReach(t, c, done.Execution)
			lacks(t, c.Expect(call.PossibleDuplicate, harness.HTTP, "shop_refund", fmt.Sprintf(refund, "other")).Body, "private", done.Execution.InvocationID)

			h.Settle()
			id := harness.Get[map[string]any](c, "/v1/me")["key_id"]
			for _, e := range harness.List[audit.Entry](c, "/v1/calls") {
				same[any](t, "a key in its call log", e.KeyID, id)
			}
			c.Books()
		})
	}

	t.Run("SignedInPeople", func(t *testing.T) {
		const arguments = `{"invocation_id":"1","text":"private","do":"who","provider":"a"}`
		hers := ann.Expect("", harness.HTTP, "echo", arguments)
		has(t, hers.Result, "ann|"+company.URL)
		cannotReach(t, bob, hers.Execution)
		cannotReach(t, whole, hers.Execution, subject, "ann")
		for who, a := range map[string]harness.Answer{
			"bob|" + company.URL: bob.Expect("", harness.MCP202607, "echo", arguments),
			`"ann||`:             whole.Expect("", harness.HTTP, "echo", arguments, subject, "ann"),
		} {
			has(t, a.Result, who)
			same(t, "whether it was cached or replayed", a.Execution.Cached || a.Execution.Replayed, false)
		}
		again := ann.Expect("", harness.MCP202506, "echo", arguments).Execution
		same(t, "her retry", []any{again.ID, again.Replayed, again.InvocationID, again.Subject}, []any{hers.Execution.ID, true, "1", call.Subject{Sub: "ann", Issuer: company.URL}})
		has(t, harness.Get[json.RawMessage](ann, "/v1/executions/1"), "ann|")
		has(t, harness.Get[json.RawMessage](whole, "/v1/executions/"+again.ID), "ann|")
		same(t, "her own cache", ann.Expect("", harness.HTTP, "echo", strings.Replace(arguments, `"1"`, `"2"`, 1)).Execution.Cached, true)
		ids := map[string]bool{}
		for _, run := range h.Journal("a") {
			if ids[run.InvocationID] {
				t.Errorf("the plugin was given the id %s twice", run.InvocationID)
			}
			ids[run.InvocationID] = true
		}

		// A call that is running is held by its own id, and outlives a sweep.
		held := ann.Expect("", harness.HTTP, "echo", `{"invocation_id":"held","do":"hold","text":"x","provider":"b"}`, "Prefer", "respond-async").Execution
		cannotReach(t, bob, held)
		ann.Expect(call.InvocationInProgress, harness.HTTP, "echo", `{"invocation_id":"held","do":"hold","text":"x","provider":"b"}`)
		bob.Expect("", harness.HTTP, "echo", `{"invocation_id":"held"}`)
		h.Release("b", "x")
		has(t, harness.Get[json.RawMessage](ann, "/v1/executions/held?wait=30s"), `"status":"succeeded"`)

		// One person's action neither blocks another's, nor lends its approval.
		const action = `{"order":"both","invocation_id":"%s"}`
		ann.Expect("", harness.HTTP, "shop_refund", fmt.Sprintf(action, "r"))
		bob.Expect("", harness.HTTP, "shop_refund", fmt.Sprintf(action, "r"))
		asked := ann.Expect(call.ApprovalRequired, harness.HTTP, "shop_label", fmt.Sprintf(action, "l"))
		has(t, h.Run("approval", "list"), "ann, verified by "+company.URL)
		h.Run("approval", "approve", asked.Approval.ID)
		lacks(t, bob.Expect(call.ApprovalRequired, harness.HTTP, "shop_label", fmt.Sprintf(action, "l")).Body, asked.Approval.ID)
		ann.Expect("", harness.HTTP, "shop_label", fmt.Sprintf(action, "l"))

		bob.Expect("", harness.HTTP, "echo", `{"do":"all:children","provider":"all"}`)
		books := bob.Books()
		same(t, "his executions, children too", len(books.Executions), 6)
		for _, e := range books.Calls {
			same(t, "the subject in his call log", e.Subject, call.Subject{Sub: "bob", Issuer: company.URL})
		}
	})

	t.Run("AssertedSubjects", func(t *testing.T) {
		const arguments = `{"invocation_id":"asserted","text":"private"}`
		theirs := whole.Expect("", harness.MCP202511, "echo", arguments, subject, "=Zoë <李>")
		cannotReach(t, whole, theirs.Execution, subject, "Max")
		lacks(t, whole.Expect(call.InvocationConflict, harness.HTTP, "echo", arguments, subject, "Max").Body, "private", "Zo")
		for _, bad := range []string{strings.Repeat("é", 129), "a\tb", "\xff", "a\u202eb"} {
			whole.Expect(call.InvalidArgument, harness.HTTP, "echo", `{}`, subject, bad)
		}
		whole.Expect("", harness.HTTP, "echo", `{}`, subject, strings.Repeat("é", 128))
		for _, c := range []harness.Client{ann, whole.WithToken()} {
			has(t, c.Expect(call.InvalidArgument, harness.HTTP, "echo", `{}`, subject, "bob").Message, "this is a token")
		}
		h.Settle()
		has(t, must.Get(whole.Do(get, "/v1/usage?group_by=subject&format=csv", "")).Body, "units,subject,subject_issuer\n", "echo,a,1,1,0,0,1,'=Zoë <李>,\n", ",bob,"+company.URL+"\n")
		var total, byKey usage.Totals
		for _, row := range harness.List[usage.Row](whole, "/v1/usage") {
			total.Add(row.Totals)
		}
		for _, row := range must.Decode[[]usage.Row](t, h.Run("usage", "--group-by", "key", "--json")) {
			byKey.Add(row.Totals)
		}
		same(t, "usage by key", byKey, total)
		h.Run("audit", "verify")
	})
}

func TestQuotasAreShownAndArgumentsRecorded(t *testing.T) {
	t.Parallel()
	address := harness.FreeAddress(t).String()
	h := harness.Start(t, fmt.Sprintf("nats {\n listen = %q\n token = \"for-readers\"\n}\n", address)+adminBlock+harness.Fixture("a")+harness.Trusted+
		harness.Shop(t, "shop", "", "capability \"shop_re*\" {\n record_arguments = true\n redact = [\"note\"]\n}")+`
tenant "watched" {
  allow            = ["*"]
  quota            = "5/month"
  record_arguments = true
  redact           = ["millis"]
}`)
	c, watched := h.Client(), h.NewClient("watched")
	c.Expect("", harness.HTTP, "echo", `{"text":"unrecorded"}`)
	c.Expect("", harness.HTTP, "shop_refund", `{"order":"recorded","note":"redacted","invocation_id":"r"}`)
	watched.Expect("", harness.HTTP, "echo", `{"text":"recorded <&>\u0000","millis":"7777"}`, subject, "ann")
	watched.Expect(call.InvalidArgument, harness.MCP202511, "echo", `{"txet":"recorded"}`)
	watched.Expect(call.NotFound, harness.HTTP, "shop_refnud", `{"note":"redacted"}`)
	watched.Expect(call.NotFound, harness.HTTP, "shop_refund", `{"note":"redacted","order":"not granted"}`)
	watched.Expect("", harness.HTTP, "echo", `{"text":"`+strings.Repeat("long", 1e4)+`"}`)
	type me struct {
		Tenant, Subject string
		Quota           access.Allowance
	}
	_, end := access.Quota{Monthly: true, Zone: time.UTC}.Period(time.Now())
	same(t, "/v1/me", data[me](t, must.Get(watched.Do(get, "/v1/me", "", subject, "ann"))), me{"watched", "ann", access.Allowance{Limit: 5, Used: 2, Remaining: 3, ResetsAt: call.Time(end)}})
	has(t, strings.Join(h.Series(), ""), "caphost_quota_remaining_units{tenant=\"watched\"} 3\n")

	// The arguments of a call that its host did not outlive are in the log too.
	h.Settle() // An event that the kill interrupted would be logged out of order.
	watched.KillDuring("a", `{"do":"hold","text":"recorded"}`)
	h.Start()
	h.Await(func(status.Host) bool { return harness.Get[me](watched, "/v1/me").Quota.Used == 2 })
	for range 3 {
		watched.Expect("", harness.HTTP, "echo", `{}`)
	}
	watched.Expect(call.QuotaExceeded, harness.HTTP, "echo", `{}`)
	h.Settle()

	var recorded []string
	var last audit.Mark
	for line := range strings.Lines(h.Run("audit", "export", "--tenant", "watched", "--since", "2020-01-01")) {
		e := must.Decode[struct {
			audit.Entry
			Seq      int64
			Hash     string
			Previous string `json:"previous_hash"`
		}](t, line)
		if same(t, "a tenant in the export", e.Tenant, "watched"); e.Previous != "" {
			last = audit.Mark{Seq: e.Seq - 1, Hash: audit.Hash(must.Get(hex.DecodeString(e.Previous)))}
		}
		last = last.Next(&e.Entry)
		same(t, "the hash of a line, worked out from the export alone", fmt.Sprintf("%x", last.Hash), e.Hash)
		if e.IsCall() {
			recorded = append(recorded, fmt.Sprintf("%.34s", string(e.Arguments)))
		}
	}
	same(t, "the recorded arguments", recorded, []string{`{"text":"recorded <&>\u0000"}`, `{"txet":"recorded"}`, "", `{"order":"not granted"}`,
		`"{\"text\":\"longlonglonglonglongl`, `{"do":"hold","text":"recorded"}`, "{}", "{}", "{}", "{}"})
	same(t, "an export of earlier days", h.Run("audit", "export", "--until", "2020-01-01"), "")
	all := h.Run("audit", "export")
	has(t, all, `"arguments":{"order":"recorded"}`)
	lacks(t, all, "redacted", "unrecorded")
	h.Run("audit", "verify")

	var marks []ledger.QuotaMark
	must.Succeed(t, natstest.With(func(_ context.Context, js jetstream.JetStream) error {
		stream := must.Get(js.Stream(t.Context(), "CAPHOST"))
		batch := must.Get(must.Get(stream.CreateConsumer(t.Context(), jetstream.ConsumerConfig{Name: "reader"})).Fetch(int(stream.CachedInfo().State.Msgs)))
		seen := map[string]bool{} // The restart may have had some sent again.
		for message := range batch.Messages() {
			lacks(t, message.Data(), `"recorded`, "redacted", "longlong")
			if e := must.Decode[ledger.Event](t, message.Data()); message.Subject() == "caphost.quota.reached.watched" && !seen[e.ID] {
				marks, seen[e.ID] = append(marks, *e.Data.Quota), true
			}
		}
		return batch.Error()
	}, address, nats.Token("for-readers")))
	month := time.Now().UTC().Format("2006-01")
	same(t, "the warnings", marks, []ledger.QuotaMark{{Percent: 80, Limit: 5, Used: 4, Period: month}, {Percent: 100, Limit: 5, Used: 5, Period: month}})
}
