package console_test

import (
	"flag"
	"fmt"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/harness"
	"github.com/caphost/caphost/host/internal/harness/chromium"
	"github.com/caphost/caphost/host/internal/harness/must"
	"github.com/caphost/caphost/host/internal/store"
	"github.com/caphost/caphost/host/internal/store/sqlite"
)

var screenshots = flag.String("screenshots", "", "write a picture of each page, in light and dark and on a phone, into this `folder`")

// TestEveryPageFitsAPhone goes through the console when it is empty, full and in trouble.
func TestEveryPageFitsAPhone(t *testing.T) {
	t.Parallel()
	h := harness.Start(t, installation)
	b := newBrowser(t, h.Status().AdminURL)
	tour := func(state string) {
		for _, p := range [][2]string{{"overview", "/"}, {"providers", "/providers"}, {"provider", "/providers/crossref"}, {"calls", "/calls"}, {"usage", "/usage"}, {"keys", "/keys"}, {"tenants", "/tenants"}, {"file-tenant", "/tenants/acme"}} {
			b.open(p[1])
			b.look(state + "-" + p[0])
		}
	}
	b.open("/")
	b.look("empty-sign-in")
	b.signIn(adminKey(h))
	tour("empty")
	b.open("/try")
	b.look("empty-try")
	b.open("/nowhere")
	b.look("empty-missing")

	h.Stop()
	history := 500
	if *screenshots != "" {
		history = 90_000
	}
	logHistory(t, h, history)
	inflate(t, h, 40_000_000/history)
	h.Start()
	b.url = h.Status().AdminURL
	b.open("/keys?tenant=acme")
	b.fill("#name", "Nightly export")
	b.follow("#create")
	b.look("full-key")
	b.open("/try?tenant=acme")
	b.follow("#call")
	b.look("full-try")
	b.open("/try?tenant=research&provider=all-sources")
	b.follow("#call")
	b.look("full-try-error")
	h.Settle()
	b.follow("#logged")
	b.reads("#children", "crossref", "openalex")
	b.look("full-call")
	tour("full")
	b.open("/keys")
	run(b, chromedp.Click(chromedp.CSS("#keys button")))
	b.look("full-revoke")
	b.tourOfActions(h)

	h.Reconfigure(installation + `plugin "weather" { command = ["./bin/weather"] }`)
	h.Reconfigure(installation + `plugin "weather" { comand = ["./bin/weather"] }`)
	for _, p := range [][2]string{{"overview", "/?period=7d"}, {"providers", "/providers"}, {"provider", "/providers/weather"}} {
		b.open(p[1])
		b.reads("main", "down")
		b.look("trouble-" + p[0])
	}
}

// tourOfActions goes through the pages that only actions, stored tenants and sign-ins have.
func (b *browser) tourOfActions(h *harness.Host) {
	h.Reconfigure(installation + "oauth {}\n" + harness.Shop(b.t, "shop", "", needsApproval))
	h.Admin().Expect(http.StatusCreated, http.MethodPut, "/tenants/support", `{"allow":["*"],"allow_actions":["*"]}`)
	client := h.NewClient("support")
	client.WithToken()
	approval := client.Expect(call.ApprovalRequired, harness.HTTP, "shop_refund", `{"invocation_id":"1","order":"A-1042","amount":25}`).Approval.ID
	unknown := client.Expect(call.OutcomeUnknown, harness.HTTP, "shop_label", `{"invocation_id":"2","order":"B-7","do":"fail"}`).Execution.ID
	for _, p := range [][2]string{
		{"stored-tenant", "/tenants/support"}, {"sign-ins", "/sign-ins"}, {"pending", "/pending"},
		{"resolve", "/pending/actions/" + unknown}, {"approval", "/pending/approvals/" + approval},
	} {
		b.open(p[1])
		b.look("full-" + p[0])
	}
	b.follow("[value=approved]")
	b.look("full-verdict")
	b.open("/try?tenant=support&capability=shop_restock")
	b.fill("#arg-millis", "500000")
	b.follow("#call")
	b.look("full-confirm")
	b.follow("#confirm")
	b.look("full-running")
	must.Get(client.Do(http.MethodPost, "/v1/executions/"+path.Base(b.address())+"/cancel", ""))
}

// inflate multiplies the sums of a host that is not running, so that its figures are as long as a busy one's.
func inflate(t *testing.T, h *harness.Host, by int) {
	engine := must.Get(sqlite.Open(t.Context(), filepath.Join(h.DataDir, sqlite.FileName)))
	defer func() { must.Succeed(t, engine.Close()) }()
	must.Succeed(t, engine.Write(t.Context(), store.Lazy, func(tx store.Tx) error {
		_, err := tx.Exec(
			store.Stmt{SQL: fmt.Sprintf(`UPDATE traffic SET succeeded = succeeded * %d, failed = failed * %[1]d, declined = declined * %[1]d, refused = refused * %[1]d, cached = cached * %[1]d`, by)},
			store.Stmt{SQL: fmt.Sprintf(`UPDATE usage SET calls = calls * %d, succeeded = succeeded * %[1]d, units = units * %[1]d WHERE tenant = 'payroll'`, by)})
		return err
	}))
}

// cutNumbers also looks into the charts' tables, which it opens for a moment.
const cutNumbers = `(closed => {
	closed.forEach(table => table.open = true);
	const cut = ` + chromium.CutNumbers + `;
	closed.forEach(table => table.open = false);
	return cut;
})(document.querySelectorAll(".chart details:not([open])"))`

// look checks the page at a phone's width and a desktop's, and takes the pictures if they are wanted.
func (b *browser) look(name string) {
	b.t.Helper()
	if *screenshots != "" {
		must.Succeed(b.t, os.MkdirAll(*screenshots, 0o755))
	}
	defer run(b, chromedp.EmulateViewport(value[int64](b, "innerWidth"), 800))
	for _, screen := range []struct {
		name, scheme string
		width        int64
	}{{"dark", "dark", 1280}, {"light", "light", 1280}, {"phone-dark", "dark", 390}, {"phone", "light", 375}} {
		if *screenshots == "" && screen.scheme == "dark" {
			continue
		}
		run(b, chromedp.EmulateViewport(screen.width, 800))
		if width := run(b, chromedp.Evaluate[int64]("document.documentElement.scrollWidth")); width > screen.width {
			b.t.Errorf("%s is %d pixels wide on a screen of %d", name, width, screen.width)
		}
		if cut := run(b, chromedp.Evaluate[[]string](cutNumbers)); len(cut) > 0 {
			b.t.Errorf("%s cuts these numbers on a screen of %d: %v", name, screen.width, cut)
		}
		if *screenshots == "" {
			continue
		}
		must.Get(chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: screen.scheme}}}))
		if err := os.WriteFile(filepath.Join(*screenshots, name+"-"+screen.name+".png"), run(b, chromedp.FullScreenshot(100)), 0o644); err != nil {
			b.t.Fatal(err)
		}
	}
	const unnamed = `[...document.querySelectorAll("input:not([type=hidden]), select, textarea")].filter(e => !e.labels.length && !e.ariaLabel).length`
	if n := run(b, chromedp.Evaluate[int](unnamed)); n > 0 {
		b.t.Errorf("%s has %d fields without a label", name, n)
	}
}
