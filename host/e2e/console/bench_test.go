package console_test

import (
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/harness"
)

// BenchmarkPages fetches every page from a host with a million calls logged, which
// takes a minute or two.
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
	last := logHistory(b, h, 1_000_000)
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
	const try = "/try?tenant=default&capability=public_holiday"
	form := o.send(try, nil).pressing(b, "call")
	maps.Copy(form, url.Values{"arg-invocation_id": {"tried"}, "arg-region": {"CN"}, "arg-start_date": {"2025-10-01"}, "arg-end_date": {"2025-10-08"}})
	tried := o.expect(http.StatusOK, try, form)
	o.shows("/calls?status=succeeded", "More than 10,000 calls")
	for _, p := range []struct{ name, path, shows string }{
		{"overview", "/", "crossref"}, {"overview-6h", "/?period=6h", "crossref"}, {"overview-24h", "/?period=24h", "crossref"},
		{"overview-7d", "/?period=7d", "crossref"}, {"overview-30d", "/?period=30d", "crossref"},
		{"providers-30d", "/providers?period=30d", "crossref"}, {"provider-30d", "/providers/crossref?period=30d", "scholarly_search"},
		{"calls", "/calls", "Older"}, {"calls-old", "/calls?until=" + ago(7*24*time.Hour), "Older"},
		{"calls-older", "/calls?before=" + call.RequestID.New(time.Now().Add(-time.Hour)), "Newer"},
		{"calls-newer", "/calls?after=" + call.RequestID.New(time.Now().Add(-time.Hour)), "Newer"},
		{"errors-newer", "/calls?status=errors&provider=holiday-cn&after=" + call.RequestID.New(time.Now().Add(-24*time.Hour)), "Newer"},
		{"calls-of-tenant", "/calls?provider=arxiv&tenant=acme", "Older"},
		{"bar-of-errors", "/calls?status=errors" + bar, "Older"}, {"bar-of-provider", "/calls?status=admitted&provider=crossref" + bar, "Older"},
		{"bar-of-usage", "/calls?status=charged" + bar, "Older"},
		{"call", "/calls/" + last.Data.RequestID, last.Data.Tenant}, {"call-by-execution", "/calls/" + live.Execution.ID, live.RequestID},
		{"usage", "/usage", "payroll"}, {"usage-of-tenant", "/usage?tenant=acme", "Usage of acme"}, {"usage-csv", "/usage.csv", "payroll"},
		{"pending", "/pending", "shop_refund"}, {"approval", "/pending/approvals/" + waiting.Approval.ID, "A-49"},
		{"unknown-action", "/pending/actions/" + unknown.Execution.ID, "B-7"},
		{"tenants", "/tenants", "acme"}, {"tenant-in-file", "/tenants/acme", "configuration file"}, {"tenant-stored", "/tenants/stored-0", "stored-0"},
		{"keys", "/keys", "desk"}, {"keys-found", "/keys?q=desk", "desk"}, {"sign-ins", "/sign-ins", "1 sign-in"},
		{"try", "/try", "Try a call"}, {"try-form", try, "start_date"},
		{"try-sent", tried.path, "2025-10-08"}, {"try-followed", "/try/default/tried", "2025-10-08"},
		{"metrics", "/metrics", "provider_condition"},
	} {
		b.Run(p.name, func(b *testing.B) { timePage(b, o, http.StatusOK, p.path, p.shows) })
	}
	b.Run("sign-in", func(b *testing.B) { timePage(b, stranger(b, h), http.StatusUnauthorized, "/", "Sign in to caphost") })

	// A filter that matches little of what its index leads to is the slowest.
	for _, status := range []string{"", "succeeded", "failed", "unknown", "declined", "refused", "errors", "admitted", "charged", "invalid_argument", "provider_failed"} {
		for _, route := range []string{"", "&provider=holiday-cn", "&capability=public_holiday", "&capability=scholarly_search&provider=arxiv", "&capability=public_holiday&provider=arxiv"} {
			b.Run("calls?status="+status+route, func(b *testing.B) { timePage(b, o, http.StatusOK, "/calls?status="+status+route, "Every call made") })
		}
	}
}

func timePage(b *testing.B, o *operator, status int, path, shows string) {
	var got page
	for b.Loop() {
		if got = o.send(path, nil); got.status != status || strings.Contains(got.body, "ledger did not answer") {
			b.Fatal(got.status, got.text())
		}
	}
	got.has(b, shows)
	b.ReportMetric(b.Elapsed().Seconds()*1000/float64(b.N), "ms/page")
}
