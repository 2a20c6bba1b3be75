package calls

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/harness"
	"github.com/caphost/caphost/host/internal/harness/must"
	"github.com/caphost/caphost/sdk/hosting/testenv"
)

func TestCallsAtOnceWithOneIDReachTheProviderOnce(t *testing.T) {
	t.Parallel()
	h := harness.Start(t, harness.Fixture("one")+harness.Everyone)
	c := h.Client()
	const callers = 200
	crowd := func(arguments string) <-chan harness.Answer {
		answers := make(chan harness.Answer, callers)
		for i := range callers {
			go func() { answers <- <-begin(c, harness.Transports[i%len(harness.Transports)], arguments) }()
		}
		return answers
	}

	held := crowd(`{"invocation_id":"held","do":"hold","text":"x"}`)
	for range callers - 1 {
		if a := <-held; a.Code != call.InvocationInProgress || a.Execution.Status != call.Running || a.Header.Get("Retry-After") != "1" {
			t.Fatalf("while the first call runs: %s", a)
		}
	}
	if a := c.Expect(call.InvocationInProgress, harness.HTTP, "echo", `{"invocation_id":"held","do":"hold","text":"x"}`); a.Status != http.StatusConflict {
		t.Errorf("over HTTP: %s", a)
	}
	c.Expect(call.InvocationConflict, harness.HTTP, "echo", `{"invocation_id":"held"}`)
	h.Release("one", "x")
	if a := <-held; a.Result == nil {
		t.Fatalf("the first call: %s", a)
	}

	// Here the first call ends while the others are arriving.
	quick, codes := crowd(`{"invocation_id":"quick"}`), map[call.Code]int{}
	for range callers {
		codes[(<-quick).Code]++
	}
	if codes[""] != 1 || codes[call.InvocationInProgress]+codes[call.DuplicateInvocation] != callers-1 {
		t.Errorf("the answers were %v", codes)
	}
	if b, runs := c.Books(), h.Journal("one"); len(runs) != 2 || len(b.Executions) != 2 || len(b.Calls) != 2*callers+2 {
		t.Errorf("%d runs, %d executions, %d logged calls", len(runs), len(b.Executions), len(b.Calls))
	}
}

func TestAClientThatLeavesCanReadItsResultBack(t *testing.T) {
	t.Parallel()
	h := harness.Start(t, harness.Fixture("one")+harness.Everyone)
	c := h.Client()
	ctx, leave := context.WithCancel(t.Context())
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, h.URL()+"/v1/capabilities/echo", strings.NewReader(`{"invocation_id":"gone","do":"hold","text":"x"}`))
	must.Succeed(t, err)
	request.Header.Set("Authorization", "Bearer "+c.Key)
	left := make(chan struct{})
	go func() {
		defer close(left)
		if response, err := http.DefaultClient.Do(request); err == nil {
			_ = response.Body.Close()
			t.Error("the call was answered early")
		}
	}()
	awaitRuns(h, "one", 1)
	leave()
	<-left
	type stored struct {
		Execution call.Execution
		Result    *struct{ Text string }
	}
	if s := harness.Get[stored](c, "/v1/executions/gone"); s.Execution.Status != call.Running || s.Result != nil {
		t.Errorf("while it runs: %+v", s)
	}
	h.Release("one", "x")
	h.Settle()
	if s := harness.Get[stored](c, "/v1/executions/gone"); s.Execution.Status != call.Succeeded || s.Result.Text != "x" {
		t.Errorf("afterwards: %+v", s)
	}
}

func TestReplaysAndRetentionEndWithTheirWindows(t *testing.T) {
	t.Parallel()
	config := func(window, retention string) string {
		return harness.Fixture("one") + fmt.Sprintf("tenant \"default\" {\n allow = [\"*\"]\n replay_window = %q\n}\nledger { retention = %q }\n", window, retention)
	}
	h := harness.Start(t, config("1h", "1h"))
	c := h.Client()
	const success, failure = `{"invocation_id":"good","text":"kept"}`, `{"invocation_id":"bad","do":"fail"}`
	first := c.Expect("", harness.HTTP, "echo", success)
	c.Expect(call.ProviderFailed, harness.HTTP, "echo", failure)
	for _, via := range harness.Transports {
		a := c.Expect("", via, "echo", success)
		if first.Execution.Replayed || !a.Execution.Replayed || a.Execution.ID != first.Execution.ID || string(a.Result) != string(first.Result) {
			t.Errorf("%s is no replay of %s", a, first)
		}
		c.Expect(call.DuplicateInvocation, via, "echo", failure)
		c.Expect(call.InvocationConflict, via, "echo", `{"invocation_id":"good"}`)
	}
	h.Reconfigure(config("1ms", "1h"))
	c.Expect(call.DuplicateInvocation, harness.HTTP, "echo", success)

	if problem := h.Reconfigure(config("0s", "1s")).Problem; problem != "" {
		t.Fatal(problem)
	}
	testenv.Eventually(t, func() error {
		if left := harness.List[call.Execution](c, "/v1/executions"); len(left) > 0 {
			return fmt.Errorf("the ledger still has %v", left)
		}
		return nil
	})
	c.Expect("", harness.HTTP, "echo", success)
	h.Settle()
	type row struct{ Calls, Units int }
	var sum row
	for _, r := range harness.List[row](c, "/v1/usage") {
		sum = row{sum.Calls + r.Calls, sum.Units + r.Units}
	}
	if runs := len(h.Journal("one")); runs != 3 || sum != (row{3, 2}) {
		t.Errorf("%d runs, and usage of %+v", runs, sum)
	}
}
