package actions

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/harness"
	"github.com/caphost/caphost/host/internal/harness/must"
	"github.com/caphost/caphost/host/internal/status"
)

type tool struct {
	Name, Description string
	Annotations       json.RawMessage
	InputSchema       struct{ Required []string }
}

func tools(c harness.Client) (byName map[string]tool, names string) {
	byName = map[string]tool{}
	var all []string
	for _, t := range must.Decode[struct{ Result struct{ Tools []tool } }](c.Host.T, must.Get(c.RPC(harness.MCP202511, "tools/list", "", "")).Body).Result.Tools {
		byName[t.Name], all = t, append(all, t.Name)
	}
	return byName, strings.Join(all, " ")
}

func TestActionsAreGrantedApartAndSayWhatTheyAre(t *testing.T) {
	t.Parallel()
	h := harness.Start(t, harness.Shop(t, "shop", "", `capability "shop_report" { enabled = false }`, `capability "shop_peek" { description = "Other words." }`)+
		harness.Everyone+"tenant \"support\" { allow_actions = [\"shop_la*/shop\", \"shop_refund/*\"] }")
	reader, support := h.Client(), h.NewClient("support")
	if listed, names := tools(reader); names != "shop_export shop_lookup shop_peek" || listed["shop_peek"].Description != "Other words." {
		t.Errorf("with no allow_actions: %+v", listed)
	}
	reader.Expect(call.NotFound, harness.HTTP, "shop_refund", refund("a", "o"))
	reader.Expect(call.ProviderUnavailable, harness.HTTP, "shop_report", `{}`)
	support.Expect(call.NotFound, harness.HTTP, "shop_lookup", `{"order":"o"}`)

	listed, names := tools(support)
	if names != "get_execution shop_label shop_refund" {
		t.Errorf("the tools are %s", names)
	}
	for name, want := range map[string]string{
		"shop_refund": `{"readOnlyHint":false,"destructiveHint":true,"idempotentHint":false,"openWorldHint":true}`,
		"shop_label":  `{"readOnlyHint":false,"destructiveHint":false,"idempotentHint":true,"openWorldHint":true}`,
	} {
		if got := listed[name]; string(got.Annotations) != want || !slices.Contains(got.InputSchema.Required, "invocation_id") || !strings.Contains(got.Description, "same invocation_id") {
			t.Errorf("%s is %+v, with %s", name, got, got.Annotations)
		}
	}
	type item struct{ Effect call.Effect }
	if got := fmt.Sprint(harness.List[item](reader, "/v1/capabilities"), harness.List[item](support, "/v1/capabilities")); got != "[{query} {query} {query}] [{action} {action}]" {
		t.Errorf("the effects are %s", got)
	}
}

func TestAnOperatorCanMakeAQueryAnAction(t *testing.T) {
	t.Parallel()
	const block = `capability "echo" { effect = "action" }`
	h := harness.Start(t, harness.Fixture("one", block, `cache_ttl = "1h"`)+harness.Fixture("two", block)+harness.Fixture("query")+harness.Trusted)
	c := h.Client()
	first := c.Expect("", harness.HTTP, "echo", `{"invocation_id":"a"}`).Execution
	if a := c.Expect("", harness.HTTP, "echo", `{"invocation_id":"b",`+repeatOf(first)+`}`); a.Execution.Cached {
		t.Errorf("an action came from the cache: %s", a)
	}
	c.Expect(call.OutcomeUnknown, harness.HTTP, "echo", `{"invocation_id":"c","do":"one:fail"}`)
	if len(h.Journal("one")) != 3 || len(h.Journal("two")) > 0 || !strings.Contains(h.AwaitProvider("query", nil).Problem, "effect") {
		t.Errorf("the providers are %+v", h.Status().Providers)
	}
}

func TestAnApprovalBlockThatMatchesNothingHoldsActionsBack(t *testing.T) {
	t.Parallel()
	h := harness.Start(t, harness.Shop(t, "shop", "", `capability "shop_refnud" { approval = true }`)+harness.Trusted)
	h.Client().Expect(call.ProviderUnavailable, harness.HTTP, "shop_refund", refund("a", "o"))
	h.AwaitProvider("shop", func(p status.Provider) bool { return strings.Contains(p.Problem, "shop_refnud") })
	if out := h.Try("check"); out.Code != 1 || !strings.Contains(out.Stderr, `did you mean "shop_refund"`) {
		t.Errorf("check gave %+v", out)
	}
}

func TestAMisspeltLabelDoesNotLeaveAQueryUnguarded(t *testing.T) {
	t.Parallel()
	for _, guard := range []string{`effect = "action"`, "approval = true"} {
		h := harness.Start(t, harness.Shop(t, "shop", "", `capability "lokup*" { `+guard+` }`)+harness.Fixture("other")+harness.Everyone)
		h.Client().Expect(call.ProviderUnavailable, harness.HTTP, "shop_lookup", `{"order":"o"}`)
		h.Client().Expect("", harness.HTTP, "echo", `{"text":"x"}`)
		if log := h.Log(); strings.Count(log, "plugin.shop.capability.lokup") != 1 {
			t.Errorf("the log is\n%s", log)
		}
	}
}

func TestCheckSaysWhatIsUnlikelyToBeMeant(t *testing.T) {
	t.Parallel()
	for config, want := range map[string]harness.Output{
		harness.Fixture("a", `timeout = "2m"`):                                       {Stderr: "warning: plugin.a.timeout: server.call_timeout (30s) cuts"},
		harness.Fixture("a", `capability "other" { units = 2 }`):                     {Stderr: "warning: plugin.a.capability.other"},
		harness.Fixture("a", `capability "echo" { timeout = "25h" }`):                {Code: 1, Stderr: `up to "24h"`},
		harness.Fixture("a", `capability "echo" { repeat_window = "2d" }`):           {Code: 1, Stderr: "ledger.retention"},
		harness.Fixture("a", `capability "other" { effect = "action" }`):             {Code: 1, Stderr: "would stay a query"},
		harness.Fixture("a", `approval = true`):                                      {Code: 1, Stderr: "belongs in a capability block"},
		harness.Fixture("a") + `tenant "t" { allow_actions = ["a"] }`:                {Code: 1, Stderr: `write "*/a"`},
		harness.Shop(t, "shop", "", `capability "shop_refund" { effect = "query" }`): {Stderr: "calls this an action: shop_refund"},
		harness.Fixture("a", `capabilty "echo" {}`):                                  {Code: 1, Stderr: `did you mean "capability"`},
		harness.Fixture("a", `capability "e*o" {}`):                                  {Code: 1, Stderr: "may end in *"},
		harness.Shop(t, "shop", "") + `tenant "t" { allow = ["shop_refund/*"] }`:     {Code: 1, Stderr: "move it to allow_actions"},
	} {
		if got := harness.New(t, config).Try("check"); got.Code != want.Code || !strings.Contains(got.Stderr, want.Stderr) {
			t.Errorf("%s\ngave %+v", config, got)
		}
	}
	if got := harness.New(t, harness.Fixture("a", `capability "*" { timeout = "2m" }`)).Try("check"); got.Code != 0 || got.Stderr != "" {
		t.Errorf("a long call gave %+v", got)
	}
}

func TestUnitsThatVaryAreClampedAndCached(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Shop(t, "shop", "", `cache_ttl = "1h"`)+harness.Everyone).Client()
	for arguments, want := range map[string]int64{`{"rows":3}`: 3, `{"rows":0}`: 0, `{"rows":100000}`: 10, `{"rows":-5}`: 0, `{}`: 10} {
		for _, cached := range []bool{false, true} {
			if e := c.Expect("", harness.HTTP, "shop_export", arguments).Execution; e.Usage.Units != want || e.Cached != cached {
				t.Errorf("%s: %+v", arguments, e)
			}
		}
	}
	if e := c.Expect("", harness.HTTP, "shop_report", `{"rows":0}`).Execution; e.Usage.Units != 1 {
		t.Errorf("a capability that is not metered set its own price: %+v", e)
	}
	c.Books()
}

func TestACallThatCanNeverFitItsQuotaIsNotToldToWait(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Shop(t, "shop", "")+"tenant \"default\" {\nallow = [\"*\"]\nquota = \"9/day\"\n}\n").Client()
	if a := c.Expect(call.QuotaExceeded, harness.HTTP, "shop_export", `{}`); strings.Contains(a.Message, "try again") {
		t.Error(a.Message)
	}
}

func TestTwoHundredCallersNeverPassAQuotaOfUnitsThatVary(t *testing.T) {
	t.Parallel()
	const quota = 500
	config := harness.Shop(t, "shop", "") + fmt.Sprintf("tenant \"default\" {\nallow = [\"*\"]\nquota = \"%d/month\"\n}\n", quota)
	run := func(t *testing.T, clients [2]harness.Client) {
		var charged int64
		for served := true; served; {
			codes, answers := crowd(t, 200, func(i int) (harness.Answer, error) {
				return clients[i%2].Try(via(i/2), "shop_export", fmt.Sprintf(`{"rows":%d,"millis":%d}`, 1+i%13, i%20))
			})
			for _, a := range answers {
				if a.Code == "" {
					charged += a.Execution.Usage.Units
				}
			}
			if served = codes[""] > 0; codes[""]+codes[call.QuotaExceeded] != 200 || charged > quota {
				t.Fatalf("%d units were charged, and the answers were %v", charged, codes)
			}
		}
		if charged <= quota-10 {
			t.Errorf("calls are refused with only %d units used", charged)
		}
	}
	t.Run("SQLite", func(t *testing.T) {
		c := harness.Start(t, config).Client()
		run(t, [2]harness.Client{c, c})
		c.Books()
	})
	t.Run("PostgreSQL", func(t *testing.T) { run(t, twoHosts(t, config)) })
}
