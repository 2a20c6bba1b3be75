package calls

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/caphost/caphost/host/internal/audit"
	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/harness"
	"github.com/caphost/caphost/host/internal/harness/must"
)

// row is one call, and what must come of it on every transport.
type row struct {
	name       string
	as         string // the tenant, if not "default"
	capability string // if not "echo"
	arguments  string

	status int // over HTTP
	code   call.Code
	// execution is "provider status units" and any attempts, or empty for none.
	execution string
	// repeat means that the execution is an earlier row's.
	repeat bool
	// says is found in the message, or in the result.
	says []string
}

const goldenWeek = `"region":"CN","start_date":"2026-10-01","end_date":"2026-10-10"`

func nested(depth int) string {
	return `{"text":` + strings.Repeat("[", depth-1) + strings.Repeat("]", depth-1) + "}"
}

func words(w ...string) []string { return w }

// The rows run in order. Successes stand between the faults, to keep circuits closed.
var table = []row{
	{name: "holidays", capability: "public_holiday", arguments: `{` + goldenWeek + `}`, status: 200, execution: "holiday-cn succeeded 1", says: words(`"working_days":3`, "国庆节")},
	{name: "no arguments", arguments: `{}`, status: 200, execution: "one succeeded 1", says: words(`"children":[]`)},
	{name: "text stays text", arguments: `{"text":"\"<\\\u2028\n😀"}`, status: 200, execution: "one succeeded 1", says: words("😀")},
	{name: "named provider", arguments: `{"provider":"two"}`, status: 200, execution: "two succeeded 3"},
	{name: "empty options", arguments: `{"provider":"","invocation_id":null,"do":null,"millis":""}`, status: 200, execution: "one succeeded 1"},
	{name: "a string for an integer", arguments: `{"millis":"2","text":"5"}`, status: 200, execution: "one succeeded 1", says: words(`"text":"5"`)},
	{name: "whole number with a point", arguments: `{"millis":2.0}`, status: 200, execution: "one succeeded 1"},

	{name: "all faults together", arguments: `{"text":1,"millis":"two","colour":null,"provider":7,"invocation_id":"a b"}`, status: 400, code: call.InvalidArgument,
		says: words(`"text" must be a string`, `"millis" must be an integer`, `"colour"`, `"provider" must be a string`, `"invocation_id"`)},
	{name: "a string that is not quite an integer", arguments: `{"millis":"2.5"}`, status: 400, code: call.InvalidArgument, says: words(`"millis" must be an integer`)},
	{name: "a string that is an integer out of range", arguments: `{"millis":"-1"}`, status: 400, code: call.InvalidArgument, says: words(`"millis" must be at least 0`)},
	{name: "field twice", arguments: `{"text":"a","text":"b"}`, status: 400, code: call.InvalidArgument, says: words(`"text" twice`)},
	{name: "out of range", arguments: `{"millis":1e400}`, status: 400, code: call.InvalidArgument, says: words(`"millis" is out of the range`)},
	{name: "not UTF-8", arguments: "{\"text\":\"\xff\"}", status: 400, code: call.InvalidArgument, says: words("UTF-8")},
	{name: "required field is null", capability: "public_holiday", arguments: `{"region":"CN","start_date":null}`, status: 400, code: call.InvalidArgument, says: words("start_date", "end_date")},
	{name: "no such date", capability: "public_holiday", arguments: `{"region":"CN","start_date":"2026-02-30","end_date":"2026-03-01"}`, status: 400, code: call.InvalidArgument, says: words("start_date")},
	{name: "reversed dates", capability: "public_holiday", arguments: `{"region":"CN","start_date":"2026-03-02","end_date":"2026-03-01"}`, status: 400, code: call.InvalidArgument,
		execution: "holiday-cn failed 0", says: words("end_date", "start_date")},
	{name: "unknown provider", arguments: `{"provider":"nobody"}`, status: 400, code: call.InvalidArgument, says: words("one of one, two;")},
	{name: "provider not granted", arguments: `{"provider":"plain"}`, status: 400, code: call.InvalidArgument, says: words("one of one, two;")},
	{name: "id is dots", arguments: `{"invocation_id":".."}`, status: 400, code: call.InvalidArgument},
	{name: "id like an execution's", arguments: `{"invocation_id":"exe_1"}`, status: 400, code: call.InvalidArgument},
	{name: "id too long", arguments: `{"invocation_id":"` + strings.Repeat("i", 129) + `"}`, status: 400, code: call.InvalidArgument},
	{name: "longest id", arguments: `{"invocation_id":"` + strings.Repeat("i", 124) + `_.:-"}`, status: 200, execution: "one succeeded 1"},
	{name: "unknown capability", capability: "nothing", arguments: `{}`, status: 404, code: call.NotFound},
	{name: "capability not granted", capability: "test_simple_text", arguments: `{}`, status: 404, code: call.NotFound},
	{name: "2 MiB", arguments: `{"text":"` + strings.Repeat("x", 2<<20) + `"}`, status: 413, code: call.RequestTooLarge, says: words("1 MiB")},
	{name: "64 deep", arguments: nested(64), status: 400, code: call.InvalidArgument},
	{name: "65 deep", arguments: nested(65), status: 413, code: call.RequestTooLarge, says: words("64")},
	{name: "brackets in a string", arguments: `{"text":"\"` + strings.Repeat("[", 99) + `"}`, status: 200, execution: "one succeeded 1"},

	{name: "a refusal spends no id", arguments: `{"invocation_id":"A","text":1}`, status: 400, code: call.InvalidArgument},
	{name: "first use of an id", arguments: `{"invocation_id":"A","text":"a","millis":1}`, status: 200, execution: "one succeeded 1"},
	{name: "duplicate", arguments: `{ "millis": 1, "text": "\u0061", "invocation_id": "A" }`, status: 409, code: call.DuplicateInvocation, execution: "one succeeded 1", repeat: true},
	{name: "duplicate with a string for an integer", arguments: `{"invocation_id":"A","text":"a","millis":"1"}`, status: 409, code: call.DuplicateInvocation, execution: "one succeeded 1", repeat: true},
	{name: "a recorded id comes before bad arguments", arguments: `{"invocation_id":"A","text":1}`, status: 422, code: call.InvocationConflict, execution: "one succeeded 1", repeat: true},
	{name: "other arguments", arguments: `{"invocation_id":"A","text":"b","millis":1}`, status: 422, code: call.InvocationConflict, execution: "one succeeded 1", repeat: true},
	{name: "other provider", arguments: `{"invocation_id":"A","text":"a","millis":1,"provider":"two"}`, status: 422, code: call.InvocationConflict, execution: "one succeeded 1", repeat: true},
	{name: "other capability", capability: "public_holiday", arguments: `{"invocation_id":"A",` + goldenWeek + `}`, status: 422, code: call.InvocationConflict, execution: "one succeeded 1", repeat: true},
	{name: "same id, other tenant", as: "small", arguments: `{"invocation_id":"A"}`, status: 200, execution: "one succeeded 1"},
	{name: "quota", as: "small", arguments: `{}`, status: 429, code: call.QuotaExceeded},
	{name: "a duplicate comes before the quota", as: "small", arguments: `{"invocation_id":"A"}`, status: 409, code: call.DuplicateInvocation, execution: "one succeeded 1", repeat: true},
	{name: "rate", as: "small", arguments: `{}`, status: 429, code: call.RateLimited},

	{name: "provider fails", arguments: `{"provider":"one","do":"fail","invocation_id":"B"}`, status: 502, code: call.ProviderFailed, execution: "one failed 0"},
	{name: "duplicate of a failure", arguments: `{"provider":"one","do":"fail","invocation_id":"B"}`, status: 409, code: call.DuplicateInvocation, execution: "one failed 0", repeat: true},
	{name: "provider panics", arguments: `{"provider":"one","do":"panic"}`, status: 502, code: call.ProviderFailed, execution: "one failed 0"},
	{name: "result breaks its schema", arguments: `{"provider":"one","do":"broken"}`, status: 502, code: call.ProviderFailed, execution: "one failed 0", says: words("schema")},
	{name: "result over 8 MiB", arguments: `{"provider":"two","do":"big"}`, status: 502, code: call.ProviderFailed, execution: "two failed 0", says: words("8 MiB")},
	{name: "the plugin lives on", arguments: `{}`, status: 200, execution: "one succeeded 1"},

	{name: "failover past a failure", arguments: `{"do":"one:fail"}`, status: 200, execution: "two succeeded 3 one:provider_failed two:succeeded"},
	{name: "failover past not_covered", arguments: `{"do":"one:not_covered"}`, status: 200, execution: "two succeeded 3 one:not_covered two:succeeded"},
	{name: "no failover past invalid_argument", arguments: `{"do":"one:invalid"}`, status: 400, code: call.InvalidArgument, execution: "one failed 0", says: words(`"text"`)},
	{name: "none covers", arguments: `{"do":"not_covered"}`, status: 422, code: call.NotCovered, execution: "one failed 0 one:not_covered two:not_covered"},
	{name: "a failure outweighs not_covered", arguments: `{"do":"one:not_covered two:fail"}`, status: 502, code: call.ProviderFailed, execution: "two failed 0 one:not_covered two:provider_failed"},
	{name: "undeclared argument", as: "odd", arguments: `{"provider":"plain","millis":1}`, status: 422, code: call.NotCovered, says: words(`"millis"`)},
	{name: "granted but disabled", arguments: `{"provider":"off"}`, status: 503, code: call.ProviderUnavailable},
	{name: "a disabled provider takes no part", as: "half", arguments: `{"do":"not_covered"}`, status: 422, code: call.NotCovered, execution: "one failed 0"},
	{name: "timeout", as: "odd", arguments: `{"provider":"slow","do":"timeout"}`, status: 504, code: call.ProviderTimeout, execution: "slow failed 0"},
	{name: "no failover past silence", as: "odd", arguments: `{"do":"slow:hang","invocation_id":"C"}`, status: 502, code: call.OutcomeUnknown, execution: "slow unknown 0"},
	{name: "repeat of an unknown", as: "odd", arguments: `{"do":"slow:hang","invocation_id":"C"}`, status: 502, code: call.OutcomeUnknown, execution: "slow unknown 0", repeat: true},
	{name: "upstream is busy", arguments: `{"provider":"two","do":"busy","millis":7200000}`, status: 429, code: call.ProviderBusy, execution: "two failed 0"},
	{name: "and is left alone", arguments: `{"provider":"two"}`, status: 429, code: call.ProviderBusy},
}

var tableConfig = `plugin "holiday-cn" {}` +
	harness.Fixture("slow", `timeout = "100ms"`) +
	harness.Fixture("one", `settings { secret = "hunter2-hunter2" }`) +
	harness.Fixture("two", `units = 3`) +
	harness.Fixture("off", `enabled = false`) + `
tenant "default" { allow = ["public_holiday/*", "echo/one", "echo/two", "echo/off"] }
tenant "odd" { allow = ["echo/slow", "echo/one", "echo/plain"] }
tenant "half" { allow = ["echo/off", "echo/one"] }
tenant "small" {
  allow      = ["echo/one"]
  quota      = "1/month"
  rate_limit = "3/h"
}
`

func TestEveryTransportGivesTheSameCodesRecordsAndUsage(t *testing.T) {
	t.Parallel()
	for _, via := range harness.Transports {
		t.Run(string(via), func(t *testing.T) {
			t.Parallel()
			runTable(t, via)
		})
	}
}

func runTable(t *testing.T, via harness.Transport) {
	h := harness.Start(t, tableConfig+harness.Plain(t))
	clients := map[string]harness.Client{"": h.Client(), "odd": h.NewClient("odd"), "half": h.NewClient("half"), "small": h.NewClient("small")}
	outputs := map[string]*jsonschema.Schema{}
	for _, tool := range listTools(h.Client()) {
		outputs[tool.Name] = compile(t, tool.OutputSchema, "")
	}
	answers := make([]harness.Answer, len(table))
	var replies []rpcReply
	for i, r := range table {
		capability := cmp.Or(r.capability, "echo")
		a, err := clients[r.as].Try(via, capability, r.arguments)
		if answers[i] = a; err != nil || a.Code != r.code || summary(a.Execution) != r.execution {
			t.Fatalf("%s: want %q and %q, got %s (error: %v)", r.name, r.code, r.execution, a, err)
		}
		for _, fault := range r.faults(via, a) {
			t.Errorf("%s: %s: %s", r.name, fault, a)
		}
		if r.code == "" {
			validate(t, outputs[capability], data(t, via, a))
		}
		if via != harness.HTTP && a.Status == http.StatusOK {
			replies = append(replies, rpcReply{via, "CallToolResult", a.Body})
		}
	}
	if via != harness.HTTP {
		validateOfficially(t, replies)
	}
	h.Stop() // Floods are summed until then, and the records must outlast it.
	h.Start()
	checkRecords(t, via, clients, answers)
}

func summary(e *call.Execution) string {
	if e == nil {
		return ""
	}
	text := fmt.Sprint(e.Provider, " ", e.Status, " ", e.Usage.Units)
	for _, attempt := range e.Attempts {
		text += " " + attempt.Provider + ":" + attempt.Outcome
	}
	return text
}

// faults lists what is wrong with the form of an answer that has the right code.
func (r row) faults(via harness.Transport, a harness.Answer) (faults []string) {
	check := func(ok bool, fault string) {
		if !ok {
			faults = append(faults, fault)
		}
	}
	status := r.status
	if via != harness.HTTP && status != http.StatusRequestEntityTooLarge {
		status = http.StatusOK
	}
	check(a.Status == status, "wrong status")
	check(a.Header.Get("Content-Type") == "application/json" && a.Header.Get("Mcp-Session-Id") == "", "wrong headers")
	check(strings.HasPrefix(a.RequestID, "req_") && a.RequestID == a.Header.Get("X-Request-Id"), "wrong request id")
	check((a.RetryAfterSeconds > 0) == (r.status == http.StatusTooManyRequests), "wrong retry_after_seconds")
	check(cmp.Or(a.Header.Get("Retry-After"), "0") == strconv.FormatInt(a.RetryAfterSeconds, 10), "wrong Retry-After")
	for _, text := range r.says {
		check(strings.Contains(a.Message+string(a.Result), text), "it does not say "+text)
	}
	for _, private := range words("hunter2", "/srv/", "goroutine", ".go:") {
		check(!bytes.Contains(a.Body, []byte(private)), "it gives away "+private)
	}
	if r.code != "" {
		check(!bytes.Contains(a.Body, []byte("structuredContent")), "an error has structuredContent")
		helps := a.Execution != nil && a.Execution.Status != call.Succeeded && a.Execution.ErrorCode != call.NotCovered
		check(helps == strings.Contains(a.Message, "new one"), "it must advise a new id where that can help, and nowhere else")
	}
	return faults
}

// data returns a success's {execution, result}.
func data(t *testing.T, via harness.Transport, a harness.Answer) []byte {
	body := must.Decode[struct {
		Data      json.RawMessage
		RequestID string `json:"request_id"`
		Result    struct {
			Content           []struct{ Type, Text string }
			StructuredContent json.RawMessage
			IsError           *bool
		}
	}](t, a.Body)
	if via == harness.HTTP {
		if body.RequestID != a.RequestID {
			t.Errorf("the wrong request_id in %s", a)
		}
		return body.Data
	}
	r := body.Result
	if r.IsError == nil || len(r.Content) != 1 || r.Content[0].Type != "text" || r.Content[0].Text != string(r.StructuredContent) {
		t.Errorf("isError is left out, or the text is not the structured content: %s", a)
	}
	return r.StructuredContent
}

// checkRecords holds the ledger, the call log, usage and the providers' own
// journals against what the clients were told.
func checkRecords(t *testing.T, via harness.Transport, clients map[string]harness.Client, answers []harness.Answer) {
	var executions []call.Execution
	var log []audit.Entry
	for _, c := range clients {
		books := c.Books()
		executions, log = append(executions, books.Executions...), append(log, books.Calls...)
	}
	if len(log) != len(table) {
		t.Errorf("the call log has %d entries for %d calls", len(log), len(table))
	}
	transport := "mcp"
	if via == harness.HTTP {
		transport = "http"
	}
	admitted, runs := 0, map[string][]string{}
	for i, r := range table {
		a := answers[i]
		at := slices.IndexFunc(log, func(e audit.Entry) bool { return e.RequestID == a.RequestID })
		if at < 0 {
			t.Fatalf("%s is not in the call log", r.name)
		}
		entry, fresh := log[at], r.execution != "" && !r.repeat
		if entry.Outcome != cmp.Or(string(r.code), "succeeded") || entry.Transport != transport || entry.Tenant != cmp.Or(r.as, "default") ||
			!strings.HasPrefix(entry.KeyID, "key_") || (entry.Status == audit.Refused) == fresh || !fresh && entry.Units != 0 {
			t.Errorf("%s is logged as %+v", r.name, entry)
		}
		if !fresh {
			continue
		}
		admitted++
		for _, id := range words(a.Execution.ID, a.Execution.InvocationID) {
			stored := harness.Get[struct {
				Execution call.Execution
				Result    json.RawMessage
			}](clients[r.as], "/v1/executions/"+id)
			if fmt.Sprint(stored.Execution) != fmt.Sprint(*a.Execution) || !bytes.Equal(stored.Result, a.Result) {
				t.Errorf("%s is stored as %+v, but was answered with %s", r.name, stored, a)
			}
		}
		tried := a.Execution.Attempts
		if tried == nil {
			tried = []call.Attempt{{Provider: a.Execution.Provider}}
		}
		for _, attempt := range tried {
			runs[attempt.Provider] = append(runs[attempt.Provider], a.Execution.ID)
		}
	}
	if len(executions) != admitted {
		t.Errorf("the ledger has %d executions for %d admitted calls", len(executions), admitted)
	}
	for _, provider := range words("one", "two", "slow") {
		var ran []string
		for _, run := range clients[""].Host.Journal(provider) {
			ran = append(ran, run.ExecutionID)
		}
		if !slices.Equal(ran, runs[provider]) {
			t.Errorf("%s ran %v, want %v", provider, ran, runs[provider])
		}
	}
}
