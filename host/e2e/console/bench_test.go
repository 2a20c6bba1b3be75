package console_test

import (
	"flag"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/harness"
)

var loggedCalls = flag.Int("calls", 1_000_000, "how many calls BenchmarkPages logs first")

// BenchmarkPages fetches every page from a host with a million calls logged, which
// takes a minute or two. The target is 200 ms a page.
func BenchmarkPages(b *testing.B) {
	upstream := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer upstream.Close()
	h := harness.Start(b, installation+harness.Shop(b, "shop", upstream.URL, needsApproval)+`
oauth {}
tenant "desk" {
  allow         = ["*"]
  allow_actions = ["*"]
}`)
	h.Stop()
	last := logHistory(b, h, *loggedCalls)
	h.Start()
	o, desk := signedIn(b, h, adminKey(h)), h.NewClient("desk")
	var waiting harness.Answer
	for i := range 50 {
		waiting = desk.Expect(call.ApprovalRequired, harness.HTTP, "shop_refund", fmt.Sprintf(`{"invocation_id":"refund-%d","order":"A-%[1]d"}`, i))
		h.Admin().Expect(http.StatusCreated, http.MethodPut, fmt.Sprint("/tenants/stored-", i), `{"allow":["*"],"quota":"100/day"}`)
	}
	unknown := desk.Expect(call.OutcomeUnknown, harness.HTTP, "shop_label", `{"invocation_id":"label","order":"B-7","do":"fail"}`)
	desk.WithToken()
	live := h.Client().Expect("", harness.HTTP, "public_holiday", `{"region":"CN","start_date":"2025-10-01","end_date":"2025-10-08"}`)
	h.Settle()
	ago := func(d time.Duration) string { return url.QueryEscape(time.Now().Add(-d).Format(time.RFC3339)) }
	bar := "&since=" + ago(36*time.Hour) + "&until=" + ago(24*time.Hour)
	for _, p := range [][2]string{
		{"overview", "/"}, {"overview-6h", "/?period=6h"}, {"overview-7d", "/?period=7d"}, {"overview-30d", "/?period=30d"},
		{"providers-30d", "/providers?period=30d"}, {"provider-30d", "/providers/crossref?period=30d"},
		{"calls", "/calls"}, {"calls-old", "/calls?until=" + ago(7*24*time.Hour)}, {"calls-of-provider", "/calls?provider=arxiv&tenant=acme"},
		{"calls-of-code", "/calls?status=provider_failed"}, {"calls-rare", "/calls?status=unknown"},
		{"calls-failed", "/calls?status=failed"}, {"calls-declined", "/calls?status=declined"}, {"calls-errors", "/calls?status=errors"},
		{"calls-failed-of-provider", "/calls?status=failed&provider=holiday-world"},
		{"calls-none-of-provider", "/calls?status=provider_timeout&provider=crossref"},
		{"calls-none-of-pair", "/calls?capability=public_holiday&provider=crossref"},
		{"calls-of-pair", "/calls?capability=scholarly_search&provider=arxiv"},
		{"bar-of-errors", "/calls?status=errors" + bar}, {"bar-of-provider", "/calls?status=admitted&provider=crossref" + bar}, {"bar-of-usage", "/calls?status=charged" + bar},
		{"call", "/calls/" + last.Data.RequestID}, {"call-by-execution", "/calls/" + live.Execution.ID},
		{"usage", "/usage"}, {"usage-of-tenant", "/usage?tenant=acme"}, {"usage-csv", "/usage.csv"},
		{"pending", "/pending"}, {"approval", "/pending/approvals/" + waiting.Approval.ID}, {"unknown-action", "/pending/actions/" + unknown.Execution.ID},
		{"tenants", "/tenants"}, {"tenant-in-file", "/tenants/acme"}, {"tenant-stored", "/tenants/stored-0"},
		{"keys", "/keys"}, {"sign-ins", "/sign-ins"}, {"try", "/try"}, {"metrics", "/metrics"},
	} {
		b.Run(p[0], func(b *testing.B) {
			for b.Loop() {
				if got := o.send(p[1], nil); got.status != http.StatusOK || strings.Contains(got.body, "ledger did not answer") {
					b.Fatal(got.status, got.text())
				}
			}
			b.ReportMetric(b.Elapsed().Seconds()*1000/float64(b.N), "ms/page")
		})
	}
}
