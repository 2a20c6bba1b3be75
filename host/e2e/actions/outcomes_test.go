package actions

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/harness"
	"github.com/caphost/caphost/host/internal/harness/must"
	"github.com/caphost/caphost/host/internal/status"
)

// outcomes is the table of how an action can end. A second provider is always
// there to take the call, and must never get it.
var outcomes = []struct {
	name, order, more string
	code              call.Code
	// sent is how often the upstream must have seen it.
	sent int
}{
	{"success", "ok", "", "", 1},

	{"bad arguments", "a", `"do":"invalid"`, call.InvalidArgument, 0},
	{"not covered", "b", `"do":"not_covered"`, call.NotCovered, 0},
	{"no connection", "c", `"provider":"cut-off"`, call.ProviderFailed, 0},
	{"credential refused", "401", "", call.ProviderFailed, 1},
	{"access denied", "403", "", call.ProviderFailed, 1},

	{"upstream says no", "refused", "", call.RequestRejected, 1},
	{"at length", "wordy", "", call.RequestRejected, 1},

	{"plain error", "d", `"do":"fail"`, call.OutcomeUnknown, 1},
	{"panic", "e", `"do":"panic"`, call.OutcomeUnknown, 1},
	{"result breaks its schema", "f", `"do":"broken"`, call.OutcomeUnknown, 1},
	{"timeout", "g", `"do":"timeout","provider":"hasty"`, call.OutcomeUnknown, 1},
	{"silence", "h", `"do":"hang","provider":"hasty"`, call.OutcomeUnknown, 1},
	{"500", "500", "", call.OutcomeUnknown, 1},
	{"503 with Retry-After", "503", "", call.OutcomeUnknown, 1},
	{"redirect", "307", "", call.OutcomeUnknown, 1},
	{"cut", "body-drop", "", call.OutcomeUnknown, 1},
	{"cut, with a key", "keyed-drop", `"keyed":true`, call.OutcomeUnknown, 1},
	{"cut, with no body", "bare-drop", `"bare":true`, call.OutcomeUnknown, 1},
	{"cut, with a key and no body", "bare-keyed-drop", `"bare":true,"keyed":true`, call.OutcomeUnknown, 1},
	{"crash", "i", `"do":"exit","provider":"hasty"`, call.OutcomeUnknown, 1},

	{"busy", "429", "", call.ProviderBusy, 1}, // last, since it pauses the provider
}

func TestEachOutcomeOverEachTransport(t *testing.T) {
	t.Parallel()
	for _, via := range harness.Transports {
		t.Run(string(via), func(t *testing.T) {
			t.Parallel()
			runOutcomes(t, via)
		})
	}
}

func runOutcomes(t *testing.T, via harness.Transport) {
	u := newUpstream(t)
	h := harness.Start(t, harness.Shop(t, "first", u.URL, `cache_ttl = "1h"`)+harness.Shop(t, "hasty", u.URL, `timeout = "1s"`)+
		harness.Shop(t, "cut-off", "http://"+harness.FreeAddress(t).String())+harness.Trusted)
	c, unknown := h.Client(), int64(0)
	for i, row := range outcomes {
		// A success keeps the circuit closed, and leaves a connection to be used again.
		c.Expect("", via, "shop_refund", refund(fmt.Sprint("warm-", i), fmt.Sprint("warm", i)))
		more := strings.Fields(row.more)
		arguments := refund(fmt.Sprint("id-", i), row.order, more...)
		a := c.Expect(row.code, via, "shop_refund", arguments)
		want, again, fresh := call.Failed, call.DuplicateInvocation, row.code
		switch row.code {
		case "":
			want, again, fresh = call.Succeeded, "", call.PossibleDuplicate
		case call.OutcomeUnknown:
			want, again, fresh = call.Unknown, call.OutcomeUnknown, call.PossibleDuplicate
			unknown++
		}
		if e := a.Execution; e.Status != want || e.Effect != call.Action || e.Attempts != nil || e.Cached || e.Partial ||
			via == harness.HTTP && row.code != "" && a.Status != call.HTTPStatus[row.code] {
			t.Errorf("%s: %s", row.name, a)
		}
		repeated := c.Expect(again, via, "shop_refund", arguments)
		if repeated.Execution.ID != a.Execution.ID || repeated.Execution.Replayed != (row.code == "") || string(repeated.Result) != string(a.Result) {
			t.Errorf("%s, again: %s", row.name, repeated)
		}
		for _, message := range []string{a.Message, repeated.Message} {
			if want == call.Unknown && (!strings.Contains(message, "may have happened") || strings.Contains(message, "new") || strings.Contains(message, "try again")) {
				t.Errorf("%s says %q", row.name, message)
			}
		}
		if want != call.Failed {
			c.Expect(fresh, via, "shop_refund", refund(fmt.Sprint("fresh-", i), row.order, more...))
		}
		u.saw(t, row.order, row.sent)

		stored := harness.Get[struct {
			Arguments map[string]json.RawMessage
			Error     call.Error
		}](c, "/v1/executions/"+a.Execution.ID)
		if stored.Error.Code != a.Code || stored.Error.Message != a.Message || string(stored.Error.Detail) != string(a.Detail) || string(stored.Arguments["order"]) != `"`+row.order+`"` {
			t.Errorf("%s is stored as %+v, and was answered with %s", row.name, stored, a)
		}
		if row.order == "refused" && string(a.Detail) != `{"said":"no such order for [secret]\n"}` || len(a.Detail) > 4<<10 || (a.Detail != nil) != (row.code == call.RequestRejected) {
			t.Errorf("%s has the detail %s", row.name, a.Detail)
		}
	}
	if !u.reused["body-drop"] || !u.reused["keyed-drop"] {
		t.Errorf("the connections that dropped were not reused ones: %v", u.reused)
	}
	h.Await(func(s status.Host) bool { return s.Pending.Unresolved == unknown })
	if strings.Contains(h.Log(), harness.ShopSecret) {
		t.Error("the secret is in the log")
	}
}

func TestAnActionGoesToTheFirstProviderThatIsAdmitted(t *testing.T) {
	t.Parallel()
	u := newUpstream(t)
	h := harness.Start(t, harness.Shop(t, "off", u.URL, `capability "shop_refund" { enabled = false }`)+
		harness.Shop(t, "slow", u.URL, `rate_limit = "1/h"`)+harness.Shop(t, "spare", u.URL)+harness.Trusted)
	c := h.Client()
	for i, want := range []string{"slow", "spare"} {
		if a := c.Expect("", harness.HTTP, "shop_refund", refund(want, fmt.Sprint("o", i))); a.Execution.Provider != want {
			t.Errorf("want %s, got %s", want, a)
		}
	}
	c.Expect(call.ProviderUnavailable, harness.HTTP, "shop_refund", refund("x", "o2", `"provider":"off"`))
	c.Expect(call.PossibleDuplicate, harness.HTTP, "shop_refund", refund("x", "o1", `"provider":"off"`))
	c.Books()
}

func TestARejectionEndsAQuerysFailoverAndIsNoFault(t *testing.T) {
	t.Parallel()
	h := harness.Start(t, harness.Shop(t, "first", "")+harness.Shop(t, "second", "")+harness.Everyone)
	for i := range 8 {
		if a := h.Client().Expect(call.RequestRejected, via(i), "shop_export", `{"do":"reject"}`); a.Execution.Provider != "first" || a.Execution.Attempts != nil || string(a.Detail) != `["no"]` {
			t.Errorf("call %d: %s", i, a)
		}
	}
}

func TestAStepThatFailsAfterOneThatActedIsPartial(t *testing.T) {
	t.Parallel()
	u := newUpstream(t)
	c := harness.Start(t, harness.Shop(t, "shop", u.URL)+harness.Trusted).Client()
	a := c.Expect(call.RequestRejected, harness.HTTP, "shop_refund", refund("a", "o", `"do":"second_step"`))
	if !a.Execution.Partial || !strings.Contains(a.Message, "Part of the action may have happened") {
		t.Errorf("got %s", a)
	}
	c.Expect(call.PossibleDuplicate, harness.HTTP, "shop_refund", refund("b", "o", `"do":"second_step"`))
	u.saw(t, "o", 1)
}

func TestAnActionNeedsAnIDWhichTheHeaderMayGive(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Shop(t, "shop", "")+harness.Trusted).Client()
	for _, via := range harness.Transports {
		if a := c.Expect(call.InvalidArgument, via, "shop_refund", `{"order":"o","invocation_id":""}`); !strings.Contains(a.Message, `"invocation_id" is required`) {
			t.Errorf("over %s: %s", via, a)
		}
	}
	const header = "Idempotency-Key"
	first := c.Expect("", harness.HTTP, "shop_refund", `{"order":"o"}`, header, `"k1"`)
	for arguments, key := range map[string]string{`{"order":"o"}`: "k1", refund("k1", "o"): `"k1"`} {
		if a := c.Expect("", harness.HTTP, "shop_refund", arguments, header, key); a.Execution.ID != first.Execution.ID || a.Status != http.StatusOK {
			t.Errorf("%s with %s: %s", arguments, key, a)
		}
	}
	c.Expect(call.InvalidArgument, harness.HTTP, "shop_refund", refund("k2", "p"), header, "k3")
	c.Expect(call.InvalidArgument, harness.HTTP, "shop_refund", `{"order":"p"}`, header, "a b")
	if a := c.Expect("", harness.HTTP, "shop_lookup", `{"order":"o"}`, header, "k1"); a.Execution.InvocationID == "k1" {
		t.Errorf("a query took the header: %s", a)
	}
}

func TestEmptyAndNullReachAnAction(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Shop(t, "shop", "")+harness.Trusted).Client()
	for i, row := range []struct{ capability, note, want string }{
		{"shop_refund", `""`, ""}, {"shop_refund", "null", "(cleared)"}, {"shop_lookup", `""`, "(absent)"}, {"shop_lookup", "null", "(absent)"},
	} {
		a := c.Expect("", via(i), row.capability, refund(fmt.Sprint(i), "o", `"note":`+row.note, `"provider":""`))
		if got := must.Decode[struct{ Note string }](t, a.Result).Note; got != row.want {
			t.Errorf("%+v: the provider got %q", row, got)
		}
	}
	c.Expect(call.InvalidArgument, harness.HTTP, "shop_refund", `{"invocation_id":"x","order":null}`)
}
