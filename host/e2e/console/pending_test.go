package console_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/harness"
	"github.com/caphost/caphost/host/internal/store/pgtest"
)

const needsApproval = `capability "shop_refund" { approval = true }`

var approve = url.Values{"decision": {"approved"}}

// shopUpstream counts the actions that reach it.
func shopUpstream(t *testing.T) (address string, requests *atomic.Int64) {
	requests = new(atomic.Int64)
	upstream := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { requests.Add(1) }))
	t.Cleanup(upstream.Close)
	return upstream.URL, requests
}

func newKey(h *harness.Host, name string, owner ...string) string {
	return strings.TrimSpace(h.Run(append([]string{"key", "create", "--name", name}, owner...)...))
}

func (p page) has(t testing.TB, want ...string) page {
	t.Helper()
	if err := has(p.text(), want...); err != nil {
		t.Error(err)
	}
	return p
}

// offers reports whether a page has a button with that text.
func (p page) offers(text string) bool {
	for _, button := range p.all("button") {
		if textOf(button, "") == text {
			return true
		}
	}
	return false
}

func TestApprovingAndResolvingInABrowser(t *testing.T) {
	t.Parallel()
	upstream, requests := shopUpstream(t)
	h := harness.Start(t, adminBlock+harness.Trusted+harness.Shop(t, "shop", upstream, needsApproval))
	client := harness.Client{Host: h, Key: newKey(h, "Help desk", "--tenant", "default")}
	b := newBrowser(t, h.Status().AdminURL)
	b.open("/pending")
	b.signIn(adminKey(h))
	b.reads("main", "Nothing is pending")
	b.look("pending-empty")

	// The empty page notices the first call by itself.
	const refund = `{"invocation_id":"1","order":"A-1042","amount":9007199254740993,"note":""}`
	plain := "#" + client.Expect(call.ApprovalRequired, harness.MCP202607, "shop_refund", refund).Approval.ID
	b.reads(plain, "shop_refund", "Tenant default", "Help desk key_", "Via mcp", `amount 9007199254740993 note "" order "A-1042"`)

	hostile := fmt.Sprintf(`{"invocation_id":"2","order":"pay \u202e001\u202c to\u200b\nme \\u202e","note":%q}`, markup)
	odd := "#" + client.Expect(call.ApprovalRequired, harness.HTTP, "shop_refund", hostile).Approval.ID
	long := fmt.Sprintf(`{"invocation_id":"3","note":null,"order":"%s and the end"}`, strings.Repeat("long", 300))
	cut := "#" + client.Expect(call.ApprovalRequired, harness.HTTP, "shop_refund", long).Approval.ID
	unknown := client.Expect(call.OutcomeUnknown, harness.HTTP, "shop_label", `{"invocation_id":"4","order":"B-7","do":"fail"}`)
	b.open("/")
	b.reads("#pending", "Waiting for approval: 3", "Unknown actions: 1")
	b.reads(`nav a[href="/pending"]`, "Pending 4")
	b.look("pending-overview")
	b.follow(`nav a[href="/pending"]`)
	b.look("pending")
	if run(b, chromedp.Evaluate[bool](`!!document.querySelector("[data-live]")`)) {
		t.Error("a page with buttons to decide refreshes itself")
	}

	// A caller's text stays text, and none of it is hidden.
	text := b.reads(odd, `<b id=\"made\">bold</b> &`, `pay \u202e001\u202c to\u200b\n`, `me \\u202e`)
	marked := run(b, chromedp.Evaluate[string](`[...document.querySelectorAll("mark, #made")].map(m => m.textContent).join(" ")`))
	if strings.ContainsAny(text, "\u202e\u202c\u200b") || marked != `\u202e \u202c \u200b\n` {
		t.Errorf("the page shows %q, and marks %q", text, marked)
	}

	// Enter in the field for a reason denies.
	b.fill(odd+" [name=reason]", "Not a real order")
	b.goes(chromedp.KeyEvent(kb.Enter))
	b.reads("h1", "Denied")
	if err := has(client.Expect(call.ApprovalDenied, harness.HTTP, "shop_refund", hostile).Message, "Not a real order"); err != nil {
		t.Error(err)
	}

	b.follow("main .button")
	b.follow(plain + " [value=approved]")
	b.reads("h1", "Approved")
	b.look("pending-approved")
	if requests.Load() != 1 {
		t.Errorf("before any approved call was sent again, the upstream had %d requests", requests.Load())
	}
	client.Expect("", harness.HTTP, "shop_refund", refund)

	// What was cut short can be approved only where it is whole.
	b.follow("main .button")
	if text := b.reads(cut, "note null", "…", "Deny"); strings.Contains(text, "Approve") || strings.Contains(text, "the end") {
		t.Errorf("the list shows %s", text)
	}
	b.follow(cut + " a.whole")
	b.reads(cut, `long and the end"`)
	b.look("pending-whole")
	b.follow("[value=approved]")
	client.Expect("", harness.HTTP, "shop_refund", long)

	b.follow("main .button")
	b.reads("#"+unknown.Execution.ID, "shop_label", "Help desk", `order "B-7"`, "without saying whether")
	b.follow("[value=not_run]")
	b.reads("h1", "Resolved: it did not run")
	h.Settle()
	b.open("/calls/" + unknown.RequestID)
	b.reads("main", "Effect action", "without saying whether", "found that it did not run", `order "B-7"`)
	b.look("pending-call")
	b.open("/providers/shop")
	b.look("pending-provider")
	if requests.Load() != 3 {
		t.Errorf("the upstream had %d requests", requests.Load())
	}
}

func TestTwoApproversAtOnceGiveOneDecision(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{"SQLite", "PostgreSQL"} {
		t.Run(kind, func(t *testing.T) {
			config := adminBlock + harness.Trusted + harness.Shop(t, "shop", "", needsApproval)
			if kind == "PostgreSQL" {
				config += fmt.Sprintf("ledger { url = %q }", pgtest.Start(t).Database(t))
			}
			h := harness.Start(t, config)
			other := h
			if kind == "PostgreSQL" {
				other = harness.Start(t, config)
			}
			ada, bob := signedIn(t, h, newKey(h, "Ada", "--admin")), signedIn(t, other, newKey(h, "Bob", "--admin"))
			for i := range 10 {
				refund := fmt.Sprintf(`{"invocation_id":"%d","order":"%[1]d"}`, i)
				path := "/pending/approvals/" + h.Client().Expect(call.ApprovalRequired, harness.HTTP, "shop_refund", refund).Approval.ID
				bob.expect(http.StatusOK, path, nil).has(t, fmt.Sprintf(`order "%d"`, i))
				var yes, no page
				var both sync.WaitGroup
				both.Go(func() { yes = ada.send(path, approve) })
				both.Go(func() { no = bob.send(path, url.Values{"decision": {"denied"}, "reason": {"too much"}}) })
				both.Wait()
				switch [2]int{yes.status, no.status} {
				case [2]int{http.StatusOK, http.StatusConflict}:
					no.has(t, "Already approved", "by Ada", "changed nothing")
					h.Client().Expect("", harness.HTTP, "shop_refund", refund)
				case [2]int{http.StatusConflict, http.StatusOK}:
					yes.has(t, "Already denied", "by Bob", "too much")
					h.Client().Expect(call.ApprovalDenied, harness.HTTP, "shop_refund", refund)
				default:
					t.Fatalf("the approver got %d, and the denier %d", yes.status, no.status)
				}
			}
			h.Settle()
			other.Settle()
			log := h.Run("audit", "export")
			if n := strings.Count(log, `"approval","outcome":"approval_approved"`) + strings.Count(log, `"approval","outcome":"approval_denied"`); n != 10 {
				t.Errorf("the call log has %d decisions", n)
			}
		})
	}
}

func TestACallShowsItsFailureAndItsChildrensUnits(t *testing.T) {
	t.Parallel()
	h := harness.Start(t, adminBlock+harness.Trusted+harness.Shop(t, "shop", "", `calls = ["shop_refund/*"]`)+harness.Shop(t, "second", ""))
	o, client := signedIn(t, h, adminKey(h)), h.Client()
	rejected := client.Expect(call.RequestRejected, harness.HTTP, "shop_restock", `{"invocation_id":"1","do":"reject"}`)
	o.shows("/calls/"+rejected.RequestID, `Failure provider "shop": there is no such job`, `Detail ["no"]`)
	parent := client.Expect("", harness.HTTP, "shop_return", `{"invocation_id":"2","order":"B"}`)
	o.shows("/calls/"+parent.RequestID, "Units 1, and 2 with its children")
	partial := client.Expect(call.NotCovered, harness.HTTP, "shop_return", `{"invocation_id":"3","order":"C","do":"then_decline"}`)
	o.shows("/calls/"+partial.RequestID, "may be partly done")
}

func TestAnApproverIsToldOfAnEqualActionOutsideTheWindow(t *testing.T) {
	t.Parallel()
	h := harness.Start(t, adminBlock+harness.Trusted+harness.Shop(t, "shop", "", needsApproval, `capability "shop_*" { repeat_window = "0s" }`))
	o, client := signedIn(t, h, adminKey(h)), h.Client()
	const first, second = `{"invocation_id":"1","order":"A"}`, `{"invocation_id":"2","order":"A"}`
	h.Run("approval", "approve", client.Expect(call.ApprovalRequired, harness.HTTP, "shop_refund", first).Approval.ID)
	done := client.Expect("", harness.HTTP, "shop_refund", first).Execution.ID
	id := client.Expect(call.ApprovalRequired, harness.HTTP, "shop_refund", second).Approval.ID
	o.shows("/pending", "sent before", done)
	if list := h.Try("approval", "list").Stdout; !strings.Contains(list, "already sent, as "+done) {
		t.Errorf("the list is %s", list)
	}
	if said := h.Try("approval", "approve", id).Stderr; !strings.Contains(said, "already sent, as "+done) {
		t.Errorf("approving says %s", said)
	}
}

func TestAHostOfTheEarlierReleaseIsNamed(t *testing.T) {
	t.Parallel()
	shared := fmt.Sprintf("ledger { url = %q }\n", pgtest.Start(t).Database(t))
	older := harness.NewReleased(t, shared+harness.Everyone)
	older.Start()
	h := harness.Start(t, shared+adminBlock+harness.Trusted)
	o := signedIn(t, h, newKey(h, "Ada", "--admin"))
	o.shows("/", "Actions and approvals are off")
	o.shows("/pending", "Actions and approvals are off")
}

func TestPending(t *testing.T) {
	t.Parallel()
	h := harness.Start(t, adminBlock+harness.Trusted+harness.Shop(t, "shop", "", needsApproval, `capability "shop_peek" { enabled = false }`))
	o, client := signedIn(t, h, adminKey(h)), h.Client()
	ask := func(arguments string) string {
		return "/pending/approvals/" + client.Expect(call.ApprovalRequired, harness.HTTP, "shop_refund", arguments).Approval.ID
	}

	t.Run("AFormSentTwiceSaysWhatWasDecided", func(t *testing.T) {
		const refund = `{"invocation_id":"1","order":"A"}`
		path := ask(refund)
		o.expect(http.StatusBadRequest, path, url.Values{})
		o.expect(http.StatusBadRequest, path, url.Values{"decision": {"denied"}, "reason": {" "}}).has(t, "needs a reason", `order "A"`)
		if p := o.expect(http.StatusBadRequest, path, url.Values{"decision": {"denied"}, "reason": {"kept\ttext"}}).has(t, "one line"); !strings.Contains(p.body, "kept\ttext") {
			t.Error("the reason that was typed is lost")
		}
		o.expect(http.StatusOK, path, approve)
		o.expect(http.StatusConflict, path, approve).has(t, "Already approved", "by you")
		done := client.Expect("", harness.HTTP, "shop_refund", refund)
		h.Settle()
		o.expect(http.StatusConflict, path, approve).has(t, "Already approved", "by you", "changed nothing")
		o.shows(o.shows("/calls/"+done.RequestID, "Effect action", `Arguments order "A"`).links("/pending/approvals/")[0], "approved by you")

		again := client.Expect(call.PossibleDuplicate, harness.HTTP, "shop_refund", `{"invocation_id":"2","order":"A"}`)
		o.shows("/calls/"+again.RequestID, "The earlier execution with its arguments", done.Execution.ID)
		repeat := ask(`{"invocation_id":"2","order":"A","repeat_of":"` + done.Execution.ID + `"}`)
		o.shows("/pending", "deliberate repeat", done.Execution.ID)
		h.Run("approval", "deny", strings.TrimPrefix(repeat, "/pending/approvals/"), "--reason", "once is enough")
		o.expect(http.StatusConflict, repeat, approve).has(t, "denied on the command line", "once is enough")
		o.expect(http.StatusNotFound, "/pending/approvals/%00%ff", approve)
	})

	t.Run("AnActionIsResolvedOnce", func(t *testing.T) {
		unknown := client.Expect(call.OutcomeUnknown, harness.HTTP, "shop_label", `{"invocation_id":"3","do":"fail","order":"`+strings.Repeat("x", 500)+`end"}`)
		path := o.shows("/calls/"+unknown.RequestID, "None yet").links("/pending/actions/")[0]
		if list := o.shows("/pending", "See all the arguments"); list.offers("It ran") || !o.shows(path, `xend"`).offers("It ran") {
			t.Error("it can be resolved where its arguments are not whole, or not where they are")
		}
		o.expect(http.StatusBadRequest, path, url.Values{"finding": {"maybe"}})
		o.expect(http.StatusOK, path, url.Values{"finding": {"ran"}})
		o.expect(http.StatusConflict, path, url.Values{"finding": {"not_run"}}).has(t, "Already resolved: it ran")
		o.shows(path, "An operator found that it ran")
		o.expect(http.StatusNotFound, "/pending/actions/exe_0", url.Values{"finding": {"ran"}})
	})

	t.Run("AProviderShowsEachPolicy", func(t *testing.T) {
		o.shows("/providers/shop", "and 5 more", "shop_refund action needs approval", "Off 5m 1", "shop_peek query disabled", "shop_restock action 10m long", "up to 10")
		if text := o.shows("/providers/shop?q=EXPORT", "up to 10").text(); strings.Contains(text, "needs approval") {
			t.Errorf("the search shows %s", text)
		}
	})

	t.Run("TheListIsPaged", func(t *testing.T) {
		var want, got []string
		for i := range 45 {
			want = append(want, ask(fmt.Sprintf(`{"invocation_id":"5","order":"%d"}`, i)))
		}
		for next := []string{"/pending"}; next != nil; {
			p := o.shows(next[0], "Waiting for approval: 45")
			for _, card := range p.all("article") {
				got = append(got, "/pending/approvals/"+attribute(card, "id"))
			}
			next = p.links("/pending?approval=")
		}
		if !slices.Equal(got, want) {
			t.Errorf("the pages have %d of %d", len(got), len(want))
		}
	})
}
