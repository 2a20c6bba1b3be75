package calls

import (
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/caphost/caphost/host/internal/audit"
	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/harness"
)

func TestARetryIsRecognisedWhateverHasChanged(t *testing.T) {
	t.Parallel()
	tenant := func(allow string) string {
		return fmt.Sprintf("tenant \"default\" {\nallow = [%s]\nreplay_window = \"1h\"\n}\n", allow)
	}
	h := harness.Start(t, harness.Fixture("one")+harness.Plain(t)+tenant(`"*"`))
	c := h.Client()
	ran := map[string]string{}
	for _, arguments := range []string{
		`{"invocation_id":"named","provider":"one"}`, `{"invocation_id":"read","millis":"1","do":"","text":"5"}`,
	} {
		ran[arguments] = c.Expect("", harness.HTTP, "echo", arguments).Execution.ID
	}
	for name, change := range map[string]struct {
		config string
		want   call.Code
	}{
		"its provider is removed":             {harness.Plain(t) + tenant(`"*"`), ""},
		"its capability is removed":           {"# nothing\n" + tenant(`"*"`), ""},
		"its provider is no longer granted":   {harness.Fixture("one") + harness.Plain(t) + tenant(`"echo/plain"`), call.DuplicateInvocation},
		"its capability is no longer granted": {harness.Fixture("one") + tenant(""), call.DuplicateInvocation},
	} {
		if problem := h.Reconfigure(change.config).Problem; problem != "" {
			t.Fatal(problem)
		}
		for _, via := range harness.Transports {
			for arguments, id := range ran {
				if a, err := c.Try(via, "echo", arguments); err != nil || a.Code != change.want || a.Execution == nil || a.Execution.ID != id {
					t.Errorf("%s: %s over %s got %s (error: %v)", name, arguments, via, a, err)
				}
			}
			c.Expect(call.InvocationConflict, via, "echo", `{"invocation_id":"read","text":"6"}`)
		}
	}
	if runs := h.Journal("one"); len(runs) != len(ran) {
		t.Errorf("the provider ran %v", runs)
	}
}

func TestAQuotaCountsWhatWasUsedWhileItWasAnother(t *testing.T) {
	t.Parallel()
	config := func(quota string) string {
		// Usage stands still, so nothing can be made good from it.
		return harness.Fixture("one") + fmt.Sprintf("nats { consumers = false }\ntenant \"default\" {\nallow = [\"*\"]\nquota = %q\n}\n", quota)
	}
	h := harness.Start(t, config("none"))
	for _, step := range []struct {
		quota      string
		tried, got int
	}{{"none", 2, 2}, {"3/day", 2, 1}, {"none", 2, 2}, {"6/day", 2, 1}, {"8/month", 3, 2}, {"9/day", 2, 1}, {"10/month", 2, 1}} {
		h.Reconfigure(config(step.quota))
		for i := range step.tried {
			want := call.QuotaExceeded
			if i < step.got {
				want = ""
			}
			h.Client().Expect(want, harness.HTTP, "echo", `{}`)
		}
	}
}

func TestFloodsAreSummedByKeyAndCapabilityWithinABound(t *testing.T) {
	t.Parallel()
	h := harness.Start(t, harness.Fixture("one")+harness.Plain(t)+"tenant \"default\" {\nallow = [\"*\"]\nrate_limit = \"1/h\"\n}\n")
	clients := []harness.Client{h.Client(), h.NewClient("default")}
	clients[0].Expect("", harness.HTTP, "echo", `{}`)
	sums := func() (counts map[string]int64, keys map[string]bool) {
		h.Stop() // It writes its last sums.
		h.Start()
		counts, keys = map[string]int64{}, map[string]bool{}
		for _, e := range harness.List[audit.Entry](clients[0], "/v1/calls?status=rate_limited&limit=1000") {
			counts[e.Capability+" "+e.Transport] += e.Count
			keys[e.KeyID+" "+e.Capability] = true
		}
		return counts, keys
	}
	for range 10 {
		clients[0].Expect(call.RateLimited, harness.HTTP, "test_simple_text", `{}`)
		clients[0].Expect(call.RateLimited, harness.HTTP, "echo", `{}`)
		clients[1].Expect(call.RateLimited, harness.HTTP, "echo", `{}`)
		clients[1].Expect(call.RateLimited, harness.MCP202511, "echo", `{}`)
	}
	if counts, keys := sums(); !maps.Equal(counts, map[string]int64{"test_simple_text http": 10, "echo http": 20, "echo mcp": 10}) || len(keys) != 3 {
		t.Errorf("the sums are %v, by %v", counts, keys)
	}

	const madeUp = 1000
	clients[0].Expect("", harness.HTTP, "echo", `{}`)
	for i := range madeUp {
		clients[0].Expect(call.RateLimited, harness.HTTP, fmt.Sprint("made-up-", i), `{}`)
	}
	counts, _ := sums()
	named := 0
	for name := range counts {
		if strings.HasPrefix(name, "made-up-") {
			named++
		}
	}
	if rest := int(counts[" "]); rest == 0 || named+rest != madeUp {
		t.Errorf("%d calls are logged by name, and %d without", named, rest)
	}
}
