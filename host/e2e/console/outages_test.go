package console_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/caphost/caphost/host/internal/admission"
	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/harness"
	"github.com/caphost/caphost/host/internal/harness/must"
	"github.com/caphost/caphost/host/internal/harness/natstest"
	"github.com/caphost/caphost/host/internal/status"
)

// halfPast is a zone whose hours do not begin with those of UTC.
const halfPast = "Asia/Kolkata"

// TestOutages has one host and one browser go through a bad day, in order.
func TestOutages(t *testing.T) {
	t.Parallel()
	upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusInternalServerError) }))
	defer upstream.Close()
	bus, zone := natstest.Start(t, 1), must.Get(time.LoadLocation(halfPast))
	h := harness.Start(t, adminBlock+harness.Everyone+bus.Block()+`usage { timezone = "`+halfPast+`" }`+
		harness.Fixture("first", `settings { secret = "`+secretSetting+`" }`, "units = 3")+harness.Fixture("second")+harness.Fixture("third", `timeout = "2s"`))
	b, client := newBrowser(t, h.Status().AdminURL), h.Client()
	b.open("/")
	b.signIn(adminKey(h))
	repeat := func(n int, code call.Code, arguments string) {
		each(n, n, func(int) { client.Expect(code, harness.HTTP, "echo", arguments) })
	}
	// everywhere checks that the overview, status, the admin API and the metrics agree.
	everywhere := func(b *browser, name string, condition status.Condition, words ...string) {
		b.t.Helper()
		for _, width := range []int64{1280, 375} {
			run(b, chromedp.EmulateViewport(width, 800))
			b.reads(`[data-provider="`+name+`"]`, words...)
			b.reads("#providers", "Failed", name+" "+string(condition))
		}
		row := regexp.MustCompile(`(?m)^` + name + ` .*`).FindString(h.Run("status"))
		api := string(h.Admin().Expect(http.StatusOK, http.MethodGet, "/providers/"+name, "").Body)
		series, _ := scrape(b.t, h)
		if err := has(row, append(words, string(condition))...); err != nil || !strings.Contains(api, `"condition":"`+string(condition)) ||
			series[fmt.Sprintf(`provider_condition{condition=%q,provider=%q}`, condition, name)] != 1 {
			b.t.Errorf("%s is not %s everywhere: %v\n%s", name, condition, err, api)
		}
	}
	step := func(name string, test func(t *testing.T, b *browser)) {
		t.Run(name, func(t *testing.T) { test(t, &browser{t, b.ctx, b.url}) })
	}

	step("AnOutageShowsWithItsCauseUntilACallSucceeds", func(t *testing.T, b *browser) {
		client.Expect(call.NotCovered, harness.HTTP, "echo", `{"do":"not_covered"}`)
		h.Settle()
		b.open("/")
		run(b, chromedp.Click(chromedp.CSS(".chart summary")))
		run(b, chromedp.Evaluate[int](`document.querySelector("main").dataset.live = 0.3; document.querySelector(".chart .scroll").scrollTop = 200`))
		repeat(5, call.ProviderFailed, `{"provider":"first","do":"fetch","text":"`+upstream.URL+`"}`)
		repeat(5, call.ProviderFailed, `{"provider":"second","do":"broken"}`)
		repeat(5, call.ProviderTimeout, `{"provider":"third","do":"timeout"}`)
		since := time.Time(h.AwaitProvider("first", nil).Incident.Since).In(zone).Format("Jan 2 15:04:05")
		for _, name := range []string{"first", "second", "third"} {
			h.AwaitProvider(name, func(p status.Provider) bool { return p.Admission.Circuit == admission.HalfOpen })
		}

		// The page is never opened again, so it must follow by itself.
		everywhere(b, "first", status.Failing, "5 of 5 calls failed", "none has succeeded since", "500")
		everywhere(b, "second", status.Failing, "none has succeeded since", "grade")
		everywhere(b, "third", status.Failing, "none has succeeded since", "ran out of time")
		b.reads(`[data-provider="first"]`, "Since "+since)
		if top := run(b, chromedp.Evaluate[int](`document.querySelector(".chart [open] .scroll").scrollTop`)); top != 200 {
			t.Errorf("the open table has moved to %d", top)
		}
		b.look("outage")
		for _, name := range []string{"first", "second", "third"} {
			client.Expect("", harness.HTTP, "echo", `{"provider":"`+name+`"}`)
		}
		everywhere(b, "first", status.Running, "has recovered", "5 of 5 calls failed from "+since+" IST until", "500")
		b.look("recovered")

		run(b, chromedp.Evaluate[bool](`getSelection().selectAllChildren(document.querySelector("h1")), true`))
		run(b, chromedp.Poll[bool](`document.querySelector("#paused").checkVisibility()`))
		run(b, chromedp.Evaluate[bool](`getSelection().empty(), true`))
		run(b, chromedp.Poll[bool](`!document.querySelector("#paused").checkVisibility()`))
	})

	var hidden, failed harness.Answer
	step("FailuresThatFailoverHidesShow", func(t *testing.T, b *browser) {
		failed = client.Expect(call.ProviderFailed, harness.HTTP, "echo", `{"provider":"first","do":"fail","invocation_id":"failed"}`)
		for range 5 {
			client.Expect("", harness.HTTP, "echo", `{}`)
			repeat(2, "", `{"do":"first:fail"}`)
			hidden = client.Expect("", harness.HTTP, "echo", `{"do":"first:fail"}`)
		}
		everywhere(b, "first", status.Failing, "21 of 27 calls failed", "private words")
		h.Settle()
		b.open("/calls/" + hidden.RequestID)
		b.reads("#attempts .bad", "provider_failed")
	})

	step("AScrolledLogKeepsItsPlaceAndFollows", func(t *testing.T, b *browser) {
		b.open("/providers/first")
		const topLine = `(log => [...log.children].find(li => li.getBoundingClientRect().bottom > log.getBoundingClientRect().top).innerText)(document.querySelector(".log"))`
		before := run(b, chromedp.Evaluate[string](`document.querySelector(".log").scrollTop = 150;`+topLine))
		client.Expect("", harness.HTTP, "echo", `{"do":"log","text":"a later line"}`)
		b.reads(".log", "a later line")
		if after := run(b, chromedp.Evaluate[string](topLine)); after != before {
			t.Errorf("the log showed %q, and now %q", before, after)
		}
	})

	step("UsageSaysWhenItIsBehind", func(t *testing.T, b *browser) {
		h.Settle()
		must.Succeed(t, bus.With(func(_ context.Context, js jetstream.JetStream) error {
			_, err := js.PauseConsumer(t.Context(), "CAPHOST", "caphost-usage", time.Now().Add(time.Hour))
			return err
		}))
		client.Expect("", harness.HTTP, "echo", `{}`)
		h.Await(func(s status.Host) bool { return !s.Events.UsageBehindSince.IsZero() })
		for _, path := range []string{"/", "/usage"} {
			b.open(path)
			b.reads("#behind", "Usage is behind")
		}
		b.look("usage-behind")
		must.Succeed(t, bus.With(func(_ context.Context, js jetstream.JetStream) error {
			_, err := js.ResumeConsumer(t.Context(), "CAPHOST", "caphost-usage")
			return err
		}))
		h.Settle()
		if b.open("/usage"); strings.Contains(b.reads("main"), "behind") {
			t.Error("the warning has stayed")
		}
	})

	step("APluginThatDiedAndCameBackShows", func(_ *testing.T, b *browser) {
		repeat(20, "", `{"provider":"second"}`) // Its earlier failures no longer count.
		client.Expect(call.OutcomeUnknown, harness.HTTP, "echo", `{"provider":"second","do":"exit"}`)
		h.AwaitProvider("second", func(p status.Provider) bool { return p.Restarts == 1 && p.Available })
		b.open("/")
		b.reads(`[data-provider="second"]`, "has recovered", "it was not serving", "exit status 3")
		client.Expect(call.InvalidArgument, harness.HTTP, "echo", `{"provider":"first","millis":-1}`)
	})

	step("TroubleComesBeforeRecoveries", func(_ *testing.T, b *browser) {
		repeat(5, call.ProviderFailed, `{"provider":"third","do":"fail"}`)
		b.open("/")
		b.reads(`[data-provider="third"] ~ [data-provider="second"]`, "has recovered")
	})

	h.Settle()
	h.Stop()
	logAroundMidnight(t, h, zone)
	h.Start()
	b.url = h.Status().AdminURL

	step("ACauseOutlivesARestartAndReachesNoTenant", func(t *testing.T, b *browser) {
		for _, a := range []harness.Answer{failed, hidden} {
			b.open("/calls/" + a.RequestID)
			shown := b.reads(".cause", "first: private words about /srv/fixture")
			b.look("cause")
			shown += string(h.Admin().Expect(http.StatusOK, http.MethodGet, "/executions/"+a.Execution.ID, "").Body)
			if strings.Contains(shown, secretSetting) || strings.Count(shown, "private words") != 2 {
				t.Errorf("operators see %s", shown)
			}
		}
		told := client.Expect(call.DuplicateInvocation, harness.HTTP, "echo", `{"provider":"first","do":"fail","invocation_id":"failed"}`).String()
		for _, path := range []string{"/v1/executions/failed", "/v1/executions/" + hidden.Execution.ID, "/v1/executions?limit=1000", "/v1/calls?limit=1000"} {
			told += string(harness.Get[json.RawMessage](client, path))
		}
		must.Succeed(t, bus.With(func(_ context.Context, js jetstream.JetStream) error {
			stream, err := js.Stream(t.Context(), "CAPHOST")
			for seq := uint64(1); err == nil && seq <= stream.CachedInfo().State.LastSeq; seq++ {
				told += string(must.Get(stream.GetMsg(t.Context(), seq)).Data)
			}
			return err
		}))
		if strings.Contains(told, "private words") || !strings.Contains(told, "specversion") {
			t.Errorf("tenants and readers of the stream see %.2000s", told)
		}
	})

	step("EveryBarListsWhatItCounted", func(t *testing.T, b *browser) {
		h.Settle()
		clickEveryBar(b, signedIn(t, h, adminKey(h)))
	})
}
