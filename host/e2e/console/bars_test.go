package console_test

import (
	"cmp"
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/harness"
	"github.com/caphost/caphost/host/internal/harness/must"
	"github.com/caphost/caphost/host/internal/ledger"
)

// logAroundMidnight logs calls of every kind on both sides of a local midnight, within one hour of UTC.
func logAroundMidnight(t *testing.T, h *harness.Host, zone *time.Location) {
	year, month, day := time.Now().In(zone).Date()
	midnight := call.DayStart(year, month, day-2, zone)
	var history []*ledger.Event
	for i, at := range []time.Time{midnight.Add(-time.Minute), midnight, midnight.Add(time.Minute)} {
		origin := func() ledger.Origin { return ledger.Origin{Tenant: "default", RequestID: call.RequestID.New(at)} }
		history = append(history, ledger.NewEvent(ledger.TypeRefused, at, origin(), ledger.Facts{Provider: "first", ErrorCode: call.RateLimited, Count: int64(1000 + i)}))
		for _, code := range []call.Code{"", call.ProviderFailed, call.OutcomeUnknown, call.NotCovered} {
			e := &call.Execution{ID: call.ExecutionID.New(at), Capability: "echo", Provider: "first", StartedAt: call.Time(at)}
			if e.Finish(code, at.Add(12*time.Second)); code == "" {
				e.Usage.Units = 3
			}
			history = append(history, ledger.NewEvent(ledger.TypeExecution+string(e.Status), at, origin(), ledger.Facts{Capability: "echo", Provider: "first", ErrorCode: code, Execution: e}))
		}
	}
	s := openStore(t, h)
	defer func() { must.Succeed(t, s.Close()) }()
	logEvents(t, s, zone, history)
}

// clickEveryBar compares each bar of each chart with the list that a click on it opens,
// on a desktop and a phone in turn, and each figure of a chart's table with its own list.
func clickEveryBar(b *browser, o *operator) {
	t := b.t
	paths := []string{"/usage", "/usage?tenant=default"}
	for _, period := range []string{"1h", "6h", "24h", "7d", "30d"} {
		paths = append(paths, "/?period="+period, "/providers/first?period="+period)
	}
	number := func(text string) int { return must.Get(strconv.Atoi(strings.ReplaceAll(text, ",", ""))) }
	total := regexp.MustCompile(`([\d,]+) calls?(?:, ([\d,]+) units?)?`)
	// counted reads a list's count, which for a bar of usage is in units.
	counted := func(text string) int {
		found := total.FindStringSubmatch(text)
		return number(cmp.Or(found[2], found[1]))
	}
	lists := map[string]int{}
	listed := func(link string) int {
		if _, seen := lists[link]; !seen {
			lists[link] = counted(o.expect(http.StatusOK, link, nil).text())
		}
		return lists[link]
	}
	const bars = `[...document.querySelectorAll(".chart svg a:has(rect:not(.slot))")]`
	for i, path := range paths {
		run(b, chromedp.EmulateViewport([]int64{1280, 375, 375, 1280}[i%4], 800))
		b.open(path)
		links := run(b, chromedp.Evaluate[[]string](bars+`.map(a => a.getAttribute("href"))`))
		if len(links) == 0 {
			t.Errorf("%s has no bars", path)
		}
		// Only a page's last click is let through, since loading the page again for each takes too long.
		run(b, chromedp.Evaluate[bool](`onclick = e => { window.clicked = e.target.closest("a").getAttribute("href"); return window.last }, true`))
		for n, link := range links {
			last := n == len(links)-1
			bar := run(b, chromedp.Evaluate[struct {
				Tip  string
				X, Y float64
			}](fmt.Sprintf(`(a => {
				window.last = %t;
				const rect = a.querySelector("rect:not(.slot)");
				rect.scrollIntoView({block: "center"});
				const r = rect.getBoundingClientRect();
				return {Tip: a.textContent, X: r.x + r.width / 2, Y: r.y + r.height / 2};
			})(%s.find(a => a.getAttribute("href") == %q))`, last, bars, link)))
			want := 0
			for _, part := range regexp.MustCompile(`: ([\d,]+)`).FindAllStringSubmatch(bar.Tip, -1) {
				want += number(part[1])
			}
			var got int
			if click := chromedp.MouseClickXY(bar.X, bar.Y); last {
				b.goes(click)
				got = counted(b.reads(".total"))
			} else {
				run(b, click)
				got = listed(run(b, chromedp.Evaluate[string]("window.clicked")))
			}
			if got != want {
				t.Errorf("on %s, the bar %q opens %d", path, bar.Tip, got)
			}
		}
	}
	for _, path := range []string{"/usage", "/?period=30d", "/providers/first?period=30d"} {
		for _, a := range o.send(path, nil).all("a") {
			if in := a.Parent.Data; (in == "td" || in == "dd") && strings.HasPrefix(attribute(a, "href"), "/calls?") {
				want := number(strings.Fields(textOf(a, " "))[0])
				if got := listed(attribute(a, "href")); got != want {
					t.Errorf("on %s, the figure %d opens %d at %s", path, want, got, attribute(a, "href"))
				}
			}
		}
	}
	// One that is unknown has failed, and one that was not covered has not.
	if err := has(o.send("/providers/first?period=30d", nil).text(), "12:00 to 00:00 1 2 1", "00:00 to 12:00 2 4 2", "95th percentile 11."); err != nil {
		t.Error(err)
	}
}
