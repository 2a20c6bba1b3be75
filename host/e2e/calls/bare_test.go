package calls

import (
	"fmt"
	"strings"
	"testing"

	"github.com/caphost/caphost/host/internal/admission"
	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/harness"
	"github.com/caphost/caphost/host/internal/harness/must"
)

func bare(t *testing.T, name, lines string) string {
	return fmt.Sprintf("plugin %q {\ncommand = [%q]\n%s\n}\n", name, harness.Build(t, "host/e2e/calls/bare"), lines)
}

func TestAStreamThatEndsWithoutAnAnswerIsUnknownAndGoesNoFurther(t *testing.T) {
	t.Parallel()
	for _, lines := range []string{"", `calls = ["echo/second"]`} {
		h := harness.Start(t, bare(t, "first", lines)+harness.Fixture("second")+harness.Everyone)
		a := h.Client().Expect(call.OutcomeUnknown, harness.HTTP, "echo", `{"text":"close"}`)
		if got := summary(a.Execution); got != "first unknown 0" || len(h.Journal("second")) > 0 {
			t.Errorf("with %q: %s, and the second provider ran %v", lines, got, h.Journal("second"))
		}
	}
}

func TestAskingForTooMuchIsTheCallersFault(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Fixture("one")+harness.Everyone).Client()
	for i := range 5 {
		c.Expect(call.ProviderFailed, harness.HTTP, "echo", fmt.Sprintf(`{"do":"big","invocation_id":"%d"}`, i))
	}
	if again := c.Expect(call.DuplicateInvocation, harness.HTTP, "echo", `{"do":"big","invocation_id":"0"}`); !strings.Contains(again.Message, "ask for less") {
		t.Errorf("the repeat says: %s", again.Message)
	}
	c.Expect("", harness.HTTP, "echo", `{}`) // The circuit is closed.
}

func TestAPluginsOwnResourceExhaustedIsNotAboutSize(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, bare(t, "bare", "")+harness.Everyone).Client()
	if a := c.Expect(call.ProviderFailed, harness.HTTP, "echo", `{"text":"exhausted"}`); strings.Contains(a.Message, "MiB") {
		t.Error(a.Message)
	}
}

func TestACurlyQuoteInABodyIsNamed(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Fixture("one")+harness.Everyone).Client()
	for body, want := range map[string]string{`{“text”:“a”}`: "U+201C", "{\"text\":\u00a0\"a\"}": "U+00A0"} {
		if a := c.Expect(call.InvalidArgument, harness.HTTP, "echo", body); !strings.Contains(a.Message, want) {
			t.Errorf("%s: %s", body, a.Message)
		}
	}
}

func TestNumbersReachThePluginWithEveryDigit(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, bare(t, "bare", "")+harness.Everyone).Client()
	for _, via := range harness.Transports {
		a := c.Expect("", via, "echo", `{"ratio":0.10000000000000000001,"id":9007199254740993.0,"extra":"{\"n\":1.50}"}`)
		if got := must.Decode[struct{ Text string }](t, a.Result).Text; got != `{"extra":{"n":1.5},"id":9007199254740993,"ratio":0.10000000000000000001}` {
			t.Errorf("over %s the plugin got %s", via, got)
		}
	}
	c.Expect(call.RequestTooLarge, harness.HTTP, "echo", fmt.Sprintf(`{"extra":%q}`, nested(64)))
}

func TestOneFailingCapabilityLeavesItsPluginsOthersOnTheList(t *testing.T) {
	t.Parallel()
	h := harness.Start(t, bare(t, "bare", "")+harness.Everyone)
	c := h.Client()
	trip := func(capability string) {
		for range 5 {
			c.Expect(call.ProviderFailed, harness.HTTP, capability, `{"text":"throw"}`)
		}
	}
	trip("echo")
	tools, p := listTools(c), h.AwaitProvider("bare", nil)
	if len(tools) != 1 || tools[0].Name != "other" || !p.Available || p.Admission.Circuit != admission.Closed || !strings.Contains(p.Problem, "echo") {
		t.Errorf("the tools are %v, and the provider is %+v", tools, p)
	}
	c.Expect(call.ProviderUnavailable, harness.HTTP, "echo", `{}`)
	c.Expect("", harness.HTTP, "other", `{}`)
	trip("other")
	if p := h.AwaitProvider("bare", nil); p.Admission.Circuit == admission.Closed {
		t.Errorf("with every capability failing, the provider is %+v", p)
	}
}
