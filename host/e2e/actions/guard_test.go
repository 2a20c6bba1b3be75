package actions

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/caphost/caphost/host/internal/access"
	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/harness"
	"github.com/caphost/caphost/host/internal/harness/must"
	"github.com/caphost/caphost/host/internal/harness/natstest"
	"github.com/caphost/caphost/host/internal/store/pgtest"
	"github.com/caphost/caphost/sdk/hosting/testenv"
)

var operator = access.Actor{Transport: "cli"}

const otherTenant = "tenant \"other\" { allow_actions = [\"*\"] }\n"

func TestTheSameActionUnderANewIDIsRefusedUntilItIsMeant(t *testing.T) {
	t.Parallel()
	u := newUpstream(t)
	h := harness.Start(t, harness.Shop(t, "one", u.URL)+harness.Shop(t, "two", u.URL)+harness.Trusted+otherTenant)
	c := h.Client()
	refused := func(id string, earlier *call.Execution, more ...string) {
		t.Helper()
		a := c.Expect(call.PossibleDuplicate, harness.MCP202511, "shop_refund", refund(id, "o", append(more, `"amount":"5"`)...))
		if a.Execution.ID != earlier.ID || !strings.HasPrefix(a.Message, "This action was already sent") || !strings.Contains(a.Message, "only if the user asks") {
			t.Errorf("got %s", a)
		}
	}
	first := c.Expect("", harness.HTTP, "shop_refund", refund("a", "o", `"amount":5`, `"repeat_of":""`)).Execution
	refused("b", first)
	refused("b", first, `"provider":"two"`)
	c.Expect(call.InvalidArgument, harness.HTTP, "shop_refund", refund("b", "o", `"repeat_of":"*"`))
	second := c.Expect("", harness.HTTP, "shop_refund", refund("b", "o", `"amount":5.0`, repeatOf(first))).Execution
	refused("c", second, repeatOf(first))
	if a := c.Expect(call.PossibleDuplicate, harness.HTTP, "shop_refund", refund("c", "o", `"amount":5`, repeatOf(first))); !strings.Contains(a.Message, "the repeat that you meant has been made") {
		t.Errorf("the retry of a repeat is told: %s", a.Message)
	}
	if a := c.Expect("", harness.HTTP, "shop_refund", refund("b", "o", `"amount":5`)); !a.Execution.Replayed {
		t.Errorf("repeat_of was compared as an argument: %s", a)
	}
	u.saw(t, "o", 2)

	c.Expect("", harness.HTTP, "shop_refund", refund("d", "o", `"amount":6`))
	h.NewClient("other").Expect("", harness.HTTP, "shop_refund", refund("a", "o", `"amount":5`))
	for _, id := range []string{"e", "f"} {
		c.Expect("", harness.HTTP, "shop_label", refund(id, "idempotent"))
		c.Expect(call.RequestRejected, harness.HTTP, "shop_refund", refund(id+"2", "refused"))
	}
	u.saw(t, "idempotent", 2)
	u.saw(t, "refused", 2)
}

func TestTheWindowEndsASuccessButNotAnUnknown(t *testing.T) {
	t.Parallel()
	u := newUpstream(t)
	config := func(window string) string {
		return harness.Shop(t, "shop", u.URL, fmt.Sprintf(`capability "shop_*" { repeat_window = %q }`, window)) + harness.Trusted
	}
	h := harness.Start(t, config("1h"))
	c := h.Client()
	c.Expect("", harness.HTTP, "shop_refund", refund("a", "o"))
	c.Expect(call.OutcomeUnknown, harness.HTTP, "shop_refund", refund("b", "500"))
	h.Reconfigure(config("1ms"))
	c.Expect("", harness.HTTP, "shop_refund", refund("c", "o"))
	c.Expect(call.PossibleDuplicate, harness.HTTP, "shop_refund", refund("d", "500"))
	h.Reconfigure(config("0s"))
	c.Expect(call.OutcomeUnknown, harness.HTTP, "shop_refund", refund("d", "500"))
	u.saw(t, "500", 2)
}

func TestAnUnknownActionOutlivesRetentionUntilItIsResolved(t *testing.T) {
	t.Parallel()
	u := newUpstream(t)
	config := func(retention string) string {
		return harness.Shop(t, "shop", u.URL) + harness.Trusted + fmt.Sprintf("ledger { retention = %q }", retention)
	}
	h := harness.Start(t, config("1ms"))
	c := h.Client()
	ran := c.Expect(call.OutcomeUnknown, harness.HTTP, "shop_refund", refund("a", "ran-500")).Execution
	lost := c.Expect(call.OutcomeUnknown, harness.HTTP, "shop_refund", refund("b", "lost-500")).Execution
	c.Expect("", harness.HTTP, "shop_refund", refund("c", "o"))
	testenv.Eventually(t, func() error {
		if left := harness.List[call.Execution](c, "/v1/executions"); len(left) != 2 {
			return fmt.Errorf("the ledger has %v", left)
		}
		return nil
	})
	h.Reconfigure(config("1h"))
	c.Expect(call.PossibleDuplicate, harness.HTTP, "shop_refund", refund("d", "ran-500", repeatOf(ran)))

	s, _ := openStore(t, h)
	must.Get(s.Resolve(t.Context(), ran.ID, call.Ran, operator))
	must.Get(s.Resolve(t.Context(), lost.ID, call.NotRun, operator))
	if a := c.Expect(call.PossibleDuplicate, harness.HTTP, "shop_refund", refund("d", "ran-500")); a.Execution.Status != call.Unknown || a.Execution.Resolution.Outcome != call.Ran {
		t.Errorf("got %s", a)
	}
	c.Expect(call.OutcomeUnknown, harness.HTTP, "shop_refund", refund("d", "ran-500", repeatOf(ran)))
	c.Expect(call.OutcomeUnknown, harness.HTTP, "shop_refund", refund("e", "lost-500"))
	u.saw(t, "ran-500", 2)
	u.saw(t, "lost-500", 2)
	h.Settle()
	if log := h.Run("audit", "export"); !strings.Contains(log, `"resolved_ran"`) || !strings.Contains(log, `"resolved_not_run"`) || strings.Contains(h.Run("calls"), "resolved") {
		t.Errorf("the call log is\n%s", log)
	}
	h.Run("audit", "verify")
}

// twoHosts returns a client of each of two hosts that share PostgreSQL.
func twoHosts(t *testing.T, config string) [2]harness.Client {
	config += fmt.Sprintf("ledger { url = %q }\n", pgtest.Start(t).Database(t)) + natstest.Start(t, 1).Block()
	first := harness.Start(t, config).Client()
	return [2]harness.Client{first, {Host: harness.Start(t, config), Key: first.Key}}
}

func TestACrowdOfFreshIDsActsOnce(t *testing.T) {
	t.Parallel()
	for name, start := range map[string]func(*testing.T, string) [2]harness.Client{
		"PostgreSQL": twoHosts,
		"SQLite": func(t *testing.T, config string) [2]harness.Client {
			c := harness.Start(t, config).Client()
			return [2]harness.Client{c, c}
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			u := newUpstream(t)
			clients := start(t, harness.Shop(t, "shop", u.URL)+harness.Trusted)
			var more []string
			for round := 1; round <= 3; round++ {
				codes, answers := crowd(t, 40, func(i int) (harness.Answer, error) {
					return clients[i%2].Try(via(i/2), "shop_refund", refund(fmt.Sprint(round, "-", i), "o", more...))
				})
				if u.saw(t, "o", round); codes[""] != 1 || codes[call.PossibleDuplicate] != 39 {
					t.Fatalf("round %d: %v", round, codes)
				}
				for _, a := range answers {
					if a.Code == "" {
						more = []string{repeatOf(a.Execution)}
					}
				}
			}
		})
	}
}

func TestNoRepeatWhileTheFirstIsRunning(t *testing.T) {
	t.Parallel()
	u := newUpstream(t)
	c := harness.Start(t, harness.Shop(t, "shop", u.URL)+harness.Trusted).Client()
	running := c.Expect("", harness.HTTP, "shop_refund", refund("a", "hold"), "Prefer", "respond-async").Execution
	c.Expect(call.PossibleDuplicate, harness.HTTP, "shop_refund", refund("b", "hold", repeatOf(running)))
	c.Expect(call.InvocationInProgress, harness.HTTP, "shop_refund", refund("a", "hold"))
	testenv.Eventually(t, func() error {
		if u.count("hold") == 0 {
			return errors.New("the upstream has had nothing")
		}
		return nil
	})
	c.Host.Kill()
	c.Host.Start()
	if a := c.Expect(call.PossibleDuplicate, harness.HTTP, "shop_refund", refund("b", "hold")); a.Execution.Status != call.Unknown {
		t.Errorf("after the host was killed: %s", a)
	}
	u.saw(t, "hold", 1)
}

func TestOnlyAnActionCallsAnActionAsAChild(t *testing.T) {
	t.Parallel()
	u := newUpstream(t)
	h := harness.Start(t, harness.Shop(t, "parent", "", `calls = ["*"]`)+harness.Shop(t, "shop", u.URL, "units = 3")+harness.Trusted+
		"tenant \"narrow\" { allow_actions = [\"*/parent\"] }")
	c := h.Client()
	c.Expect(call.ProviderFailed, harness.HTTP, "shop_peek", `{"order":"o","provider":"parent"}`)
	h.NewClient("narrow").Expect(call.ProviderFailed, harness.HTTP, "shop_return", refund("a", "o"))
	u.saw(t, "o", 0)

	first := c.Expect("", harness.HTTP, "shop_return", refund("a", "o")).Execution
	if first.Usage != (call.Usage{Units: 1, TotalUnits: 4}) {
		t.Errorf("the parent's usage is %+v", first.Usage)
	}
	c.Expect(call.PossibleDuplicate, harness.HTTP, "shop_refund", refund("b", "o"))
	c.Expect("", harness.HTTP, "shop_return", refund("b", "o", repeatOf(first)))
	u.saw(t, "o", 2)

	// A repeat_of that matches nothing of the parent's is no leave to repeat its child.
	direct := c.Expect("", harness.HTTP, "shop_refund", refund("c", "p", `"provider":"shop"`)).Execution
	c.Expect(call.ProviderFailed, harness.HTTP, "shop_return", refund("d", "p", repeatOf(direct)))
	u.saw(t, "p", 1)
	c.Expect(call.OutcomeUnknown, harness.HTTP, "shop_return", refund("e", "500"))
	if a := c.Expect(call.NotCovered, harness.HTTP, "shop_return", refund("f", "q", `"do":"then_decline"`)); !a.Execution.Partial {
		t.Errorf("after its child's refund, a parent failed with %s", a)
	}
	if a := c.Expect(call.RequestRejected, harness.HTTP, "shop_return", refund("g", "refused")); a.Execution.Partial || a.Detail == nil {
		t.Errorf("after its child was refused, a parent failed with %s", a)
	}
	c.Books()
}

func TestALongCallsChildNeedsItsGrantWhenItIsMade(t *testing.T) {
	t.Parallel()
	u := newUpstream(t)
	providers := harness.Shop(t, "parent", "", `calls = ["*"]`, `capability "shop_return" { timeout = "1h" }`) + harness.Shop(t, "shop", u.URL)
	c := harness.Start(t, providers+harness.Trusted).Client()
	c.Expect("", harness.HTTP, "shop_return", refund("a", "o", `"do":"hold"`), "Prefer", "respond-async")
	c.Host.Reconfigure(providers + harness.Everyone)
	c.Host.Release("parent", "o")
	if e := harness.Get[struct{ Execution call.Execution }](c, "/v1/executions/a?wait=1m").Execution; e.Status != call.Failed {
		t.Errorf("the parent is %+v", e)
	}
	u.saw(t, "o", 0)
}
