package actions

import (
	"bufio"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/control"
	"github.com/caphost/caphost/host/internal/harness"
	"github.com/caphost/caphost/host/internal/harness/must"
	"github.com/caphost/caphost/host/internal/ledger"
	"github.com/caphost/caphost/host/internal/store"
)

// approving is a host whose refunds need approval, though only its second provider says so.
type approving struct {
	harness.Client
	*upstream
	t         *testing.T
	providers string
	store     *store.Store
	engine    store.Engine
}

func newApproving(t *testing.T) *approving {
	s := &approving{t: t, upstream: newUpstream(t)}
	const unguarded = `capability "shop_ref*" { repeat_window = "0s" }` // so that only the approval stands in the way
	s.providers = harness.Shop(t, "free", s.URL, unguarded, `calls = ["*"]`) +
		harness.Shop(t, "strict", s.URL, unguarded, `capability "shop_refund" { approval = true }`, `capability "shop_export" { approval = true }`)
	s.Client = harness.Start(t, s.providers+harness.Trusted+otherTenant).Client()
	s.store, s.engine = openStore(t, s.Host)
	return s
}

// ask returns the approval that a refund is told to wait for.
func (s *approving) ask(id, order string, more ...string) string {
	s.t.Helper()
	return s.Expect(call.ApprovalRequired, harness.HTTP, "shop_refund", refund(id, order, more...)).Approval.ID
}

func (s *approving) decide(id string, decision call.ApprovalStatus) {
	must.Get(s.store.Decide(s.t.Context(), id, decision, "too <much>", operator))
}

func (s *approving) expire() {
	must.Succeed(s.t, s.engine.Write(s.t.Context(), store.Lazy, func(tx store.Tx) error {
		_, err := tx.Exec(store.Stmt{SQL: `UPDATE approvals SET expires_at = expires_at - 24 * 3600 * 1000`})
		return err
	}))
}

func TestAnApprovalIsForOneRunOfOneCallersArguments(t *testing.T) {
	t.Parallel()
	s := newApproving(t)
	events := must.Get(control.Client{DataDir: s.Host.DataDir}.Events(t.Context()))
	defer events.Close()

	a := s.Expect(call.ApprovalRequired, harness.HTTP, "shop_refund", refund("a", "private-order", `"provider":"free"`))
	id := a.Approval.ID
	if a.Status != http.StatusPreconditionRequired || a.Approval.Status != call.Waiting || a.Approval.ExpiresAt.IsZero() || a.RetryAfterSeconds == 0 || a.Execution != nil {
		t.Errorf("got %s", a)
	}
	for i := range harness.Transports {
		if again := s.Expect(call.ApprovalRequired, via(i), "shop_refund", refund(fmt.Sprint(i), "private-order")); again.Approval.ID != id {
			t.Errorf("an equal call did not join it: %s", again)
		}
	}
	s.decide(id, call.Approved)
	s.Host.Settle()
	s.saw(t, "private-order", 0)

	other := s.Host.NewClient("other").Expect(call.ApprovalRequired, harness.HTTP, "shop_refund", refund("a", "private-order"))
	if other.Approval.ID == id || s.ask("a", "private-order", `"amount":1`) == id {
		t.Error("another caller or other arguments joined it")
	}
	codes, answers := crowd(t, 30, func(i int) (harness.Answer, error) {
		return s.Try(via(i), "shop_refund", refund(fmt.Sprint("crowd-", i), "private-order"))
	})
	if s.saw(t, "private-order", 1); codes[""] != 1 || codes[call.ApprovalRequired] != 29 {
		t.Errorf("the answers were %v", codes)
	}
	for _, a := range answers {
		if a.Code == "" && a.Execution.ApprovalID != id || a.Approval.ID == id {
			t.Errorf("got %s", a)
		}
	}

	for lines, seen := bufio.NewScanner(events), map[string]bool{}; !seen["caphost.approval.requested"] || !seen["caphost.approval.approved"]; {
		if !lines.Scan() || strings.Contains(lines.Text(), "private-order") {
			t.Fatalf("the event is %q", lines.Text())
		}
		event := must.Decode[ledger.Event](t, lines.Text())
		seen[event.Type] = seen[event.Type] || event.Data.ApprovalID == id
	}
	s.Books()
	s.Host.Run("audit", "verify")
}

func TestAnApprovalEndsWithItsTimeOrItsGrant(t *testing.T) {
	t.Parallel()
	s := newApproving(t)
	id := s.ask("a", "o")
	s.decide(id, call.Approved)
	s.expire()
	next := s.ask("a", "o")
	if next == id {
		t.Error("the approval that expired still stands")
	}
	s.decide(next, call.Approved)
	s.Host.Reconfigure(s.providers + harness.Everyone)
	s.Expect(call.NotFound, harness.HTTP, "shop_refund", refund("a", "o"))
	s.saw(t, "o", 0)

	s.Host.Reconfigure(s.providers + strings.Replace(harness.Trusted, "}", "quota = \"1/day\"\n}", 1))
	s.Expect("", harness.HTTP, "shop_lookup", `{"order":"p"}`)
	s.Expect(call.QuotaExceeded, harness.HTTP, "shop_refund", refund("a", "o"))
	s.Host.Reconfigure(s.providers + harness.Trusted)
	s.Expect("", harness.HTTP, "shop_refund", refund("a", "o")) // No refusal has used it up.
}

func TestADenialIsToldWithItsReasonUntilItEnds(t *testing.T) {
	t.Parallel()
	s := newApproving(t)
	id := s.ask("a", "o")
	s.decide(id, call.Denied)
	a := s.Expect(call.ApprovalDenied, harness.HTTP, "shop_refund", refund("b", "o"))
	if a.Status != http.StatusForbidden || a.Approval.ID != id || a.Approval.Status != call.Denied || !strings.Contains(a.Message, "too <much>") {
		t.Errorf("got %s", a)
	}
	s.expire()
	s.ask("a", "o")
	s.saw(t, "o", 0)
}

func TestAChildAndAQueryNeedApprovalToo(t *testing.T) {
	t.Parallel()
	s := newApproving(t)
	if a := s.Expect(call.ApprovalRequired, harness.HTTP, "shop_return", refund("a", "o")); a.Approval.ID != s.ask("b", "o") || a.Execution.Status != call.Failed {
		t.Errorf("got %s", a)
	}
	s.saw(t, "o", 0)
	s.decide(s.ask("b", "o"), call.Approved)
	s.Expect("", harness.HTTP, "shop_return", refund("c", "o"))
	s.saw(t, "o", 1)

	s.decide(s.Expect(call.ApprovalRequired, harness.HTTP, "shop_export", `{}`).Approval.ID, call.Approved)
	s.Expect("", harness.HTTP, "shop_export", `{}`)
	s.Expect(call.ApprovalRequired, harness.HTTP, "shop_export", `{}`)
}

func TestATenantMayHaveAHundredWaiting(t *testing.T) {
	t.Parallel()
	s := newApproving(t)
	codes, _ := crowd(t, 110, func(i int) (harness.Answer, error) {
		return s.Try(via(i), "shop_refund", refund(fmt.Sprint(i), fmt.Sprint("o", i)))
	})
	if codes[call.ApprovalRequired] != 100 || codes[call.RateLimited] != 10 || s.Host.Status().Pending.Approvals != 100 {
		t.Errorf("the answers were %v", codes)
	}
	s.Host.NewClient("other").Expect(call.ApprovalRequired, harness.HTTP, "shop_refund", refund("a", "o"))
}

func TestNobodyIsAskedToApproveADuplicate(t *testing.T) {
	t.Parallel()
	h := harness.Start(t, harness.Shop(t, "shop", "", `capability "shop_refund" { approval = true }`)+harness.Trusted)
	s := &approving{t: t, Client: h.Client()}
	s.store, _ = openStore(t, h)
	s.decide(s.ask("a", "o"), call.Approved)
	first := s.Expect("", harness.HTTP, "shop_refund", refund("a", "o")).Execution
	s.Expect("", harness.HTTP, "shop_refund", refund("a", "o"))
	s.Expect(call.PossibleDuplicate, harness.HTTP, "shop_refund", refund("b", "o"))
	if n := h.Status().Pending.Approvals; n != 0 {
		t.Errorf("%d approvals wait", n)
	}
	s.ask("b", "o", repeatOf(first))
	if waiting := must.Get(s.store.WaitingApprovals(t.Context(), "", 10)); len(waiting) != 1 || waiting[0].RepeatOf != first.ID {
		t.Errorf("the approver sees %+v", waiting)
	}
}
